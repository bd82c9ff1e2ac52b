#include "capture/launcher/samples.h"

#include "capture/agent/samples_file.h"
#include "capture/launcher/counter_alignment.h"
#include "capture/launcher/stall_lines.h"

#include <math.h>
#include <unistd.h>

#define SEVERAL (KT_NONE - 1)
#define MAX_TIME_NS (INT64_C(1) << 61)

enum {
    MAX_PERCENT = 1000 /* as a bundle allows */
};

/* A recorded launch, which ties the host's clock to the trace's axis. */
struct tie {
    int64_t host_ns, offset_ns;
};

struct reading {
    struct kt_trace *trace;
    KT_ARRAY(struct tie) ties;
    KT_ARRAY(const char *) names;
    struct kt_map name_by_hash, kernel_by_symbol, stall_by_place;
    struct kt_map copies; /* of a symbol without one kernel: how many, and each module's number */
    kt_cubins cubins;
    KT_ARRAY(struct kt_counter_sample) window;
    struct kt_gpu_work work;
    uint64_t unaligned_samples, windows_with_losses;
    bool has_gpu, is_on;
};

static int by_host_time(const void *left, const void *right)
{
    const struct tie *a = left, *b = right;
    return KT_COMPARE(a->host_ns, b->host_ns);
}

static bool list_ties(struct reading *reading, uint32_t ordinal)
{
    const struct kt_trace *trace = reading->trace;
    kt_array_each (launch, &trace->launches) {
        if (!launch->host_start_ns || trace->devices.items[launch->device].ordinal != ordinal)
            continue;
        struct tie tie = {launch->host_start_ns, launch->start_ns - launch->host_start_ns};
        if (!kt_array_push(&reading->ties, tie))
            return false;
    }
    kt_array_sort(&reading->ties, by_host_time);
    return true;
}

