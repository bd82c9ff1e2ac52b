/* What the report of ranges offers beyond its table. */
#pragma once

#include "analyze/ranges/stats.h"
#include "analyze/report.h"

/* The statistics behind a finished run of kt_ranges_report, with their whole distributions. */
const struct kt_stats *kt_ranges_report_stats(const struct kt_report_run *run);
