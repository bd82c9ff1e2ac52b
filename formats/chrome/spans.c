/* Turns events into spans, in the unit that the tool or the user means. */
#include "formats/chrome/chrome.h"
#include "formats/chrome/reading.h"
#include "formats/unmeasured.h"

#include <errno.h>
#include <string.h>

enum {
    /* An E looks this far down for a B of its name. */
    MAX_SEARCH = 64,
    /* A launch's problems are kept in a list, so only the first of them name their site. */
    MAX_NAMED_PROBLEMS = 64
};

struct unit {
    int64_t ticks; /* in 1 of ts or dur */
    enum kt_tick_unit tick;
    const char *statement;
};

static struct unit choose_unit(const struct kt_chrome_builder *builder)
{
    enum kt_time_unit given = builder->import->options->time_unit;
    if (builder->dialect == KT_CHROME_PROTON && (!given || given == KT_TIME_UNIT_CYCLES))
        return (struct unit){1000, KT_TICKS_CYCLES_ONLY,
                             "durations are cycles and ns are unknown; launches are told apart by "
                             "the order of their blocks"};
    if (builder->dialect == KT_CHROME_IKP && !given)
        return (struct unit){1, KT_TICKS_NS, "times are taken as ns (see --time-unit)"};
    switch (given) {
    case KT_TIME_UNIT_NS:
        return (struct unit){1, KT_TICKS_NS, "times are read as ns, as --time-unit says"};
    case KT_TIME_UNIT_US:
        return (struct unit){1000, KT_TICKS_NS, "times are read as us, as --time-unit says"};
    case KT_TIME_UNIT_MS:
        return (struct unit){1000000, KT_TICKS_NS, "times are read as ms, as --time-unit says"};
    case KT_TIME_UNIT_CYCLES:
        return (struct unit){1, KT_TICKS_CYCLES_ONLY,
                             "times are read as cycles, as --time-unit says"};
    default:
        return (struct unit){1000, KT_TICKS_NS,
                             "times are taken as microseconds (us); if its tool wrote ns, add "
                             "--time-unit ns"};
    }
}

/* Both ends of a range are rounded, never its length, so ranges that touch still do. */
static bool to_ticks(const struct kt_chrome_builder *builder, kt_billionths time, int64_t *ticks,
                     struct kt_error *error)
{
    kt_billionths scaled = time * choose_unit(builder).ticks + KT_BILLION / 2;
    kt_billionths whole = scaled / KT_BILLION;
    /* Division rounds a negative number up. */
    if (scaled % KT_BILLION < 0)
        whole--;
    if (whole > KT_DRAFT_MAX_TIME || whole < -KT_DRAFT_MAX_TIME)
        return kt_fail(error,
                       "its time is over 146 years; if the tool wrote ns, add --time-unit ns");
    *ticks = (int64_t)whole;
    return true;
}

/* Returns KT_PAYLOAD_NONE for text that is no whole number of 64 bits. */
static enum kt_payload_type parse_integer(const char *text, uint64_t *bits)
{
    enum kt_payload_type type = KT_PAYLOAD_I64;
    char *end;
    errno = 0;
    if (*text == '-') {
        *bits = (uint64_t)strtoll(text, &end, 10);
    } else if (kt_text_starts_with(text, "0x")) {
        *bits = strtoull(text, &end, 16);
        type = KT_PAYLOAD_POINTER;
    } else {
        *bits = strtoull(text, &end, 10);
        if (*bits > INT64_MAX)
            type = KT_PAYLOAD_U64;
    }
    return *end || errno ? KT_PAYLOAD_NONE : type;
}

/* The text must not be empty. Returns KT_PAYLOAD_NONE if it is no number. */
static enum kt_payload_type parse_payload(const char *text, uint64_t *bits)
{
    enum kt_payload_type type = parse_integer(text, bits);
    if (type != KT_PAYLOAD_NONE)
        return type;
    char *end;
    double real = strtod(text, &end);
    memcpy(bits, &real, sizeof real);
    return *end ? KT_PAYLOAD_NONE : KT_PAYLOAD_F64;
}

