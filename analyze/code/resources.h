/* What each kernel takes of an SM: of a trace, or of what was built. */
#pragma once

#include "analyze/code/occupancy.h"
#include "model/functions.h"

/* It borrows its strings. */
struct kt_resource_row {
    const char *symbol, *arch;
    const char *signature; /* to show in place of the symbol and the short name; may be NULL */
    const char *file;      /* where it was read from; may be NULL */
    bool is_callee;
    const char *caller; /* of a callee; NULL when unknown */
    struct kt_resources resources;
    uint64_t code_hash;
    /* How it is launched. A trace gives its longest launch. */
    uint32_t grid[3], block[3];
    int64_t dynamic_shared, launches;
    bool has_other_shapes;
    struct kt_occupancy occupancy;
};

typedef KT_ARRAY(struct kt_resource_row) kt_resource_rows;

/* Both append, and fail only without memory. Callees are added if they spill or have remarks. */
bool kt_resource_rows_of_trace(kt_resource_rows *rows, const struct kt_trace *trace,
                               const char *file);
bool kt_resource_rows_of_functions(kt_resource_rows *rows, const kt_functions *functions,
                                   const char *file);
/* Works out occupancy for another launch. A figure that is KT_UNKNOWN stays as it was. */
void kt_resource_row_launch(struct kt_resource_row *row, int64_t threads, int64_t dynamic_shared);
/* Stores and loads together, with those of callees where they are known. */
int64_t kt_spill_bytes(const struct kt_resources *resources);

/* A row for each kernel, and with `callees` for those too. */
bool kt_resource_rows_table(const kt_resource_rows *rows, bool callees, struct kt_table *table,
                            struct kt_error *error);
/* Appends lines to show under the table: callees that spill, and what each note means. */
void kt_resource_rows_explain(const kt_resource_rows *rows, struct kt_buffer *lines);

/* The same for a trace, with a row for each of its kernels in their order. */
bool kt_resources_table(const struct kt_trace *trace, struct kt_table *table,
                        struct kt_error *error);
void kt_resources_explain(const struct kt_trace *trace, struct kt_buffer *lines);
