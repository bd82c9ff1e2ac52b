/* The driver learns a kernel's parameters from the attributes in its section .nv.info.KERNEL, and
 * copies them to the end of its constant bank, .nv.constant0.KERNEL. So one more parameter is one
 * more attribute, two sizes that grow, and a longer bank.
 *
 * The kernels of a module get it at the same offset where they can. A kernel whose prologue stands
 * in an inlined function has no word of its own to be told the offset in, and reads the module's.
 */
#include "capture/patch/parameter.h"

#include "capture/include/ktrace_layout.h"
#include "capture/patch/elf_file.h"
#include "formats/cubin/attributes.h"
#include "model/trace.h"

#include <string.h>

#define CODE ".text."
#define INFO ".nv.info."
#define BANK ".nv.constant0."
/* From sm_100 on, a second encoding of the code has a copy of the attributes. */
#define SECOND_INFO ".nv.merc.nv.info."

enum {
    MAX_BANK_SIZE = 0xffff,
    MAX_SHARED_OFFSET = 4096, /* every launch would copy the gap before a larger one */
    /* The short form of a parameter's attribute says in which bank it lies, above its size. */
    IN_OWN_BANK = 0x1f << 12,
    SIZE_SHIFT = 18
};

/* An annotated kernel, and its parameters as they are. */
struct kernel {
    const char *symbol;
    struct kt_patch_section *info, *second_info, *bank;
    uint32_t count, size;
    bool is_long; /* its attributes have the form for over KT_MAX_SHORT_PARAMETERS_SIZE */
    bool blocks_are_clusters;
    uint32_t block[3];
};

struct patch {
    struct kt_patch_elf elf;
    struct kt_map section_by_name, symbol_by_section;
    KT_ARRAY(struct kernel) kernels;
    struct kt_error *error;
};

