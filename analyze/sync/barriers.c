#include "analyze/sync/barriers.h"

#include "analyze/sync/meetings.h"

#include <math.h>

static struct kt_barrier_row *find_row(struct kt_barriers *barriers, const struct kt_launch *launch,
                                       uint32_t site)
{
    uint64_t key = (uint64_t)launch->kernel << 32 | site << 2 | launch->unit;
    uint32_t at = kt_map_get(&barriers->index, key);
    if (at == KT_NONE) {
        at = (uint32_t)barriers->rows.count;
        struct kt_barrier_row row = {
            .kernel = launch->kernel, .site = site, .rate.unit = launch->unit};
        if (!kt_array_push(&barriers->rows, row) || !kt_map_set(&barriers->index, key, at))
            return NULL;
    }
    return &barriers->rows.items[at];
}

static bool add_meeting(void *barriers, const struct kt_loaded_launch *loaded,
                        const struct kt_meeting *meeting)
{
    if (meeting->last > meeting->first_leave)
        return true;
    const struct kt_warp *warp = meeting->last_warp;
    struct kt_barrier_row *row = find_row(barriers, loaded->launch, meeting->last_span->site);
    if (!row)
        return false;
    uint64_t spread = (uint64_t)llrint(meeting->last - meeting->first);
    kt_rate_add(&row->rate, loaded->events, warp->clock, warp->start, warp->end);
    if (warp->index < KT_MAX_BLOCK_WARPS && meeting->last > meeting->before_last)
        row->times_last[warp->index]++;
    row->lead_ticks += meeting->last - meeting->before_last;
    if (kt_span_ticks(meeting->last_span) < spread)
        row->held_ticks += meeting->last * meeting->warps - meeting->arrivals;
    if (!row->spread.count || spread > row->spread.max)
        row->widest = kt_instance_of(loaded, meeting->first_warp, meeting->first_span);
    return kt_distribution_add(&row->spread, spread);
}

bool kt_barriers_add(void *barriers, const struct kt_loaded_launch *loaded)
{
    return kt_walk_meetings(loaded, ((struct kt_barriers *)barriers)->waits, add_meeting, barriers);
}

static int compare_rows(const void *left, const void *right)
{
    const struct kt_barrier_row *a = left, *b = right;
    if (a->kernel != b->kernel)
        return KT_COMPARE(a->kernel, b->kernel);
    return a->held_ticks != b->held_ticks ? KT_COMPARE(b->held_ticks, a->held_ticks)
                                          : KT_COMPARE(a->site, b->site);
}

void kt_barriers_finish(struct kt_barriers *barriers)
{
    kt_array_each (row, &barriers->rows)
        kt_distribution_sort(&row->spread);
    kt_array_sort(&barriers->rows, compare_rows);
    kt_map_free(&barriers->index);
}

uint32_t kt_barrier_last_warp(const struct kt_barrier_row *row)
{
    uint32_t most = 0;
    for (uint32_t warp = 1; warp < KT_MAX_BLOCK_WARPS; warp++)
        if (row->times_last[warp] > row->times_last[most])
            most = warp;
    return row->times_last[most] ? most : KT_NONE;
}

void kt_barriers_free(struct kt_barriers *barriers)
{
    kt_array_each (row, &barriers->rows)
        kt_distribution_free(&row->spread);
    kt_array_free(&barriers->rows);
    kt_map_free(&barriers->index);
}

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

static void add_row(struct kt_table *table, const struct kt_trace *trace,
                    const struct kt_barrier_row *row)
{
    uint32_t warp = kt_barrier_last_warp(row);
    double count = (double)row->spread.count;
    kt_table_add_text(table, trace->kernels.items[row->kernel].name);
    kt_table_add_text(table, trace->sites.items[row->site].name);
    kt_table_add_count(table, (int64_t)row->spread.count);
    kt_table_add_index(table, warp);
    kt_table_add_real(table,
                      warp == KT_NONE ? NAN : kt_percent((double)row->times_last[warp], count), 1);
    kt_table_add_time(table, &row->rate, row->lead_ticks / count);
    kt_table_add_time(table, &row->rate, (double)kt_distribution_percentile(&row->spread, 50));
    kt_table_add_time(table, &row->rate, (double)row->spread.max);
    kt_table_add_time(table, &row->rate, row->held_ticks);
    kt_table_add_place(table, trace, row->site);
}

bool kt_barrier_table(const struct kt_trace *trace, const bool *waits, struct kt_table *table,
                      struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    struct kt_barriers barriers = {.waits = waits};
    bool made = kt_walk_launches(trace, kt_barriers_add, &barriers, error);
    kt_barriers_finish(&barriers);
    kt_array_each (row, &barriers.rows)
        add_row(table, trace, row);
    kt_barriers_free(&barriers);
    return made && kt_table_check(table, error);
}
