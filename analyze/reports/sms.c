/* What each SM ran in each launch, and how busy it was. */
#include "analyze/report.h"
#include "analyze/schedule/schedule.h"

#include <math.h>

static const struct kt_column columns[] = {
    {"kernel", "kernel"},      {"launch", "launch"},     {"sm", "sm"},
    {"blocks", "blocks"},      {"peak_blocks", "peak"},  {"mean_blocks", "mean resident"},
    {"busy_percent", "busy%"}, {"start_ns", "start ns"}, {"end_ns", "end ns"},
};

static bool add_launch(struct kt_report_run *run, const struct kt_loaded_launch *loaded)
{
    struct kt_table *table = &run->table;
    struct kt_schedule *schedule = run->state;
    if (!kt_schedule_build(schedule, loaded))
        return false;
    double duration = schedule->is_whole ? schedule->end_ns - schedule->start_ns : NAN;
    kt_array_each (sm, &schedule->sms) {
        kt_table_add_launch(table, loaded);
        kt_table_add_index(table, sm->sm);
        kt_table_add_index(table, sm->block_count);
        kt_table_add_index(table, schedule->is_whole ? sm->peak_blocks : KT_NONE);
        kt_table_add_real(table, sm->block_ns / duration, 2);
        kt_table_add_real(table, kt_percent(sm->busy_ns, duration), 1);
        kt_table_add_ns(table, loaded->launch->unit, sm->start_ns);
        kt_table_add_ns(table, loaded->launch->unit, sm->end_ns);
    }
    return true;
}

static void release(void *state)
{
    kt_schedule_free(state);
}

const struct kt_report kt_sms_report = {
    .name = "sms",
    .title = "SMs",
    .why_empty = "the trace does not say which SM ran a block",
    .columns = columns,
    .column_count = KT_COUNT(columns),
    .state_size = sizeof(struct kt_schedule),
    .add_launch = add_launch,
    .release = release,
};