static const char *after_prefix(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

static struct kt_patch_section *find_section(const struct patch *patch, const char *prefix,
                                             const char *symbol)
{
    uint64_t key = kt_hash_text(symbol, kt_hash_text(prefix, 0));
    uint32_t index = kt_map_get(&patch->section_by_name, key);
    return index == KT_NONE ? NULL : &patch->elf.sections.items[index];
}

static bool index_symbols(struct patch *patch, struct kt_reader table)
{
    Elf64_Sym symbol;
    for (uint32_t number = 0; kt_reader_copy(&table, &symbol, sizeof symbol); number++)
        if (ELF64_ST_TYPE(symbol.st_info) == STT_SECTION &&
            !kt_map_set(&patch->symbol_by_section, symbol.st_shndx, number))
            return false;
    return true;
}

static bool index_sections(struct patch *patch)
{
    static const char *const prefixes[] = {INFO, SECOND_INFO, BANK};
    for (uint32_t index = 0; index < patch->elf.sections.count; index++) {
        const struct kt_patch_section *section = &patch->elf.sections.items[index];
        if (strcmp(section->name, ".symtab") == 0 && !index_symbols(patch, section->contents))
            return kt_fail_memory(patch->error);
        for (size_t i = 0; i < KT_COUNT(prefixes); i++) {
            const char *symbol = after_prefix(section->name, prefixes[i]);
            if (!symbol)
                continue;
            uint64_t key = kt_hash_text(symbol, kt_hash_text(prefixes[i], 0));
            if (!kt_map_set(&patch->section_by_name, key, index))
                return kt_fail_memory(patch->error);
        }
    }
    return true;
}

static bool has_prologue(const struct kt_patch_section *code)
{
    const uint32_t mark = KTRACE_SAMPLED;
    return memmem(code->contents.at, kt_reader_left(&code->contents), &mark, sizeof mark);
}

/* Any kernel may call a function that holds a prologue and was not inlined. */
static bool has_prologue_in_a_function(const struct patch *patch)
{
    kt_array_each (section, &patch->elf.sections) {
        const char *symbol = after_prefix(section->name, CODE);
        if (symbol && !find_section(patch, BANK, symbol) && has_prologue(section))
            return true;
    }
    return false;
}

static uint32_t bank_size(const struct kernel *kernel)
{
    return (uint32_t)KT_MIN(kt_reader_left(&kernel->bank->contents), MAX_BANK_SIZE);
}

static bool read_layout(struct kernel *kernel)
{
    struct kt_reader reader = kernel->info->contents;
    bool ends_the_bank = true;
    for (struct kt_attribute attribute; kt_attribute_next(&reader, &attribute);) {
        bool is_long = attribute.name == KT_ATTRIBUTE_KPARAM_INFO_V2;
        kernel->is_long |= is_long;
        kernel->count += is_long || attribute.name == KT_ATTRIBUTE_KPARAM_INFO;
        kernel->blocks_are_clusters |= attribute.name == KT_ATTRIBUTE_BLOCKS_ARE_CLUSTERS;
        for (size_t axis = 0; attribute.name == KT_ATTRIBUTE_REQNTID && axis < 3; axis++)
            kernel->block[axis] = kt_attribute_word(&attribute, axis);
        if (attribute.name == KT_ATTRIBUTE_PARAM_CBANK) {
            uint32_t place = kt_attribute_word(&attribute, 1);
            kernel->size = place >> 16;
            ends_the_bank = (place & 0xffff) + kernel->size == bank_size(kernel);
        }
    }
    return !reader.failed && ends_the_bank && bank_size(kernel) < MAX_BANK_SIZE - MAX_SHARED_OFFSET;
}

static bool find_kernels(struct patch *patch)
{
    bool takes_all = has_prologue_in_a_function(patch);
    kt_array_each (section, &patch->elf.sections) {
        struct kernel kernel = {.symbol = after_prefix(section->name, CODE)};
        if (!kernel.symbol || (!takes_all && !has_prologue(section)))
            continue;
        kernel.bank = find_section(patch, BANK, kernel.symbol);
        kernel.info = find_section(patch, INFO, kernel.symbol);
        kernel.second_info = find_section(patch, SECOND_INFO, kernel.symbol);
        if (!kernel.bank || kt_text_ends_with(kernel.symbol, KT_TWIN_SUFFIX))
            continue;
        if (!kernel.info || !read_layout(&kernel))
            return kt_fail(patch->error, "the parameters of %s are laid out in an unknown way",
                           kernel.symbol);
        if (!kt_array_push(&patch->kernels, kernel))
            return kt_fail_memory(patch->error);
    }
    return true;
}

static void append_attribute(struct kt_buffer *out, uint8_t name, const uint32_t *words,
                             size_t count)
{
    const uint8_t head[] = {KT_FORMAT_PAYLOAD, name, (uint8_t)(count * sizeof *words), 0};
    kt_buffer_append(out, head, sizeof head);
    kt_buffer_append(out, words, count * sizeof *words);
}

static void append_parameter(struct kt_buffer *out, const struct kernel *kernel, uint32_t offset)
{
    uint32_t words[] = {0, kernel->count | offset << 16, KT_ROOM_PARAMETER_SIZE};
    if (!kernel->is_long)
        words[2] = IN_OWN_BANK | KT_ROOM_PARAMETER_SIZE << SIZE_SHIFT;
    append_attribute(out, kernel->is_long ? KT_ATTRIBUTE_KPARAM_INFO_V2 : KT_ATTRIBUTE_KPARAM_INFO,
                     words, KT_COUNT(words));
}

/* Copies the attributes but for the two sizes. The compiler lists the last parameter first. */
static void rewrite_attributes(struct kt_patch_section *info, const struct kernel *kernel,
                               uint32_t offset)
{
    struct kt_reader reader = info->contents;
    bool is_declared = false;
    const uint8_t *start = reader.at;
    for (struct kt_attribute attribute; kt_attribute_next(&reader, &attribute); start = reader.at) {
        bool is_parameter = attribute.name == KT_ATTRIBUTE_KPARAM_INFO ||
                            attribute.name == KT_ATTRIBUTE_KPARAM_INFO_V2;
        if (is_parameter && !is_declared)
            append_parameter(&info->replacement, kernel, offset);
        is_declared |= is_parameter;
        if (attribute.name != KT_ATTRIBUTE_PARAM_CBANK &&
            attribute.name != KT_ATTRIBUTE_CBANK_PARAM_SIZE)
            kt_buffer_append(&info->replacement, start, (size_t)(reader.at - start));
    }
    if (!is_declared)
        append_parameter(&info->replacement, kernel, offset);
}

static bool add_parameter(struct patch *patch, const struct kernel *kernel, uint32_t offset)
{
    uint32_t bank = (uint32_t)(kernel->bank - patch->elf.sections.items);
    uint32_t bank_symbol = kt_map_get(&patch->symbol_by_section, bank);
    if (bank_symbol == KT_NONE || kernel->bank->replacement.size)
        return kt_fail(patch->error, "the parameters of %s have no symbol", kernel->symbol);
    uint32_t base = bank_size(kernel) - kernel->size;
    uint32_t size = offset + KT_ROOM_PARAMETER_SIZE;

    struct kt_buffer *info = &kernel->info->replacement;
    const uint8_t total[] = {KT_FORMAT_HALF, KT_ATTRIBUTE_CBANK_PARAM_SIZE, size & 0xff, size >> 8};
    const uint32_t place[] = {bank_symbol, base | size << 16};
    rewrite_attributes(kernel->info, kernel, offset);
    kt_buffer_append(info, total, sizeof total);
    append_attribute(info, KT_ATTRIBUTE_PARAM_CBANK, place, KT_COUNT(place));
    if (kernel->second_info)
        rewrite_attributes(kernel->second_info, kernel, offset);

    struct kt_buffer *contents = &kernel->bank->replacement;
    kt_buffer_append(contents, kernel->bank->contents.at, bank_size(kernel));
    while (!contents->failed && contents->size < base + size)
        kt_buffer_append(contents, "", 1);
    return true;
}

static uint32_t own_offset(const struct kernel *kernel)
{
    return (kernel->size + 7) / 8 * 8;
}

static bool add_parameters(struct patch *patch, kt_added_parameters *added)
{
    uint32_t shared_offset = 0;
    kt_array_each (kernel, &patch->kernels)
        if (own_offset(kernel) <= MAX_SHARED_OFFSET)
            shared_offset = KT_MAX(shared_offset, own_offset(kernel));
    kt_array_each (kernel, &patch->kernels) {
        uint32_t offset = KT_MAX(shared_offset, own_offset(kernel));
        uint32_t limit = kernel->is_long ? KT_MAX_PARAMETERS_SIZE : KT_MAX_SHORT_PARAMETERS_SIZE;
        bool fits = offset + KT_ROOM_PARAMETER_SIZE <= limit;
        if (fits && !add_parameter(patch, kernel, offset))
            return false;
        struct kt_added_parameter parameter = {.kernel = strdup(kernel->symbol),
                                               .ordinal = fits ? kernel->count : KT_NONE};
        if (kernel->blocks_are_clusters)
            memcpy(parameter.fixed_block, kernel->block, sizeof kernel->block);
        if (!kt_added_parameters_take(added, parameter))
            return kt_fail_memory(patch->error);
    }
    return true;
}

bool kt_patch_add_parameters(const uint8_t *bytes, size_t size, struct kt_buffer *out,
                             kt_added_parameters *added, struct kt_error *error)
{
    struct patch patch = {.error = error};
    bool patched = false;
    if (!kt_patch_elf_read(&patch.elf, bytes, size, error))
        goto free;
    if (!index_sections(&patch) || !find_kernels(&patch))
        goto free;
    if (!add_parameters(&patch, added))
        goto free;
    patched = kt_patch_elf_write(&patch.elf, out, error);
free:
    kt_array_free(&patch.kernels);
    kt_map_free(&patch.section_by_name);
    kt_map_free(&patch.symbol_by_section);
    kt_patch_elf_free(&patch.elf);
    return patched;
}

bool kt_added_parameters_take(kt_added_parameters *added, struct kt_added_parameter parameter)
{
    if (parameter.kernel && kt_array_push(added, parameter))
        return true;
    free(parameter.kernel);
    return false;
}

void kt_added_parameters_free(kt_added_parameters *added)
{
    kt_array_each (parameter, added)
        free(parameter->kernel);
    kt_array_free(added);
}
