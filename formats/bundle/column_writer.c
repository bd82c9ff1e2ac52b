#include "formats/bundle/column_layout.h"
#include "formats/bundle/columns.h"

enum {
    SHAPE_HINTS = 256,
    LONGEST_VARINT = 10,
    KEPT_COLUMN_SIZE = 64 << 10 /* larger ones are freed, lest each keep the most it ever held */
};

struct kt_column_writer {
    struct kt_column_history history;
    struct kt_map shape_by_key;
    uint32_t shape_hints[SHAPE_HINTS];  /* spare most look-ups; believed only if the key agrees */
    KT_ARRAY(struct kt_buffer) columns; /* those beyond the launch's are empty */
};

struct kt_column_writer *kt_column_writer_new(void)
{
    return calloc(1, sizeof(struct kt_column_writer));
}

void kt_column_writer_free(struct kt_column_writer *writer)
{
    if (!writer)
        return;
    kt_array_each (column, &writer->columns)
        kt_buffer_free(column);
    kt_array_free(&writer->columns);
    kt_history_free(&writer->history);
    free(writer);
}

/* Returns where `size` bytes may be written, or NULL. The column remembers a failure. */
static inline uint8_t *open_column(struct kt_buffer *column, size_t size)
{
    if (column->capacity - column->size <= size && !kt_buffer_reserve(column, size))
        return NULL;
    return column->bytes + column->size;
}

static inline uint8_t *write_varint(uint8_t *at, uint64_t value)
{
    for (; value >= 0x80; value >>= 7)
        *at++ = (uint8_t)(value | 0x80);
    *at++ = (uint8_t)value;
    return at;
}

static inline void put_all(struct kt_buffer *column, const uint64_t *values, size_t count)
{
    uint8_t *start = open_column(column, count * LONGEST_VARINT);
    if (!start)
        return;
    uint8_t *end = start;
    for (size_t i = 0; i < count; i++)
        end = write_varint(end, values[i]);
    column->size += (size_t)(end - start);
}

static inline void put(struct kt_buffer *column, uint64_t value)
{
    put_all(column, &value, 1);
}

/* Like a varint, but the bytes after the first go to the next column. Whether there are any is
 * hard to predict, so they are always written, and only then counted or not. */
static inline void put_split(struct kt_buffer *column, uint64_t value)
{
    uint8_t *first = open_column(&column[0], 1);
    uint8_t *rest = open_column(&column[1], LONGEST_VARINT);
    if (!first || !rest)
        return;
    size_t has_rest = value >= 0x80;
    *first = (uint8_t)((value & 0x7f) | has_rest << 7);
    size_t rest_size = (size_t)(write_varint(rest, value >> 7) - rest);
    column[0].size++;
    column[1].size += has_rest * rest_size;
}

static inline uint64_t key_of(const struct kt_span *span)
{
    return (uint64_t)span->site << KEY_SITE_SHIFT | (uint64_t)span->depth << KEY_DEPTH_SHIFT |
           (uint64_t)span->flags;
}

static size_t count_columns(const struct kt_column_writer *writer)
{
    return LAUNCH_COLUMNS + writer->history.shapes.count * SHAPE_COLUMNS;
}

/* Makes sure that there are at least so many. */
static bool add_columns(struct kt_column_writer *writer, size_t count)
{
    if (count <= writer->columns.count)
        return true;
    return kt_array_resize(&writer->columns, count);
}

/* Returns KT_NONE without memory. */
static uint32_t find_or_add_shape(struct kt_column_writer *writer, const struct kt_trace *trace,
                                  const struct kt_span *span)
{
    uint64_t key = key_of(span);
    uint32_t shape = kt_map_get(&writer->shape_by_key, key);
    if (shape != KT_NONE)
        return shape;
    shape = (uint32_t)writer->history.shapes.count;
    if (!add_columns(writer, count_columns(writer) + SHAPE_COLUMNS))
        return KT_NONE;
    if (!kt_history_add_shape(&writer->history, trace, *span))
        return KT_NONE;
    if (!kt_map_set(&writer->shape_by_key, key, shape))
        return KT_NONE;
    put(&writer->columns.items[SHAPES], key);
    return shape;
}

static inline bool is_shape_of(const struct kt_column_history *history, uint32_t shape,
                               const struct kt_span *span)
{
    if (shape >= history->shapes.count)
        return false;
    return key_of(&history->shapes.items[shape].span) == key_of(span);
}

