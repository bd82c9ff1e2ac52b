/* How a kernel is timed, and what its samples come to. Times are in milliseconds. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KT_MAX_QUANTILES 8
#define KT_MAX_SAMPLES 1000000
#define KT_TIMING_BINS 10

enum kt_backend {
    KT_BACKEND_EVENT,
    KT_BACKEND_CUPTI,
    KT_BACKEND_CUDAGRAPH
};

extern const char *const kt_backend_names[]; /* ends with NULL */

struct kt_timing_options {
    enum kt_backend backend;
    double warmup_ms, rep_ms;
    uint32_t warmup_count, sample_count; /* 0: as many as the budget holds */
    double max_noise;                    /* 0: no bound; else sampling goes on until it is met */
    double max_noise_ms;                 /* or for this long */
    double cutoff; /* 0: none; else timing stops early if the first samples are all slower */
    bool hot;
    uint32_t flush_mib;
    size_t quantile_count;
    double quantiles[KT_MAX_QUANTILES];
};

extern const struct kt_timing_options kt_timing_defaults;

struct kt_timing {
    uint32_t samples; /* 0: not timed */
    uint32_t warmups, launches_per_sample;
    bool stopped_early; /* by the cutoff */
    double mean, median, min, max;
    double noise; /* the standard deviation over the mean; NaN for one sample */
    double quantiles[KT_MAX_QUANTILES];
    uint32_t bins[KT_TIMING_BINS];                      /* of equal width, from min to max */
    double clock_mhz, lowest_clock_mhz, peak_clock_mhz; /* NaN when unknown */
};

/* How many runs fit a budget: at least one, and at most KT_MAX_SAMPLES. */
uint32_t kt_timing_count(double budget_ms, double estimate_ms);
/* Sorts the samples, of which there is at least one, and fills in their statistics. */
void kt_timing_summarise(struct kt_timing *timing, double *samples, size_t count,
                         const struct kt_timing_options *options);
/* Whether the SM clock fell under 90% of its peak. */
bool kt_timing_throttled(const struct kt_timing *timing);
/* Whether even the fastest sample is over the cutoff, and would be at the peak clock too. */
bool kt_timing_is_hopeless(const struct kt_timing *timing, double cutoff);
