/* Compiled functions and what they use, as a build log or a binary tells it. */
#pragma once

#include "model/trace.h"

/* One report of one function for one architecture. The pair need not be unique. */
struct kt_function {
    char *symbol;
    struct kt_label arch; /* "sm_90a"; "" when unknown */
    bool is_kernel;
    uint32_t caller; /* of a callee: the kernel that holds it, or KT_NONE */
    struct kt_resources resources;
    uint64_t code_hash; /* of its machine code; 0 when unknown */
};

/* All zeroes is an empty list. */
typedef KT_ARRAY(struct kt_function) kt_functions;

/* Appends a kernel whose figures are all unknown. Returns NULL without memory. */
struct kt_function *kt_functions_add(kt_functions *functions, const char *symbol, size_t length);
/* Counts a callee's spills towards the kernel that holds it. */
void kt_functions_link(kt_functions *functions, uint32_t callee, uint32_t kernel);
/* The last kernel with this symbol, or NULL. */
const struct kt_function *kt_functions_find(const kt_functions *functions, const char *symbol);
void kt_functions_free(kt_functions *functions);

/* 90 for "sm_90a" or "compute_90"; 0 for anything else. */
uint32_t kt_arch_number(const char *arch);
/* Makes unknown each figure on which the two differ. */
void kt_resources_agree(struct kt_resources *resources, const struct kt_resources *other);
/* Takes from `other` each figure that is unknown, and its remarks. */
void kt_resources_fill(struct kt_resources *resources, const struct kt_resources *other);
