#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void compose(struct kt_error *error, const char *format, va_list arguments,
                    const char *cause)
{
    vsnprintf(error->message, sizeof error->message, format, arguments);
    size_t used = strlen(error->message);
    if (cause)
        snprintf(error->message + used, sizeof error->message - used, ": %.900s", cause);
}

void kt_error_set(struct kt_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, NULL);
    va_end(arguments);
}

void kt_error_prefix(struct kt_error *error, const char *format, ...)
{
    struct kt_error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, cause.message);
    va_end(arguments);
}

void kt_error_set_errno(struct kt_error *error, const char *format, ...)
{
    const char *cause = strerror(errno);
    va_list arguments;
    va_start(arguments, format);
    compose(error, format, arguments, cause);
    va_end(arguments);
}
