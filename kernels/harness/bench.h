/* Times one kernel, a result's or a spec's default configuration, and its reference. */
#pragma once

#include "base/table.h"
#include "kernels/harness/runner.h"

struct kt_bench {
    struct kt_job job;
    struct kt_answer answer;    /* has the timing, or tells of a kernel that faults or times out */
    struct kt_timing reference; /* set if the answer is good; no samples unless that is a kernel */

    /* What the table of kt_bench_table points to. */
    struct kt_column columns[32];
    struct kt_label quantile_keys[KT_MAX_QUANTILES];
};

/* Compiles and times the kernel, and then its reference. A kernel that faults or times out is no
 * failure: the answer tells. */
bool kt_bench_run(struct kt_runner *runner, const struct kt_timing_options *options,
                  struct kt_bench *bench, struct kt_error *error);
/* Makes a row for the kernel, and one for a reference kernel. The table must be freed even if this
 * fails, and must not outlive `bench`. */
bool kt_bench_table(const struct kt_runner *runner, struct kt_bench *bench, struct kt_table *table,
                    struct kt_error *error);
