#include "model/pattern.h"

#include <regex.h>
#include <string.h>

static bool compile(regex_t *compiled, const char *pattern, struct kt_error *error)
{
    char reason[200];
    int status = regcomp(compiled, pattern, REG_EXTENDED | REG_NOSUB);
    if (status == 0)
        return true;
    regerror(status, compiled, reason, sizeof reason);
    return kt_fail(error, "'%s' is not a regular expression: %s", pattern, reason);
}

bool kt_pattern_check(const char *option, const char *pattern, struct kt_error *error)
{
    regex_t compiled;
    if (!pattern)
        return true;
    if (!compile(&compiled, pattern, error))
        return kt_fail_in(error, "%s", option);
    regfree(&compiled);
    return true;
}

static bool matches(const regex_t *compiled, const char *pattern, const char *name)
{
    return strcmp(pattern, name) == 0 || regexec(compiled, name, 0, NULL, 0) == 0;
}

bool kt_pattern_match(const char *pattern, const char *name, bool *matched, struct kt_error *error)
{
    regex_t compiled;
    if (!compile(&compiled, pattern, error))
        return false;
    *matched = matches(&compiled, pattern, name);
    regfree(&compiled);
    return true;
}

static bool *match_all(const struct kt_trace *trace, bool kernels, const char *pattern,
                       struct kt_error *error)
{
    regex_t compiled;
    pattern = pattern ? pattern : "";
    if (!compile(&compiled, pattern, error))
        return NULL;
    size_t count = kernels ? trace->kernels.count : trace->sites.count;
    bool *matched = calloc(count + 1, sizeof *matched);
    if (!matched)
        (void)kt_fail_memory(error);
    for (size_t i = 0; matched && i < count; i++)
        matched[i] = kernels ? matches(&compiled, pattern, trace->kernels.items[i].name) ||
                                   matches(&compiled, pattern, trace->kernels.items[i].symbol)
                             : matches(&compiled, pattern, trace->sites.items[i].name);
    regfree(&compiled);
    return matched;
}

bool *kt_pattern_sites(const struct kt_trace *trace, const char *pattern, struct kt_error *error)
{
    return match_all(trace, false, pattern, error);
}

bool *kt_pattern_kernels(const struct kt_trace *trace, const char *pattern, struct kt_error *error)
{
    return match_all(trace, true, pattern, error);
}
