#include "analyze/stats.h"

static struct kt_stats_row *find_row(struct kt_stats *stats, const struct kt_trace *trace,
                                     const struct kt_launch *launch, uint32_t site)
{
    uint64_t key =
        (uint64_t)launch->kernel << 32 | trace->sites.items[site].label << 2 | launch->unit;
    uint32_t at = kt_map_get(&stats->index, key);
    if (at == KT_NONE) {
        at = (uint32_t)stats->rows.count;
        struct kt_stats_row row = {.kernel = launch->kernel, .site = site, .unit = launch->unit};
        if (!kt_array_push(&stats->rows, row) || !kt_map_set(&stats->index, key, at))
            return NULL;
    }
    return &stats->rows.items[at];
}

static bool add_span(struct kt_stats_row *row, bool is_mark, const struct kt_events *events,
                     const struct kt_warp *warp, const struct kt_span *span)
{
    if (span->flags & KT_SPAN_UNMEASURED) {
        row->unmeasured++;
        return true;
    }
    if (is_mark)
        return kt_distribution_add(&row->ticks, kt_span_start(span) - warp->start);
    row->total_ns += kt_events_whole_ns(events, warp->clock, kt_span_end(span)) -
                     kt_events_whole_ns(events, warp->clock, kt_span_start(span));
    return kt_distribution_add(&row->ticks, kt_span_ticks(span));
}

bool kt_stats_add(struct kt_stats *stats, const struct kt_trace *trace,
                  const struct kt_launch *launch, const struct kt_events *events,
                  struct kt_error *error)
{
    kt_array_each (warp, &events->warps) {
        for (uint32_t i = 0; i < warp->span_count; i++) {
            const struct kt_span *span = &events->spans.items[warp->first_span + i];
            struct kt_stats_row *row = find_row(stats, trace, launch, span->site);
            if (!row || !add_span(row, trace->sites.items[span->site].kind == KT_SITE_MARK, events,
                                  warp, span))
                return kt_fail_memory(error);
        }
    }
    return true;
}

static int compare_rows(const void *left, const void *right)
{
    const struct kt_stats_row *a = left, *b = right;
    if (a->kernel != b->kernel)
        return KT_COMPARE(a->kernel, b->kernel);
    return a->total_ns != b->total_ns ? KT_COMPARE(b->total_ns, a->total_ns)
                                      : KT_COMPARE(a->site, b->site);
}

void kt_stats_finish(struct kt_stats *stats)
{
    kt_array_each (row, &stats->rows)
        kt_distribution_sort(&row->ticks);
    kt_array_sort(&stats->rows, compare_rows);
    kt_map_free(&stats->index);
}

bool kt_stats_of_trace(struct kt_stats *stats, const struct kt_trace *trace, struct kt_error *error)
{
    struct kt_events events = {0};
    bool added = true;
    for (size_t i = 0; added && i < trace->launches.count; i++)
        added = kt_trace_load(trace, i, &events, error) &&
                kt_stats_add(stats, trace, &trace->launches.items[i], &events, error);
    kt_events_free(&events);
    kt_stats_finish(stats);
    return added;
}

static const struct kt_column columns[] = {
    {"kernel", "kernel"},  {"name", "name"},         {"kind", "kind"},
    {"count", "count"},    {"total_ns", "total ns"}, {"total_cycles", "cycles"},
    {"min_cycles", "min"}, {"p50_cycles", "p50"},    {"p99_cycles", "p99"},
    {"max_cycles", "max"}, {"unmeasured", NULL},     {"kernel_lost_events", NULL},
    {"source", "source"},  {"symbol", NULL},
};

static void add_row(struct kt_table *table, const struct kt_trace *trace,
                    const struct kt_stats_row *row, uint64_t lost_events)
{
    const struct kt_site *site = &trace->sites.items[row->site];
    const struct kt_kernel *kernel = &trace->kernels.items[row->kernel];
    bool is_range = site->kind == KT_SITE_RANGE, has_cycles = is_range && row->unit != KT_TICKS_NS;
    kt_table_add_text(table, kernel->name);
    kt_table_add_text(table, site->name);
    kt_table_add_text(table, kt_site_kind_name(site->kind));
    kt_table_add_count(table, (int64_t)row->ticks.count);
    kt_table_add_count(table,
                       is_range && row->unit != KT_TICKS_CYCLES_ONLY ? row->total_ns : KT_UNKNOWN);
    kt_table_add_count(table, has_cycles ? (int64_t)row->ticks.total : KT_UNKNOWN);
    static const unsigned percents[] = {0, 50, 99, 100};
    for (size_t i = 0; i < KT_COUNT(percents); i++)
        kt_table_add_count(table,
                           has_cycles && row->ticks.count
                               ? (int64_t)kt_distribution_percentile(&row->ticks, percents[i])
                               : KT_UNKNOWN);
    kt_table_add_count(table, (int64_t)row->unmeasured);
    kt_table_add_count(table, (int64_t)lost_events);
    kt_table_add_text(table, *site->file ? kt_site_place(site).text : NULL);
    kt_table_add_text(table, kernel->symbol);
}

bool kt_stats_table(const struct kt_stats *stats, const struct kt_trace *trace,
                    struct kt_table *table, struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    uint64_t *lost_events = calloc(trace->kernels.count + 1, sizeof *lost_events);
    if (!lost_events)
        return kt_fail_memory(error);
    kt_array_each (launch, &trace->launches)
        lost_events[launch->kernel] += launch->lost_events;
    kt_array_each (row, &stats->rows)
        add_row(table, trace, row, lost_events[row->kernel]);
    free(lost_events);
    return kt_table_check(table, error);
}

void kt_stats_free(struct kt_stats *stats)
{
    kt_array_each (row, &stats->rows)
        kt_distribution_free(&row->ticks);
    kt_array_free(&stats->rows);
    kt_map_free(&stats->index);
}
