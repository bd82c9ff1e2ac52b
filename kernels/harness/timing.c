#include "kernels/harness/timing.h"

#include "base/array.h"

#include <math.h>
#include <string.h>

const char *const kt_backend_names[] = {"event", "cupti", "cudagraph", NULL};

const struct kt_timing_options kt_timing_defaults = {
    .warmup_ms = 25,
    .rep_ms = 100,
    .max_noise_ms = 5000,
    .flush_mib = 256,
    .quantile_count = 2,
    .quantiles = {0.2, 0.8},
};

uint32_t kt_timing_count(double budget_ms, double estimate_ms)
{
    double count = budget_ms / fmax(estimate_ms, 1e-3);
    return (uint32_t)fmin(fmax(count, 1), KT_MAX_SAMPLES);
}

static int compare_samples(const void *a, const void *b)
{
    return KT_COMPARE(*(const double *)a, *(const double *)b);
}

/* Interpolates between the two nearest samples. */
static double quantile(const double *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1);
    size_t below = (size_t)place;
    size_t above = KT_MIN(below + 1, count - 1);
    return sorted[below] + (sorted[above] - sorted[below]) * (place - (double)below);
}

static double mean_of(const double *samples, size_t count)
{
    double sum = 0;
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    return sum / (double)count;
}

static double noise_of(const double *samples, size_t count, double mean)
{
    if (count < 2)
        return NAN;
    double squares = 0;
    for (size_t i = 0; i < count; i++)
        squares += (samples[i] - mean) * (samples[i] - mean);
    return sqrt(squares / (double)(count - 1)) / mean;
}

static void fill_bins(struct kt_timing *timing, const double *samples, size_t count)
{
    double spread = timing->max - timing->min;
    memset(timing->bins, 0, sizeof timing->bins);
    for (size_t i = 0; i < count; i++) {
        size_t bin = 0;
        if (spread > 0)
            bin = (size_t)((samples[i] - timing->min) / spread * KT_TIMING_BINS);
        timing->bins[KT_MIN(bin, KT_TIMING_BINS - 1)]++;
    }
}

void kt_timing_summarise(struct kt_timing *timing, double *samples, size_t count,
                         const struct kt_timing_options *options)
{
    qsort(samples, count, sizeof *samples, compare_samples);
    timing->samples = (uint32_t)count;
    timing->min = samples[0];
    timing->max = samples[count - 1];
    timing->median = quantile(samples, count, 0.5);
    for (size_t i = 0; i < options->quantile_count; i++)
        timing->quantiles[i] = quantile(samples, count, options->quantiles[i]);
    timing->mean = mean_of(samples, count);
    timing->noise = noise_of(samples, count, timing->mean);
    fill_bins(timing, samples, count);
}

bool kt_timing_throttled(const struct kt_timing *timing)
{
    return timing->lowest_clock_mhz < 0.9 * timing->peak_clock_mhz;
}

bool kt_timing_is_hopeless(const struct kt_timing *timing, double cutoff)
{
    double share_of_peak = fmin(timing->lowest_clock_mhz / timing->peak_clock_mhz, 1);
    return timing->min * share_of_peak > cutoff;
}
