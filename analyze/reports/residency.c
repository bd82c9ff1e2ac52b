/* A row for each stretch of time in which an SM holds the same number of blocks. */
#include "analyze/report.h"
#include "analyze/schedule/schedule.h"

struct residency {
    struct kt_schedule schedule;
    kt_schedule_steps steps; /* of the SM at hand */
};

static const struct kt_column columns[] = {
    {"kernel", "kernel"},     {"launch", "launch"}, {"sm", "sm"},
    {"start_ns", "start ns"}, {"end_ns", "end ns"}, {"blocks", "traced blocks"},
};

static bool add_launch(struct kt_report_run *run, const struct kt_loaded_launch *loaded)
{
    struct kt_table *table = &run->table;
    struct residency *residency = run->state;
    enum kt_tick_unit unit = loaded->launch->unit;
    if (unit == KT_TICKS_CYCLES_ONLY)
        return true;
    if (!kt_schedule_build(&residency->schedule, loaded))
        return false;
    kt_array_each (sm, &residency->schedule.sms) {
        if (!kt_schedule_steps_of(&residency->schedule, sm, &residency->steps))
            return false;
        const struct kt_schedule_step *steps = residency->steps.items;
        for (size_t i = 0; i + 1 < residency->steps.count; i++) {
            kt_table_add_launch(table, loaded);
            kt_table_add_index(table, sm->sm);
            kt_table_add_ns(table, unit, steps[i].ns);
            kt_table_add_ns(table, unit, steps[i + 1].ns);
            kt_table_add_count(table, steps[i].count);
        }
    }
    return true;
}

static void release(void *state)
{
    struct residency *residency = state;
    kt_schedule_free(&residency->schedule);
    kt_array_free(&residency->steps);
}

const struct kt_report kt_residency_report = {
    .name = "residency",
    .title = "Blocks resident on each SM",
    .why_empty = "the trace does not say where and when blocks ran",
    .columns = columns,
    .column_count = KT_COUNT(columns),
    .state_size = sizeof(struct residency),
    .add_launch = add_launch,
    .release = release,
};
