/* Fetches launches from an indexed spool, and decodes them. Readers change nothing that they
 * share, so each thread may have its own. */
#pragma once

#include "capture/spool/spool_index.h"

struct kt_launch_reader;

/* The three must outlive it, and stay as they are. Returns NULL when memory runs out. */
struct kt_launch_reader *kt_launch_reader_new(const struct kt_spool_index *index,
                                              const struct kt_device *device, int descriptor);
void kt_launch_reader_free(struct kt_launch_reader *reader);

/* Fills `launch`, which must be zeroes, from one of the index. Returns its events, which are lent
 * until the next call, or NULL. Either way the caller frees the launch's problems. */
const struct kt_events *kt_launch_reader_read(struct kt_launch_reader *reader,
                                              const struct kt_indexed_launch *indexed,
                                              struct kt_launch *launch, struct kt_error *error);
