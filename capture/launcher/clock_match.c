#include "capture/launcher/clock_match.h"

/* Launches this close share a point. Clocks that differ by 100 ppm drift 0.2 us in that time. */
enum {
    WINDOW_NS = 2000000
};

/* A kernel's run, on either clock. */
struct run {
    uint64_t key;
    int64_t start_ns, end_ns;
};

typedef KT_ARRAY(struct run) runs;

/* The offset from the host's clock to the GPU's lies between `least` and `most`. */
struct bound {
    int64_t host_ns, least, most;
};

typedef KT_ARRAY(struct bound) bounds;

static int by_key_and_start(const void *a, const void *b)
{
    const struct run *x = a, *y = b;
    return x->key != y->key ? KT_COMPARE(x->key, y->key) : KT_COMPARE(x->start_ns, y->start_ns);
}

static int by_time(const void *a, const void *b)
{
    return KT_COMPARE(((const struct bound *)a)->host_ns, ((const struct bound *)b)->host_ns);
}

/* A kernel may record only the low half of its grid id. */
static uint64_t key_of(const char *symbol, uint64_t grid_id)
{
    uint32_t low = (uint32_t)grid_id;
    return kt_hash(&low, sizeof low, kt_hash_text(symbol, 0));
}

static bool list_runs(const struct kt_trace *trace, uint32_t ordinal,
                      const kt_timeline_entries *entries, runs *on_gpu, runs *on_host)
{
    kt_array_each (launch, &trace->launches) {
        struct run run = {key_of(trace->kernels.items[launch->kernel].symbol, launch->grid_id),
                          launch->start_ns, launch->start_ns + launch->duration_ns};
        if (trace->devices.items[launch->device].ordinal == ordinal && !kt_array_push(on_gpu, run))
            return false;
    }
    kt_array_each (entry, entries) {
        const struct kt_timeline_record *record = &entry->record;
        if (record->kind == KT_TIMELINE_KERNEL && record->device == ordinal && record->start_ns &&
            record->end_ns >= record->start_ns &&
            !kt_array_push(on_host, (struct run){key_of(entry->name, record->id), record->start_ns,
                                                 record->end_ns}))
            return false;
    }
    kt_array_sort(on_gpu, by_key_and_start);
    kt_array_sort(on_host, by_key_and_start);
    return true;
}

static size_t count_same(const runs *list, size_t first, uint64_t key)
{
    size_t end = first;
    while (end < list->count && list->items[end].key == key)
        end++;
    return end - first;
}

/* Replays of a graph share their grid id, so they pair up only if both sides saw all of them. */
static bool pair_runs(const runs *on_gpu, const runs *on_host, bounds *pairs)
{
    for (size_t gpu = 0, host = 0, count; gpu < on_gpu->count; gpu += count) {
        uint64_t key = on_gpu->items[gpu].key;
        while (host < on_host->count && on_host->items[host].key < key)
            host++;
        count = count_same(on_gpu, gpu, key);
        size_t paired = count == count_same(on_host, host, key) ? count : 0;
        for (size_t i = 0; i < paired; i++) {
            const struct run *inner = &on_gpu->items[gpu + i], *outer = &on_host->items[host + i];
            if (!kt_array_push(pairs, (struct bound){outer->start_ns, inner->end_ns - outer->end_ns,
                                                     inner->start_ns - outer->start_ns}))
                return false;
        }
    }
    kt_array_sort(pairs, by_time);
    return true;
}

static bool add_points(struct kt_clock_match *match, const bounds *pairs)
{
    for (size_t next = 0; next < pairs->count;) {
        struct bound all = pairs->items[next];
        for (; next < pairs->count && pairs->items[next].host_ns - all.host_ns < WINDOW_NS;
             next++) {
            all.least = KT_MAX(all.least, pairs->items[next].least);
            all.most = KT_MIN(all.most, pairs->items[next].most);
        }
        int64_t half = (all.most - all.least) / 2, offset = all.least + half;
        /* Two points with one offset, so that nothing within the window is stretched. */
        struct kt_clock_point last = {pairs->items[next - 1].host_ns, offset};
        match->error_ns = KT_MAX(match->error_ns, llabs(half));
        if (!kt_array_push(&match->points, (struct kt_clock_point){all.host_ns, offset}) ||
            !kt_array_push(&match->points, last))
            return false;
    }
    return true;
}

bool kt_clock_match_find(struct kt_clock_match *match, const struct kt_trace *trace,
                         uint32_t ordinal, const kt_timeline_entries *entries)
{
    runs on_gpu = {0}, on_host = {0};
    bounds pairs = {0};
    bool found = list_runs(trace, ordinal, entries, &on_gpu, &on_host) &&
                 pair_runs(&on_gpu, &on_host, &pairs) && add_points(match, &pairs);
    kt_array_free(&on_gpu);
    kt_array_free(&on_host);
    kt_array_free(&pairs);
    return found;
}

int64_t kt_clock_match_place(const struct kt_clock_match *match, int64_t host_ns)
{
    const struct kt_clock_point *points = match->points.items;
    size_t low = 0, high = match->points.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (points[middle].host_ns <= host_ns)
            low = middle + 1;
        else
            high = middle;
    }
    if (!low || low == match->points.count)
        return host_ns + points[low ? low - 1 : 0].offset_ns;
    const struct kt_clock_point *before = &points[low - 1], *after = &points[low];
    double share = (double)(host_ns - before->host_ns) / (double)(after->host_ns - before->host_ns);
    return host_ns + before->offset_ns +
           (int64_t)(share * (double)(after->offset_ns - before->offset_ns));
}
