/* What a trace lacks or cannot vouch for, in sentences. Whatever shows a trace shows these. */
#pragma once

#include "base/file.h"
#include "model/trace.h"

#define KT_SAMPLED_WITH "sampled with "

/* Appends one sentence for each kind of loss, fault or cost of capturing, the gravest first. */
bool kt_notices(const struct kt_trace *trace, kt_strings *notices, struct kt_error *error);
/* The same without the launches that were chosen, the holds and the probes' cost. It is for one who
 * has just chosen those launches, and reads of the rest in the verdict. */
bool kt_notices_of_faults(const struct kt_trace *trace, kt_strings *notices,
                          struct kt_error *error);
