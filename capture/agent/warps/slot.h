/* What a warp leaves in its slot, and how that becomes the spool's records. */
#pragma once

#include "capture/agent/sites.h"
#include "capture/agent/warps/recorder.h"

struct kt_cell {
    struct kt_record first, second;
};

/* The first 64 bytes of a slot. */
struct kt_slot_head {
    struct kt_record last_pop;
    uint32_t cursor, tally;
    struct kt_stamp end;
    uint32_t grid_id;
    struct kt_stamp start;
    uint32_t status;
    struct kt_cell first_cell;
};

struct kt_slot_state {
    bool has_started;
    bool has_ended; /* every lane of it has */
    bool is_clock32;
    struct kt_stamp start;
    int64_t unstarted_ns; /* when the warp was last seen not to have started, if the caller knows */
};

/* What a warp that has ended put in its slot. */
struct kt_slot_fill {
    uint32_t cells_kept, cells_needed; /* the latter is a guess if it overflowed */
    uint32_t any_lane_made, any_lane_kept;
    uint32_t extent; /* the bytes from the slot's start that it may have written */
    bool overflowed, is_unfinished;
    bool ends_in_open_wait; /* as in a kt_cell_walk */
};

/* What a warp that may still be running has put there. */
struct kt_slot_progress {
    struct kt_slot_fill fill;
    uint32_t flags;          /* those of kt_spool_warp_flag that only a snapshot has */
    struct kt_record latest; /* with KT_SPOOL_WARP_HAS_LATEST */
    /* The offset of KTRACE_CELL_SIZE bytes that its next event changes; they are within the extent.
     */
    uint32_t next_change;
};

static inline CUdeviceptr kt_slot_address(const struct kt_room *room, uint32_t warp)
{
    return room->slots + ((uint64_t)warp << room->shift);
}

/* Copies are fastest in multiples of 64 bytes, which also cover the sector that an epilogue fills.
 */
static inline uint32_t kt_slot_round_extent(uint32_t end)
{
    return (end + 63) / 64 * 64;
}

/* Those of these that take a head read it in the layout of the room's kernel. */

struct kt_slot_state kt_slot_state_of(const struct kt_slot_head *head, const struct kt_room *room,
                                      uint32_t warp);
/* The low half of the launch's grid id, from the head of a warp that has ended. */
uint32_t kt_slot_grid_id(const struct kt_slot_head *head, const struct kt_room *room);
struct kt_slot_fill kt_slot_fill_of(const struct kt_slot_head *head, const struct kt_room *room,
                                    uint32_t warp);
/* `slot` is a copy of the first `size` bytes of the slot of a warp that has started. Returns false
 * if its cells go on past them. */
bool kt_slot_find_progress(const uint8_t *slot, size_t size, const struct kt_room *room,
                           uint32_t warp, struct kt_sites *sites,
                           struct kt_slot_progress *progress);
/* Appends a kt_spool_warp and its records. `slot` is a copy of the fill's extent. Sites that are
 * new go to the spool, so `out` must be another buffer than the spool's own. */
void kt_slot_convert(const uint8_t *slot, const struct kt_slot_fill *fill,
                     const struct kt_room *room, uint32_t warp, struct kt_sites *sites,
                     struct kt_buffer *out);
