/* The symbols of kernels, as they are written in C++. */
#pragma once

/* Both return a string to free, or NULL when memory runs out. */

/* The full C++ signature. A name that is not mangled comes back as it is, as does one of over
 * 32 KiB, or that would spell out to over 1 MiB. */
char *kt_demangle(const char *symbol);
/* Without the return type and the parameters: "gemm<128, float>". */
char *kt_demangle_short(const char *symbol);
