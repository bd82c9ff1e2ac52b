/* The cache of trials: a file for each search, named by all that could change a measurement. */
#pragma once

#include "kernels/harness/runner.h"

/* All zeroes is closed. */
struct kt_journal {
    FILE *stream;
    char *path;
    struct kt_label key;
};

/* `job` is what each trial runs. Appends the trials of earlier searches, unless `fresh` drops them.
 * The journal must be closed even if this fails. */
bool kt_journal_open(struct kt_journal *journal, const struct kt_runner *runner,
                     const struct kt_job *job, const char *compilers, bool fresh,
                     struct kt_trials *trials, struct kt_error *error);
bool kt_journal_add(struct kt_journal *journal, const struct kt_spec *spec,
                    const struct kt_trial *trial, struct kt_error *error);
bool kt_journal_add_reference(struct kt_journal *journal, double latency, struct kt_error *error);
void kt_journal_close(struct kt_journal *journal);
