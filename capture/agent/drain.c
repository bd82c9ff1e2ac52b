#include "capture/agent/drain.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/agent/probe_cost.h"
#include "capture/agent/slot_copier.h"

#include <string.h>

enum {
    LOG_ENTRIES = KTRACE_LOG_MASK + 1,
    STEADY_LAUNCHES = 256,
    BATCH_WARPS = 1 << 17,
    LAUNCH_BATCH_WARPS =
        BATCH_WARPS / 2, /* so that a launch that is stuck leaves room for others */
};

static const double shortest_pause = 250e-6, longest_pause = 1e-3, drops_period = 0.25;

struct open_launch {
    struct kt_log_entry entry;
    uint32_t next_warp;   /* the first that is not saved */
    uint32_t batch_warps; /* how many headers the batch in hand has of it */
    uint64_t most_records;
};

struct drained_kernel {
    bool spooled;
    uint64_t site;
    uint32_t shift_hint, launches_within_hint, dropped_busy, dropped_large;
};

struct kt_drain {
    struct kt_context *context;
    pthread_t thread;
    _Atomic(const char *) ending; /* set to stop: why the spool is incomplete, or "" */
    struct kt_spool_writer spool;
    struct kt_slot_copier copier;
    struct kt_warp_header *headers; /* pinned */
    struct kt_ring_marks tails;
    uint32_t last_slot_end; /* in units, of the launch that was freed last */
    uint32_t logged;        /* launches from tails.log_entries up to here are open */
    struct open_launch launches[LOG_ENTRIES];
    struct drained_kernel kernels[KTRACE_MAX_KERNELS];
};

static struct open_launch *launch_at(struct kt_drain *drain, uint32_t position)
{
    return &drain->launches[position % LOG_ENTRIES];
}

/* A kernel that the agent could not tell is named after the place of its prologue. */
static void spool_kernel(struct kt_drain *drain, uint32_t row, uint64_t site)
{
    const struct kt_bound_kernel *kernel = drain->context->kernels[row];
    struct drained_kernel *drained = &drain->kernels[row];
    if (drained->spooled && (row || !site || drained->site == site))
        return;
    struct kt_site_head head;
    char *name = NULL;
    if (!row && site && kt_slot_copier_read_site(&drain->copier, site, &head))
        name = kt_text_format("kernel at %s:%u",
                              basename((const char *)drain->copier.site_text.bytes + 1), head.line);
    kt_spool_add(&drain->spool, KT_FRAME_KERNEL, &kernel->facts, sizeof kernel->facts,
                 row    ? kernel->symbol
                 : name ? name
                        : "unidentified kernel");
    free(name);
    drained->spooled = true;
    drained->site = site;
}

/* The GPU writes an entry's quads in any order, each at once. */
static bool read_log_entry(const struct kt_drain *drain, struct kt_log_entry *entry)
{
    const uint8_t *from =
        drain->context->arena.log + (size_t)(drain->logged % LOG_ENTRIES) * KTRACE_LOG_ENTRY_SIZE;
    for (size_t word = 3; word < sizeof *entry / 4; word += 4)
        if (__atomic_load_n((const uint32_t *)from + word, __ATOMIC_ACQUIRE) != drain->logged + 1)
            return false;
    memcpy(entry, from, sizeof *entry);
    return true;
}

static bool follow_log(struct kt_drain *drain, struct kt_error *error)
{
    for (struct kt_log_entry entry; read_log_entry(drain, &entry); drain->logged++) {
        if (entry.kernel_row >= drain->context->kernel_count ||
            kt_log_shift(&entry) < KTRACE_UNIT_SHIFT || kt_log_shift(&entry) > KTRACE_MAX_SHIFT)
            return kt_fail(error, "the program overwrote ktrace's memory on the GPU");
        spool_kernel(drain, entry.kernel_row, kt_join(entry.site_low, entry.site_high));
        struct kt_spool_launch launch = kt_log_spool_launch(&entry);
        kt_spool_add(&drain->spool, KT_FRAME_LAUNCH, &launch, sizeof launch, NULL);
        *launch_at(drain, drain->logged) = (struct open_launch){.entry = entry};
    }
    return true;
}

/* Whether a launch has ended although some warps never said so. */
static bool is_superseded(struct kt_drain *drain, const struct open_launch *launch)
{
    const struct open_launch *newest = launch_at(drain, drain->logged - 1);
    const struct kt_bound_kernel *kernel = drain->context->kernels[launch->entry.kernel_row];
    const struct kt_bound_kernel *later = drain->context->kernels[newest->entry.kernel_row];
    return launch != newest && !drain->context->replays && !kernel->may_overlap &&
           !later->may_overlap && kernel->stream && kernel->stream == later->stream;
}

