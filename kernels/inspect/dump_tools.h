/* nvcc and ptxas, run in a directory of their own that is gone afterwards. */
#pragma once

#include "base/tool.h"
#include "kernels/inspect/dump_input.h"

#define KT_DEFAULT_ARCH "sm_90a"

/* That of the first GPU, with its "a" where there is one; "" without a GPU. */
struct kt_label kt_local_arch(void);

struct kt_compiler_options {
    const char *arch;
    bool line_info;
    char *const *flags; /* ends with NULL; may be NULL */
    double seconds;
};

struct kt_built {
    struct kt_buffer ptx, cubin, log;
};

/* After a failure, `built` holds what came before it. */
bool kt_compile_source(const struct kt_code_input *source,
                       const struct kt_compiler_options *options, struct kt_built *built,
                       struct kt_error *error);
/* From built->ptx. `recorded` is the entry that it came from, for its options, or NULL. */
bool kt_assemble_ptx(const struct kt_fatbin_entry *recorded,
                     const struct kt_compiler_options *options, struct kt_built *built,
                     struct kt_error *error);
void kt_built_free(struct kt_built *built);
