#include "capture/ptx/proof.h"

#include "capture/ptx/embedded.h"

/* From sm_100 on, some sections are listed again for the code's second encoding. */
static bool is_loaded(const struct kt_patch_section *section)
{
    return section->header.sh_flags & SHF_ALLOC && !kt_text_starts_with(section->name, ".nv.merc.");
}

/* The next such section from `*index` on, or NULL. */
static const struct kt_patch_section *next_loaded(const struct kt_patch_elf *elf, size_t *index)
{
    while (*index < elf->sections.count) {
        const struct kt_patch_section *section = &elf->sections.items[(*index)++];
        if (is_loaded(section))
            return section;
    }
    return NULL;
}

static bool is_same_section(const struct kt_patch_section *a, const struct kt_patch_section *b)
{
    if (strcmp(a->name, b->name) != 0 || a->header.sh_size != b->header.sh_size)
        return false;
    size_t size = kt_reader_left(&a->contents);
    return size == kt_reader_left(&b->contents) &&
           memcmp(a->contents.at, b->contents.at, size) == 0;
}

static bool is_same_program(const struct kt_patch_elf *original, const struct kt_patch_elf *rebuilt)
{
    size_t in_original = 0, in_rebuilt = 0;
    for (;;) {
        const struct kt_patch_section *a = next_loaded(original, &in_original);
        const struct kt_patch_section *b = next_loaded(rebuilt, &in_rebuilt);
        if (!a || !b)
            return a == b;
        if (!is_same_section(a, b))
            return false;
    }
}

/* Puts what would help in front of the error. `rebuilt` is empty if ptxas failed. */
static bool advise(const struct kt_patch_elf *original, const struct kt_patch_elf *rebuilt,
                   struct kt_error *error)
{
    struct kt_label wanted = kt_embedded_read_version(original);
    if (!*wanted.text)
        return kt_fail_in(error, "set KTRACE_PTXAS to the ptxas that built it");
    const char *suffix = kt_text_starts_with(wanted.text, "12.") ? "-cu12" : "";
    if (strcmp(wanted.text, kt_embedded_read_version(rebuilt).text) != 0)
        return kt_fail_in(error,
                          "set KTRACE_PTXAS to the ptxas that built it, %s, or in Python run pip "
                          "install nvidia-cuda-nvcc%s==%s (or the nearest release)",
                          wanted.text, suffix, wanted.text);
    return kt_fail_in(error, "it was changed after ptxas, linked with other code, or built with "
                             "options that it does not record");
}

bool kt_proof_check(const struct kt_assembler *assembler, const struct kt_buffer *ptx,
                    struct kt_image cubin, struct kt_error *error)
{
    struct kt_patch_elf original, rebuilt = {0};
    struct kt_assembly assembly = {0};
    bool is_proven = kt_patch_elf_read(&original, cubin.bytes, cubin.size, error);
    if (!is_proven)
        goto clean_up;
    is_proven = kt_assemble(assembler, ptx->bytes, ptx->size, &assembly, error);
    if (is_proven)
        is_proven = kt_patch_elf_read(&rebuilt, assembly.cubin.bytes, assembly.cubin.size, error);
    if (is_proven && !is_same_program(&original, &rebuilt))
        is_proven = kt_fail(error, "its PTX compiles to other machine code than was loaded");
    if (!is_proven)
        advise(&original, &rebuilt, error);
clean_up:
    kt_patch_elf_free(&original);
    kt_patch_elf_free(&rebuilt);
    kt_assembly_free(&assembly);
    return is_proven;
}
