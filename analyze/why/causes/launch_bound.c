/* The kernel does so little that starting and ending it takes most of its time. */
#include "analyze/why/cause.h"

#include <math.h>

/* A host takes about this long to make a launch. */
static const double launching_ns = 3000;

/* Launches that are joined hide each other's starts and loads, and spread over all SMs, until a
 * unit is full. */
static double headroom_when_joined(const struct kt_evidence *evidence)
{
    const struct kt_device *device = &evidence->trace->devices.items[evidence->launch->device];
    double used_share = fmin(evidence->demand.sms / fmax((double)device->sm_count, 1), 1);
    double left = used_share * (1 - kt_demand_most_gain(&evidence->demand));
    /* More SMs would only queue for the same address. */
    return 1 - fmax(left, kt_demand_load(&evidence->demand, KT_UNIT_ATOMIC));
}

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    double launches = (double)evidence->kernel->runs;
    double fixed_ns = account->part_ns[KT_PART_LAUNCH];
    double fixed = fixed_ns / account->total_ns;
    double least_fixed = account->total_ns < launching_ns ? 1.0 / 3 : 0.5;
    if (launches < 2 || !(fixed >= least_fixed))
        return false;
    if (evidence->demand.run_cycles > 0)
        fixed = fmax(fixed, headroom_when_joined(evidence));
    /* One launch would remain. */
    diagnosis->gain = fixed * (launches - 1) / launches;
    diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "kernels"};
    kt_buffer_printf(
        &diagnosis->evidence, "it ran %s times; a launch takes %s, and has warps for %s of that",
        kt_text_count(evidence->kernel->runs).text, kt_text_duration(account->total_ns).text,
        kt_text_duration(account->total_ns - fixed_ns).text);
    kt_buffer_printf(&diagnosis->advice,
                     "do more in each launch, or fuse it with the kernel before or after it");
    return true;
}

const struct kt_cause kt_launch_bound_cause = {
    .name = "launch-bound", .reads = KT_READS_ACCOUNT, .judge = judge};
