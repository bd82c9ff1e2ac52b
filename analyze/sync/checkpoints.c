#include "analyze/sync/checkpoints.h"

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

static bool add(struct checkpoints *checkpoints, const struct kt_loaded_launch *loaded,
                struct row row, const struct kt_warp *warp, uint64_t start, uint64_t end)
{
    const struct kt_site *sites = loaded->trace->sites.items;
    const uint32_t fields[] = {loaded->launch->kernel, loaded->launch->unit, row.measure,
                               row.from == KT_NONE ? KT_NONE : sites[row.from].label,
                               sites[row.to].label};
    uint64_t key = kt_hash(fields, sizeof fields, 0);
    uint32_t at = kt_map_get(&checkpoints->index, key);
    if (at == KT_NONE) {
        row.order = at = (uint32_t)checkpoints->rows.count;
        row.kernel = loaded->launch->kernel;
        row.rate.unit = loaded->launch->unit;
        if (!kt_array_push(&checkpoints->rows, row) || !kt_map_set(&checkpoints->index, key, at))
            return false;
    }
    kt_rate_add(&checkpoints->rows.items[at].rate, loaded->events, warp->clock, start, end);
    return kt_distribution_add(&checkpoints->rows.items[at].ticks, end - start);
}

static bool add_warp(struct checkpoints *checkpoints, const struct kt_loaded_launch *loaded,
                     const struct kt_warp *warp)
{
    const struct kt_span *previous = NULL;
    kt_warp_each (span, loaded->events, warp) {
        if (!checkpoints->marks[span->site] || span->flags & KT_SPAN_UNMEASURED)
            continue;
        uint64_t at = kt_span_start(span);
        struct row since_start = {.measure = SINCE_START, .from = KT_NONE, .to = span->site};
        if (kt_warp_has_lifetime(warp) &&
            !add(checkpoints, loaded, since_start, warp, warp->start, at))
            return false;
        if (previous &&
            !add(checkpoints, loaded,
                 (struct row){.measure = SINCE_MARK, .from = previous->site, .to = span->site},
                 warp, kt_span_start(previous), at))
            return false;
        previous = span;
    }
    return true;
}

static bool add_spread(void *checkpoints, const struct kt_loaded_launch *loaded,
                       const struct kt_meeting *meeting)
{
    uint64_t start = kt_span_start(meeting->last_span);
    return add(checkpoints, loaded,
               (struct row){.measure = SPREAD, .from = KT_NONE, .to = meeting->last_span->site},
               meeting->last_warp, start, start + (uint64_t)llrint(meeting->last - meeting->first));
}

static bool add_launch(void *self, const struct kt_loaded_launch *loaded)
{
    struct checkpoints *checkpoints = self;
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

bool kt_checkpoint_table(const struct kt_trace *trace, const bool *chosen, struct kt_table *table,
                         struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    struct checkpoints checkpoints = {.marks = calloc(trace->sites.count + 1, sizeof(bool))};
    if (!checkpoints.marks)
        return kt_fail_memory(error);
    for (size_t i = 0; i < trace->sites.count; i++)
        checkpoints.marks[i] = chosen[i] && trace->sites.items[i].kind == KT_SITE_MARK;
    bool made = kt_walk_launches(trace, add_launch, &checkpoints, error);
    kt_array_sort(&checkpoints.rows, compare_rows);
    kt_array_each (row, &checkpoints.rows) {
        kt_distribution_sort(&row->ticks);
        add_row(table, trace, row);
        kt_distribution_free(&row->ticks);
    }
    free(checkpoints.marks);
    kt_array_free(&checkpoints.rows);
    kt_map_free(&checkpoints.index);
    return made && kt_table_check(table, error);
}
