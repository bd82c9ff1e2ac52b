/* The files that a kernel is made of. Includes are found by reading the text, so those in a false
 * #if count too, and one that a macro names does not. */
#pragma once

#include "base/buffer.h"
#include "base/file.h"
#include "kernels/spec/spec.h"

/* Returns the directory of ktrace.cuh, as a path to free; or NULL. */
char *kt_sources_header_directory(void);

/* Appends the source and the headers that it includes, apart from the compiler's own. */
bool kt_sources_list(const struct kt_spec_kernel *kernel, kt_strings *paths,
                     struct kt_error *error);
/* If one of those files starts with a byte order mark, fills the empty lists with the path and the
 * text of each, as plain UTF-8. The texts include each other by those paths. */
void kt_sources_copy_unmarked(const struct kt_spec_kernel *kernel, kt_strings *paths,
                              kt_strings *texts);
/* If the compiler's error names one of those files, and the compiler cannot read its encoding,
 * says so in its place. */
void kt_sources_blame_encoding(const struct kt_spec_kernel *kernel, struct kt_error *error);
/* Appends the source, with the headers that lie beside it in place of their #include lines.
 * If that comes to over 8 MiB, it appends one #include. */
bool kt_sources_flatten(const char *path, struct kt_buffer *text, struct kt_error *error);
