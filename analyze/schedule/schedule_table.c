#include "analyze/schedule/schedule.h"
#include "analyze/walk.h"

#include <math.h>

struct writer {
    struct kt_table *table;
    struct kt_loaded_launch loaded;
    struct kt_schedule grid;
    bool (*add_rows)(const struct writer *writer);
};

static void begin_row(const struct writer *writer)
{
    const struct kt_loaded_launch *loaded = &writer->loaded;
    size_t launch = kt_instance_of(loaded, NULL, NULL).launch;
    kt_table_add_text(writer->table, loaded->trace->kernels.items[loaded->launch->kernel].name);
    kt_table_add_count(writer->table, (int64_t)kt_launch_number(loaded->trace, launch));
}

static void add_ns(const struct writer *writer, double ns)
{
    kt_table_add_rounded(writer->table, writer->grid.rate.unit == KT_TICKS_CYCLES_ONLY ? NAN
                                        : ns < 0                                       ? 0
                                                                                       : ns);
}

static const struct kt_column launch_columns[] = {
    {"kernel", "kernel"},
    {"launch", "launch"},
    {"duration_ns", "ns"},
    {"grid_blocks", NULL},
    {"blocks", "blocks"},
    {"sms", "SMs"},
    {"gpu_sms", NULL},
    {"peak_blocks_per_sm", "per SM"},
    {"waves", "waves"},
    {"last_wave_blocks", NULL},
    {"last_wave_sms", "last wave"},
    {"tail_ns", NULL},
    {"tail_percent", "tail%"},
    {"idle_percent", "idle%"},
    KT_TIME_COLUMNS("p50_block", "block p50"),
    KT_TIME_COLUMNS("max_block", "max"),
    {"slowest_block", NULL},
    {"stragglers", "stragglers"},
};

static bool add_launch_row(const struct writer *writer)
{
    struct kt_table *table = writer->table;
    const struct kt_schedule *grid = &writer->grid;
    bool whole = grid->is_whole, any = grid->blocks.count, timed = any && !grid->is_clipped;
    begin_row(writer);
    add_ns(writer, (double)writer->loaded.launch->duration_ns);
    kt_table_add_count(table, grid->grid_blocks ? (int64_t)grid->grid_blocks : KT_UNKNOWN);
    kt_table_add_count(table, any ? (int64_t)grid->blocks.count : KT_UNKNOWN);
    kt_table_add_count(table, grid->sms.count ? (int64_t)grid->sms.count : KT_UNKNOWN);
    kt_table_add_index(table, grid->sm_count ? grid->sm_count : KT_NONE);
    kt_table_add_index(table, whole ? grid->peak_blocks : KT_NONE);
    kt_table_add_real(table, whole ? grid->waves : NAN, 2);
    kt_table_add_index(table, whole ? grid->last_wave_blocks : KT_NONE);
    kt_table_add_index(table, whole ? grid->last_wave_sms : KT_NONE);
    add_ns(writer, whole ? grid->tail_ns : NAN);
    kt_table_add_real(table, whole ? kt_percent(grid->tail_ns, grid->end_ns - grid->start_ns) : NAN,
                      1);
    kt_table_add_real(table, whole ? 100 * grid->idle_share : NAN, 1);
    kt_table_add_time(table, &grid->rate, timed ? grid->median_ticks : NAN);
    kt_table_add_time(table, &grid->rate, timed ? grid->blocks.items[grid->slowest].ticks : NAN);
    kt_table_add_index(table, timed ? grid->blocks.items[grid->slowest].block : KT_NONE);
    kt_table_add_index(table, timed ? grid->stragglers : KT_NONE);
    return true;
}

static const struct kt_column sm_columns[] = {
    {"kernel", "kernel"},      {"launch", "launch"},     {"sm", "sm"},
    {"blocks", "blocks"},      {"peak_blocks", "peak"},  {"mean_blocks", "mean resident"},
    {"busy_percent", "busy%"}, {"start_ns", "start ns"}, {"end_ns", "end ns"},
};

