/* Reads what is typed at the viewer's filter prompt, such as "wait !empty role=consumer sm=0-3". */
#pragma once

#include "model/filter.h"

/* All zeroes lets everything through. */
struct kt_typed_filter {
    struct kt_filter events; /* from role=, sm=, block=, warp= and time= */
    /* Of each site, whether its name is wanted; NULL if no name was given. Names only hide rows and
     * remove no events, so that self times stay true. */
    bool *shown;
    char *words; /* the text, which events.role points into */
};

/* Free the filter whatever the result. */
bool kt_typed_filter_parse(struct kt_typed_filter *typed, const char *text,
                           const struct kt_trace *trace, struct kt_error *error);
void kt_typed_filter_free(struct kt_typed_filter *typed);
