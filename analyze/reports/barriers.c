/* Which warp arrives last at each barrier, and what that costs the others. */
#include "analyze/sync/barriers.h"
#include "analyze/report.h"

#include <math.h>

static const struct kt_column columns[] = {
    {"kernel", "kernel"},
    {"name", "name"},
    {"count", "count"},
    {"last_warp", "last warp"},
    {"last_percent", "last%"},
    KT_TIME_COLUMNS("mean_late", "late by"),
    KT_TIME_COLUMNS("p50_spread", "spread p50"),
    KT_TIME_COLUMNS("max_spread", "max"),
    KT_TIME_COLUMNS("held", "others held"),
    {"source", "source"},
};

static bool add_launch(struct kt_report_run *run, const struct kt_loaded_launch *loaded)
{
    return kt_barriers_add(run->state, loaded, run->waits);
}

static void add_row(struct kt_report_run *run, const struct kt_barrier_row *row)
{
    struct kt_table *table = &run->table;
    uint32_t warp = kt_barrier_last_warp(row);
    double count = (double)row->spread.count;
    double times_last = warp == KT_NONE ? NAN : (double)row->times_last[warp];
    kt_table_add_text(table, run->trace->kernels.items[row->kernel].name);
    kt_table_add_text(table, run->trace->sites.items[row->site].name);
    kt_table_add_count(table, (int64_t)row->spread.count);
    kt_table_add_index(table, warp);
    kt_table_add_real(table, kt_percent(times_last, count), 1);
    kt_table_add_time(table, &row->rate, row->lead_ticks / count);
    kt_table_add_time(table, &row->rate, (double)kt_distribution_percentile(&row->spread, 50));
    kt_table_add_time(table, &row->rate, (double)row->spread.max);
    kt_table_add_time(table, &row->rate, row->held_ticks);
    kt_table_add_place(table, run->trace, row->site);
    kt_report_link(run, row->site, row->widest);
}

static bool finish(struct kt_report_run *run)
{
    struct kt_barriers *barriers = run->state;
    kt_barriers_finish(barriers);
    kt_array_each (row, &barriers->rows)
        add_row(run, row);
    return true;
}

static void release(void *state)
{
    kt_barriers_free(state);
}

const struct kt_report kt_barriers_report = {
    .name = "barriers",
    .title = "Barriers",
    .why_empty = "no two warps of a block meet in a wait that is measured in full; --wait names "
                 "further waits",
    .columns = columns,
    .column_count = KT_COUNT(columns),
    .state_size = sizeof(struct kt_barriers),
    .add_launch = add_launch,
    .finish = finish,
    .release = release,
};
