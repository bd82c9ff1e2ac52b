/* A libcuda.so.1 without a GPU, under which the real agent runs. Device addresses are the host's.
 *
 * One thread is the GPU. It takes the streams in turn, and does a step of the first work in each:
 * a copy, an event, or the start or end of a block. So launches run after their calls have
 * returned, streams overlap, and the drain sees kernels that are half done. */
#pragma once

#pragma GCC visibility push(default)
#include <cuda.h>
#pragma GCC visibility pop

#include "capture/spool/records.h"
#include "formats/cubin/image.h"
#include "tests/mock/job.h"
#include "tests/mock/runs.h"

/* Does one step of some work on the GPU's thread. */
enum mock_progress {
    MOCK_BLOCKED,
    MOCK_GOING,
    MOCK_DONE
};
typedef enum mock_progress mock_step(void *work);

/* Adds a copy of `work` to a stream. */
CUresult mock_enqueue(CUstream stream, mock_step *step, const void *work, size_t size);

/* Ends the program, for what a GPU would not survive or would get wrong. */
_Noreturn void mock_fault(const char *reason);

/* Stands for the compiling of some PTX, which is a fault late in the process's exit. */
void mock_use_compiler(void);

/* NOLINTBEGIN(bugprone-reserved-identifier): cuda.h names these, and leaves them to the driver */
struct CUmod_st {
    const char *control_symbol; /* NULL if it is not annotated */
    void *control;
    /* Only of a module of twins.c. */
    void *table;
    CUfunction kernel, twin;
};

struct CUfunc_st {
    const char *name;
    CUmodule module;
    const char *word_symbol;
    uint64_t word;       /* its own handover; in release 1, its row */
    bool takes_handover; /* it was loaded with one more parameter */
    mock_step *step;     /* of a mock_launch; NULL if it does nothing */
};
/* NOLINTEND(bugprone-reserved-identifier) */

/* The parameters of a kernel, as they lie on the device. */
struct mock_parameters {
    struct mock_job job;
    uint64_t handover;
};

/* Blocks and threads are along x alone, and blocks are of whole warps. */
struct mock_launch {
    CUfunction kernel;
    uint32_t blocks, block_warps;
    struct mock_parameters parameters;

    /* The GPU's. */
    uint32_t grid_id, ended_blocks;
    int64_t start_ns;
    bool is_in_block;
    struct mock_warp {
        uint8_t *slot; /* NULL if it has none */
        uint32_t cursor, limit, tally;
        bool stores;
        struct kt_record pop;
    } warps[32];
};

/* Reads the arguments as the kernel declares them. */
struct mock_launch mock_launch_of(CUfunction kernel, unsigned blocks, unsigned threads,
                                  void **arguments);

/* Adds a copy of a launch to a stream. */
CUresult mock_enqueue_launch(CUstream stream, const struct mock_launch *launch);

/* The kernels, and the control blocks of their modules. One that is unseen has no probes, and takes
 * a millisecond. */
mock_step mock_run_annotated, mock_run_release1, mock_run_unseen;
extern struct mock_control {
    const void *sites;
    uint64_t handover;
    uint32_t sampled, block_first, block_span, block_step, warp_mask;
} mock_control;
extern struct kt_control mock_release1_control;

/* Runs a whole launch that has no events. Each warp stores `counts`, unless that is NULL. */
void mock_run_whole(const struct mock_launch *launch, const struct kt_count_row *counts);
/* Returns false unless the image has a twin of the kernel "twinned". */
bool mock_load_twinned(CUmodule *module, struct kt_image image);

/* The site of the mark "number". */
extern const void *const mock_number_site;
/* Does what a job asks for at the end of its launch. */
void mock_finish_job(const struct mock_job *job);
