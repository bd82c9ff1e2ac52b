#include "formats/bundle/bundle.h"

#include "base/file.h"
#include "formats/bundle/columns.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>
#include <zstd.h>

#define MAX_MANIFEST_SIZE (UINT64_C(1) << 30)
#define MAX_CODE_SIZE (UINT64_C(1) << 30)
#define MAX_CHUNK_SIZE (UINT64_C(8) << 30)

struct member {
    const uint8_t *bytes;
    size_t size;
};

struct bundle {
    struct kt_trace *trace;
    char *name;
    struct kt_mapping mapping; /* empty when the bytes are the caller's */
    struct member manifest;
    KT_ARRAY(struct member) chunks;
    kt_extents extents;
    kt_site_map sites;
    struct kt_buffer chunk; /* the latest one used, decompressed */
    uint32_t chunk_held;
};

bool kt_bundle_recognise(const uint8_t *bytes, size_t size)
{
    return size >= sizeof KT_SIGNATURE_MEMBER &&
           memcmp(bytes, KT_SIGNATURE_MEMBER, sizeof KT_SIGNATURE_MEMBER) == 0;
}

static bool decompress(const struct member *member, uint64_t limit, struct kt_buffer *out,
                       struct kt_error *error)
{
    /* Byte 4 of a frame says whether it has a checksum. */
    uint64_t size = member->size > 4 && member->bytes[4] & 4
                        ? ZSTD_getFrameContentSize(member->bytes, member->size)
                        : ZSTD_CONTENTSIZE_ERROR;
    if (size >= ZSTD_CONTENTSIZE_ERROR)
        return kt_fail(error, "damaged: it is not a zstd frame with a size and a checksum");
    if (size > limit)
        return kt_fail(error, "it would unpack to %s, past the limit of %s",
                       kt_text_bytes(size).text, kt_text_bytes(limit).text);
    out->size = 0;
    out->failed = false;
    if (!kt_buffer_reserve(out, size))
        return kt_fail_memory(error);
    size_t result = ZSTD_decompress(out->bytes, size, member->bytes, member->size);
    if (ZSTD_isError(result))
        return kt_fail(error, "damaged: %s", ZSTD_getErrorName(result));
    out->size = result;
    return true;
}

bool kt_bundle_load_code(const struct kt_module *module, enum kt_code_kind kind,
                         struct kt_buffer *code, struct kt_error *error)
{
    struct member member = {module->code[kind].bytes, module->code[kind].size};
    code->size = 0;
    return !member.size || decompress(&member, MAX_CODE_SIZE, code, error) ||
           kt_fail_in(error, "the capture's %s", KT_CODE_ENDING(kind));
}

static bool load_launch(void *self, const struct kt_launch *launch, struct kt_events *events,
                        struct kt_error *error)
{
    struct bundle *bundle = self;
    const struct kt_extent *extent = &bundle->extents.items[launch->source_index];
    bool loaded = extent->chunk < bundle->chunks.count || kt_fail(error, "its events are missing");
    if (loaded && extent->chunk != bundle->chunk_held) {
        loaded =
            decompress(&bundle->chunks.items[extent->chunk], MAX_CHUNK_SIZE, &bundle->chunk, error);
        bundle->chunk_held = loaded ? extent->chunk : KT_NONE;
    }
    if (loaded &&
        (extent->offset > bundle->chunk.size || extent->size > bundle->chunk.size - extent->offset))
        loaded = kt_fail(error, "its events lie outside their member");
    if (loaded) {
        const uint8_t *start = bundle->chunk.bytes + extent->offset;
        loaded = kt_columns_decode((struct kt_reader){start, start + extent->size, false},
                                   bundle->trace, &bundle->sites, launch, events, error);
        /* A large launch has its member to itself, and would sit in memory twice. */
        if (extent->size == bundle->chunk.size) {
            kt_buffer_free(&bundle->chunk);
            bundle->chunk_held = KT_NONE;
        }
    }
    return loaded || kt_fail_in(error, "%s: launch %u", bundle->name, launch->source_index);
}

