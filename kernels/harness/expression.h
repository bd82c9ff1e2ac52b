/* Arithmetic on sizes and parameters, as in C: integers divide without remainder. */
#pragma once

#include "base/error.h"

#include <stddef.h>

/* A long double holds every 64-bit integer exactly. A string is its hash, and only compares. */
struct kt_value {
    long double number;
    bool is_real;
};

struct kt_scope {
    const char *const *names; /* ends with NULL */
    const struct kt_value *values;
    bool syntax_only; /* dividing by zero is then no error */
};

struct kt_value kt_value_of_string(const char *text, size_t length);
bool kt_expression_evaluate(const char *text, const struct kt_scope *scope, struct kt_value *value,
                            struct kt_error *error);
