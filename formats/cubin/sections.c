#include "formats/cubin/sections.h"

#include <string.h>

Elf *kt_elf_begin(const uint8_t *bytes, size_t size)
{
    /* libelf would convert the other byte order in place, and these bytes may be read-only. */
    bool is_big_endian = size > EI_DATA && bytes[0] == ELFMAG0 && bytes[EI_DATA] != ELFDATA2LSB;
    if (is_big_endian)
        return NULL;
    elf_version(EV_CURRENT);
    return elf_memory((char *)bytes, size);
}

static bool fail_damaged(struct kt_error *error)
{
    return kt_fail(error, "its ELF sections are cut short or damaged; build or copy it again");
}

/* `names` is the index of the section that holds the names of all. */
static bool add_section(struct kt_elf *elf, const uint8_t *bytes, size_t size, size_t index,
                        size_t names, struct kt_error *error)
{
    struct kt_section section = {.contents = {bytes, bytes, false}};
    const GElf_Shdr *header = gelf_getshdr(elf_getscn(elf->handle, index), &section.header);
    if (!header)
        return fail_damaged(error);
    section.name = elf_strptr(elf->handle, names, header->sh_name);
    if (!section.name)
        return fail_damaged(error);

    /* Some of NVIDIA's section types take no room in the file, so only code, data and attributes
     * have to fit. */
    bool fits = header->sh_offset <= size && header->sh_size <= size - header->sh_offset;
    if (!fits && (header->sh_type == SHT_PROGBITS || header->sh_type == SHT_LOPROC))
        return fail_damaged(error);
    if (fits && header->sh_type != SHT_NOBITS) {
        section.contents.at = bytes + header->sh_offset;
        section.contents.end = section.contents.at + header->sh_size;
    }
    if (!kt_array_push(&elf->sections, section))
        return kt_fail_memory(error);
    return true;
}

bool kt_elf_open(struct kt_elf *elf, const uint8_t *bytes, size_t size, struct kt_error *error)
{
    *elf = (struct kt_elf){.handle = kt_elf_begin(bytes, size)};
    if (!elf->handle || !gelf_getehdr(elf->handle, &elf->header))
        return fail_damaged(error);
    size_t count;
    if (elf_getshdrnum(elf->handle, &count) != 0 || !count)
        return fail_damaged(error);
    size_t names;
    if (elf_getshdrstrndx(elf->handle, &names) != 0)
        return fail_damaged(error);
    for (size_t i = 0; i < count; i++)
        if (!add_section(elf, bytes, size, i, names, error))
            return false;
    return true;
}

const struct kt_section *kt_elf_find(const struct kt_elf *elf, const char *name)
{
    kt_array_each (section, &elf->sections)
        if (strcmp(section->name, name) == 0)
            return section;
    return NULL;
}

void kt_elf_close(struct kt_elf *elf)
{
    elf_end(elf->handle);
    kt_array_free(&elf->sections);
}
