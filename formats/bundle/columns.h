/* The events of a launch, to and from delta-coded columns of bytes. Private to the bundle. */
#pragma once

#include "formats/bundle/manifest.h"

typedef KT_ARRAY(size_t) kt_offsets;

/* Memory that one launch after another reuses. */
struct kt_column_writer;

/* Returns NULL when memory runs out. */
struct kt_column_writer *kt_column_writer_new(void);
void kt_column_writer_free(struct kt_column_writer *writer);

/* Appends to `bytes`, and to `seams` each offset at which a column ends. What it writes does not
 * depend on earlier launches. Fails only without memory. */
bool kt_columns_encode(struct kt_column_writer *writer, const struct kt_trace *trace,
                       const struct kt_events *events, struct kt_buffer *bytes, kt_offsets *seams);

/* Fills `events`, which must be empty. Checks every promise of model/events.h, so that nothing
 * after it has to. */
bool kt_columns_decode(struct kt_reader bytes, const struct kt_trace *trace,
                       const kt_site_map *sites, const struct kt_launch *launch,
                       struct kt_events *events, struct kt_error *error);
