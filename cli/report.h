/* What several commands print. */
#pragma once

#include "analyze/trace.h"

/* A line on stderr, after "ktrace: ", with anything that could steer the terminal replaced. */
void kt_say(const char *format, ...) KT_PRINTF(1);
bool kt_report_notices(const struct kt_trace *trace, struct kt_error *error);
bool kt_report_stats(const struct kt_trace *trace, enum kt_table_format format,
                     struct kt_error *error);
