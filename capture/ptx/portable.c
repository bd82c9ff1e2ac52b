/* A name is tied to its module if it is a variable, or a function that names something tied. */
#include "capture/ptx/portable.h"

#include "capture/ptx/module.h"

#include <ctype.h>

enum {
    MOST_ELEMENTS = 16 << 20 /* compilers declare every array as bytes */
};

struct search {
    struct kt_ptx_module module;
    struct kt_map tied; /* by the hash of a name */
    uint64_t elements;
};

/* Compilers keep strings and the maths library's tables under these names, and nobody writes them.
 */
static bool is_compilers_constant(struct kt_ptx_text name)
{
    static const char *const prefixes[] = {
        "$st",         "_$_st",       "__unnamed_",     "__cudart_",
        "assertFile_", "assertFunc_", "assertMessage_", "printfFormat_"};
    for (size_t i = 0; i < KT_COUNT(prefixes); i++)
        if (kt_ptx_after_prefix(name, prefixes[i]).start)
            return true;
    return false;
}

/* Takes a declaration from `rest`, from after its state space on. */
static bool read_declaration(struct search *search, struct kt_ptx_text *rest)
{
    bool is_in_brackets = false, is_in_value = false;
    for (struct kt_ptx_token token; (token = kt_ptx_next(rest)).kind != KT_PTX_END;) {
        struct kt_ptx_text word = token.text;
        if (kt_ptx_is(word, ";"))
            break;
        is_in_value |= kt_ptx_is(word, "=");
        if (is_in_brackets && !is_in_value)
            search->elements += KT_MIN(kt_ptx_integer(word), MOST_ELEMENTS + 1);
        is_in_brackets = kt_ptx_is(word, "[");
        if (token.kind != KT_PTX_WORD || *word.start == '.' || isdigit((unsigned char)*word.start))
            continue;
        if (!is_compilers_constant(word) && !kt_map_set(&search->tied, kt_ptx_hash(word, 0), 0))
            return false;
    }
    return true;
}

static bool read_variables(struct search *search, struct kt_ptx_text rest)
{
    for (struct kt_ptx_token token; (token = kt_ptx_next(&rest)).kind != KT_PTX_END;) {
        bool is_space = kt_ptx_has_stem(token.text, ".global");
        is_space |= kt_ptx_has_stem(token.text, ".const");
        if (is_space && !read_declaration(search, &rest))
            return false;
    }
    return true;
}

static bool read_all_variables(struct search *search)
{
    const char *start = search->module.text.start;
    kt_array_each (function, &search->module.functions) {
        if (!read_variables(search, (struct kt_ptx_text){start, function->start}))
            return false;
        start = function->body.end;
    }
    return read_variables(search, (struct kt_ptx_text){start, search->module.text.end});
}

static bool is_tied(const struct search *search, struct kt_ptx_text name)
{
    return kt_map_get(&search->tied, kt_ptx_hash(name, 0)) != KT_NONE;
}

/* A function's address may mean nothing in another module, whether it is taken or called. */
static bool ties(const struct search *search, const struct kt_ptx_statement *statement)
{
    bool is_call = kt_ptx_has_stem(statement->name, "call");
    struct kt_ptx_text rest = statement->operands;
    for (struct kt_ptx_token token; (token = kt_ptx_next(&rest)).kind != KT_PTX_END;) {
        if (token.kind != KT_PTX_WORD)
            continue;
        if (is_tied(search, token.text))
            return true;
        if (is_call && *token.text.start == '%')
            return true;
        if (!is_call && kt_ptx_function_named(&search->module, token.text) != KT_NONE)
            return true;
    }
    return false;
}

static bool names_something_tied(const struct search *search,
                                 const struct kt_ptx_function *function)
{
    const struct kt_ptx_statement *statements = search->module.statements.items;
    for (uint32_t i = 0; i < function->statement_count; i++) {
        const struct kt_ptx_statement *statement = &statements[function->first_statement + i];
        if (statement->kind == KT_PTX_INSTRUCTION && ties(search, statement))
            return true;
    }
    return function->has_own_data;
}

/* Each round follows the calls one step further, at the least. */
static bool tie_functions(struct search *search, struct kt_error *error)
{
    for (unsigned depth = 0; depth < KT_PTX_MAX_CALL_DEPTH; depth++) {
        bool has_changed = false;
        kt_array_each (function, &search->module.functions) {
            if (is_tied(search, function->name) || !names_something_tied(search, function))
                continue;
            has_changed |= !function->is_kernel;
            if (!kt_map_set(&search->tied, kt_ptx_hash(function->name, 0), 0))
                return kt_fail_memory(error);
        }
        if (!has_changed)
            return true;
    }
    return kt_fail(error, "its module's calls nest deeper than %d", KT_PTX_MAX_CALL_DEPTH);
}

static bool find(struct search *search, struct kt_map *kernels, struct kt_error *error)
{
    if (!read_all_variables(search))
        return kt_fail_memory(error);
    if (search->elements > MOST_ELEMENTS)
        return kt_fail(error, "its module's variables take over %d MiB", MOST_ELEMENTS >> 20);
    if (!tie_functions(search, error))
        return false;
    kt_array_each (function, &search->module.functions) {
        if (!function->is_kernel || is_tied(search, function->name))
            continue;
        if (!kt_map_set(kernels, kt_ptx_hash(function->name, 0), 0))
            return kt_fail_memory(error);
    }
    return true;
}

bool kt_ptx_find_portable(struct kt_map *kernels, uint64_t *variable_bytes, const char *text,
                          size_t size, struct kt_error *error)
{
    struct search search = {0};
    bool found = kt_ptx_parse(&search.module, text, size, error);
    if (found)
        found = find(&search, kernels, error);
    *variable_bytes = search.elements;
    kt_ptx_module_free(&search.module);
    kt_map_free(&search.tied);
    return found;
}
