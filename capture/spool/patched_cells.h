/* Turns the cells of a patched kernel's warp into the spool's records. */
#pragma once

#include "capture/patch/records.h"
#include "capture/patch/twins.h"
#include "capture/spool/records.h"

/* All zeroes, with the first four fields set, is ready for use. */
struct kt_cell_walk {
    const struct kt_twin *twin;
    struct kt_record *to;   /* NULL: records are only counted */
    uint64_t clock;         /* at the last event; at first, at the warp's start */
    bool ends_in_open_wait; /* with edges: the warp is still in the wait of its last cell */

    uint32_t records, payloads; /* the second are among the first */
    uint64_t lost_cells;
    bool may_have_wrapped;
};

/* Whether a site is a range, not a mark. */
bool kt_twin_site_is_wait(const struct kt_twin *twin, size_t site);
/* The most records that these cells give, even if the last is an open wait. */
size_t kt_cells_most_records(const struct kt_twin *twin, const struct kt_patched_cell *cells,
                             uint32_t count);
void kt_cells_walk(struct kt_cell_walk *walk, const struct kt_patched_cell *cells, uint32_t count);
/* Moves the clock on to that in a word of a cell. Returns how far. */
uint64_t kt_cells_advance(struct kt_cell_walk *walk, uint32_t word, unsigned site_bits);
/* Writes a site's own record, at the walk's clock. */
void kt_cells_put_site(struct kt_cell_walk *walk, uint32_t site);
