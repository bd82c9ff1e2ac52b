#include "formats/bundle/columns.h"

/* Columns of the whole launch, then columns of each shape: a site with a depth and flags. Within a
 * shape's column the values are alike, which is what the compressor lives on. */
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

struct shape {
    struct kt_span span; /* site, depth and flags */
    bool is_range, has_payload;
    uint64_t last_payload;
};

/* What encoder and decoder both know, from which each value is a small step. */
struct history {
    KT_ARRAY(struct shape) shapes;
    KT_ARRAY(uint64_t) clock_starts; /* of the latest warp on each clock */
    struct kt_warp last_warp;
    uint64_t marks[KT_MAX_DEPTH + 2]; /* the latest boundary at each depth */
    uint32_t depths_marked;
    uint64_t latest; /* the furthest boundary of the warp */
};

static bool add_shape(struct history *history, const struct kt_trace *trace, struct kt_span span)
{
    const struct kt_site *site = &trace->sites.items[span.site];
    span.start = span.ticks = 0;
    return kt_array_push(&history->shapes,
                         (struct shape){span, site->kind == KT_SITE_RANGE,
                                        site->payload_type != KT_PAYLOAD_NONE, 0});
}

static void begin_warp(struct history *history, const struct kt_warp *warp)
{
    history->clock_starts.items[warp->clock] = history->marks[0] = history->latest = warp->start;
    history->depths_marked = 1;
}

static uint64_t expected_start(const struct history *history, const struct kt_span *span)
{
    return history->marks[KT_MIN((uint32_t)span->depth, history->depths_marked - 1)];
}

static void pass_span(struct history *history, const struct kt_span *span)
{
    uint32_t depth = KT_MIN((uint32_t)span->depth, history->depths_marked - 1);
    history->marks[depth] = span->flags & KT_SPAN_FREE ? kt_span_start(span) : kt_span_end(span);
    history->marks[depth + 1] = kt_span_start(span);
    history->depths_marked = depth + 2;
    history->latest = KT_MAX(history->latest, kt_span_end(span));
}

struct encoder {
    struct history history;
    struct kt_map shape_index;
    KT_ARRAY(struct kt_buffer) columns;
};

/* Like a varint, but the bytes after the first go to the next column. */
static void put_split(struct kt_buffer *column, uint64_t value)
{
    uint8_t first = (uint8_t)((value & 0x7f) | (value >= 0x80 ? 0x80 : 0));
    if (column->capacity - column->size > 1 || kt_buffer_reserve(column, 1))
        column->bytes[column->size++] = first;
    if (value >= 0x80)
        kt_buffer_varint(column + 1, value >> 7);
}

static uint32_t find_shape(struct encoder *encoder, const struct kt_trace *trace,
                           const struct kt_span *span)
{
    uint64_t key = (uint64_t)span->site << 20 | (uint64_t)span->depth << 8 | (uint64_t)span->flags;
    uint32_t shape = kt_map_get(&encoder->shape_index, key);
    if (shape != KT_NONE)
        return shape;
    shape = (uint32_t)encoder->history.shapes.count;
    size_t column_count = encoder->columns.count + SHAPE_COLUMNS;
    if (!add_shape(&encoder->history, trace, *span) ||
        !kt_map_set(&encoder->shape_index, key, shape) ||
        !kt_array_resize(&encoder->columns, column_count))
        return KT_NONE;
    kt_buffer_varint(&encoder->columns.items[SHAPES], key);
    return shape;
}

