/* This reads the source as text: it finds the macro on the given line, and then counts braces and
 * nested macros until the range closes. */
#include "analyze/code/range_lines.h"

#include "base/array.h"
#include <string.h>

static bool starts(const char *at, const char *text)
{
    return strncmp(at, text, strlen(text)) == 0;
}

/* The length of the comment or literal that starts here, or 1. */
static size_t step_length(const char *at)
{
    if (starts(at, "//"))
        return strcspn(at, "\n");
    if (starts(at, "/*")) {
        const char *close = strstr(at + 2, "*/");
        return close ? (size_t)(close + 2 - at) : strlen(at);
    }
    if (*at != '"' && *at != '\'')
        return 1;
    const char *end = at + 1;
    while (*end && *end != *at && *end != '\n')
        end += *end == '\\' && end[1] ? 2 : 1;
    return *end == *at ? (size_t)(end + 1 - at) : 1;
}

static const struct form {
    const char *opener;
    const char *closer; /* NULL if only its braces end it */
    bool nests;
} forms[] = {
    {"KTRACE_RANGE_PUSH", "KTRACE_RANGE_POP", true},
    {"KTRACE_RANGE_START", "KTRACE_RANGE_END", false},
    {"KTRACE_SCOPE", NULL, false},
};

/* NULL if the source has fewer lines. */
static const char *find_line(const char *source, uint32_t line)
{
    for (uint32_t number = 1; number < line; number++) {
        source = strchr(source, '\n');
        if (!source)
            return NULL;
        source++;
    }
    return source;
}

/* The line breaks between an opener and the end of its range. */
static uint32_t count_lines(const char *opener, const struct form *form)
{
    uint32_t lines = 0;
    int braces = 0, open = 1;
    for (const char *at = opener + 1; *at;) {
        if (*at == '{')
            braces++;
        else if (*at == '}')
            braces--;
        else if (form->nests && starts(at, form->opener))
            open++;
        else if (form->closer && starts(at, form->closer))
            open--;
        if (braces < 0 || !open)
            break;
        for (const char *end = at + step_length(at); at < end; at++)
            lines += *at == '\n';
    }
    return lines;
}

uint32_t kt_range_last_line(const char *source, uint32_t line)
{
    const char *text = find_line(source, line);
    if (!text)
        return line;
    for (const struct form *form = forms; form < forms + KT_COUNT(forms); form++) {
        const char *opener = memmem(text, strcspn(text, "\n"), form->opener, strlen(form->opener));
        if (opener)
            return line + count_lines(opener, form);
    }
    return line;
}
