#include "capture/agent/release1/slot_copier.h"

#include <string.h>

enum {
    STAGING_SIZE = 1 << KT_R1_MAX_SHIFT,
    SPOOL_BATCH = 1 << 20,  /* small enough to stay in cache */
    WHOLE_SLOT_PITCH = 256, /* up to here, copying the gaps beats copying row by row */
};

bool kt_slot_copier_prepare(struct kt_slot_copier *copier, struct kt_error *error)
{
    copier->sites.spool = copier->spool;
    copier->sites.stream = copier->stream;
    return KT_CUDA(error, cuMemHostAlloc, (void **)&copier->staging, STAGING_SIZE, 0);
}

static uint32_t meet_site(struct kt_slot_copier *copier, const struct kt_log_entry *entry,
                          uint32_t word)
{
    return kt_sites_meet(&copier->sites, kt_log_site_address(entry, word));
}

static const struct kt_record *records_of(const struct kt_queued_warp *warp)
{
    return warp->use.kept ? (const struct kt_record *)warp->copy + 1 : NULL;
}

static const struct kt_any_lane_record *any_lane_records_of(const struct kt_queued_warp *warp)
{
    return warp->use.any_lane_kept ? (const void *)(warp->copy + warp->use.any_lane_offset) : NULL;
}

/* Spools the sites that the warp is the first to name, and counts its extra records. */
static void meet_sites(struct kt_slot_copier *copier, struct kt_queued_warp *warp)
{
    const struct kt_slot_use *use = &warp->use;
    const struct kt_record *records = records_of(warp);
    for (uint32_t i = 0; i < use->kept; i++) {
        if (!(records[i].word & KTRACE_WORD_SITE))
            continue;
        uint32_t type = meet_site(copier, warp->entry, ~records[i].word);
        if (type == KT_NOT_A_SITE)
            break;
        warp->extras_made += kt_site_extra_records(type);
        i += kt_site_extra_records(type);
    }
    for (uint32_t i = 0; i < use->any_lane_kept; i++)
        meet_site(copier, warp->entry, any_lane_records_of(warp)[i].site);
    if (use->overflowed)
        memcpy(&warp->extras_made, warp->copy + use->any_lane_offset - KTRACE_RECORD_SIZE,
               sizeof warp->extras_made);
}

/* Spools the first of the copied warps as one frame: those of one launch, up to a batch's size.
 * Returns how many they are. */
static size_t spool_warps(struct kt_slot_copier *copier, struct kt_queued_warp *warps, size_t count)
{
    struct kt_spool_warps frame = {.launch = warps->entry->number0};
    size_t size = 0;
    while (frame.count < count && warps[frame.count].entry == warps->entry && size < SPOOL_BATCH) {
        struct kt_queued_warp *warp = &warps[frame.count++];
        meet_sites(copier, warp);
        size += sizeof(struct kt_spool_warp) + kt_slot_extent(&warp->use);
    }
    struct kt_buffer *pending = &copier->spool->pending;
    kt_spool_begin(copier->spool, KT_FRAME_WARPS, &frame, sizeof frame);
    for (const struct kt_queued_warp *warp = warps; warp < warps + frame.count; warp++) {
        struct kt_spool_warp head =
            kt_header_spool_warp(warp->header, warp->index, &warp->use, warp->extras_made);
        kt_buffer_append(pending, &head, sizeof head);
        kt_buffer_append(pending, records_of(warp), (size_t)head.records * KTRACE_RECORD_SIZE);
        kt_buffer_append(pending, any_lane_records_of(warp),
                         (size_t)head.any_lane_records * KTRACE_ANY_LANE_SIZE);
    }
    kt_spool_end(copier->spool);
    return frame.count;
}

/* Neighbouring slots of one size, of which the first `width` bytes are wanted. */
struct strip {
    uint64_t offset;
    size_t pitch, width, rows;
};

static struct strip plan_strip(const struct kt_queued_warp *warps, size_t count, size_t room)
{
    unsigned shift = kt_log_shift(warps->entry);
    struct strip strip = {.offset = kt_log_slot_offset(warps->entry, warps->index),
                          .pitch = (size_t)1 << shift};
    for (; strip.rows < count; strip.rows++) {
        const struct kt_queued_warp *warp = &warps[strip.rows];
        size_t extent = kt_slot_extent(&warp->use);
        size_t width = KT_MAX(strip.width, extent && strip.pitch <= WHOLE_SLOT_PITCH
                                               ? strip.pitch
                                               : (extent + 31) / 32 * 32);
        bool follows =
            kt_log_shift(warp->entry) == shift &&
            kt_log_slot_offset(warp->entry, warp->index) == strip.offset + strip.rows * strip.pitch;
        if (!follows || width * (strip.rows + 1) > room)
            break;
        strip.width = width;
    }
    return strip;
}

static bool copy_strip(const struct kt_slot_copier *copier, const struct strip *strip, uint8_t *to,
                       struct kt_error *error)
{
    CUdeviceptr from = copier->arena->control.slots + strip->offset;
    if (!strip->width)
        return true;
    if (strip->width == strip->pitch || strip->rows == 1)
        return KT_CUDA(error, cuMemcpyDtoHAsync, to, from, strip->width * strip->rows,
                       copier->stream);
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = from,
                          .srcPitch = strip->pitch,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = to,
                          .dstPitch = strip->width,
                          .WidthInBytes = strip->width,
                          .Height = strip->rows};
    return KT_CUDA(error, cuMemcpy2DAsync, &copy, copier->stream);
}

/* Copies warps from *next on until the staging memory is full, and moves *next past them. */
static bool fill_staging(struct kt_slot_copier *copier, size_t *next, struct kt_error *error)
{
    for (size_t used = 0; *next < copier->queue.count;) {
        struct strip strip = plan_strip(&copier->queue.items[*next], copier->queue.count - *next,
                                        STAGING_SIZE - used);
        if (!strip.rows)
            break;
        if (!copy_strip(copier, &strip, copier->staging + used, error))
            return false;
        for (size_t row = 0; row < strip.rows; row++, used += strip.width)
            copier->queue.items[(*next)++].copy = copier->staging + used;
    }
    return KT_CUDA(error, cuStreamSynchronize, copier->stream);
}

bool kt_slot_copier_run(struct kt_slot_copier *copier, struct kt_error *error)
{
    for (size_t copied = 0, spooled = 0; spooled < copier->queue.count;) {
        if (spooled == copied && !fill_staging(copier, &copied, error))
            return false;
        spooled += spool_warps(copier, &copier->queue.items[spooled], copied - spooled);
        if (copier->spool->pending.size >= SPOOL_BATCH && !kt_spool_flush(copier->spool, error))
            return false;
    }
    copier->queue.count = 0;
    return true;
}

void kt_slot_copier_free(struct kt_slot_copier *copier)
{
    kt_array_free(&copier->queue);
    kt_sites_free(&copier->sites);
}
