#include "capture/agent/warps/copier.h"

#include <string.h>

enum {
    STAGING_SIZE = 1 << KTRACE_MAX_SHIFT,
    ZEROES_SIZE = 4 << 20,
    SPOOL_BATCH = 512 << 10 /* small enough to stay in cache */
};

bool kt_copier_start(struct kt_copier *copier, struct kt_spool_writer *spool,
                     struct kt_error *error)
{
    void *pinned;
    if (!kt_device_new_stream(&copier->stream, error))
        return false;
    if (!KT_CUDA(error, cuMemHostAlloc, &pinned, STAGING_SIZE + ZEROES_SIZE, 0))
        return false;
    copier->staging = pinned;
    copier->zeroes = memset(copier->staging + STAGING_SIZE, 0, ZEROES_SIZE);
    copier->spool = copier->sites.spool = spool;
    copier->sites.stream = copier->stream;
    return true;
}

bool kt_strip_join(struct kt_strip *strip, const struct kt_strip *next)
{
    if (next->pitch != strip->pitch || next->width != strip->width ||
        next->address != strip->address + strip->rows * strip->pitch)
        return false;
    strip->rows += next->rows;
    return true;
}

static bool has_gaps(const struct kt_strip *strip)
{
    return strip->width < strip->pitch && strip->rows > 1;
}

bool kt_copier_fetch(const struct kt_copier *copier, const struct kt_strip *strip, void *to,
                     struct kt_error *error)
{
    if (!has_gaps(strip))
        return KT_CUDA(error, cuMemcpyDtoHAsync, to, strip->address, strip->width * strip->rows,
                       copier->stream);
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_DEVICE,
                          .srcDevice = strip->address,
                          .srcPitch = strip->pitch,
                          .dstMemoryType = CU_MEMORYTYPE_HOST,
                          .dstHost = to,
                          .dstPitch = strip->width,
                          .WidthInBytes = strip->width,
                          .Height = strip->rows};
    return KT_CUDA(error, cuMemcpy2DAsync, &copy, copier->stream);
}

/* The strip is no larger than the zeroes. A memset might take a kernel, and so wait for an SM. */
static bool clear_piece(const struct kt_copier *copier, const struct kt_strip *strip,
                        struct kt_error *error)
{
    if (!has_gaps(strip))
        return KT_CUDA(error, cuMemcpyHtoDAsync, strip->address, copier->zeroes,
                       strip->width * strip->rows, copier->stream);
    CUDA_MEMCPY2D copy = {.srcMemoryType = CU_MEMORYTYPE_HOST,
                          .srcHost = copier->zeroes,
                          .srcPitch = strip->width,
                          .dstMemoryType = CU_MEMORYTYPE_DEVICE,
                          .dstDevice = strip->address,
                          .dstPitch = strip->pitch,
                          .WidthInBytes = strip->width,
                          .Height = strip->rows};
    return KT_CUDA(error, cuMemcpy2DAsync, &copy, copier->stream);
}

static bool clear_strip(const struct kt_copier *copier, const struct kt_strip *strip,
                        struct kt_error *error)
{
    for (size_t column = 0; column < strip->width; column += ZEROES_SIZE) {
        struct kt_strip piece = {.pitch = strip->pitch,
                                 .width = KT_MIN(strip->width - column, ZEROES_SIZE)};
        for (size_t row = 0; row < strip->rows; row += piece.rows) {
            piece.address = strip->address + row * strip->pitch + column;
            piece.rows = KT_MIN(strip->rows - row, ZEROES_SIZE / piece.width);
            if (!clear_piece(copier, &piece, error))
                return false;
        }
    }
    return true;
}

/* The longest strip of the first warps that fits in `space`, as wide as the fullest of them. */
static struct kt_strip plan_strip(const struct kt_ended_warp *warps, size_t count, size_t space)
{
    struct kt_strip strip = {.address = kt_slot_address(warps->room, warps->index),
                             .pitch = (size_t)1 << warps->room->shift};
    for (; strip.rows < count; strip.rows++) {
        const struct kt_ended_warp *warp = &warps[strip.rows];
        size_t width = KT_MAX(strip.width, warp->fill.extent);
        if (warp->room->shift != warps->room->shift || width * (strip.rows + 1) > space)
            break;
        if (kt_slot_address(warp->room, warp->index) != strip.address + strip.rows * strip.pitch)
            break;
        strip.width = width;
    }
    return strip;
}

/* Copies warps from *next on until the staging memory is full, and moves *next past them. Their
 * heads come again, now that all that the warps stored has had time to land. */
static bool fill_staging(struct kt_copier *copier, size_t *next, struct kt_error *error)
{
    for (size_t used = 0; *next < copier->ended.count;) {
        struct kt_strip strip = plan_strip(&copier->ended.items[*next], copier->ended.count - *next,
                                           STAGING_SIZE - used);
        if (!strip.rows)
            break;
        if (!kt_copier_fetch(copier, &strip, copier->staging + used, error))
            return false;
        if (!kt_array_push(&copier->dirty, strip))
            return kt_fail_memory(error);
        for (size_t row = 0; row < strip.rows; row++, used += strip.width)
            copier->ended.items[(*next)++].copy = copier->staging + used;
    }
    return KT_CUDA(error, cuStreamSynchronize, copier->stream);
}

/* Spools the first of the copied warps as one frame, and returns how many they are. */
static size_t spool_warps(struct kt_copier *copier, const struct kt_ended_warp *warps, size_t count)
{
    struct kt_spool_warps frame = {
        .launch = warps->room->launch.number,
        .grid_id = ((const struct kt_slot_head *)warps->copy)->grid_id,
    };
    struct kt_buffer *converted = &copier->converted;
    converted->size = 0;
    for (; frame.count < count && converted->size < SPOOL_BATCH; frame.count++) {
        const struct kt_ended_warp *warp = &warps[frame.count];
        if (warp->room != warps->room)
            break;
        kt_slot_convert(warp->copy, &warp->fill, warp->room, warp->index, &copier->sites,
                        converted);
    }
    kt_spool_begin(copier->spool, KT_FRAME_WARPS, &frame, sizeof frame);
    kt_buffer_append(&copier->spool->pending, converted->bytes, converted->size);
    copier->spool->pending.failed |= converted->failed;
    kt_spool_end(copier->spool);
    return frame.count;
}

/* The clearing goes on while the copies are converted. */
static bool start_clearing(struct kt_copier *copier, struct kt_error *error)
{
    kt_array_each (strip, &copier->dirty)
        if (!clear_strip(copier, strip, error))
            return false;
    copier->dirty.count = 0;
    return true;
}

bool kt_copier_run(struct kt_copier *copier, struct kt_error *error)
{
    if (!copier->ended.count && !copier->dirty.count)
        return true;
    for (size_t copied = 0, spooled = 0; spooled < copier->ended.count;) {
        if (spooled == copied && !fill_staging(copier, &copied, error))
            return false;
        if (!start_clearing(copier, error))
            return false;
        spooled += spool_warps(copier, &copier->ended.items[spooled], copied - spooled);
        if (copier->spool->pending.size >= SPOOL_BATCH && !kt_spool_flush(copier->spool, error))
            return false;
    }
    copier->ended.count = 0;
    if (!start_clearing(copier, error))
        return false;
    return KT_CUDA(error, cuStreamSynchronize, copier->stream);
}

void kt_copier_free(struct kt_copier *copier)
{
    kt_array_free(&copier->ended);
    kt_array_free(&copier->dirty);
    kt_buffer_free(&copier->converted);
    kt_sites_free(&copier->sites);
}
