/* Searches a spec's configurations for the fastest that is right. */
#pragma once

#include "kernels/tuner/cache.h"
#include "kernels/tuner/search.h"

/* Timing stops early for a configuration that takes over so many times as long as the best. */
#define KT_EARLY_STOP_FACTOR 1.2

struct kt_tune_options {
    enum kt_strategy strategy;
    uint64_t seed;
    uint32_t max_trials; /* 0: no limit, as below. Both count the trials that are cached too */
    double max_seconds;
    uint32_t jobs; /* 0: one for each core */
    bool skip_check, no_early_stop, fresh;
    bool dry_run; /* only compiles */
    struct kt_timing_options timing;
    const char *output; /* the result's directory; NULL writes none */
};

struct kt_tuning {
    struct kt_trials trials;
    size_t allowed;      /* configurations, by the restrictions */
    size_t cached;       /* trials that came from the cache */
    uint32_t first;      /* the configuration that others are measured against */
    struct kt_label key; /* of the cache */
    char compilers[512];
    double search_seconds;
    struct kt_error warning; /* about the result, which was written all the same; or "" */
};

/* Searches, and writes the result if the options name a directory. Fails if no configuration works.
 * `tuning` holds the trials even after a failure, and must be freed. */
bool kt_tune(struct kt_runner *runner, const struct kt_tune_options *options,
             struct kt_tuning *tuning, struct kt_error *error);
void kt_tuning_free(struct kt_tuning *tuning);
