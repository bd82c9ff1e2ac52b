/* A cell holds only the low bits of the clock. The warp's first and last stamps hold them all, so
 * each event's tick is the first after the one before it that ends in those bits. Had the bits
 * wrapped between two events, the last event would come out a whole wrap short of the warp's end.
 * Where that may be so, the warp is flagged. */
#include "capture/agent/warps/patched_slot.h"

#include "capture/spool/patched_cells.h"

#include <string.h>

_Static_assert(sizeof(struct kt_patched_head) == sizeof(struct kt_slot_head), "slot layout");

static struct kt_stamp stamp_of(uint64_t clock, uint64_t timer, uint32_t sm)
{
    uint32_t high = (uint32_t)(clock >> 32) & KTRACE_STAMP_CLOCK_MASK;
    high |= (sm << KTRACE_STAMP_SM_SHIFT) % KTRACE_STAMP_WHOLE_WARP;
    high |= (uint32_t)(timer >> 32) << KTRACE_STAMP_TIMER_SHIFT;
    return (struct kt_stamp){(uint32_t)clock, (uint32_t)timer, high};
}

struct kt_slot_state kt_patched_state_of(const struct kt_patched_head *head,
                                         const struct kt_room *room, uint32_t warp)
{
    struct kt_slot_state state = {.has_started = head->start_timer != 0};
    uint32_t ended = head->state >> KT_PATCHED_LANES_SHIFT & KT_PATCHED_LANES_MASK;
    if (!state.has_started)
        return state;
    state.start = stamp_of(head->start_clock, head->start_timer, head->sm);
    state.has_ended =
        ended == kt_shape_lanes(room->launch.block, &kt_agent.settings.sampling, warp);
    return state;
}

unsigned kt_patched_shift_to_hold(uint64_t cells)
{
    uint64_t size = cells ? KT_PATCHED_OVERHEAD + cells * KT_PATCHED_CELL_SIZE : 0;
    unsigned shift = KTRACE_MIN_SHIFT;
    while (shift < KTRACE_MAX_SHIFT && UINT64_C(1) << shift < size)
        shift++;
    return shift;
}

static uint32_t capacity_of(const struct kt_room *room)
{
    return ((UINT32_C(1) << room->shift) - KT_PATCHED_OVERHEAD) / KT_PATCHED_CELL_SIZE;
}

struct kt_slot_fill kt_patched_fill_of(const struct kt_patched_head *head,
                                       const struct kt_room *room)
{
    struct kt_slot_fill fill = {.extent = sizeof *head};
    if (!room->kernel->patched->sites.count)
        return fill;
    uint32_t capacity = capacity_of(room);
    fill.cells_needed = head->count + capacity;
    /* The state also tells of a count that has wrapped. */
    bool was_filled = !(head->state & KT_PATCHED_HAS_ROOM);
    fill.overflowed = was_filled && fill.cells_needed != capacity;
    uint32_t taken = was_filled ? capacity : KT_MIN(fill.cells_needed, capacity);
    /* Cells that find no room are written over the last. */
    fill.cells_kept = taken - fill.overflowed;
    fill.extent = kt_slot_round_extent(KT_PATCHED_OVERHEAD + taken * KT_PATCHED_CELL_SIZE);
    return fill;
}

static void put_events(struct kt_spool_warp *warp, const uint8_t *slot,
                       const struct kt_slot_fill *fill, const struct kt_twin *twin)
{
    const struct kt_patched_head *head = (const struct kt_patched_head *)slot;
    const struct kt_patched_cell *cells = (const struct kt_patched_cell *)(head + 1);
    struct kt_cell_walk walk = {.twin = twin,
                                .to = (struct kt_record *)(warp + 1),
                                .clock = head->start_clock,
                                .ends_in_open_wait = fill->ends_in_open_wait,
                                .lost_cells = fill->cells_needed - fill->cells_kept};
    kt_cells_walk(&walk, cells, fill->cells_kept);

    warp->records = walk.records;
    /* Nothing tells whether a lost cell was a range or a mark. */
    warp->events = (uint32_t)KT_MIN(walk.records - walk.payloads + 2 * walk.lost_cells, UINT32_MAX);
    if (fill->overflowed)
        warp->flags |= KT_SPOOL_WARP_TRUNCATED;
    if (!fill->is_unfinished)
        walk.may_have_wrapped |= head->end_clock - walk.clock > UINT32_MAX >> twin->bits.first;
    if (warp->records && walk.may_have_wrapped)
        warp->flags |= KT_SPOOL_WARP_MAY_HAVE_WRAPPED;
}

