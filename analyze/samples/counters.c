/* Counters are of the whole GPU. So each piece of work on the timeline claims the samples that it
 * touches, give or take their error, and a kernel keeps those that nothing else has claimed. */
#include "analyze/samples/counters.h"

#include <math.h>

/* Claimants that are no row. */
#define NOBODY KT_NONE
#define OTHERS (KT_NONE - 1)

struct claim {
    uint32_t row;
    uint32_t latest; /* the last to claim it, whose further runs there are not counted again */
    int64_t busy_ns;
};

struct work {
    uint64_t gpu;
    int64_t start_ns, end_ns;
    int64_t reached_ns; /* the latest end on its GPU, of this work and all before it */
    uint32_t row;
};

typedef KT_ARRAY(struct work) works;

struct sums {
    double busy[KT_METRICS], ns[KT_METRICS];
};

/* A process has a device for each context, and they may be of one GPU. */
static uint64_t gpu_of(const struct kt_trace *trace, uint32_t device)
{
    const struct kt_device *known = &trace->devices.items[device];
    return (uint64_t)known->process << 32 | (uint32_t)known->ordinal;
}

static struct kt_counter_slice slice_of(const struct kt_trace *trace,
                                        const struct kt_counter_window *window, int64_t from_ns,
                                        int64_t to_ns)
{
    const struct kt_counter_sample *samples = trace->samples.counters.items + window->first;
    size_t low = 0, high = window->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (samples[middle].end_ns <= from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    size_t end = low;
    while (end < window->count && samples[end].start_ns < to_ns)
        end++;
    return (struct kt_counter_slice){window, samples + low, end - low};
}

bool kt_counter_next_slice(struct kt_counter_slice *slice, const struct kt_trace *trace,
                           uint32_t device, int64_t from_ns, int64_t to_ns)
{
    const struct kt_counter_window *windows = trace->samples.windows.items;
    size_t next = slice->window ? (size_t)(slice->window - windows) + 1 : 0;
    for (; next < trace->samples.windows.count; next++) {
        if (gpu_of(trace, windows[next].device) != gpu_of(trace, device))
            continue;
        *slice = slice_of(trace, &windows[next], from_ns, to_ns);
        if (slice->count)
            return true;
    }
    return false;
}

static int by_gpu_and_start(const void *left, const void *right)
{
    const struct work *a = left, *b = right;
    if (a->gpu != b->gpu)
        return KT_COMPARE(a->gpu, b->gpu);
    return KT_COMPARE(a->start_ns, b->start_ns);
}

static bool list_work(works *all, const struct kt_trace *trace, const struct kt_ranking *ranking,
                      bool with_probes)
{
    /* The runs are in the order of the activities. */
    size_t next = 0;
    kt_array_each (activity, &trace->activities) {
        if (kt_activity_is_on_thread(activity))
            continue;
        struct work work = {gpu_of(trace, activity->device), activity->start_ns, activity->end_ns,
                            activity->end_ns, OTHERS};
        if (next < ranking->runs.count && ranking->runs.items[next].activity == activity) {
            const struct kt_kernel_run *run = &ranking->runs.items[next++];
            if (with_probes || !run->is_recorded)
                work.row = run->row;
        }
        if (!kt_array_push(all, work))
            return false;
    }
    kt_array_sort(all, by_gpu_and_start);
    for (size_t i = 1; i < all->count; i++)
        if (all->items[i].gpu == all->items[i - 1].gpu)
            all->items[i].reached_ns = KT_MAX(all->items[i].end_ns, all->items[i - 1].reached_ns);
    return true;
}

/* The first work of a GPU that ends after a time. */
static size_t find_work(const works *all, uint64_t gpu, int64_t after_ns)
{
    size_t low = 0, high = all->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        const struct work *work = &all->items[middle];
        if (work->gpu < gpu || (work->gpu == gpu && work->reached_ns <= after_ns))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

struct tally {
    const struct kt_trace *trace;
    works work;
    KT_ARRAY(struct claim) claims; /* of the window in hand */
    struct kt_counter_use *uses;
    struct sums *sums; /* by row, as the uses */
};

static void count_shared(struct tally *tally, uint32_t row)
{
    if (row < OTHERS)
        tally->uses[row].shared_samples++;
}

static void claim_samples(struct tally *tally, const struct kt_counter_window *window,
                          const struct work *work)
{
    const struct kt_counter_sample *first = tally->trace->samples.counters.items + window->first;
    int64_t to_ns = KT_MIN(work->end_ns, first[window->count - 1].end_ns) + window->alignment_ns;
    struct kt_counter_slice slice =
        slice_of(tally->trace, window, work->start_ns - window->alignment_ns, to_ns);
    for (size_t i = 0; i < slice.count; i++) {
        const struct kt_counter_sample *sample = &slice.samples[i];
        struct claim *claim = &tally->claims.items[sample - first];
        bool is_again = claim->latest == work->row;
        claim->latest = work->row;
        if (claim->row != NOBODY && claim->row != work->row) {
            count_shared(tally, claim->row);
            if (!is_again)
                count_shared(tally, work->row);
            claim->row = OTHERS;
            continue;
        }
        claim->row = work->row;
        int64_t busy_ns =
            KT_MIN(sample->end_ns, work->end_ns) - KT_MAX(sample->start_ns, work->start_ns);
        int64_t idle_ns = sample->end_ns - sample->start_ns - claim->busy_ns;
        claim->busy_ns += KT_MIN(KT_MAX(busy_ns, 0), idle_ns);
    }
}

static void add_sample(struct tally *tally, const struct kt_counter_window *window,
                       const struct kt_counter_sample *sample, const struct claim *claim)
{
    struct kt_counter_use *use = &tally->uses[claim->row];
    struct sums *sums = &tally->sums[claim->row];
    use->samples++;
    use->sampled_ns += (double)claim->busy_ns;
    use->alignment_ns = KT_MAX(use->alignment_ns, window->alignment_ns);
    for (enum kt_metric metric = 0; metric < KT_METRICS; metric++) {
        if (isnan(sample->percent[metric]))
            continue;
        sums->busy[metric] += sample->percent[metric] * (double)(sample->end_ns - sample->start_ns);
        sums->ns[metric] += (double)claim->busy_ns;
    }
}

static bool add_window(struct tally *tally, const struct kt_counter_window *window)
{
    const struct kt_counter_sample *samples = tally->trace->samples.counters.items + window->first;
    tally->claims.count = 0;
    for (size_t i = 0; i < window->count; i++)
        if (!kt_array_push(&tally->claims, (struct claim){NOBODY, NOBODY, 0}))
            return false;

    uint64_t gpu = gpu_of(tally->trace, window->device);
    int64_t to_ns = samples[window->count - 1].end_ns + window->alignment_ns;
    size_t next = find_work(&tally->work, gpu, samples->start_ns - window->alignment_ns);
    for (; next < tally->work.count; next++) {
        const struct work *work = &tally->work.items[next];
        if (work->gpu != gpu || work->start_ns >= to_ns)
            break;
        claim_samples(tally, window, work);
    }
    kt_array_each (claim, &tally->claims)
        if (claim->row < OTHERS)
            add_sample(tally, window, &samples[claim - tally->claims.items], claim);
    return true;
}

static void take_means(struct kt_counter_use *use, const struct sums *sums)
{
    for (enum kt_metric metric = 0; metric < KT_METRICS; metric++) {
        use->percent[metric] = NAN;
        /* The timeline and the counters may disagree a little on a short kernel's length. */
        if (sums->ns[metric] > 0)
            use->percent[metric] = fmin(sums->busy[metric] / sums->ns[metric], 100);
    }
}

static bool tally_runs(struct kt_counter_use *uses, const struct kt_trace *trace,
                       const struct kt_ranking *ranking, bool with_probes)
{
    struct tally tally = {.trace = trace, .uses = uses};
    tally.sums = calloc(ranking->rows.count + 1, sizeof *tally.sums);
    if (!tally.sums)
        return false;
    for (size_t row = 0; row < ranking->rows.count; row++)
        uses[row] = (struct kt_counter_use){0};
    bool added = true;
    if (trace->samples.windows.count)
        added = list_work(&tally.work, trace, ranking, with_probes);
    kt_array_each (window, &trace->samples.windows)
        if (added && window->alignment_ns >= 0)
            added = add_window(&tally, window);
    for (size_t row = 0; row < ranking->rows.count; row++)
        take_means(&uses[row], &tally.sums[row]);
    free(tally.sums);
    kt_array_free(&tally.work);
    kt_array_free(&tally.claims);
    return added;
}

bool kt_counter_use_of_all(struct kt_counter_use *uses, const struct kt_trace *trace,
                           const struct kt_ranking *ranking)
{
    struct kt_counter_use *plain = calloc(ranking->rows.count + 1, sizeof *plain);
    if (!plain)
        return false;
    bool found = tally_runs(uses, trace, ranking, true);
    if (found)
        found = tally_runs(plain, trace, ranking, false);
    for (size_t row = 0; found && row < ranking->rows.count; row++)
        if (plain[row].samples >= KT_LEAST_COUNTER_SAMPLES)
            uses[row] = plain[row];
    free(plain);
    return found;
}
