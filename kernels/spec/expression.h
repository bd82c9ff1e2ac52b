/* Arithmetic on sizes and parameters, as in C: integers divide without remainder. */
#pragma once

#include "base/error.h"

#include <stddef.h>

#define KT_MAX_EXPRESSION_LENGTH 1000

/* A long double holds every 64-bit integer exactly. */
struct kt_value {
    long double number;
    bool is_real;
    const char *text; /* of a string, which only compares; not terminated. NULL for a number */
    size_t length;
};

/* The names that an expression may use, each with its value. */
struct kt_scope {
    const char *const *names; /* ends with NULL */
    const struct kt_value *values;
    bool syntax_only; /* dividing by zero is then no error */
    bool is_constant; /* it has no parameters, and knows no GPU */
};

/* A string that spells a number is that number, as it is to the compiler. */
struct kt_value kt_value_of_string(const char *text, size_t length);
/* Gives the value of an expression. A string in it points into `text` or the scope. An error quotes
 * the expression. */
bool kt_expression_evaluate(const char *text, const struct kt_scope *scope, struct kt_value *value,
                            struct kt_error *error);
/* The same, but fails if the result is a string. */
bool kt_expression_calculate(const char *text, const struct kt_scope *scope, struct kt_value *value,
                             struct kt_error *error);