static void close_bundle(void *self)
{
    struct bundle *bundle = self;
    free(bundle->name);
    kt_file_unmap(&bundle->mapping);
    kt_array_free(&bundle->chunks);
    kt_array_free(&bundle->extents);
    kt_array_free(&bundle->sites);
    kt_buffer_free(&bundle->chunk);
    free(bundle);
}

static bool add_code(struct kt_trace *trace, const char *name, struct member member)
{
    unsigned long long id = strtoull(name + strlen("code/"), NULL, 16);
    for (enum kt_code_kind kind = 0; kind < KT_CODE_KINDS; kind++) {
        if (strcmp(name, kt_text_label(KT_CODE_MEMBER, id, KT_CODE_ENDING(kind)).text) != 0)
            continue;
        if (!kt_trace_module(trace, id) &&
            !kt_array_push(&trace->modules, (struct kt_module){.id = id}))
            return false;
        size_t index = (size_t)(kt_trace_module(trace, id) - trace->modules.items);
        trace->modules.items[index].code[kind] = (struct kt_packed_code){member.bytes, member.size};
    }
    return true;
}

/* Members stay where they are in the file. Those of other names are left for later versions. */
static bool find_members(struct bundle *bundle, const uint8_t *bytes, size_t size,
                         struct kt_error *error)
{
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    size_t reached = 0;
    bool listed = archive && archive_read_support_format_tar(archive) == ARCHIVE_OK &&
                  archive_read_open_memory(archive, bytes, size) == ARCHIVE_OK;
    while (listed && archive_read_next_header(archive, &entry) == ARCHIVE_OK) {
        const char *name = archive_entry_pathname(entry);
        uint64_t offset = (uint64_t)archive_filter_bytes(archive, 0),
                 length = (uint64_t)archive_entry_size(entry);
        if (!name || offset > size || length > size - offset)
            break;
        struct member member = {bytes + offset, length};
        reached = offset + length;
        if (strcmp(name, KT_MANIFEST_MEMBER) == 0)
            bundle->manifest = member;
        else if (strncmp(name, "code/", strlen("code/")) == 0)
            listed = add_code(bundle->trace, name, member);
        else if (strcmp(name,
                        kt_text_label(KT_CHUNK_MEMBER, (unsigned)bundle->chunks.count).text) == 0)
            listed = kt_array_push(&bundle->chunks, member);
    }
    archive_read_free(archive);
    return bundle->manifest.bytes ||
           kt_fail(error,
                   "it is cut short or damaged after byte %zu, before its manifest; copy it again",
                   reached);
}

static bool open_bytes(struct kt_trace *trace, struct kt_mapping mapping, const uint8_t *bytes,
                       size_t size, const char *name, struct kt_error *error)
{
    struct bundle *bundle = calloc(1, sizeof *bundle);
    if (!bundle ||
        !kt_array_push(&trace->sources, (struct kt_source){load_launch, close_bundle, bundle})) {
        free(bundle);
        kt_file_unmap(&mapping);
        return kt_fail_memory(error);
    }
    *bundle = (struct bundle){
        .trace = trace, .name = strdup(name), .mapping = mapping, .chunk_held = KT_NONE};
    struct kt_buffer manifest = {0};
    bool opened =
        (bundle->name || kt_fail_memory(error)) &&
        (kt_bundle_recognise(bytes, size) || kt_fail(error, "it is not a ktrace bundle")) &&
        find_members(bundle, bytes, size, error) &&
        (decompress(&bundle->manifest, MAX_MANIFEST_SIZE, &manifest, error) ||
         kt_fail_in(error, "its manifest")) &&
        kt_manifest_unpack(&manifest, trace, (uint32_t)trace->sources.count - 1, &bundle->extents,
                           &bundle->sites, error);
    kt_buffer_free(&manifest);
    return opened || kt_fail_in(error, "%s", name);
}

bool kt_bundle_open_memory(struct kt_trace *trace, const uint8_t *bytes, size_t size,
                           const char *name, struct kt_error *error)
{
    return open_bytes(trace, (struct kt_mapping){0}, bytes, size, name, error);
}

bool kt_bundle_open(struct kt_trace *trace, const char *path, struct kt_error *error)
{
    struct kt_mapping mapping;
    return kt_file_map(&mapping, path, error) &&
           open_bytes(trace, mapping, mapping.bytes, mapping.size, path, error);
}
