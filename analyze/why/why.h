/* Why the kernels of a trace take the time that they do. docs/why.md has the reasoning. */
#pragma once

#include "analyze/why/cause.h"

struct kt_explanation {
    struct kt_evidence evidence;
    KT_ARRAY(struct kt_diagnosis) diagnoses; /* at least one; the gravest first */
};

/* All zeroes is empty. It points into the trace. */
struct kt_why {
    struct kt_ranking ranking;
    struct kt_counter_use *counters;         /* for each of its rows */
    KT_ARRAY(struct kt_explanation) kernels; /* in the order of the ranking */
};

/* Explains the first `most` kernels of the ranking. Of those that have neither warps nor samples it
 * takes only the first `most_without_evidence`, since little can be said of them. It loads one
 * launch of each. Free `why` whatever the result. */
bool kt_why_build(struct kt_why *why, const struct kt_trace *trace, size_t most,
                  size_t most_without_evidence, struct kt_error *error);
/* A row for each kernel and cause. The table needs freeing after a failure too. */
bool kt_why_table(struct kt_why *why, struct kt_table *table, struct kt_error *error);
void kt_why_free(struct kt_why *why);

/* Ranks the kernels and explains none. Free `why` whatever the result. */
bool kt_why_begin(struct kt_why *why, const struct kt_trace *trace, struct kt_error *error);
/* Explains one row of the ranking. `why` must outlive the explanation. Free that whatever the
 * result. */
bool kt_explanation_build(struct kt_explanation *explanation, const struct kt_trace *trace,
                          const struct kt_why *why, uint32_t row, struct kt_error *error);
void kt_explanation_free(struct kt_explanation *explanation);

/* Whether the probes cost the kernel so much that its account may be theirs. */
bool kt_explanation_is_doubtful(const struct kt_explanation *explanation);
