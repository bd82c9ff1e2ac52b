/* Warps are sampled waiting for their loads, while the counters show every unit with time to spare.
 * Without the counters, a kernel at the limit of DRAM would look the same. */
#include "analyze/why/cause.h"

#include <math.h>

static const double least_stalled = 0.5;
/* A wait on an mbarrier is sampled as one for memory, and kernels that multiply have many. */
static const double most_tensor_percent = 5;

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_stall_sums *stalls = &evidence->stalls;
    const double *percent = evidence->counters.percent;
    double stalled = (double)stalls->by_reason[KT_STALL_LONG_SCOREBOARD] / (double)stalls->samples;
    if (stalled <= least_stalled || percent[KT_METRIC_TENSOR] > most_tensor_percent)
        return false;
    if (kt_measured_is_at_limit(evidence))
        return false;

    /* Stalls are sampled only where there are warps. */
    double running = fmin(percent[KT_METRIC_SM_ACTIVE] / 100, 1);
    if (kt_evidence_has_account(evidence) && evidence->account.part_ns[KT_PART_UNSEEN] <= 0)
        running = kt_account_share(&evidence->account, KT_PART_RUNNING);
    /* Loads also wait behind scattered accesses and atomics, which no counter shows at a peak. */
    diagnosis->gain = fmin(stalled * running, kt_demand_headroom(&evidence->demand));
    kt_diagnosis_blame_stall(diagnosis, evidence);
    if (evidence->kernel->traced != KT_TRACED_VENDOR)
        kt_buffer_printf(&diagnosis->advice, KT_LATENCY_ADVICE);
    return true;
}

const struct kt_cause kt_stalled_latency_cause = {.name = "memory-latency",
                                                  .reads = KT_READS_COUNTERS | KT_READS_STALLS,
                                                  .fills_idle_time = true,
                                                  .judge = judge};
