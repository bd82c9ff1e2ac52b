/* Users' extended regular expressions, matched against the names in a trace. */
#pragma once

#include "model/trace.h"

/* NULL passes. `option` is for the message. */
bool kt_pattern_check(const char *option, const char *pattern, struct kt_error *error);
/* Fails only if the pattern is malformed. */
bool kt_pattern_match(const char *pattern, const char *name, bool *matched, struct kt_error *error);
/* Each returns an array to free that says of every site, or kernel, whether it matches. A name
 * that equals the pattern matches too, and NULL matches all. */
bool *kt_pattern_sites(const struct kt_trace *trace, const char *pattern, struct kt_error *error);
bool *kt_pattern_kernels(const struct kt_trace *trace, const char *pattern, struct kt_error *error);
