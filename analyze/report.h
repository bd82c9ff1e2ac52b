/* A report turns launches into a table. It is one file in analyze/reports/ and one row in
 * analyze/reports/list.h; docs/architecture.md has an example.
 *
 * A report never loads or prints anything. Whoever runs it hands it one launch at a time. So the
 * command line can give it every launch, the viewer only the one in sight, and the HTML export can
 * feed all reports in one pass over the trace. It does so on several threads, so a report writes to
 * nothing but its own run. */
#pragma once

#include "analyze/sync/waits.h"
#include "analyze/walk.h"
#include "model/filter.h"

struct kt_report_run;
struct kt_stats;
struct kt_why;

/* The options of `ktrace stats` that only some reports heed. */
enum kt_report_option {
    KT_REPORT_TAKES_BY = 1,
    KT_REPORT_TAKES_NAME = 2,       /* it asks kt_report_shows */
    KT_REPORT_TAKES_SUBTRACTION = 4 /* it never compares the times of two warps */
};

/* The functions may be NULL. Each fails only when memory runs out. */
struct kt_report {
    const char *name;      /* what --report takes */
    const char *title;     /* for people: "Waits of each role" */
    const char *why_empty; /* completes "nothing to list: "; NULL if that needs no reason */
    /* With "kernel" first, the command line prints a part for each kernel. */
    const struct kt_column *columns;
    size_t column_count;
    unsigned takes;          /* KT_REPORT_TAKES_* */
    bool last_launches_only; /* of a whole trace, it gets only each kernel's last launch */
    size_t state_size;       /* of run->state, which starts as zeroes */

    bool (*begin)(struct kt_report_run *run);
    /* Adds rows to run->table, or gathers figures in run->state. NULL if it needs no events. */
    bool (*add_launch)(struct kt_report_run *run, const struct kt_loaded_launch *loaded);
    /* After the last launch: adds the rows of what was gathered. */
    bool (*finish)(struct kt_report_run *run);
    /* Frees what the state points to. It is called after a failure too. */
    void (*release)(void *state);
};

/* All zeroes is the default. What the pointers lead to must outlive the run. */
struct kt_report_options {
    const bool *chosen; /* of each site, whether its name is wanted; NULL for all */
    struct kt_wait_rules wait_rules;
    size_t max_rows; /* once the table has more, further launches are passed over; 0 for no limit */
    /* Optional: unsplit statistics of the same launches and names, which whoever runs the report
     * finishes before it. A report that needs such statistics then gathers none. */
    const struct kt_stats *stats;
    /* Optional: a verdict on the same trace. The accounts that it holds are not built again. */
    const struct kt_why *why;
    /* For the report of ranges; see kt_stats_options. */
    unsigned by;
    bool by_site, uncovered_rows, probes_subtracted;
    unsigned stalls_by; /* KT_STALLS_BY_*; 0 for lines */
};

/* What a row is about, so that the viewer and the HTML page can jump there. */
struct kt_row_link {
    uint32_t site;               /* or KT_NONE */
    struct kt_instance instance; /* its warp is KT_NONE if there is none */
};

/* One making of a report. All zeroes is a run that has not begun. */
struct kt_report_run {
    const struct kt_report *report;
    const struct kt_trace *trace;
    struct kt_report_options options;
    bool *waits; /* of each site, whether it is a wait */
    void *state;

    struct kt_table table;
    struct kt_buffer note; /* sentences that people must read with the table; usually empty */
    /* A report sets this, with kt_error_set, if the trace is beyond its limits. It then has no
     * rows. */
    struct kt_error refusal;

    KT_ARRAY(struct kt_row_link) links; /* of the first rows; see kt_report_link_of */
    bool *is_last;                      /* of each launch, with last_launches_only */
};

/* For reports. */

/* Whether the user wants rows for this site's name. */
static inline bool kt_report_shows(const struct kt_report_run *run, uint32_t site)
{
    return !run->options.chosen || run->options.chosen[site];
}

/* Links the row that was added last. */
void kt_report_link(struct kt_report_run *run, uint32_t site, struct kt_instance instance);

/* For those who run one: begin, add launches, finish, read run->table, and free. */

/* Free the run whatever the result. */
bool kt_report_begin(struct kt_report_run *run, const struct kt_report *report,
                     const struct kt_trace *trace, const struct kt_report_options *options,
                     struct kt_error *error);
/* Whether a run over the whole trace needs this launch. */
bool kt_report_wants(const struct kt_report_run *run, size_t launch);
bool kt_report_add(struct kt_report_run *run, const struct kt_loaded_launch *loaded,
                   struct kt_error *error);
/* Loads and adds each launch that the run wants. `filter` narrows them further, and may be NULL. */
bool kt_report_add_all(struct kt_report_run *run, const struct kt_filter *filter,
                       struct kt_error *error);
/* A refusal is no failure: ask kt_report_refused. */
bool kt_report_finish(struct kt_report_run *run, struct kt_error *error);

static inline bool kt_report_refused(const struct kt_report_run *run)
{
    return *run->refusal.message != '\0';
}

/* Any row may be asked for. One without a link has neither site nor warp. */
struct kt_row_link kt_report_link_of(const struct kt_report_run *run, size_t row);
void kt_report_free(struct kt_report_run *run);
