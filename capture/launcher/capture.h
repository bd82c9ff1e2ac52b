/* Runs a program under the agent and publishes what it recorded. */
#pragma once

#include "base/file.h"
#include "capture/launcher/child.h"
#include "capture/launcher/selection.h"

struct kt_capture_options {
    char *const *command; /* ends with NULL */
    const char *output;
    struct kt_selection selection;
    bool clobber, keep;
};

struct kt_capture_result {
    struct kt_child_result run;
    char *directory;           /* where the capture is; NULL if nothing was recorded */
    kt_strings files;          /* their paths */
    struct kt_error why_empty; /* if nothing was recorded */
    char *kept;                /* the staging directory, if it was left */
};

/* Looks for mistakes in the options, and changes nothing. */
bool kt_capture_check(const struct kt_capture_options *options, struct kt_error *error);
/* A program that fails, or records nothing, is no error: the result tells. It must be freed. */
bool kt_capture(const struct kt_capture_options *options, struct kt_capture_result *result,
                struct kt_error *error);
void kt_capture_result_free(struct kt_capture_result *result);