/* From the host's clock to the trace's axis, by the next launch. Without one, they are the same. */
static int64_t offset_at(const struct reading *reading, int64_t host_ns)
{
    if (!reading->ties.count)
        return 0;
    size_t low = 0, high = reading->ties.count - 1;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (reading->ties.items[middle].host_ns < host_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return reading->ties.items[low].offset_ns;
}

static uint32_t find_device(const struct kt_trace *trace, uint32_t ordinal)
{
    for (uint32_t i = 0; i < trace->devices.count; i++)
        if (trace->devices.items[i].ordinal == ordinal)
            return i;
    return KT_NONE;
}

/* A process samples one GPU. */
static bool turn_to_gpu(struct reading *reading, uint32_t ordinal)
{
    if (reading->has_gpu)
        return true;
    reading->has_gpu = true;
    if (!list_ties(reading, ordinal))
        return false;
    return kt_gpu_work_list(&reading->work, reading->trace, ordinal);
}

static bool index_kernels(struct reading *reading)
{
    for (uint32_t i = 0; i < reading->trace->kernels.count; i++) {
        uint64_t key = kt_hash_text(reading->trace->kernels.items[i].symbol, 0);
        bool is_taken = kt_map_get(&reading->kernel_by_symbol, key) != KT_NONE;
        if (!kt_map_set(&reading->kernel_by_symbol, key, is_taken ? SEVERAL : i))
            return false;
    }
    return true;
}

static bool read_name(struct reading *reading, struct kt_reader body)
{
    if (!kt_reader_left(&body) || body.end[-1] != '\0')
        return true;
    const char *name = (const char *)body.at;
    if (!kt_array_push(&reading->names, name))
        return false;
    return kt_map_set(&reading->name_by_hash, kt_hash_text(name, 0),
                      (uint32_t)reading->names.count - 1);
}

static const char *find_name(const struct reading *reading, uint64_t hash)
{
    uint32_t index = kt_map_get(&reading->name_by_hash, hash);
    return index < reading->names.count ? reading->names.items[index] : NULL;
}

/* Numbers the modules that have a function, from 1. Returns 0 without memory. */
static uint32_t number_copy(struct reading *reading, const struct kt_sampled_stall *stall)
{
    uint64_t key = kt_hash(&stall->module, sizeof stall->module, stall->function);
    uint32_t number = kt_map_get(&reading->copies, key);
    if (number != KT_NONE)
        return number;
    uint32_t count = kt_map_get(&reading->copies, stall->function);
    number = count == KT_NONE ? 1 : count + 1;
    if (!kt_map_set(&reading->copies, stall->function, number))
        return 0;
    return kt_map_set(&reading->copies, key, number) ? number : 0;
}

/* Addresses in different code must not be added up. So if a symbol is not that of one kernel, each
 * further module's function of that name is numbered. */
static bool add_stall(struct reading *reading, const struct kt_sampled_stall *sampled,
                      const char *function, const char *reason)
{
    struct kt_stall stall = {.is_twin = kt_text_ends_with(function, KT_TWIN_SUFFIX),
                             .address = sampled->address,
                             .reason_name = reason,
                             .samples = sampled->samples};
    size_t length = strlen(function) - (stall.is_twin ? strlen(KT_TWIN_SUFFIX) : 0);
    struct kt_buffer symbol = {0};
    kt_buffer_append(&symbol, function, length);
    stall.kernel = kt_map_get(&reading->kernel_by_symbol, kt_hash_text(kt_buffer_text(&symbol), 0));
    uint32_t copy = 1;
    if (stall.kernel >= SEVERAL) {
        stall.kernel = KT_NONE;
        copy = number_copy(reading, sampled);
    }
    if (copy > 1)
        kt_buffer_printf(&symbol, " #%u", copy);
    stall.function = kt_buffer_text(&symbol);
    bool added = copy && !symbol.failed && kt_trace_add_stall(reading->trace, stall);
    kt_buffer_free(&symbol);
    return added;
}

static bool read_stalls(struct reading *reading, struct kt_reader body)
{
    struct kt_samples *samples = &reading->trace->samples;
    struct kt_sampled_stall stall;
    while (kt_reader_copy(&body, &stall, sizeof stall)) {
        const char *function = find_name(reading, stall.function);
        const char *reason = find_name(reading, stall.reason);
        if (!function || !reason) {
            samples->unplaced_stalls += stall.samples;
            continue;
        }
        uint64_t place = kt_hash(&stall, offsetof(struct kt_sampled_stall, samples), 0);
        uint32_t known = kt_map_get(&reading->stall_by_place, place);
        if (known != KT_NONE) {
            samples->stalls.items[known].samples += stall.samples;
            continue;
        }
        if (!kt_map_set(&reading->stall_by_place, place, (uint32_t)samples->stalls.count))
            return false;
        if (!add_stall(reading, &stall, function, reason))
            return false;
    }
    return true;
}

static void read_losses(struct kt_samples *samples, struct kt_reader body)
{
    struct kt_sampled_losses losses;
    if (!kt_reader_copy(&body, &losses, sizeof losses))
        return;
    samples->dropped_stalls += losses.dropped;
    samples->unplaced_stalls += losses.unplaced;
}

static bool is_a_time(int64_t ns)
{
    return ns > 0 && ns < MAX_TIME_NS;
}

/* Keeps the samples that follow each other. Rounding may have made them overlap a little. */
static bool list_samples(struct reading *reading, struct kt_reader body, bool *has_lost_samples)
{
    struct kt_counter_sample sample;
    int64_t reached_ns = 0;
    reading->window.count = 0;
    while (kt_reader_copy(&body, &sample, sizeof sample)) {
        sample.start_ns = KT_MAX(sample.start_ns, reached_ns);
        if (!is_a_time(sample.start_ns) || !is_a_time(sample.end_ns) ||
            sample.end_ns <= sample.start_ns) {
            *has_lost_samples = true;
            continue;
        }
        reached_ns = sample.end_ns;
        for (enum kt_metric metric = 0; metric < KT_METRICS; metric++)
            if (sample.percent[metric] < 0 || sample.percent[metric] > MAX_PERCENT)
                sample.percent[metric] = NAN;
        if (!kt_array_push(&reading->window, sample))
            return false;
    }
    return true;
}

/* Samples are expected on about the host's clock. Those that are not go by their window's start. */
static int64_t first_guess(const struct reading *reading, const struct kt_sampled_window *head)
{
    int64_t first_ns = reading->window.items->start_ns;
    int64_t shift_ns = offset_at(reading, head->started_ns);
    if (first_ns < head->asked_ns - KT_ALIGNMENT_REACH_NS ||
        first_ns > head->started_ns + KT_ALIGNMENT_REACH_NS)
        shift_ns += head->started_ns - first_ns;
    /* Aligning must leave no time negative. */
    return KT_MAX(shift_ns, KT_ALIGNMENT_REACH_NS - first_ns);
}

/* A window may have been opened for a launch that was then held, or left out. */
static bool has_activity(const struct reading *reading)
{
    kt_array_each (sample, &reading->window)
        if (sample->percent[KT_METRIC_SM_ACTIVE] > 0)
            return true;
    return false;
}

static bool read_counters(struct reading *reading, struct kt_reader body)
{
    struct kt_sampled_window head;
    if (!kt_reader_copy(&body, &head, sizeof head))
        return true;
    struct kt_counter_window window = {.device = find_device(reading->trace, head.ordinal),
                                       .has_lost_samples = head.has_lost_samples};
    if (window.device == KT_NONE || !is_a_time(head.asked_ns) || !is_a_time(head.started_ns))
        return true;
    if (!turn_to_gpu(reading, head.ordinal))
        return false;
    if (!list_samples(reading, body, &window.has_lost_samples))
        return false;
    reading->windows_with_losses += window.has_lost_samples;
    window.count = reading->window.count;
    if (!has_activity(reading))
        return true;
    int64_t shift_ns = first_guess(reading, &head);
    kt_array_each (sample, &reading->window) {
        sample->start_ns += shift_ns;
        sample->end_ns += shift_ns;
    }
    window.alignment_ns = kt_counters_align(reading->window.items, window.count, &reading->work);
    if (window.alignment_ns < 0)
        reading->unaligned_samples += window.count;
    return kt_trace_add_counters(reading->trace, window, reading->window.items);
}

static bool read_hold(struct reading *reading, struct kt_reader body)
{
    struct kt_sampled_hold hold;
    if (!kt_reader_copy(&body, &hold, sizeof hold))
        return true;
    uint32_t device = find_device(reading->trace, hold.ordinal);
    if (device == KT_NONE || !is_a_time(hold.start_ns) || !is_a_time(hold.end_ns))
        return true;
    if (!turn_to_gpu(reading, hold.ordinal))
        return false;
    int64_t start_ns = KT_MAX(hold.start_ns + offset_at(reading, hold.end_ns), 0);
    struct kt_activity activity = {
        .kind = KT_ACTIVITY_HOLD,
        .name = KT_SAMPLING_HOLD_NAME,
        .device = device,
        .track = hold.thread,
        .start_ns = start_ns,
        .end_ns = start_ns + KT_MAX(hold.end_ns - hold.start_ns, 0),
        .kernel = KT_NONE,
    };
    return kt_trace_add_activity(reading->trace, activity);
}

static bool read_record(struct reading *reading, uint32_t kind, struct kt_reader body)
{
    switch (kind) {
    case KT_SAMPLES_NAME:
        return read_name(reading, body);
    case KT_SAMPLES_STALLS:
        return read_stalls(reading, body);
    case KT_SAMPLES_LOSSES:
        read_losses(&reading->trace->samples, body);
        return true;
    case KT_SAMPLES_COUNTERS:
        return read_counters(reading, body);
    case KT_SAMPLES_HOLD:
        return read_hold(reading, body);
    case KT_SAMPLES_CUBIN:
        return kt_array_push(&reading->cubins, body);
    default:
        reading->is_on = kind == KT_SAMPLES_STARTED;
        return true;
    }
}

static bool read_records(struct reading *reading, struct kt_reader file)
{
    struct kt_sample_head head;
    while (kt_reader_copy(&file, &head, sizeof head)) {
        const uint8_t *body = kt_reader_take(&file, head.size);
        if (!body)
            break;
        if (!read_record(reading, head.kind, (struct kt_reader){body, body + head.size, false}))
            return false;
    }
    return true;
}

static void write_notes(const struct reading *reading, struct kt_buffer *notes)
{
    const struct kt_samples *samples = &reading->trace->samples;
    if (reading->is_on)
        kt_buffer_printf(notes, "the last samples are lost: the process ended with a sampler on\n");
    if (samples->dropped_stalls)
        kt_buffer_printf(notes, "the GPU dropped %s sample%s of stalls\n",
                         kt_text_count(samples->dropped_stalls).text,
                         kt_text_plural(samples->dropped_stalls));
    if (reading->windows_with_losses)
        kt_buffer_printf(notes, "samples of counters were lost in %s window%s\n",
                         kt_text_count(reading->windows_with_losses).text,
                         kt_text_plural(reading->windows_with_losses));
    if (reading->unaligned_samples)
        kt_buffer_printf(notes,
                         "%s of %s samples of counters fit no kernels of the timeline, and count "
                         "for none; another process may have used the GPU, or the timeline is "
                         "placed too roughly\n",
                         kt_text_count(reading->unaligned_samples).text,
                         kt_text_count(samples->counters.count).text);
}

bool kt_sample_file_read(struct kt_trace *trace, struct kt_reader file, kt_strings *sources,
                         struct kt_buffer *notes)
{
    struct reading reading = {.trace = trace};
    bool read = index_kernels(&reading);
    if (read)
        read = read_records(&reading, file);
    if (read)
        read = kt_stall_lines_find(trace, &reading.cubins, sources);
    write_notes(&reading, notes);
    kt_array_free(&reading.ties);
    kt_array_free(&reading.names);
    kt_array_free(&reading.cubins);
    kt_array_free(&reading.window);
    kt_gpu_work_free(&reading.work);
    kt_map_free(&reading.name_by_hash);
    kt_map_free(&reading.kernel_by_symbol);
    kt_map_free(&reading.stall_by_place);
    kt_map_free(&reading.copies);
    return read;
}

bool kt_sample_file_exists(const char *directory, int pid)
{
    char *path = kt_text_format(KT_SAMPLES_FILE, directory, pid);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

bool kt_sample_file_attach(struct kt_trace *trace, const char *directory, kt_strings *sources,
                           struct kt_buffer *notes)
{
    char *path = kt_text_format(KT_SAMPLES_FILE, directory, (int)trace->processes.items[0].pid);
    if (!path)
        return false;
    struct kt_mapping file;
    struct kt_error ignored;
    bool found = kt_file_map(&file, path, &ignored);
    free(path);
    if (!found || !file.size)
        return true;
    struct kt_reader whole = {file.bytes, file.bytes + file.size, false};
    bool read = kt_sample_file_read(trace, whole, sources, notes);
    kt_file_unmap(&file);
    return read;
}
