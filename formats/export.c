#include "formats/export.h"

#include "base/file.h"
#include "formats/html/html.h"
#include "formats/perfetto/perfetto.h"

const struct kt_exporter kt_exporters[] = {
    {"html", "trace.html", kt_html_write},
    {"perfetto", "trace.pftrace", kt_perfetto_write},
    {0},
};

bool kt_export(const struct kt_exporter *exporter, const struct kt_trace *trace, const char *path,
               struct kt_error *error)
{
    struct kt_output output;
    return kt_output_open(&output, path, error) &&
           kt_output_close(&output, exporter->write(trace, output.stream, error), error);
}
