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

/* With a total of 0, nothing is ever drawn. `activity` must outlive the progress. */
struct kt_progress kt_progress_begin(const char *activity, uint64_t total);
/* Draws at most ten times a second. */
void kt_progress_update(struct kt_progress *progress, uint64_t done);
/* Erases the line, if there is one. */
void kt_progress_end(struct kt_progress *progress);
