/* A cubin: the machine code of a module for one architecture, as an ELF file. Needs libelf. */
#pragma once

#include "analyze/functions.h"

/* Appends each kernel, followed by the callees that it holds, with the figures of `ptxas -v`. */
bool kt_cubin_read(const uint8_t *bytes, size_t size, kt_functions *functions,
                   struct kt_error *error);
/* Appends the PTX that a build with line information carries, if there is any. */
bool kt_cubin_read_ptx(const uint8_t *bytes, size_t size, struct kt_buffer *ptx,
                       struct kt_error *error);
