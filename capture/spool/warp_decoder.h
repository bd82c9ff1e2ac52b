/* Pairs the records of one warp into spans. Private to the decoder. */
#pragma once

#include "capture/spool/decoder.h"

struct kt_open_token {
    uint32_t token, span;
};

struct kt_warp_decoder {
    /* Set for the launch. */
    const struct kt_device_context *context;
    const struct kt_spool_launch *head;
    struct kt_launch *launch;
    struct kt_events *events;
    struct kt_anchors *anchors;

    /* Memory that every warp reuses. */
    KT_ARRAY(uint32_t) pushed;
    KT_ARRAY(struct kt_open_token) tokens;
};

/* One warp's raw material, with its stamps unwrapped. */
struct kt_raw_warp {
    const struct kt_spool_warp *head; /* its records follow it */
    uint64_t clock_origin;            /* the SM's clock at tick 0 */
    int64_t start_ns, end_ns;
};

/* `warp` comes with its place and lifetime set. Fails only when memory runs out. */
bool kt_warp_decode(struct kt_warp_decoder *decoder, struct kt_raw_warp *raw, struct kt_warp *warp);
