/* The count and the lengths of each range and mark. Its columns depend on --by. */
#include "analyze/reports/ranges.h"

static bool begin(struct kt_report_run *run)
{
    struct kt_stats *stats = run->state;
    stats->options = (struct kt_stats_options){
        .by = run->options.by,
        .by_site = run->options.by_site,
        .chosen = run->options.chosen,
        .uncovered_rows = run->options.uncovered_rows,
        .probes_subtracted = run->options.probes_subtracted,
    };
    return true;
}

static bool add_launch(struct kt_report_run *run, const struct kt_loaded_launch *loaded)
{
    return kt_stats_add(run->state, loaded);
}

/* The table has the rows of the statistics in order. Among them are rows for the time outside every
 * range, which have no count. */
static bool link_rows(struct kt_report_run *run, const struct kt_stats *stats)
{
    size_t count_column = kt_table_find_column(&run->table, "count");
    size_t next = 0;
    for (size_t i = 0; i < kt_table_rows(&run->table); i++) {
        struct kt_row_link link = {KT_NONE, KT_NO_INSTANCE};
        if (kt_table_cell(&run->table, i, count_column)->type != KT_CELL_UNKNOWN) {
            const struct kt_stats_row *row = &stats->rows.items[next++];
            link.site = row->site;
            if (row->ticks.count)
                link.instance = row->longest;
        }
        if (!kt_array_push(&run->links, link))
            return false;
    }
    return true;
}

static bool finish(struct kt_report_run *run)
{
    struct kt_stats *stats = run->state;
    kt_stats_finish(stats);
    if (!kt_stats_table(stats, run->trace, &run->table))
        return false;
    return link_rows(run, stats);
}

static void release(void *state)
{
    kt_stats_free(state);
}

const struct kt_stats *kt_ranges_report_stats(const struct kt_report_run *run)
{
    return run->state;
}

const struct kt_report kt_ranges_report = {
    .name = "ranges",
    .title = "Ranges by name",
    .takes = KT_REPORT_TAKES_BY | KT_REPORT_TAKES_NAME | KT_REPORT_TAKES_SUBTRACTION,
    .state_size = sizeof(struct kt_stats),
    .begin = begin,
    .add_launch = add_launch,
    .finish = finish,
    .release = release,
};
