/* Turns the spools of a run into one bundle a process. */
#pragma once

#include "base/file.h"

/* What only the launcher knows. */
struct kt_run_facts {
    const char *sampling;
    const char *ending; /* why the run was cut short, or "" */
    int pid, status;    /* of the process that it started */
};

bool kt_pack_spools(const char *spool_directory, const char *bundle_directory,
                    const struct kt_run_facts *run, size_t *bundle_count, struct kt_error *error);
