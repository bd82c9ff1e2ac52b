/* The SMs start instructions nearly as fast as they can. */
#include "analyze/why/cause.h"

/* The counters lack some pipes, such as that of double precision, which are full at half of the
 * schedulers' rate. So they leave this verdict open only where they see that many instructions. */
static bool counters_allow(const struct kt_evidence *evidence)
{
    struct kt_load busiest = kt_busiest_measured(evidence);
    if (!busiest.unit)
        return true;
    return kt_load_is_of(&busiest, KT_METRIC_ISSUE) &&
           busiest.share >= kt_limiting_load(KT_UNIT_ISSUE);
}

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_demand *demand = &evidence->demand;
    double load = kt_demand_load(demand, KT_UNIT_ISSUE);
    if (kt_demand_busiest(demand) != KT_UNIT_ISSUE || load < kt_limiting_load(KT_UNIT_ISSUE))
        return false;
    if (!counters_allow(evidence))
        return false;
    diagnosis->gain = 0;
    diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "memory"};
    kt_buffer_printf(&diagnosis->evidence,
                     "each SM runs %.1f PTX instructions a cycle, and can start 4 of machine code",
                     4 * load);
    return true;
}

const struct kt_cause kt_arithmetic_cause = {
    .name = "compute", .reads = KT_READS_COUNTS, .judge = judge};
