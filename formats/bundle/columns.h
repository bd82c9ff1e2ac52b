/* The events of a launch, to and from delta-coded columns of bytes. Private to the bundle. */
#pragma once

#include "formats/bundle/manifest.h"

typedef KT_ARRAY(size_t) kt_offsets;

/* Appends to `bytes`, and to `seams` each offset at which a column ends. */
bool kt_columns_encode(const struct kt_trace *trace, const struct kt_events *events,
                       struct kt_buffer *bytes, kt_offsets *seams, struct kt_error *error);

/* Checks every promise of model/events.h, so that nothing after it has to. */
bool kt_columns_decode(struct kt_reader bytes, const struct kt_trace *trace,
                       const kt_site_map *sites, const struct kt_launch *launch,
                       struct kt_events *events, struct kt_error *error);
