/* What a trace lacks or cannot vouch for, in sentences. Whatever shows a trace shows these. */
#pragma once

#include "base/file.h"
#include "model/trace.h"

#define KT_SAMPLED_WITH "sampled with "

/* What notices are about, as bits. */
enum kt_notice_topic {
    KT_NOTICES_OF_FAULTS = 1,   /* what was lost, or is wrong */
    KT_NOTICES_OF_METHOD = 2,   /* which launches were chosen, counted or held */
    KT_NOTICES_OF_OVERHEAD = 4, /* the probes' cost, as events measured it */
    KT_ALL_NOTICES = KT_NOTICES_OF_FAULTS | KT_NOTICES_OF_METHOD | KT_NOTICES_OF_OVERHEAD
};

/* Appends one sentence for each kind of loss, fault or cost of capturing, the gravest first. */
bool kt_notices(const struct kt_trace *trace, kt_strings *notices, struct kt_error *error);
/* The same for some `topics` only. */
bool kt_notices_on(const struct kt_trace *trace, unsigned topics, kt_strings *notices,
                   struct kt_error *error);
