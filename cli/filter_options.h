/* The options that choose a part of a trace, and those that say what a wait is. */
#pragma once

#include "analyze/sync/waits.h"
#include "cli/open_options.h"
#include "model/trace_filter.h"

/* clang-format off */
#define KT_FILTER_OPTIONS                                                                          \
    {"kernel", 'k', "REGEX", "only kernels whose name or symbol matches"},                         \
    {"launch", 'l', "LIST", "only these launches, such as 0,4-7; 'last' is each kernel's last"},   \
    {"blocks", 'b', "LIST", "only these blocks, by linear index, such as 0-3 or 0-:16"},           \
    {"time", 't', "FROM-TO", "only this part of each launch, such as 10us-25us"}

#define KT_WAIT_OPTIONS                                                                            \
    {"wait", 0, "REGEX", "count ranges whose name matches as waits too"},                          \
    {"not-wait", 0, "REGEX", "never count ranges whose name matches as waits"}

#define KT_SUBTRACT_OPTION                                                                         \
    {"subtract-probes", 0, NULL, "take the probes' estimated cost out of every time"}
/* clang-format on */

#define KT_SUBTRACTION_NOTICE "times are estimates: the cost of the probes was subtracted"

/* A failure of these two is a mistake of usage. The results point into the arguments. */
bool kt_argument_filter(const struct kt_arguments *arguments, struct kt_filter_options *filter,
                        struct kt_error *error);
bool kt_argument_waits(const struct kt_arguments *arguments, struct kt_wait_rules *rules,
                       struct kt_error *error);

/* Opens a trace and applies the filter. Free the trace whatever the result. */
bool kt_open_filtered(struct kt_trace *trace, const char *path,
                      const struct kt_open_options *options, const struct kt_filter_options *filter,
                      struct kt_error *error);
