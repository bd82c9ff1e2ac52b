/* What marks tell: the time from a warp's start to each, from one to the next, and how far apart
 * the warps of a block pass the same one. */
#include "analyze/report.h"
#include "analyze/sync/meetings.h"

#include <math.h>

enum measure {
    SINCE_START,
    SINCE_MARK,
    SPREAD
};

struct row {
    uint32_t kernel, order;
    enum measure measure;
    uint32_t from, to; /* sites; `from` is KT_NONE but for SINCE_MARK */
    struct kt_rate rate;
    struct kt_distribution ticks;
};

struct checkpoints {
    bool *marks; /* by site: a chosen mark */
    KT_ARRAY(struct row) rows;
    struct kt_map index;
};

/* `wanted` gives the measure and the sites. Returns NULL without memory. */
static struct row *find_row(struct checkpoints *checkpoints, const struct kt_loaded_launch *loaded,
                            struct row wanted)
{
    const struct kt_site *sites = loaded->trace->sites.items;
    uint32_t from_label = wanted.from == KT_NONE ? KT_NONE : sites[wanted.from].label;
    const uint32_t fields[] = {loaded->launch->kernel, loaded->launch->unit, wanted.measure,
                               from_label, sites[wanted.to].label};
    uint64_t key = kt_hash(fields, sizeof fields, 0);
    uint32_t at = kt_map_get(&checkpoints->index, key);
    if (at != KT_NONE)
        return &checkpoints->rows.items[at];

    wanted.order = (uint32_t)checkpoints->rows.count;
    wanted.kernel = loaded->launch->kernel;
    wanted.rate.unit = loaded->launch->unit;
    if (!kt_array_push(&checkpoints->rows, wanted))
        return NULL;
    if (!kt_map_set(&checkpoints->index, key, wanted.order))
        return NULL;
    return &checkpoints->rows.items[wanted.order];
}

static bool add(struct checkpoints *checkpoints, const struct kt_loaded_launch *loaded,
                struct row wanted, const struct kt_warp *warp, uint64_t start, uint64_t end)
{
    struct row *row = find_row(checkpoints, loaded, wanted);
    if (!row)
        return false;
    kt_rate_add(&row->rate, loaded->events, warp->clock, start, end);
    return kt_distribution_add(&row->ticks, end - start);
}

static bool add_warp(struct checkpoints *checkpoints, const struct kt_loaded_launch *loaded,
                     const struct kt_warp *warp)
{
    const struct kt_span *previous = NULL;
    kt_warp_each (span, loaded->events, warp) {
        if (!checkpoints->marks[span->site] || span->flags & KT_SPAN_UNMEASURED)
            continue;
        uint64_t at = kt_span_start(span);
        if (kt_warp_has_lifetime(warp)) {
            struct row since_start = {.measure = SINCE_START, .from = KT_NONE, .to = span->site};
            if (!add(checkpoints, loaded, since_start, warp, warp->start, at))
                return false;
        }
        if (previous) {
            struct row since_mark = {
                .measure = SINCE_MARK, .from = previous->site, .to = span->site};
            if (!add(checkpoints, loaded, since_mark, warp, kt_span_start(previous), at))
                return false;
        }
        previous = span;
    }
    return true;
}

static bool add_spread(void *checkpoints, const struct kt_loaded_launch *loaded,
                       const struct kt_meeting *meeting)
{
    struct row spread = {.measure = SPREAD, .from = KT_NONE, .to = meeting->last_span->site};
    uint64_t start = kt_span_start(meeting->last_span);
    uint64_t ticks = (uint64_t)llrint(meeting->last - meeting->first);
    return add(checkpoints, loaded, spread, meeting->last_warp, start, start + ticks);
}

static bool begin(struct kt_report_run *run)
{
    struct checkpoints *checkpoints = run->state;
    const struct kt_trace *trace = run->trace;
    checkpoints->marks = calloc(trace->sites.count + 1, sizeof *checkpoints->marks);
    if (!checkpoints->marks)
        return false;
    for (uint32_t i = 0; i < trace->sites.count; i++)
        checkpoints->marks[i] =
            kt_report_shows(run, i) && trace->sites.items[i].kind == KT_SITE_MARK;
    return true;
}

static bool add_launch(struct kt_report_run *run, const struct kt_loaded_launch *loaded)
{
    struct checkpoints *checkpoints = run->state;
    kt_array_each (warp, &loaded->events->warps)
        if (!add_warp(checkpoints, loaded, warp))
            return false;
    return kt_walk_meetings(loaded, checkpoints->marks, add_spread, checkpoints);
}

static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left, *b = right;
    if (a->kernel != b->kernel)
        return KT_COMPARE(a->kernel, b->kernel);
    return a->measure != b->measure ? KT_COMPARE(a->measure, b->measure)
                                    : KT_COMPARE(a->order, b->order);
}

static const struct kt_column columns[] = {
    {"kernel", "kernel"}, {"measure", "measure"},  {"from", "from"},     {"name", "mark"},
    {"count", "count"},   KT_DISTRIBUTION_COLUMNS, {"source", "source"},
};

static void add_row(struct kt_table *table, const struct kt_trace *trace, const struct row *row)
{
    static const char *const measures[] = {"since_start", "since_mark", "spread"};
    kt_table_add_text(table, trace->kernels.items[row->kernel].name);
    kt_table_add_text(table, measures[row->measure]);
    kt_table_add_text(table, row->from == KT_NONE ? NULL : trace->sites.items[row->from].name);
    kt_table_add_text(table, trace->sites.items[row->to].name);
    kt_table_add_count(table, (int64_t)row->ticks.count);
    kt_table_add_distribution(table, &row->rate, &row->ticks);
    kt_table_add_place(table, trace, row->to);
}

static bool finish(struct kt_report_run *run)
{
    struct checkpoints *checkpoints = run->state;
    kt_array_sort(&checkpoints->rows, compare_rows);
    kt_array_each (row, &checkpoints->rows) {
        kt_distribution_sort(&row->ticks);
        add_row(&run->table, run->trace, row);
        kt_report_link(run, row->to, KT_NO_INSTANCE);
    }
    return true;
}

static void release(void *state)
{
    struct checkpoints *checkpoints = state;
    kt_array_each (row, &checkpoints->rows)
        kt_distribution_free(&row->ticks);
    kt_array_free(&checkpoints->rows);
    kt_map_free(&checkpoints->index);
    free(checkpoints->marks);
}

const struct kt_report kt_checkpoints_report = {
    .name = "checkpoints",
    .title = "Checkpoints",
    .why_empty =
        "no chosen mark can be timed from its warp's start or another mark; KTRACE_MARK adds one",
    .columns = columns,
    .column_count = KT_COUNT(columns),
    .takes = KT_REPORT_TAKES_NAME | KT_REPORT_TAKES_SUBTRACTION,
    .state_size = sizeof(struct checkpoints),
    .begin = begin,
    .add_launch = add_launch,
    .finish = finish,
    .release = release,
};
