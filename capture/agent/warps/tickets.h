/* Tickets: words on the GPU from which a launch reads its handover, where its parameters cannot
 * hold one that changes. They are written in the stream of the launch, just before it. */
#pragma once

#include "capture/agent/warps/recorder.h"

/* Returns 0 if there is none left. A ticket may hold anything until it is written. */
CUdeviceptr kt_ticket_take(struct kt_recorder *recorder);
/* No launch may still be to read it. */
void kt_ticket_give(struct kt_recorder *recorder, CUdeviceptr ticket);

/* What a ticket is known to hold, so that only what changes is written. */
struct kt_ticket {
    CUdeviceptr address;
    bool is_known;
    uint64_t counts;
};

/* Writes to tickets, gathered so that they cost the stream few operations. All zeroes but for the
 * stream is ready for use. */
struct kt_ticket_writes {
    CUstream stream;
    CUstreamBatchMemOpParams operations[128];
    unsigned count;
    CUresult result; /* the first failure */
};

/* A NULL room is none. */
void kt_ticket_write(struct kt_ticket_writes *writes, struct kt_ticket *ticket,
                     const struct kt_room *room);
/* Puts what is left into the stream, and returns whether all went there. */
bool kt_ticket_writes_end(struct kt_ticket_writes *writes);
