#include "analyze/ranges/overlap.h"

#include "analyze/walk.h"

struct stretch {
    uint32_t label;
    double start, end;
};

/* The stretches of one name in the block at hand: by start, and apart. */
struct union_of {
    const struct stretch *first, *end;
    double ticks;
};

struct pair {
    uint32_t kernel, first, second; /* labels, the lower first */
    struct kt_rate rate;
    uint64_t blocks;
    double first_ticks, second_ticks, both_ticks;
};

struct overlaps {
    const bool *chosen;
    KT_ARRAY(struct stretch) stretches;
    KT_ARRAY(struct union_of) unions;
    KT_ARRAY(struct pair) pairs;
    struct kt_map index;
    bool has_too_many_names;
};

static bool list_stretches(struct overlaps *overlaps, const struct kt_loaded_launch *loaded,
                           const struct kt_warp *first, const struct kt_warp *end)
{
    const struct kt_events *events = loaded->events;
    overlaps->stretches.count = 0;
    for (const struct kt_warp *warp = first; warp < end; warp++) {
        kt_warp_each (span, events, warp) {
            const struct kt_site *site = &loaded->trace->sites.items[span->site];
            if (!overlaps->chosen[span->site] || site->kind != KT_SITE_RANGE ||
                span->flags & (KT_SPAN_UNCLOSED | KT_SPAN_UNCERTAIN))
                continue;
            struct stretch stretch = {site->label,
                                      kt_tick_on(events, first->clock, warp, kt_span_start(span)),
                                      kt_tick_on(events, first->clock, warp, kt_span_end(span))};
            if (!kt_array_push(&overlaps->stretches, stretch))
                return false;
        }
    }
    return true;
}

static int compare_stretches(const void *left, const void *right)
{
    const struct stretch *a = left, *b = right;
    return a->label != b->label ? KT_COMPARE(a->label, b->label) : KT_COMPARE(a->start, b->start);
}

static bool unite(struct overlaps *overlaps)
{
    struct stretch *items = overlaps->stretches.items;
    size_t kept = 0;
    kt_array_sort(&overlaps->stretches, compare_stretches);
    for (size_t i = 0; i < overlaps->stretches.count; i++) {
        if (kept && items[kept - 1].label == items[i].label &&
            items[i].start <= items[kept - 1].end)
            items[kept - 1].end = KT_MAX(items[kept - 1].end, items[i].end);
        else
            items[kept++] = items[i];
    }
    overlaps->unions.count = 0;
    for (size_t i = 0, end; i < kept; i = end) {
        double ticks = 0;
        for (end = i; end < kept && items[end].label == items[i].label; end++)
            ticks += items[end].end - items[end].start;
        if (!kt_array_push(&overlaps->unions, (struct union_of){items + i, items + end, ticks}))
            return false;
    }
    return true;
}

static double intersection(struct union_of a, struct union_of b)
{
    double ticks = 0;
    while (a.first < a.end && b.first < b.end) {
        double start = KT_MAX(a.first->start, b.first->start),
               end = KT_MIN(a.first->end, b.first->end);
        ticks += KT_MAX(0, end - start);
        if (a.first->end < b.first->end)
            a.first++;
        else
            b.first++;
    }
    return ticks;
}

static bool add_pair(struct overlaps *overlaps, const struct kt_loaded_launch *loaded,
                     const struct kt_warp *warp, const struct union_of *a, const struct union_of *b)
{
    const struct kt_launch *launch = loaded->launch;
    struct pair fresh = {launch->kernel, a->first->label, b->first->label,
                         .rate.unit = launch->unit};
    uint64_t key = (uint64_t)fresh.kernel << 42 | (uint64_t)launch->unit << 40 |
                   (uint64_t)fresh.first << 20 | fresh.second;
    uint32_t at = kt_map_get(&overlaps->index, key);
    if (at == KT_NONE) {
        at = (uint32_t)overlaps->pairs.count;
        if (!kt_array_push(&overlaps->pairs, fresh) || !kt_map_set(&overlaps->index, key, at))
            return false;
    }
    struct pair *pair = &overlaps->pairs.items[at];
    kt_rate_add(&pair->rate, loaded->events, warp->clock, warp->start, warp->end);
    pair->blocks++;
    pair->first_ticks += a->ticks;
    pair->second_ticks += b->ticks;
    pair->both_ticks += intersection(*a, *b);
    return true;
}

