#include "capture/agent/host_file.h"

#include "capture/include/ktrace_symbols.h"

#include <link.h>
#include <stdbool.h>
#include <string.h>

enum {
    LARGE_LIBRARY = 32 << 20
};

struct search {
    uintptr_t address;
    const char *library;
};

static bool has_note(const struct dl_phdr_info *object, const ElfW(Phdr) * part)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers */
    const void *notes = (const void *)(object->dlpi_addr + part->p_vaddr);
    return memmem(notes, part->p_memsz, KTRACE_NOTE_OWNER, sizeof KTRACE_NOTE_OWNER);
}

static int look_in(struct dl_phdr_info *object, size_t info_size, void *argument)
{
    struct search *search = argument;
    bool holds = false, is_annotated = false;
    size_t size = 0;
    (void)info_size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const ElfW(Phdr) *part = &object->dlpi_phdr[i];
        if (part->p_type == PT_NOTE)
            is_annotated |= has_note(object, part);
        if (part->p_type != PT_LOAD)
            continue;
        holds |= search->address - object->dlpi_addr - part->p_vaddr < part->p_memsz;
        size += part->p_filesz;
    }
    /* The program itself has no name here. */
    if (holds && size > LARGE_LIBRARY && *object->dlpi_name && !is_annotated)
        search->library = basename(object->dlpi_name);
    return holds;
}

const char *kt_large_unannotated_library(const void *address)
{
    struct search search = {(uintptr_t)address, NULL};
    dl_iterate_phdr(look_in, &search);
    return search.library;
}
