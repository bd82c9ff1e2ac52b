/* Chooses the launches whose timelines the page has room for, and writes them. */
#include "analyze/findings/overview.h"
#include "base/progress.h"
#include "formats/html/packing.h"
#include "formats/html/page.h"

#include <inttypes.h>

/* docs/html.md states these. Weight is counted in spans. */
enum {
    MAX_LAUNCHES = 200,
    MAX_WEIGHT = 2000000,
    MAX_MAIN_WEIGHT = 1500000,
    MAX_BYTES = 8000000,
    /* Less of a launch than this is not worth showing. */
    LEAST_WEIGHT = 2000,
    LEAST_BYTES = 20000
};

struct entry {
    size_t launch;
    char *json;
    size_t size;
    uint64_t spans;
};

struct selection {
    struct kt_html_page *page;
    KT_ARRAY(struct entry) entries;
    uint64_t weight_left, bytes_left;
    bool thinned;
    struct kt_events events;
    struct kt_html_packed packed;
    struct kt_progress progress;
};

static void write_base64(FILE *out, const uint8_t *bytes, size_t size)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t count = KT_MIN(size - at, (size_t)3);
        uint32_t group = 0;
        for (size_t i = 0; i < count; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            fputc_unlocked(i <= count ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static bool write_title(FILE *out, const struct kt_trace *trace, size_t index)
{
    const struct kt_launch *launch = &trace->launches.items[index];
    const struct kt_device *device = &trace->devices.items[launch->device];
    const struct kt_process *process = &trace->processes.items[device->process];
    struct kt_buffer title = {0};
    kt_buffer_printf(&title, "Launch %zu", kt_launch_number(trace, index));
    if (trace->processes.count > 1 && process->rank >= 0)
        kt_buffer_printf(&title, ", rank %" PRId64, process->rank);
    else if (trace->processes.count > 1 && process->pid >= 0)
        kt_buffer_printf(&title, ", process %" PRId64, process->pid);
    if (trace->devices.count > 1 && device->ordinal >= 0)
        kt_buffer_printf(&title, ", GPU %" PRId64, device->ordinal);
    kt_buffer_printf(&title, ": %s, ", trace->kernels.items[launch->kernel].name);
    kt_overview_of_launch(launch, &title);
    kt_html_write_text(out, "title", kt_buffer_text(&title));
    bool written = !title.failed;
    kt_buffer_free(&title);
    return written;
}

static bool is_thinned(const struct selection *selection)
{
    return selection->packed.cut || selection->packed.warps < selection->events.warps.count;
}

static void write_timeline(FILE *out, const struct selection *selection)
{
    const struct kt_html_packed *packed = &selection->packed;
    fputs("\"thinned\":\"", out);
    if (is_thinned(selection))
        fprintf(
            out, "This timeline is thinned to %s: %s of %s warps, %s of %s ranges and marks.",
            packed->cut ? "the beginning of its first block" : "a sample of whole blocks",
            kt_text_count(packed->warps).text, kt_text_count(selection->events.warps.count).text,
            kt_text_count(packed->spans).text, kt_text_count(selection->events.spans.count).text);
    fprintf(out,
            "\",\"timeline\":{\"warps\":%" PRIu64 ",\"spans\":%" PRIu64
            ",\"nsPerTick\":%.17g,\"bytes\":\"",
            packed->warps, packed->spans, packed->ns_per_tick);
    write_base64(out, packed->bytes.bytes, packed->bytes.size);
    fputs("\"}", out);
}

/* How well spans deflate is known only afterwards. */
static bool pack_within(struct selection *selection, const struct kt_launch *launch,
                        uint64_t weight, uint64_t bytes, struct kt_error *error)
{
    struct kt_html_packed *packed = &selection->packed;
    while (
        kt_html_pack(packed, selection->page->trace, launch, &selection->events, weight, error)) {
        uint64_t size = packed->bytes.size / 3 * 4;
        if (size <= bytes || packed->weight <= LEAST_WEIGHT)
            return true;
        weight = KT_MAX(packed->weight * bytes / size * 19 / 20, (uint64_t)LEAST_WEIGHT);
    }
    return false;
}

static void resolve_links(struct selection *selection, size_t launch)
{
    const struct kt_html_packed *packed = &selection->packed;
    kt_array_each (link, &selection->page->links) {
        struct kt_instance wanted = link->in_trace;
        if (wanted.launch != launch || wanted.warp == KT_NONE)
            continue;
        /* Zero, for what is left out, becomes KT_NONE. */
        link->in_page.warp = packed->warp_places[wanted.warp] - 1;
        if (wanted.span != KT_NONE &&
            (link->in_page.span = packed->span_places[wanted.span] - 1) == KT_NONE)
            link->in_page.warp = KT_NONE;
    }
}

static bool write_launch(struct selection *selection, struct entry *entry, uint64_t weight,
                         uint64_t bytes, struct kt_error *error)
{
    const struct kt_trace *trace = selection->page->trace;
    const struct kt_launch *launch = &trace->launches.items[entry->launch];
    FILE *out = open_memstream(&entry->json, &entry->size);
    if (!out)
        return kt_fail_memory(error);
    fprintf(out, "{\"hasCycles\":%d,\"hasNs\":%d,", launch->unit != KT_TICKS_NS,
            launch->unit != KT_TICKS_CYCLES_ONLY);
    bool written = (write_title(out, trace, entry->launch) || kt_fail_memory(error)) &&
                   kt_trace_load(trace, entry->launch, &selection->events, error) &&
                   kt_html_write_heat(out, trace, launch, &selection->events, error) &&
                   pack_within(selection, launch, weight, bytes, error);
    if (written)
        write_timeline(out, selection);
    fputc('}', out);
    bool whole = !ferror(out);
    return (fclose(out) == 0 && whole) ? written : kt_fail_memory(error);
}

static bool add_launch(struct selection *selection, size_t launch, uint64_t weight, uint64_t bytes,
                       struct kt_error *error)
{
    if (!kt_array_push(&selection->entries, (struct entry){.launch = launch}))
        return kt_fail_memory(error);
    struct entry *entry = &selection->entries.items[selection->entries.count - 1];
    if (!write_launch(selection, entry, weight, bytes, error))
        return false;
    resolve_links(selection, launch);
    entry->spans = selection->packed.spans;
    selection->thinned |= is_thinned(selection);
    selection->weight_left -= KT_MIN(selection->packed.weight, selection->weight_left);
    selection->bytes_left -= KT_MIN(entry->size, selection->bytes_left);
    kt_progress_update(&selection->progress, MAX_WEIGHT - selection->weight_left);
    return true;
}

static bool has_room(const struct selection *selection, uint64_t weight)
{
    return selection->entries.count < MAX_LAUNCHES && selection->bytes_left >= LEAST_BYTES &&
           selection->weight_left >= weight;
}

static bool is_chosen(const struct selection *selection, size_t launch)
{
    kt_array_each (entry, &selection->entries)
        if (entry->launch == launch)
            return true;
    return false;
}

/* The last launch of each kernel on each GPU; these share the room equally. */
static bool add_last_launches(struct selection *selection, struct kt_error *error)
{
    const struct kt_trace *trace = selection->page->trace;
    struct kt_map seen = {0};
    size_t lasts[MAX_LAUNCHES], count = 0;
    bool added = true;
    for (size_t i = trace->launches.count; added && count < MAX_LAUNCHES && i-- > 0;) {
        const struct kt_launch *launch = &trace->launches.items[i];
        uint64_t key = (uint64_t)launch->kernel << 32 | launch->device;
        if (kt_map_get(&seen, key) == KT_NONE && !is_chosen(selection, i))
            lasts[count++] = i;
        added = kt_map_set(&seen, key, 0) || kt_fail_memory(error);
    }
    kt_map_free(&seen);
    for (size_t i = 0; added && i < count && has_room(selection, LEAST_WEIGHT); i++)
        added = add_launch(selection, lasts[i],
                           KT_MAX(selection->weight_left / (count - i), (uint64_t)LEAST_WEIGHT),
                           selection->bytes_left / (count - i), error);
    return added;
}

/* Then the others, the latest first, while they fit whole. */
static bool add_other_launches(struct selection *selection, struct kt_error *error)
{
    const struct kt_trace *trace = selection->page->trace;
    for (size_t i = trace->launches.count; i-- > 0;) {
        const struct kt_launch *launch = &trace->launches.items[i];
        uint64_t weight = launch->span_count + launch->warp_count * KT_HTML_WARP_WEIGHT;
        if (has_room(selection, weight) && !is_chosen(selection, i) &&
            !add_launch(selection, i, weight, selection->bytes_left, error))
            return false;
    }
    return true;
}

static int compare_entries(const void *a, const void *b)
{
    return KT_COMPARE(((const struct entry *)a)->launch, ((const struct entry *)b)->launch);
}

static uint32_t place_of(const struct selection *selection, size_t launch)
{
    uint32_t place = 0;
    kt_array_each (entry, &selection->entries)
        place += entry->launch < launch;
    return place;
}

static void write_thinning(const struct selection *selection)
{
    const struct kt_trace *trace = selection->page->trace;
    uint64_t all = 0, kept = 0;
    kt_array_each (launch, &trace->launches)
        all += launch->span_count;
    kt_array_each (entry, &selection->entries)
        kept += entry->spans;
    fputs("\"thinning\":\"", selection->page->out);
    if (selection->thinned || selection->entries.count < trace->launches.count)
        fprintf(selection->page->out,
                "to keep this page small, the timeline is thinned to %s of %s ranges and marks, "
                "in %s of %s launches; statistics and histograms count them all. Export with "
                "--launch, --blocks or --time to choose what it shows",
                kt_text_count(kept).text, kt_text_count(all).text,
                kt_text_count(selection->entries.count).text,
                kt_text_count(trace->launches.count).text);
    fputs("\",\n", selection->page->out);
}

static void write_selection(const struct selection *selection, size_t main_launch)
{
    const struct kt_html_page *page = selection->page;
    write_thinning(selection);
    kt_html_write_index(page->out, "mainLaunch", place_of(selection, main_launch));
    fputs("\"links\":[", page->out);
    kt_array_each (link, &page->links) {
        fputs(link > page->links.items ? "," : "", page->out);
        if (link->in_page.warp == KT_NONE) {
            fputs("null", page->out);
            continue;
        }
        fputc('{', page->out);
        kt_html_write_index(page->out, "launch", place_of(selection, link->in_trace.launch));
        kt_html_write_index(page->out, "span", link->in_page.span);
        fprintf(page->out, "\"warp\":%u}", link->in_page.warp);
    }
    fputs("],\n\"launches\":[", page->out);
    kt_array_each (entry, &selection->entries)
        fprintf(page->out, "%s%s", entry > selection->entries.items ? ",\n" : "", entry->json);
    fputc(']', page->out);
}

bool kt_html_write_launches(struct kt_html_page *page, struct kt_error *error)
{
    struct selection selection = {.page = page,
                                  .weight_left = MAX_WEIGHT,
                                  .bytes_left = MAX_BYTES,
                                  .progress =
                                      kt_progress_begin("ktrace: packing timelines", MAX_WEIGHT)};
    size_t main_launch = page->trace->launches.count ? kt_overview_main_launch(page->trace) : 0;
    bool written =
        !page->trace->launches.count ||
        (add_launch(&selection, main_launch, MAX_MAIN_WEIGHT, MAX_BYTES * 9 / 10, error) &&
         add_last_launches(&selection, error) && add_other_launches(&selection, error));
    kt_progress_end(&selection.progress);
    kt_array_sort(&selection.entries, compare_entries);
    if (written)
        write_selection(&selection, main_launch);
    kt_array_each (entry, &selection.entries)
        free(entry->json);
    kt_array_free(&selection.entries);
    kt_events_free(&selection.events);
    kt_html_packed_free(&selection.packed);
    return written;
}