static bool add_block(struct overlaps *overlaps, const struct kt_loaded_launch *loaded,
                      const struct kt_warp *first, const struct kt_warp *end)
{
    if (!list_stretches(overlaps, loaded, first, end) || !unite(overlaps))
        return false;
    overlaps->has_too_many_names = overlaps->unions.count > KT_OVERLAP_MAX_NAMES;
    bool added = !overlaps->has_too_many_names;
    for (size_t a = 0; added && a < overlaps->unions.count; a++)
        for (size_t b = a + 1; added && b < overlaps->unions.count; b++)
            added = add_pair(overlaps, loaded, first, &overlaps->unions.items[a],
                             &overlaps->unions.items[b]);
    return added;
}

static bool add_launch(void *overlaps, const struct kt_loaded_launch *loaded)
{
    const struct kt_warp *warps = loaded->events->warps.items;
    for (uint32_t first = 0, end; first < loaded->events->warps.count; first = end) {
        end = kt_block_end(loaded->events, first);
        if (warps[first].block != KT_NONE &&
            !add_block(overlaps, loaded, warps + first, warps + end))
            return false;
    }
    return true;
}

static int compare_pairs(const void *left, const void *right)
{
    const struct pair *a = left, *b = right;
    if (a->kernel != b->kernel)
        return KT_COMPARE(a->kernel, b->kernel);
    return a->first != b->first ? KT_COMPARE(a->first, b->first) : KT_COMPARE(a->second, b->second);
}

static const struct kt_column columns[] = {
    {"kernel", "kernel"},
    {"first", "first"},
    {"second", "second"},
    {"blocks", "blocks"},
    KT_TIME_COLUMNS("first", NULL),
    KT_TIME_COLUMNS("second", NULL),
    KT_TIME_COLUMNS("both", "in both"),
    {"first_percent", "% of first"},
    {"second_percent", "% of second"},
};

static void add_row(struct kt_table *table, const struct kt_trace *trace, const struct pair *pair)
{
    kt_table_add_text(table, trace->kernels.items[pair->kernel].name);
    kt_table_add_text(table, trace->sites.items[pair->first].name);
    kt_table_add_text(table, trace->sites.items[pair->second].name);
    kt_table_add_count(table, (int64_t)pair->blocks);
    kt_table_add_time(table, &pair->rate, pair->first_ticks);
    kt_table_add_time(table, &pair->rate, pair->second_ticks);
    kt_table_add_time(table, &pair->rate, pair->both_ticks);
    kt_table_add_real(table, kt_percent(pair->both_ticks, pair->first_ticks), 1);
    kt_table_add_real(table, kt_percent(pair->both_ticks, pair->second_ticks), 1);
}

bool kt_overlap_table(const struct kt_trace *trace, const bool *chosen, struct kt_table *table,
                      struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    struct overlaps overlaps = {.chosen = chosen};
    bool made = kt_walk_launches(trace, add_launch, &overlaps, error);
    if (overlaps.has_too_many_names)
        kt_error_set(error,
                     "a block runs %zu different ranges, and overlap compares at most %d; choose "
                     "some with --name",
                     overlaps.unions.count, KT_OVERLAP_MAX_NAMES);
    kt_array_sort(&overlaps.pairs, compare_pairs);
    kt_array_each (pair, &overlaps.pairs)
        add_row(table, trace, pair);
    kt_array_free(&overlaps.stretches);
    kt_array_free(&overlaps.unions);
    kt_array_free(&overlaps.pairs);
    kt_map_free(&overlaps.index);
    return made && kt_table_check(table, error);
}