static bool put_span(struct encoder *encoder, const struct kt_trace *trace,
                     const struct kt_events *events, size_t index)
{
    const struct kt_span *span = &events->spans.items[index];
    uint32_t at = find_shape(encoder, trace, span);
    if (at == KT_NONE)
        return false;
    struct shape *shape = &encoder->history.shapes.items[at];
    struct kt_buffer *columns =
        &encoder->columns.items[LAUNCH_COLUMNS + (size_t)at * SHAPE_COLUMNS];
    kt_buffer_varint(&encoder->columns.items[ORDER], at);
    put_split(&columns[GAPS],
              kt_zigzag(kt_span_start(span) - expected_start(&encoder->history, span)));
    if (shape->is_range)
        put_split(&columns[LENGTHS], kt_span_ticks(span));
    if (shape->has_payload) {
        kt_buffer_varint(&columns[PAYLOADS],
                         kt_zigzag(kt_events_payload(events, index) - shape->last_payload));
        shape->last_payload = kt_events_payload(events, index);
    }
    pass_span(&encoder->history, span);
    return true;
}

static bool put_warp(struct encoder *encoder, const struct kt_trace *trace,
                     const struct kt_events *events, const struct kt_warp *warp)
{
    struct history *history = &encoder->history;
    struct kt_buffer *columns = encoder->columns.items;
    kt_buffer_varint(&columns[WARP_PLACES], (uint32_t)(warp->block - history->last_warp.block));
    kt_buffer_varint(&columns[WARP_PLACES], warp->index);
    kt_buffer_varint(&columns[WARP_PLACES],
                     kt_zigzag((uint64_t)warp->clock - history->last_warp.clock));
    kt_buffer_varint(&columns[WARP_PLACES], kt_zigzag((uint64_t)warp->sm - history->last_warp.sm));
    kt_buffer_varint(&columns[WARP_STARTS],
                     kt_zigzag(warp->start - history->clock_starts.items[warp->clock]));
    const uint64_t counts[] = {warp->span_count, (uint32_t)(warp->role + 1), warp->flags,
                               warp->lost_events, warp->end - warp->kept_until};
    for (size_t i = 0; i < KT_COUNT(counts); i++)
        kt_buffer_varint(&columns[WARP_COUNTS], counts[i]);
    begin_warp(history, warp);
    for (uint32_t i = 0; i < warp->span_count; i++)
        if (!put_span(encoder, trace, events, (size_t)warp->first_span + i))
            return false;
    kt_buffer_varint(&encoder->columns.items[WARP_TAILS], warp->end - history->latest);
    history->last_warp = *warp;
    return true;
}

static void put_clocks(struct kt_buffer *column, const struct kt_events *events)
{
    kt_buffer_varint(column, events->clocks.count);
    kt_array_each (clock, &events->clocks) {
        struct kt_knot last = {0};
        kt_buffer_varint(column, clock->knot_count);
        for (uint32_t i = 0; i < clock->knot_count; i++) {
            struct kt_knot knot = events->knots.items[clock->first_knot + i];
            kt_buffer_varint(column, knot.tick - last.tick);
            kt_buffer_varint(column, (uint64_t)(knot.ns - last.ns));
            last = knot;
        }
    }
}

bool kt_columns_encode(const struct kt_trace *trace, const struct kt_events *events,
                       struct kt_buffer *bytes, kt_offsets *seams, struct kt_error *error)
{
    struct encoder encoder = {0};
    bool encoded = kt_array_resize(&encoder.columns, LAUNCH_COLUMNS) &&
                   kt_array_resize(&encoder.history.clock_starts, events->clocks.count);
    if (encoded)
        put_clocks(&encoder.columns.items[CLOCKS], events);
    kt_array_each (warp, &events->warps)
        encoded = encoded && put_warp(&encoder, trace, events, warp);
    kt_buffer_varint(bytes, encoder.history.shapes.count);
    kt_array_each (column, &encoder.columns) {
        kt_buffer_varint(bytes, column->size);
        kt_buffer_append(bytes, column->bytes, column->size);
        encoded = encoded && !column->failed && kt_array_push(seams, bytes->size);
        kt_buffer_free(column);
    }
    kt_array_free(&encoder.columns);
    kt_array_free(&encoder.history.shapes);
    kt_array_free(&encoder.history.clock_starts);
    kt_map_free(&encoder.shape_index);
    return (encoded && !bytes->failed) || kt_fail_memory(error);
}

