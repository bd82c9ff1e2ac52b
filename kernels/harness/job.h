/* What ktrace asks of a worker process, and its answer. Each is one message on a socket. */
#pragma once

#include "kernels/harness/timing.h"
#include "kernels/spec/configuration.h"
#include "model/trials.h"

#include <limits.h>

#define KT_WORKER_PROGRAM "ktrace-worker"
#define KT_WORKER_SOCKET 3
#define KT_WORKER_ALIVE_SIZE 1 /* of a message that gives the job its whole time again */

/* A kernel in a cubin on disk. */
struct kt_binary {
    uint32_t configuration;
    bool is_reference;
    char path[PATH_MAX];
    char symbol[4096];
    struct kt_resources resources;
};

enum kt_job_kind {
    KT_JOB_NAME_COMPILERS,
    KT_JOB_COMPILE,
    KT_JOB_OPEN_GPU,
    KT_JOB_PREPARE, /* makes the inputs and, with `checks`, what the outputs should be */
    KT_JOB_RUN
};

struct kt_job {
    enum kt_job_kind kind;
    struct kt_gpu gpu;
    struct kt_binary binary; /* to write, to run, or the reference to prepare with */

    /* To compile: */
    char target[16];
    bool annotated;

    /* To run: */
    bool checks, times;
    uint32_t repeats;        /* further runs that must agree with the first */
    char saves_to[PATH_MAX]; /* a directory for the outputs, or "" */
    struct kt_timing_options timing;
};

struct kt_answer {
    enum kt_status status;
    struct kt_error reason;
    char compilers[512];
    struct kt_gpu gpu;
    struct kt_binary binary;

    bool compared, judged; /* by the tolerances; by the user's function */
    bool rejected;         /* by that function */
    struct kt_comparison outputs[KT_MAX_ARGUMENTS];
    uint32_t repeats, disagreeing_runs[KT_MAX_ARGUMENTS];
    struct kt_timing timing;
};
