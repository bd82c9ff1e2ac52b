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

static bool site_matches(const regex_t *compiled, const char *pattern, const struct kt_trace *trace,
                         size_t site)
{
    return matches(compiled, pattern, trace->sites.items[site].name);
}

static bool kernel_matches(const regex_t *compiled, const char *pattern,
                           const struct kt_trace *trace, size_t index)
{
    const struct kt_kernel *kernel = &trace->kernels.items[index];
    return matches(compiled, pattern, kernel->name) || matches(compiled, pattern, kernel->symbol);
}

static bool *match_all(const struct kt_trace *trace, size_t count,
                       bool (*item_matches)(const regex_t *, const char *, const struct kt_trace *,
                                            size_t),
                       const char *pattern, struct kt_error *error)
{
    regex_t compiled;
    if (!pattern)
        pattern = "";
    if (!compile(&compiled, pattern, error))
        return NULL;
    bool *matched = calloc(count + 1, sizeof *matched);
    if (!matched)
        (void)kt_fail_memory(error);
    for (size_t i = 0; matched && i < count; i++)
        matched[i] = item_matches(&compiled, pattern, trace, i);
    regfree(&compiled);
    return matched;
}

bool *kt_pattern_sites(const struct kt_trace *trace, const char *pattern, struct kt_error *error)
{
    return match_all(trace, trace->sites.count, site_matches, pattern, error);
}

bool *kt_pattern_kernels(const struct kt_trace *trace, const char *pattern, struct kt_error *error)
{
    return match_all(trace, trace->kernels.count, kernel_matches, pattern, error);
}
