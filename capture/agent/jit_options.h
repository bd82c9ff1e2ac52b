/* The options of a load call, for a module that ptxas compiles in the driver's place. */
#pragma once

#include "base/buffer.h"

#include <cuda.h>

struct kt_jit_options {
    CUjit_option *names;
    void **values;
    unsigned count;
};

/* Appends the ptxas options that say the same, each after a space. */
void kt_jit_options_translate(struct kt_jit_options jit, struct kt_buffer *ptxas_options);
/* Fills in what the driver would have: empty logs, and no time spent. */
void kt_jit_options_answer(struct kt_jit_options jit);
