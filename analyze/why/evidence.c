#include "analyze/why/evidence.h"

#include "analyze/why/choice.h"

#include <math.h>

enum {
    LEAST_STALL_SAMPLES = 100 /* fewer say little of a kernel */
};

/* The stalls of a twin may be those of its probes. */
static bool gather_stalls(struct kt_evidence *evidence, uint32_t row)
{
    evidence->stalls = kt_stalls_of_kernel(evidence->trace, row);
    const uint64_t *samples = evidence->stalls.by_reason;
    if (evidence->stalls.samples < LEAST_STALL_SAMPLES || evidence->stalls.is_of_twin)
        return true;
    evidence->kinds |= KT_READS_STALLS;
    for (enum kt_stall_reason reason = 0; reason < KT_STALL_REASONS; reason++) {
        bool could_issue = reason == KT_STALL_SELECTED || reason == KT_STALL_NOT_SELECTED;
        if (!could_issue && samples[reason] > samples[evidence->main_stall])
            evidence->main_stall = reason;
    }
    return kt_stalls_worst_place(&evidence->main_stall_place, evidence->trace, row,
                                 evidence->main_stall);
}

static bool gather_account(struct kt_evidence *evidence, const struct kt_choice *choice,
                           struct kt_error *error)
{
    const struct kt_trace *trace = evidence->trace;
    evidence->kinds |= KT_READS_ACCOUNT;
    evidence->overhead_percent = evidence->kernel->overhead_percent;
    /* The timeline is more exact than events are. */
    if (choice->run_ns > 0 && choice->untouched_ns > 0)
        evidence->overhead_percent =
            kt_percent(choice->run_ns - choice->untouched_ns, choice->untouched_ns);

    struct kt_events events = {0};
    struct kt_site_facts facts = {0};
    struct kt_loaded_launch loaded = {trace, choice->timed, &events};
    bool gathered =
        kt_trace_load(trace, (size_t)(choice->timed - trace->launches.items), &events, error);
    if (gathered && !kt_account_build(&evidence->account, &loaded, &facts, choice->run_ns))
        gathered = kt_fail_memory(error);
    kt_events_free(&events);
    kt_site_facts_free(&facts);
    return gathered;
}

/* How long the counted launch would have taken without its probes, or 0 if nothing tells. */
static double length_for_counts(const struct kt_choice *choice)
{
    if (choice->untouched_ns > 0)
        return choice->untouched_ns;
    if (choice->lengths_vary || !choice->timed)
        return 0;
    return fmax(choice->run_ns, (double)choice->timed->duration_ns);
}

bool kt_evidence_gather(struct kt_evidence *evidence, const struct kt_trace *trace,
                        const struct kt_ranking *ranking, uint32_t row,
                        const struct kt_counter_use *counters, struct kt_error *error)
{
    *evidence = (struct kt_evidence){.trace = trace,
                                     .kernel = &ranking->rows.items[row],
                                     .overhead_percent = NAN,
                                     .counters = *counters};
    if (counters->samples >= KT_LEAST_COUNTER_SAMPLES)
        evidence->kinds |= KT_READS_COUNTERS;
    if (!gather_stalls(evidence, row))
        return kt_fail_memory(error);
    struct kt_choice choice;
    if (!kt_choose_launch(&choice, trace, ranking, row))
        return kt_fail_memory(error);
    evidence->launch = choice.timed ? choice.timed : choice.counted;
    evidence->counted = choice.counted;
    evidence->shapes = choice.shapes;
    if (choice.timed && !gather_account(evidence, &choice, error))
        return false;
    if (!choice.counted)
        return true;
    evidence->kinds |= KT_READS_COUNTS;
    if (!kt_demand_build(&evidence->demand, trace, choice.counted, length_for_counts(&choice)))
        return kt_fail_memory(error);
    return true;
}

void kt_evidence_free(struct kt_evidence *evidence)
{
    kt_account_free(&evidence->account);
    kt_demand_free(&evidence->demand);
}

uint32_t kt_evidence_launch_number(const struct kt_evidence *evidence)
{
    const struct kt_trace *trace = evidence->trace;
    if (!evidence->launch)
        return KT_NONE;
    return (uint32_t)kt_launch_number(trace, (size_t)(evidence->launch - trace->launches.items));
}
