#include "formats/quoted.h"

bool kt_quoted_add(kt_strings *quoted, void (*write)(FILE *out, const char *text), const char *text)
{
    char *bytes = NULL;
    size_t size;
    FILE *stream = open_memstream(&bytes, &size);
    if (!stream)
        return false;
    write(stream, text);
    bool failed = ferror(stream);
    if (fclose(stream) != 0 || failed) {
        free(bytes);
        return false;
    }
    return kt_strings_take(quoted, bytes);
}
