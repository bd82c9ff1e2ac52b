#include "capture/spool/warp_decoder.h"

#include <string.h>

struct walk {
    struct kt_warp_decoder *decoder;
    struct kt_events *events;
    const struct kt_raw_warp *raw;
    struct kt_warp *warp;
    uint64_t clock_mask;     /* the bits of the clock that a record holds */
    uint64_t tick;           /* of the latest event */
    struct kt_anchor anchor; /* the latest */
    uint32_t last_popped;    /* a span, or KT_NONE */
    uint64_t event_count;
    bool damaged;
};

static bool note(struct walk *walk, enum kt_problem_kind kind, uint32_t site)
{
    return kt_launch_add_problem(walk->decoder->launch, (struct kt_problem){kind, site, 1});
}

static const struct kt_device_site *find_site(const struct walk *walk, uint32_t word)
{
    const struct kt_device_context *context = walk->decoder->context;
    const struct kt_spool_launch *head = walk->decoder->head;
    uint64_t address = kt_site_address(head->sites, head->form & KT_FORM_SITE_OFFSETS, word);
    uint32_t at = kt_map_get(&context->site_by_address, address);
    return at == KT_NONE ? NULL : &context->sites.items[at];
}

/* The timer's low half wraps every 4.3 s; the cycles that passed say how often. */
static bool add_anchor(struct walk *walk, uint64_t tick, uint32_t timer)
{
    const struct kt_warp *warp = walk->warp;
    if (warp->flags & KT_WARP_UNCERTAIN)
        return true;
    int64_t expected = walk->anchor.ns, passed = (int64_t)(tick - walk->anchor.tick);
    if (llabs(passed) > 1 << 26)
        expected += (int64_t)((double)passed * (double)(walk->raw->end_ns - walk->raw->start_ns) /
                              (double)(warp->end - warp->start));
    walk->anchor.ns = expected + (int32_t)((timer & KT_TIMER_MASK) - (uint32_t)expected);
    walk->anchor.tick = tick;
    return kt_anchors_add(walk->decoder->anchors, walk->anchor);
}

static bool add_span(struct walk *walk, const struct kt_device_site *site, unsigned flags,
                     uint64_t payload)
{
    struct kt_events *events = walk->events;
    bool bare = walk->decoder->head->form & KT_FORM_NO_PAYLOADS;
    struct kt_span span = {.start = walk->tick,
                           .site = bare ? site->index_without_payload : site->index,
                           .depth = KT_MIN(walk->decoder->pushed.count, KT_MAX_DEPTH),
                           .flags = flags};
    if (events->spans.count >= KT_NONE || !kt_array_push(&events->spans, span))
        return false;
    return !payload || bare || kt_events_set_payload(events, events->spans.count - 1, payload);
}

static struct kt_span *close_span(struct walk *walk, uint32_t index, uint64_t tick, unsigned flags)
{
    struct kt_span *span = &walk->events->spans.items[index];
    span->ticks = tick - kt_span_start(span);
    span->flags |= flags;
    return span;
}

static bool pop(struct walk *walk)
{
    struct kt_warp_decoder *decoder = walk->decoder;
    if (decoder->pushed.count) {
        walk->last_popped = decoder->pushed.items[--decoder->pushed.count];
        close_span(walk, walk->last_popped, walk->tick, 0);
        return true;
    }
    if (walk->last_popped == KT_NONE)
        return note(walk, KT_PROBLEM_EXTRA_POP, KT_NONE);
    struct kt_span *before = &walk->events->spans.items[walk->last_popped];
    before->flags |= KT_SPAN_EXTRA_POP;
    return note(walk, KT_PROBLEM_EXTRA_POP, before->site);
}

