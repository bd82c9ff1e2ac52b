/* Turns the spools of a run into one bundle a process. */
#pragma once

#include "model/trace.h"

/* Adds what spools do not hold to the trace of one process, before its manifest is written. */
struct kt_trace_finisher {
    bool (*finish)(void *self, struct kt_trace *trace, struct kt_error *error);
    void *self;
};

/* Writes pidN.ktrace, or rankR-pidN.ktrace, for each process that recorded or dropped a launch, and
 * counts them in *bundle_count. The spools stay as they are. */
bool kt_spools_pack(const char *spool_directory, const char *bundle_directory,
                    const struct kt_trace_finisher *finisher, size_t *bundle_count,
                    struct kt_error *error);
