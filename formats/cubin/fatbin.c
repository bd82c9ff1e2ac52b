/* NVIDIA does not document the format. A fatbin is a header and then its entries, each a header of
 * its own and a cubin or PTX, which may be packed. Each header states its own size, so fields that
 * later versions add are skipped. */
#include "formats/cubin/fatbin.h"

#include <limits.h>
#include <lz4.h>
#include <string.h>
#include <zstd.h>

#define MAX_CODE_SIZE (UINT64_C(2) << 30)

enum {
    KIND_PTX = 1,
    KIND_CUBIN = 2,
    FLAG_LZ4 = 0x2000,
    FLAG_ZSTD = 0x8000,
    FLAG_THIS_ARCH_ONLY = 0x100000,
    FLAG_THIS_FAMILY_ONLY = 0x200000
};

struct entry_header {
    uint16_t kind, version;
    uint32_t header_size;
    uint64_t padded_size;
    uint32_t packed_size, options_at; /* there: their offset and size */
    uint16_t minor, major;
    uint32_t sm, name_at, name_size;
    uint64_t flags, unused, size;
};

static void find_options(struct kt_fatbin_entry *entry, const uint8_t *start,
                         const struct entry_header *header)
{
    uint32_t place[2];
    if (!header->options_at || header->options_at > header->header_size - sizeof place)
        return;
    memcpy(place, start + header->options_at, sizeof place);
    if (place[0] <= header->header_size && place[1] <= header->header_size - place[0]) {
        entry->options = (const char *)start + place[0];
        entry->options_size = strnlen(entry->options, place[1]);
    }
}

static enum kt_image_kind kind_of(const struct entry_header *header)
{
    if (header->kind == KIND_PTX)
        return KT_IMAGE_PTX;
    if (header->kind == KIND_CUBIN)
        return KT_IMAGE_CUBIN;
    return KT_IMAGE_OTHER;
}

static const char *arch_suffix(const struct entry_header *header)
{
    if (header->flags & FLAG_THIS_ARCH_ONLY)
        return "a";
    if (header->flags & FLAG_THIS_FAMILY_ONLY)
        return "f";
    return "";
}

/* Returns false if the entry is damaged. */
static bool read_entry(struct kt_reader *reader, struct kt_fatbin_entry *entry)
{
    const uint8_t *start = reader->at;
    struct entry_header header;
    if (!kt_reader_copy(reader, &header, sizeof header) || header.header_size < sizeof header)
        return false;
    if (!kt_reader_take(reader, header.header_size - sizeof header))
        return false;
    const uint8_t *contents = kt_reader_take(reader, header.padded_size);
    if (!contents)
        return false;

    *entry = (struct kt_fatbin_entry){
        .kind = kind_of(&header),
        .sm = header.sm,
        .arch = kt_text_label("sm_%u%s", header.sm, arch_suffix(&header)),
        .options = "",
        .packing = KT_PACKED_NOT,
        .whole = {start, reader->at, false},
        .packed = contents,
        .packed_size = header.padded_size,
        .size = header.padded_size,
    };
    if (header.flags & (FLAG_ZSTD | FLAG_LZ4)) {
        entry->packing = header.flags & FLAG_ZSTD ? KT_PACKED_ZSTD : KT_PACKED_LZ4;
        entry->packed_size = header.packed_size;
        entry->size = header.size;
    }
    if (entry->kind == KT_IMAGE_PTX)
        find_options(entry, start, &header);
    return entry->packed_size <= header.padded_size;
}

bool kt_fatbin_read(struct kt_reader *reader, kt_fatbin_entries *entries, struct kt_error *error)
{
    struct kt_fatbin_header header;
    if (!kt_reader_copy(reader, &header, sizeof header) || header.magic != KT_FATBIN_MAGIC ||
        header.header_size < sizeof header)
        return kt_fail(error, "it has no fatbin where one should start");
    const uint8_t *rest_of_header = kt_reader_take(reader, header.header_size - sizeof header);
    const uint8_t *start = kt_reader_take(reader, header.size);
    if (!rest_of_header || !start)
        return kt_fail(error, "its fatbin is cut short");
    struct kt_reader body = {start, start + header.size, false};
    while (kt_reader_left(&body)) {
        struct kt_fatbin_entry entry;
        if (!read_entry(&body, &entry))
            return kt_fail(error, "its fatbin is damaged");
        if (!kt_array_push(entries, entry))
            return kt_fail_memory(error);
    }
    while (kt_reader_left(reader) && !*reader->at)
        reader->at++;
    return true;
}

