/* A spec describes a kernel: how to build, feed, launch and check it, and what can be tuned.
 * docs/tuning.md lists its keys. Its strings and nodes live in its tree. */
#pragma once

#include "base/json_tree.h"
#include "kernels/spec/comparison.h"
#include "kernels/spec/expression.h"
#include "kernels/spec/supply.h"
#include "model/search_space.h"

#define KT_MAX_ARGUMENTS 64
#define KT_MAX_VARIABLES KT_MAX_PARAMETERS /* sizes and parameters together */
#define KT_MAX_MAP_RANK 5

enum kt_argument_kind {
    KT_ARGUMENT_TENSOR,
    KT_ARGUMENT_SCALAR,
    KT_ARGUMENT_MAP
};

struct kt_spec_argument {
    const char *name;
    enum kt_argument_kind kind;
    enum kt_type type;
    struct kt_shape shape;

    bool is_input, is_output; /* of a tensor; it may be both */
    struct kt_supply supply;
    const char *file, *expected_file; /* .npy, or NULL */

    const struct kt_node *value; /* of a scalar */

    size_t tensor; /* of a map: the argument that it describes */
    const struct kt_node *box, *swizzle, *l2_promotion;
};

/* Nodes that the spec leaves out are NULL. */
struct kt_spec_kernel {
    const char *source, *entry;
    bool uses_nvcc;
    const struct kt_node *options, *defines, *grid, *block, *cluster, *shared;
    const struct kt_node *fixed;                   /* a reference's own values of parameters */
    size_t passed[KT_MAX_ARGUMENTS], passed_count; /* its arguments, in order */
};

/* A function in a shared library; both NULL if the spec names none. */
struct kt_spec_function {
    const char *library, *name;
};

struct kt_spec {
    char *name; /* for messages */
    struct kt_node tree;
    const char *target; /* NULL: the GPU's own */
    uint64_t seed;

    /* The sizes, then the parameters, then SM_COUNT, then NULL. Only sizes have values. */
    const char *names[KT_MAX_VARIABLES + 2];
    struct kt_value sizes[KT_MAX_VARIABLES + 1];
    size_t size_count;
    struct kt_search_space space;
    uint32_t default_configuration;
    const struct kt_node *restrictions, *flops, *bytes;

    struct kt_spec_argument arguments[KT_MAX_ARGUMENTS];
    size_t argument_count;

    struct kt_spec_kernel kernel, reference; /* reference.entry is NULL unless that is a kernel */
    struct kt_spec_function reference_function, supply_function, check_function;
    bool has_reference;
    struct kt_tolerance tolerance, repeat_tolerance;
};

/* Checks a parsed spec, and takes over its `tree`. Relative paths start from `directory`.
 * `settings` ends with NULL, or is NULL: each NAME=VALUE replaces a size, or leaves a parameter
 * that one value. The spec must be freed even if this fails. */
bool kt_spec_adopt(struct kt_spec *spec, struct kt_node *tree, const char *name,
                   const char *directory, const char *const *settings, struct kt_error *error);
/* The same, from a file. Relative paths start from the file's directory. */
bool kt_spec_read(struct kt_spec *spec, const char *path, const char *const *settings,
                  struct kt_error *error);
void kt_spec_free(struct kt_spec *spec);
