/* Packs the events of consecutive launches into one member of a bundle. This is nearly all the work
 * of writing one, and packers share nothing, so each thread may have its own. */
#pragma once

#include "model/trace.h"

/* All zeroes is empty. */
struct kt_chunk {
    struct kt_buffer compressed; /* one zstd frame, with its size and checksum */
    KT_ARRAY(uint64_t) sizes;    /* of each launch's columns, before compression */
};

struct kt_chunk_packer;

/* Returns NULL when memory runs out. */
struct kt_chunk_packer *kt_chunk_packer_new(void);
void kt_chunk_packer_free(struct kt_chunk_packer *packer);

/* Encodes a launch. Of the trace, only the sites are read. Fails only without memory. */
bool kt_chunk_packer_add(struct kt_chunk_packer *packer, const struct kt_trace *trace,
                         const struct kt_events *events);
/* The bytes of the launches added since the last chunk. */
size_t kt_chunk_packer_size(const struct kt_chunk_packer *packer);
/* Compresses those launches into an empty chunk. The same launches always give the same bytes.
 * Fails only without memory. */
bool kt_chunk_packer_finish(struct kt_chunk_packer *packer, struct kt_chunk *chunk);

void kt_chunk_free(struct kt_chunk *chunk);
