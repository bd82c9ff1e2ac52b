/* What the commands that run a program share. */
#pragma once

#include "capture/launcher/capture.h"
#include "cli/command.h"

enum {
    KT_EXIT_TIMED_OUT = 124 /* as timeout(1) has it */
};

/* Reads those options of `ktrace capture` that the command has. `variables` has room for every
 * option given, and a NULL. A failure is a mistake of usage. */
bool kt_argument_capture(const struct kt_arguments *arguments, const char **variables,
                         struct kt_capture_options *options, struct kt_error *error);
/* Fails if `word`, which stands alone, is a level that was meant for --auto. */
bool kt_argument_check_stray_level(const struct kt_arguments *arguments, const char *word,
                                   struct kt_error *error);
