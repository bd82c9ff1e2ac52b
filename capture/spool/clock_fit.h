/* Relates each SM's cycles to the GPU's timer. The SM clock is not steady, so every reading of both
 * counts, and the warps of an SM pool theirs. */
#pragma once

#include "model/trace.h"

enum {
    KT_MAX_CLOCKS = 512,
    KT_ANCHOR_SEEN_SIZE = 1 << 16,
    KT_ANCHOR_SPACING_SHIFT = 10
};

struct kt_anchor {
    uint64_t tick;
    int64_t ns; /* as read: rounded down to the timer's step */
    uint32_t clock;
};

/* All zeroes is ready for a launch, and so is what kt_clock_fit leaves. */
struct kt_anchors {
    KT_ARRAY(struct kt_anchor) list;
    struct kt_anchor latest[KT_MAX_CLOCKS];
    uint64_t launches;
    uint64_t seen[KT_ANCHOR_SEEN_SIZE];
};

/* Keeps a clock's first and last anchors, and between them about one in 1,024 cycles: the clock
 * does not change faster. */
static inline bool kt_anchors_add(struct kt_anchors *anchors, struct kt_anchor anchor)
{
    uint64_t stretch = anchor.tick >> KT_ANCHOR_SPACING_SHIFT;
    uint64_t key = (anchors->launches + 1) << 44 | stretch << 10 | anchor.clock;
    uint64_t *seen =
        &anchors->seen[(stretch + anchor.clock * UINT64_C(4099)) % KT_ANCHOR_SEEN_SIZE];
    if (anchor.tick > anchors->latest[anchor.clock].tick)
        anchors->latest[anchor.clock] = anchor;
    if (*seen == key && anchor.tick)
        return true;
    *seen = key;
    return kt_array_push(&anchors->list, anchor);
}

/* Gives each clock of `events` its knots, and the launch its times, rate and errors.
 * Every clock needs an anchor. Fails only when memory runs out. */
bool kt_clock_fit(struct kt_anchors *anchors, const struct kt_device *device,
                  struct kt_launch *launch, struct kt_events *events);
