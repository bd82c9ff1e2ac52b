#include "analyze/ranges/outliers.h"

enum {
    OUTLIER_FACTOR = 5
};

struct kt_outliers kt_outliers_of(const struct kt_stats_row *row)
{
    struct kt_outliers outliers = {.row = row,
                                   .median = kt_distribution_percentile(&row->ticks, 50)};
    kt_array_each (tally, &row->ticks.tallies) {
        /* A median of 0 only says that the clock is too coarse for this range. */
        if (outliers.median && tally->value > OUTLIER_FACTOR * outliers.median) {
            outliers.count += tally->count;
            outliers.excess_ticks += tally->count * (tally->value - outliers.median);
        }
    }
    return outliers;
}

static const struct kt_column columns[] = {
    {"kernel", "kernel"},
    {"name", "name"},
    {"count", "count"},
    {"outliers", "outliers"},
    {"excess_percent", "excess%"},
    KT_TIME_COLUMNS("p50", "median"),
    KT_TIME_COLUMNS("max", "longest"),
    {"launch", "launch"},
    {"block", "block"},
    {"warp", "warp"},
    {"source", "source"},
};

static void add_row(struct kt_table *table, const struct kt_trace *trace,
                    struct kt_outliers outliers)
{
    const struct kt_stats_row *row = outliers.row;
    struct kt_rate rate = kt_stats_rate(row);
    kt_table_add_text(table, trace->kernels.items[row->kernel].name);
    kt_table_add_text(table, trace->sites.items[row->site].name);
    kt_table_add_count(table, (int64_t)row->ticks.count);
    kt_table_add_count(table, (int64_t)outliers.count);
    kt_table_add_real(table, kt_percent((double)outliers.excess_ticks, (double)row->ticks.total),
                      1);
    kt_table_add_time(table, &rate, (double)outliers.median);
    kt_table_add_time(table, &rate, (double)row->ticks.max);
    kt_table_add_count(table, (int64_t)kt_launch_number(trace, row->longest.launch));
    kt_table_add_index(table, row->longest_block);
    kt_table_add_index(table, row->longest_warp);
    kt_table_add_place(table, trace, row->site);
}

bool kt_outlier_table(const struct kt_trace *trace, const bool *chosen, struct kt_table *table,
                      struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    struct kt_stats stats = {.options.chosen = chosen};
    bool made = kt_stats_of_trace(&stats, trace, error);
    kt_array_each (row, &stats.rows) {
        struct kt_outliers outliers = kt_outliers_of(row);
        if (outliers.count && trace->sites.items[row->site].kind == KT_SITE_RANGE)
            add_row(table, trace, outliers);
    }
    kt_stats_free(&stats);
    return made && kt_table_check(table, error);
}