void kt_patched_convert(const uint8_t *slot, const struct kt_slot_fill *fill,
                        const struct kt_room *room, uint32_t warp, struct kt_buffer *out)
{
    const struct kt_patched_head *head = (const struct kt_patched_head *)slot;
    size_t most_records = kt_cells_most_records(
        room->kernel->patched, (const struct kt_patched_cell *)(head + 1), fill->cells_kept);
    if (!kt_buffer_reserve(out, sizeof(struct kt_spool_warp) + most_records * KTRACE_RECORD_SIZE))
        return;
    struct kt_spool_warp *converted = (struct kt_spool_warp *)(out->bytes + out->size);
    *converted = (struct kt_spool_warp){
        .index = warp,
        .start = stamp_of(head->start_clock, head->start_timer, head->sm),
        .end = stamp_of(head->end_clock, head->end_timer, head->sm),
    };
    if (!kt_agent.settings.sampling.lifetimes_only)
        put_events(converted, slot, fill, room->kernel->patched);
    out->size += sizeof *converted + (size_t)converted->records * KTRACE_RECORD_SIZE;
}

static void spool_alternatives(const struct kt_traced_kernel *kernel, uint32_t number,
                               struct kt_buffer *names, struct kt_sites *sites)
{
    struct kt_spool_site frame = {kernel->sites + (uint64_t)number * KTRACE_SITE_ALIGNMENT,
                                  KTRACE_SITE_PUSH | KTRACE_SITE_WAIT, 0};
    if (kt_map_get(&sites->type_by_address, frame.address) != KT_NONE)
        return;
    kt_spool_begin(sites->spool, KT_FRAME_SITE, &frame, sizeof frame);
    kt_buffer_append(&sites->spool->pending, names->bytes, names->size);
    kt_buffer_append(&sites->spool->pending, "\0", 2);
    kt_spool_end(sites->spool);
    bool is_noted = kt_map_set(&sites->type_by_address, frame.address, frame.type);
    sites->spool->pending.failed |= names->failed || !is_noted;
}

/* Returns the number of the wait that a first word names, or KT_NONE if only marks have its bits.
 * In a kernel of many sites, the rest of the number would have come with the wait's end. The waits
 * that it may be are then spooled as one site, which is numbered after the twin's own. */
static uint32_t name_open_wait(const struct kt_traced_kernel *kernel, uint32_t word,
                               struct kt_sites *sites)
{
    const struct kt_twin *twin = kernel->patched;
    uint32_t mask = (1U << twin->bits.first) - 1;
    uint32_t first = KT_NONE;
    bool are_several = false;
    struct kt_buffer names = {0};
    for (uint32_t site = (word & mask) - 1; site < twin->sites.count; site += mask) {
        const char *name = twin->sites.items[site].name;
        if (!kt_twin_site_is_wait(twin, site))
            continue;
        if (first == KT_NONE) {
            first = site;
            kt_buffer_printf(&names, "%s", name);
        } else if (strcmp(name, twin->sites.items[first].name) != 0) {
            are_several = true;
            kt_buffer_printf(&names, " or %s", name);
        }
    }
    if (are_several) {
        first = (uint32_t)twin->sites.count + (word & mask);
        spool_alternatives(kernel, first, &names, sites);
    }
    kt_buffer_free(&names);
    return first;
}

/* Whether a cell whose second word holds no clock could be a mark's. */
static bool may_be_mark(const struct kt_twin *twin, struct kt_patched_cell cell)
{
    uint32_t mask = (1U << twin->bits.first) - 1;
    uint64_t site = (uint64_t)cell.second * mask + (cell.first & mask) - 1;
    return site < twin->sites.count && !kt_twin_site_is_wait(twin, site);
}

/* With edges, a wait that is open is kept as any other is, with the object that it is on. That
 * needs all earlier cells to be beyond doubt. */
static bool keep_open_wait(const struct kt_patched_cell *cells, const struct kt_twin *twin,
                           struct kt_slot_fill *fill)
{
    if (!twin->has_edges || fill->overflowed)
        return false;
    struct kt_cell_walk walk = {.twin = twin, .ends_in_open_wait = true};
    kt_cells_walk(&walk, cells, fill->cells_kept + 1);
    if (walk.lost_cells)
        return false;
    fill->cells_needed = ++fill->cells_kept;
    fill->ends_in_open_wait = true;
    return true;
}

