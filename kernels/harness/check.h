/* Checks the outputs of one kernel: a result's, or a spec's default configuration. */
#pragma once

#include "base/table.h"
#include "kernels/harness/runner.h"

#define KT_DEFAULT_REPEATS 10

struct kt_check {
    struct kt_job job;
    struct kt_answer answer;   /* tells of a kernel that is wrong, faults or times out */
    const char *why_unchecked; /* if the outputs' values were compared with nothing; else NULL */
};

/* Compiles the kernel, compares a run with the reference, and compares `repeats` further runs with
 * that run. `saves_to` is a directory for the outputs, or NULL. A kernel that is wrong is no
 * failure: the answer tells. */
bool kt_check_run(struct kt_runner *runner, uint32_t repeats, const char *saves_to,
                  struct kt_check *check, struct kt_error *error);
/* Makes a row for each output. The table must be freed even if this fails. */
bool kt_check_table(const struct kt_runner *runner, const struct kt_check *check,
                    struct kt_table *table, struct kt_error *error);
