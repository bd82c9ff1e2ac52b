/* Runs ptxas, and keeps what it made in a cache that goes by content. */
#pragma once

#include "base/buffer.h"

struct kt_assembler {
    const char *ptxas;   /* its path */
    const char *arch;    /* "sm_90a" */
    const char *options; /* separated by spaces */
    const char *nvlink;  /* its path, if what ptxas makes is to be linked, alone; else NULL */
    const char *cache;   /* a directory, or NULL */
    double deadline;     /* by kt_now, or 0 */
};

/* All zeroes before use. */
struct kt_assembly {
    struct kt_buffer cubin, log;
};

/* Gives the cubin and the log of `ptxas -v`, from the cache if the same ptxas has had the same
 * input and options. The assembly must be freed even after a failure. */
bool kt_assemble(const struct kt_assembler *assembler, const void *ptx, size_t size,
                 struct kt_assembly *assembly, struct kt_error *error);
void kt_assembly_free(struct kt_assembly *assembly);
/* ktrace's own cache directory, to free; NULL if the user has no place for one. */
char *kt_assembler_find_cache(void);
