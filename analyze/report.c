#include "analyze/report.h"

static const struct kt_row_link no_link = {KT_NONE, {0, KT_NONE, KT_NONE}};

void kt_report_link(struct kt_report_run *run, uint32_t site, struct kt_instance instance)
{
    size_t rows = kt_table_rows(&run->table);
    if (!rows)
        return;
    while (run->links.count < rows) {
        if (!kt_array_push(&run->links, no_link)) {
            /* kt_table_check then reports it, as it does for a cell. */
            run->table.texts.failed = true;
            return;
        }
    }
    run->links.items[rows - 1] = (struct kt_row_link){site, instance};
}

struct kt_row_link kt_report_link_of(const struct kt_report_run *run, size_t row)
{
    return row < run->links.count ? run->links.items[row] : no_link;
}

bool kt_report_begin(struct kt_report_run *run, const struct kt_report *report,
                     const struct kt_trace *trace, const struct kt_report_options *options,
                     struct kt_error *error)
{
    *run = (struct kt_report_run){
        .report = report,
        .trace = trace,
        .options = *options,
        .table = {.columns = report->columns, .column_count = report->column_count},
    };
    run->waits = kt_waits_assign(trace, &options->wait_rules, error);
    if (!run->waits)
        return false;
    run->state = calloc(1, KT_MAX(report->state_size, 1));
    if (!run->state)
        return kt_fail_memory(error);
    if (report->last_launches_only) {
        run->is_last = kt_find_last_launches(trace);
        if (!run->is_last)
            return kt_fail_memory(error);
    }
    if (report->begin && !report->begin(run))
        return kt_fail_memory(error);
    return true;
}

bool kt_report_wants(const struct kt_report_run *run, size_t launch)
{
    if (!run->report->add_launch || kt_report_refused(run))
        return false;
    if (run->options.max_rows && kt_table_rows(&run->table) > run->options.max_rows)
        return false;
    return !run->is_last || run->is_last[launch];
}

bool kt_report_add(struct kt_report_run *run, const struct kt_loaded_launch *loaded,
                   struct kt_error *error)
{
    if (run->report->add_launch && !run->report->add_launch(run, loaded))
        return kt_fail_memory(error);
    return true;
}

static bool load_and_add(struct kt_report_run *run, size_t index, const struct kt_filter *filter,
                         struct kt_events *events, struct kt_error *error)
{
    struct kt_loaded_launch loaded = {run->trace, &run->trace->launches.items[index], events};
    if (!kt_trace_load(run->trace, index, events, error))
        return false;
    if (filter && !kt_filter_events(filter, run->trace, loaded.launch, events))
        return kt_fail_memory(error);
    return kt_report_add(run, &loaded, error);
}

bool kt_report_add_all(struct kt_report_run *run, const struct kt_filter *filter,
                       struct kt_error *error)
{
    struct kt_events events = {0};
    bool added = true;
    for (size_t i = 0; added && i < run->trace->launches.count; i++)
        if (kt_report_wants(run, i))
            added = load_and_add(run, i, filter, &events, error);
    kt_events_free(&events);
    return added;
}

bool kt_report_finish(struct kt_report_run *run, struct kt_error *error)
{
    if (kt_report_refused(run)) {
        kt_table_free(&run->table);
        return true;
    }
    if (run->report->finish && !run->report->finish(run))
        return kt_fail_memory(error);
    if (run->note.failed)
        return kt_fail_memory(error);
    return kt_table_check(&run->table, error);
}

void kt_report_free(struct kt_report_run *run)
{
    if (run->state && run->report->release)
        run->report->release(run->state);
    free(run->state);
    free(run->waits);
    free(run->is_last);
    kt_table_free(&run->table);
    kt_buffer_free(&run->note);
    kt_array_free(&run->links);
    *run = (struct kt_report_run){0};
}
