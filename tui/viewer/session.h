/* Runs the viewer: on the terminal, or by script with the screen printed as text. */
#pragma once

#include "tui/viewer/view.h"

struct kt_session_options {
    const char *keys;            /* pressed first; may be NULL */
    int dump_width, dump_height; /* if not 0, print such a screen in place of using the terminal */
    int colours;                 /* 256, 16, 0, or KT_UNKNOWN to go by the terminal and NO_COLOR */
    bool ascii, no_mouse;
};

/* Fails if the script names a key that does not exist. */
bool kt_session_check(const struct kt_session_options *options, struct kt_error *error);
/* Returns when the user leaves, or after the dump. */
bool kt_session_run(const struct kt_subject *subject, const struct kt_session_options *options,
                    struct kt_error *error);
