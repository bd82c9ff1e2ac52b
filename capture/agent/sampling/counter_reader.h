/* Turns what the sampler of counters has left in the GPU's buffer into samples. */
#pragma once

#include "base/buffer.h"
#include "capture/agent/sampling/metrics.h"

enum {
    KT_COUNTER_READER_THREADS = 8
};

/* Set the first three. */
struct kt_counter_reader {
    const struct kt_pm_api *api;
    const struct kt_metric_set *metrics;
    int64_t interval_ns;

    void *hosts[KT_COUNTER_READER_THREADS]; /* each thread evaluates with its own */
    size_t host_count;
    uint8_t *image;
    size_t image_size, image_room;
};

/* Once, before the first reading. */
bool kt_counter_reader_begin(struct kt_counter_reader *reader, const char *chip,
                             const uint8_t *availability, struct kt_sampler_failure *failure);
/* Appends a struct kt_counter_sample for each sample of a window that has been stopped, and that
 * lasted at most `window_ns`. Sets `has_lost_samples` if any is missing. */
bool kt_counter_reader_read(struct kt_counter_reader *reader, void *sampler, int64_t window_ns,
                            struct kt_buffer *samples, bool *has_lost_samples,
                            struct kt_sampler_failure *failure);
/* Frees the room that readings took. The next one takes it again. */
void kt_counter_reader_rest(struct kt_counter_reader *reader);