/* Tokens come from the cursor, so they rise. Ended ones stay listed, to keep this a search. */
static bool end_token(struct walk *walk, const struct kt_device_site *site, uint32_t token)
{
    struct kt_open_token *tokens = walk->decoder->tokens.items;
    size_t low = 0, count = walk->decoder->tokens.count;
    for (size_t high = count; low < high;) {
        size_t middle = (low + high) / 2;
        if (tokens[middle].token < token)
            low = middle + 1;
        else
            high = middle;
    }
    if (low == count || tokens[low].token != token || tokens[low].span == KT_NONE)
        return note(walk, KT_PROBLEM_BAD_TOKEN, site->index);
    close_span(walk, tokens[low].span, walk->tick, 0);
    tokens[low].span = KT_NONE;
    return true;
}

static bool apply_event(struct walk *walk, const struct kt_device_site *site,
                        const struct kt_record *extras)
{
    uint32_t token = 0, span = (uint32_t)walk->events->spans.count;
    if (site->type & KTRACE_SITE_ANCHORED) {
        token = extras->clock;
        if (!add_anchor(walk, walk->tick, extras++->word))
            return false;
    }
    uint64_t payload =
        site->type >> KTRACE_SITE_PAYLOAD_SHIFT ? kt_join(extras->clock, extras->word) : 0;
    switch (site->type & KTRACE_SITE_KIND_MASK) {
    case KTRACE_SITE_PUSH:
        return add_span(walk, site, 0, payload) && kt_array_push(&walk->decoder->pushed, span);
    case KTRACE_SITE_START:
        return add_span(walk, site, KT_SPAN_FREE, payload) &&
               kt_array_push(&walk->decoder->tokens, (struct kt_open_token){token, span});
    case KTRACE_SITE_END:
        return end_token(walk, site, token);
    case KTRACE_SITE_ROLE:
        walk->warp->role = site->index;
        return true;
    default:
        return add_span(walk, site, 0, payload);
    }
}

static bool is_stream_site(const struct kt_device_site *site)
{
    uint32_t kind = site ? site->type & KTRACE_SITE_KIND_MASK : KTRACE_SITE_KERNEL;
    return kind >= KTRACE_SITE_PUSH && kind <= KTRACE_SITE_ROLE;
}

static uint64_t tick_after(const struct walk *walk, uint64_t tick, struct kt_record record)
{
    uint64_t clock = kt_join(record.clock, record.word & KTRACE_WORD_CLOCK_MASK);
    return tick + ((clock - walk->raw->clock_origin - tick) & walk->clock_mask);
}

/* A wrap that no event saw leaves the last event a whole wrap short of the warp's end. Where the
 * last events were lost, it still shows as much time in few cycles; but the timer wraps too, so it
 * vouches only for brief steps. */
static bool clock_wrapped_unseen(const struct walk *walk, const struct kt_record *records)
{
    const struct kt_spool_warp *head = walk->raw->head;
    const uint64_t slowest_ns_per_tick = 20, leeway_ns = 1000000, brief_ticks = 1 << 22;
    uint64_t tick = walk->warp->start, timed_tick = tick, longest_step = 0;
    uint32_t timer = (uint32_t)walk->raw->start_ns;
    if (!head->records || walk->warp->end - tick <= walk->clock_mask)
        return false;
    for (uint32_t i = 0; i < head->records; i++) {
        struct kt_record record = records[i];
        tick = tick_after(walk, tick, record);
        longest_step = KT_MAX(longest_step, tick - timed_tick);
        if (record.word & KTRACE_WORD_SITE) {
            const struct kt_device_site *site = find_site(walk, ~record.word);
            uint32_t type = site ? site->type : 0, first_extra = i + 1;
            i += kt_site_extra_records(type);
            if (!(type & KTRACE_SITE_ANCHORED) || first_extra == head->records)
                continue;
            record = records[first_extra];
        }
        uint32_t now = record.word & KT_TIMER_MASK;
        if (now - timer > (tick - timed_tick) * slowest_ns_per_tick + leeway_ns)
            return true;
        timer = now;
        timed_tick = tick;
    }
    return (!(head->flags & KT_SPOOL_WARP_TRUNCATED) || longest_step > brief_ticks) &&
           walk->warp->end > tick + walk->clock_mask;
}

