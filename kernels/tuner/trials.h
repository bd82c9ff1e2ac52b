/* What became of each configuration, and the file that keeps that: a line of JSON for each. */
#pragma once

#include "base/table.h"
#include "kernels/harness/job.h"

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

struct kt_trials {
    KT_ARRAY(struct kt_trial) list;
    double reference_latency; /* 0 until it has been timed */
    struct kt_column columns[KT_MAX_VARIABLES + 16];
    struct kt_label renamed[16];
};

/* Appends the trials in `bytes`. A line that is damaged, as by a crash, is counted and left out. */
bool kt_trials_parse(struct kt_trials *trials, const struct kt_spec *spec, const uint8_t *bytes,
                     size_t size, size_t *damaged, struct kt_error *error);
void kt_trial_write(const struct kt_trial *trial, const struct kt_spec *spec, FILE *out);
/* Why it failed, or what to know about its time; or NULL. */
const char *kt_trial_remark(const struct kt_trial *trial);
/* The fastest, or NULL. */
const struct kt_trial *kt_trials_best(const struct kt_trials *trials);
const struct kt_trial *kt_trials_find(const struct kt_trials *trials, uint32_t configuration);
/* Sorts the trials, fastest first. The table's columns live in `trials`. */
bool kt_trials_table(struct kt_trials *trials, const struct kt_spec *spec, struct kt_table *table,
                     struct kt_error *error);
/* Adds a value of a parameter, as a number where it is one, so that it sorts as one. */
void kt_trials_add_value(struct kt_table *table, const struct kt_node *value);
void kt_trials_free(struct kt_trials *trials);
