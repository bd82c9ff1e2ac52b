#include "kernels/spec/supply.h"

#include <math.h>

const char *const kt_supply_names[] = {"auto",  "integer", "uniform", "normal",
                                       "randn", "zero",    "one",     NULL};

/* SplitMix64. */
uint64_t kt_random_next(uint64_t *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* In [0, 1). */
static double draw_fraction(uint64_t *state)
{
    return (double)(kt_random_next(state) >> 11) * 0x1p-53;
}

/* The Box-Muller transform. */
static double draw_normal(uint64_t *state)
{
    double radius = sqrt(-2 * log(1 - draw_fraction(state)));
    return radius * cos(2 * M_PI * draw_fraction(state));
}

static double draw(const struct kt_supply *supply, uint64_t *state)
{
    switch (supply->kind) {
    case KT_SUPPLY_INTEGER:
        return supply->low + floor(draw_fraction(state) * (supply->high - supply->low + 1));
    case KT_SUPPLY_UNIFORM:
        return supply->low + draw_fraction(state) * (supply->high - supply->low);
    case KT_SUPPLY_NORMAL:
        return supply->mean + supply->deviation * draw_normal(state);
    case KT_SUPPLY_RANDN:
        return draw_normal(state);
    case KT_SUPPLY_ONE:
        return 1;
    default:
        return 0;
    }
}

void kt_supply_fill(const struct kt_supply *supply, uint64_t seed, struct kt_tensor *tensor)
{
    struct kt_supply chosen = *supply;
    if (chosen.kind == KT_SUPPLY_AUTO || chosen.kind == KT_SUPPLY_UNIFORM)
        chosen.kind = kt_type_is_float(tensor->type) ? KT_SUPPLY_UNIFORM : KT_SUPPLY_INTEGER;
    if (!chosen.has_range) {
        bool ends_at_one = chosen.kind == KT_SUPPLY_UNIFORM || tensor->type == KT_BOOL;
        chosen.high = ends_at_one ? 1 : 2;
        chosen.low = kt_type_is_signed(tensor->type) ? -chosen.high : 0;
    }
    size_t width = kt_type_size(tensor->type);
    for (size_t i = 0; i < tensor->shape.count; i++)
        kt_type_store(tensor->type, tensor->bytes + i * width, draw(&chosen, &seed));
}
