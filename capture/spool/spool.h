/* The spool: what the agent drains from one context, appended as it comes so that it outlives a
 * crash. It passes only between an agent and the launcher of the same build, so it is plain
 * structs: a run of frames, each a head and a body padded to eight bytes. */
#pragma once

#include "capture/spool/records.h"

#define KT_SPOOL_SUFFIX ".spool"
#define KT_SPOOL_MAGIC 0x314c4f4f5053544bU

enum kt_frame_type {
    KT_FRAME_CONTEXT = 1, /* kt_spool_context, the device's name, the command */
    KT_FRAME_KERNEL,      /* kt_spool_kernel, its symbol */
    KT_FRAME_SITE,        /* kt_spool_site, its name, its file */
    KT_FRAME_LAUNCH,      /* kt_log_entry */
    KT_FRAME_WARP,        /* kt_spool_warp, the records kept, the any-lane records kept */
    KT_FRAME_DROPS,       /* kt_spool_drops: the totals so far */
    KT_FRAME_END,         /* why the spool is incomplete, or "" */
    KT_FRAME_PROBE_COST,  /* uint32_t: cycles */
};

struct kt_frame_head {
    uint32_t type, size;
};

/* Which warps record, and what. */
struct kt_sampling {
    uint32_t block_first, block_span, block_step, warp_mask;
    uint32_t events_per_warp; /* 0: as many as fit */
    uint32_t lifetimes_only;
};

#define KT_SAMPLING_ALL                                                                            \
    ((struct kt_sampling){.block_span = UINT32_MAX, .block_step = 1, .warp_mask = UINT32_MAX})

struct kt_spool_context {
    uint64_t magic, slots_address;
    int32_t pid, rank;
    int32_t ordinal, compute_capability, driver_version, sm_count, max_clock_khz, timer_step_ns;
    int32_t max_threads_per_sm, max_blocks_per_sm, registers_per_sm, shared_per_sm;
    uint8_t uuid[16];
    struct kt_sampling sampling;
};

struct kt_spool_kernel {
    uint32_t row;
    int32_t binary_version, registers, static_shared, local, constant, max_threads;
};

struct kt_spool_site {
    uint64_t address;
    uint32_t type, line;
};

/* The warps of a launch come in order, but those of several launches may interleave. */
struct kt_spool_warp {
    uint32_t launch_number, index;
    struct kt_warp_header header;
    uint32_t extras_made; /* valid if it overflowed */
    uint32_t unused;
};

struct kt_spool_drops {
    uint32_t row, busy, large;
};
