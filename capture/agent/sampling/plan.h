/* Which launches are sampled, and by which sampler. It decides from the launches alone.
 *
 * The two samplers take turns, and a change of turn takes half a second. Counters tell more, and
 * get every launch that they lack. Stalls get their turn once the program repeats itself: once it
 * has gone without such a launch for as long as it took to show all its kernels. */
#pragma once

#include "base/array.h"
#include "base/map.h"

enum kt_sampler_kind {
    KT_SAMPLER_COUNTERS,
    KT_SAMPLER_STALLS,
    KT_SAMPLERS
};

enum {
    KT_PLAN_SHAPES = 16, /* of one kernel; its shape may follow its input */
    KT_PLAN_KEYS = 1 << 14,
    KT_PLAN_STALL_TURNS = 3
};

/* The launches of one kernel and shape. */
struct kt_plan_counts {
    uint32_t sampled[KT_SAMPLERS], without_probes[KT_SAMPLERS];
};

/* Set the first three. */
struct kt_plan {
    bool is_usable[KT_SAMPLERS];
    uint32_t per_shape;  /* launches to sample with each sampler */
    bool has_plain_runs; /* a kernel with a twin also runs without it */

    enum kt_sampler_kind turn;
    uint32_t stall_turns;
    uint64_t launches;
    uint64_t last_new;     /* the latest of them whose kernel and shape was new to the counters */
    uint64_t last_lacking; /* or that they lacked */
    struct kt_map shapes;  /* how many each kernel has shown */
    struct kt_map by_key;
    KT_ARRAY(struct kt_plan_counts) counts;
};

/* Returns the sampler that should be on for a launch, or KT_SAMPLERS if none need be. `key` stands
 * for its kernel and shape. */
enum kt_sampler_kind kt_plan_choose(struct kt_plan *plan, uint64_t kernel, uint64_t key);
/* The sampler whose turn it is was on for such a launch. */
void kt_plan_count(struct kt_plan *plan, uint64_t key, bool had_probes);
void kt_plan_free(struct kt_plan *plan);
