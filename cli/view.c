#include "cli/command.h"
#include "cli/report.h"
#include "formats/open.h"
#include "tui/session.h"
#include "tui/views.h"

#include <string.h>
#include <unistd.h>

static bool parse_size(const char *text, struct kt_session_options *options, struct kt_error *error)
{
    char *end;
    long width = strtol(text, &end, 10), height = *end == 'x' ? strtol(end + 1, &end, 10) : 0;
    if (*end || width < 40 || width > 2000 || height < 10 || height > 2000)
        return kt_fail(error, "--dump takes a size from 40x10 to 2000x2000, not '%s'", text);
    options->dump_width = (int)width;
    options->dump_height = (int)height;
    return true;
}

static bool parse_options(const struct kt_arguments *arguments, struct kt_session_options *options,
                          struct kt_error *error)
{
    const char *dump = kt_argument(arguments, "dump"), *colours = kt_argument(arguments, "colors");
    *options = (struct kt_session_options){.keys = kt_argument(arguments, "keys"),
                                           .colours = KT_UNKNOWN,
                                           .ascii = kt_argument(arguments, "ascii"),
                                           .no_mouse = kt_argument(arguments, "no-mouse")};
    if (colours && strcmp(colours, "256") != 0 && strcmp(colours, "16") != 0 &&
        strcmp(colours, "0") != 0)
        return kt_fail(error, "--colors takes 256, 16 or 0, not '%s'", colours);
    if (colours)
        options->colours = (int)strtol(colours, NULL, 10);
    return (!dump || parse_size(dump, options, error)) && kt_session_check(options, error);
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    struct kt_session_options options;
    if (!parse_options(arguments, &options, error))
        return KT_EXIT_USAGE;
    struct kt_trace trace;
    struct kt_subject subject = {.views = kt_trace_views, .trace = &trace};
    bool has_screen = options.dump_width || isatty(STDOUT_FILENO);
    bool shown = kt_trace_open(&trace, kt_argument_trace(arguments), error) &&
                 (has_screen && trace.launches.count ? kt_session_run(&subject, &options, error)
                                                     : kt_report_summary(&trace, NULL, error));
    kt_trace_free(&trace);
    return shown ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

static const struct kt_option options[] = {
    {"keys", 0, "KEYS", "press these first: characters, and names such as <Down> or <Enter>"},
    {"dump", 0, "WxH", "print a screen of this size as text, and leave"},
    {"colors", 0, "N", "256, 16 or 0; by default what the terminal has, and 0 with NO_COLOR"},
    {"ascii", 0, NULL, "draw with ASCII characters only"},
    {"no-mouse", 0, NULL, "leave the mouse to the terminal, for selecting text"},
    {0},
};

const struct kt_command kt_view_command = {
    .name = "view",
    .synopsis = "[TRACE] [OPTIONS]",
    .summary = "Look through a trace in the terminal",
    .options = options,
    .max_operands = 1,
    .run = run,
};
