#include "capture/spool/spool_reader.h"

#include "base/progress.h"
#include "capture/spool/spool_index.h"

struct reading {
    struct kt_trace *trace;
    const uint8_t *bytes;
    struct kt_spool_index index;
    struct kt_decoder *decoder;
    struct kt_buffer warps;
    struct kt_events events;
    kt_submissions submissions;
};

static bool read_launch(struct reading *reading, const struct kt_indexed_launch *indexed,
                        const struct kt_launch_sink *sink, struct kt_error *error)
{
    const struct kt_spool_index *index = &reading->index;
    struct kt_trace *trace = reading->trace;
    struct kt_buffer *warps = &reading->warps;
    warps->size = 0;
    if (!kt_buffer_reserve(warps, indexed->size))
        return kt_fail_memory(error);
    for (uint32_t at = indexed->first_piece; at != KT_NONE; at = index->pieces.items[at].next)
        kt_buffer_append(warps, reading->bytes + index->pieces.items[at].offset,
                         index->pieces.items[at].size);
    struct kt_raw_launch raw = {
        indexed->head, indexed->cancelled_warps, {warps->bytes, warps->bytes + warps->size, false}};
    if (!kt_array_push(&trace->launches,
                       (struct kt_launch){.kernel = indexed->kernel, .device = index->device}))
        return kt_fail_memory(error);
    struct kt_launch *launch = &trace->launches.items[trace->launches.count - 1];
    if (!kt_decoder_run(reading->decoder, &index->context, &trace->devices.items[index->device],
                        &raw, launch, &reading->events, error))
        return false;
    struct kt_submission submission = {raw.head.submitted_ns, launch->start_ns};
    bool is_timed =
        submission.submitted_ns && submission.start_ns > 0 && submission.start_ns <= INT64_MAX / 2;
    if (is_timed && !kt_array_push(&reading->submissions, submission))
        return kt_fail_memory(error);
    return sink->take(sink->self, trace, &reading->events, error);
}

bool kt_spool_read(struct kt_trace *trace, const uint8_t *bytes, size_t size,
                   const struct kt_launch_sink *sink, struct kt_error *error)
{
    struct reading reading = {.trace = trace, .bytes = bytes, .decoder = kt_decoder_new()};
    if (!reading.decoder)
        return kt_fail_memory(error);
    struct kt_spool_index *index = &reading.index;
    bool read = kt_spool_index_read(index, trace, bytes, size, error);
    struct kt_progress progress = kt_progress_begin("ktrace: packing", index->launches.count);
    for (size_t i = 0; read && i < index->launches.count; i++) {
        read = read_launch(&reading, &index->launches.items[i], sink, error);
        kt_progress_update(&progress, i);
    }
    kt_progress_end(&progress);
    if (read && !kt_holds_place(trace, index->device, &index->holds, &reading.submissions))
        read = kt_fail_memory(error);
    kt_array_free(&reading.submissions);
    kt_events_free(&reading.events);
    kt_buffer_free(&reading.warps);
    kt_decoder_free(reading.decoder);
    kt_spool_index_free(index);
    return read;
}