static bool add_sm_rows(const struct writer *writer)
{
    const struct kt_schedule *grid = &writer->grid;
    double duration = grid->is_whole ? grid->end_ns - grid->start_ns : NAN;
    kt_array_each (sm, &grid->sms) {
        begin_row(writer);
        kt_table_add_index(writer->table, sm->sm);
        kt_table_add_index(writer->table, sm->block_count);
        kt_table_add_index(writer->table, grid->is_whole ? sm->peak_blocks : KT_NONE);
        kt_table_add_real(writer->table, sm->block_ns / duration, 2);
        kt_table_add_real(writer->table, kt_percent(sm->busy_ns, duration), 1);
        add_ns(writer, sm->start_ns);
        add_ns(writer, sm->end_ns);
    }
    return true;
}

static const struct kt_column block_columns[] = {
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

static bool add_block_rows(const struct writer *writer)
{
    const struct kt_schedule *grid = &writer->grid;
    kt_array_each (block, &grid->blocks) {
        const struct kt_warp *last = &writer->loaded.events->warps.items[block->last_warp];
        begin_row(writer);
        kt_table_add_index(writer->table, block->block);
        kt_table_add_index(writer->table, block->sm);
        add_ns(writer, block->start_ns);
        add_ns(writer, block->end_ns);
        kt_table_add_time(writer->table, &grid->rate, block->is_clipped ? NAN : block->ticks);
        kt_table_add_real(writer->table, grid->is_clipped ? NAN : block->ticks / grid->median_ticks,
                          2);
        kt_table_add_index(writer->table, block->is_clipped ? KT_NONE : last->index);
        kt_table_add_text(writer->table, grid->is_clipped      ? NULL
                                         : block->is_straggler ? "yes"
                                                               : "no");
    }
    return true;
}

static const struct kt_column residency_columns[] = {
    {"kernel", "kernel"},     {"launch", "launch"}, {"sm", "sm"},
    {"start_ns", "start ns"}, {"end_ns", "end ns"}, {"blocks", "traced blocks"},
};

static bool add_residency_rows(const struct writer *writer)
{
    if (writer->grid.rate.unit == KT_TICKS_CYCLES_ONLY)
        return true;
    kt_schedule_steps steps = {0};
    bool listed = true;
    kt_array_each (sm, &writer->grid.sms) {
        listed = listed && kt_schedule_steps_of(&writer->grid, sm, &steps);
        for (size_t i = 0; listed && i + 1 < steps.count; i++) {
            begin_row(writer);
            kt_table_add_index(writer->table, sm->sm);
            add_ns(writer, steps.items[i].ns);
            add_ns(writer, steps.items[i + 1].ns);
            kt_table_add_count(writer->table, steps.items[i].count);
        }
    }
    kt_array_free(&steps);
    return listed;
}

static bool add_launch(void *self, const struct kt_loaded_launch *loaded)
{
    struct writer *writer = self;
    struct kt_error no_memory;
    writer->loaded = *loaded;
    return kt_schedule_build(&writer->grid, loaded->trace, loaded->launch, loaded->events,
                             &no_memory) &&
           writer->add_rows(writer);
}

bool kt_schedule_table(const struct kt_trace *trace, enum kt_schedule_rows rows,
                       struct kt_table *table, struct kt_error *error)
{
    static const struct {
        const struct kt_column *columns;
        size_t column_count;
        bool (*add_rows)(const struct writer *writer);
    } kinds[] = {
        [KT_SCHEDULE_LAUNCHES] = {launch_columns, KT_COUNT(launch_columns), add_launch_row},
        [KT_SCHEDULE_SMS] = {sm_columns, KT_COUNT(sm_columns), add_sm_rows},
        [KT_SCHEDULE_BLOCKS] = {block_columns, KT_COUNT(block_columns), add_block_rows},
        [KT_SCHEDULE_RESIDENCY] = {residency_columns, KT_COUNT(residency_columns),
                                   add_residency_rows},
    };
    *table =
        (struct kt_table){.columns = kinds[rows].columns, .column_count = kinds[rows].column_count};
    struct writer writer = {.table = table, .add_rows = kinds[rows].add_rows};
    bool added = kt_walk_launches(trace, add_launch, &writer, error);
    kt_schedule_free(&writer.grid);
    return added && kt_table_check(table, error);
}
