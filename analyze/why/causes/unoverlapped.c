/* Two kinds of work take turns, where they could run side by side. */
#include "analyze/why/cause.h"

#include <math.h>

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    const double *ns = account->part_ns;
    bool is_of_tensor_cores = account->is_of_tensor_cores;
    double bare_ns = ns[KT_PART_BARE_COPY] + ns[KT_PART_BARE_CODE];
    if (is_of_tensor_cores)
        bare_ns += ns[KT_PART_TURNOVER];
    if (bare_ns <= 0)
        return false;
    /* Overlapping two things hides only the shorter. */
    double cover_ns = ns[is_of_tensor_cores ? KT_PART_MULTIPLYING : KT_PART_RUNNING];
    diagnosis->gain = fmin(bare_ns, cover_ns) / account->total_ns;
    /* Nor does it make memory any faster. */
    double memory_load = kt_demand_load(&evidence->demand, KT_UNIT_GLOBAL);
    diagnosis->gain = fmin(diagnosis->gain, 1 - memory_load / kt_limiting_load(KT_UNIT_GLOBAL));

    bool is_copy = 2 * ns[KT_PART_BARE_COPY] > bare_ns;
    kt_buffer_printf(&diagnosis->evidence, "%s for %s of the time, %s",
                     is_of_tensor_cores ? "the tensor cores idle" : "the SMs lack work",
                     kt_evidence_percent(evidence, bare_ns).text,
                     is_copy ? "mostly while a copy is awaited with no other in flight"
                             : "mostly while their warps run other code");
    unsigned part = is_copy ? KT_PART_BARE_COPY : KT_PART_BARE_CODE;
    kt_diagnosis_place(diagnosis, evidence, kt_account_main_place(account, 1U << part));
    kt_diagnosis_own_guess(diagnosis, evidence);
    kt_buffer_printf(&diagnosis->advice, "%s",
                     is_copy ? "issue each copy a turn or more before its wait, with a buffer for "
                               "each, or leave the copies to a producer warp"
                             : "let another warpgroup or block multiply meanwhile, or make that "
                               "code shorter or asynchronous, as a store by TMA is");
    return true;
}

const struct kt_cause kt_unoverlapped_cause = {
    .name = "unoverlapped", .reads = KT_READS_ACCOUNT, .fills_idle_time = true, .judge = judge};
