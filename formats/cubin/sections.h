/* The sections of an ELF file in memory, a cubin or the host's. Private to this folder. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"

#include <gelf.h>

struct kt_section {
    const char *name;
    GElf_Shdr header;
    struct kt_reader contents; /* empty if it has none in the file */
};

struct kt_elf {
    Elf *handle;
    GElf_Ehdr header;
    KT_ARRAY(struct kt_section) sections; /* by index */
};

/* libelf's handle for the bytes, which it leaves as they are; or NULL. */
Elf *kt_elf_begin(const uint8_t *bytes, size_t size);
/* Lists the sections, which point into the bytes. Needs kt_elf_close even after a failure. */
bool kt_elf_open(struct kt_elf *elf, const uint8_t *bytes, size_t size, struct kt_error *error);
/* The first section of that name, or NULL. */
const struct kt_section *kt_elf_find(const struct kt_elf *elf, const char *name);
void kt_elf_close(struct kt_elf *elf);
