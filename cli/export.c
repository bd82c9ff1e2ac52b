#include "formats/export.h"
#include "base/file.h"
#include "cli/command.h"
#include "cli/report.h"
#include "formats/open.h"

#include <string.h>

static char *path_in(const char *directory, const char *name)
{
    return kt_text_format("%s%strace%s", directory, kt_text_ends_with(directory, "/") ? "" : "/",
                          name);
}

/* In a capture directory, or under a trace file's own name with the format's ending. */
static char *path_beside(const char *trace, const struct kt_exporter *exporter)
{
    if (kt_file_is_directory(trace))
        return path_in(trace, exporter->ending);
    const char *dot = strrchr(basename(trace), '.');
    return kt_text_format("%.*s%s", (int)(dot ? (size_t)(dot - trace) : strlen(trace)), trace,
                          exporter->ending);
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    const char *source = kt_argument_trace(arguments), *output = kt_argument(arguments, "output");
    size_t chosen = 0;
    for (const struct kt_exporter *exporter = kt_exporters; exporter->name; exporter++)
        chosen += kt_argument(arguments, exporter->name) != NULL;
    if (!chosen) {
        kt_error_set(error, "choose a format: --html or --perfetto");
        return KT_EXIT_USAGE;
    }
    struct kt_trace trace;
    bool into_directory =
        output && (chosen > 1 || kt_text_ends_with(output, "/") || kt_file_is_directory(output));
    bool written = kt_trace_open(&trace, source, error) &&
                   (!into_directory || kt_file_make_directories(output, error));
    for (const struct kt_exporter *exporter = kt_exporters; written && exporter->name; exporter++) {
        if (!kt_argument(arguments, exporter->name))
            continue;
        char *path = into_directory ? path_in(output, exporter->ending)
                     : output       ? strdup(output)
                                    : path_beside(source, exporter);
        if ((written = (path || kt_fail_memory(error)) &&
                       kt_export(exporter, &trace, &(struct kt_export_options){0}, path, error)))
            puts(path);
        free(path);
    }
    written = written && kt_report_notices(&trace, error);
    kt_trace_free(&trace);
    return written ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

static const struct kt_option options[] = {
    {"html", 0, NULL, "one page that works offline"},
    {"perfetto", 0, NULL, "a trace for ui.perfetto.dev"},
    {"output", 'o', "PATH",
     "the file; with several formats, their directory (default: beside the trace)"},
    {0},
};

const struct kt_command kt_export_command = {
    .name = "export",
    .synopsis = "[TRACE] FORMAT... [OPTIONS]",
    .summary = "Write a trace in another format",
    .options = options,
    .max_operands = 1,
    .run = run,
};
