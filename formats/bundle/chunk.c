#include "formats/bundle/chunk.h"

#include "formats/bundle/columns.h"

#include <zstd.h>

enum {
    COMPRESSION_LEVEL = 3,
    OWN_BLOCK_SIZE = 1024 /* a column this long gets a block, and so a code table, of its own */
};

struct kt_chunk_packer {
    struct kt_column_writer *columns;
    ZSTD_CCtx *compressor;
    struct kt_buffer bytes;
    kt_offsets column_ends, launch_ends;
};

struct kt_chunk_packer *kt_chunk_packer_new(void)
{
    struct kt_chunk_packer *packer = calloc(1, sizeof *packer);
    if (!packer)
        return NULL;
    packer->columns = kt_column_writer_new();
    packer->compressor = ZSTD_createCCtx();
    if (!packer->columns || !packer->compressor) {
        kt_chunk_packer_free(packer);
        return NULL;
    }
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(packer->compressor, ZSTD_c_checksumFlag, 1);
    return packer;
}

void kt_chunk_packer_free(struct kt_chunk_packer *packer)
{
    if (!packer)
        return;
    kt_column_writer_free(packer->columns);
    ZSTD_freeCCtx(packer->compressor);
    kt_buffer_free(&packer->bytes);
    kt_array_free(&packer->column_ends);
    kt_array_free(&packer->launch_ends);
    free(packer);
}

bool kt_chunk_packer_add(struct kt_chunk_packer *packer, const struct kt_trace *trace,
                         const struct kt_events *events)
{
    if (!kt_columns_encode(packer->columns, trace, events, &packer->bytes, &packer->column_ends))
        return false;
    return kt_array_push(&packer->launch_ends, packer->bytes.size);
}

size_t kt_chunk_packer_size(const struct kt_chunk_packer *packer)
{
    return packer->bytes.size;
}

/* Compresses all of `in`, and then ends the block or the frame, as `mode` says. */
static bool compress(ZSTD_CCtx *compressor, ZSTD_inBuffer *in, ZSTD_EndDirective mode,
                     struct kt_buffer *compressed)
{
    size_t pending;
    do {
        if (!kt_buffer_reserve(compressed, ZSTD_CStreamOutSize()))
            return false;
        ZSTD_outBuffer out = {compressed->bytes, compressed->capacity, compressed->size};
        pending = ZSTD_compressStream2(compressor, &out, in, mode);
        compressed->size = out.pos;
        if (ZSTD_isError(pending))
            return false;
    } while (pending);
    return true;
}

static bool compress_columns(const struct kt_chunk_packer *packer, struct kt_buffer *compressed)
{
    if (ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(packer->compressor, packer->bytes.size)))
        return false;
    ZSTD_inBuffer in = {packer->bytes.bytes, 0, 0};
    size_t start = 0;
    kt_array_each (end, &packer->column_ends) {
        bool is_long = *end - start >= OWN_BLOCK_SIZE;
        start = *end;
        in.size = *end;
        if (is_long && !compress(packer->compressor, &in, ZSTD_e_flush, compressed))
            return false;
    }
    in.size = packer->bytes.size;
    return compress(packer->compressor, &in, ZSTD_e_end, compressed);
}

bool kt_chunk_packer_finish(struct kt_chunk_packer *packer, struct kt_chunk *chunk)
{
    size_t start = 0;
    kt_array_each (end, &packer->launch_ends) {
        if (!kt_array_push(&chunk->sizes, *end - start))
            return false;
        start = *end;
    }
    if (!compress_columns(packer, &chunk->compressed))
        return false;
    packer->bytes.size = 0;
    packer->column_ends.count = 0;
    packer->launch_ends.count = 0;
    return true;
}

void kt_chunk_free(struct kt_chunk *chunk)
{
    kt_buffer_free(&chunk->compressed);
    kt_array_free(&chunk->sizes);
}
