#include "formats/cubin/sections.h"

#include <string.h>

Elf *kt_elf_begin(const uint8_t *bytes, size_t size)
{
    /* libelf would convert the other byte order in place, and these bytes may be read-only. */
    bool is_big_endian = size > EI_DATA && bytes[0] == ELFMAG0 && bytes[EI_DATA] != ELFDATA2LSB;
    elf_version(EV_CURRENT);
    return is_big_endian ? NULL : elf_memory((char *)bytes, size);
}

bool kt_elf_open(struct kt_elf *elf, const uint8_t *bytes, size_t size, struct kt_error *error)
{
    *elf = (struct kt_elf){.handle = kt_elf_begin(bytes, size)};
    size_t count = 0, names;
    bool whole = elf->handle && gelf_getehdr(elf->handle, &elf->header) &&
                 elf_getshdrnum(elf->handle, &count) == 0 && count &&
                 elf_getshdrstrndx(elf->handle, &names) == 0;
    for (size_t i = 0; whole && i < count; i++) {
        struct kt_section section = {.contents = {bytes, bytes, false}};
        const GElf_Shdr *header = gelf_getshdr(elf_getscn(elf->handle, i), &section.header);
        if (!(whole = header && (section.name = elf_strptr(elf->handle, names, header->sh_name))))
            break;
        bool fits = header->sh_offset <= size && header->sh_size <= size - header->sh_offset;
        if (fits && header->sh_type != SHT_NOBITS)
            section.contents = (struct kt_reader){
                bytes + header->sh_offset, bytes + header->sh_offset + header->sh_size, false};
        whole = fits || (header->sh_type != SHT_PROGBITS && header->sh_type != SHT_LOPROC);
        if (!kt_array_push(&elf->sections, section))
            return kt_fail_memory(error);
    }
    return whole ||
           kt_fail(error, "its ELF sections are cut short or damaged; build or copy it again");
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
