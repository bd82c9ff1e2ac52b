#include "capture/spool/records.h"

#include "base/array.h"

bool kt_header_is_final(const struct kt_warp_header *header, uint32_t lap)
{
    if (((header->start.timer ^ lap) | (header->end.timer ^ lap)) & KTRACE_LAP_MASK)
        return false;
    uint32_t lanes_left =
        header->status % (1U << KTRACE_STATUS_ANY_LANE_SHIFT) >> KTRACE_STATUS_LANES_SHIFT;
    return header->end.high & KTRACE_STAMP_WHOLE_WARP || !lanes_left;
}

struct kt_slot_use kt_slot_use(const struct kt_warp_header *header, uint64_t slot_address,
                               unsigned shift)
{
    uint32_t quarter = 1U << (shift - 2);
    struct kt_slot_use use = {
        .made = (header->cursor - (uint32_t)slot_address) / KTRACE_RECORD_SIZE,
        .any_lane_made = header->status >> KTRACE_STATUS_ANY_LANE_SHIFT,
        .any_lane_offset = 3 * quarter,
        .overflowed = header->cursor & KTRACE_CURSOR_OVERFLOWED,
    };
    uint32_t capacity = use.any_lane_offset / KTRACE_RECORD_SIZE - 2;
    use.kept = use.overflowed ? capacity : KT_MIN(use.made, capacity);
    use.any_lane_kept = KT_MIN(use.any_lane_made, quarter / KTRACE_ANY_LANE_SIZE);
    return use;
}

size_t kt_slot_extent(const struct kt_slot_use *use)
{
    if (use->any_lane_kept || use->overflowed)
        return use->any_lane_offset + (size_t)use->any_lane_kept * KTRACE_ANY_LANE_SIZE;
    return use->kept ? ((size_t)use->kept + 1) * KTRACE_RECORD_SIZE : 0;
}
