/* What the writers of the page's JSON share. Private to the HTML export. Every field and every
 * writer ends with a comma, except for the last field of an object. */
#pragma once

#include "analyze/ranges/stats.h"

/* A place that a finding or a figure points to. */
struct kt_html_link {
    struct kt_instance in_trace;
    struct kt_instance in_page; /* its warp is KT_NONE if the page leaves it out */
};

struct kt_html_page {
    const struct kt_trace *trace;
    FILE *out;
    KT_ARRAY(struct kt_html_link) links;
    bool failed; /* memory ran out while links were added */
};

void kt_html_write_text(FILE *out, const char *name, const char *text);
/* KT_NONE is written as -1. */
void kt_html_write_index(FILE *out, const char *name, uint32_t index);
/* Adds a link, and writes its number. */
void kt_html_write_link(struct kt_html_page *page, const char *name, struct kt_instance instance);

/* Findings, tables, histograms and resources. */
bool kt_html_write_figures(struct kt_html_page *page, struct kt_error *error);
/* Timelines, and the links into them; so it comes after all that adds links. */
bool kt_html_write_launches(struct kt_html_page *page, struct kt_error *error);
/* A launch's SMs. */
bool kt_html_write_heat(FILE *out, const struct kt_trace *trace, const struct kt_launch *launch,
                        const struct kt_events *events, struct kt_error *error);
