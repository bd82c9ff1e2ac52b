#include "analyze/why/verdict.h"

#include "analyze/program/idle.h"

#include <ctype.h>
#include <math.h>

enum {
    MOST_MEASURED = 4 /* units that a sentence names */
};

/* Smaller parts of an account are summed up. */
static const double least_share = 0.01;

static void add_sentence(struct kt_buffer *text, const char *words)
{
    if (*words)
        kt_buffer_printf(text, "%s%c%s.", text->size ? " " : "", toupper((unsigned char)*words),
                         words + 1);
}

void kt_verdict_program(struct kt_buffer *text, const struct kt_why *why,
                        const struct kt_trace *trace)
{
    size_t kernels = why->ranking.rows.count;
    if (why->ranking.gpu_ns <= 0) {
        kt_buffer_printf(text, "The trace has %s kernel%s, and the length of no launch.",
                         kt_text_count(kernels).text, kt_text_plural(kernels));
        return;
    }
    double vendor_ns = 0;
    kt_array_each (row, &why->ranking.rows)
        if (row->traced == KT_TRACED_VENDOR && !isnan(row->gpu_ns))
            vendor_ns += row->gpu_ns;
    kt_buffer_printf(text, "%s kernel%s took %s of GPU time", kt_text_count(kernels).text,
                     kt_text_plural(kernels), kt_text_duration(why->ranking.gpu_ns).text);
    if (!why->ranking.runs.count)
        kt_buffer_printf(text, " in the launches that were recorded");
    if (vendor_ns > 0)
        kt_buffer_printf(text, ", %s of it in vendor libraries",
                         kt_share_show(vendor_ns, why->ranking.gpu_ns).text);
    kt_buffer_printf(text, ".");

    kt_gpu_usages usages = {0};
    struct kt_buffer idle = {0};
    text->failed |= !kt_idle_measure(&usages, trace);
    kt_idle_describe(&usages, &idle);
    add_sentence(text, kt_buffer_text(&idle));
    bool waits_for_host = kt_idle_waits_for_host(&usages);
    if (waits_for_host)
        add_sentence(
            text,
            "so faster kernels may gain little: launch fewer and larger ones, or use CUDA graphs");
    if (waits_for_host || (idle.size && trace->launches.count))
        add_sentence(text, "some idle time may be ktrace's doing");
    kt_buffer_free(&idle);
    kt_array_free(&usages);
}

void kt_verdict_share(struct kt_buffer *text, const struct kt_why *why,
                      const struct kt_ranked_kernel *kernel)
{
    if (isnan(kernel->gpu_ns))
        return;
    kt_buffer_printf(text, "%s, %s in %s launch%s",
                     kt_share_show(kernel->gpu_ns, why->ranking.gpu_ns).text,
                     kt_text_duration(kernel->gpu_ns).text, kt_text_count(kernel->timed).text,
                     kernel->timed == 1 ? "" : "es");
}

void kt_verdict_claim(struct kt_buffer *text, struct kt_diagnosis *diagnosis)
{
    kt_buffer_printf(text, "%s", diagnosis->cause->name);
    if (diagnosis->where.size)
        kt_buffer_printf(text, " at %s", kt_buffer_text(&diagnosis->where));
    if (diagnosis->gain > 0)
        kt_buffer_printf(text, ", up to %.0f%% to gain", 100 * diagnosis->gain);
}

void kt_verdict_grounds(struct kt_buffer *text, struct kt_diagnosis *diagnosis)
{
    kt_buffer_printf(text, "%s.", kt_buffer_text(&diagnosis->evidence));
    add_sentence(text, kt_buffer_text(&diagnosis->advice));
}

