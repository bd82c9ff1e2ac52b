/* Shared memory is asked for about as many passes as it can make, and few of them are conflicts. */
#include "analyze/why/cause.h"

/* The counts are of the PTX, whose accesses ptxas may still join. */
static const double least_load = 0.75;

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_demand *demand = &evidence->demand;
    double load = kt_demand_load(demand, KT_UNIT_BANKS);
    if (kt_demand_busiest(demand) != KT_UNIT_BANKS || load < least_load)
        return false;
    diagnosis->gain = 0;
    diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "memory"};
    kt_buffer_printf(&diagnosis->evidence,
                     "its PTX asks %.1f passes a cycle of each SM's shared memory, which makes one",
                     load);
    return true;
}

const struct kt_cause kt_shared_bandwidth_cause = {.name = "memory-bandwidth",
                                                   .reads = KT_READS_COUNTS,
                                                   .yields_to = KT_READS_COUNTERS,
                                                   .judge = judge};