static bool describe_span(struct kt_chrome_builder *builder, struct kt_chrome_event *event,
                          struct kt_draft_span *span, struct kt_error *error)
{
    const struct kt_buffer *unmeasured = &event->texts[KT_CHROME_UNMEASURED];
    struct kt_site site = {.name = kt_chrome_text(event, KT_CHROME_NAME),
                           .kind = strchr("XB", event->phase) ? KT_SITE_RANGE : KT_SITE_MARK};
    if (builder->dialect == KT_CHROME_KTRACE) {
        site.file = kt_chrome_text(event, KT_CHROME_FILE);
        site.line = (uint32_t)KT_MAX(event->numbers[KT_CHROME_LINE], 0);
        if (event->numbers[KT_CHROME_IS_WAIT] > 0)
            site.operation = KT_OPERATION_WAIT;
        if (unmeasured->size)
            span->flags |= kt_unmeasured_flag((const char *)unmeasured->bytes, unmeasured->size);
    }
    if (event->texts[KT_CHROME_PAYLOAD].size)
        site.payload_type = parse_payload(kt_chrome_text(event, KT_CHROME_PAYLOAD), &span->payload);
    uint32_t index = kt_import_site(builder->import, site, error);
    span->site = index;
    return index != KT_NONE;
}

static bool add_span(struct kt_chrome_builder *builder, struct kt_chrome_track *track,
                     struct kt_chrome_event *event, int64_t start, struct kt_error *error)
{
    struct kt_draft *draft = &builder->launches.items[track->launch].draft;
    struct kt_draft_span span = {.start = start, .end = start, .warp = track->warp};
    /* A duration of -1 marks an event that never ended. */
    bool is_whole = event->phase == 'X' && event->has_duration && event->duration != -KT_BILLION;
    if (is_whole && !to_ticks(builder, event->time + event->duration, &span.end, error))
        return false;
    if (!is_whole && strchr("XB", event->phase))
        span.flags |= KT_SPAN_UNCLOSED;
    if (track->is_free && is_whole)
        span.flags |= KT_SPAN_FREE;
    if (event->phase == 'B' && !kt_array_push(&track->begun, (uint32_t)draft->spans.count))
        return kt_fail_memory(error);
    if (!describe_span(builder, event, &span, error))
        return false;
    return kt_import_span(builder->import, draft, span, error);
}

/* An E closes the latest B of its name, or else the latest of all. */
static bool end_span(struct kt_chrome_builder *builder, struct kt_chrome_track *track,
                     struct kt_chrome_event *event, int64_t end, struct kt_error *error)
{
    struct kt_draft *draft = &builder->launches.items[track->launch].draft;
    const struct kt_site *sites = builder->import->trace->sites.items;
    const char *name = kt_chrome_text(event, KT_CHROME_NAME);
    uint32_t *begun = track->begun.items;
    size_t count = track->begun.count;
    if (!count) {
        struct kt_problem problem = {KT_PROBLEM_EXTRA_POP, KT_NONE, 1};
        if (!kt_launch_add_problem(&draft->launch, problem))
            return kt_fail_memory(error);
        return true;
    }

    size_t found = count - 1;
    for (size_t i = count - KT_MIN(count, MAX_SEARCH); *name && i < count; i++)
        if (strcmp(sites[draft->spans.items[begun[i]].site].name, name) == 0)
            found = i;
    struct kt_draft_span *span = &draft->spans.items[begun[found]];
    memmove(begun + found, begun + found + 1, (count - found - 1) * sizeof *begun);
    track->begun.count--;

    span->flags &= ~KT_SPAN_UNCLOSED;
    span->end = KT_MAX(end, span->start);
    if (end < span->start) {
        span->flags |= KT_SPAN_UNCERTAIN;
        builder->import->reversed_spans++;
    }
    return true;
}

/* Only a hold says something that the rest of the file does not. */
static bool add_own_event(struct kt_chrome_builder *builder, const struct kt_chrome_event *event,
                          struct kt_error *error)
{
    int64_t thread = event->numbers[KT_CHROME_HELD_THREAD];
    if (thread < 0)
        return true;
    if (!event->has_time || !event->has_duration || event->time < 0 || event->duration < 0)
        return kt_fail(error, "a hold needs a \"ts\" and a \"dur\" that are not negative");
    struct kt_activity hold = {
        .kind = KT_ACTIVITY_HOLD, .name = KT_HOLD_NAME, .track = (uint64_t)thread};
    if (!to_ticks(builder, event->time, &hold.start_ns, error))
        return false;
    if (!to_ticks(builder, event->time + event->duration, &hold.end_ns, error))
        return false;
    hold.device = kt_import_device(builder->import, 0, error);
    if (hold.device == KT_NONE)
        return false;
    if (!kt_trace_add_activity(builder->import->trace, hold))
        return kt_fail_memory(error);
    builder->import->activities++;
    return true;
}

