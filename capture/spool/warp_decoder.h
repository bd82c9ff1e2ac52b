/* Pairs the records of one warp into spans. Private to the decoder. */
#pragma once

#include "capture/spool/decoder.h"

enum {
    KT_SITE_CACHE_SIZE = 512
};

struct kt_open_token {
    uint32_t token;
    uint32_t span; /* KT_NONE once it has ended */
};

struct kt_cached_site {
    uint64_t address;
    const struct kt_device_site *site; /* NULL: the entry is free */
};

struct kt_warp_decoder {
    /* Set once. */
    const struct kt_device_context *context;
    struct kt_anchors *anchors;

    /* Set for each launch. */
    const struct kt_spool_launch *head;
    struct kt_launch *launch;
    struct kt_events *events;

    /* Memory that every warp reuses. */
    KT_ARRAY(uint32_t) pushed; /* the open spans, outermost first */
    KT_ARRAY(struct kt_open_token) tokens;
    struct kt_cached_site sites[KT_SITE_CACHE_SIZE];
};

/* One warp's raw material, with its stamps unwrapped. */
struct kt_raw_warp {
    const struct kt_spool_warp *head; /* its records follow it */
    uint64_t clock_origin;            /* the SM's clock at tick 0 */
    int64_t start_ns, end_ns;
};

/* Appends the warp's spans and anchors, completes `warp`, which comes with its place and lifetime
 * set, and adds to the launch's counts and problems. Fails only when memory runs out. */
bool kt_warp_decode(struct kt_warp_decoder *decoder, const struct kt_raw_warp *raw,
                    struct kt_warp *warp);
