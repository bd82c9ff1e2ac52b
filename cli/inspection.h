/* What `dump` and `resources` share. */
#pragma once

#include "analyze/code/resources.h"
#include "cli/command.h"
#include "kernels/inspect/dump_tools.h"

#define KT_TOOL_TIMEOUT_OPTION                                                                     \
    {                                                                                              \
        "timeout", 0, "SECONDS", "the time limit of each tool (default: 600)"                      \
    }

/* Reads --arch, --timeout and the flags after "--". */
bool kt_argument_compiler(const struct kt_arguments *arguments, struct kt_compiler_options *options,
                          struct kt_error *error);
/* Prints a table for scripts whole. For people it leaves out the columns that are wholly unknown,
 * and shortens long names in the table unless `whole_names`. */
bool kt_print_known_columns(struct kt_table *table, enum kt_table_format format, bool whole_names,
                            struct kt_error *error);
/* Prints lines with anything that could steer a terminal replaced. */
void kt_print_lines(FILE *out, const char *text);
/* The table and what it needs explained; for scripts that goes to stderr. */
bool kt_print_resources(const kt_resource_rows *rows, const struct kt_arguments *arguments,
                        enum kt_table_format format, struct kt_error *error);
