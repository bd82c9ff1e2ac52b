/* The directory that a search leaves, ours or TileLang's. docs/tuning.md lists its files. */
#pragma once

#include "model/trials.h"

/* Whether the path is a result, or one of the JSON files in one. */
bool kt_result_recognise(const char *path);
/* Reads the trials at such a path. The result must be freed even if this fails. */
bool kt_result_read(struct kt_tuning_result *result, const char *path, struct kt_error *error);

/* Whether a result's directory has a file of this name. */
bool kt_result_has_file(const char *directory, const char *name);
/* Reads a result's params.json, and fails unless that has a "spec". The tree must be freed even if
 * this fails. */
bool kt_result_read_params(struct kt_node *params, const char *directory, struct kt_error *error);

/* Writes the text of latency.json. There must be a best trial. */
bool kt_result_write_latency(const struct kt_trials *trials, FILE *out, struct kt_error *error);
