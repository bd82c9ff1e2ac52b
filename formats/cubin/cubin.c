#include "formats/cubin/cubin.h"

#include "formats/cubin/attributes.h"

enum {
    SYMBOL_IS_KERNEL = 0x10,
    RESERVED_SHARED = 1024,
    OLD_BARRIERS_SHIFT = 20,
    ANNOTATION_SPILL = 1,
    INSTRUCTION_SIZE = 16,
    OPCODE_STORE_LOCAL = 0x387,
    OPCODE_LOAD_LOCAL = 0x983,
    /* Bounds the work that a damaged call graph can cause. */
    MAX_CALLEES = 4096
};

/* A function's symbol. Other symbols have no name. */
struct symbol {
    const char *name;
    uint32_t section; /* 0 if it is defined elsewhere */
    uint64_t start, size;
    bool is_kernel;
    uint32_t next_inner; /* the next callee that lies in the same section, or 0 */
    uint32_t visitor;    /* the last kernel that the call graph led here from */
    struct kt_resources resources;
};

/* What belongs to one section of code. */
struct text {
    uint32_t owner, first_inner; /* symbols */
    struct kt_reader attributes;
    uint64_t shared, constant;
};

struct cubin {
    struct kt_elf elf;
    struct kt_label arch;
    KT_ARRAY(struct symbol) symbols;
    KT_ARRAY(struct text) texts; /* by section */
    bool marks_spills;
};

static bool starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

static Elf_Data *data_of_type(const struct kt_elf *elf, uint32_t type, uint32_t *link)
{
    kt_array_each (section, &elf->sections) {
        if (section->header.sh_type == type) {
            *link = section->header.sh_link;
            return elf_getdata(elf_getscn(elf->handle, (size_t)(section - elf->sections.items)),
                               NULL);
        }
    }
    return NULL;
}

static void place_symbol(struct cubin *cubin, uint32_t index)
{
    struct symbol *symbol = &cubin->symbols.items[index];
    struct text *text = &cubin->texts.items[symbol->section];
    if (!symbol->section)
        return;
    if (symbol->start) {
        symbol->next_inner = text->first_inner;
        text->first_inner = index;
    } else if (!text->owner) {
        text->owner = index;
    }
}

static bool read_symbols(struct cubin *cubin, struct kt_error *error)
{
    uint32_t names = 0, unused;
    Elf_Data *table = data_of_type(&cubin->elf, SHT_SYMTAB, &names);
    Elf_Data *extension = data_of_type(&cubin->elf, SHT_SYMTAB_SHNDX, &unused);
    if (!table)
        return kt_fail(error, "its cubin has no symbol table");
    GElf_Sym entry;
    Elf32_Word section = 0;
    for (uint32_t i = 0; gelf_getsymshndx(table, extension, (int)i, &entry, &section); i++) {
        section = entry.st_shndx == SHN_XINDEX ? section : entry.st_shndx;
        struct symbol symbol = {.resources = KT_RESOURCES_UNKNOWN};
        if (i && GELF_ST_TYPE(entry.st_info) == STT_FUNC && section < cubin->texts.count &&
            (symbol.name = elf_strptr(cubin->elf.handle, names, entry.st_name))) {
            symbol.section = section;
            symbol.start = entry.st_value;
            symbol.size = entry.st_size;
            symbol.is_kernel = section && entry.st_other & SYMBOL_IS_KERNEL;
        }
        if (!kt_array_push(&cubin->symbols, symbol))
            return kt_fail_memory(error);
        place_symbol(cubin, i);
    }
    return true;
}

