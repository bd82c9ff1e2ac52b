#include "capture/launcher/output_name.h"

#include "base/buffer.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static bool add_variable(struct kt_buffer *name, const char **at, struct kt_error *error)
{
    const char *end = **at == '{' ? strchr(*at, '}') : NULL;
    if (!end)
        return kt_fail(error, "%%q wants a variable in braces, as in %%q{RANK}");
    char *variable = strndup(*at + 1, (size_t)(end - *at - 1));
    const char *value = variable ? getenv(variable) : NULL;
    bool is_set = value && *value;
    if (is_set)
        kt_buffer_printf(name, "%s", value);
    else
        kt_error_set(error, "the variable %.*s is not set", (int)(end - *at - 1), *at + 1);
    free(variable);
    *at = end + 1;
    return is_set;
}

/* *at is just past the percent sign. */
static bool add_field(struct kt_buffer *name, const char **at, struct kt_error *error)
{
    char host[256] = "";
    switch (*(*at)++) {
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

char *kt_output_name_expand(const char *pattern, struct kt_error *error)
{
    struct kt_buffer name = {0};
    bool expanded = true;
    for (const char *at = pattern; expanded && *at;) {
        if (*at++ == '%')
            expanded = add_field(&name, &at, error) || kt_fail_in(error, "-o %s", pattern);
        else
            kt_buffer_append(&name, at - 1, 1);
    }
    char *text = expanded && !name.failed ? strdup(kt_buffer_text(&name)) : NULL;
    if (expanded && !text)
        (void)kt_fail_memory(error);
    kt_buffer_free(&name);
    return text;
}
