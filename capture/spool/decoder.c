#include "capture/spool/decoder.h"

#include "capture/spool/warp_decoder.h"

#include <string.h>

enum {
    MAX_SMS = 1 << 9,
    STAMP_BITS = 43
};

_Static_assert((int)MAX_SMS <= (int)KT_MAX_CLOCKS, "each SM needs a clock");

struct sm_clock {
    uint64_t origin; /* its reading when the launch's first warp began there */
    uint16_t sm;
};

struct kt_decoder {
    struct kt_warp_decoder warps;
    struct kt_anchors anchors;
    struct sm_clock clocks[MAX_SMS];
    uint32_t clock_count;
    uint32_t clock_of_sm[MAX_SMS]; /* believed only where the clock names the same SM */
};

struct kt_decoder *kt_decoder_new(void)
{
    return calloc(1, sizeof(struct kt_decoder));
}

void kt_decoder_free(struct kt_decoder *decoder)
{
    if (!decoder)
        return;
    kt_array_free(&decoder->warps.pushed);
    kt_array_free(&decoder->warps.tokens);
    kt_array_free(&decoder->anchors.list);
    free(decoder);
}

/* The shortest way from one stamp's reading to another's, which may be backwards. */
static int64_t stamp_distance(uint64_t from, uint64_t to)
{
    return (int64_t)((to - from) << (64 - STAMP_BITS)) >> (64 - STAMP_BITS);
}

static uint64_t stamp_clock(const struct kt_stamp *stamp)
{
    return kt_join(stamp->clock, stamp->high & KTRACE_STAMP_CLOCK_MASK);
}

static uint16_t stamp_sm(const struct kt_stamp *stamp)
{
    return (stamp->high >> KTRACE_STAMP_SM_SHIFT) % MAX_SMS;
}

static int64_t stamp_ns(const struct kt_stamp *stamp, int64_t near_ns)
{
    uint64_t timer = kt_join(stamp->timer & KT_TIMER_MASK, stamp->high >> KTRACE_STAMP_TIMER_SHIFT);
    return near_ns + stamp_distance((uint64_t)near_ns, timer);
}

static void describe_launch(const struct kt_raw_launch *raw, struct kt_launch *launch)
{
    const struct kt_spool_launch *head = &raw->head;
    launch->grid_id = head->grid_id;
    memcpy(launch->grid, head->grid, sizeof launch->grid);
    memcpy(launch->block, head->block, sizeof launch->block);
    memcpy(launch->cluster, head->cluster, sizeof launch->cluster);
    launch->dynamic_shared = head->dynamic_shared;
    launch->start_ns = head->timer_ns & INT64_MAX >> 1;
    launch->unit = KT_TICKS_CYCLES;
}

/* Returns the next warp and steps over its records, or NULL if the bytes do not hold it whole. */
static const struct kt_spool_warp *take_warp(struct kt_reader *warps)
{
    const struct kt_spool_warp *warp = (const void *)warps->at;
    if (kt_reader_left(warps) < sizeof *warp)
        return NULL;
    uint64_t size = sizeof *warp + (uint64_t)warp->records * KTRACE_RECORD_SIZE +
                    (uint64_t)warp->any_lane_records * KTRACE_ANY_LANE_SIZE;
    if (kt_reader_left(warps) < size)
        return NULL;
    warps->at += size;
    return warp;
}

/* Gives the SM a clock if it has none. A clock's tick 0 is the earliest start on its SM. */
static void meet_start(struct kt_decoder *decoder, const struct kt_stamp *start)
{
    uint16_t sm = stamp_sm(start);
    uint32_t clock = decoder->clock_of_sm[sm];
    if (clock >= decoder->clock_count || decoder->clocks[clock].sm != sm) {
        decoder->clock_of_sm[sm] = decoder->clock_count;
        decoder->clocks[decoder->clock_count++] = (struct sm_clock){stamp_clock(start), sm};
    } else if (stamp_distance(decoder->clocks[clock].origin, stamp_clock(start)) < 0) {
        decoder->clocks[clock].origin = stamp_clock(start);
    }
}

