/* Relates each SM's cycles to the GPU's timer. The SM clock is not steady, so every reading of both
 * counts, and the warps of an SM pool theirs. */
#pragma once

#include "model/trace.h"

enum {
    KT_CLOCK_BITS = 9,
    KT_MAX_CLOCKS = 1 << KT_CLOCK_BITS,
    /* A stretch is 1,024 cycles. A clock does not change faster, so one anchor in each will do. */
    KT_STRETCH_SHIFT = 10,
    KT_STRETCH_GROUPS = 1 << 15
};

/* A reading of a clock and of the timer together. */
struct kt_anchor {
    uint64_t tick;
    int64_t ns; /* as read: rounded down to the timer's step */
    uint32_t clock;
};

/* Which of 64 consecutive stretches of one clock have an anchor. */
struct kt_stretch_group {
    uint64_t key; /* the launch, the first stretch and the clock */
    uint64_t anchored;
};

/* All zeroes is ready for a launch, and so is what kt_clock_fit leaves. */
struct kt_anchors {
    KT_ARRAY(struct kt_anchor) list;
    struct kt_anchor latest[KT_MAX_CLOCKS];
    uint64_t launches;
    /* A cache. What it forgets only costs some needless anchors. */
    struct kt_stretch_group groups[KT_STRETCH_GROUPS];
};

/* Returns whether the tick's stretch has no anchor yet, and takes it that one will be added. */
static inline bool kt_anchors_claim(struct kt_anchors *anchors, uint32_t clock, uint64_t tick)
{
    /* With this, the clocks of 132 SMs keep apart in the cache for about 9 ms. */
    const uint64_t clock_stride = 241;
    const unsigned launch_shift = 38;
    uint64_t stretch = tick >> KT_STRETCH_SHIFT;
    uint64_t key = (anchors->launches + 1) << launch_shift | stretch / 64 << KT_CLOCK_BITS | clock;
    struct kt_stretch_group *group =
        &anchors->groups[(stretch / 64 + clock * clock_stride) % KT_STRETCH_GROUPS];
    if (group->key != key)
        *group = (struct kt_stretch_group){key, 0};
    uint64_t bit = UINT64_C(1) << stretch % 64;
    if (group->anchored & bit)
        return false;
    group->anchored |= bit;
    return true;
}

/* Keeps a clock's first and last anchors, and between them one a stretch. Fails only without
 * memory. */
static inline bool kt_anchors_add(struct kt_anchors *anchors, struct kt_anchor anchor)
{
    if (anchor.tick > anchors->latest[anchor.clock].tick)
        anchors->latest[anchor.clock] = anchor;
    bool is_new = kt_anchors_claim(anchors, anchor.clock, anchor.tick);
    if (!is_new && anchor.tick)
        return true;
    return kt_array_push(&anchors->list, anchor);
}

/* Gives each clock of `events` its knots, and the launch its times, rate and errors. Every clock
 * needs an anchor, and its last is taken as the end of its work. Fails only without memory. */
bool kt_clock_fit(struct kt_anchors *anchors, const struct kt_device *device,
                  struct kt_launch *launch, struct kt_events *events);
