#include "formats/csv/csv.h"

#include "formats/tour.h"
#include "formats/words.h"

#include <inttypes.h>

#define HEADER                                                                                     \
    "pid,rank,launch,kernel,sm,block,warp,role,name,kind,depth,start_ns,end_ns,duration_ns,"       \
    "cycles,payload,unmeasured,file,line,warp_lost_events\n"

struct writer {
    struct kt_tour tour;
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

static void add_number(struct kt_buffer *text, bool known, int64_t number)
{
    if (known)
        kt_buffer_printf(text, "%" PRId64, number);
    kt_buffer_append(text, ",", 1);
}

static void describe_warp(struct writer *writer, const struct kt_warp *warp)
{
    const struct kt_trace *trace = writer->tour.trace;
    const struct kt_launch *launch = writer->tour.launch;
    const struct kt_process *process =
        &trace->processes.items[trace->devices.items[launch->device].process];
    struct kt_buffer *place = &writer->place;
    place->size = 0;
    add_number(place, process->pid >= 0, process->pid);
    add_number(place, process->rank >= 0, process->rank);
    kt_buffer_printf(place, "%zu,%s,", writer->tour.number, writer->kernels.items[launch->kernel]);
    add_number(place, warp->sm != KT_NO_SM, warp->sm);
    add_number(place, warp->block != KT_NONE, warp->block);
    kt_buffer_printf(place, "%u,%s,", warp->index,
                     warp->role == KT_NONE ? "" : writer->names.items[warp->role]);
}

static void write_row(struct writer *writer, const struct kt_warp *warp, size_t index)
{
    const struct kt_tour *tour = &writer->tour;
    const struct kt_span *span = &tour->events.spans.items[index];
    const struct kt_site *site = &tour->trace->sites.items[span->site];
    const char *unmeasured = kt_unmeasured_word(span);
    bool has_length = site->kind == KT_SITE_RANGE && !unmeasured;
    bool has_ns = tour->launch->unit != KT_TICKS_CYCLES_ONLY;
    int64_t start = kt_tour_ns(tour, warp, kt_span_start(span)) - tour->origin_ns;
    int64_t end = kt_tour_ns(tour, warp, kt_span_end(span)) - tour->origin_ns;
    FILE *out = tour->out;
    fprintf(out, "%s%s,%s,", kt_buffer_text(&writer->place), writer->names.items[span->site],
            kt_site_kind_name(site->kind));
    put_number(out, !(span->flags & KT_SPAN_FREE), span->depth);
    put_number(out, has_ns, start);
    put_number(out, has_length && has_ns, end);
    put_number(out, has_length && has_ns, end - start);
    put_number(out, has_length && tour->launch->unit != KT_TICKS_NS, (int64_t)kt_span_ticks(span));
    fprintf(out, "%s,%s,%s,",
            kt_payload_show(site->payload_type, kt_events_payload(&tour->events, index)).text,
            unmeasured ? unmeasured : "", writer->files.items[span->site]);
    put_number(out, site->line, site->line);
    if (tour->launch->losses_unknown)
        fputc('\n', out);
    else
        fprintf(out, "%" PRIu64 "\n", warp->lost_events);
}

static bool write_launch(void *self)
{
    struct writer *writer = self;
    kt_array_each (warp, &writer->tour.events.warps) {
        describe_warp(writer, warp);
        for (uint32_t i = 0; i < warp->span_count; i++)
            write_row(writer, warp, (size_t)warp->first_span + i);
        kt_tour_pass(&writer->tour, warp);
    }
    return !writer->place.failed;
}

static bool render_texts(struct writer *writer, const struct kt_trace *trace)
{
    kt_array_each (kernel, &trace->kernels)
        if (!kt_tour_render(&writer->kernels, kt_table_write_csv_text, kernel->name))
            return false;
    return kt_tour_render_sites(trace, kt_table_write_csv_text, &writer->names, &writer->files);
}

bool kt_csv_write(const struct kt_trace *trace, FILE *out, struct kt_error *error)
{
    struct writer writer = {.tour = kt_tour_begin(trace, out, "ktrace: writing CSV")};
    fputs(HEADER, out);
    bool written = (render_texts(&writer, trace) || kt_fail_memory(error)) &&
                   kt_tour_run(&writer.tour, write_launch, &writer, error);
    kt_strings_free(&writer.kernels);
    kt_strings_free(&writer.names);
    kt_strings_free(&writer.files);
    kt_buffer_free(&writer.place);
    return written;
}
