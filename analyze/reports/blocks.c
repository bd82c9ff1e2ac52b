/* Where and when each block ran, and whether it straggled. */
#include "analyze/report.h"
#include "analyze/schedule/schedule.h"

#include <math.h>

static const struct kt_column columns[] = {
    {"kernel", "kernel"},
    {"launch", "launch"},
    {"block", "block"},
    {"sm", "sm"},
    {"start_ns", "start ns"},
    {"end_ns", "end ns"},
    KT_TIME_COLUMNS("duration", "duration"),
    {"times_median", "x median"},
    {"last_warp", "last warp"},
    {"straggler", "straggler"},
};

static void add_row(struct kt_report_run *run, const struct kt_loaded_launch *loaded,
                    const struct kt_schedule_block *block)
{
    struct kt_table *table = &run->table;
    const struct kt_schedule *schedule = run->state;
    const struct kt_warp *last = &loaded->events->warps.items[block->last_warp];
    const char *straggles = block->is_straggler ? "yes" : "no";
    kt_table_add_launch(table, loaded);
    kt_table_add_index(table, block->block);
    kt_table_add_index(table, block->sm);
    kt_table_add_ns(table, loaded->launch->unit, block->start_ns);
    kt_table_add_ns(table, loaded->launch->unit, block->end_ns);
    kt_table_add_time(table, &schedule->rate, block->is_clipped ? NAN : block->ticks);
    kt_table_add_real(table, schedule->is_clipped ? NAN : block->ticks / schedule->median_ticks, 2);
    kt_table_add_index(table, block->is_clipped ? KT_NONE : last->index);
    kt_table_add_text(table, schedule->is_clipped ? NULL : straggles);
    kt_report_link(run, KT_NONE, kt_instance_of(loaded, last, NULL));
}

static bool add_launch(struct kt_report_run *run, const struct kt_loaded_launch *loaded)
{
    struct kt_schedule *schedule = run->state;
    if (!kt_schedule_build(schedule, loaded))
        return false;
    kt_array_each (block, &schedule->blocks)
        add_row(run, loaded, block);
    return true;
}

static void release(void *state)
{
    kt_schedule_free(state);
}

const struct kt_report kt_blocks_report = {
    .name = "blocks",
    .title = "Blocks",
    .why_empty = "the trace does not say which block a warp is of",
    .columns = columns,
    .column_count = KT_COUNT(columns),
    .state_size = sizeof(struct kt_schedule),
    .add_launch = add_launch,
    .release = release,
};
