/* What one GPU and its host were doing around a launch: a row for the traced launches, and one for
 * each stream and thread whose activity was captured, and one for ktrace's holds. */
#pragma once

#include "tui/viewer/view.h"

struct kt_host_track {
    bool is_thread;
    bool is_holds; /* the one row that the holds of all threads share */
    uint64_t number;
    uint32_t depth; /* of nested NVTX ranges */
};

struct kt_host_item {
    uint32_t activity, track;
};

/* All zeroes is empty. */
struct kt_host_strip {
    uint32_t device;
    int64_t start_ns, end_ns;
    unsigned zoom; /* each step halves the time shown */
    KT_ARRAY(struct kt_host_track) tracks;
    KT_ARRAY(struct kt_host_item) items;
    bool built;
};

/* For the viewer's launch. Returns the rows that the strip wants: 0 if there is nothing to show. */
int kt_host_strip_update(struct kt_host_strip *strip, const struct kt_viewer *viewer);
/* Call after an update. Rows that do not fit the area are left out. */
void kt_host_strip_draw(const struct kt_host_strip *strip, const struct kt_viewer *viewer,
                        struct kt_grid *grid, struct kt_area area);
void kt_host_strip_free(struct kt_host_strip *strip);
