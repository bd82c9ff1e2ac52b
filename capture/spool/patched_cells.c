/* A cell holds only the low bits of the clock, so each event's tick is the first after the one
 * before it that ends in those bits.
 *
 * With edges, cells of operands come before an event's own. Signals are counted, so one that went
 * missing would make later edges wrong. There the walk ends at the first event that is in doubt,
 * and the rest count as lost. */
#include "capture/spool/patched_cells.h"

#include "model/sync.h"

enum {
    OFFSET_MASK = (1 << KT_RANK_SHIFT) - 1
};

bool kt_twin_site_is_wait(const struct kt_twin *twin, size_t site)
{
    return (twin->sites.items[site].type & KTRACE_SITE_KIND_MASK) == KTRACE_SITE_PUSH;
}

uint64_t kt_cells_advance(struct kt_cell_walk *walk, uint32_t word, unsigned site_bits)
{
    uint64_t step = ((word >> site_bits) - walk->clock) & UINT32_MAX >> site_bits;
    walk->clock += step;
    return step;
}

static void put_record(struct kt_cell_walk *walk, struct kt_record record)
{
    if (walk->to)
        walk->to[walk->records] = record;
    walk->records++;
}

static void put_timed(struct kt_cell_walk *walk, uint32_t word)
{
    uint32_t high_bits = (uint32_t)(walk->clock >> 32) & KTRACE_WORD_CLOCK_MASK;
    put_record(walk, (struct kt_record){(uint32_t)walk->clock, word | high_bits});
}

void kt_cells_put_site(struct kt_cell_walk *walk, uint32_t site)
{
    put_timed(walk, ~(site * KTRACE_SITE_ALIGNMENT) & ~(uint32_t)KTRACE_WORD_CLOCK_MASK);
}

static void put_with_payload(struct kt_cell_walk *walk, uint32_t site, uint32_t object,
                             uint32_t value)
{
    kt_cells_put_site(walk, site);
    put_record(walk, (struct kt_record){object, value});
    walk->payloads++;
}

/* The second word has more of the clock, and may show that the first has wrapped. */
static void put_pop(struct kt_cell_walk *walk, struct kt_patched_cell cell)
{
    struct kt_site_bits bits = walk->twin->bits;
    uint64_t step = kt_cells_advance(walk, cell.second, bits.second);
    walk->may_have_wrapped |= step > UINT32_MAX >> bits.first;
    put_timed(walk, 0);
}

/* Returns KT_NONE if the cell names none. */
static uint32_t site_of(const struct kt_twin *twin, struct kt_patched_cell cell)
{
    uint32_t first_mask = (1U << twin->bits.first) - 1;
    uint32_t second_mask = (1U << twin->bits.second) - 1;
    uint32_t site = (cell.second & second_mask) * first_mask + (cell.first & first_mask) - 1;
    return cell.first & first_mask && site < twin->sites.count ? site : KT_NONE;
}

static bool is_wait(const struct kt_twin *twin, uint32_t site)
{
    return site != KT_NONE && kt_twin_site_is_wait(twin, site);
}

static void put_cell(struct kt_cell_walk *walk, struct kt_patched_cell cell)
{
    uint32_t site = site_of(walk->twin, cell);
    /* Lanes that have parted share the cursor, so one wait can end in the cell of another. */
    if (site == KT_NONE || (is_wait(walk->twin, site) && !cell.second)) {
        walk->lost_cells++;
        return;
    }
    kt_cells_advance(walk, cell.first, walk->twin->bits.first);
    kt_cells_put_site(walk, site);
    if (is_wait(walk->twin, site))
        put_pop(walk, cell);
}

/* Whether some lanes began the first cell's wait, and others then began the same in the next. The
 * warp waits from when the last have come, so the first cell is no event. */
static bool is_early_arrival(const struct kt_twin *twin, struct kt_patched_cell cell,
                             struct kt_patched_cell next)
{
    uint32_t first_mask = (1U << twin->bits.first) - 1;
    if (cell.second || (cell.first ^ next.first) & first_mask)
        return false;
    return is_wait(twin, site_of(twin, next));
}

static void walk_without_edges(struct kt_cell_walk *walk, const struct kt_patched_cell *cells,
                               uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (i + 1 == count || !is_early_arrival(walk->twin, cells[i], cells[i + 1]))
            put_cell(walk, cells[i]);
}

/* An event's own cell has a site in these bits, and so never looks the same. */
static bool is_operand(struct kt_patched_cell cell)
{
    return cell.first % (1U << KT_OPERAND_SHIFT) == KT_OPERAND_TAG;
}

