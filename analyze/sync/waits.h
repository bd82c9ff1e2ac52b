/* Which ranges are waits: those that their maker marked so, and those with a word in their name
 * such as wait, barrier or sync. docs/analysis.md has the list. */
#pragma once

#include "model/trace.h"

/* Extended regular expressions, sought in a range's name; either may be NULL. `never` wins. */
struct kt_wait_rules {
    const char *also, *never;
};

bool kt_wait_rules_check(const struct kt_wait_rules *rules, struct kt_error *error);
/* Without overrides. */
bool kt_site_is_wait(const struct kt_site *site);
/* Returns an array to free that says of each site whether it is a wait. `rules` may be NULL. */
bool *kt_waits_assign(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error);
