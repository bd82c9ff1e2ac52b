/* The cache of trials: a file for each search, named by all that could change a measurement. */
#pragma once

#include "kernels/harness/runner.h"

/* All zeroes is closed. */
struct kt_trial_cache {
    FILE *stream;
    char *path;
    struct kt_label key;
};

/* Finds and locks the file of this search, in which `job` is what each trial runs. Appends the
 * trials of earlier searches, unless `fresh` drops them. The cache must be closed even if this
 * fails. */
bool kt_trial_cache_open(struct kt_trial_cache *cache, const struct kt_runner *runner,
                         const struct kt_job *job, const char *compilers, bool fresh,
                         struct kt_trials *trials, struct kt_error *error);
/* Appends a trial, and flushes it so that it outlasts a kill. */
bool kt_trial_cache_add(struct kt_trial_cache *cache, const struct kt_spec *spec,
                        const struct kt_trial *trial, struct kt_error *error);
/* The same, for the reference's time in milliseconds. */
bool kt_trial_cache_add_reference(struct kt_trial_cache *cache, double latency,
                                  struct kt_error *error);
void kt_trial_cache_close(struct kt_trial_cache *cache);