static void describe_parts(struct kt_buffer *text, const struct kt_account *account)
{
    enum kt_part order[KT_PARTS];
    kt_account_order(account, order);
    double rest = 0;
    for (size_t i = 0; i < KT_PARTS; i++) {
        double share = kt_account_share(account, order[i]);
        if (share < least_share)
            rest += share;
        else
            kt_buffer_printf(text, "%s %s %.1f%%", i ? "," : "", kt_part_name(order[i]),
                             100 * share);
    }
    if (rest >= least_share / 20)
        kt_buffer_printf(text, ", the rest %.1f%%", 100 * rest);
    kt_buffer_printf(text, ".");
}

void kt_verdict_account_title(struct kt_buffer *text, const struct kt_explanation *explanation)
{
    const struct kt_evidence *evidence = &explanation->evidence;
    kt_buffer_printf(text, "%s %u",
                     evidence->account.is_whole ? "Launch" : "The recorded blocks of launch",
                     kt_evidence_launch_number(evidence));
    if (evidence->shapes > 1)
        kt_buffer_printf(text, " (one of %u shapes)", evidence->shapes);
    kt_buffer_printf(text, ", %s", kt_text_duration(evidence->account.total_ns).text);
}

void kt_verdict_overhead(struct kt_buffer *text, const struct kt_explanation *explanation)
{
    double percent = explanation->evidence.overhead_percent;
    if (isnan(percent))
        return;
    kt_buffer_printf(text, "%sProbes cost it %.0f%%", text->size ? " " : "", fmax(percent, 0));
    if (kt_explanation_is_doubtful(explanation))
        kt_buffer_printf(text, ", so these figures are rough");
    kt_buffer_printf(text, ".");
}

void kt_verdict_account(struct kt_buffer *text, const struct kt_explanation *explanation)
{
    if (!kt_evidence_has_account(&explanation->evidence))
        return;
    kt_verdict_account_title(text, explanation);
    kt_buffer_printf(text, ":");
    describe_parts(text, &explanation->evidence.account);
    kt_verdict_overhead(text, explanation);
}

static void describe_counted(struct kt_buffer *text, const struct kt_evidence *evidence)
{
    static const char *const names[KT_UNITS] = {
        [KT_UNIT_ISSUE] = "instructions",  [KT_UNIT_GLOBAL] = "global memory",
        [KT_UNIT_BANKS] = "shared memory", [KT_UNIT_LOCAL] = "local memory",
        [KT_UNIT_ATOMIC] = "atomics",
    };
    const struct kt_demand *demand = &evidence->demand;
    if (demand->run_cycles <= 0)
        return;
    size_t counted = (size_t)(evidence->counted - evidence->trace->launches.items);
    kt_buffer_printf(text, "%sA run takes %s. At peak rates, the counts of launch %zu would take",
                     text->size ? " " : "", kt_text_duration(demand->run_ns).text,
                     kt_launch_number(evidence->trace, counted));
    const char *separator = "";
    for (enum kt_unit unit = 0; unit < KT_UNITS; unit++) {
        if (demand->cycles[unit] <= 0)
            continue;
        kt_buffer_printf(text, "%s %.0f%% of that for %s", separator,
                         100 * kt_demand_load(demand, unit), names[unit]);
        separator = ",";
    }
    kt_buffer_printf(text, ".");
}

static void describe_measured(struct kt_buffer *text, const struct kt_evidence *evidence)
{
    struct kt_loads loads = kt_loads_of(evidence);
    size_t shown = 0;
    for (size_t i = 0; i < loads.count && shown < MOST_MEASURED; i++) {
        const struct kt_load *load = &loads.items[i];
        if (load->is_measured && (!shown || load->share >= least_share))
            kt_buffer_printf(text, "%s %s %.0f%%",
                             shown++ ? "," : "Of their peaks, by the counters:", load->unit,
                             100 * load->share);
    }
    if (shown)
        kt_buffer_printf(text, ".");
}

void kt_verdict_loads(struct kt_buffer *text, const struct kt_explanation *explanation)
{
    describe_measured(text, &explanation->evidence);
    describe_counted(text, &explanation->evidence);
}
