/* Where each kernel's warps were stalled, and why, from --stalls. */
#include "analyze/samples/stalls.h"

#include "analyze/program/ranking.h"
#include "analyze/report.h"
#include "base/demangle.h"

enum {
    ROWS_FOR_PEOPLE = 10, /* of each kernel; the rest are summed */
    REASONS_FOR_PEOPLE = 2
};

static const struct kt_column columns[] = {
    {"kernel", "kernel"},     {"source", "source"},  {"address", "address"},
    {"twin_address", "twin"}, {"range", "range"},    {"samples", "samples"},
    {"percent", "share%"},    {"reason", NULL},      {"reason_samples", NULL},
    {"reasons", "reasons"},   {"with_probes", NULL}, {"file", NULL},
    {"line", NULL},
};

struct state {
    struct kt_ranking ranking;
    kt_stall_groups groups;
    struct kt_map first_group; /* by kernel */
    struct kt_buffer text;
    size_t twins;
};

static const char *text_or_null(const char *text)
{
    return *text ? text : NULL;
}

static void add_reasons(struct kt_report_run *run, const struct kt_stall_group *group)
{
    struct state *state = run->state;
    uint64_t samples;
    kt_table_add_text(&run->table, kt_stall_group_main_reason(group, &samples));
    kt_table_add_count(&run->table, (int64_t)samples);
    state->text.size = 0;
    size_t most = run->options.uncovered_rows ? REASONS_FOR_PEOPLE : KT_STALL_REASONS;
    kt_stall_group_list_reasons(group, most, &state->text);
    kt_table_add_text(&run->table, kt_buffer_text(&state->text));
}

static void add_row(struct kt_report_run *run, const char *kernel,
                    const struct kt_stall_group *group, uint64_t all_samples)
{
    struct kt_table *table = &run->table;
    struct kt_label address = {""};
    if (group->address != KT_NONE)
        address = kt_text_label("0x%x", group->address);
    struct kt_label place = kt_stall_group_place(group);
    kt_table_add_text(table, kernel);
    kt_table_add_text(table, group->line ? place.text : NULL);
    kt_table_add_text(table, group->sums.is_of_twin ? NULL : text_or_null(address.text));
    kt_table_add_text(table, group->sums.is_of_twin ? text_or_null(address.text) : NULL);
    kt_table_add_text(table, text_or_null(group->range));
    kt_table_add_count(table, (int64_t)group->sums.samples);
    kt_table_add_real(table, kt_percent((double)group->sums.samples, (double)all_samples), 1);
    add_reasons(run, group);
    kt_table_add_count(table, group->sums.is_of_twin);
    kt_table_add_text(table, text_or_null(group->file));
    kt_table_add_index(table, group->line ? group->line : KT_NONE);
}

static void add_rest(struct kt_report_run *run, const char *kernel,
                     const struct kt_stall_group *groups, size_t count, uint64_t all_samples)
{
    struct kt_label name = kt_text_label("(%s more)", kt_text_count(count).text);
    struct kt_stall_group rest = {.file = "", .address = KT_NONE, .range = name.text, .reason = ""};
    rest.sums.is_of_twin = groups->sums.is_of_twin;
    for (size_t i = 0; i < count; i++) {
        rest.sums.samples += groups[i].sums.samples;
        for (enum kt_stall_reason reason = 0; reason < KT_STALL_REASONS; reason++)
            rest.sums.by_reason[reason] += groups[i].sums.by_reason[reason];
    }
    add_row(run, kernel, &rest, all_samples);
}

/* Adds the groups of the function that starts at `first`, and returns how many it has. */
static size_t add_function(struct kt_report_run *run, const char *name, size_t first)
{
    struct state *state = run->state;
    const struct kt_stall_group *groups = &state->groups.items[first];
    size_t count = 0;
    uint64_t samples = 0;
    for (; first + count < state->groups.count; count++) {
        if (groups[count].kernel != groups->kernel || groups[count].function != groups->function)
            break;
        samples += groups[count].sums.samples;
    }
    size_t shown = count;
    if (run->options.uncovered_rows && count > ROWS_FOR_PEOPLE + 1)
        shown = ROWS_FOR_PEOPLE;
    for (size_t i = 0; i < shown; i++)
        add_row(run, name, &groups[i], samples);
    if (shown < count)
        add_rest(run, name, groups + shown, count - shown, samples);
    state->twins += groups->sums.is_of_twin;
    return count;
}

static bool add_functions_without_kernel(struct kt_report_run *run)
{
    struct state *state = run->state;
    size_t next = kt_map_get(&state->first_group, KT_NONE);
    while (next < state->groups.count) {
        char *name = kt_demangle_short(state->groups.items[next].function);
        if (!name)
            return false;
        char *marked = kt_text_format("%s (kernel unknown)", name);
        free(name);
        if (!marked)
            return false;
        next += add_function(run, marked, next);
        free(marked);
    }
    return true;
}

static void write_note(struct kt_buffer *note, const struct kt_samples *samples, size_t twins)
{
    if (twins)
        kt_buffer_printf(note,
                         "%s kernel%s had probes whenever sampled, so the stalls include the "
                         "probes' and addresses are the twin's; --per-shape leaves launches "
                         "without probes. ",
                         kt_text_count(twins).text, kt_text_plural(twins));
    if (samples->dropped_stalls)
        kt_buffer_printf(note, "The GPU dropped %s samples.%s",
                         kt_text_count(samples->dropped_stalls).text,
                         samples->unplaced_stalls ? " " : "");
    if (samples->unplaced_stalls)
        kt_buffer_printf(note, "%s samples are of no known instruction.",
                         kt_text_count(samples->unplaced_stalls).text);
}

static bool finish(struct kt_report_run *run)
{
    struct state *state = run->state;
    unsigned by = run->options.stalls_by ? run->options.stalls_by : KT_STALLS_BY_LINE;
    if (!kt_stalls_group(&state->groups, run->trace, by))
        return false;
    if (state->groups.count && !kt_ranking_build(&state->ranking, run->trace))
        return false;
    for (size_t i = state->groups.count; i-- > 0;)
        if (!kt_map_set(&state->first_group, state->groups.items[i].kernel, (uint32_t)i))
            return false;
    kt_array_each (row, &state->ranking.order) {
        size_t next = kt_map_get(&state->first_group, *row);
        while (next < state->groups.count && state->groups.items[next].kernel == *row)
            next += add_function(run, state->ranking.rows.items[*row].name, next);
    }
    if (!run->trace->kernel_pattern && !add_functions_without_kernel(run))
        return false;
    if (run->trace->filter && state->groups.count)
        kt_buffer_printf(&run->note, "Of the filters, only --kernel applies to stalls. ");
    write_note(&run->note, &run->trace->samples, state->twins);
    return !state->text.failed;
}

static void release(void *opaque)
{
    struct state *state = opaque;
    kt_ranking_free(&state->ranking);
    kt_array_free(&state->groups);
    kt_map_free(&state->first_group);
    kt_buffer_free(&state->text);
}

const struct kt_report kt_stalls_report = {
    .name = "stalls",
    .title = "Stall reasons",
    .why_empty = "no stalls of these kernels were sampled; `ktrace capture --stalls` does that",
    .columns = columns,
    .column_count = KT_COUNT(columns),
    .takes = KT_REPORT_TAKES_BY,
    .state_size = sizeof(struct state),
    .finish = finish,
    .release = release,
};
