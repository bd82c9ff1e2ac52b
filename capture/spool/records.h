/* What kernels write, as C types. capture/include/ktrace_layout.h defines the layout. */
#pragma once

#include "capture/include/ktrace_layout.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

struct kt_record {
    uint32_t clock, word;
};

struct kt_any_lane_record {
    uint64_t first_clock, last_clock, payload;
    uint32_t site, timer;
};

struct kt_stamp {
    uint32_t clock, timer, high;
};

struct kt_warp_header {
    struct kt_stamp start;
    uint32_t status;
    struct kt_stamp end;
    uint32_t cursor;
};

struct kt_site_head {
    uint32_t magic, type, line, text_size;
};

/* Each `number` is the entry's place in the log, from 1. The entry is whole when all six agree. */
struct kt_log_entry {
    uint32_t first_header, placement, form, number0;
    uint32_t timer_low, timer_high, warps, number1;
    uint32_t grid_id_low, grid_id_high, kernel_row, number2;
    uint32_t site_low, site_high, mode, number3;
    uint32_t grid[3], number4;
    uint32_t block, cluster, dynamic_shared, number5; /* shapes have 11 bits an axis */
};

_Static_assert(sizeof(struct kt_warp_header) == KTRACE_HEADER_SIZE, "header layout");
_Static_assert(sizeof(struct kt_any_lane_record) == KTRACE_ANY_LANE_SIZE, "any-lane layout");

/* What a finished warp left in its slot. */
struct kt_slot_use {
    uint32_t made, kept;                   /* records, after the blank first one */
    uint32_t any_lane_made, any_lane_kept; /* these begin at `any_lane_offset` */
    uint32_t any_lane_offset;
    bool overflowed; /* the word 8 bytes before `any_lane_offset` then counts the extra records made
                      */
};

static inline uint64_t kt_join(uint32_t low, uint32_t high)
{
    return (uint64_t)high << 32 | low;
}

static inline unsigned kt_log_shift(const struct kt_log_entry *entry)
{
    return entry->placement & 31;
}

/* A slot's distance from the first of the arena. */
static inline uint64_t kt_log_slot_offset(const struct kt_log_entry *entry, uint32_t warp)
{
    return ((uint64_t)(entry->placement >> 5) << KTRACE_UNIT_SHIFT) +
           ((uint64_t)warp << kt_log_shift(entry));
}

/* Records hold half of a site's address; the whole is the one nearest to the kernel's own site. */
static inline uint64_t kt_log_site_address(const struct kt_log_entry *entry, uint32_t word)
{
    uint32_t low = word & ~(uint32_t)(KTRACE_SITE_ALIGNMENT - 1);
    uint32_t distance = entry->form & KTRACE_FORM_SITE_OFFSETS ? low : low - entry->site_low;
    return kt_join(entry->site_low, entry->site_high) + (uint64_t)(int64_t)(int32_t)distance;
}

/* The records that follow an event's own. */
static inline uint32_t kt_site_extra_records(uint32_t type)
{
    return (uint32_t)((type & KTRACE_SITE_ANCHORED) != 0) +
           (type >> KTRACE_SITE_PAYLOAD_SHIFT != 0);
}

/* `lap` is how often the ring of headers had wrapped when it came to this one. */
bool kt_header_is_final(const struct kt_warp_header *header, uint32_t lap);
struct kt_slot_use kt_slot_use(const struct kt_warp_header *header, uint64_t slot_address,
                               unsigned shift);
/* The bytes from the slot's start that hold all of it. */
size_t kt_slot_extent(const struct kt_slot_use *use);
