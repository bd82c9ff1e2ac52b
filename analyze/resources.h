/* What each traced kernel takes of an SM. */
#pragma once

#include "analyze/trace.h"

bool kt_resources_table(const struct kt_trace *trace, struct kt_table *table,
                        struct kt_error *error);
