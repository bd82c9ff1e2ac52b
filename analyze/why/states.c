#include "analyze/why/states.h"

enum {
    /* Longer than a few trips to DRAM, or than a group of multiplications. A shorter wait may be
     * chance, or be hidden by work that no probe has seen. */
    LONG_WAIT_TICKS = 2000,
    FIRST_WITH_TCGEN05 = 100 /* a compute capability */
};

/* One worker's way through its life. */
struct walk {
    struct kt_states *states;
    const struct kt_team *team;
    const struct kt_warp *warp;
    struct kt_clock_reader clock;
    enum kt_part prologue; /* for all until its first multiplication; KT_PARTS after that */
    uint64_t tick;         /* up to which it has been added */
    const struct kt_span *next_span; /* the first that may lie in the code after that */
    uint32_t last_wait;              /* a site, or KT_NONE */
    bool fills_pipeline;             /* it has yet to get its first input, in an SM's first block */
};

static int by_value(const void *a, const void *b)
{
    return KT_COMPARE(*(const double *)a, *(const double *)b);
}

static void find_busiest_warp(struct kt_states *states)
{
    const struct kt_events *events = states->loaded->events;
    double *ticks = states->running_ticks;
    kt_array_each (warp, &events->warps)
        ticks[warp->index] += (double)kt_running_ticks(events, states->sites.waits, warp);
    double sorted[KT_MAX_BLOCK_WARPS];
    size_t count = 0;
    uint32_t busiest = 0;
    for (uint32_t i = 0; i < KT_MAX_BLOCK_WARPS; i++) {
        states->account->running_ticks += ticks[i] / (double)KT_MAX(events->warps.count, 1);
        if (ticks[i] > 0)
            sorted[count++] = ticks[i];
        if (ticks[i] > ticks[busiest])
            busiest = i;
    }
    qsort(sorted, count, sizeof *sorted, by_value);
    states->account->busiest_warp = busiest;
    states->account->busiest_ratio = count ? ticks[busiest] / sorted[(count - 1) / 2] : 1;
}

/* From tcgen05 on, a range that issues multiplications says nothing of how long they run. */
static void guess_multiplications(struct kt_states *states)
{
    const struct kt_trace *trace = states->loaded->trace;
    int64_t capability = trace->devices.items[states->loaded->launch->device].compute_capability;
    if (capability <= 0 || capability >= FIRST_WITH_TCGEN05)
        return;
    states->sites.guesses_mma = true;
    kt_array_each (span, &states->loaded->events->spans) {
        if (kt_stands_for_mma(&states->sites, span->site)) {
            states->account->mma_site = span->site;
            states->account->is_of_tensor_cores = true;
            return;
        }
    }
}

static void set_unseen(struct kt_states *states, enum kt_unseen why)
{
    states->are_known = false;
    states->account->why_unseen = why;
}

/* The end of a tcgen05 multiplication is not recorded, so no wait beside one can be judged. */
static void survey_events(struct kt_states *states)
{
    const struct kt_events *events = states->loaded->events;
    bool multiplies = false;
    states->are_known = true;
    kt_array_each (warp, &events->warps) {
        if (warp->lost_events)
            set_unseen(states, KT_UNSEEN_EVENTS);
        if (warp->index >= KT_MAX_BLOCK_WARPS)
            set_unseen(states, KT_UNSEEN_SMS);
    }
    kt_array_each (span, &events->spans) {
        multiplies |= states->sites.probed[span->site] == KT_PROBED_WGMMA_ISSUE;
        if (states->sites.probed[span->site] == KT_PROBED_TCGEN05)
            set_unseen(states, KT_UNSEEN_TCGEN05);
    }
    states->account->is_of_tensor_cores = multiplies && states->are_known;
    if (!multiplies && states->are_known)
        guess_multiplications(states);
}

bool kt_states_begin(struct kt_states *states, const struct kt_loaded_launch *loaded,
                     struct kt_site_facts *facts, struct kt_account *account)
{
    *states = (struct kt_states){.loaded = loaded, .account = account};
    if (!kt_site_facts_add(facts, loaded))
        return false;
    states->sites = *facts;
    survey_events(states);
    if (!states->are_known)
        return true;
    find_busiest_warp(states);
    return kt_flights_learn(&states->flights, loaded, states->sites.probed);
}