static bool put_span(struct kt_column_writer *writer, const struct kt_trace *trace,
                     const struct kt_events *events, size_t index)
{
    struct kt_column_history *history = &writer->history;
    const struct kt_span span = events->spans.items[index];
    uint32_t *hint = &writer->shape_hints[span.site % SHAPE_HINTS];
    if (!is_shape_of(history, *hint, &span))
        *hint = find_or_add_shape(writer, trace, &span);
    size_t number = *hint;
    if (number == KT_NONE)
        return false;
    struct kt_shape *shape = &history->shapes.items[number];
    struct kt_buffer *own = &writer->columns.items[LAUNCH_COLUMNS + number * SHAPE_COLUMNS];
    uint64_t gap = kt_span_start(&span) - kt_history_expected_start(history, &span);
    kt_history_pass_span(history, &span);
    put(&writer->columns.items[ORDER], number);
    put_split(&own[GAPS], kt_zigzag(gap));
    if (shape->is_range)
        put_split(&own[LENGTHS], kt_span_ticks(&span));
    if (shape->has_payload) {
        uint64_t payload = kt_events_payload(events, index);
        put(&own[PAYLOADS], kt_zigzag(payload - shape->last_payload));
        shape->last_payload = payload;
    }
    return true;
}

static bool put_warp(struct kt_column_writer *writer, const struct kt_trace *trace,
                     const struct kt_events *events, const struct kt_warp *warp)
{
    struct kt_column_history *history = &writer->history;
    const struct kt_warp *last = &history->last_warp;
    const uint64_t places[] = {
        (uint32_t)(warp->block - last->block),
        warp->index,
        kt_zigzag((uint64_t)warp->clock - last->clock),
        kt_zigzag((uint64_t)warp->sm - last->sm),
    };
    const uint64_t counts[] = {
        warp->span_count,  (uint32_t)(warp->role + 1),   warp->flags,
        warp->lost_events, warp->end - warp->kept_until,
    };
    uint64_t start = kt_zigzag(warp->start - history->clock_starts.items[warp->clock]);
    put_all(&writer->columns.items[WARP_PLACES], places, KT_COUNT(places));
    put(&writer->columns.items[WARP_STARTS], start);
    put_all(&writer->columns.items[WARP_COUNTS], counts, KT_COUNT(counts));
    kt_history_begin_warp(history, warp);
    size_t end = (size_t)warp->first_span + warp->span_count;
    for (size_t span = warp->first_span; span < end; span++)
        if (!put_span(writer, trace, events, span))
            return false;
    put(&writer->columns.items[WARP_TAILS], warp->end - history->latest);
    history->last_warp = *warp;
    return true;
}

static void put_clocks(struct kt_buffer *column, const struct kt_events *events)
{
    put(column, events->clocks.count);
    kt_array_each (clock, &events->clocks) {
        struct kt_knot last = {0};
        put(column, clock->knot_count);
        for (uint32_t i = 0; i < clock->knot_count; i++) {
            struct kt_knot knot = events->knots.items[clock->first_knot + i];
            put(column, knot.tick - last.tick);
            put(column, (uint64_t)(knot.ns - last.ns));
            last = knot;
        }
    }
}

static bool fill_columns(struct kt_column_writer *writer, const struct kt_trace *trace,
                         const struct kt_events *events)
{
    if (!add_columns(writer, LAUNCH_COLUMNS))
        return false;
    if (!kt_array_resize(&writer->history.clock_starts, events->clocks.count))
        return false;
    put_clocks(&writer->columns.items[CLOCKS], events);
    kt_array_each (warp, &events->warps)
        if (!put_warp(writer, trace, events, warp))
            return false;
    return true;
}

static bool join_columns(const struct kt_column_writer *writer, struct kt_buffer *bytes,
                         kt_offsets *seams)
{
    put(bytes, writer->history.shapes.count);
    for (size_t i = 0; i < count_columns(writer); i++) {
        const struct kt_buffer *column = &writer->columns.items[i];
        put(bytes, column->size);
        kt_buffer_append(bytes, column->bytes, column->size);
        if (column->failed || !kt_array_push(seams, bytes->size))
            return false;
    }
    return !bytes->failed;
}

static void forget_launch(struct kt_column_writer *writer)
{
    size_t used = KT_MIN(count_columns(writer), writer->columns.count);
    for (size_t i = 0; i < used; i++) {
        struct kt_buffer *column = &writer->columns.items[i];
        column->size = 0;
        if (column->failed || column->capacity > KEPT_COLUMN_SIZE)
            kt_buffer_free(column);
    }
    kt_map_free(&writer->shape_by_key);
    writer->history.shapes.count = 0;
    writer->history.clock_starts.count = 0;
    writer->history.last_warp = (struct kt_warp){0};
}

bool kt_columns_encode(struct kt_column_writer *writer, const struct kt_trace *trace,
                       const struct kt_events *events, struct kt_buffer *bytes, kt_offsets *seams)
{
    bool encoded = fill_columns(writer, trace, events);
    if (encoded)
        encoded = join_columns(writer, bytes, seams);
    forget_launch(writer);
    return encoded;
}
