/* What a trace lacks or cannot vouch for, in sentences. Whatever shows a trace shows these. */
#pragma once

#include "base/file.h"
#include "model/trace.h"

#define KT_SAMPLED_WITH "sampled with "

/* Appends one sentence for each kind of loss, fault or cost of capturing, the gravest first. */
bool kt_notices(const struct kt_trace *trace, kt_strings *notices, struct kt_error *error);