bool kt_states_add(struct kt_states *states, enum kt_state state, uint32_t subject, double start_ns,
                   double end_ns)
{
    if (end_ns <= start_ns)
        return true;
    if (!kt_array_push(&states->changes, (struct kt_change){start_ns, subject, (uint8_t)state, 1}))
        return false;
    return kt_array_push(&states->changes, (struct kt_change){end_ns, subject, (uint8_t)state, -1});
}

/* Only idle tensor cores show that a pipeline is too slow. Without them, it may be at the limit of
 * memory. */
static enum kt_part part_of_copy_ahead(const struct walk *walk)
{
    return walk->states->account->is_of_tensor_cores ? KT_PART_STARVED : KT_PART_COPY_AHEAD;
}

static bool waits_for_late_warp(const struct walk *walk, const struct kt_span *wait,
                                uint64_t worked_ticks)
{
    const struct kt_states *states = walk->states;
    if (kt_span_ticks(wait) > LONG_WAIT_TICKS && kt_span_ticks(wait) > worked_ticks)
        return true;
    double most_ticks = states->running_ticks[states->account->busiest_warp];
    return states->account->busiest_ratio > KT_UNEVEN_RATIO &&
           most_ticks > KT_UNEVEN_RATIO * states->running_ticks[walk->warp->index];
}

/* Of a wait that other warps, or their copies, release. */
static enum kt_part part_of_meeting(const struct walk *walk, const struct kt_span *wait,
                                    uint64_t worked_ticks)
{
    const struct kt_team *team = walk->team;
    const struct kt_trace *trace = walk->states->loaded->trace;
    enum kt_probed probed = walk->states->sites.probed[wait->site];
    bool is_for_helpers =
        team->has_helpers && !(team->helper_waits & kt_wait_bit(trace, wait->site));
    if (is_for_helpers && !team->helpers_copy)
        return KT_PART_STARVED;
    if (is_for_helpers && probed != KT_PROBED_BARRIER)
        return team->helpers_are_busy ? KT_PART_STARVED : part_of_copy_ahead(walk);
    if (probed == KT_PROBED_MBARRIER_WAIT && team->copies)
        return team->copies_ahead ? part_of_copy_ahead(walk) : KT_PART_BARE_COPY;
    if (walk->states->account->is_of_tensor_cores)
        return KT_PART_BARE_CODE;
    bool is_barrier = kt_site_operation(&trace->sites.items[wait->site]) == KT_OPERATION_BARRIER;
    bool is_among_warps = is_barrier || probed == KT_PROBED_MBARRIER_WAIT;
    if (is_among_warps && waits_for_late_warp(walk, wait, worked_ticks))
        return KT_PART_LATE_WARP;
    return KT_PART_OTHER_WAIT;
}

static enum kt_part part_of_wait(const struct walk *walk, const struct kt_span *wait,
                                 uint64_t worked_ticks)
{
    switch (walk->states->sites.probed[wait->site]) {
    case KT_PROBED_CP_ASYNC_WAIT:
        if (walk->states->loaded->trace->sites.items[wait->site].pending)
            return part_of_copy_ahead(walk);
        return KT_PART_BARE_COPY;
    case KT_PROBED_BULK_WAIT:
        return KT_PART_BARE_COPY;
    case KT_PROBED_WGMMA_WAIT:
        return KT_PART_BARE_CODE;
    case KT_PROBED_GRID_WAIT:
        return KT_PART_OTHER_WAIT;
    case KT_PROBED_NOTHING:
        if (kt_span_ticks(wait) <= LONG_WAIT_TICKS)
            return KT_PART_OTHER_WAIT;
        return part_of_meeting(walk, wait, worked_ticks);
    default:
        return part_of_meeting(walk, wait, worked_ticks);
    }
}

static void offer_example(struct kt_example *kept, const struct walk *walk,
                          const struct kt_span *wait, uint64_t end)
{
    const struct kt_events *events = walk->states->loaded->events;
    if (end - walk->tick <= kept->end - kept->start)
        return;
    kept->warp = (uint32_t)(walk->warp - events->warps.items);
    kept->span = wait ? (uint32_t)(wait - events->spans.items) : KT_NONE;
    kept->start = walk->tick;
    kept->end = end;
}

