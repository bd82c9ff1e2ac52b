#include "model/filter.h"

#include "model/numbers.h"
#include "model/pattern.h"
#include "model/probes.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

/* The source that stands in front of a filtered trace's own. */
struct narrowing {
    kt_numbers launches, blocks;
    bool last_launches, has_time, subtract_probes;
    double from_ns, to_ns;
    /* A shallow copy, which borrows all but its launches. The trace itself may be moved. */
    struct kt_trace whole;
};

/* Leaves *number alone if there is none, and *scale if it has no unit. */
static void take_time(const char **text, double *number, double *scale)
{
    static const struct {
        const char *name;
        double ns;
    } units[] = {{"ns", 1},        {"us", 1e3}, {"\u00b5s", 1e3},
                 {"\u03bcs", 1e3}, {"ms", 1e6}, {"s", 1e9}};
    if (!isdigit((unsigned char)**text) && **text != '.')
        return;
    *number = strtod(*text, (char **)text);
    *text += strspn(*text, " ");
    for (size_t i = 0; i < KT_COUNT(units); i++) {
        if (strncmp(*text, units[i].name, strlen(units[i].name)) == 0) {
            *text += strlen(units[i].name);
            *scale = units[i].ns;
            return;
        }
    }
}

static bool parse_time(struct narrowing *narrowing, const char *text, struct kt_error *error)
{
    if (!text)
        return true;
    const char *at = text;
    double from = 0, to = INFINITY, from_scale = NAN, to_scale = NAN;
    take_time(&at, &from, &from_scale);
    at += strspn(at, " ");
    bool has_dash = *at == '-';
    at += has_dash;
    at += strspn(at, " ");
    take_time(&at, &to, &to_scale);
    narrowing->has_time = true;
    narrowing->from_ns = from ? from * (isnan(from_scale) ? to_scale : from_scale) : 0;
    narrowing->to_ns = isinf(to) ? to : to * to_scale;
    return (has_dash && !*at && narrowing->from_ns < narrowing->to_ns) ||
           kt_fail(error,
                   "--time takes a start and a later end in ns, us, ms or s, such as 10us-25us, "
                   "10us- or -1ms, not '%s'",
                   text);
}

static bool parse(struct narrowing *narrowing, const struct kt_filter_options *filter,
                  struct kt_error *error)
{
    narrowing->subtract_probes = filter->subtract_probes;
    narrowing->last_launches = filter->launches && strcmp(filter->launches, "last") == 0;
    return kt_pattern_check("--kernel", filter->kernel, error) &&
           (narrowing->last_launches ||
            kt_numbers_parse(&narrowing->launches, "--launch", filter->launches, error)) &&
           kt_numbers_parse(&narrowing->blocks, "--blocks", filter->blocks, error) &&
           parse_time(narrowing, filter->time, error);
}

static void release(struct narrowing *narrowing)
{
    kt_array_free(&narrowing->launches);
    kt_array_free(&narrowing->blocks);
    kt_array_free(&narrowing->whole.launches);
}

bool kt_filter_check(const struct kt_filter_options *filter, struct kt_error *error)
{
    struct narrowing narrowing = {0};
    bool parsed = parse(&narrowing, filter, error);
    release(&narrowing);
    return parsed;
}

/* Returns whether any of the warp's life is left. */
static bool clip_warp(const struct narrowing *narrowing, const struct kt_events *events,
                      struct kt_warp *warp)
{
    double from = ceil(kt_events_tick(events, warp->clock, narrowing->from_ns));
    double to = floor(kt_events_tick(events, warp->clock, narrowing->to_ns));
    from = narrowing->from_ns > 0 ? fmax(from, (double)warp->start) : (double)warp->start;
    to = fmin(to, (double)warp->end);
    if (from > to)
        return false;
    if ((uint64_t)from > warp->start || (uint64_t)to < warp->end)
        warp->flags |= KT_WARP_NO_LIFETIME | KT_WARP_CLIPPED;
    if ((uint64_t)to < warp->kept_until)
        warp->lost_events = 0;
    warp->start = (uint64_t)from;
    warp->end = (uint64_t)to;
    warp->kept_until = KT_MAX(warp->start, KT_MIN(warp->kept_until, warp->end));
    return true;
}

static bool clip_span(struct kt_span *span, const struct kt_warp *warp)
{
    uint64_t start = KT_MAX(kt_span_start(span), warp->start);
    uint64_t end = KT_MIN(kt_span_end(span), warp->end);
    if (start > end || (start == end && kt_span_ticks(span)))
        return false;
    if (end - start < kt_span_ticks(span))
        span->flags |= KT_SPAN_CUT;
    span->start = start;
    span->ticks = end - start;
    return true;
}

