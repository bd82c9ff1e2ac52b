#include "capture/patch/elf_file.h"

#include <string.h>

enum {
    MAX_ALIGNMENT = 4096
};

#define DAMAGED "its ELF sections are cut short or damaged"

static bool is_within(const struct kt_patch_elf *elf, uint64_t offset, uint64_t size)
{
    return offset <= elf->size && size <= elf->size - offset;
}

static bool has_whole_tables(const struct kt_patch_elf *elf)
{
    const Elf64_Ehdr *header = &elf->header;
    if (header->e_ident[EI_CLASS] != ELFCLASS64 || header->e_ident[EI_DATA] != ELFDATA2LSB)
        return false;
    if (header->e_shentsize != sizeof(Elf64_Shdr) || header->e_shstrndx >= header->e_shnum)
        return false;
    if (header->e_phnum && header->e_phentsize != sizeof(Elf64_Phdr))
        return false;
    return is_within(elf, header->e_shoff, header->e_shnum * sizeof(Elf64_Shdr)) &&
           is_within(elf, header->e_phoff, header->e_phnum * sizeof(Elf64_Phdr));
}

static bool name_sections(struct kt_patch_elf *elf)
{
    struct kt_reader names = elf->sections.items[elf->header.e_shstrndx].contents;
    if (!kt_reader_left(&names) || names.end[-1])
        return false;
    kt_array_each (section, &elf->sections) {
        if (section->header.sh_name >= kt_reader_left(&names))
            return false;
        section->name = (const char *)names.at + section->header.sh_name;
    }
    return true;
}

bool kt_patch_elf_read(struct kt_patch_elf *elf, const uint8_t *bytes, size_t size,
                       struct kt_error *error)
{
    *elf = (struct kt_patch_elf){.bytes = bytes, .size = size};
    if (size < sizeof elf->header)
        return kt_fail(error, DAMAGED);
    memcpy(&elf->header, bytes, sizeof elf->header);
    if (!has_whole_tables(elf))
        return kt_fail(error, DAMAGED);
    if (!kt_array_resize(&elf->sections, elf->header.e_shnum))
        return kt_fail_memory(error);

    const uint8_t *table = bytes + elf->header.e_shoff;
    kt_array_each (section, &elf->sections) {
        Elf64_Shdr *header = memcpy(&section->header, table, sizeof *header);
        table += sizeof *header;
        section->contents = (struct kt_reader){bytes, bytes, false};
        /* Some of NVIDIA's own types take no room in the file, whatever size they state. */
        if (header->sh_type == SHT_NOBITS || !is_within(elf, header->sh_offset, header->sh_size))
            continue;
        section->contents.at = bytes + header->sh_offset;
        section->contents.end = section->contents.at + header->sh_size;
    }
    if (!name_sections(elf))
        return kt_fail(error, DAMAGED);
    return true;
}

/* A section that grows. All that lay at or after `end` moves by `shift`. */
struct growth {
    const struct kt_patch_section *section;
    uint64_t end, shift;
};

typedef KT_ARRAY(struct growth) growths;

static int by_end(const void *left, const void *right)
{
    const struct growth *a = left, *b = right;
    return KT_COMPARE(a->end, b->end);
}

static uint64_t largest_alignment(const struct kt_patch_elf *elf)
{
    uint64_t alignment = sizeof(uint64_t);
    kt_array_each (section, &elf->sections)
        while (alignment < KT_MIN(section->header.sh_addralign, MAX_ALIGNMENT))
            alignment *= 2;
    return alignment;
}

static bool plan_growths(const struct kt_patch_elf *elf, growths *plan, struct kt_error *error)
{
    kt_array_each (section, &elf->sections) {
        struct growth growth = {section, section->header.sh_offset + section->header.sh_size, 0};
        if (section->replacement.failed)
            return kt_fail_memory(error);
        if (section->replacement.size && !kt_array_push(plan, growth))
            return kt_fail_memory(error);
    }
    kt_array_sort(plan, by_end);

    uint64_t alignment = largest_alignment(elf), shift = 0, taken = sizeof elf->header;
    kt_array_each (growth, plan) {
        const struct kt_patch_section *section = growth->section;
        size_t old_size = kt_reader_left(&section->contents);
        if (!old_size || section->header.sh_offset < taken || section->replacement.size < old_size)
            return kt_fail(error, DAMAGED);
        shift += (section->replacement.size - old_size + alignment - 1) & -alignment;
        growth->shift = shift;
        taken = growth->end;
    }
    return true;
}

static uint64_t moved(const growths *plan, uint64_t offset)
{
    size_t low = 0, high = plan->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (plan->items[middle].end <= offset)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? offset + plan->items[low - 1].shift : offset;
}

/* `to` is all zeroes. */
static void copy_contents(const struct kt_patch_elf *elf, const growths *plan, uint8_t *to)
{
    uint64_t copied = 0;
    kt_array_each (growth, plan) {
        const struct kt_patch_section *section = growth->section;
        uint64_t start = section->header.sh_offset;
        memcpy(to + moved(plan, copied), elf->bytes + copied, start - copied);
        memcpy(to + moved(plan, start), section->replacement.bytes, section->replacement.size);
        copied = growth->end;
    }
    memcpy(to + moved(plan, copied), elf->bytes + copied, elf->size - copied);
}

static void write_tables(const struct kt_patch_elf *elf, const growths *plan, uint8_t *to)
{
    Elf64_Ehdr header = elf->header;
    header.e_shoff = moved(plan, header.e_shoff);
    header.e_phoff = moved(plan, header.e_phoff);
    memcpy(to, &header, sizeof header);

    for (size_t i = 0; i < elf->sections.count; i++) {
        Elf64_Shdr section = elf->sections.items[i].header;
        section.sh_offset = moved(plan, section.sh_offset);
        section.sh_size = KT_MAX(section.sh_size, elf->sections.items[i].replacement.size);
        memcpy(to + header.e_shoff + i * sizeof section, &section, sizeof section);
    }
    for (size_t i = 0; i < header.e_phnum; i++) {
        Elf64_Phdr segment;
        memcpy(&segment, elf->bytes + elf->header.e_phoff + i * sizeof segment, sizeof segment);
        uint64_t start = moved(plan, segment.p_offset);
        uint64_t size = moved(plan, segment.p_offset + segment.p_filesz) - start;
        segment.p_memsz += size - segment.p_filesz;
        segment.p_filesz = size;
        segment.p_offset = start;
        memcpy(to + header.e_phoff + i * sizeof segment, &segment, sizeof segment);
    }
}

bool kt_patch_elf_write(const struct kt_patch_elf *elf, struct kt_buffer *out,
                        struct kt_error *error)
{
    growths plan = {0};
    bool written = plan_growths(elf, &plan, error);
    size_t size = moved(&plan, elf->size);
    if (written && !kt_buffer_reserve(out, size))
        written = kt_fail_memory(error);
    if (written) {
        uint8_t *to = memset(out->bytes + out->size, 0, size);
        copy_contents(elf, &plan, to);
        write_tables(elf, &plan, to);
        out->size += size;
    }
    kt_array_free(&plan);
    return written;
}

void kt_patch_elf_free(struct kt_patch_elf *elf)
{
    kt_array_each (section, &elf->sections)
        kt_buffer_free(&section->replacement);
    kt_array_free(&elf->sections);
}
