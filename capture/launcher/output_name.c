#include "capture/launcher/output_name.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* *at is just past "%q", and moves past the braces. */
static bool add_variable(struct kt_buffer *name, const char **at, struct kt_error *error)
{
    const char *end = strchr(*at, '}');
    if (**at != '{' || !end)
        return kt_fail(error, "%%q wants a variable in braces, as in %%q{RANK}");
    char *variable = strndup(*at + 1, (size_t)(end - *at - 1));
    if (!variable)
        return kt_fail_memory(error);
    *at = end + 1;
    const char *value = getenv(variable);
    bool is_set = value && *value;
    if (is_set)
        kt_buffer_printf(name, "%s", value);
    else
        kt_error_set(error, "the variable %s is not set", variable);
    free(variable);
    return is_set;
}

/* *at is just past the percent sign. */
static bool add_field(struct kt_buffer *name, const char **at, struct kt_error *error)
{
    char host[256] = "";
    char letter = **at;
    ++*at;
    switch (letter) {
    case '%':
        kt_buffer_append(name, "%", 1);
        return true;
    case 'h':
        gethostname(host, sizeof host - 1);
        kt_buffer_printf(name, "%s", host);
        return true;
    case 'p':
        kt_buffer_printf(name, "%d", (int)getpid());
        return true;
    case 'q':
        return add_variable(name, at, error);
    default:
        return kt_fail(error, "after %% comes h, p, q{NAME}, or %% for a percent sign");
    }
}

static bool expand(struct kt_buffer *name, const char *pattern, struct kt_error *error)
{
    for (const char *at = pattern; *at;) {
        char character = *at++;
        if (character != '%')
            kt_buffer_append(name, &character, 1);
        else if (!add_field(name, &at, error))
            return kt_fail_in(error, "-o %s", pattern);
    }
    kt_buffer_append(name, "", 1);
    if (name->failed)
        return kt_fail_memory(error);
    return true;
}

char *kt_output_name_expand(const char *pattern, struct kt_error *error)
{
    struct kt_buffer name = {0};
    if (!expand(&name, pattern, error))
        kt_buffer_free(&name);
    return (char *)name.bytes;
}
