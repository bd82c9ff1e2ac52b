#include "formats/export.h"

#include "formats/bundle/bundle.h"
#include "formats/html/html.h"
#include "formats/perfetto/perfetto.h"

#include <string.h>

static bool write_html(const struct kt_trace *trace, const struct kt_export_options *options,
                       FILE *out, struct kt_error *error)
{
    (void)options;
    return kt_html_write(trace, out, error);
}

static bool write_perfetto(const struct kt_trace *trace, const struct kt_export_options *options,
                           FILE *out, struct kt_error *error)
{
    (void)options;
    return kt_perfetto_write(trace, out, error);
}

const struct kt_exporter kt_exporters[] = {
    {"html", ".html", false, write_html},
    {"perfetto", ".pftrace", true, write_perfetto},
    {"bundle", KT_BUNDLE_SUFFIX, false, NULL},
    {0},
};

static bool is_word(const char *text, size_t length, const char *word)
{
    return strlen(word) == length && strncmp(text, word, length) == 0;
}

bool kt_formats_parse(const char *list, kt_formats *formats, struct kt_error *error)
{
    *formats = 0;
    do {
        list += strspn(list, " ");
        size_t length = strcspn(list, ", ");
        kt_formats named = 0;
        for (unsigned row = 0; kt_exporters[row].name; row++)
            if (kt_exporters[row].write &&
                (is_word(list, length, kt_exporters[row].name) || is_word(list, length, "all")))
                named |= 1U << row;
        if (!named && !is_word(list, length, "none"))
            return kt_fail(error,
                           "'%.*s' is no export format; choose from html, perfetto, json, chrome, "
                           "csv, all and none",
                           (int)length, list);
        *formats |= named;
        list += length;
    } while (*list++);
    return true;
}

bool kt_export(const struct kt_exporter *exporter, const struct kt_trace *trace,
               const struct kt_export_options *options, const char *path, struct kt_error *error)
{
    if (!exporter->write)
        return kt_bundle_write(trace, path, error);
    struct kt_output output;
    return kt_output_open(&output, path, error) &&
           kt_output_close(&output, exporter->write(trace, options, output.stream, error), error);
}

bool kt_export_into(kt_formats formats, const struct kt_trace *trace,
                    const struct kt_export_options *options, const char *directory,
                    kt_strings *paths, struct kt_error *error)
{
    for (unsigned row = 0; kt_exporters[row].name; row++) {
        if (!(formats >> row & 1))
            continue;
        char *path =
            kt_text_format("%s%strace%s", directory, kt_text_ends_with(directory, "/") ? "" : "/",
                           kt_exporters[row].ending);
        if (!kt_strings_take(paths, path))
            return kt_fail_memory(error);
        if (!kt_export(&kt_exporters[row], trace, options, path, error))
            return false;
    }
    return true;
}
