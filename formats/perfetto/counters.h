/* How many intervals are open, as a mean over equal steps of time. A sample for every change would
 * take as much room as the ranges do. Private to the Perfetto export. */
#pragma once

#include "formats/perfetto/packets.h"

enum {
    KT_COUNTER_MAX_STEPS = 1024
};

struct kt_counter {
    uint64_t start, step;
    size_t step_count;
    double partial[KT_COUNTER_MAX_STEPS + 1]; /* time covered, beyond what `whole` gives */
    double whole[KT_COUNTER_MAX_STEPS + 2];   /* changes in the intervals that cover a whole step */
};

/* The more spans a launch has, the more steps it is given. */
void kt_counter_begin(struct kt_counter *counter, uint64_t start, uint64_t end,
                      uint64_t span_count);
/* Adds an interval. What lies outside the counter's time is left out. */
void kt_counter_add(struct kt_counter *counter, uint64_t start, uint64_t end);
/* Writes to the track in hand. */
void kt_counter_write(const struct kt_counter *counter, struct kt_packets *packets);
