/* Moves slots from the GPU to the spool, and clears them. Only the copy engine works for this, so
 * the program's kernels keep every SM. */
#pragma once

#include "capture/agent/warps/slot.h"

/* Neighbouring slots of one size, of each of which the first `width` bytes matter. */
struct kt_strip {
    CUdeviceptr address;
    size_t pitch, width, rows;
};

struct kt_ended_warp {
    const struct kt_room *room;
    uint32_t index;
    struct kt_slot_fill fill;
    const uint8_t *copy;
};

struct kt_copier {
    struct kt_spool_writer *spool;
    struct kt_sites sites;
    CUstream stream;
    uint8_t *staging, *zeroes; /* pinned */
    struct kt_buffer converted;
    KT_ARRAY(struct kt_ended_warp) ended; /* to be saved */
    KT_ARRAY(struct kt_strip) dirty;      /* to be cleared */
};

/* The copier must be all zeroes. Needs the context to be current. */
bool kt_copier_start(struct kt_copier *copier, struct kt_spool_writer *spool,
                     struct kt_error *error);
/* Starts copying a strip to pinned memory, without its gaps. */
bool kt_copier_fetch(const struct kt_copier *copier, const struct kt_strip *strip, void *to,
                     struct kt_error *error);
/* Saves the ended warps, clears them and what else is dirty, and empties both lists. */
bool kt_copier_run(struct kt_copier *copier, struct kt_error *error);
void kt_copier_free(struct kt_copier *copier);

/* Lengthens `strip` by `next` if that follows it and is as wide, and says whether it did. */
bool kt_strip_join(struct kt_strip *strip, const struct kt_strip *next);
