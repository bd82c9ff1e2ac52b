#include "tests/support/inspect.h"

#include "analyze/findings/notices.h"
#include "capture/spool/salvage.h"
#include "formats/open.h"

struct kt_trace trace;
struct kt_events events;

void open_trace(const char *path)
{
    kt_trace_free(&trace);
    struct kt_open_options options = {.open_raw_records = kt_salvage_open};
    assert_ok(kt_trace_open_with(&trace, path, &options, &error));
    if (trace.launches.count)
        load_launch(0);
}

struct outcome capture_ending_in(int status, const char *options, const char *command)
{
    struct outcome outcome =
        run("rm -rf $SCRATCH/out; export PROGRAMS=$BUILD/tests/gpu/programs; timeout -k 5 "
            "${KTRACE_TEST_TIMEOUT:-120} $KTRACE capture -o $SCRATCH/out %s -- %s",
            options, command);
    if (outcome.status != status || strstr(outcome.err, "nothing was recorded"))
        fail_test("capturing %s gave status %d:\n%.200s%.700s", command, outcome.status,
                  outcome.out, outcome.err);
    open_trace(scratch_path("out"));
    return outcome;
}

const struct kt_launch *load_launch(size_t launch)
{
    assert_in_range(launch + 1, 1, trace.launches.count);
    assert_ok(kt_trace_load(&trace, launch, &events, &error));
    return &trace.launches.items[launch];
}

const char *span_name(const struct kt_span *span)
{
    return trace.sites.items[span->site].name;
}

const char *span_payload(const struct kt_span *span)
{
    uint64_t bits = kt_events_payload(&events, (size_t)(span - events.spans.items));
    return text_of("%s", kt_payload_show(trace.sites.items[span->site].payload_type, bits).text);
}

const struct kt_span *find_span(size_t warp, const char *name, size_t skip)
{
    assert_in_range(warp + 1, 1, events.warps.count);
    const struct kt_warp *owner = &events.warps.items[warp];
    for (uint32_t i = owner->first_span; i < owner->first_span + owner->span_count; i++)
        if (strcmp(span_name(&events.spans.items[i]), name) == 0 && !skip--)
            return &events.spans.items[i];
    return NULL;
}

const struct kt_span *need_span(size_t warp, const char *name, size_t skip)
{
    const struct kt_span *span = find_span(warp, name, skip);
    if (!span)
        fail_test("warp %zu has no span %s after %zu others", warp, name, skip);
    return span;
}

size_t count_spans(const char *name)
{
    size_t count = 0;
    kt_array_each (span, &events.spans)
        count += strcmp(span_name(span), name) == 0;
    return count;
}

const char *notices(void)
{
    kt_strings list = {0};
    const char *lines = "";
    assert_ok(kt_notices(&trace, &list, &error));
    kt_array_each (notice, &list)
        lines = text_of("%s%s\n", lines, *notice);
    kt_strings_free(&list);
    return lines;
}

const char *fault_notices(void)
{
    const char *lines = "";
    for (const char *line = notices(); *line;) {
        int length = (int)strcspn(line, "\n") + 1;
        if (strncmp(line, "held ", 5) != 0 && strncmp(line, "probes ", 7) != 0)
            lines = text_of("%s%.*s", lines, length, line);
        line += length;
    }
    return lines;
}
