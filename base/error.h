/* Errors as values: a function that can fail returns false or NULL and fills the caller's error. */
#pragma once

#include <stdbool.h>

#define KT_PRINTF(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

struct kt_error {
    char message[1024];
};

/* Replaces the message. No argument may point into it. What does not fit is cut off. */
void kt_error_set(struct kt_error *error, const char *format, ...) KT_PRINTF(2);

/* Puts "CONTEXT: " in front of the message. */
void kt_error_prefix(struct kt_error *error, const char *format, ...) KT_PRINTF(2);

/* As kt_error_set, and appends ": " and the text of errno. */
void kt_error_set_errno(struct kt_error *error, const char *format, ...) KT_PRINTF(2);

/* Each of these yields false, for `return kt_fail(error, ...)`. */
#define kt_fail(...) (kt_error_set(__VA_ARGS__), (bool)false)
#define kt_fail_in(...) (kt_error_prefix(__VA_ARGS__), (bool)false)
#define kt_fail_errno(...) (kt_error_set_errno(__VA_ARGS__), (bool)false)
#define kt_fail_memory(error) kt_fail(error, "out of memory")
