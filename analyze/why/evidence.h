/* All that a trace holds on one kernel, as the causes read it. Each kind comes from other launches.
 */
#pragma once

#include "analyze/program/ranking.h"
#include "analyze/samples/counters.h"
#include "analyze/samples/stalls.h"
#include "analyze/why/account.h"
#include "analyze/why/demand.h"

/* The kinds of evidence, as bits. */
enum kt_reads {
    KT_READS_ACCOUNT = 1,
    KT_READS_COUNTS = 2,
    KT_READS_COUNTERS = 4,
    KT_READS_STALLS = 8
};

struct kt_evidence {
    const struct kt_trace *trace;
    const struct kt_ranked_kernel *kernel;
    unsigned kinds; /* the kt_reads that it has */
    /* The launch that stands for the kernel, or NULL. It is a counted one only if none has times.
     */
    const struct kt_launch *launch;
    struct kt_account account;       /* of that launch, if it has times */
    const struct kt_launch *counted; /* one of the same shape, or NULL */
    struct kt_demand demand;         /* of that one */
    uint32_t shapes;                 /* of which launches were recorded */
    double overhead_percent;         /* what the probes cost it; NaN unless that was measured */

    /* Of all its runs that were sampled, whatever their shapes. */
    struct kt_counter_use counters;
    struct kt_stall_sums stalls;
    enum kt_stall_reason main_stall; /* the commonest reason for which a warp could not issue */
    struct kt_stall_group main_stall_place;
};

/* `row` is the kernel's in the ranking, and `counters` are that row's. It loads one launch. Free
 * the evidence whatever the result. */
bool kt_evidence_gather(struct kt_evidence *evidence, const struct kt_trace *trace,
                        const struct kt_ranking *ranking, uint32_t row,
                        const struct kt_counter_use *counters, struct kt_error *error);
void kt_evidence_free(struct kt_evidence *evidence);

static inline bool kt_evidence_has_account(const struct kt_evidence *evidence)
{
    return evidence->account.total_ns > 0;
}

/* The number by which users know its launch, or KT_NONE. */
uint32_t kt_evidence_launch_number(const struct kt_evidence *evidence);
