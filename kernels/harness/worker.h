/* A process that compiles or runs kernels. One that hangs or faults is ended, and the next job
 * starts another. */
#pragma once

#include "kernels/harness/job.h"

#include <sys/types.h>

/* All zeroes is a worker that has not started. */
struct kt_worker {
    pid_t pid;
    int socket;
    bool busy;
    double deadline, seconds;
};

/* Returns the path of ktrace-worker, to free; or fails with NULL. */
char *kt_worker_find_program(struct kt_error *error);
/* Hands over a job that may take `seconds`. `command` starts the process if it is not running. */
bool kt_worker_send(struct kt_worker *worker, char *const *command, const struct kt_job *job,
                    double seconds, struct kt_error *error);
/* Returns whether the job has ended, without waiting. If so there is an answer, even after a crash
 * or a timeout. */
bool kt_worker_collect(struct kt_worker *worker, struct kt_answer *answer);
/* Waits a moment, or until one of the busy workers has something to say. */
void kt_workers_wait(const struct kt_worker *workers, size_t count);
/* Kills the processes and waits for them. Each worker can then be used anew. */
void kt_workers_stop(struct kt_worker *workers, size_t count);
