#include "formats/cubin/binary.h"

#include "formats/cubin/cubin.h"
#include "formats/cubin/sections.h"
#include "model/functions.h"

#include <archive.h>
#include <archive_entry.h>
#include <string.h>

static kt_fatbin_entries *new_module(kt_binary_modules *modules)
{
    return kt_array_push(modules, (kt_fatbin_entries){0}) ? &modules->items[modules->count - 1]
                                                          : NULL;
}

static bool read_fatbins(struct kt_reader reader, kt_binary_modules *modules,
                         struct kt_error *error)
{
    while (kt_reader_left(&reader)) {
        kt_fatbin_entries *entries = new_module(modules);
        if (!entries)
            return kt_fail_memory(error);
        if (!kt_fatbin_read(&reader, entries, error))
            return false;
    }
    return true;
}

static struct kt_label ptx_target(struct kt_image ptx)
{
    const uint8_t *end = ptx.bytes + ptx.size, *at = memmem(ptx.bytes, ptx.size, ".target", 7);
    at = at ? memmem(at, (size_t)(end - at), "sm_", 3) : NULL;
    struct kt_label arch =
        kt_text_label("%.*s", at ? (int)KT_MIN(end - at, 10) : 0, at ? (const char *)at : "");
    arch.text[strspn(arch.text, "sm_0123456789af")] = 0;
    return arch;
}

static bool read_bare(struct kt_image image, kt_binary_modules *modules, struct kt_error *error)
{
    struct kt_fatbin_entry entry = {.kind = image.kind,
                                    .arch = image.kind == KT_IMAGE_PTX
                                                ? ptx_target(image)
                                                : kt_cubin_arch(image.bytes, image.size),
                                    .options = "",
                                    .packed = image.bytes,
                                    .packed_size = image.size,
                                    .size = image.size};
    entry.sm = kt_arch_number(entry.arch.text);
    kt_fatbin_entries *entries = new_module(modules);
    return (entries && kt_array_push(entries, entry)) || kt_fail_memory(error);
}

/* After a device link, the relocatable code stays in the file but is not what runs. */
static bool read_host(struct kt_image image, kt_binary_modules *modules, struct kt_error *error)
{
    struct kt_elf elf;
    bool read = kt_elf_open(&elf, image.bytes, image.size, error);
    const struct kt_section *section = kt_elf_find(&elf, ".nv_fatbin");
    section = section ? section : kt_elf_find(&elf, "__nv_relfatbin");
    read = read && (!section || read_fatbins(section->contents, modules, error));
    kt_elf_close(&elf);
    return read;
}

static bool read_archive(struct kt_image image, kt_binary_modules *modules, struct kt_error *error)
{
    struct archive *archive = archive_read_new();
    struct archive_entry *entry;
    int status = archive && archive_read_support_format_ar(archive) == ARCHIVE_OK
                     ? archive_read_open_memory(archive, image.bytes, image.size)
                     : ARCHIVE_FATAL;
    bool read = true;
    while (read && status == ARCHIVE_OK &&
           (status = archive_read_next_header(archive, &entry)) == ARCHIVE_OK) {
        size_t offset = (size_t)archive_filter_bytes(archive, 0),
               size = (size_t)archive_entry_size(entry);
        if (offset > image.size || size > image.size - offset)
            break;
        struct kt_image member = kt_image_of(image.bytes + offset, size);
        if (member.kind == KT_IMAGE_HOST && *member.bytes == ELFMAG0)
            read = read_host(member, modules, error) ||
                   kt_fail_in(error, "%s", archive_entry_pathname(entry));
    }
    archive_read_free(archive);
    return read && (status == ARCHIVE_EOF || kt_fail(error, "the archive is cut short or damaged"));
}

bool kt_binary_read(const uint8_t *bytes, size_t size, kt_binary_modules *modules,
                    struct kt_error *error)
{
    struct kt_image image = kt_image_of(bytes, size);
    switch (image.kind) {
    case KT_IMAGE_PTX:
    case KT_IMAGE_CUBIN:
        return read_bare(image, modules, error);
    case KT_IMAGE_FATBIN:
        return read_fatbins((struct kt_reader){bytes, bytes + size, false}, modules, error);
    case KT_IMAGE_HOST:
        return (*bytes == ELFMAG0 ? read_host : read_archive)(image, modules, error);
    default:
        return kt_fail(error,
                       "it is not PTX, a cubin, a fatbin, an object, a library or a program");
    }
}

void kt_binary_free(kt_binary_modules *modules)
{
    kt_array_each (entries, modules)
        kt_array_free(entries);
    kt_array_free(modules);
}
