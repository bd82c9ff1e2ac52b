/* What several commands print. */
#pragma once

#include "analyze/report.h"
#include "base/wrap.h"

/* All zeroes is a table for people, in cycles. */
struct kt_print_style {
    enum kt_table_format format;
    bool prefer_ns;
};

/* A line on stderr, after "ktrace: ", with anything that could steer the terminal replaced. */
void kt_say(const char *format, ...) KT_PRINTF(1);
/* Says each of the trace's notices. */
bool kt_print_notices(const struct kt_trace *trace, struct kt_error *error);
/* The same for some kt_notice_topics only. */
bool kt_print_notices_on(const struct kt_trace *trace, unsigned topics, struct kt_error *error);

/* $COLUMNS, or else the width of the terminal at stdout; INT_MAX if there is neither. */
int kt_output_width(void);

/* People get a table that fits their terminal, or 100 columns. If its first column is the kernel,
 * they get a part for each kernel. */
void kt_print_table(const struct kt_table *table, struct kt_print_style style);
/* Prints a finished run, or says why it has no rows. */
bool kt_print_report(struct kt_report_run *run, struct kt_print_style style,
                     struct kt_error *error);
/* The line that sums a trace up, and an empty one. */
void kt_print_overview(const struct kt_trace *trace);
/* For people: the overview, the ranges, the findings and the notices. `rules` may be NULL. */
bool kt_print_summary(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error);
