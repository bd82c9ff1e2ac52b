/* The warps that do the work wait for what feeds them. */
#include "analyze/why/cause.h"

#include <math.h>

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    unsigned parts = 1U << KT_PART_STARVED;
    double ns = account->part_ns[KT_PART_STARVED];
    /* A wait for a pipeline of copies is a fault only if memory could give more, which just the
     * counters tell. */
    if (evidence->kinds & KT_READS_COUNTERS) {
        parts |= 1U << KT_PART_COPY_AHEAD;
        ns += account->part_ns[KT_PART_COPY_AHEAD];
    }
    diagnosis->gain = ns / account->total_ns;
    /* Consumers also wait for producers that keep a unit at its limit. */
    if (!account->is_of_tensor_cores) {
        if (kt_measured_is_at_limit(evidence))
            return false;
        diagnosis->gain = fmin(diagnosis->gain, kt_demand_most_gain(&evidence->demand));
    }
    kt_buffer_printf(&diagnosis->evidence, "%s for %s of the time, while %s",
                     account->is_of_tensor_cores ? "the tensor cores idle" : "the SMs lack work",
                     kt_evidence_percent(evidence, ns).text, "the consumers wait for their input");
    kt_diagnosis_place(diagnosis, evidence, kt_account_main_place(account, parts));
    kt_diagnosis_own_guess(diagnosis, evidence);
    if (diagnosis->gain < ns / account->total_ns)
        kt_buffer_printf(&diagnosis->evidence, "; by the counts, a unit's limit bounds the gain");
    kt_buffer_printf(&diagnosis->advice,
                     "feed them faster: more producer warps or stages, or larger tiles and "
                     "multicast, which need fewer bytes. %s shows who releases the wait",
                     evidence->trace->has_syncs ? "The viewer" : "--auto=edges");
    return ns > 0 && diagnosis->gain > 0;
}

const struct kt_cause kt_starved_cause = {
    .name = "starved", .reads = KT_READS_ACCOUNT, .fills_idle_time = true, .judge = judge};