/* Returns whether the entry unpacks to exactly the size that it states. */
static bool unpack_into(const struct kt_fatbin_entry *entry, uint8_t *code)
{
    if (entry->packing == KT_PACKED_ZSTD)
        return ZSTD_decompress(code, entry->size, entry->packed, entry->packed_size) == entry->size;
    if (entry->packing == KT_PACKED_LZ4) {
        if (entry->packed_size > INT_MAX || entry->size > INT_MAX)
            return false;
        /* A bare block, without LZ4's frame. */
        int size = (int)entry->size;
        return LZ4_decompress_safe((const char *)entry->packed, (char *)code,
                                   (int)entry->packed_size, size) == size;
    }
    memcpy(code, entry->packed, entry->size);
    return true;
}

bool kt_fatbin_unpack(const struct kt_fatbin_entry *entry, struct kt_buffer *code,
                      struct kt_error *error)
{
    code->size = 0;
    if (entry->size > MAX_CODE_SIZE)
        return kt_fail(error, "its code for %s would unpack to %s, past the limit of %s",
                       entry->arch.text, kt_text_bytes(entry->size).text,
                       kt_text_bytes(MAX_CODE_SIZE).text);
    if (!kt_buffer_reserve(code, entry->size))
        return kt_fail_memory(error);
    if (!unpack_into(entry, code->bytes))
        return kt_fail(error, "its code for %s is damaged", entry->arch.text);
    code->size =
        entry->kind == KT_IMAGE_PTX ? strnlen((char *)code->bytes, entry->size) : entry->size;
    return true;
}

static void write_entry(struct kt_buffer *out, const struct kt_fatbin_entry *entry,
                        const struct kt_buffer *code)
{
    struct entry_header header;
    memcpy(&header, entry->whole.at, sizeof header);
    header.flags &= ~(uint64_t)(FLAG_LZ4 | FLAG_ZSTD);
    header.packed_size = 0;
    header.size = 0;
    header.padded_size = code->size / 8 * 8 + 8; /* PTX ends with a NUL */
    kt_buffer_append(out, &header, sizeof header);
    kt_buffer_append(out, entry->whole.at + sizeof header, header.header_size - sizeof header);
    kt_buffer_append(out, code->bytes, code->size);
    kt_buffer_append(out, &(uint64_t){0}, header.padded_size - code->size);
}

void kt_fatbin_write(struct kt_buffer *out, const uint8_t *original,
                     const kt_fatbin_entries *entries, const struct kt_buffer *codes)
{
    struct kt_fatbin_header header;
    size_t start = out->size;
    memcpy(&header, original, sizeof header);
    kt_buffer_append(out, original, header.header_size);
    for (size_t i = 0; i < entries->count; i++) {
        const struct kt_fatbin_entry *entry = &entries->items[i];
        if (codes[i].size)
            write_entry(out, entry, &codes[i]);
        else
            kt_buffer_append(out, entry->whole.at, kt_reader_left(&entry->whole));
    }
    header.size = out->size - start - header.header_size;
    if (!out->failed)
        memcpy(out->bytes + start, &header, sizeof header);
}

static bool runs_on(const struct kt_fatbin_entry *entry, uint32_t sm)
{
    if (kt_text_ends_with(entry->arch.text, "a"))
        return entry->sm == sm;
    bool any_later = entry->kind == KT_IMAGE_PTX && !kt_text_ends_with(entry->arch.text, "f");
    return entry->sm <= sm && (any_later || entry->sm / 10 == sm / 10);
}

/* Of two entries for one GPU, sm_90a is the closer fit than sm_90. */
static bool is_closer_fit(const struct kt_fatbin_entry *entry, const struct kt_fatbin_entry *other)
{
    if (entry->sm != other->sm)
        return entry->sm > other->sm;
    return strlen(entry->arch.text) > strlen(other->arch.text);
}

const struct kt_fatbin_entry *kt_fatbin_choose(const kt_fatbin_entries *entries,
                                               enum kt_image_kind kind, uint32_t sm)
{
    const struct kt_fatbin_entry *best = NULL;
    kt_array_each (entry, entries) {
        if (entry->kind != kind || !runs_on(entry, sm))
            continue;
        if (!best || is_closer_fit(entry, best))
            best = entry;
    }
    return best;
}