/* Adds the worker's time up to `end`. It spends that in `wait`, or running if that is NULL. */
static bool advance(struct walk *walk, const struct kt_span *wait, struct kt_account_entry place,
                    uint64_t end)
{
    struct kt_states *states = walk->states;
    if (end <= walk->tick)
        return true;
    if (walk->prologue != KT_PARTS)
        place.part = walk->prologue;
    uint32_t entry = kt_account_find(states->account, states->loaded->trace, place);
    if (entry == KT_NONE)
        return false;
    offer_example(&states->account->entries.items[entry].example, walk, wait, end);
    double start_ns = kt_clock_reader_ns(&walk->clock, walk->tick);
    walk->tick = end;
    bool is_waiting = wait || place.part == KT_PART_BARE_COPY;
    enum kt_state state = is_waiting ? KT_STATE_WAITING : KT_STATE_RUNNING;
    return kt_states_add(states, state, entry, start_ns, kt_clock_reader_ns(&walk->clock, end));
}

/* The innermost range that fills most of the code up to `end`, or NULL. Each span is looked at
 * once. */
static const struct kt_span *find_filling_range(struct walk *walk, uint64_t end)
{
    const struct kt_span *spans = walk->states->loaded->events->spans.items;
    const struct kt_span *last = spans + walk->warp->first_span + walk->warp->span_count;
    const struct kt_span *range = NULL;
    for (; walk->next_span < last && kt_span_start(walk->next_span) < end; walk->next_span++) {
        const struct kt_span *span = walk->next_span;
        bool is_within = kt_span_start(span) >= walk->tick && kt_span_end(span) <= end;
        if (is_within && 2 * kt_span_ticks(span) > end - walk->tick)
            range = span;
    }
    return range;
}

static enum kt_part part_of_code(const struct walk *walk, uint64_t end)
{
    const struct kt_account *account = walk->states->account;
    if (kt_account_sees_multiplications(account))
        return KT_PART_BARE_CODE;
    /* A multiplication may go on for a while after its range. */
    if (account->is_of_tensor_cores && end > walk->tick + LONG_WAIT_TICKS)
        return KT_PART_BARE_CODE;
    return KT_PART_RUNNING;
}

/* Whether the code is the half of a loop's turn that fills shared memory by plain loads, between
 * two barriers. Its time is that of the loads, so it is a wait in all but name. */
static bool only_fetches(const struct kt_trace *trace, const struct kt_gap *code)
{
    static const enum kt_instruction_kind working[] = {
        KT_INSTRUCTION_FLOAT, KT_INSTRUCTION_SPECIAL,    KT_INSTRUCTION_SHUFFLE,
        KT_INSTRUCTION_STORE, KT_INSTRUCTION_ATOMIC,     KT_INSTRUCTION_LOCAL,
        KT_INSTRUCTION_TMA,   KT_INSTRUCTION_ASYNC_COPY, KT_INSTRUCTION_MMA};
    if (!code || code->from == KT_NONE || code->to == KT_NONE || code->from == code->to)
        return false;
    if (!code->instructions[KT_INSTRUCTION_LOAD] || !code->instructions[KT_INSTRUCTION_SHARED])
        return false;
    for (size_t i = 0; i < KT_COUNT(working); i++)
        if (code->instructions[working[i]])
            return false;
    const struct kt_gap *rest = kt_trace_find_gap(trace, code->kernel, code->to, code->from);
    if (!rest || rest->instructions[KT_INSTRUCTION_LOAD] ||
        !rest->instructions[KT_INSTRUCTION_SHARED])
        return false;
    return kt_site_operation(&trace->sites.items[code->from]) == KT_OPERATION_BARRIER &&
           kt_site_operation(&trace->sites.items[code->to]) == KT_OPERATION_BARRIER;
}

/* `next_wait` is a site, or KT_NONE at the warp's end. */
static bool add_code(struct walk *walk, uint32_t next_wait, uint64_t end)
{
    const struct kt_loaded_launch *loaded = walk->states->loaded;
    struct kt_account_entry code = {
        .part = part_of_code(walk, end),
        .site = KT_NONE,
        .code =
            kt_trace_find_gap(loaded->trace, loaded->launch->kernel, walk->last_wait, next_wait),
    };
    if (code.part == KT_PART_RUNNING && only_fetches(loaded->trace, code.code))
        code.part = KT_PART_BARE_COPY;
    const struct kt_span *range = find_filling_range(walk, end);
    if (range) {
        struct kt_account_entry named = {.part = code.part, .site = range->site};
        if (!advance(walk, NULL, code, kt_span_start(range)))
            return false;
        if (!advance(walk, NULL, named, kt_span_end(range)))
            return false;
    }
    return advance(walk, NULL, code, end);
}