/* The last cell is not a wait that has ended. A mark there is left out, since it may only have been
 * offered. In a full slot, its second word may be that of an earlier wait. */
static void read_last_cell(const uint8_t *slot, const struct kt_traced_kernel *kernel,
                           struct kt_sites *sites, struct kt_slot_progress *progress)
{
    const struct kt_patched_head *head = (const struct kt_patched_head *)slot;
    const struct kt_patched_cell *cells = (const struct kt_patched_cell *)(head + 1);
    const struct kt_twin *twin = kernel->patched;
    struct kt_patched_cell last = cells[progress->fill.cells_kept];
    uint32_t site = name_open_wait(kernel, last.first, sites);
    /* That mark may be a signal, and no later edge can be trusted without it. */
    if (site == KT_NONE && twin->has_edges)
        progress->fill.cells_needed++;
    if (site == KT_NONE || keep_open_wait(cells, twin, &progress->fill))
        return;
    struct kt_cell_walk walk = {.twin = twin, .clock = head->start_clock};
    kt_cells_walk(&walk, cells, progress->fill.cells_kept);
    progress->flags |= KT_SPOOL_WARP_HAS_LATEST;
    if (site >= twin->sites.count)
        progress->flags |= KT_SPOOL_WARP_LATEST_IS_AMBIGUOUS;
    if (progress->fill.overflowed || may_be_mark(twin, last))
        progress->flags |= KT_SPOOL_WARP_MAY_HAVE_POPPED;
    if (progress->fill.overflowed)
        progress->flags |= KT_SPOOL_WARP_LATEST_IS_UNTIMED;
    else
        kt_cells_advance(&walk, last.first, twin->bits.first);
    walk = (struct kt_cell_walk){.twin = twin, .to = &progress->latest, .clock = walk.clock};
    kt_cells_put_site(&walk, site);
}

bool kt_patched_find_progress(const uint8_t *slot, size_t size, const struct kt_room *room,
                              struct kt_sites *sites, struct kt_slot_progress *progress)
{
    const size_t head_size = sizeof(struct kt_patched_head);
    const struct kt_patched_cell *cells = (const struct kt_patched_cell *)(slot + head_size);
    const struct kt_twin *twin = room->kernel->patched;
    struct kt_slot_fill *fill = &progress->fill;
    *fill = (struct kt_slot_fill){.extent = head_size, .is_unfinished = true};
    if (!twin->sites.count)
        return true;
    uint32_t in_sight = (uint32_t)(size - head_size) / KT_PATCHED_CELL_SIZE;
    uint32_t count = 0;
    while (count < KT_MIN(in_sight, capacity_of(room)) && cells[count].first)
        count++;
    if (count == in_sight)
        return false;
    fill->overflowed = count == capacity_of(room);
    fill->extent = kt_slot_round_extent(KT_PATCHED_OVERHEAD + count * KT_PATCHED_CELL_SIZE);
    progress->next_change = head_size + (count ? count - 1 : 0) * KT_PATCHED_CELL_SIZE;
    bool is_closed = !count || (!fill->overflowed && cells[count - 1].second >> twin->bits.second);
    fill->cells_kept = fill->cells_needed = is_closed ? count : count - 1;
    if (!is_closed)
        read_last_cell(slot, room->kernel, sites, progress);
    return true;
}

uint64_t kt_patched_place_sites(const struct kt_twin *twin)
{
    static uint64_t next = UINT64_C(1) << 62;
    uint64_t address = next;
    /* The sites of name_open_wait come after the twin's own. */
    next += (twin->sites.count + (1U << twin->bits.first)) * KTRACE_SITE_ALIGNMENT;
    return address;
}

void kt_patched_spool_sites(const struct kt_traced_kernel *kernel, struct kt_spool_writer *spool)
{
    uint64_t address = kernel->sites;
    kt_array_each (site, &kernel->patched->sites) {
        struct kt_spool_site frame = {address, site->type, site->line};
        kt_spool_begin(spool, KT_FRAME_SITE, &frame, sizeof frame);
        kt_buffer_append(&spool->pending, site->name, strlen(site->name) + 1);
        kt_buffer_append(&spool->pending, site->path, strlen(site->path) + 1);
        kt_spool_end(spool);
        address += KTRACE_SITE_ALIGNMENT;
    }
}
