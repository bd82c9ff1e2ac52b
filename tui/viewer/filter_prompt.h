/* The filter that is typed in the viewer, such as "wait !empty role=consumer sm=0-3". */
#pragma once

#include "model/filter.h"
#include "model/numbers.h"

/* All zeroes lets everything through. */
struct kt_live_filter {
    char *words; /* the texts below point into it */
    struct kt_filter_options events;
    const char *role;
    kt_numbers sms, warps;
    bool *shown; /* of each site; NULL if no name was given */
};

/* Free the filter whatever the result. */
bool kt_live_filter_parse(struct kt_live_filter *filter, const char *text,
                          const struct kt_trace *trace, struct kt_error *error);
/* Leaves out warps and times. Names only set `shown`, so that self times stay true. */
bool kt_live_filter_apply(const struct kt_live_filter *filter, const struct kt_trace *trace,
                          size_t launch, struct kt_events *events, struct kt_error *error);
void kt_live_filter_free(struct kt_live_filter *filter);