static bool add_wait(struct walk *walk, const struct kt_span *wait)
{
    uint64_t worked_ticks = kt_span_start(wait) - walk->tick;
    if (!add_code(walk, wait->site, kt_span_start(wait)))
        return false;
    walk->last_wait = wait->site;
    struct kt_account_entry place = {.part = part_of_wait(walk, wait, worked_ticks),
                                     .site = wait->site};
    /* However fast the producer, the first input must be waited for. */
    if (place.part == KT_PART_STARVED && walk->fills_pipeline) {
        place.part = KT_PART_RAMP_UP;
        walk->fills_pipeline = false;
    }
    return advance(walk, wait, place, KT_MIN(kt_span_end(wait), walk->warp->end));
}

static bool add_flights(struct walk *walk)
{
    struct kt_states *states = walk->states;
    if (!kt_flights_of_warp(&states->flights, states->loaded, states->sites.probed, walk->warp))
        return false;
    kt_array_each (flight, &states->flights.list) {
        double start_ns = kt_clock_reader_ns(&walk->clock, flight->start);
        double end_ns = kt_clock_reader_ns(&walk->clock, flight->end);
        if (!kt_states_add(states, KT_STATE_FLIGHT, 0, start_ns, end_ns))
            return false;
    }
    return true;
}

static bool end_prologue(struct walk *walk, uint64_t end)
{
    bool added = advance(walk, NULL, (struct kt_account_entry){.site = KT_NONE}, end);
    walk->prologue = KT_PARTS;
    return added;
}

static bool add_mma_range(struct walk *walk, const struct kt_span *range)
{
    uint64_t start = kt_span_start(range), end = KT_MIN(kt_span_end(range), walk->warp->end);
    if (walk->prologue != KT_PARTS && !end_prologue(walk, start))
        return false;
    if (!add_code(walk, range->site, start))
        return false;
    double start_ns = kt_clock_reader_ns(&walk->clock, start);
    walk->tick = KT_MAX(walk->tick, end);
    return kt_states_add(walk->states, KT_STATE_FLIGHT, 0, start_ns,
                         kt_clock_reader_ns(&walk->clock, end));
}

static bool add_worker(struct walk *walk)
{
    const struct kt_states *states = walk->states;
    kt_warp_each (span, states->loaded->events, walk->warp) {
        bool multiplies = states->sites.probed[span->site] == KT_PROBED_WGMMA_ISSUE;
        if (multiplies && walk->prologue != KT_PARTS && !end_prologue(walk, kt_span_start(span)))
            return false;
        /* What lies within a wait or a multiplication adds nothing. */
        if (kt_span_start(span) < walk->tick)
            continue;
        bool added = true;
        if (kt_stands_for_mma(&states->sites, span->site))
            added = add_mma_range(walk, span);
        else if (states->sites.waits[span->site])
            added = add_wait(walk, span);
        if (!added)
            return false;
    }
    if (!add_code(walk, KT_NONE, walk->warp->end))
        return false;
    return add_flights(walk);
}

bool kt_states_add_block(struct kt_states *states, const struct kt_schedule_block *block,
                         bool is_first)
{
    const struct kt_events *events = states->loaded->events;
    uint32_t count = KT_MIN(block->warp_count, KT_MAX_BLOCK_WARPS);
    struct kt_team team = kt_team_of(states->loaded, &states->sites, block->first_warp, count);
    /* A later block's prologue could have been hidden behind an earlier block's work. */
    enum kt_part prologue = is_first ? KT_PART_RAMP_UP : KT_PART_BARE_CODE;
    for (uint32_t i = 0; i < count; i++) {
        const struct kt_warp *warp = &events->warps.items[block->first_warp + i];
        struct walk walk = {
            .states = states,
            .team = &team,
            .warp = warp,
            .clock = {.events = events, .clock = warp->clock},
            .prologue = states->account->is_of_tensor_cores ? prologue : KT_PARTS,
            .tick = warp->start,
            .next_span = events->spans.items + warp->first_span,
            .last_wait = KT_NONE,
            .fills_pipeline = is_first && !states->account->is_of_tensor_cores,
        };
        if (team.is_worker[i] && !add_worker(&walk))
            return false;
    }
    return true;
}

void kt_states_free(struct kt_states *states)
{
    kt_flights_free(&states->flights);
    kt_array_free(&states->changes);
}