/* Appends what is left of a warp to `kept`. */
static bool keep_warp(const struct narrowing *narrowing, struct kt_events *kept,
                      const struct kt_events *events, struct kt_warp warp)
{
    size_t first = warp.first_span, end = first + warp.span_count;
    warp.first_span = (uint32_t)kept->spans.count;
    for (size_t i = first; i < end; i++) {
        struct kt_span span = events->spans.items[i];
        uint64_t payload = kt_events_payload(events, i);
        if (narrowing->has_time && !clip_span(&span, &warp))
            continue;
        if (!kt_array_push(&kept->spans, span) ||
            (payload && !kt_events_set_payload(kept, kept->spans.count - 1, payload)))
            return false;
    }
    warp.span_count = (uint32_t)kept->spans.count - warp.first_span;
    return kt_array_push(&kept->warps, warp);
}

static bool narrow_events(const struct narrowing *narrowing, struct kt_events *events)
{
    struct kt_events kept = {.clocks = events->clocks, .knots = events->knots};
    bool copied = true;
    kt_array_each (warp, &events->warps)
        if (copied && kt_numbers_hold(&narrowing->blocks, warp->block) &&
            (!narrowing->has_time || clip_warp(narrowing, events, warp)))
            copied = keep_warp(narrowing, &kept, events, *warp);
    kt_array_free(&events->warps);
    kt_array_free(&events->spans);
    kt_array_free(&events->payloads);
    *events = kept;
    return copied;
}

static bool drops_events(const struct narrowing *narrowing)
{
    return narrowing->blocks.count || narrowing->has_time;
}

bool kt_filter_events(const struct kt_filter_options *filter, struct kt_events *events,
                      struct kt_error *error)
{
    struct narrowing narrowing = {0};
    bool narrowed =
        parse(&narrowing, filter, error) &&
        (!drops_events(&narrowing) || narrow_events(&narrowing, events) || kt_fail_memory(error));
    release(&narrowing);
    return narrowed;
}

static bool load(void *self, const struct kt_launch *launch, struct kt_events *events,
                 struct kt_error *error)
{
    const struct narrowing *narrowing = self;
    const struct kt_trace *whole = &narrowing->whole;
    if (!kt_trace_load(whole, launch->source_index, events, error))
        return false;
    return ((!drops_events(narrowing) || narrow_events(narrowing, events)) &&
            (!narrowing->subtract_probes ||
             kt_probes_subtract(events, whole, kt_probes_cost(whole, launch)))) ||
           kt_fail_memory(error);
}

static void close_narrowing(void *self)
{
    release(self);
    free(self);
}

size_t kt_launch_number(const struct kt_trace *trace, size_t launch)
{
    const struct kt_launch *known = &trace->launches.items[launch];
    bool filtered =
        known->source < trace->sources.count && trace->sources.items[known->source].load == load;
    return filtered ? known->source_index : launch;
}

static void recount(struct kt_launch *launch, const struct kt_trace *trace,
                    const struct kt_events *events)
{
    launch->warp_count = events->warps.count;
    launch->span_count = events->spans.count;
    launch->event_count = launch->lost_events = 0;
    kt_array_each (span, &events->spans)
        launch->event_count += trace->sites.items[span->site].kind == KT_SITE_RANGE ? 2 : 1;
    kt_array_each (warp, &events->warps)
        launch->lost_events += warp->lost_events;
}

/* Marks each launch that the filter leaves out by taking its source away. */
static bool choose_launches(const struct narrowing *narrowing, const char *kernel,
                            struct kt_trace *trace, struct kt_error *error)
{
    bool *wanted = kt_pattern_kernels(trace, kernel, error);
    if (!wanted)
        return false;
    for (size_t i = 0; i < trace->kernels.count; i++)
        if (!wanted[i])
            trace->kernels.items[i].dropped_busy = trace->kernels.items[i].dropped_large = 0;
    for (size_t i = trace->launches.count; i-- > 0;) {
        struct kt_launch *launch = &trace->launches.items[i];
        bool chosen = wanted[launch->kernel] && kt_numbers_hold(&narrowing->launches, i);
        launch->source = chosen ? (uint32_t)trace->sources.count - 1 : KT_NONE;
        launch->source_index = (uint32_t)i;
        if (narrowing->last_launches)
            wanted[launch->kernel] = false;
    }
    free(wanted);
    return true;
}

