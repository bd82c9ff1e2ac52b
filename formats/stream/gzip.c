#include "formats/stream/gzip.h"

#include <fcntl.h>
#include <unistd.h>
#include <zlib.h>

enum {
    ZLIB_BUFFER_SIZE = 64 << 10
};

static ssize_t write_bytes(void *file, const char *bytes, size_t size)
{
    return (ssize_t)gzfwrite(bytes, 1, size, file);
}

static int finish(void *file)
{
    int earlier;
    gzerror(file, &earlier);
    int closing = gzclose(file);
    return earlier == Z_OK && closing == Z_OK ? 0 : EOF;
}

FILE *kt_gzip_open(FILE *out)
{
    if (fflush(out) != 0)
        return NULL;
    int descriptor = fcntl(fileno(out), F_DUPFD_CLOEXEC, 0);
    if (descriptor < 0)
        return NULL;
    gzFile file = gzdopen(descriptor, "w");
    if (!file) {
        close(descriptor);
        return NULL;
    }
    gzbuffer(file, ZLIB_BUFFER_SIZE);
    cookie_io_functions_t functions = {.write = write_bytes, .close = finish};
    FILE *stream = fopencookie(file, "w", functions);
    if (!stream)
        gzclose(file);
    return stream;
}
