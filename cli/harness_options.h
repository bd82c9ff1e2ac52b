/* What check, bench and tune share. */
#pragma once

#include "cli/command.h"
#include "kernels/tuner/tuner.h"

/* clang-format off */
#define KT_HARNESS_OPTIONS \
    {"define", 'D', "NAME=VALUE", "set a size, or fix a parameter; may be repeated"}, \
    {"timeout", 0, "SECONDS", "give up on a kernel after this long (default: 30; 0: never)"}, \
    {"dry-run", 0, NULL, "list and compile all configurations; needs no GPU"}, \
    {"jobs", 'j', "N", "compile so many at once (default: one for each core)"}, \
    KT_FORMAT_OPTION

#define KT_TIMING_OPTIONS \
    {"backend", 0, "NAME", "event (the default), cupti or cudagraph"}, \
    {"warmup", 0, "MS", "warm up for this long (default: 25)"}, \
    {"rep", 0, "MS", "measure for this long (default: 100)"}, \
    {"warmup-count", 0, "N", "warm up with so many launches instead"}, \
    {"samples", 0, "N", "take so many samples instead"}, \
    {"max-noise", 0, "PERCENT", "go on until the noise is under this, for 5 s at most"}, \
    {"hot", 0, NULL, "do not flush L2 before each sample"}, \
    {"flush-size", 0, "MIB", "write so much to flush L2 (default: 256)"}
/* clang-format on */

struct kt_harness_request {
    const struct kt_arguments *arguments;
    enum kt_table_format format;
    struct kt_tune_options tune; /* also has the timing options of bench */
};

typedef bool kt_harness_action(struct kt_runner *runner, const struct kt_harness_request *request,
                               struct kt_error *error);

/* Reads the options above, and those of tune. A failure is a usage error. */
bool kt_harness_read_request(const struct kt_arguments *arguments,
                             struct kt_harness_request *request, struct kt_error *error);
/* Opens the operand and does the action, or else the dry run. Returns the exit status. */
int kt_harness_run(const struct kt_harness_request *request, kt_harness_action *action,
                   struct kt_error *error);
/* For people: "gemm TILE=64 on NVIDIA H100", without a line end. */
void kt_harness_print_subject(const struct kt_runner *runner, uint32_t configuration);
/* Appends "3 ok, 1 wrong". */
void kt_harness_count_trials(const struct kt_trials *trials, struct kt_buffer *words);
