#include "formats/csv/csv.h"

#include "formats/quoted.h"
#include "formats/rows.h"

#include <inttypes.h>

#define HEADER                                                                                     \
    "pid,rank,launch,kernel,sm,block,warp,role,name,kind,depth,start_ns,end_ns,duration_ns,"       \
    "cycles,payload,unmeasured,file,line,warp_lost_events\n"

struct writer {
    FILE *out;
    struct kt_rows rows;
    kt_strings kernels, names, files; /* as fields */
    struct kt_buffer place;           /* the fields that a warp's rows begin with */
};

/* A field and its comma. What is unknown is empty. */
static void put_number(FILE *out, bool known, int64_t number)
{
    if (known)
        fprintf(out, "%" PRId64, number);
    fputc(',', out);
}

static void append_count(struct kt_buffer *text, int64_t count)
{
    if (count >= 0)
        kt_buffer_printf(text, "%" PRId64, count);
    kt_buffer_append(text, ",", 1);
}

static void describe_warp(struct writer *writer, const struct kt_warp_row *warp)
{
    const struct kt_rows *rows = &writer->rows;
    struct kt_buffer *place = &writer->place;
    const char *role = warp->role ? writer->names.items[warp->stored->role] : "";
    place->size = 0;
    append_count(place, rows->process->pid);
    append_count(place, rows->process->rank);
    kt_buffer_printf(place, "%zu,%s,", rows->number, writer->kernels.items[rows->launch->kernel]);
    append_count(place, warp->sm);
    append_count(place, warp->block);
    kt_buffer_printf(place, "%u,%s,", warp->index, role);
}

static void write_row(struct writer *writer, const struct kt_warp_row *warp,
                      const struct kt_span_row *span)
{
    const struct kt_rows *rows = &writer->rows;
    const struct kt_site *site = span->site;
    FILE *out = writer->out;
    bool has_duration = span->duration_ns != KT_UNKNOWN;
    fprintf(out, "%s%s,%s,", kt_buffer_text(&writer->place), writer->names.items[span->site_index],
            kt_site_kind_name(site->kind));
    put_number(out, span->depth != KT_UNKNOWN, span->depth);
    put_number(out, rows->has_ns, span->start_ns - rows->origin_ns);
    put_number(out, has_duration, span->end_ns - rows->origin_ns);
    put_number(out, has_duration, span->duration_ns);
    put_number(out, span->cycles != KT_UNKNOWN, span->cycles);
    fprintf(out, "%s,%s,%s,", kt_payload_show(site->payload_type, span->payload).text,
            span->unmeasured ? span->unmeasured : "", writer->files.items[span->site_index]);
    put_number(out, site->line != 0, site->line);
    if (rows->launch->losses_unknown)
        fputc('\n', out);
    else
        fprintf(out, "%" PRIu64 "\n", warp->lost_events);
}

static bool write_launch(void *self)
{
    struct writer *writer = self;
    struct kt_rows *rows = &writer->rows;
    for (size_t i = 0; i < rows->events.warps.count; i++) {
        struct kt_warp_row warp = kt_warp_row(rows, i);
        describe_warp(writer, &warp);
        for (size_t j = warp.first_span; j < warp.end_span; j++) {
            struct kt_span_row span = kt_span_row(rows, &warp, j);
            write_row(writer, &warp, &span);
        }
        kt_rows_count_done(rows, &warp);
    }
    return !writer->place.failed;
}

static bool write_all(struct writer *writer, struct kt_error *error)
{
    const struct kt_trace *trace = writer->rows.trace;
    kt_array_each (kernel, &trace->kernels)
        if (!kt_quoted_add(&writer->kernels, kt_table_write_csv_text, kernel->name))
            return kt_fail_memory(error);
    kt_array_each (site, &trace->sites) {
        if (!kt_quoted_add(&writer->names, kt_table_write_csv_text, site->name))
            return kt_fail_memory(error);
        if (!kt_quoted_add(&writer->files, kt_table_write_csv_text, site->file))
            return kt_fail_memory(error);
    }
    fputs(HEADER, writer->out);
    return kt_rows_write_launches(&writer->rows, writer->out, write_launch, writer, error);
}

bool kt_csv_write(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct writer writer = {.out = out};
    kt_rows_open(&writer.rows, trace, "ktrace: writing CSV");
    bool written = write_all(&writer, error);
    kt_rows_close(&writer.rows);
    kt_strings_free(&writer.kernels);
    kt_strings_free(&writer.names);
    kt_strings_free(&writer.files);
    kt_buffer_free(&writer.place);
    return written;
}