static uint32_t narrow_of(struct kt_patched_cell cell)
{
    return cell.first >> KT_OPERAND_SHIFT;
}

/* Lanes that signalled with operands of their own give one event for each block that they named.
 * Fails unless they named one offset and one count, and either one block or one each. */
static bool put_signal_of_lanes(struct kt_cell_walk *walk, uint32_t site,
                                const struct kt_patched_cell *operands, uint32_t count)
{
    uint32_t lanes = narrow_of(operands[KT_CELL_OBJECT]), each = 1;
    uint32_t ranks = operands[KT_CELL_RANKS].second;
    for (uint32_t i = KT_CELL_RANKS; i < count; i++)
        if (narrow_of(operands[i]) != lanes)
            return false;
    if (count > KT_CELL_COUNT)
        each = operands[KT_CELL_COUNT].second;
    uint32_t blocks = (uint32_t)__builtin_popcount(ranks);
    bool is_copy = kt_site_type_sync(walk->twin->sites.items[site].type) == KT_SYNC_MBARRIER_COPY;
    if (!blocks || (blocks > 1 && blocks != lanes && !is_copy))
        return false;
    uint32_t offset = operands[KT_CELL_OBJECT].second & OFFSET_MASK;
    uint32_t value = is_copy ? 0 : lanes / blocks * each;
    for (; ranks; ranks &= ranks - 1)
        put_with_payload(walk, site, (uint32_t)__builtin_ctz(ranks) << KT_RANK_SHIFT | offset,
                         value);
    return true;
}

/* Writes the event whose own cell follows `count` of operands. Fails if it is in doubt. */
static bool put_event(struct kt_cell_walk *walk, const struct kt_patched_cell *operands,
                      uint32_t count, bool is_open)
{
    const struct kt_twin *twin = walk->twin;
    struct kt_patched_cell cell = operands[count];
    uint32_t site = site_of(twin, cell);
    if (site == KT_NONE || count > KT_OPERAND_CELLS)
        return false;
    bool has_payload = kt_site_type_payload(twin->sites.items[site].type);
    if (has_payload != (count > 0) || (is_wait(twin, site) && !cell.second && !is_open))
        return false;
    kt_cells_advance(walk, cell.first, twin->bits.first);
    if (count > 1)
        return !is_wait(twin, site) && put_signal_of_lanes(walk, site, operands, count);
    if (has_payload)
        put_with_payload(walk, site, operands->second, narrow_of(*operands));
    else
        kt_cells_put_site(walk, site);
    if (is_wait(twin, site) && !is_open)
        put_pop(walk, cell);
    return true;
}

/* As is_early_arrival, but the lanes that come later may signal on their way. */
static bool is_joined_later(const struct kt_twin *twin, const struct kt_patched_cell *cell,
                            const struct kt_patched_cell *end)
{
    if (cell->second || !is_wait(twin, site_of(twin, *cell)))
        return false;
    for (const struct kt_patched_cell *next = cell + 1; next < end; next++)
        if (is_wait(twin, site_of(twin, *next)))
            return is_early_arrival(twin, *cell, *next);
    return false;
}

static void walk_with_edges(struct kt_cell_walk *walk, const struct kt_patched_cell *cells,
                            uint32_t count)
{
    uint32_t first = 0; /* of the event's cells */
    bool is_in_doubt = false;
    for (uint32_t i = 0; i < count; i++) {
        if (is_operand(cells[i]))
            continue;
        bool is_open = walk->ends_in_open_wait && i + 1 == count && !cells[i].second;
        if (!is_in_doubt && !is_joined_later(walk->twin, &cells[i], cells + count))
            is_in_doubt = !put_event(walk, &cells[first], i - first, is_open);
        walk->lost_cells += is_in_doubt;
        first = i + 1;
    }
}

void kt_cells_walk(struct kt_cell_walk *walk, const struct kt_patched_cell *cells, uint32_t count)
{
    if (walk->twin->has_edges)
        walk_with_edges(walk, cells, count);
    else
        walk_without_edges(walk, cells, count);
}

size_t kt_cells_most_records(const struct kt_twin *twin, const struct kt_patched_cell *cells,
                             uint32_t count)
{
    if (!twin->has_edges)
        return 2 * (size_t)count;
    struct kt_cell_walk walk = {.twin = twin, .ends_in_open_wait = true};
    walk_with_edges(&walk, cells, count);
    return walk.records;
}
