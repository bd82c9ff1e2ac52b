/* Works out the figures of `ptxas -v` from a cubin, in four steps.
 *
 * 1. The symbol table gives the functions. Each section of code belongs to the one at its start,
 *    and may hold that function's callees further on.
 * 2. The section .nv.info gives each function's registers and stack.
 * 3. A code section's own .nv.info.NAME, .nv.shared.NAME and .nv.constantN.NAME give its barriers,
 *    launch bounds and memory. They also mark its spill instructions, whose widths are added up.
 * 4. The call graph adds the spills of a kernel's callees to the kernel. */
#include "formats/cubin/cubin.h"

#include "formats/cubin/attributes.h"

enum {
    SYMBOL_IS_KERNEL = 0x10,
    /* From sm_90 on, a linked cubin counts the shared memory that the system keeps for itself. */
    RESERVED_SHARED = 1024,
    /* Old cubins keep these two in the header of the code section: in sh_flags and in sh_info. */
    OLD_BARRIERS_SHIFT = 20,
    OLD_REGISTERS_SHIFT = 24,
    ANNOTATION_SPILL = 1,
    INSTRUCTION_SIZE = 16,
    OPCODE_STORE_LOCAL = 0x387,
    OPCODE_LOAD_LOCAL = 0x983,
    /* Bounds the work that a damaged call graph can cause. */
    MAX_CALLEES = 4096
};

/* In the place of a callee in the call graph: the list of direct calls is over. */
#define END_OF_DIRECT_CALLS ((uint32_t)-2)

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

