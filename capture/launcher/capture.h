/* Runs a program under the agent and publishes what it recorded. */
#pragma once

#include "capture/launcher/child.h"
#include "capture/launcher/selection.h"
#include "formats/export.h"

struct kt_capture_options {
    char *const *command;          /* ends with NULL */
    const char *output;            /* as kt_output_name_expand reads it */
    const char *directory;         /* to run in; NULL: this one */
    const char *const *variables;  /* "NAME=value", ending with NULL; may be NULL */
    double timeout;                /* seconds; 0: none */
    struct kt_buffer *output_tail; /* if given, gets the end of the program's output */
    struct kt_selection selection;
    kt_formats exports;
    bool clobber, keep, no_jit_cache, no_sources;
};

struct kt_capture_result {
    struct kt_child_result run;
    char *directory;           /* where the capture is; NULL if nothing was recorded */
    kt_strings files;          /* their paths */
    struct kt_error why_empty; /* if nothing was recorded */
    kt_strings notes;          /* for the user, beside those that the trace holds */
    char *kept;                /* the staging directory, if it was left */
};

/* Looks for mistakes in the options, and changes nothing. */
bool kt_capture_check(const struct kt_capture_options *options, struct kt_error *error);
/* A program that fails, or records nothing, is no error: the result tells. An export that fails is
 * one, but the rest is published. The result must be freed. */
bool kt_capture(const struct kt_capture_options *options, struct kt_capture_result *result,
                struct kt_error *error);
void kt_capture_result_free(struct kt_capture_result *result);
