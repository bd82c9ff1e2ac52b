/* Each kernel's mean use of the GPU's units over its runs, from --counters. */
#include "analyze/samples/counters.h"

#include "analyze/report.h"

/* The kernel is not first, so that all are in one table. The units are in the order of kt_metric.
 */
static const struct kt_column columns[] = {
    {"gpu_percent", "GPU%"},       {"kernel", "kernel"},           {"sm_active_percent", "SMs%"},
    {"tensor_percent", "tensor%"}, {"dram_read_percent", "read%"}, {"dram_write_percent", "write%"},
    {"l2_percent", "L2%"},         {"issue_percent", "issue%"},    {"l1_percent", "L1%"},
    {"alu_percent", "ALU%"},       {"fma_percent", "FMA%"},        {"samples", "samples"},
    {"shared_samples", "shared"},  {"sampled_ns", NULL},           {"alignment_ns", NULL},
};

struct state {
    struct kt_ranking ranking;
    KT_ARRAY(struct kt_counter_use) uses;
};

static void add_row(struct kt_table *table, const struct state *state, uint32_t row)
{
    const struct kt_ranked_kernel *kernel = &state->ranking.rows.items[row];
    const struct kt_counter_use *use = &state->uses.items[row];
    kt_table_add_real(table, kt_percent(kernel->gpu_ns, state->ranking.gpu_ns), 1);
    kt_table_add_text(table, kernel->name);
    for (enum kt_metric metric = 0; metric < KT_METRICS; metric++)
        kt_table_add_real(table, use->percent[metric], 1);
    kt_table_add_count(table, (int64_t)use->samples);
    kt_table_add_count(table, (int64_t)use->shared_samples);
    kt_table_add_rounded(table, use->sampled_ns);
    kt_table_add_count(table, use->samples ? use->alignment_ns : KT_UNKNOWN);
}

static void write_note(struct kt_buffer *note, const struct kt_samples *samples, size_t unsampled)
{
    uint64_t unaligned = 0;
    int64_t error_ns = 0;
    kt_array_each (window, &samples->windows) {
        error_ns = KT_MAX(error_ns, window->alignment_ns);
        if (window->alignment_ns < 0)
            unaligned += window->count;
    }
    kt_buffer_printf(note, "Shares are of each unit's peak; read and write are of DRAM. Shared "
                           "samples, in which other work ran too, do not count.");
    if (unaligned < samples->counters.count)
        kt_buffer_printf(note, " Samples are aligned to about %s at worst.",
                         kt_text_duration((double)error_ns).text);
    if (unaligned)
        kt_buffer_printf(note, " %s of %s samples could not be aligned, and count for no kernel.",
                         kt_text_count(unaligned).text,
                         kt_text_count(samples->counters.count).text);
    if (unsampled)
        kt_buffer_printf(note, " %s kernel%s ran in no sample.", kt_text_count(unsampled).text,
                         kt_text_plural(unsampled));
}

static bool finish(struct kt_report_run *run)
{
    struct state *state = run->state;
    if (!run->trace->samples.windows.count)
        return true;
    if (!kt_ranking_build(&state->ranking, run->trace))
        return false;
    if (!kt_array_resize(&state->uses, state->ranking.rows.count))
        return false;
    if (!kt_counter_use_of_all(state->uses.items, run->trace, &state->ranking))
        return false;
    size_t unsampled = 0;
    kt_array_each (row, &state->ranking.order) {
        const struct kt_counter_use *use = &state->uses.items[*row];
        if (use->samples || use->shared_samples)
            add_row(&run->table, state, *row);
        else
            unsampled++;
    }
    if (run->trace->filter)
        kt_buffer_printf(&run->note, "Of the filters, only --kernel applies to counters. ");
    write_note(&run->note, &run->trace->samples, unsampled);
    return true;
}

static void release(void *opaque)
{
    struct state *state = opaque;
    kt_ranking_free(&state->ranking);
    kt_array_free(&state->uses);
}

const struct kt_report kt_counters_report = {
    .name = "counters",
    .title = "Use of the GPU's units",
    .why_empty = "no kernel ran while counters were sampled; `ktrace capture --counters` does that",
    .columns = columns,
    .column_count = KT_COUNT(columns),
    .state_size = sizeof(struct state),
    .finish = finish,
    .release = release,
};
