/* One row for each range and mark; docs/exports.md lists the columns. */
#pragma once

#include "model/trace.h"

/* The caller checks the stream for errors. */
bool kt_csv_write(const struct kt_trace *trace, FILE *out, struct kt_error *error);
