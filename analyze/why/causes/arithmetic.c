/* The SMs start instructions nearly as fast as they can. */
#include "analyze/why/cause.h"

/* Some pipes, such as that of double precision, are full at half of the schedulers' rate. A
 * launch's start and end keep it just below that, which is enough where no other unit has much to
 * do. */
static const double full_pipe_load = 0.45, slight_load = 0.1;

static double least_load(const struct kt_demand *demand)
{
    for (enum kt_unit unit = 0; unit < KT_UNITS; unit++)
        if (unit != KT_UNIT_ISSUE && kt_demand_load(demand, unit) > slight_load)
            return kt_limiting_load(KT_UNIT_ISSUE);
    return full_pipe_load;
}

/* The counters lack those pipes. So they leave this verdict open only where they see that many
 * instructions. */
static bool counters_allow(const struct kt_evidence *evidence)
{
    struct kt_load busiest = kt_busiest_measured(evidence);
    if (!busiest.unit)
        return true;
    return kt_load_is_of(&busiest, KT_METRIC_ISSUE) &&
           busiest.share >= least_load(&evidence->demand);
}

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_demand *demand = &evidence->demand;
    double load = kt_demand_load(demand, KT_UNIT_ISSUE);
    if (kt_demand_busiest(demand) != KT_UNIT_ISSUE || load < least_load(demand))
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
