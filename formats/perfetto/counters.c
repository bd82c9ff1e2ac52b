#include "formats/perfetto/counters.h"

#include <math.h>
#include <string.h>

enum {
    MIN_STEPS = 32,
    SPANS_PER_STEP = 16,
    PARTS_OF_A_WARP = 8 /* a mean is rounded to these, which compress well */
};

void kt_counter_begin(struct kt_counter *counter, uint64_t start, uint64_t end, uint64_t span_count)
{
    uint64_t steps = KT_MIN(KT_MAX(span_count / SPANS_PER_STEP, MIN_STEPS), KT_COUNTER_MAX_STEPS);
    counter->start = start;
    counter->step = KT_MAX((end - start + steps - 1) / steps, 1);
    counter->step_count = (end - start + counter->step - 1) / counter->step;
    memset(counter->partial, 0, (steps + 1) * sizeof *counter->partial);
    memset(counter->whole, 0, (steps + 2) * sizeof *counter->whole);
}

/* An edge counts for the rest of its own step, and in whole from the next step on. */
static void add_edge(struct kt_counter *counter, uint64_t time, double change)
{
    uint64_t passed = KT_MAX(time, counter->start) - counter->start;
    passed = KT_MIN(passed, counter->step * counter->step_count);
    counter->partial[passed / counter->step] +=
        change * (double)(counter->step - passed % counter->step);
    counter->whole[passed / counter->step + 1] += change;
}

void kt_counter_add(struct kt_counter *counter, uint64_t start, uint64_t end)
{
    add_edge(counter, start, 1);
    add_edge(counter, end, -1);
}

void kt_counter_write(const struct kt_counter *counter, struct kt_packets *packets)
{
    double open = 0, written = NAN;
    for (size_t i = 0; i <= counter->step_count; i++) {
        open += counter->whole[i];
        double mean = open + counter->partial[i] / (double)counter->step;
        mean = round(mean * PARTS_OF_A_WARP) / PARTS_OF_A_WARP;
        if (mean != written)
            kt_packets_count(packets, counter->start + i * counter->step, mean);
        written = mean;
    }
}
