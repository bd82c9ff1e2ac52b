#include "analyze/sync/role_stats.h"

#include <math.h>

static bool add_wait(struct kt_role_row *row, const struct kt_loaded_launch *loaded,
                     const struct kt_warp *warp, const struct kt_span *span)
{
    const struct kt_site *sites = loaded->trace->sites.items;
    size_t at = 0;
    while (at < row->waits.count &&
           sites[row->waits.items[at].site].label != sites[span->site].label)
        at++;
    if (at == row->waits.count &&
        !kt_array_push(&row->waits, (struct kt_role_wait){.site = span->site}))
        return false;
    struct kt_role_wait *wait = &row->waits.items[at];
    kt_cover_add(&wait->cover, span);
    if (kt_span_ticks(span) >= wait->longest_ticks) {
        wait->longest_ticks = kt_span_ticks(span);
        wait->longest = kt_instance_of(loaded, warp, span);
    }
    return true;
}

static bool add_warp(struct kt_role_row *row, const bool *waits,
                     const struct kt_loaded_launch *loaded, const struct kt_warp *warp)
{
    struct kt_cover cover = {0};
    row->warps++;
    row->lacks_lifetime = row->lacks_lifetime || warp->flags & KT_WARP_NO_LIFETIME;
    if (warp->flags & KT_WARP_UNCERTAIN)
        return true;
    kt_array_each (wait, &row->waits)
        wait->cover.reach = 0;
    kt_warp_each (span, loaded->events, warp) {
        if (!waits[span->site] || span->flags & KT_SPAN_UNCLOSED ||
            kt_span_end(span) > warp->kept_until)
            continue;
        kt_cover_add(&cover, span);
        if (!add_wait(row, loaded, warp, span))
            return false;
    }
    kt_rate_add(&row->rate, loaded->events, warp->clock, warp->start, warp->kept_until);
    row->lifetime += kt_warp_kept_ticks(warp);
    row->waiting += cover.ticks;
    return true;
}

/* Returns NULL without memory. */
static struct kt_role_row *row_of(struct kt_role_stats *stats,
                                  const struct kt_loaded_launch *loaded, const struct kt_warp *warp)
{
    uint32_t role = kt_roles_of_warp(&stats->roles, loaded->trace, loaded->launch->kernel,
                                     loaded->events, warp);
    struct kt_role_row fresh = {.rate.unit = loaded->launch->unit, .block_end = -INFINITY};
    if (role == KT_NONE || (role == stats->rows.count && !kt_array_push(&stats->rows, fresh)))
        return NULL;
    struct kt_role_row *row = &stats->rows.items[role];
    return isfinite(row->block_end) || kt_array_push(&stats->block_roles, role) ? row : NULL;
}

static bool add_block(struct kt_role_stats *stats, const struct kt_loaded_launch *loaded,
                      const struct kt_warp *first, const struct kt_warp *end)
{
    double block_start = INFINITY, block_end = -INFINITY;
    bool is_known = first->block != KT_NONE;
    stats->block_roles.count = 0;
    for (const struct kt_warp *warp = first; warp < end; warp++) {
        struct kt_role_row *row = row_of(stats, loaded, warp);
        if (!row || !add_warp(row, stats->waits, loaded, warp))
            return false;
        row->block_end =
            fmax(row->block_end, kt_tick_on(loaded->events, first->clock, warp, warp->end));
        block_start =
            fmin(block_start, kt_tick_on(loaded->events, first->clock, warp, warp->start));
        block_end = fmax(block_end, row->block_end);
        is_known = is_known && kt_warp_has_lifetime(warp);
    }
    kt_array_each (role, &stats->block_roles) {
        struct kt_role_row *row = &stats->rows.items[*role];
        if (is_known) {
            row->blocks++;
            row->blocks_last += row->block_end == block_end;
            row->finish_ticks += row->block_end - block_start;
        }
        row->block_end = -INFINITY;
    }
    return true;
}

bool kt_role_stats_add(void *stats, const struct kt_loaded_launch *loaded)
{
    const struct kt_warp *warps = loaded->events->warps.items;
    for (uint32_t first = 0, end; first < loaded->events->warps.count; first = end) {
        end = kt_block_end(loaded->events, first);
        if (!add_block(stats, loaded, warps + first, warps + end))
            return false;
    }
    return true;
}

const struct kt_role_wait *kt_role_main_wait(const struct kt_role_row *row)
{
    const struct kt_role_wait *longest = NULL;
    kt_array_each (wait, &row->waits)
        if (!longest || wait->cover.ticks > longest->cover.ticks)
            longest = wait;
    return longest;
}

void kt_role_stats_free(struct kt_role_stats *stats)
{
    kt_array_each (row, &stats->rows)
        kt_array_free(&row->waits);
    kt_array_free(&stats->rows);
    kt_array_free(&stats->block_roles);
    kt_roles_free(&stats->roles);
}

static const struct kt_column columns[] = {
    {"kernel", "kernel"},
    {"role", "role"},
    {"origin", NULL},
    {"warps", "warps"},
    KT_TIME_COLUMNS("mean_lifetime", "mean life"),
    KT_TIME_COLUMNS("wait", "waiting"),
    {"wait_percent", "wait%"},
    {"main_wait", "mostly in"},
    {"main_wait_percent", NULL},
    KT_TIME_COLUMNS("mean_finish", "finishes at"),
    {"last_percent", "last%"},
    {"source", "source"},
};

static void add_row(struct kt_table *table, const struct kt_trace *trace,
                    const struct kt_role *role, const struct kt_role_row *row)
{
    const struct kt_role_wait *wait = kt_role_main_wait(row);
    double lifetime = row->lacks_lifetime ? NAN : (double)row->lifetime;
    kt_table_add_text(table, trace->kernels.items[role->kernel].name);
    kt_table_add_text(table, role->name);
    kt_table_add_text(table, role->site == KT_NONE ? "inferred" : "declared");
    kt_table_add_count(table, (int64_t)row->warps);
    kt_table_add_time(table, &row->rate, lifetime / (double)row->warps);
    kt_table_add_time(table, &row->rate, (double)row->waiting);
    kt_table_add_real(table, kt_percent((double)row->waiting, lifetime), 1);
    kt_table_add_text(table, wait ? trace->sites.items[wait->site].name : NULL);
    kt_table_add_real(table, wait ? kt_percent((double)wait->cover.ticks, lifetime) : NAN, 1);
    kt_table_add_time(table, &row->rate,
                      row->blocks ? row->finish_ticks / (double)row->blocks : NAN);
    kt_table_add_real(table, kt_percent((double)row->blocks_last, (double)row->blocks), 1);
    kt_table_add_place(table, trace, wait ? wait->site : KT_NONE);
}

bool kt_role_table(const struct kt_trace *trace, const bool *waits, struct kt_table *table,
                   struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    struct kt_role_stats stats = {.waits = waits};
    bool made = kt_walk_launches(trace, kt_role_stats_add, &stats, error) &&
                (kt_roles_name(&stats.roles, trace) || kt_fail_memory(error));
    for (uint32_t kernel = 0; made && kernel < trace->kernels.count; kernel++)
        for (size_t i = 0; i < stats.rows.count; i++)
            if (stats.roles.roles.items[i].kernel == kernel)
                add_row(table, trace, &stats.roles.roles.items[i], &stats.rows.items[i]);
    kt_role_stats_free(&stats);
    return made && kt_table_check(table, error);
}
