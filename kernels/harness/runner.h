/* Compiles and runs a spec's kernels in worker processes, so that nothing a kernel does can harm
 * the caller, which itself never loads CUDA. */
#pragma once

#include "kernels/harness/worker.h"

#include <signal.h>

#define KT_DEFAULT_TIMEOUT 30
#define KT_SETUP_SECONDS                                                                           \
    600 /* for a compilation, and for making inputs and the reference's outputs */
#define KT_MAX_JOBS 256

struct kt_run_options {
    const char *path;            /* a spec, or the directory of a result */
    const char *const *settings; /* as for kt_spec_adopt */
    double timeout;              /* seconds; 0: none */
    bool gpu_optional;
    const volatile sig_atomic_t *interrupted; /* may be NULL */
};

enum {
    KT_GPU_WORKER,
    KT_OWN_COMPILER, /* the runner's; those after it are its user's */
};

struct kt_runner {
    struct kt_run_options options;
    struct kt_spec spec;
    struct kt_gpu gpu;
    char target[16];
    char *directory;  /* scratch */
    char *command[4]; /* of a worker */
    struct kt_worker workers[KT_OWN_COMPILER + 1 + KT_MAX_JOBS];

    bool is_result, is_prepared, has_expected;
    struct kt_binary stored;    /* a result's kernel */
    struct kt_binary reference; /* its symbol is "" until it is compiled */

    /* Optional: called now and then while the runner waits. */
    bool (*meanwhile)(void *context, struct kt_error *error);
    void *context;
};

/* Returns NULL on failure. */
struct kt_runner *kt_runner_open(const struct kt_run_options *options, struct kt_error *error);
void kt_runner_close(struct kt_runner *runner);

/* Waits a moment for any worker. Fails once the caller has been interrupted. */
bool kt_runner_wait(struct kt_runner *runner, struct kt_error *error);
/* Does a job and waits for it. Here and below, a kernel's own failure is told by the answer. */
bool kt_runner_ask(struct kt_runner *runner, size_t worker, const struct kt_job *job,
                   double seconds, struct kt_answer *answer, struct kt_error *error);
/* Readies a job whose cubin goes to the scratch directory, as NAME.cubin. */
void kt_runner_plan_compile(const struct kt_runner *runner, uint32_t configuration,
                            const char *name, struct kt_job *job);
/* These two fail if the kernel does not compile or cannot launch. */
bool kt_runner_compile(struct kt_runner *runner, const struct kt_job *job, struct kt_binary *binary,
                       struct kt_error *error);
bool kt_runner_build_reference(struct kt_runner *runner, struct kt_error *error);
/* A result's kernel, or else the default configuration, compiled. */
bool kt_runner_build_default(struct kt_runner *runner, struct kt_binary *binary,
                             struct kt_error *error);
/* Does a KT_JOB_RUN, first readying a worker if there is none. */
bool kt_runner_run(struct kt_runner *runner, const struct kt_job *job, struct kt_answer *answer,
                   struct kt_error *error);
/* Leaves no samples if the reference is no kernel. */
bool kt_runner_time_reference(struct kt_runner *runner, const struct kt_timing_options *options,
                              struct kt_timing *timing, struct kt_error *error);
/* Whether a configuration can launch. `resources` may be NULL. */
bool kt_runner_fits(const struct kt_runner *runner, const struct kt_spec_kernel *kernel,
                    uint32_t configuration, const struct kt_resources *resources,
                    struct kt_error *why_not);
/* Fails with the answer's reason unless all went well. */
bool kt_answer_check(const struct kt_answer *answer, const char *subject, struct kt_error *error);
