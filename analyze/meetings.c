#include "analyze/meetings.h"

#include <math.h>

/* The stamps say for which block and warp `first` and `latest` hold. */
struct chain {
    const struct kt_warp *block, *warp;
    uint32_t first, latest;
};

struct gatherer {
    const struct kt_loaded *loaded;
    const struct kt_warp *block; /* its first warp */
    struct chain *chains;        /* by label */
    KT_ARRAY(struct kt_meeting) meetings;
};

/* Returns NULL without memory. */
static struct kt_meeting *next_meeting(struct gatherer *gatherer, const struct kt_warp *warp,
                                       uint32_t label)
{
    struct chain *chain = &gatherer->chains[label];
    if (chain->block != gatherer->block)
        *chain = (struct chain){.block = gatherer->block, .first = KT_NONE};
    if (!kt_array_reserve(&gatherer->meetings, gatherer->meetings.count + 1))
        return NULL;
    uint32_t *link =
        chain->warp == warp ? &gatherer->meetings.items[chain->latest].next : &chain->first;
    if (*link == KT_NONE) {
        *link = (uint32_t)gatherer->meetings.count++;
        gatherer->meetings.items[*link] = (struct kt_meeting){.label = label,
                                                              .first = INFINITY,
                                                              .before_last = -INFINITY,
                                                              .last = -INFINITY,
                                                              .first_leave = INFINITY,
                                                              .next = KT_NONE};
    }
    chain->warp = warp;
    chain->latest = *link;
    return &gatherer->meetings.items[*link];
}

static bool arrive(struct gatherer *gatherer, const struct kt_warp *warp,
                   const struct kt_span *span)
{
    const struct kt_loaded *loaded = gatherer->loaded;
    struct kt_meeting *meeting =
        next_meeting(gatherer, warp, loaded->trace->sites.items[span->site].label);
    if (!meeting || span->flags & KT_SPAN_UNMEASURED)
        return meeting;
    uint32_t clock = gatherer->block->clock;
    double arrival = kt_tick_on(loaded->events, clock, warp, kt_span_start(span));
    double leave = kt_tick_on(loaded->events, clock, warp, kt_span_end(span));
    meeting->warps++;
    meeting->arrivals += arrival;
    meeting->first = KT_MIN(meeting->first, arrival);
    meeting->first_leave = KT_MIN(meeting->first_leave, leave);
    meeting->before_last = KT_MAX(meeting->before_last, KT_MIN(meeting->last, arrival));
    if (arrival > meeting->last) {
        meeting->last = arrival;
        meeting->last_warp = warp;
        meeting->last_span = span;
    }
    return true;
}

static bool gather_block(struct gatherer *gatherer, const bool *chosen, const struct kt_warp *end)
{
    gatherer->meetings.count = 0;
    for (const struct kt_warp *warp = gatherer->block; warp < end; warp++)
        kt_warp_each (span, gatherer->loaded->events, warp)
            if (chosen[span->site] && !arrive(gatherer, warp, span))
                return false;
    return true;
}

bool kt_walk_meetings(const struct kt_loaded *loaded, const bool *chosen, kt_meeting_visitor *visit,
                      void *self)
{
    const struct kt_events *events = loaded->events;
    struct gatherer gatherer = {
        .loaded = loaded, .chains = calloc(loaded->trace->sites.count + 1, sizeof(struct chain))};
    bool visited = gatherer.chains;
    for (uint32_t first = 0, end; visited && first < events->warps.count; first = end) {
        end = kt_block_end(events, first);
        if (end - first < 2)
            continue;
        gatherer.block = &events->warps.items[first];
        visited = gather_block(&gatherer, chosen, events->warps.items + end);
        kt_array_each (meeting, &gatherer.meetings)
            visited = visited && (meeting->warps < 2 || visit(self, loaded, meeting));
    }
    free(gatherer.chains);
    kt_array_free(&gatherer.meetings);
    return visited;
}