bool kt_chrome_add(struct kt_chrome_builder *builder, struct kt_chrome_event *event,
                   struct kt_error *error)
{
    if (event->phase == 'M')
        return kt_chrome_read_metadata(builder, event, error);
    if (builder->dialect == KT_CHROME_KTRACE &&
        strcmp(kt_chrome_text(event, KT_CHROME_CATEGORY), KT_CHROME_OWN_CATEGORY) == 0)
        return add_own_event(builder, event, error);
    if (!strchr("XBEiIR", event->phase)) {
        builder->skipped++;
        return true;
    }
    if (!event->has_time)
        return kt_fail(error, "it has no \"ts\"");
    if (builder->dialect == KT_CHROME_UNDECIDED)
        builder->dialect = kt_chrome_detect(event);
    struct kt_chrome_track *track = kt_chrome_find_track(builder, event, error);
    if (!track)
        return false;
    int64_t time;
    if (!to_ticks(builder, event->time, &time, error))
        return false;
    if (!kt_chrome_place(builder, track, event, error))
        return false;
    if (event->phase == 'E')
        return end_span(builder, track, event, time, error);
    return add_span(builder, track, event, time, error);
}

static int64_t find_earliest(const struct kt_chrome_builder *builder)
{
    int64_t earliest = 0;
    kt_array_each (launch, &builder->launches)
        kt_array_each (span, &launch->draft.spans)
            earliest = KT_MIN(earliest, span->start);
    return earliest;
}

/* Times move up until none is negative. */
static bool commit(struct kt_chrome_builder *builder, struct kt_chrome_launch *launch,
                   int64_t earliest, struct kt_error *error)
{
    struct kt_draft *draft = &launch->draft;
    struct kt_trace *trace = builder->import->trace;
    kt_array_each (span, &draft->spans) {
        span->start -= earliest;
        span->end -= earliest;
        /* ktrace's own file tells of such ranges in its notices. */
        if (!(span->flags & KT_SPAN_UNCLOSED) || builder->dialect == KT_CHROME_KTRACE)
            continue;
        uint32_t site = draft->launch.problems.count < MAX_NAMED_PROBLEMS ? span->site : KT_NONE;
        struct kt_problem problem = {KT_PROBLEM_NEVER_ENDED, site, 1};
        if (!kt_launch_add_problem(&draft->launch, problem))
            return kt_fail_memory(error);
    }
    if (draft->launch.unit == KT_TICKS_CYCLES_ONLY)
        builder->import->times = "durations are cycles, and ns are unknown";
    else
        draft->launch.unit = choose_unit(builder).tick;
    if (!kt_draft_commit(draft, trace, error))
        return false;
    if (launch->event_count)
        trace->launches.items[trace->launches.count - 1].event_count =
            (uint64_t)launch->event_count;
    return true;
}

static const char *source_name(enum kt_chrome_dialect dialect)
{
    if (dialect == KT_CHROME_PROTON)
        return "Proton's Chrome JSON";
    if (dialect == KT_CHROME_IKP)
        return "intra-kernel-profiler's Chrome JSON";
    return "Chrome JSON";
}

bool kt_chrome_finish(struct kt_chrome_builder *builder, struct kt_error *error)
{
    struct kt_import *import = builder->import;
    import->source = source_name(builder->dialect);
    if (builder->dialect == KT_CHROME_KTRACE && !import->options->time_unit)
        import->times = "times are microseconds (us), as ktrace wrote them";
    else
        import->times = choose_unit(builder).statement;

    kt_array_each (track, &builder->tracks) {
        if (track->role == KT_NONE || track->warp == KT_NONE)
            continue;
        struct kt_draft *draft = &builder->launches.items[track->launch].draft;
        draft->warps.items[track->warp].role = track->role;
    }
    int64_t earliest = find_earliest(builder);
    kt_array_each (launch, &builder->launches)
        if (!commit(builder, launch, earliest, error))
            return false;
    return kt_import_count_note(import, "events of other kinds (counters, flows, async), left out",
                                builder->skipped, error);
}

void kt_chrome_builder_free(struct kt_chrome_builder *builder)
{
    kt_array_each (launch, &builder->launches)
        kt_draft_free(&launch->draft);
    kt_array_each (track, &builder->tracks) {
        free(track->key);
        kt_array_free(&track->begun);
    }
    kt_array_free(&builder->launches);
    kt_array_free(&builder->tracks);
    kt_map_free(&builder->track_index);
    kt_buffer_free(&builder->proton.kernel);
    kt_buffer_free(&builder->proton.block);
    kt_map_free(&builder->proton.blocks_seen);
}