static bool read_module_attributes(struct cubin *cubin, struct kt_reader reader)
{
    for (struct kt_attribute attribute; kt_attribute_next(&reader, &attribute);) {
        uint32_t index = kt_attribute_word(&attribute, 0), value = kt_attribute_word(&attribute, 1);
        if (index >= cubin->symbols.count)
            continue;
        struct kt_resources *resources = &cubin->symbols.items[index].resources;
        if (attribute.name == KT_ATTRIBUTE_REGCOUNT)
            resources->registers = value;
        else if (attribute.name == KT_ATTRIBUTE_FRAME_SIZE)
            resources->stack = value;
        else if (attribute.name == KT_ATTRIBUTE_MIN_STACK_SIZE && value == UINT32_MAX)
            resources->remarks |= KT_REMARK_UNBOUNDED_STACK;
        else if (attribute.name == KT_ATTRIBUTE_MIN_STACK_SIZE)
            resources->local = value;
    }
    return !reader.failed;
}

static bool read_sections(struct cubin *cubin)
{
    kt_array_each (section, &cubin->elf.sections) {
        uint32_t index = section->header.sh_info, size = (uint32_t)section->header.sh_size;
        if (strcmp(section->name, ".nv.info") == 0 &&
            !read_module_attributes(cubin, section->contents))
            return false;
        if (!index || index >= cubin->texts.count)
            continue;
        struct text *text = &cubin->texts.items[index];
        if (starts_with(section->name, ".nv.info."))
            text->attributes = section->contents;
        else if (starts_with(section->name, ".nv.shared."))
            text->shared += size;
        else if (starts_with(section->name, ".nv.constant"))
            text->constant += size;
    }
    return true;
}

static struct symbol *symbol_at(struct cubin *cubin, const struct text *text, uint32_t offset)
{
    struct symbol *symbols = cubin->symbols.items;
    for (uint32_t i = text->first_inner; i; i = symbols[i].next_inner)
        if (offset >= symbols[i].start && offset - symbols[i].start < symbols[i].size)
            return &symbols[i];
    return &symbols[text->owner];
}

/* A cubin has no total, but marks each spill, whose instruction says how wide it is. */
static void count_spill(struct cubin *cubin, const struct text *text, uint32_t offset)
{
    static const uint8_t widths[8] = {1, 1, 2, 2, 4, 8, 16, 16};
    struct kt_reader code = cubin->elf.sections.items[text - cubin->texts.items].contents;
    const uint8_t *bytes =
        kt_reader_take(&code, offset) ? kt_reader_take(&code, INSTRUCTION_SIZE) : NULL;
    if (!bytes)
        return;
    struct kt_resources *resources = &symbol_at(cubin, text, offset)->resources;
    int opcode = (bytes[0] | bytes[1] << 8) & 0xfff, width = widths[bytes[9] >> 1 & 7];
    resources->spill_stores += opcode == OPCODE_STORE_LOCAL ? width : 0;
    resources->spill_loads += opcode == OPCODE_LOAD_LOCAL ? width : 0;
}

static bool read_spills(struct cubin *cubin, const struct text *text,
                        const struct kt_attribute *attribute, kt_code_offsets *spills)
{
    for (size_t i = 0; kt_attribute_word(attribute, i) == ANNOTATION_SPILL; i += 2) {
        uint32_t offset = kt_attribute_word(attribute, i + 1);
        cubin->marks_spills = true;
        count_spill(cubin, text, offset);
        if (spills && !kt_array_push(spills, offset))
            return false;
    }
    return true;
}

