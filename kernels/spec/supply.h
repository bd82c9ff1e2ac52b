/* Fills input tensors. The same seed gives the same numbers. */
#pragma once

#include "kernels/spec/tensor.h"

enum kt_supply_kind {
    KT_SUPPLY_AUTO,
    KT_SUPPLY_INTEGER,
    KT_SUPPLY_UNIFORM,
    KT_SUPPLY_NORMAL,
    KT_SUPPLY_RANDN,
    KT_SUPPLY_ZERO,
    KT_SUPPLY_ONE
};

extern const char *const kt_supply_names[]; /* ends with NULL */

struct kt_supply {
    enum kt_supply_kind kind;
    bool has_range;
    double low, high;       /* of integer and uniform */
    double mean, deviation; /* of normal */
};

/* Returns 64 random bits, and advances the state, which may start as any seed. */
uint64_t kt_random_next(uint64_t *state);
/* Sets every element of a tensor that has its memory. */
void kt_supply_fill(const struct kt_supply *supply, uint64_t seed, struct kt_tensor *tensor);
