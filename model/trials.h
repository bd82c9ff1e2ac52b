/* Tuning results: what became of each configuration that a search tried. */
#pragma once

#include "base/table.h"
#include "model/search_space.h"

/* How compiling or running a kernel ended. The order matters: trials sort by it, all after
 * KT_STATUS_COMPILED are failures, and those from KT_STATUS_FAULT on cost the worker its life. */
enum kt_status {
    KT_STATUS_OK,
    KT_STATUS_COMPILED, /* and not run */
    KT_STATUS_COMPILE_ERROR,
    KT_STATUS_CANNOT_LAUNCH,
    KT_STATUS_WRONG,
    KT_STATUS_FAULT,
    KT_STATUS_TIMEOUT,
    KT_STATUS_BROKEN /* no fault of the configuration: nothing can go on */
};

extern const char *const kt_status_names[]; /* ends with NULL */

/* Unknown counts are KT_UNKNOWN, and unknown times NaN. */
struct kt_trial {
    uint32_t configuration;
    enum kt_status status;
    char *reason;          /* NULL if all went well */
    double latency, noise; /* the median, in milliseconds */
    bool throttled, stopped_early;
    int64_t samples;
    int64_t registers, spill_stores, spill_loads, shared;
    double seconds; /* of the search, since the trial before */
};

#define KT_TRIAL_COLUMNS 10 /* of the table, besides those of the parameters */

/* All zeroes is an empty list. */
struct kt_trials {
    KT_ARRAY(struct kt_trial) list;
    double reference_latency; /* 0 until it has been timed */

    /* What the table of kt_trials_table points to. */
    struct kt_column columns[KT_MAX_PARAMETERS + KT_TRIAL_COLUMNS];
    struct kt_label renamed[KT_TRIAL_COLUMNS];
};

/* A stored search, as a table for people. It points into itself, and must not move. */
struct kt_tuning_result {
    struct kt_node tree; /* the JSON that `space` and the table's headings point into */
    struct kt_search_space space;
    struct kt_trials trials; /* in the table's order; empty if only the winner was kept */
    struct kt_table table;
    char title[256];
};

/* Why a trial failed, or what to know about its time; or NULL. */
const char *kt_trial_remark(const struct kt_trial *trial);
/* The fastest trial that worked, or NULL. */
const struct kt_trial *kt_trials_best(const struct kt_trials *trials);
/* The trial of a configuration, or NULL. */
const struct kt_trial *kt_trials_find(const struct kt_trials *trials, uint32_t configuration);
/* Sorts the trials, fastest first, and makes a row for each. The table must be freed even if this
 * fails, and must not outlive `trials`. */
bool kt_trials_table(struct kt_trials *trials, const struct kt_search_space *space,
                     struct kt_table *table, struct kt_error *error);
/* Adds a parameter's value to a table, as a number where it is one, so that it sorts as one. */
void kt_trials_add_value(struct kt_table *table, const struct kt_node *value);
void kt_trials_free(struct kt_trials *trials);
void kt_tuning_result_free(struct kt_tuning_result *result);
