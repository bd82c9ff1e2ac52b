/* The directory that a search leaves. docs/tuning.md lists its files. */
#pragma once

#include "kernels/tuner/tuner.h"

/* A result may replace nothing but an empty directory or another result. */
bool kt_result_may_write(const char *path, struct kt_error *error);
/* The directory appears whole, or not at all. */
bool kt_result_write(const struct kt_runner *runner, const struct kt_tune_options *options,
                     struct kt_tuning *tuning, const struct kt_binary *best,
                     struct kt_error *error);
/* The spec must be freed even if this fails. */
bool kt_result_load(const char *path, struct kt_spec *spec, struct kt_binary *best,
                    struct kt_binary *reference, struct kt_error *error);

/* A result as a table, for people. It points into itself, and must not move. */
struct kt_result_listing {
    struct kt_spec spec;
    struct kt_trials trials;
    struct kt_node winner; /* of TileLang's, which keeps no other */
    struct kt_table table;
    char title[256];
};

/* Whether the path is a result, of ktrace or of TileLang, or one of its JSON files. */
bool kt_result_recognise(const char *path);
/* The listing must be freed even if this fails. */
bool kt_result_list(struct kt_result_listing *listing, const char *path, struct kt_error *error);
void kt_result_listing_free(struct kt_result_listing *listing);
