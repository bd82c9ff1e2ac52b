/* The notices of what capturing dropped and what it cost. Each function appends a few lines at
 * most, however many kernels there are, and fails only without memory. */
#pragma once

#include "base/file.h"
#include "model/trace.h"

/* A line for each reason why launches were dropped, which names the kernels that lost most. */
bool kt_notice_drops(const struct kt_trace *trace, kt_strings *notices);
/* One line if ktrace held threads. It starts with "held". */
bool kt_notice_holds(const struct kt_trace *trace, kt_strings *notices);
/* One line if kernels were timed with and without probes, which names those slowed most. */
bool kt_notice_overhead(const struct kt_trace *trace, kt_strings *notices);
