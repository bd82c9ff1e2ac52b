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
    return (uint32_t)fmin(fmax(budget_ms / fmax(estimate_ms, 1e-3), 1), KT_MAX_SAMPLES);
}

static int compare_samples(const void *a, const void *b)
{
    return KT_COMPARE(*(const double *)a, *(const double *)b);
}

static double quantile(const double *sorted, size_t count, double share)
{
    double place = share * (double)(count - 1);
    size_t below = (size_t)place, above = KT_MIN(below + 1, count - 1);
    return sorted[below] + (sorted[above] - sorted[below]) * (place - (double)below);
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
    double sum = 0, squares = 0, spread = timing->max - timing->min;
    for (size_t i = 0; i < count; i++)
        sum += samples[i];
    timing->mean = sum / (double)count;
    memset(timing->bins, 0, sizeof timing->bins);
    for (size_t i = 0; i < count; i++) {
        squares += (samples[i] - timing->mean) * (samples[i] - timing->mean);
        size_t bin =
            spread > 0 ? (size_t)((samples[i] - timing->min) / spread * KT_TIMING_BINS) : 0;
        timing->bins[KT_MIN(bin, KT_TIMING_BINS - 1)]++;
    }
    timing->noise = count > 1 ? sqrt(squares / (double)(count - 1)) / timing->mean : NAN;
}

bool kt_timing_throttled(const struct kt_timing *timing)
{
    return timing->lowest_clock_mhz < 0.9 * timing->peak_clock_mhz;
}

bool kt_timing_is_hopeless(const struct kt_timing *timing, double cutoff)
{
    return timing->min * fmin(timing->lowest_clock_mhz / timing->peak_clock_mhz, 1) > cutoff;
}
