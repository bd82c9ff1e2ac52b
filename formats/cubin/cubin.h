/* A cubin: the machine code of a module for one architecture, as an ELF file. Needs libelf. */
#pragma once

#include "model/functions.h"

/* Appends its kernels and their callees, with the figures of `ptxas -v`. */
bool kt_cubin_read(const uint8_t *bytes, size_t size, kt_functions *functions,
                   struct kt_error *error);

typedef KT_ARRAY(uint32_t) kt_code_offsets;

/* Finds a kernel's number in the symbol table. Unless `spills` is NULL, it appends the offsets of
 * the kernel's spill and refill instructions. */
bool kt_cubin_locate(const uint8_t *bytes, size_t size, const char *symbol, uint32_t *number,
                     kt_code_offsets *spills, struct kt_error *error);

/* The rest is in cubin_text.c. */

/* "sm_90a"; "" if the cubin is damaged. */
struct kt_label kt_cubin_arch(const uint8_t *bytes, size_t size);

/* A build with line information carries its PTX in a section of this name, or in several. */
#define KT_CUBIN_PTX_SECTION ".nv_debug_ptx_txt"

/* Appends the PTX of one such section, or with NULL of all. It lacks comments and .loc lines. */
bool kt_cubin_read_ptx(const uint8_t *bytes, size_t size, const char *section,
                       struct kt_buffer *ptx, struct kt_error *error);
/* Appends the options that ptxas was given, if it recorded them (from CUDA 12.8 or 13). */
bool kt_cubin_read_options(const uint8_t *bytes, size_t size, struct kt_buffer *options,
                           struct kt_error *error);
