/* A command is a table of options and a function. A new one is a file here and a row in main.c. */
#pragma once

#include "model/trace.h"

enum {
    KT_EXIT_OK,
    KT_EXIT_FAILURE,
    KT_EXIT_USAGE
};

struct kt_option {
    const char *name;
    char letter; /* 0: none */
    /* The value's name in the help: NULL for a flag, and in [brackets] if it may be left out. */
    const char *value;
    const char *help;
};

struct kt_given_option {
    const struct kt_option *option;
    const char *value; /* "" for a flag */
};

struct kt_arguments {
    KT_ARRAY(struct kt_given_option) options; /* in the order given */
    KT_ARRAY(char *) operands;
    char **rest; /* what follows "--", if the command takes that; ends with NULL */
};

struct kt_command {
    const char *name, *synopsis, *summary;
    const struct kt_option *options; /* ends with a row of zeroes */
    size_t min_operands, max_operands;
    /* What follows "--" is kept apart. If the command has no operands, so is all from the first
     * word that is no option. */
    bool takes_rest;
    /* Returns the exit status. A message left in `error` is printed. */
    int (*run)(const struct kt_arguments *arguments, struct kt_error *error);
};

/* `count` and `words` are as main's, but start at the command's name. Every command has --help.
 * A process parses once, since getopt keeps state. The arguments need freeing after a failure too.
 */
bool kt_arguments_parse(struct kt_arguments *arguments, const struct kt_command *command, int count,
                        char **words, struct kt_error *error);
void kt_arguments_free(struct kt_arguments *arguments);
void kt_command_print_help(const struct kt_command *command, FILE *out);
/* Prints a table on stdout as it is, in the format asked for. */
bool kt_command_print_table(const struct kt_table *table, enum kt_table_format format,
                            struct kt_error *error);

/* The last value of an option, or NULL if it was not given. */
const char *kt_argument(const struct kt_arguments *arguments, const char *name);
/* A whole number from `least` on, and a number that is not negative. Both leave *value alone if
 * the option was not given. */
bool kt_argument_count(const struct kt_arguments *arguments, const char *name, uint32_t least,
                       uint32_t *value, struct kt_error *error);
bool kt_argument_real(const struct kt_arguments *arguments, const char *name, double *value,
                      struct kt_error *error);
/* Reads --format. The default is a table for people. */
bool kt_argument_format(const struct kt_arguments *arguments, enum kt_table_format *format,
                        struct kt_error *error);
/* The first operand, or the default trace. */
const char *kt_argument_trace(const struct kt_arguments *arguments);

#define KT_DEFAULT_TRACE "out/"
#define KT_FORMAT_OPTION                                                                           \
    {                                                                                              \
        "format", 'f', "FORMAT", "table (the default), tsv, csv or json"                           \
    }
