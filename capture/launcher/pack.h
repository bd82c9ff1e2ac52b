/* Turns all that the agents of a run left into one bundle a process. */
#pragma once

#include "base/file.h"

/* What only the launcher knows. */
struct kt_run_facts {
    const char *sampling;
    const char *ending;    /* why the run was cut short, or "" */
    const char *directory; /* in which the program was started; NULL: this one */
    int pid, status;       /* of the process that it started */
    bool no_sources;
};

/* Writes the bundles, with their code, timeline, sources and notes, and counts them in
 * *bundle_count. Appends to `stray_notes` what processes without a bundle had to say. */
bool kt_pack_run(const char *agent_directory, const char *bundle_directory,
                 const struct kt_run_facts *run, size_t *bundle_count, kt_strings *stray_notes,
                 struct kt_error *error);
