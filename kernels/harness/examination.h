/* What check and bench do to one kernel: a result's, or a spec's default configuration. */
#pragma once

#include "base/table.h"
#include "kernels/harness/runner.h"

#define KT_DEFAULT_REPEATS 10

struct kt_examination {
    struct kt_job job;
    struct kt_answer answer;   /* tells of a kernel that is wrong, faults or times out */
    const char *why_unchecked; /* if the outputs' values were compared with nothing */
    struct kt_timing reference;
    struct kt_column columns[32];
    struct kt_label quantile_keys[KT_MAX_QUANTILES];
};

/* `saves_to` is a directory for the outputs, or NULL. */
bool kt_examine_outputs(struct kt_runner *runner, uint32_t repeats, const char *saves_to,
                        struct kt_examination *examination, struct kt_error *error);
bool kt_examine_speed(struct kt_runner *runner, const struct kt_timing_options *options,
                      struct kt_examination *examination, struct kt_error *error);

/* A row for each output. */
bool kt_examination_outputs_table(const struct kt_runner *runner,
                                  const struct kt_examination *examination, struct kt_table *table,
                                  struct kt_error *error);
/* A row for the kernel, and one for a reference kernel. The columns live in the examination. */
bool kt_examination_speed_table(const struct kt_runner *runner, struct kt_examination *examination,
                                struct kt_table *table, struct kt_error *error);