/* The data of the first section of a type, or NULL. *link is the section that it refers to. */
static Elf_Data *data_of_type(const struct kt_elf *elf, uint32_t type, uint32_t *link)
{
    for (size_t i = 0; i < elf->sections.count; i++) {
        const GElf_Shdr *header = &elf->sections.items[i].header;
        if (header->sh_type == type) {
            *link = header->sh_link;
            return elf_getdata(elf_getscn(elf->handle, i), NULL);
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
        if (entry.st_shndx != SHN_XINDEX)
            section = entry.st_shndx;
        struct symbol symbol = {.resources = KT_RESOURCES_UNKNOWN};
        if (i && GELF_ST_TYPE(entry.st_info) == STT_FUNC && section < cubin->texts.count)
            symbol.name = elf_strptr(cubin->elf.handle, names, entry.st_name);
        if (symbol.name) {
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
        uint32_t index = kt_attribute_word(&attribute, 0);
        uint32_t value = kt_attribute_word(&attribute, 1);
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
        uint32_t index = section->header.sh_info; /* of the code that it belongs to */
        uint32_t size = (uint32_t)section->header.sh_size;
        if (strcmp(section->name, ".nv.info") == 0 &&
            !read_module_attributes(cubin, section->contents))
            return false;
        if (!index || index >= cubin->texts.count)
            continue;
        struct text *text = &cubin->texts.items[index];
        if (kt_text_starts_with(section->name, ".nv.info."))
            text->attributes = section->contents;
        else if (kt_text_starts_with(section->name, ".nv.shared."))
            text->shared += size;
        else if (kt_text_starts_with(section->name, ".nv.constant"))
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
    if (!kt_reader_take(&code, offset))
        return;
    const uint8_t *bytes = kt_reader_take(&code, INSTRUCTION_SIZE);
    if (!bytes)
        return;
    struct kt_resources *resources = &symbol_at(cubin, text, offset)->resources;
    int opcode = (bytes[0] | bytes[1] << 8) & 0xfff; /* bits 0 to 11 */
    int width = widths[bytes[9] >> 1 & 7];           /* bits 73 to 75 */
    if (opcode == OPCODE_STORE_LOCAL)
        resources->spill_stores += width;
    else if (opcode == OPCODE_LOAD_LOCAL)
        resources->spill_loads += width;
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
    if (file->e_type == ET_REL)
        resources->remarks |= KT_REMARK_NOT_LINKED;
    if (resources->registers < 0 && section->sh_info >> OLD_REGISTERS_SHIFT)
        resources->registers = section->sh_info >> OLD_REGISTERS_SHIFT;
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

static void set_spills(struct kt_resources *resources, int64_t bytes)
{
    resources->spill_stores = bytes;
    resources->spill_loads = bytes;
}

/* Collects in `spills` those of the function called `wanted`, which may be NULL. */
static bool read_texts(struct cubin *cubin, const char *wanted, kt_code_offsets *spills)
{
    kt_array_each (symbol, &cubin->symbols)
        if (symbol->section)
            set_spills(&symbol->resources, 0);
    kt_array_each (text, &cubin->texts) {
        if (!text->owner)
            continue;
        bool is_wanted = wanted && strcmp(cubin->symbols.items[text->owner].name, wanted) == 0;
        if (!read_text(cubin, text, is_wanted ? spills : NULL))
            return false;
    }
    /* Before CUDA 12.6 nothing is marked, and a frame may or may not hold spills. */
    kt_array_each (symbol, &cubin->symbols)
        if (!cubin->marks_spills && symbol->resources.stack)
            set_spills(&symbol->resources, KT_UNKNOWN);
    return true;
}

/* Takes the first three steps. Needs close_cubin even after a failure. */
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
    if (!read_sections(cubin) || !read_texts(cubin, wanted, spills))
        return kt_fail(error, "the attributes of its cubin are damaged");
    return true;
}

static void close_cubin(struct cubin *cubin)
{
    kt_elf_close(&cubin->elf);
    kt_array_free(&cubin->symbols);
    kt_array_free(&cubin->texts);
}

static void add_callee(struct kt_resources *kernel, const struct kt_resources *callee)
{
    if (kernel->callee_spill_stores >= 0 && callee->spill_stores >= 0) {
        kernel->callee_spill_stores += callee->spill_stores;
        kernel->callee_spill_loads += callee->spill_loads;
    } else {
        kernel->callee_spill_stores = KT_UNKNOWN;
        kernel->callee_spill_loads = KT_UNKNOWN;
    }
}

/* Callees lie within their kernel's section or, after separate compilation, in their own. The call
 * graph is pairs of symbols; a negative callee starts a list, and the first is of direct calls. */
static void sum_callees(struct cubin *cubin, struct kt_reader graph, uint32_t kernel)
{
    struct symbol *symbols = cubin->symbols.items;
    struct kt_resources *total = &symbols[kernel].resources;
    total->callee_spill_stores = 0;
    total->callee_spill_loads = 0;

    uint32_t queue[MAX_CALLEES];
    uint32_t queued = 0;
    queue[queued++] = kernel;
    symbols[kernel].visitor = kernel;
    for (uint32_t next = 0; next < queued; next++) {
        uint32_t inner = cubin->texts.items[symbols[queue[next]].section].first_inner;
        for (; inner; inner = symbols[inner].next_inner)
            add_callee(total, &symbols[inner].resources);
        struct kt_reader reader = graph;
        struct {
            uint32_t caller, callee;
        } call;
        while (kt_reader_copy(&reader, &call, sizeof call) && call.callee != END_OF_DIRECT_CALLS) {
            if (call.caller != queue[next] || call.callee >= cubin->symbols.count)
                continue;
            struct symbol *callee = &symbols[call.callee];
            if (callee->visitor == kernel || callee->start || queued == MAX_CALLEES)
                continue;
            callee->visitor = kernel;
            queue[queued++] = call.callee;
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

/* Appends the function that owns a section of code, and the callees that lie in it. */
static bool add_functions_of(struct cubin *cubin, const struct text *text, struct kt_reader graph,
                             kt_functions *functions)
{
    const struct symbol *symbols = cubin->symbols.items;
    const struct symbol *owner = &symbols[text->owner];
    uint32_t caller = KT_NONE;
    if (owner->is_kernel) {
        caller = (uint32_t)functions->count;
        sum_callees(cubin, graph, text->owner);
    }
    if (!add_function(cubin, owner, KT_NONE, functions))
        return false;
    for (uint32_t i = text->first_inner; i; i = symbols[i].next_inner)
        if (!add_function(cubin, &symbols[i], caller, functions))
            return false;
    return true;
}

static bool add_functions(struct cubin *cubin, kt_functions *functions, struct kt_error *error)
{
    const struct kt_section *section = kt_elf_find(&cubin->elf, ".nv.callgraph");
    struct kt_reader graph = section ? section->contents : (struct kt_reader){0};
    kt_array_each (text, &cubin->texts)
        if (text->owner && !add_functions_of(cubin, text, graph, functions))
            return kt_fail_memory(error);
    return true;
}

bool kt_cubin_read(const uint8_t *bytes, size_t size, kt_functions *functions,
                   struct kt_error *error)
{
    struct cubin cubin = {0};
    bool read = open_cubin(&cubin, bytes, size, NULL, NULL, error);
    if (read)
        read = add_functions(&cubin, functions, error);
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
    if (opened && !*number)
        return kt_fail(error, "the cubin has no function %s", symbol);
    return opened;
}
