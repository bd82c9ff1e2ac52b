/* What must hold of any stream of events. Each seed gives one stream, the same every time. */
#include "analyze/ranges/stats.h"
#include "analyze/raster/lanes.h"
#include "tests/support/builder.h"
#include "tests/support/random.h"

enum {
    SEEDS = 500,
    MAX_NESTING = 6
};

struct made_span {
    struct kt_span span;
    const char *name;
    uint64_t payload;
};

/* With `irregular`: also token ranges, ranges without an end, losses and unknown places. */
static struct {
    uint64_t random;
    bool irregular;
    KT_ARRAY(struct kt_warp) warps;
    KT_ARRAY(struct made_span) spans;
} stream;

static uint64_t up_to(uint64_t most)
{
    return next_random(&stream.random) % (most + 1);
}

/* Every order of magnitude is as likely, so zero and the limit are both common. */
static uint64_t any_size(uint64_t most)
{
    uint64_t size = next_random(&stream.random) >> (19 + up_to(44));
    return KT_MIN(size, most);
}

static void note_span(struct kt_span *span, const char *name, bool with_payload)
{
    static const uint8_t endings[] = {KT_SPAN_UNCLOSED, KT_SPAN_CUT, KT_SPAN_UNCERTAIN};
    uint64_t payload = !with_payload ? 0 : up_to(1) ? next_random(&stream.random) : up_to(3);
    if (with_payload)
        build_payload(KT_PAYLOAD_U64, payload);
    if (stream.irregular && span->ticks && !up_to(9))
        span->flags |= endings[up_to(2)];
    assert_true(kt_array_push(&stream.spans, (struct made_span){*span, name, payload}));
}

static void add_spans(uint64_t from, uint64_t to, uint64_t warp_end, unsigned depth)
{
    static const char *const names[] = {"counted", "load", "wait", "store"};
    for (uint64_t left = up_to(depth ? 3 : 12); left && from < to; left--) {
        from += any_size((to - from - 1) / 4);
        uint64_t kind = up_to(5), end = from + any_size(to - from);
        if (kind == 0) {
            note_span(build_mark("mark", from), "mark", true);
        } else if (kind == 1 && stream.irregular) {
            end = from + any_size(warp_end - from);
            note_span(build_token_range("token", from, end), "token", false);
        } else {
            const char *name = names[up_to(3)];
            note_span(build_range(name, from, end), name, name == names[0]);
            if (depth < MAX_NESTING)
                add_spans(from, end, warp_end, depth + 1);
            from = end;
        }
    }
}

static void add_warp(uint32_t block, uint32_t index)
{
    uint64_t start = any_size(KT_MAX_TICK), end = start + any_size(KT_MAX_TICK - start);
    struct kt_warp *warp =
        build_warp(block, index, (uint16_t)up_to(3), start, end, up_to(1) ? "role" : NULL);
    add_spans(start, end, end, 0);
    if (stream.irregular && !up_to(3)) {
        warp->sm = up_to(1) ? KT_NO_SM : warp->sm;
        warp->flags = (uint16_t)up_to(7);
        warp->lost_events = any_size(UINT32_MAX);
        warp->kept_until = end - any_size(end - start);
    }
    assert_true(kt_array_push(&stream.warps, *warp));
}

/* Leaves the stream written, opened again and loaded. */
static void make_stream(uint64_t seed, bool irregular)
{
    stream.random = seed;
    stream.irregular = irregular;
    stream.warps.count = stream.spans.count = 0;
    build_trace();
    build_launch("kernel", UINT32_MAX, 1024);
    for (uint64_t blocks = 1 + up_to(4), block = 0; blocks; blocks--) {
        block += 1 + any_size(1 << 28);
        for (uint32_t index = (uint32_t)up_to(20); index < 32; index += 1 + (uint32_t)up_to(20))
            add_warp((uint32_t)block, index);
    }
    build_done("stream");
}

