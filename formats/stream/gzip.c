#include "formats/stream/gzip.h"

#include "base/array.h"

#include <zlib.h>

enum {
    LEVEL = 6,
    GZIP_WINDOW = 16 + MAX_WBITS,
    PIECE_SIZE = 64 << 10
};

struct packer {
    FILE *out;
    z_stream stream;
    unsigned char packed[PIECE_SIZE];
};

static bool pack(struct packer *packer, int mode)
{
    do {
        packer->stream.next_out = packer->packed;
        packer->stream.avail_out = PIECE_SIZE;
        deflate(&packer->stream, mode);
        fwrite(packer->packed, 1, PIECE_SIZE - packer->stream.avail_out, packer->out);
    } while (!packer->stream.avail_out);
    return !ferror(packer->out);
}

static ssize_t write_bytes(void *self, const char *bytes, size_t size)
{
    struct packer *packer = self;
    for (size_t done = 0; done < size; done += PIECE_SIZE) {
        packer->stream.next_in = (unsigned char *)bytes + done;
        packer->stream.avail_in = (unsigned)KT_MIN(size - done, PIECE_SIZE);
        if (!pack(packer, Z_NO_FLUSH))
            return 0;
    }
    return (ssize_t)size;
}

static void free_packer(struct packer *packer)
{
    deflateEnd(&packer->stream);
    free(packer);
}

static int finish(void *self)
{
    bool packed = pack(self, Z_FINISH);
    free_packer(self);
    return packed ? 0 : EOF;
}

FILE *kt_gzip_open(FILE *out)
{
    struct packer *packer = calloc(1, sizeof *packer);
    if (!packer)
        return NULL;
    packer->out = out;
    FILE *stream = NULL;
    if (deflateInit2(&packer->stream, LEVEL, Z_DEFLATED, GZIP_WINDOW, MAX_MEM_LEVEL,
                     Z_DEFAULT_STRATEGY) == Z_OK)
        stream = fopencookie(packer, "w",
                             (cookie_io_functions_t){.write = write_bytes, .close = finish});
    if (!stream)
        free_packer(packer);
    return stream;
}
