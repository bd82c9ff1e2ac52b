/* The kernels of CUDA source, found without compiling it. Macros are not expanded, and of the
 * conditions only `#if 0` is followed. */
#pragma once

#include "base/file.h"

/* Appends the name of each kernel that is defined, once, with its namespaces and without template
 * arguments. Fails only without memory. */
bool kt_source_kernels(const uint8_t *bytes, size_t size, kt_strings *names);