static bool recount_launches(struct kt_trace *trace, struct kt_error *error)
{
    struct kt_events events = {0};
    bool loaded = true;
    for (size_t i = 0; loaded && i < trace->launches.count; i++) {
        struct kt_launch *launch = &trace->launches.items[i];
        if (launch->source == KT_NONE)
            continue;
        loaded = kt_trace_load(trace, i, &events, error);
        if (loaded)
            recount(launch, trace, &events);
        if (!launch->warp_count)
            launch->source = KT_NONE;
    }
    kt_events_free(&events);
    return loaded;
}

static void drop_launches(struct kt_trace *trace, struct kt_trace *whole)
{
    size_t kept = 0;
    kt_array_each (launch, &trace->launches) {
        if (launch->source != KT_NONE) {
            trace->launches.items[kept++] = *launch;
        } else {
            kt_array_free(&launch->problems);
            whole->launches.items[launch->source_index].problems = launch->problems;
        }
    }
    trace->launches.count = kept;
}

static void describe(struct kt_buffer *text, const char *option, const char *value)
{
    if (value)
        kt_buffer_printf(text, "%s%s %s", text->size ? " " : "", option, value);
}

/* The trace itself says what is missing from its launches, and so does every export of it. */
static bool note_sampling(const struct kt_filter_options *filter, struct kt_trace *trace)
{
    bool noted = true;
    kt_array_each (process, &trace->processes) {
        struct kt_buffer text = {0};
        kt_buffer_printf(&text, "%s", process->sampling);
        describe(&text, "--blocks", filter->blocks);
        describe(&text, "--time", filter->time);
        const char *kept = kt_trace_keep(trace, kt_buffer_text(&text));
        noted = noted && kept && !text.failed;
        process->sampling = kept ? kept : process->sampling;
        kt_buffer_free(&text);
    }
    return noted;
}

static bool say_nothing_left(const struct kt_filter_options *filter, const struct kt_trace *whole,
                             struct kt_error *error)
{
    struct kt_buffer text = {0};
    describe(&text, "--kernel", filter->kernel);
    describe(&text, "--launch", filter->launches);
    describe(&text, "--blocks", filter->blocks);
    describe(&text, "--time", filter->time);
    kt_error_set(error,
                 "nothing matches %s; 'ktrace stats --report grid' lists its %zu launch%s, "
                 "numbered from 0",
                 kt_buffer_text(&text), whole->launches.count,
                 whole->launches.count == 1 ? "" : "es");
    kt_buffer_free(&text);
    return false;
}

/* Whether every launch that is left has what the filter needs. */
static bool check_launches(const struct kt_filter_options *filter, const struct kt_trace *trace,
                           struct kt_error *error)
{
    kt_array_each (launch, &trace->launches) {
        if (launch->source == KT_NONE)
            continue;
        if (filter->time && launch->unit == KT_TICKS_CYCLES_ONLY)
            return kt_fail(error, "its times are cycles, and ns are unknown; leave out --time");
        if (filter->subtract_probes && !kt_probes_cost(trace, launch))
            return kt_fail(
                error,
                "the cost of a probe was not measured for this trace; leave out --subtract-probes");
    }
    return true;
}

/* Puts a narrowing in front of the trace's sources. The trace owns it. */
static struct narrowing *interpose(struct kt_trace *trace)
{
    struct narrowing *narrowing = calloc(1, sizeof *narrowing);
    if (!narrowing ||
        !kt_array_push(&trace->sources, (struct kt_source){load, close_narrowing, narrowing})) {
        free(narrowing);
        return NULL;
    }
    struct kt_trace *whole = &narrowing->whole;
    *whole = *trace;
    memset(&whole->launches, 0, sizeof whole->launches);
    kt_array_each (launch, &trace->launches)
        if (!kt_array_push(&whole->launches, *launch))
            return NULL;
    return narrowing;
}

bool kt_filter_apply(const struct kt_filter_options *filter, struct kt_trace *trace,
                     struct kt_error *error)
{
    if (!trace->launches.count || (!filter->kernel && !filter->launches && !filter->blocks &&
                                   !filter->time && !filter->subtract_probes))
        return true;
    struct narrowing *narrowing = interpose(trace);
    if (!narrowing)
        return kt_fail_memory(error);
    if (!parse(narrowing, filter, error) ||
        !choose_launches(narrowing, filter->kernel, trace, error) ||
        !check_launches(filter, trace, error) ||
        (drops_events(narrowing) && !recount_launches(trace, error)))
        return false;
    drop_launches(trace, &narrowing->whole);
    if (!trace->launches.count)
        return say_nothing_left(filter, &narrowing->whole, error);
    return note_sampling(filter, trace) || kt_fail_memory(error);
}