/* Decodes events up to the limit. */
static bool walk_records(struct walk *walk, const struct kt_record *records, uint32_t count)
{
    uint32_t limit = walk->decoder->context->facts.sampling.events_per_warp;
    for (uint32_t i = 0; i < count; i++) {
        struct kt_record record = records[i];
        bool is_pop = !(record.word & KTRACE_WORD_SITE);
        const struct kt_device_site *site = is_pop ? NULL : find_site(walk, ~record.word);
        uint64_t tick = tick_after(walk, walk->tick, record);
        if (walk->warp->flags & KT_WARP_UNCERTAIN)
            tick = KT_MIN(tick, walk->warp->end);
        if ((walk->damaged = (!is_pop && !is_stream_site(site)) || tick > walk->warp->end))
            return true;

        uint32_t extras = site ? kt_site_extra_records(site->type) : 0;
        if (i + extras < count && (!limit || walk->event_count < limit)) {
            walk->tick = tick;
            walk->event_count++;
            if (is_pop ? !pop(walk) || !add_anchor(walk, tick, record.word)
                       : !apply_event(walk, site, &records[i + 1]))
                return false;
        }
        i += extras;
    }
    return true;
}

static bool close_open_span(struct walk *walk, uint32_t span, enum kt_problem_kind problem)
{
    if (walk->warp->lost_events) {
        close_span(walk, span, walk->tick, KT_SPAN_CUT);
        return true;
    }
    return note(walk, problem, close_span(walk, span, walk->warp->end, KT_SPAN_UNCLOSED)->site);
}

static bool close_open_spans(struct walk *walk)
{
    bool closed = true;
    kt_array_each (span, &walk->decoder->pushed)
        closed = closed && close_open_span(walk, *span, KT_PROBLEM_NEVER_POPPED);
    kt_array_each (open, &walk->decoder->tokens)
        closed = closed && (open->span == KT_NONE ||
                            close_open_span(walk, open->span, KT_PROBLEM_NEVER_ENDED));
    walk->decoder->pushed.count = walk->decoder->tokens.count = 0;
    return closed;
}

struct loose_span {
    struct kt_span span;
    uint64_t payload;
    uint32_t order;
};

static int compare_loose_spans(const void *left, const void *right)
{
    const struct loose_span *a = left, *b = right;
    return a->span.start != b->span.start ? KT_COMPARE(a->span.start, b->span.start)
                                          : KT_COMPARE(a->order, b->order);
}

/* Any-lane records are written as they end, apart from the others, so they are merged in. */
static bool sort_spans(struct kt_events *events, uint32_t first)
{
    uint32_t count = (uint32_t)events->spans.count - first;
    struct loose_span *loose = calloc(count + 1, sizeof *loose);
    bool sorted = loose && kt_events_set_payload(events, events->spans.count, 0);
    if (sorted) {
        events->payloads.count--;
        for (uint32_t i = 0; i < count; i++)
            loose[i] = (struct loose_span){events->spans.items[first + i],
                                           events->payloads.items[first + i], i};
        qsort(loose, count, sizeof *loose, compare_loose_spans);
        for (uint32_t i = 0; i < count; i++) {
            events->spans.items[first + i] = loose[i].span;
            events->payloads.items[first + i] = loose[i].payload;
        }
    }
    free(loose);
    return sorted;
}

