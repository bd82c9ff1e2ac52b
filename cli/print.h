/* What several commands print. */
#pragma once

#include "analyze/ranges/diff.h"
#include "analyze/ranges/stats.h"
#include "analyze/sync/waits.h"

/* All zeroes is a table for people, in cycles. */
struct kt_print_style {
    enum kt_table_format format;
    bool prefer_ns;
};

/* A line on stderr, after "ktrace: ", with anything that could steer the terminal replaced. */
void kt_say(const char *format, ...) KT_PRINTF(1);
bool kt_print_notices(const struct kt_trace *trace, struct kt_error *error);

/* Prints an analysis's table, whose first column is the kernel. People get a part for each kernel
 * that fits their terminal, or 100 columns. */
void kt_print_table(const struct kt_table *table, struct kt_print_style style);
bool kt_print_ranges(const struct kt_trace *trace, struct kt_stats_options options,
                     struct kt_print_style style, struct kt_error *error);
/* `rules` may be NULL, here and below. */
bool kt_print_findings(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                       enum kt_table_format format, struct kt_error *error);
/* The line that sums a trace up, and an empty one. */
void kt_print_overview(const struct kt_trace *trace);
/* For people: the overview, the ranges, the findings and the notices. */
bool kt_print_summary(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error);
bool kt_print_diff(const struct kt_diff *diff, enum kt_table_format format, struct kt_error *error);
