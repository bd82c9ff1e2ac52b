#include "formats/bundle/bundle.h"

#include "base/file.h"
#include "base/progress.h"
#include "formats/bundle/columns.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <zstd.h>

/* Small launches share a member, since each member costs a kilobyte of tar. */
enum {
    CHUNK_SIZE = 256 << 10,
    COMPRESSION_LEVEL = 3
};
/* Code is packed harder while that takes no time. */
enum {
    SMALL_CODE_SIZE = 1 << 20,
    SMALL_CODE_LEVEL = 12
};
/* A column this long gets a compressed block, and so a code table, of its own. */
enum {
    OWN_BLOCK_SIZE = 1024
};

struct kt_bundle_writer {
    struct kt_output output;
    struct archive *archive;
    ZSTD_CCtx *compressor;
    struct kt_buffer chunk, compressed;
    kt_offsets seams;
    kt_extents extents;
    uint32_t chunk_count;
};

static bool fail_archive(const struct kt_bundle_writer *writer, struct kt_error *error)
{
    int cause = archive_errno(writer->archive);
    return kt_fail(error, "cannot write %s: %s", writer->output.path,
                   cause > 0 ? strerror(cause) : archive_error_string(writer->archive));
}

static bool write_member(struct kt_bundle_writer *writer, const char *name, const void *bytes,
                         size_t size, struct kt_error *error)
{
    struct archive_entry *entry = archive_entry_new();
    if (!entry)
        return kt_fail_memory(error);
    archive_entry_set_pathname(entry, name);
    archive_entry_set_mode(entry, AE_IFREG | 0644);
    archive_entry_set_size(entry, (la_int64_t)size);
    bool written = archive_write_header(writer->archive, entry) == ARCHIVE_OK;
    archive_entry_free(entry);
    for (size_t done = 0; written && done < size;) {
        la_ssize_t step =
            archive_write_data(writer->archive, (const char *)bytes + done, size - done);
        written = step > 0;
        done += (size_t)step;
    }
    return written || fail_archive(writer, error);
}

static bool compress_until(struct kt_bundle_writer *writer, ZSTD_inBuffer *in, size_t until,
                           ZSTD_EndDirective mode)
{
    struct kt_buffer *compressed = &writer->compressed;
    size_t pending;
    in->size = until;
    do {
        if (!kt_buffer_reserve(compressed, ZSTD_CStreamOutSize()))
            return false;
        ZSTD_outBuffer out = {compressed->bytes, compressed->capacity, compressed->size};
        pending = ZSTD_compressStream2(writer->compressor, &out, in, mode);
        compressed->size = out.pos;
    } while (pending && !ZSTD_isError(pending));
    return !pending;
}

/* Writes `chunk` as one zstd frame, which carries its size and checksum, and empties it. */
static bool write_chunk(struct kt_bundle_writer *writer, const char *name, struct kt_error *error)
{
    ZSTD_inBuffer in = {writer->chunk.bytes, 0, 0};
    bool compressed =
        !ZSTD_isError(ZSTD_CCtx_setPledgedSrcSize(writer->compressor, writer->chunk.size));
    size_t column_start = 0;
    writer->compressed.size = 0;
    kt_array_each (seam, &writer->seams) {
        if (compressed && *seam - column_start >= OWN_BLOCK_SIZE)
            compressed = compress_until(writer, &in, *seam, ZSTD_e_flush);
        column_start = *seam;
    }
    if (!compressed || !compress_until(writer, &in, writer->chunk.size, ZSTD_e_end))
        return kt_fail_memory(error);
    writer->chunk.size = writer->seams.count = 0;
    return write_member(writer, name, writer->compressed.bytes, writer->compressed.size, error);
}

static bool flush_events(struct kt_bundle_writer *writer, struct kt_error *error)
{
    return !writer->chunk.size ||
           write_chunk(writer, kt_text_label(KT_CHUNK_MEMBER, writer->chunk_count++).text, error);
}

static bool begin(struct kt_bundle_writer *writer, struct kt_error *error)
{
    writer->archive = archive_write_new();
    writer->compressor = ZSTD_createCCtx();
    if (!writer->archive || !writer->compressor)
        return kt_fail_memory(error);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_compressionLevel, COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(writer->compressor, ZSTD_c_checksumFlag, 1);
    if (archive_write_set_format_ustar(writer->archive) != ARCHIVE_OK ||
        archive_write_set_bytes_in_last_block(writer->archive, 1) != ARCHIVE_OK ||
        archive_write_open_FILE(writer->archive, writer->output.stream) != ARCHIVE_OK)
        return fail_archive(writer, error);
    return write_member(writer, KT_SIGNATURE_MEMBER, "", 0, error);
}

