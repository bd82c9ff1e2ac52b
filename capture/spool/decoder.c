#include "capture/spool/decoder.h"

#include "capture/spool/warp_decoder.h"

enum {
    MAX_SMS = KTRACE_STAMP_WHOLE_WARP >> KTRACE_STAMP_SM_SHIFT,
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
    uint64_t timer =
        kt_join(stamp->timer & ~(uint32_t)KTRACE_LAP_MASK, stamp->high >> KTRACE_STAMP_TIMER_SHIFT);
    return near_ns + stamp_distance((uint64_t)near_ns, timer);
}

static void unpack_shape(uint32_t packed, uint32_t shape[3])
{
    for (int axis = 0; axis < 3; axis++, packed >>= 11)
        shape[axis] = packed & 2047;
}

static void describe_launch(const struct kt_log_entry *entry, struct kt_launch *launch)
{
    launch->grid_id = kt_join(entry->grid_id_low, entry->grid_id_high);
    for (int axis = 0; axis < 3; axis++)
        launch->grid[axis] = entry->grid[axis];
    unpack_shape(entry->block, launch->block);
    unpack_shape(entry->cluster, launch->cluster);
    launch->dynamic_shared = entry->dynamic_shared;
    launch->start_ns = (int64_t)(kt_join(entry->timer_low, entry->timer_high) & INT64_MAX >> 1);
    launch->unit = KT_TICKS_CYCLES;
}

/* Gives each SM a clock, whose tick 0 is its earliest start. */
static bool find_clocks(struct kt_decoder *decoder, const kt_raw_warps *warps,
                        struct kt_events *events)
{
    uint32_t count = 0;
    kt_array_each (body, warps) {
        const struct kt_stamp *start = &((const struct kt_spool_warp *)body->at)->header.start;
        uint16_t sm = stamp_sm(start);
        uint32_t *clock = &decoder->clock_of_sm[sm];
        if (*clock >= count || decoder->clocks[*clock].sm != sm)
            decoder->clocks[ *clock = count++] = (struct sm_clock){stamp_clock(start), sm};
        else if (stamp_distance(decoder->clocks[*clock].origin, stamp_clock(start)) < 0)
            decoder->clocks[*clock].origin = stamp_clock(start);
    }
    return kt_array_resize(&events->clocks, count);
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
    const struct kt_warp_header *header = &raw->head.header;
    struct kt_warp warp = {.sm = stamp_sm(&header->start), .role = KT_NONE};
    warp.clock = decoder->clock_of_sm[warp.sm];
    raw->clock_origin = decoder->clocks[warp.clock].origin;
    raw->start_ns = stamp_ns(&header->start, launch->start_ns);
    raw->end_ns = stamp_ns(&header->end, raw->start_ns);
    int64_t start = stamp_distance(raw->clock_origin, stamp_clock(&header->start));
    int64_t lifetime = stamp_distance(stamp_clock(&header->start), stamp_clock(&header->end));
    if (start < 0 || lifetime < 0 || stamp_sm(&header->end) != warp.sm) {
        warp.flags = KT_WARP_UNCERTAIN;
        lifetime = 0;
    }
    warp.start = (uint64_t)KT_MAX(start, 0);
    warp.end = warp.start + (uint64_t)lifetime;
    return warp;
}

bool kt_decoder_run(struct kt_decoder *decoder, const struct kt_device_context *context,
                    const struct kt_device *device, const struct kt_log_entry *entry,
                    const kt_raw_warps *warps, struct kt_launch *launch, struct kt_events *events,
                    struct kt_error *error)
{
    const struct kt_sampling *sampling = &context->facts.sampling;
    uint32_t chosen[32];
    describe_launch(entry, launch);
    uint32_t per_block = list_chosen_warps(launch, sampling->warp_mask, chosen);
    if (!per_block || warps->count > entry->warps || kt_log_shift(entry) < KTRACE_UNIT_SHIFT ||
        kt_log_shift(entry) > KTRACE_MAX_SHIFT)
        return kt_fail(error, "the record of launch %u is damaged", entry->number0);
    kt_events_clear(events);
    if (!find_clocks(decoder, warps, events) || !kt_array_reserve(&events->warps, warps->count))
        return kt_fail_memory(error);

    decoder->warps.context = context;
    decoder->warps.entry = entry;
    decoder->warps.launch = launch;
    decoder->warps.events = events;
    decoder->warps.anchors = &decoder->anchors;
    kt_array_each (body, warps) {
        struct kt_raw_warp raw = {.body = *body};
        kt_reader_copy(&raw.body, &raw.head, sizeof raw.head);
        struct kt_warp warp = place_warp(decoder, launch, &raw);
        warp.block = sampling->block_first + raw.head.index / per_block * sampling->block_step;
        warp.index = chosen[raw.head.index % per_block];
        if (!kt_warp_decode(&decoder->warps, &raw, &warp) || !kt_array_push(&events->warps, warp))
            return kt_fail_memory(error);
    }
    launch->warp_count = events->warps.count;
    launch->span_count = events->spans.count;
    launch->missing_warps = entry->warps - warps->count;
    return kt_clock_fit(&decoder->anchors, device, launch, events) || kt_fail_memory(error);
}
