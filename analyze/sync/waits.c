#include "analyze/sync/waits.h"

#include "model/pattern.h"

bool kt_wait_rules_check(const struct kt_wait_rules *rules, struct kt_error *error)
{
    if (!kt_pattern_check("--wait", rules->also, error))
        return false;
    return kt_pattern_check("--not-wait", rules->never, error);
}

static bool override(bool *waits, bool value, const struct kt_trace *trace, const char *pattern,
                     struct kt_error *error)
{
    if (!pattern)
        return true;
    bool *matches = kt_pattern_sites(trace, pattern, error);
    if (!matches)
        return false;
    for (size_t i = 0; i < trace->sites.count; i++)
        if (matches[i] && trace->sites.items[i].kind == KT_SITE_RANGE)
            waits[i] = value;
    free(matches);
    return true;
}

static bool apply_rules(bool *waits, const struct kt_trace *trace,
                        const struct kt_wait_rules *rules, struct kt_error *error)
{
    if (!override(waits, true, trace, rules->also, error))
        return false;
    return override(waits, false, trace, rules->never, error);
}

bool *kt_waits_assign(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error)
{
    bool *waits = calloc(trace->sites.count + 1, sizeof *waits);
    if (!waits) {
        (void)kt_fail_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < trace->sites.count; i++)
        waits[i] = kt_site_is_wait(&trace->sites.items[i]);
    if (rules && !apply_rules(waits, trace, rules, error)) {
        free(waits);
        return NULL;
    }
    return waits;
}