static bool read_text(struct cubin *cubin, const struct text *text, kt_code_offsets *spills)
{
    const GElf_Ehdr *file = &cubin->elf.header;
    const GElf_Shdr *section = &cubin->elf.sections.items[text - cubin->texts.items].header;
    struct kt_resources *resources = &cubin->symbols.items[text->owner].resources;
    bool has_reserve = file->e_type == ET_EXEC && kt_arch_number(cubin->arch.text) >= 90 &&
                       text->shared >= RESERVED_SHARED;
    resources->static_shared = (int64_t)text->shared - (has_reserve ? RESERVED_SHARED : 0);
    resources->constant = (int64_t)text->constant;
    resources->barriers = (int64_t)(section->sh_flags >> OLD_BARRIERS_SHIFT & 0x1f);
    resources->remarks |= file->e_type == ET_REL ? KT_REMARK_NOT_LINKED : 0;
    if (resources->registers < 0 && section->sh_info >> 24)
        resources->registers = section->sh_info >> 24;
    struct kt_reader reader = text->attributes;
    for (struct kt_attribute attribute; kt_attribute_next(&reader, &attribute);) {
        if (attribute.name == KT_ATTRIBUTE_NUM_BARRIERS)
            resources->barriers = attribute.value;
        else if (attribute.name == KT_ATTRIBUTE_REG_RECONFIG)
            resources->remarks |= KT_REMARK_SETMAXNREG;
        else if (attribute.name == KT_ATTRIBUTE_MAX_THREADS ||
                 attribute.name == KT_ATTRIBUTE_REQNTID)
            resources->max_threads = kt_attribute_word(&attribute, 0) *
                                     kt_attribute_word(&attribute, 1) *
                                     kt_attribute_word(&attribute, 2);
        else if (attribute.name == KT_ATTRIBUTE_ANNOTATIONS &&
                 !read_spills(cubin, text, &attribute, spills))
            return false;
    }
    return !reader.failed;
}

/* Collects in `spills` those of the function called `wanted`, which may be NULL. */
static bool open_cubin(struct cubin *cubin, const uint8_t *bytes, size_t size, const char *wanted,
                       kt_code_offsets *spills, struct kt_error *error)
{
    if (!kt_elf_open(&cubin->elf, bytes, size, error))
        return false;
    if (cubin->elf.header.e_machine != EM_CUDA)
        return kt_fail(error, "it is not a cubin");
    if (!kt_array_resize(&cubin->texts, cubin->elf.sections.count))
        return kt_fail_memory(error);
    cubin->arch = kt_elf_arch(&cubin->elf);
    cubin->marks_spills = cubin->elf.header.e_ident[EI_ABIVERSION] >= KT_CUBIN_NEW_ABI;
    if (!read_symbols(cubin, error))
        return false;
    bool whole = read_sections(cubin);
    kt_array_each (symbol, &cubin->symbols)
        if (symbol->section)
            symbol->resources.spill_stores = symbol->resources.spill_loads = 0;
    kt_array_each (text, &cubin->texts) {
        const char *name = text->owner ? cubin->symbols.items[text->owner].name : NULL;
        if (whole && name)
            whole = read_text(cubin, text, wanted && strcmp(name, wanted) == 0 ? spills : NULL);
    }
    /* Before CUDA 12.6 nothing is marked, and a frame may or may not hold spills. */
    kt_array_each (symbol, &cubin->symbols)
        if (!cubin->marks_spills && symbol->resources.stack)
            symbol->resources.spill_stores = symbol->resources.spill_loads = KT_UNKNOWN;
    return whole || kt_fail(error, "the attributes of its cubin are damaged");
}

static void close_cubin(struct cubin *cubin)
{
    kt_elf_close(&cubin->elf);
    kt_array_free(&cubin->symbols);
    kt_array_free(&cubin->texts);
}

static void add_callee(struct kt_resources *kernel, const struct kt_resources *callee)
{
    bool known = kernel->callee_spill_stores >= 0 && callee->spill_stores >= 0;
    kernel->callee_spill_stores =
        known ? kernel->callee_spill_stores + callee->spill_stores : KT_UNKNOWN;
    kernel->callee_spill_loads =
        known ? kernel->callee_spill_loads + callee->spill_loads : KT_UNKNOWN;
}

/* Callees lie within their kernel's section or, after separate compilation, in their own. The call
 * graph is pairs of symbols; a negative callee starts a list, and the first is of direct calls. */
