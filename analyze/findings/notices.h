/* What a trace lacks or cannot vouch for, in sentences. Whatever shows a trace shows these. */
#pragma once

#include "base/file.h"
#include "model/trace.h"

#define KT_SAMPLED_WITH "sampled with "

/* Appends one sentence per loss or fault, the gravest first; none for a whole, clean capture. */
bool kt_notices(const struct kt_trace *trace, kt_strings *notices, struct kt_error *error);