static bool walk_any_lane_records(struct walk *walk, const struct kt_any_lane_record *records)
{
    const struct kt_spool_warp *head = walk->raw->head;
    struct kt_warp *warp = walk->warp;
    uint32_t kept = 0;
    for (uint32_t i = 0; i < head->any_lane_records; i++) {
        const struct kt_device_site *site = find_site(walk, records[i].site);
        uint32_t kind = site ? site->type & KTRACE_SITE_KIND_MASK : KTRACE_SITE_KERNEL;
        uint64_t end = (records[i].last_clock - walk->raw->clock_origin) & KT_MAX_TICK >> 1;
        uint64_t ticks = records[i].last_clock - records[i].first_clock;
        if (kind < KTRACE_SITE_ANY_LANE_MARK || end > warp->end || end < warp->start ||
            ticks > (kind == KTRACE_SITE_ANY_LANE_RANGE ? end - warp->start : 0)) {
            walk->damaged = true;
            continue;
        }
        walk->tick = end - ticks;
        if (!add_span(walk, site, kind == KTRACE_SITE_ANY_LANE_RANGE ? KT_SPAN_FREE : 0,
                      records[i].payload) ||
            !add_anchor(walk, end, records[i].timer))
            return false;
        close_span(walk, (uint32_t)walk->events->spans.count - 1, end, 0);
        kept++;
    }
    walk->event_count += kept;
    warp->lost_events += head->any_lane_events - KT_MIN(kept, head->any_lane_events);
    return !kept || sort_spans(walk->events, warp->first_span);
}

static bool decode_events(struct walk *walk)
{
    const struct kt_spool_warp *head = walk->raw->head;
    const struct kt_record *records = (const void *)(head + 1);
    if (clock_wrapped_unseen(walk, records))
        walk->warp->flags |= KT_WARP_UNCERTAIN;
    if (!walk_records(walk, records, head->records))
        return false;
    if (head->events > walk->event_count) {
        walk->warp->lost_events = head->events - walk->event_count;
        walk->warp->kept_until = walk->tick;
    }
    if (!close_open_spans(walk))
        return false;
    return walk_any_lane_records(walk, (const void *)(records + head->records));
}

bool kt_warp_decode(struct kt_warp_decoder *decoder, struct kt_raw_warp *raw, struct kt_warp *warp)
{
    struct kt_events *events = decoder->events;
    unsigned clock_bits = decoder->head->form & KT_FORM_CLOCK32 ? 32 : 36;
    struct walk walk = {.decoder = decoder,
                        .events = events,
                        .raw = raw,
                        .warp = warp,
                        .clock_mask = (UINT64_C(1) << clock_bits) - 1,
                        .tick = warp->start,
                        .anchor = {warp->start, raw->start_ns, warp->clock},
                        .last_popped = KT_NONE};
    bool with_events = !decoder->context->facts.sampling.lifetimes_only,
         end_is_known = !(warp->flags & KT_WARP_UNCERTAIN);
    warp->first_span = (uint32_t)events->spans.count;
    warp->kept_until = warp->end;
    if (!kt_anchors_add(decoder->anchors, walk.anchor) || (with_events && !decode_events(&walk)))
        return false;
    warp->span_count = (uint32_t)events->spans.count - warp->first_span;

    bool uncertain = warp->flags & KT_WARP_UNCERTAIN;
    for (uint32_t i = 0; uncertain && i < warp->span_count; i++)
        events->spans.items[warp->first_span + i].flags |= KT_SPAN_UNCERTAIN;
    if (end_is_known &&
        !kt_anchors_add(decoder->anchors, (struct kt_anchor){warp->end, raw->end_ns, warp->clock}))
        return false;
    if (with_events && raw->head->flags & KT_SPOOL_WARP_MISSED)
        warp->flags |= KT_WARP_WITHOUT_LANE_0;
    decoder->launch->event_count += walk.event_count;
    decoder->launch->lost_events += warp->lost_events;
    return (!uncertain || note(&walk, KT_PROBLEM_CLOCK, KT_NONE)) &&
           (!walk.damaged || note(&walk, KT_PROBLEM_DAMAGED, KT_NONE)) &&
           (!(warp->flags & KT_WARP_WITHOUT_LANE_0) ||
            note(&walk, KT_PROBLEM_WITHOUT_LANE_0, KT_NONE));
}
