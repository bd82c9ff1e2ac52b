/* What a cubin says in words: its architecture, its options and its PTX. */
#include "formats/cubin/attributes.h"
#include "formats/cubin/cubin.h"

enum {
    COMPAT_THIS_ARCH_ONLY = 0x09,
    OLD_FLAG_THIS_ARCH_ONLY = 0x800,
    FLAG_THIS_ARCH_ONLY = 0x8
};

/* The first note of .note.nv.tkinfo. Its strings follow it. */
struct toolkit_note {
    Elf64_Nhdr head;
    char owner[12];
    uint32_t version, file_at, tool_at, release_at, build_at, options_at;
};

/* The options that ptxas recorded. The reader has failed if there are none. */
static struct kt_reader find_options(const struct kt_elf *elf)
{
    const struct kt_reader none = {.failed = true};
    const struct kt_section *section = kt_elf_find(elf, ".note.nv.tkinfo");
    if (!section)
        return none;
    struct kt_reader reader = section->contents;
    struct toolkit_note note;
    if (!kt_reader_copy(&reader, &note, sizeof note))
        return none;
    if (!kt_reader_take(&reader, note.options_at))
        return none;
    reader.end = reader.at + strnlen((const char *)reader.at, kt_reader_left(&reader));
    return reader;
}

struct kt_label kt_elf_arch(const struct kt_elf *elf)
{
    uint32_t flags = elf->header.e_flags;
    if (elf->header.e_ident[EI_ABIVERSION] < KT_CUBIN_NEW_ABI)
        return kt_text_label("sm_%u%s", flags & 0xff, flags & OLD_FLAG_THIS_ARCH_ONLY ? "a" : "");
    uint32_t sm = flags >> 8 & 0xff;
    bool this_arch_only = flags & FLAG_THIS_ARCH_ONLY;
    const struct kt_section *compat = kt_elf_find(elf, ".nv.compat");
    struct kt_reader reader = compat ? compat->contents : (struct kt_reader){0};
    for (struct kt_attribute attribute; kt_attribute_next(&reader, &attribute);)
        if (attribute.name == COMPAT_THIS_ARCH_ONLY)
            this_arch_only = attribute.value == 1;
    /* A family shows only in the options. */
    struct kt_label family = kt_text_label("sm_%uf", sm);
    struct kt_reader options = find_options(elf);
    if (!options.failed &&
        memmem(options.at, kt_reader_left(&options), family.text, strlen(family.text)))
        return family;
    return kt_text_label("sm_%u%s", sm, this_arch_only ? "a" : "");
}

struct kt_label kt_cubin_arch(const uint8_t *bytes, size_t size)
{
    struct kt_elf elf;
    struct kt_error ignored;
    struct kt_label arch = {""};
    if (kt_elf_open(&elf, bytes, size, &ignored))
        arch = kt_elf_arch(&elf);
    kt_elf_close(&elf);
    return arch;
}

bool kt_cubin_read_options(const uint8_t *bytes, size_t size, struct kt_buffer *options,
                           struct kt_error *error)
{
    struct kt_elf elf;
    bool opened = kt_elf_open(&elf, bytes, size, error);
    struct kt_reader text = find_options(&elf);
    if (!text.failed)
        kt_buffer_append(options, text.at, kt_reader_left(&text));
    kt_elf_close(&elf);
    if (!opened)
        return false;
    return kt_buffer_check(options, error);
}

bool kt_cubin_read_ptx(const uint8_t *bytes, size_t size, const char *section,
                       struct kt_buffer *ptx, struct kt_error *error)
{
    struct kt_elf elf;
    bool opened = kt_elf_open(&elf, bytes, size, error);
    size_t start = ptx->size;
    kt_array_each (each, &elf.sections)
        if (kt_text_starts_with(each->name, KT_CUBIN_PTX_SECTION) &&
            (!section || strcmp(each->name, section) == 0))
            kt_buffer_append(ptx, each->contents.at, kt_reader_left(&each->contents));
    /* The section ends its lines with NULs. */
    for (size_t i = start; i < ptx->size; i++)
        if (!ptx->bytes[i])
            ptx->bytes[i] = '\n';
    kt_elf_close(&elf);
    if (!opened)
        return false;
    return kt_buffer_check(ptx, error);
}