struct decoder {
    struct history history;
    const struct kt_trace *trace;
    const kt_site_map *sites;
    struct kt_events *events;
    KT_ARRAY(struct kt_reader) columns;
};

static uint64_t get_split(struct kt_reader *column)
{
    if (column->at == column->end) {
        column->failed = true;
        return 0;
    }
    uint8_t first = *column->at++;
    return first < 0x80 ? first : (first & 0x7fU) | kt_reader_varint(column + 1) << 7;
}

static bool get_columns(struct decoder *decoder, struct kt_reader *bytes)
{
    uint64_t shapes = kt_reader_varint(bytes);
    if (shapes > kt_reader_left(bytes) / SHAPE_COLUMNS ||
        !kt_array_resize(&decoder->columns, LAUNCH_COLUMNS + shapes * SHAPE_COLUMNS))
        return false;
    kt_array_each (column, &decoder->columns) {
        column->at = kt_reader_take(bytes, kt_reader_varint(bytes));
        column->end = bytes->at;
    }
    while (!bytes->failed && shapes--) {
        uint64_t key = kt_reader_varint(&decoder->columns.items[SHAPES]);
        if (key >> 20 >= decoder->sites->count)
            return false;
        struct kt_span span = {.site = decoder->sites->items[key >> 20],
                               .depth = key >> 8 & KT_MAX_DEPTH,
                               .flags = key & 0xff};
        if (decoder->trace->sites.items[span.site].kind == KT_SITE_ROLE ||
            !add_shape(&decoder->history, decoder->trace, span))
            return false;
    }
    return !bytes->failed;
}

static bool get_clocks(struct kt_reader *column, struct kt_events *events)
{
    for (uint64_t clocks = kt_reader_varint(column); clocks; clocks--) {
        uint64_t count = kt_reader_varint(column);
        if (count < 2 || count > kt_reader_left(column) ||
            !kt_array_push(&events->clocks,
                           (struct kt_clock){(uint32_t)events->knots.count, (uint32_t)count}))
            return false;
        struct kt_knot knot = {0};
        for (uint64_t i = 0; i < count; i++) {
            uint64_t ticks = kt_reader_varint(column), ns = kt_reader_varint(column);
            if ((i && !ticks) || ticks > KT_MAX_TICK - knot.tick ||
                ns > (UINT64_C(1) << 52) - (uint64_t)knot.ns)
                return false;
            knot = (struct kt_knot){knot.tick + ticks, knot.ns + (int64_t)ns};
            if (!kt_array_push(&events->knots, knot))
                return false;
        }
    }
    return true;
}

static bool get_spans(struct decoder *decoder, const struct kt_warp *warp)
{
    struct history *history = &decoder->history;
    struct kt_events *events = decoder->events;
    uint64_t earliest = warp->start;
    for (uint32_t i = 0; i < warp->span_count; i++) {
        uint64_t at = kt_reader_varint(&decoder->columns.items[ORDER]);
        if (at >= history->shapes.count)
            return false;
        struct shape *shape = &history->shapes.items[at];
        struct kt_reader *columns = &decoder->columns.items[LAUNCH_COLUMNS + at * SHAPE_COLUMNS];
        struct kt_span span = shape->span;
        uint64_t start = expected_start(history, &span) + kt_unzigzag(get_split(&columns[GAPS]));
        uint64_t ticks = shape->is_range ? get_split(&columns[LENGTHS]) : 0;
        if (start < earliest || start > KT_MAX_TICK || ticks > KT_MAX_TICK - start)
            return false;
        span.start = earliest = start;
        span.ticks = ticks;
        if (shape->has_payload) {
            shape->last_payload += kt_unzigzag(kt_reader_varint(&columns[PAYLOADS]));
            if (!kt_events_set_payload(events, events->spans.count, shape->last_payload))
                return false;
        }
        events->spans.items[events->spans.count++] = span;
        pass_span(history, &span);
    }
    return true;
}