struct kt_bundle_writer *kt_bundle_create(const char *path, struct kt_error *error)
{
    struct kt_bundle_writer *writer = calloc(1, sizeof *writer);
    if (!writer) {
        (void)kt_fail_memory(error);
        return NULL;
    }
    if (!kt_output_open(&writer->output, path, error)) {
        free(writer);
        return NULL;
    }
    if (begin(writer, error))
        return writer;
    kt_bundle_finish(writer, NULL, error);
    return NULL;
}

bool kt_bundle_add(struct kt_bundle_writer *writer, const struct kt_trace *trace,
                   const struct kt_events *events, struct kt_error *error)
{
    struct kt_extent extent = {writer->chunk_count, writer->chunk.size, 0};
    if (!kt_columns_encode(trace, events, &writer->chunk, &writer->seams, error))
        return false;
    extent.size = writer->chunk.size - extent.offset;
    if (!kt_array_push(&writer->extents, extent))
        return kt_fail_memory(error);
    return writer->chunk.size < CHUNK_SIZE || flush_events(writer, error);
}

static bool pack_code(struct kt_trace *trace, const struct kt_buffer *code,
                      struct kt_packed_code *packed)
{
    size_t room = ZSTD_compressBound(code->size);
    char *bytes = malloc(room);
    if (!bytes || !kt_array_push(&trace->strings, bytes)) {
        free(bytes);
        return false;
    }
    ZSTD_CCtx *compressor = ZSTD_createCCtx();
    if (!compressor)
        return false;
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_compressionLevel,
                           code->size < SMALL_CODE_SIZE ? SMALL_CODE_LEVEL : COMPRESSION_LEVEL);
    ZSTD_CCtx_setParameter(compressor, ZSTD_c_checksumFlag, 1);
    size_t size = ZSTD_compress2(compressor, bytes, room, code->bytes, code->size);
    ZSTD_freeCCtx(compressor);
    *packed = (struct kt_packed_code){(const uint8_t *)bytes, size};
    return !ZSTD_isError(size);
}

bool kt_bundle_keep_code(struct kt_trace *trace, uint64_t id,
                         const struct kt_buffer code[KT_CODE_KINDS], struct kt_error *error)
{
    struct kt_module module = {.id = id};
    if (kt_trace_module(trace, id))
        return true;
    for (enum kt_code_kind kind = 0; kind < KT_CODE_KINDS; kind++)
        if (code[kind].size && !pack_code(trace, &code[kind], &module.code[kind]))
            return kt_fail_memory(error);
    return kt_array_push(&trace->modules, module) || kt_fail_memory(error);
}

static bool write_code(struct kt_bundle_writer *writer, const struct kt_trace *trace,
                       struct kt_error *error)
{
    kt_array_each (module, &trace->modules) {
        bool is_used = false;
        kt_array_each (kernel, &trace->kernels)
            is_used |= kernel->module == module->id;
        for (enum kt_code_kind kind = 0; is_used && kind < KT_CODE_KINDS; kind++) {
            const struct kt_packed_code *code = &module->code[kind];
            struct kt_label name =
                kt_text_label(KT_CODE_MEMBER, (unsigned long long)module->id, KT_CODE_ENDING(kind));
            if (code->size && !write_member(writer, name.text, code->bytes, code->size, error))
                return false;
        }
    }
    return true;
}

bool kt_bundle_finish(struct kt_bundle_writer *writer, const struct kt_trace *trace,
                      struct kt_error *error)
{
    bool written =
        trace && flush_events(writer, error) && write_code(writer, trace, error) &&
        kt_manifest_pack(trace, &writer->extents, &writer->chunk, error) &&
        write_chunk(writer, KT_MANIFEST_MEMBER, error) &&
        (archive_write_close(writer->archive) == ARCHIVE_OK || fail_archive(writer, error));
    archive_write_free(writer->archive);
    written = kt_output_close(&writer->output, written, error);
    ZSTD_freeCCtx(writer->compressor);
    kt_buffer_free(&writer->chunk);
    kt_buffer_free(&writer->compressed);
    kt_array_free(&writer->seams);
    kt_array_free(&writer->extents);
    free(writer);
    return written;
}

bool kt_bundle_write(const struct kt_trace *trace, const char *path, struct kt_error *error)
{
    struct kt_bundle_writer *writer = kt_bundle_create(path, error);
    if (!writer)
        return false;
    struct kt_events events = {0};
    struct kt_progress progress =
        kt_progress_begin("ktrace: writing the bundle", trace->launches.count);
    bool added = true;
    for (size_t i = 0; added && i < trace->launches.count; i++) {
        added =
            kt_trace_load(trace, i, &events, error) && kt_bundle_add(writer, trace, &events, error);
        kt_progress_update(&progress, i);
    }
    kt_progress_end(&progress);
    kt_events_free(&events);
    return kt_bundle_finish(writer, added ? trace : NULL, error);
}
