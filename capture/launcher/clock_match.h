/* CUPTI gives times on the host's clock, and launches have the GPU's timer. A launch that both saw
 * ties the two: its warps ran within what CUPTI calls the kernel. */
#pragma once

#include "capture/agent/timeline_file.h"
#include "model/trace.h"

struct kt_timeline_entry {
    struct kt_timeline_record record;
    const char *name;
};

typedef KT_ARRAY(struct kt_timeline_entry) kt_timeline_entries;

struct kt_clock_point {
    int64_t host_ns, offset_ns;
};

struct kt_clock_match {
    KT_ARRAY(struct kt_clock_point) points; /* none if no launch was matched */
    int64_t error_ns;                       /* the largest at any of them */
};

/* Fills an empty match, for one GPU. Fails only without memory. */
bool kt_clock_match_find(struct kt_clock_match *match, const struct kt_trace *trace,
                         uint32_t ordinal, const kt_timeline_entries *entries);
/* Returns a time of the host as one of the GPU's timer. The match must have a point. */
int64_t kt_clock_match_place(const struct kt_clock_match *match, int64_t host_ns);
