/* Does numbered jobs on several threads, and delivers their results in order on the caller's. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

/* At most this many jobs a thread are begun and not yet delivered. */
enum {
    KT_POOL_BACKLOG = 4
};

struct kt_pool_plan {
    size_t jobs;
    size_t threads; /* at least 1 */
    /* Runs on any thread. No two calls at once have the same `thread`, which counts from 0. */
    bool (*work)(void *self, size_t thread, size_t job, struct kt_error *error);
    /* Runs on the caller's thread, for job 0, then 1, and so on, once that job's work is done.
     * It may be NULL. */
    bool (*deliver)(void *self, size_t job, struct kt_error *error);
    void *self;
};

/* How many threads to plan, if each needs so many bytes: one for each core that this process may
 * use, but no more than there are jobs, or than fit a modest share of its memory. At least 1. */
size_t kt_pool_threads(size_t jobs, uint64_t bytes_each);

/* Returns once all its threads have ended. The error is that of the first job that failed, and no
 * later job is delivered. If threads cannot be started, the caller's does the work. */
bool kt_pool_run(const struct kt_pool_plan *plan, struct kt_error *error);
