#include "model/functions.h"

#include <string.h>

struct kt_function *kt_functions_add(kt_functions *functions, const char *symbol, size_t length)
{
    struct kt_function function = {.symbol = strndup(symbol, length),
                                   .is_kernel = true,
                                   .caller = KT_NONE,
                                   .resources = KT_RESOURCES_UNKNOWN};
    if (!function.symbol)
        return NULL;
    if (!kt_array_push(functions, function)) {
        free(function.symbol);
        return NULL;
    }
    return &functions->items[functions->count - 1];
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

uint32_t kt_arch_number(const char *arch)
{
    const char *number = strchr(arch, '_');
    return number ? (uint32_t)strtoul(number + 1, NULL, 10) : 0;
}

/* clang-format off */
#define FIGURES(DO) \
    DO(registers) DO(barriers) DO(static_shared) DO(stack) DO(local) DO(spill_stores) \
    DO(spill_loads) DO(callee_spill_stores) DO(callee_spill_loads) DO(constant) DO(max_threads)
#define AGREE(name) resources->name = resources->name == other->name ? other->name : KT_UNKNOWN;
#define FILL(name) resources->name = resources->name < 0 ? other->name : resources->name;
/* clang-format on */

void kt_resources_agree(struct kt_resources *resources, const struct kt_resources *other)
{
    FIGURES(AGREE)
    resources->remarks &= other->remarks;
}

void kt_resources_fill(struct kt_resources *resources, const struct kt_resources *other)
{
    FIGURES(FILL)
    resources->remarks |= other->remarks;
}
