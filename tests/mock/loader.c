/* Loads a file under the mock driver, and launches "bare".   loader path|module|library FILE */
#include "base/buffer.h"
#include "base/file.h"

#include <cuda.h>
#include <string.h>

int main(int count, char **words)
{
    struct kt_mapping file;
    struct kt_error error;
    if (count != 3 || !kt_file_map(&file, words[2], &error))
        return 2;
    struct kt_buffer contents = {0};
    kt_buffer_append(&contents, file.bytes, file.size);
    const char *image = kt_buffer_text(&contents);

    CUcontext context;
    CUmodule module;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
    CUresult result =
        strcmp(words[1], "path") == 0 ? cuModuleLoad(&module, words[2])
        : strcmp(words[1], "module") == 0
            ? cuModuleLoadData(&module, image)
            : cuLibraryLoadData((CUlibrary *)&module, image, NULL, NULL, 0, NULL, NULL, 0);
    kt_buffer_free(&contents);
    return result || cuLaunchKernel((CUfunction)module, 1, 1, 1, 32, 1, 1, 0, NULL, NULL, NULL);
}
