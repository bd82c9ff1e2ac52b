/* Some blocks take far longer than the rest, and the launch waits for them. */
#include "analyze/why/cause.h"

#include <math.h>

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    /* Blocks of equal length would leave a tail too. */
    double excess = (account->last_block_ns - account->median_block_ns) / account->total_ns;
    diagnosis->gain = fmin(kt_account_share(account, KT_PART_STRAGGLER), excess);
    if (diagnosis->gain <= 0)
        return false;
    diagnosis->proof.kind = KT_PROOF_SMS;
    struct kt_label block = kt_block_show(evidence->launch, account->last_block);
    kt_buffer_printf(&diagnosis->where, "block %s", block.text);
    kt_buffer_printf(&diagnosis->evidence,
                     "block %s ends last and takes %s, where the median block takes %s", block.text,
                     kt_text_duration(account->last_block_ns).text,
                     kt_text_duration(account->median_block_ns).text);
    kt_buffer_printf(&diagnosis->advice,
                     "give the blocks equal work, or split the long ones and start them first");
    return true;
}

const struct kt_cause kt_straggler_cause = {
    .name = "straggler", .reads = KT_READS_ACCOUNT, .fills_idle_time = true, .judge = judge};
