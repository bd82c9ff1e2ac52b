/* Which ranges count as waits: those whose operation blocks their warp, as users amend that with
 * --wait and --not-wait. */
#pragma once

#include "model/operation.h"

/* Extended regular expressions, sought in a range's name; either may be NULL. `never` wins. */
struct kt_wait_rules {
    const char *also, *never;
};

/* Fails if a pattern is malformed, and names its option. */
bool kt_wait_rules_check(const struct kt_wait_rules *rules, struct kt_error *error);
/* Returns an array to free that says of each site whether it is a wait, or NULL after a failure.
 * `rules` may be NULL. */
bool *kt_waits_assign(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error);
