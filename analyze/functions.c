#include "analyze/functions.h"

#include <string.h>

struct kt_function *kt_functions_add(kt_functions *functions, const char *symbol, size_t length)
{
    struct kt_function function = {.symbol = strndup(symbol, length),
                                   .is_kernel = true,
                                   .caller = KT_NONE,
                                   .resources = KT_RESOURCES_UNKNOWN};
    if (function.symbol && kt_array_push(functions, function))
        return &functions->items[functions->count - 1];
    free(function.symbol);
    return NULL;
}

static void add_known(int64_t *total, int64_t more)
{
    if (more >= 0)
        *total = KT_MAX(*total, 0) + more;
}

void kt_functions_link(kt_functions *functions, uint32_t callee, uint32_t kernel)
{
    struct kt_function *inner = &functions->items[callee], *outer = &functions->items[kernel];
    inner->caller = kernel;
    inner->arch = outer->arch;
    add_known(&outer->resources.callee_spill_stores, inner->resources.spill_stores);
    add_known(&outer->resources.callee_spill_loads, inner->resources.spill_loads);
}

const struct kt_function *kt_functions_find(const kt_functions *functions, const char *symbol)
{
    for (size_t i = functions->count; i--;)
        if (functions->items[i].is_kernel && strcmp(functions->items[i].symbol, symbol) == 0)
            return &functions->items[i];
    return NULL;
}

void kt_functions_free(kt_functions *functions)
{
    kt_array_each (function, functions)
        free(function->symbol);
    kt_array_free(functions);
}