static bool get_warp(struct decoder *decoder, uint64_t total_spans)
{
    struct history *history = &decoder->history;
    struct kt_events *events = decoder->events;
    struct kt_reader *columns = decoder->columns.items;
    struct kt_warp warp = {.first_span = (uint32_t)events->spans.count};
    warp.block = history->last_warp.block + (uint32_t)kt_reader_varint(&columns[WARP_PLACES]);
    warp.index = (uint32_t)kt_reader_varint(&columns[WARP_PLACES]);
    warp.clock =
        history->last_warp.clock + (uint32_t)kt_unzigzag(kt_reader_varint(&columns[WARP_PLACES]));
    warp.sm =
        (uint16_t)(history->last_warp.sm + kt_unzigzag(kt_reader_varint(&columns[WARP_PLACES])));
    uint64_t span_count = kt_reader_varint(&columns[WARP_COUNTS]),
             role = kt_reader_varint(&columns[WARP_COUNTS]);
    warp.flags = (uint16_t)kt_reader_varint(&columns[WARP_COUNTS]);
    warp.lost_events = kt_reader_varint(&columns[WARP_COUNTS]);
    uint64_t lost_ticks = kt_reader_varint(&columns[WARP_COUNTS]),
             tail = kt_reader_varint(&columns[WARP_TAILS]);
    if (warp.clock >= events->clocks.count || span_count > total_spans - events->spans.count ||
        role > decoder->sites->count)
        return false;
    warp.span_count = (uint32_t)span_count;
    warp.role = role ? decoder->sites->items[role - 1] : KT_NONE;
    warp.start = history->clock_starts.items[warp.clock] +
                 kt_unzigzag(kt_reader_varint(&columns[WARP_STARTS]));
    begin_warp(history, &warp);
    if (warp.start > KT_MAX_TICK || !get_spans(decoder, &warp) ||
        tail > KT_MAX_TICK - history->latest)
        return false;
    warp.end = history->latest + tail;
    warp.kept_until = warp.end - lost_ticks;
    history->last_warp = warp;
    return lost_ticks <= warp.end - warp.start &&
           kt_events_ns(events, warp.clock, warp.start) >= -KT_MAX_NS &&
           kt_events_ns(events, warp.clock, warp.end) <= KT_MAX_NS &&
           kt_array_push(&events->warps, warp);
}

bool kt_columns_decode(struct kt_reader bytes, const struct kt_trace *trace,
                       const kt_site_map *sites, const struct kt_launch *launch,
                       struct kt_events *events, struct kt_error *error)
{
    struct decoder decoder = {.trace = trace, .sites = sites, .events = events};
    bool decoded =
        get_columns(&decoder, &bytes) && get_clocks(&decoder.columns.items[CLOCKS], events) &&
        launch->span_count <= KT_MIN(kt_reader_left(&decoder.columns.items[ORDER]), KT_NONE - 1) &&
        launch->warp_count <= kt_reader_left(&decoder.columns.items[WARP_TAILS]) &&
        kt_array_reserve(&events->spans, launch->span_count) &&
        kt_array_reserve(&events->warps, launch->warp_count) &&
        kt_array_resize(&decoder.history.clock_starts, events->clocks.count);
    for (uint64_t i = 0; decoded && i < launch->warp_count; i++)
        decoded = get_warp(&decoder, launch->span_count);
    kt_array_each (column, &decoder.columns)
        decoded = decoded && !column->failed && column->at == column->end;
    kt_array_free(&decoder.columns);
    kt_array_free(&decoder.history.shapes);
    kt_array_free(&decoder.history.clock_starts);
    return (decoded && events->spans.count == launch->span_count) ||
           kt_fail(error, "its events are damaged, or too many for this machine's memory");
}
