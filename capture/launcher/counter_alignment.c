/* The misfit of a shift is the time in which a kernel runs without active SMs, or SMs are active
 * without any work. The driver does some copies and memsets with SMs, and others without. All
 * shifts that come within one sample of the least misfit are taken to be possible. So a window that
 * fits in two places gets a large error, and not a wrong place. */
#include "capture/launcher/counter_alignment.h"

enum {
    STEP_NS = 1000,
    SHIFTS = 2 * KT_ALIGNMENT_REACH_NS / STEP_NS + 1,
    MAX_STRETCHES = 32, /* further ones would cost time, and tell no more */
    MOST_DRIFT = 10000  /* the clocks differ by up to one part in so many */
};

/* Where the first part of a window has active SMs. */
struct pattern {
    struct kt_busy_stretch active[MAX_STRETCHES];
    size_t count;
    int64_t start_ns, end_ns, active_ns, sample_ns;
};

static int by_start(const void *left, const void *right)
{
    const struct kt_busy_stretch *a = left, *b = right;
    return KT_COMPARE(a->start_ns, b->start_ns);
}

static bool list_stretches(kt_busy_stretches *busy, const struct kt_trace *trace, int64_t ordinal,
                           bool only_kernels)
{
    kt_array_each (run, &trace->activities) {
        if (kt_activity_is_on_thread(run) || trace->devices.items[run->device].ordinal != ordinal)
            continue;
        if (only_kernels && run->kind != KT_ACTIVITY_KERNEL)
            continue;
        if (!kt_array_push(busy, (struct kt_busy_stretch){run->start_ns, run->end_ns, 0}))
            return false;
    }
    kt_array_sort(busy, by_start);
    size_t kept = 0;
    kt_array_each (run, busy) {
        struct kt_busy_stretch *last = kept ? &busy->items[kept - 1] : NULL;
        if (last && run->start_ns <= last->end_ns) {
            last->end_ns = KT_MAX(last->end_ns, run->end_ns);
            continue;
        }
        run->earlier_ns = last ? last->earlier_ns + last->end_ns - last->start_ns : 0;
        busy->items[kept++] = *run;
    }
    busy->count = kept;
    return true;
}

bool kt_gpu_work_list(struct kt_gpu_work *work, const struct kt_trace *trace, int64_t ordinal)
{
    if (!list_stretches(&work->kernels, trace, ordinal, true))
        return false;
    return list_stretches(&work->all, trace, ordinal, false);
}

void kt_gpu_work_free(struct kt_gpu_work *work)
{
    kt_array_free(&work->kernels);
    kt_array_free(&work->all);
}

static int64_t busy_before(const kt_busy_stretches *busy, int64_t time_ns)
{
    size_t low = 0, high = busy->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (busy->items[middle].start_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low)
        return 0;
    const struct kt_busy_stretch *last = &busy->items[low - 1];
    return last->earlier_ns + KT_MIN(time_ns, last->end_ns) - last->start_ns;
}

static int64_t busy_within(const kt_busy_stretches *busy, int64_t start_ns, int64_t end_ns)
{
    return busy_before(busy, end_ns) - busy_before(busy, start_ns);
}

static void find_pattern(struct pattern *pattern, const struct kt_counter_sample *samples,
                         size_t count)
{
    *pattern = (struct pattern){.start_ns = samples->start_ns};
    bool was_active = false;
    for (const struct kt_counter_sample *sample = samples; sample < samples + count; sample++) {
        bool is_active = sample->percent[KT_METRIC_SM_ACTIVE] > 0;
        if (is_active && !was_active) {
            if (pattern->count == MAX_STRETCHES)
                break;
            pattern->active[pattern->count++].start_ns = sample->start_ns;
        }
        if (is_active)
            pattern->active[pattern->count - 1].end_ns = sample->end_ns;
        was_active = is_active;
        pattern->end_ns = sample->end_ns;
        pattern->sample_ns = KT_MAX(pattern->sample_ns, sample->end_ns - sample->start_ns);
    }
    for (size_t i = 0; i < pattern->count; i++)
        pattern->active_ns += pattern->active[i].end_ns - pattern->active[i].start_ns;
}

static int64_t shift_at(int index)
{
    return (int64_t)index * STEP_NS - KT_ALIGNMENT_REACH_NS;
}

static int64_t agreed_ns(const struct pattern *pattern, const kt_busy_stretches *busy,
                         int64_t shift_ns)
{
    int64_t sum_ns = 0;
    for (size_t i = 0; i < pattern->count; i++)
        sum_ns += busy_within(busy, pattern->active[i].start_ns + shift_ns,
                              pattern->active[i].end_ns + shift_ns);
    return sum_ns;
}

static int64_t misfit_ns(const struct pattern *pattern, const struct kt_gpu_work *work,
                         int64_t shift_ns)
{
    int64_t kernels_ns =
        busy_within(&work->kernels, pattern->start_ns + shift_ns, pattern->end_ns + shift_ns);
    int64_t unseen_ns = kernels_ns - agreed_ns(pattern, &work->kernels, shift_ns);
    return unseen_ns + pattern->active_ns - agreed_ns(pattern, &work->all, shift_ns);
}

/* Of two shifts that fit, the better gives the activity to kernels, which are sure to have some. */
static int64_t doubt_ns(const struct pattern *pattern, const struct kt_gpu_work *work,
                        int64_t shift_ns)
{
    int64_t in_copies_ns =
        agreed_ns(pattern, &work->all, shift_ns) - agreed_ns(pattern, &work->kernels, shift_ns);
    return misfit_ns(pattern, work, shift_ns) + in_copies_ns / 2;
}

/* Beyond the samples at the ends of each stretch, which are active only in part, a fit explains
 * nine tenths of the activity. Otherwise something else used the GPU too. */
static bool is_a_fit(const struct pattern *pattern, const struct kt_gpu_work *work,
                     int64_t shift_ns)
{
    int64_t ends_ns = 2 * (int64_t)pattern->count * pattern->sample_ns;
    if (!agreed_ns(pattern, &work->kernels, shift_ns))
        return false;
    return misfit_ns(pattern, work, shift_ns) <= ends_ns + pattern->active_ns / 10;
}

int64_t kt_counters_align(struct kt_counter_sample *samples, size_t count,
                          const struct kt_gpu_work *work)
{
    struct pattern pattern;
    find_pattern(&pattern, samples, count);
    int64_t misfits[SHIFTS];
    int best = 0;
    for (int i = 0; i < SHIFTS; i++) {
        misfits[i] = doubt_ns(&pattern, work, shift_at(i));
        if (misfits[i] < misfits[best])
            best = i;
    }
    if (!is_a_fit(&pattern, work, shift_at(best)))
        return KT_UNKNOWN;

    /* Of a kernel shorter than a sample, half must still fit, or any idle time would. */
    int64_t tolerance_ns =
        KT_MIN(pattern.sample_ns, agreed_ns(&pattern, &work->kernels, shift_at(best)) / 2);
    int first = 0, last = SHIFTS - 1;
    while (misfits[first] > misfits[best] + tolerance_ns)
        first++;
    while (misfits[last] > misfits[best] + tolerance_ns)
        last--;
    int64_t shift_ns = (shift_at(first) + shift_at(last)) / 2;
    for (size_t i = 0; i < count; i++) {
        samples[i].start_ns += shift_ns;
        samples[i].end_ns += shift_ns;
    }
    int64_t drift_ns = (samples[count - 1].end_ns - samples->start_ns) / MOST_DRIFT;
    return shift_at(last) - shift_ns + STEP_NS + drift_ns;
}
