/* Warps wait for their loads, and too few are in flight to keep any unit busy. No probe sees that
 * wait. It is the time that a warp's instructions leave over, as far as its loads can explain it.
 */
#include "analyze/why/cause.h"

#include <math.h>

/* Below this share of a warp's time, other slow instructions could be the cause as well. */
static const double least_stalled = 0.5;

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    const struct kt_demand *demand = &evidence->demand;
    const struct kt_access_count *worst =
        kt_demand_worst(demand, 1U << KT_ACCESS_GLOBAL_LOAD, true);
    if (!worst || demand->run_cycles <= 0 || account->running_ticks <= 0)
        return false;
    struct kt_warp_work work = kt_demand_of_warp(demand);
    double stalled_cycles = fmin(account->running_ticks - work.own_cycles, work.most_load_cycles);
    double stalled = stalled_cycles / account->running_ticks;
    if (stalled < least_stalled)
        return false;

    diagnosis->gain =
        fmin(stalled * kt_account_share(account, KT_PART_RUNNING), kt_demand_headroom(demand));
    kt_buffer_printf(&diagnosis->evidence,
                     "a warp takes %s cycles for %s instructions, %s of them loads, and no unit is "
                     "near its peak; that it waits for the loads is inferred",
                     kt_text_count((uint64_t)account->running_ticks).text,
                     kt_text_count((uint64_t)work.instructions).text,
                     kt_text_count((uint64_t)ceil(work.loads)).text);
    kt_diagnosis_blame_counts(diagnosis, evidence, worst->site);
    kt_buffer_printf(&diagnosis->advice, KT_LATENCY_ADVICE);
    return true;
}

const struct kt_cause kt_counted_latency_cause = {.name = "memory-latency",
                                                  .reads = KT_READS_ACCOUNT | KT_READS_COUNTS,
                                                  .yields_to = KT_READS_COUNTERS | KT_READS_STALLS,
                                                  .fills_idle_time = true,
                                                  .judge = judge};