static bool copy_header_run(struct kt_drain *drain, struct kt_warp_header *to, uint32_t position,
                            uint32_t count, struct kt_error *error)
{
    const struct kt_control *control = &drain->context->arena.control;
    for (uint32_t part; count; count -= part, position += part, to += part) {
        uint32_t at = position & control->header_mask;
        part = KT_MIN(count, control->header_mask + 1 - at);
        if (!KT_CUDA(error, cuMemcpyDtoHAsync, to, control->headers + (uint64_t)at * sizeof *to,
                     part * sizeof *to, drain->copier.stream))
            return false;
    }
    return true;
}

/* Fetches the next headers of the open launches before *end, those that adjoin in one copy. */
static bool copy_headers(struct kt_drain *drain, uint32_t *end, struct kt_error *error)
{
    uint32_t used = 0, run_start = 0, run_position = 0;
    for (*end = drain->tails.log_entries; *end != drain->logged && used < BATCH_WARPS; ++*end) {
        struct open_launch *launch = launch_at(drain, *end);
        uint32_t position = launch->entry.first_header + launch->next_warp;
        launch->batch_warps = KT_MIN(launch->entry.warps - launch->next_warp,
                                     KT_MIN(LAUNCH_BATCH_WARPS, BATCH_WARPS - used));
        if (launch->batch_warps && position != run_position + (used - run_start)) {
            if (!copy_header_run(drain, drain->headers + run_start, run_position, used - run_start,
                                 error))
                return false;
            run_start = used;
            run_position = position;
        }
        used += launch->batch_warps;
    }
    return copy_header_run(drain, drain->headers + run_start, run_position, used - run_start,
                           error) &&
           KT_CUDA(error, cuStreamSynchronize, drain->copier.stream);
}

/* Queues the launch's finished warps, up to the first that may still be running. */
static bool queue_warps(struct kt_drain *drain, struct open_launch *launch,
                        const struct kt_warp_header *headers, bool over)
{
    const struct kt_control *control = &drain->context->arena.control;
    const struct kt_log_entry *entry = &launch->entry;
    for (const struct kt_warp_header *header = headers; header < headers + launch->batch_warps;
         header++, launch->next_warp++) {
        if (!kt_header_is_final(header, (entry->first_header + launch->next_warp) >>
                                            control->header_shift)) {
            if (over)
                continue;
            break;
        }
        struct kt_queued_warp warp = {.entry = entry, .header = header, .index = launch->next_warp};
        if (control->record_events)
            warp.use = kt_slot_use(header, control->slots + kt_log_slot_offset(entry, warp.index),
                                   kt_log_shift(entry));
        /* An any-lane record is four times as large, and has a third of the room. */
        uint64_t records = KT_MAX(warp.use.made, 12 * (uint64_t)warp.use.any_lane_made);
        launch->most_records = KT_MAX(launch->most_records, records);
        if (!kt_array_push(&drain->copier.queue, warp))
            return false;
    }
    return true;
}

/* Tells the kernel how much its warps have needed, which sizes its slots when room is short. */
static bool update_hint(struct kt_drain *drain, const struct open_launch *launch,
                        struct kt_error *error)
{
    uint32_t row = launch->entry.kernel_row,
             shift = kt_arena_shift_for(launch->most_records + launch->most_records / 4);
    struct drained_kernel *kernel = &drain->kernels[row];
    if (launch->next_warp < launch->entry.warps || !launch->batch_warps)
        return true;
    if (shift > kernel->shift_hint) {
        kernel->shift_hint = shift;
        kernel->launches_within_hint = 0;
    } else if (++kernel->launches_within_hint != STEADY_LAUNCHES) {
        return true;
    }
    uint32_t hint = kernel->shift_hint | (kernel->launches_within_hint ? KTRACE_HINT_STEADY : 0);
    return kt_arena_write(kt_arena_row(&drain->context->arena, row) + KTRACE_ROW_SHIFT_HINT, &hint,
                          sizeof hint, drain->copier.stream, error);
}

static bool free_room(struct kt_drain *drain, struct kt_error *error)
{
    uint32_t before = drain->tails.log_entries;
    while (drain->tails.log_entries != drain->logged) {
        const struct open_launch *launch = launch_at(drain, drain->tails.log_entries);
        if (launch->next_warp < launch->entry.warps)
            break;
        /* The room up to its last slot is free, with any end of the ring that it skipped. */
        uint32_t end = (uint32_t)(kt_log_slot_offset(&launch->entry, launch->entry.warps) >>
                                  KTRACE_UNIT_SHIFT);
        bool wrapped =
            kt_log_slot_offset(&launch->entry, 0) >> KTRACE_UNIT_SHIFT < drain->last_slot_end;
        drain->tails.slot_units +=
            end - drain->last_slot_end + (wrapped ? drain->context->arena.control.slot_units : 0);
        drain->tails.headers = launch->entry.first_header + launch->entry.warps;
        drain->tails.log_entries = launch->entry.number0;
        drain->last_slot_end = end;
    }
    return before == drain->tails.log_entries ||
           kt_arena_write(drain->context->arena.control.state + KTRACE_STATE_TAILS, &drain->tails,
                          sizeof drain->tails, drain->copier.stream, error);
}

