/* The option of every command that opens a TRACE. */
#pragma once

#include "cli/command.h"
#include "formats/open.h"

#define KT_TIME_UNIT_OPTION                                                                        \
    {                                                                                              \
        "time-unit", 0, "UNIT",                                                                    \
            "what the times of a Chrome JSON trace count: ns, us, ms or cycles"                    \
    }

/* A failure is a usage error. */
bool kt_argument_open_options(const struct kt_arguments *arguments, struct kt_open_options *options,
                              struct kt_error *error);