#define require(condition, seed)                                                                   \
    ((condition) ? (void)0 : fail_test("seed %d: %s", seed, #condition))

static void any_stream_survives_write_and_read(void **state)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        make_stream(seed, true);
        require(events.warps.count == stream.warps.count, seed);
        require(events.spans.count == stream.spans.count, seed);
        for (size_t i = 0; i < stream.warps.count; i++) {
            const struct kt_warp *read = &events.warps.items[i], *made = &stream.warps.items[i];
            require(read->start == made->start && read->end == made->end, seed);
            require(read->kept_until == made->kept_until && read->flags == made->flags, seed);
            require(read->lost_events == made->lost_events && read->role == made->role, seed);
            require(read->block == made->block && read->index == made->index, seed);
            require(read->sm == made->sm && read->span_count == made->span_count, seed);
        }
        for (size_t i = 0; i < stream.spans.count; i++) {
            const struct made_span *made = &stream.spans.items[i];
            require(memcmp(&events.spans.items[i], &made->span, sizeof made->span) == 0, seed);
            require(strcmp(span_name(&events.spans.items[i]), made->name) == 0, seed);
            require(kt_events_payload(&events, i) == made->payload, seed);
        }
    }
}

static void self_times_and_gaps_add_up_to_the_lifetime(void **state)
{
    for (int seed = 0; seed < SEEDS; seed++) {
        struct kt_stats stats = {.options.by = seed % 2 ? 1U << KT_BY_BLOCK | 1U << KT_BY_WARP : 0};
        uint64_t lifetime = 0, parts = 0;
        make_stream(seed, false);
        struct kt_loaded_launch loaded = {&trace, load_launch(0), &events};
        assert_true(kt_stats_add(&stats, &loaded));
        kt_stats_finish(&stats);
        kt_array_each (warp, &stream.warps)
            lifetime += warp->end - warp->start;
        kt_array_each (group, &stats.groups) {
            uint64_t sum = group->uncovered;
            kt_array_each (row, &stats.rows)
                sum += &stats.groups.items[row->group] == group ? row->self_ticks : 0;
            require(sum == group->lifetime, seed);
            parts += sum;
        }
        require(parts == lifetime, seed);
        kt_stats_free(&stats);
    }
}

static void check_lane(const struct kt_lanes *lanes, const struct kt_lane *lane, int seed)
{
    const uint32_t *members = &lanes->spans.items[lane->first];
    for (uint32_t i = 0; i < lane->count; i++) {
        const struct kt_span *span = &events.spans.items[members[i]];
        require(!i || kt_span_end(&events.spans.items[members[i - 1]]) <= kt_span_start(span),
                seed);
        for (int nudge = -1; nudge <= 1; nudge++) {
            double tick = (double)kt_span_end(span) + nudge * 0.5;
            uint32_t scanned = 0;
            while (scanned < lane->count &&
                   (double)kt_span_end(&events.spans.items[members[scanned]]) < tick)
                scanned++;
            require(kt_lanes_seek(lanes, lane, &events, tick) == scanned, seed);
        }
    }
}

static void lanes_hold_each_span_and_seek_as_a_scan_does(void **state)
{
    struct kt_lanes lanes = {0};
    for (int seed = 0; seed < SEEDS; seed++) {
        make_stream(seed, true);
        kt_array_each (warp, &events.warps) {
            uint32_t held = 0;
            assert_true(kt_lanes_build(&lanes, &trace, &events, warp));
            kt_array_each (lane, &lanes.lanes) {
                check_lane(&lanes, lane, seed);
                held += lane->count;
            }
            require(held == warp->span_count, seed);
        }
    }
    kt_lanes_free(&lanes);
}

int main(void)
{
    return RUN_TESTS(TEST(any_stream_survives_write_and_read),
                     TEST(self_times_and_gaps_add_up_to_the_lifetime),
                     TEST(lanes_hold_each_span_and_seek_as_a_scan_does));
}
