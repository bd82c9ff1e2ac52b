#include "analyze/code/range_lines.h"

#include <stdbool.h>
#include <string.h>

static bool starts(const char *at, const char *text)
{
    return strncmp(at, text, strlen(text)) == 0;
}

/* The length of the comment or literal that starts here, or 1. */
static size_t step_length(const char *at)
{
    const char *end = at + 1;
    if (starts(at, "//"))
        return strcspn(at, "\n");
    if (starts(at, "/*"))
        return (end = strstr(at + 2, "*/")) ? (size_t)(end + 2 - at) : strlen(at);
    if (*at != '"' && *at != '\'')
        return 1;
    while (*end && *end != *at && *end != '\n')
        end += *end == '\\' && end[1] ? 2 : 1;
    return *end == *at ? (size_t)(end + 1 - at) : 1;
}

uint32_t kt_range_last_line(const char *source, uint32_t line)
{
    const char *at = source;
    for (uint32_t number = 1; number < line && at; number++)
        at = (at = strchr(at, '\n')) ? at + 1 : NULL;
    size_t length = at ? strcspn(at, "\n") : 0;
    const char *opener = NULL, *closer = NULL, *start = NULL;
    if (at && (start = memmem(at, length, "KTRACE_RANGE_PUSH", 17)))
        opener = "KTRACE_RANGE_PUSH", closer = "KTRACE_RANGE_POP";
    else if (at && (start = memmem(at, length, "KTRACE_RANGE_START", 18)))
        closer = "KTRACE_RANGE_END";
    else if (!at || !(start = memmem(at, length, "KTRACE_SCOPE", 12)))
        return line;
    int braces = 0, open = 1;
    for (at = start + 1; *at;) {
        braces += (*at == '{') - (*at == '}');
        open += (opener && starts(at, opener)) - (closer && starts(at, closer));
        if (braces < 0 || !open)
            break;
        for (size_t left = step_length(at); left; left--)
            line += *at++ == '\n';
    }
    return line;
}