/* The first pass: finds the clocks and counts the warps. Fails if a warp is not whole. */
static bool survey_warps(struct kt_decoder *decoder, struct kt_reader warps, size_t *count)
{
    decoder->clock_count = 0;
    for (*count = 0; kt_reader_left(&warps); ++*count) {
        const struct kt_spool_warp *warp = take_warp(&warps);
        if (!warp)
            return false;
        meet_start(decoder, &warp->start);
    }
    return true;
}

/* Lists the warps of a block that record, and returns how many they are. */
static uint32_t list_chosen_warps(const struct kt_launch *launch, uint32_t mask,
                                  uint32_t chosen[32])
{
    uint64_t threads = (uint64_t)launch->block[0] * launch->block[1] * launch->block[2];
    uint32_t count = 0;
    for (uint32_t warp = 0; warp < 32 && warp * 32 < threads; warp++)
        if (mask >> warp & 1)
            chosen[count++] = warp;
    return count;
}

static struct kt_warp place_warp(const struct kt_decoder *decoder, const struct kt_launch *launch,
                                 struct kt_raw_warp *raw)
{
    const struct kt_spool_warp *head = raw->head;
    struct kt_warp warp = {.sm = stamp_sm(&head->start), .role = KT_NONE};
    warp.clock = decoder->clock_of_sm[warp.sm];
    raw->clock_origin = decoder->clocks[warp.clock].origin;
    raw->start_ns = stamp_ns(&head->start, launch->start_ns);
    raw->end_ns = stamp_ns(&head->end, raw->start_ns);
    int64_t start = stamp_distance(raw->clock_origin, stamp_clock(&head->start));
    int64_t lifetime = stamp_distance(stamp_clock(&head->start), stamp_clock(&head->end));
    if (start < 0 || lifetime < 0 || stamp_sm(&head->end) != warp.sm) {
        warp.flags = KT_WARP_UNCERTAIN;
        lifetime = 0;
    }
    warp.start = (uint64_t)KT_MAX(start, 0);
    warp.end = warp.start + (uint64_t)lifetime;
    return warp;
}

bool kt_decoder_run(struct kt_decoder *decoder, const struct kt_device_context *context,
                    const struct kt_device *device, const struct kt_raw_launch *raw,
                    struct kt_launch *launch, struct kt_events *events, struct kt_error *error)
{
    const struct kt_sampling *sampling = &context->facts.sampling;
    describe_launch(raw, launch);
    uint32_t chosen[32];
    uint32_t per_block = list_chosen_warps(launch, sampling->warp_mask, chosen);
    size_t count;
    bool whole = survey_warps(decoder, raw->warps, &count);
    if (!whole || !per_block || count > raw->head.warps)
        return kt_fail(error, "the record of launch %llu is damaged",
                       (unsigned long long)raw->head.number);
    kt_events_clear(events);
    if (!kt_array_resize(&events->clocks, decoder->clock_count))
        return kt_fail_memory(error);
    if (!kt_array_reserve(&events->warps, count))
        return kt_fail_memory(error);

    decoder->warps.context = context;
    decoder->warps.head = &raw->head;
    decoder->warps.launch = launch;
    decoder->warps.events = events;
    decoder->warps.anchors = &decoder->anchors;
    struct kt_reader warps = raw->warps;
    while (events->warps.count < count) {
        struct kt_raw_warp raw_warp = {.head = take_warp(&warps)};
        uint32_t index = raw_warp.head->index;
        struct kt_warp warp = place_warp(decoder, launch, &raw_warp);
        warp.block = sampling->block_first + index / per_block * sampling->block_step;
        warp.index = chosen[index % per_block];
        if (!kt_warp_decode(&decoder->warps, &raw_warp, &warp))
            return kt_fail_memory(error);
        events->warps.items[events->warps.count++] = warp;
    }
    launch->warp_count = count;
    launch->span_count = events->spans.count;
    uint64_t absent = raw->head.warps - count;
    launch->cancelled_warps = KT_MIN(raw->cancelled_warps, absent);
    launch->missing_warps = absent - launch->cancelled_warps;
    if (!kt_clock_fit(&decoder->anchors, device, launch, events))
        return kt_fail_memory(error);
    return true;
}
