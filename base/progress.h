/* A progress line on stderr. It appears only on a terminal, and only once the work proves slow. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct kt_progress {
    const char *activity;
    uint64_t total;
    double next_draw;
    bool drawn;
};

struct kt_progress kt_progress_begin(const char *activity, uint64_t total);
void kt_progress_update(struct kt_progress *progress, uint64_t done);
void kt_progress_end(struct kt_progress *progress);