/* One batch. `all_over` says that no warp will finish any more. */
static bool drain_batch(struct kt_drain *drain, bool all_over, size_t *warps_saved,
                        struct kt_error *error)
{
    uint32_t end;
    *warps_saved = 0;
    if (!follow_log(drain, error))
        return false;
    if (drain->tails.log_entries == drain->logged)
        return true;
    if (!copy_headers(drain, &end, error))
        return false;
    const struct kt_warp_header *headers = drain->headers;
    for (uint32_t position = drain->tails.log_entries; position != end; position++) {
        struct open_launch *launch = launch_at(drain, position);
        if (!queue_warps(drain, launch, headers, all_over || is_superseded(drain, launch)))
            return kt_fail_memory(error);
        if (!update_hint(drain, launch, error))
            return false;
        headers += launch->batch_warps;
    }
    *warps_saved = drain->copier.queue.count;
    return kt_slot_copier_run(&drain->copier, error) && free_room(drain, error) &&
           kt_spool_flush(&drain->spool, error);
}

static bool spool_drops(struct kt_drain *drain, struct kt_error *error)
{
    uint32_t count = drain->context->kernel_count;
    struct kt_kernel_row *rows = (struct kt_kernel_row *)drain->headers;
    if (!KT_CUDA(error, cuMemcpyDtoHAsync, rows, kt_arena_row(&drain->context->arena, 0),
                 count * sizeof *rows, drain->copier.stream) ||
        !KT_CUDA(error, cuStreamSynchronize, drain->copier.stream))
        return false;
    for (uint32_t row = 0; row < count; row++) {
        struct drained_kernel *known = &drain->kernels[row];
        if (rows[row].dropped_busy == known->dropped_busy &&
            rows[row].dropped_large == known->dropped_large)
            continue;
        known->dropped_busy = rows[row].dropped_busy;
        known->dropped_large = rows[row].dropped_large;
        struct kt_spool_drops drops = {
            .row = row, .busy = known->dropped_busy, .large = known->dropped_large};
        spool_kernel(drain, row, 0);
        kt_spool_add(&drain->spool, KT_FRAME_DROPS, &drops, sizeof drops, "");
    }
    return kt_spool_flush(&drain->spool, error);
}

static bool drain_until_told(struct kt_drain *drain, struct kt_error *error)
{
    size_t warps_saved;
    double pause = shortest_pause, drops_due = kt_now() + drops_period;
    while (!drain->ending) {
        if (!drain_batch(drain, false, &warps_saved, error))
            return false;
        if (kt_now() >= drops_due) {
            if (!spool_drops(drain, error))
                return false;
            drops_due = kt_now() + drops_period;
        }
        pause = warps_saved ? shortest_pause : KT_MIN(pause * 1.25, longest_pause);
        if (warps_saved < LAUNCH_BATCH_WARPS)
            kt_sleep(pause);
    }
    do
        if (!drain_batch(drain, true, &warps_saved, error))
            return false;
    while (drain->tails.log_entries != drain->logged && !*drain->ending);
    return spool_drops(drain, error);
}

static void *run(void *self)
{
    struct kt_drain *drain = self;
    struct kt_error error;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    pthread_setname_np(pthread_self(), "ktrace-drain");
    bool drained = KT_CUDA(&error, cuCtxSetCurrent, drain->context->handle) &&
                   KT_CUDA(&error, cuThreadExchangeStreamCaptureMode, &mode) &&
                   drain_until_told(drain, &error);
    if (drained && drain->logged && !*drain->ending) {
        uint32_t cycles = kt_probe_cost(drain->context, drain->copier.stream);
        kt_spool_add(&drain->spool, KT_FRAME_PROBE_COST, &cycles, sizeof cycles, NULL);
    }
    if (!drained) {
        kt_agent_warn(&error);
        kt_error_prefix(&error, "recording stopped early");
    }
    kt_spool_close(&drain->spool, drained ? drain->ending : error.message);
    return NULL;
}

struct kt_drain *kt_drain_start(struct kt_context *context, struct kt_error *error)
{
    struct kt_drain *drain = calloc(1, sizeof *drain);
    if (!drain) {
        (void)kt_fail_memory(error);
        return NULL;
    }
    drain->context = context;
    drain->copier = (struct kt_slot_copier){.arena = &context->arena, .spool = &drain->spool};
    if (kt_arena_new_stream(&drain->copier.stream, error) &&
        kt_slot_copier_prepare(&drain->copier, error) &&
        KT_CUDA(error, cuMemHostAlloc, (void **)&drain->headers,
                BATCH_WARPS * sizeof *drain->headers, 0) &&
        kt_spool_open(&drain->spool, context, error)) {
        if (kt_agent_spawn(&drain->thread, run, drain, error))
            return drain;
        kt_spool_close(&drain->spool, error->message);
    }
    free(drain);
    return NULL;
}

void kt_drain_finish(struct kt_drain *drain, const char *incomplete)
{
    drain->ending = incomplete;
    pthread_join(drain->thread, NULL);
    kt_slot_copier_free(&drain->copier);
    free(drain);
}
