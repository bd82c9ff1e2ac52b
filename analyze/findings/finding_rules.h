/* What findings.c and its rules share. A new rule is a function and a row in finding_rules.c. */
#pragma once

#include "analyze/findings/findings.h"
#include "analyze/ranges/stats.h"
#include "analyze/schedule/schedule.h"
#include "analyze/sync/barriers.h"
#include "analyze/sync/role_stats.h"

/* The analyses of one launch. */
struct kt_evidence {
    struct kt_loaded_launch loaded;
    const bool *waits;
    const struct kt_stats_group *warps;       /* all of them; NULL if their lifetimes are unknown */
    KT_ARRAY(const struct kt_stats_row) rows; /* borrowed */
    struct kt_schedule grid;
    struct kt_role_stats roles;
    struct kt_barriers barriers;
};

struct kt_rule {
    const char *name;
    /* Returns whether it fires. If so it has written the sentence and set the finding's share and
     * instance, and its site if it has one. */
    bool (*judge)(const struct kt_evidence *evidence, struct kt_finding *finding,
                  struct kt_buffer *sentence);
};

/* Ends with a row of zeroes. */
extern const struct kt_rule kt_rules[];
