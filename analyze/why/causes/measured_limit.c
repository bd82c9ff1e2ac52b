/* The hardware's counters show one unit near its peak. */
#include "analyze/why/cause.h"

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis,
                  bool moves_data)
{
    struct kt_load busiest = kt_busiest_measured(evidence);
    if (busiest.moves_data != moves_data || !kt_measured_is_at_limit(evidence))
        return false;
    diagnosis->gain = 0;
    diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "counters"};
    kt_buffer_printf(&diagnosis->evidence, "the counters have %s at %.0f%% of the peak",
                     busiest.unit, 100 * busiest.share);
    /* Scattered accesses, bank conflicts and idle lanes keep units busy too. */
    if (!kt_load_is_of(&busiest, KT_METRIC_TENSOR) && !evidence->counted)
        kt_buffer_printf(&diagnosis->evidence,
                         "; how much of that work is needless was not counted");
    return true;
}

static bool judge_compute(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    return judge(evidence, diagnosis, false);
}

static bool judge_bandwidth(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    return judge(evidence, diagnosis, true);
}

const struct kt_cause kt_measured_compute_cause = {
    .name = "compute", .reads = KT_READS_COUNTERS, .judge = judge_compute};
const struct kt_cause kt_measured_bandwidth_cause = {
    .name = "memory-bandwidth", .reads = KT_READS_COUNTERS, .judge = judge_bandwidth};
