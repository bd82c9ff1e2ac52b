#include "capture/agent/sampling/plan.h"

enum {
    /* A kernel's first launch is cold, so it does not stand alone if another comes. */
    FEWEST_LAUNCHES = 2,
    /* Within so many, --per-shape leaves a launch without probes, and records a warm one. */
    PROBED_LAUNCHES = 3
};

static struct kt_plan_counts *find_counts(const struct kt_plan *plan, uint64_t key)
{
    uint32_t index = kt_map_get(&plan->by_key, key);
    return index == KT_NONE ? NULL : &plan->counts.items[index];
}

/* Returns NULL past the limits, and without memory. */
static struct kt_plan_counts *add_counts(struct kt_plan *plan, uint64_t kernel, uint64_t key)
{
    uint32_t shapes = kt_map_get(&plan->shapes, kernel);
    if (shapes == KT_NONE)
        shapes = 0;
    if (shapes == KT_PLAN_SHAPES || plan->counts.count == KT_PLAN_KEYS)
        return NULL;
    if (!kt_map_set(&plan->shapes, kernel, shapes + 1))
        return NULL;
    if (!kt_array_push(&plan->counts, (struct kt_plan_counts){0}))
        return NULL;
    if (!kt_map_set(&plan->by_key, key, (uint32_t)plan->counts.count - 1))
        return NULL;
    return find_counts(plan, key);
}

static bool lacks(const struct kt_plan *plan, const struct kt_plan_counts *counts,
                  enum kt_sampler_kind kind)
{
    if (!counts->sampled[kind])
        return true;
    if (!plan->has_plain_runs || counts->without_probes[kind] == counts->sampled[kind])
        return false;
    return counts->sampled[kind] < PROBED_LAUNCHES;
}

static enum kt_sampler_kind whose_turn(const struct kt_plan *plan,
                                       const struct kt_plan_counts *counts)
{
    if (!plan->is_usable[KT_SAMPLER_COUNTERS])
        return KT_SAMPLER_STALLS;
    if (!plan->is_usable[KT_SAMPLER_STALLS] || lacks(plan, counts, KT_SAMPLER_COUNTERS))
        return KT_SAMPLER_COUNTERS;
    if (plan->turn == KT_SAMPLER_STALLS)
        return KT_SAMPLER_STALLS;
    if (plan->stall_turns == KT_PLAN_STALL_TURNS || !lacks(plan, counts, KT_SAMPLER_STALLS))
        return KT_SAMPLER_COUNTERS;
    if (counts->sampled[KT_SAMPLER_COUNTERS] < KT_MIN(FEWEST_LAUNCHES, plan->per_shape))
        return KT_SAMPLER_COUNTERS;
    bool has_repeated = plan->launches - plan->last_lacking >= plan->last_new;
    return has_repeated ? KT_SAMPLER_STALLS : KT_SAMPLER_COUNTERS;
}

enum kt_sampler_kind kt_plan_choose(struct kt_plan *plan, uint64_t kernel, uint64_t key)
{
    struct kt_plan_counts *counts = find_counts(plan, key);
    if (!counts)
        counts = add_counts(plan, kernel, key);
    plan->launches++;
    if (!counts)
        return KT_SAMPLERS;
    enum kt_sampler_kind turn = whose_turn(plan, counts);
    plan->stall_turns += turn == KT_SAMPLER_STALLS && plan->turn != KT_SAMPLER_STALLS;
    plan->turn = turn;
    if (!counts->sampled[KT_SAMPLER_COUNTERS])
        plan->last_new = plan->launches;
    if (lacks(plan, counts, KT_SAMPLER_COUNTERS))
        plan->last_lacking = plan->launches;
    if (!plan->is_usable[turn])
        return KT_SAMPLERS;
    return lacks(plan, counts, turn) || counts->sampled[turn] < plan->per_shape ? turn
                                                                                : KT_SAMPLERS;
}

void kt_plan_count(struct kt_plan *plan, uint64_t key, bool had_probes)
{
    struct kt_plan_counts *counts = find_counts(plan, key);
    if (!counts)
        return;
    counts->sampled[plan->turn]++;
    counts->without_probes[plan->turn] += !had_probes;
}

void kt_plan_free(struct kt_plan *plan)
{
    kt_map_free(&plan->shapes);
    kt_map_free(&plan->by_key);
    kt_array_free(&plan->counts);
}