static void sum_callees(struct cubin *cubin, struct kt_reader graph, uint32_t kernel)
{
    struct symbol *symbols = cubin->symbols.items;
    struct kt_resources *total = &symbols[kernel].resources;
    uint32_t queue[MAX_CALLEES], queued = 0;
    total->callee_spill_stores = total->callee_spill_loads = 0;
    symbols[queue[queued++] = kernel].visitor = kernel;
    for (uint32_t next = 0; next < queued; next++) {
        uint32_t inner = cubin->texts.items[symbols[queue[next]].section].first_inner;
        for (; inner; inner = symbols[inner].next_inner)
            add_callee(total, &symbols[inner].resources);
        struct kt_reader reader = graph;
        for (uint32_t call[2]; kt_reader_copy(&reader, call, sizeof call) && call[1] != -2U;) {
            struct symbol *callee = call[1] < cubin->symbols.count ? &symbols[call[1]] : NULL;
            if (call[0] != queue[next] || !callee || callee->visitor == kernel || callee->start ||
                queued == MAX_CALLEES)
                continue;
            callee->visitor = kernel;
            queue[queued++] = call[1];
            /* What a linked cubin leaves undefined is the driver's, such as vprintf. */
            if (callee->section || cubin->elf.header.e_type == ET_REL)
                add_callee(total, &callee->resources);
        }
    }
}

/* One that lies in a kernel is called "$KERNEL$CALLEE", and shares the kernel's frame. */
static bool add_function(const struct cubin *cubin, const struct symbol *symbol, uint32_t caller,
                         kt_functions *functions)
{
    const char *inner_name = *symbol->name == '$' ? strchr(symbol->name + 1, '$') : NULL;
    const char *name = inner_name ? inner_name + 1 : symbol->name;
    struct kt_function *function = kt_functions_add(functions, name, strlen(name));
    if (!function)
        return false;
    const struct kt_reader *code = &cubin->elf.sections.items[symbol->section].contents;
    function->arch = cubin->arch;
    function->is_kernel = symbol->is_kernel;
    function->caller = caller;
    function->resources = symbol->resources;
    if (symbol->start)
        function->resources.stack = KT_UNKNOWN;
    else
        function->code_hash = kt_hash(code->at, kt_reader_left(code), 0);
    return true;
}

bool kt_cubin_read(const uint8_t *bytes, size_t size, kt_functions *functions,
                   struct kt_error *error)
{
    struct cubin cubin = {0};
    bool read = open_cubin(&cubin, bytes, size, NULL, NULL, error);
    const struct kt_section *graph = kt_elf_find(&cubin.elf, ".nv.callgraph");
    kt_array_each (text, &cubin.texts) {
        if (!read || !text->owner)
            continue;
        const struct symbol *symbols = cubin.symbols.items, *owner = &symbols[text->owner];
        uint32_t caller = owner->is_kernel ? (uint32_t)functions->count : KT_NONE;
        if (owner->is_kernel)
            sum_callees(&cubin, graph ? graph->contents : (struct kt_reader){0}, text->owner);
        bool added = add_function(&cubin, owner, KT_NONE, functions);
        for (uint32_t i = text->first_inner; added && i; i = symbols[i].next_inner)
            added = add_function(&cubin, &symbols[i], caller, functions);
        read = added || kt_fail_memory(error);
    }
    close_cubin(&cubin);
    return read;
}

bool kt_cubin_locate(const uint8_t *bytes, size_t size, const char *symbol, uint32_t *number,
                     kt_code_offsets *spills, struct kt_error *error)
{
    struct cubin cubin = {0};
    bool opened = open_cubin(&cubin, bytes, size, symbol, spills, error);
    *number = 0;
    kt_array_each (text, &cubin.texts)
        if (opened && text->owner && strcmp(cubin.symbols.items[text->owner].name, symbol) == 0)
            *number = text->owner;
    close_cubin(&cubin);
    return opened && (*number || kt_fail(error, "the cubin has no function %s", symbol));
}
