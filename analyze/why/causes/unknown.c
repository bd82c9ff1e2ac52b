/* What the evidence cannot tell, and what would. */
#include "analyze/why/cause.h"

/* A place with less of the time is not worth a look. */
static const double least_share = 0.2;
/* Above this, idle SMs are not worth a word. */
static const double most_active_percent = 80;

#define AUTOMATIC_ADVICE                                                                           \
    "a capture with --auto would see its instructions, unless it is built with -DKTRACE"

static bool is_annotated_only(const struct kt_ranked_kernel *kernel)
{
    return kernel->traced == KT_TRACED_ANNOTATIONS || kernel->traced == KT_TRACED_UNKNOWN;
}

static void explain_no_launch(const struct kt_ranked_kernel *kernel, struct kt_diagnosis *diagnosis)
{
    if (kernel->recorded) {
        kt_buffer_printf(&diagnosis->evidence, "no launch of it has a known length");
        return;
    }
    kt_buffer_printf(&diagnosis->evidence, "no warp was recorded");
    if (kernel->traced == KT_TRACED_VENDOR)
        kt_buffer_printf(&diagnosis->evidence, ", since NVIDIA's closed libraries get no probes");
    else if (*kernel->reason)
        kt_buffer_printf(&diagnosis->evidence, " (%s)", kernel->reason);
    if (strcmp(kernel->reason, KT_REASON_NO_PROBES) == 0)
        kt_buffer_printf(&diagnosis->advice, "a capture with --auto tries to add probes to it");
    else
        kt_buffer_printf(&diagnosis->advice,
                         "with permission, --counters and --stalls judge kernels without probes; "
                         "--kernel keeps them on this one");
}

static void describe_counts(const struct kt_demand *demand, struct kt_diagnosis *diagnosis)
{
    if (demand->run_cycles > 0)
        kt_buffer_printf(&diagnosis->evidence,
                         "by its counts, the busiest unit has work for %.0f%% of the time",
                         100 * kt_demand_load(demand, kt_demand_busiest(demand)));
    else
        kt_buffer_printf(&diagnosis->evidence,
                         "no run of a like length can be set against its counts");
}

static void explain_counts(const struct kt_demand *demand, struct kt_diagnosis *diagnosis)
{
    describe_counts(demand, diagnosis);
    kt_buffer_printf(&diagnosis->advice,
                     "a run with plain --auto would show its waits and idle SMs");
}

static void explain_running(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    const double *ns = account->part_ns;
    kt_buffer_printf(&diagnosis->evidence,
                     "warps run or stall outside all waits for %s of the time, and ",
                     kt_evidence_percent(evidence, ns[KT_PART_RUNNING]).text);
    if (evidence->counted)
        describe_counts(&evidence->demand, diagnosis);
    else
        kt_buffer_printf(&diagnosis->evidence, "nothing here tells arithmetic from memory");
    unsigned parts = 1U << KT_PART_RUNNING | 1U << KT_PART_COPY_AHEAD | 1U << KT_PART_OTHER_WAIT;
    const struct kt_account_entry *entry = kt_account_main_place(account, parts);
    if (entry && entry->ns >= least_share * account->total_ns)
        kt_diagnosis_place(diagnosis, evidence, entry);
    if (is_annotated_only(evidence->kernel))
        kt_buffer_printf(&diagnosis->advice, AUTOMATIC_ADVICE);
    else if (!evidence->counted)
        kt_buffer_printf(&diagnosis->advice,
                         "a run with --auto=memory would tell if it has PTX, and one with "
                         "--counters and --stalls if those are permitted");
}

static void explain_unseen(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    static const struct {
        const char *reason, *advice;
    } words[] = {
        [KT_UNSEEN_SMS] = {"the trace does not say when or on which SM its blocks ran", ""},
        [KT_UNSEEN_NEIGHBOURS] = {"warps that shared its SMs were not recorded",
                                  "capture every block and warp"},
        [KT_UNSEEN_EVENTS] = {"some of its events were lost",
                              "capture again with a larger --buffer-size"},
        [KT_UNSEEN_TCGEN05] = {"no probe sees when a tcgen05 multiplication ends", ""},
    };
    const struct kt_account *account = &evidence->account;
    kt_buffer_printf(&diagnosis->evidence, "%s of the time cannot be judged, since %s",
                     kt_evidence_percent(evidence, account->part_ns[KT_PART_UNSEEN]).text,
                     words[account->why_unseen].reason);
    kt_buffer_printf(&diagnosis->advice, "%s", words[account->why_unseen].advice);
}

static void explain_samples(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    struct kt_load busiest = kt_busiest_measured(evidence);
    double active_percent = evidence->counters.percent[KT_METRIC_SM_ACTIVE];
    if (busiest.unit) {
        diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "counters"};
        kt_buffer_printf(&diagnosis->evidence,
                         "no unit that was sampled is near its peak: the busiest is %s, at %.0f%%",
                         busiest.unit, 100 * busiest.share);
    }
    if (busiest.unit && active_percent < most_active_percent)
        kt_buffer_printf(&diagnosis->evidence, "; SMs have warps for %.0f%% of the time",
                         active_percent);
    if (evidence->kinds & KT_READS_STALLS) {
        kt_buffer_printf(&diagnosis->evidence, "%s", busiest.unit ? "; " : "");
        kt_diagnosis_blame_stall(diagnosis, evidence);
    }
    if (!busiest.unit)
        kt_buffer_printf(
            &diagnosis->advice, "%s",
            evidence->trace->samples.windows.count
                ? "too few samples of counters fell to it; try --counters with --kernel"
                : "--counters would tell whether a unit is at its peak");
    else if (!(evidence->kinds & KT_READS_STALLS))
        kt_buffer_printf(&diagnosis->advice,
                         "a run with --stalls alone would tell what its warps wait for");
}

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    if (evidence->kinds & (KT_READS_COUNTERS | KT_READS_STALLS)) {
        explain_samples(evidence, diagnosis);
    } else if (!evidence->launch) {
        explain_no_launch(evidence->kernel, diagnosis);
    } else if (kt_launch_is_counted(evidence->launch)) {
        explain_counts(&evidence->demand, diagnosis);
    } else if (account->part_ns[KT_PART_UNSEEN] > 0) {
        explain_unseen(evidence, diagnosis);
    } else if (account->is_of_tensor_cores && account->mma_site != KT_NONE) {
        kt_buffer_printf(
            &diagnosis->evidence,
            "some warp is in \"%s\" for %s of the time, but no probe sees the tensor cores",
            evidence->trace->sites.items[account->mma_site].name,
            kt_evidence_percent(evidence, account->part_ns[KT_PART_MULTIPLYING]).text);
        kt_buffer_printf(&diagnosis->advice, AUTOMATIC_ADVICE);
    } else if (account->is_of_tensor_cores) {
        kt_buffer_printf(&diagnosis->evidence,
                         "a multiplication is in flight for %s of the time, and no one fault "
                         "explains much of the rest",
                         kt_evidence_percent(evidence, account->part_ns[KT_PART_MULTIPLYING]).text);
    } else {
        explain_running(evidence, diagnosis);
    }
    return true;
}

const struct kt_cause kt_unknown_cause = {.name = "unknown", .judge = judge};
