/* What the writer and the reader of columns share. docs/format.md specifies the columns.
 *
 * There are columns of the whole launch, then columns of each shape: a site with a depth and flags.
 * Within a shape's column the values are alike, which is what the compressor lives on. Each value
 * is a small step from what both sides already know, which is kept in a history. */
#pragma once

#include "model/trace.h"

enum {
    SHAPES,
    CLOCKS,
    WARP_PLACES,
    WARP_STARTS,
    WARP_TAILS,
    WARP_COUNTS,
    ORDER,
    LAUNCH_COLUMNS
};

enum {
    GAPS,
    GAPS_HIGH,
    LENGTHS,
    LENGTHS_HIGH,
    PAYLOADS,
    SHAPE_COLUMNS
};

/* A shape is stored as a key: its site, its depth, and its flags in the lowest bits. */
enum {
    KEY_SITE_SHIFT = 20,
    KEY_DEPTH_SHIFT = 8
};

struct kt_shape {
    struct kt_span span; /* its site, depth and flags */
    bool is_range, has_payload;
    uint64_t last_payload;
};

struct kt_column_history {
    KT_ARRAY(struct kt_shape) shapes;
    KT_ARRAY(uint64_t) clock_starts; /* of the latest warp on each clock */
    struct kt_warp last_warp;
    uint64_t latest; /* the furthest end of a span of the warp, or else its start */
    uint32_t depths; /* how many of the next are in use */
    uint64_t expected_starts[KT_MAX_DEPTH + 2];
};

/* Fails only without memory. */
static inline bool kt_history_add_shape(struct kt_column_history *history,
                                        const struct kt_trace *trace, struct kt_span span)
{
    const struct kt_site *site = &trace->sites.items[span.site];
    struct kt_shape shape = {
        .span = {.site = span.site, .depth = span.depth, .flags = span.flags},
        .is_range = site->kind == KT_SITE_RANGE,
        .has_payload = site->payload_type != KT_PAYLOAD_NONE,
    };
    return kt_array_push(&history->shapes, shape);
}

static inline void kt_history_begin_warp(struct kt_column_history *history,
                                         const struct kt_warp *warp)
{
    history->clock_starts.items[warp->clock] = warp->start;
    history->latest = warp->start;
    history->expected_starts[0] = warp->start;
    history->depths = 1;
}

static inline uint64_t kt_history_expected_start(const struct kt_column_history *history,
                                                 const struct kt_span *span)
{
    return history->expected_starts[KT_MIN((uint32_t)span->depth, history->depths - 1)];
}

/* A sibling is expected where the span ends, and a child where it starts. */
static inline void kt_history_pass_span(struct kt_column_history *history,
                                        const struct kt_span *span)
{
    uint32_t depth = KT_MIN((uint32_t)span->depth, history->depths - 1);
    uint64_t start = kt_span_start(span);
    uint64_t end = kt_span_end(span);
    history->expected_starts[depth] = span->flags & KT_SPAN_FREE ? start : end;
    history->expected_starts[depth + 1] = start;
    history->depths = depth + 2;
    history->latest = KT_MAX(history->latest, end);
}

static inline void kt_history_free(struct kt_column_history *history)
{
    kt_array_free(&history->shapes);
    kt_array_free(&history->clock_starts);
}
