/* A launch as another tool's file gives it: spans in any order, with absolute times and no nesting.
 * Committing it makes events that keep the promises of model/events.h. */
#pragma once

#include "model/trace.h"

/* Far enough from the ends of an int64_t that two times can be subtracted. */
#define KT_DRAFT_MAX_TIME (INT64_MAX / 2)

struct kt_draft_span {
    int64_t start, end; /* an unclosed span may end where it starts; it lasts as long as its warp */
    uint64_t payload;
    uint32_t warp; /* in `warps` */
    uint32_t site : 20, flags : 8;
};

struct kt_draft_warp {
    uint64_t key;       /* the importer's */
    int64_t start, end; /* its lifetime, unless the flags deny one */
    int64_t kept_until; /* if it lost events */
    uint64_t lost_events;
    uint32_t block, index, role;
    uint16_t sm, flags;
};

struct kt_draft {
    struct kt_launch launch; /* times, counts and source are filled in by the commit */
    int64_t start, end;      /* of the whole launch, if the file has them; else negative */
    KT_ARRAY(struct kt_draft_span) spans;
    KT_ARRAY(struct kt_draft_warp) warps;
    struct kt_map warp_index;
};

/* A draft of which nothing is known. */
struct kt_draft kt_draft_new(void);
/* Finds the warp with this key, or adds one of which nothing is known. KT_NONE without memory. */
uint32_t kt_draft_warp(struct kt_draft *draft, uint64_t key);
/* Adds the launch to the trace, which then holds its events in memory. No time may be negative, and
 * no span end before it starts. The draft still needs kt_draft_free. */
bool kt_draft_commit(struct kt_draft *draft, struct kt_trace *trace, struct kt_error *error);
void kt_draft_free(struct kt_draft *draft);
