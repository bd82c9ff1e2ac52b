#include "capture/agent/release1/drain.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/agent/probe_cost.h"
#include "capture/agent/release1/slot_copier.h"

#include <string.h>

enum {
    LOG_ENTRIES = KT_R1_LOG_MASK + 1,
    STEADY_LAUNCHES = 256,
    BATCH_WARPS = 1 << 17,
    /* So that a launch that is stuck leaves room for others. */
    LAUNCH_BATCH_WARPS = BATCH_WARPS / 2,
};

static const double shortest_pause = 250e-6, longest_pause = 1e-3, drops_period = 0.25;

/* The push and the pop of release 1, in the straight code that measures them. */
#define WAITING_RECORD "{ktrace_clock, ktrace_word};\n"
#define READ_CLOCK(table)                                                                          \
    "mov.u64 now, %%clock64; mov.b64 {ktrace_clock, a}, now;\n"                                    \
    "lop3.b32 ktrace_word, a, 15, b, " table ";\n"
#define POP                                                                                        \
    "mov.b64 {a, b}, cursor; add.u32 a, a, 16; mov.b64 cursor, {a, b};\n"                          \
    "@room st.global.v2.u32 [cursor+-8], " WAITING_RECORD                                          \
    "setp.lt.and.u32 room, a, end, room; mov.u32 b, %%globaltimer_lo;\n" READ_CLOCK("0xe2")

static const struct kt_probe_text probes = {
    .start = ".reg .b64 cursor, now; .reg .pred room;\n"
             ".reg .b32 a, b, end, ktrace_clock, ktrace_word, ktrace_tally;\n"
             "add.u64 cursor, base, 8; add.u32 end, %0, 4096; mov.pred room, first;\n"
             "mov.u32 ktrace_clock, 0; mov.u32 ktrace_word, 0; mov.u32 ktrace_tally, 1;\n",
    .push = "@room st.global.v2.u32 [cursor], " WAITING_RECORD
            "activemask.b32 a; or.b32 a, a, ~1; and.b32 ktrace_tally, ktrace_tally, a;\n"
            "mov.b32 b, %0;\n" READ_CLOCK("0xd1"),
    .pop = POP "and.b32 ktrace_word, ktrace_word, ~16;\n",
    .hopper_pop = POP,
};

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

struct kt_release1_drain {
    struct kt_release1 *state;
    pthread_t thread;
    _Atomic(const char *) ending; /* set to stop: why the spool is incomplete, or "" */
    struct kt_spool_writer spool;
    struct kt_slot_copier copier;
    struct kt_buffer cost_kernel;
    struct kt_warp_header *headers; /* pinned */
    struct kt_ring_marks tails;
    uint32_t last_slot_end; /* in units, of the launch that was freed last */
    uint32_t logged;        /* launches from tails.log_entries up to here are open */
    struct open_launch launches[LOG_ENTRIES];
    struct drained_kernel kernels[KT_R1_MAX_KERNELS];
};

static struct open_launch *launch_at(struct kt_release1_drain *drain, uint32_t position)
{
    return &drain->launches[position % LOG_ENTRIES];
}

/* Returns a name to free, or NULL if the site of the kernel's prologue cannot be read. */
static char *name_after_site(struct kt_release1_drain *drain, uint64_t site)
{
    struct kt_sites *sites = &drain->copier.sites;
    struct kt_site_head head;
    if (!site)
        return NULL;
    if (!kt_sites_read(sites, site, &head))
        return NULL;
    /* Such a site has an empty name before its file. */
    const char *file = (const char *)sites->text.bytes + 1;
    return kt_text_format("kernel at %s:%u", basename(file), head.line);
}

/* Row 0 stands for every kernel that the agent could not tell. It is spooled again whenever the
 * place of the prologue changes, and named after that place. */
static void spool_kernel(struct kt_release1_drain *drain, uint32_t row, uint64_t site)
{
    const struct kt_release1_kernel *kernel = drain->state->kernels[row];
    struct drained_kernel *drained = &drain->kernels[row];
    bool is_another = row == 0 && site && site != drained->site;
    if (drained->spooled && !is_another)
        return;

    const char *symbol = kernel->symbol;
    char *name = NULL;
    if (row == 0) {
        name = name_after_site(drain, site);
        symbol = name ? name : "unidentified kernel";
    }
    kt_spool_add(&drain->spool, KT_FRAME_KERNEL, &kernel->facts, sizeof kernel->facts, symbol);
    free(name);
    drained->spooled = true;
    drained->site = site;
}

/* The GPU writes an entry's quads in any order, each at once. */
static bool read_log_entry(const struct kt_release1_drain *drain, struct kt_log_entry *entry)
{
    const uint8_t *from =
        drain->state->arena.log + (size_t)(drain->logged % LOG_ENTRIES) * KT_R1_LOG_ENTRY_SIZE;
    for (size_t word = 3; word < sizeof *entry / 4; word += 4)
        if (__atomic_load_n((const uint32_t *)from + word, __ATOMIC_ACQUIRE) != drain->logged + 1)
            return false;
    memcpy(entry, from, sizeof *entry);
    return true;
}

static bool is_plausible(const struct kt_release1_drain *drain, const struct kt_log_entry *entry)
{
    unsigned shift = kt_log_shift(entry);
    if (shift < KT_R1_UNIT_SHIFT || shift > KT_R1_MAX_SHIFT)
        return false;
    return entry->kernel_row < drain->state->kernel_count;
}

/* Opens and spools the launches that were logged since the last call. */
static bool follow_log(struct kt_release1_drain *drain, struct kt_error *error)
{
    for (struct kt_log_entry entry; read_log_entry(drain, &entry); drain->logged++) {
        if (!is_plausible(drain, &entry))
            return kt_fail(error, "the program overwrote ktrace's memory on the GPU");
        spool_kernel(drain, entry.kernel_row, kt_join(entry.site_low, entry.site_high));
        struct kt_spool_launch launch = kt_log_spool_launch(&entry);
        kt_spool_add(&drain->spool, KT_FRAME_LAUNCH, &launch, sizeof launch, NULL);
        *launch_at(drain, drain->logged) = (struct open_launch){.entry = entry};
    }
    return true;
}

/* Whether a launch has ended although some warps never said so. */
static bool is_superseded(struct kt_release1_drain *drain, const struct open_launch *launch)
{
    const struct open_launch *newest = launch_at(drain, drain->logged - 1);
    const struct kt_release1_kernel *kernel = drain->state->kernels[launch->entry.kernel_row];
    const struct kt_release1_kernel *later = drain->state->kernels[newest->entry.kernel_row];
    if (launch == newest || drain->state->replays)
        return false;
    if (kernel->may_overlap || later->may_overlap)
        return false;
    return kernel->stream && kernel->stream == later->stream;
}

/* Headers that adjoin in their ring. */
struct header_run {
    uint32_t position, count;
    struct kt_warp_header *copy;
};

/* Starts copying, in two parts if the ring wraps. */
static bool copy_header_run(struct kt_release1_drain *drain, struct header_run run,
                            struct kt_error *error)
{
    const struct kt_control *control = &drain->state->arena.control;
    while (run.count) {
        uint32_t at = run.position & control->header_mask;
        uint32_t part = KT_MIN(run.count, control->header_mask + 1 - at);
        CUdeviceptr from = control->headers + (uint64_t)at * sizeof *run.copy;
        if (!KT_CUDA(error, cuMemcpyDtoHAsync, run.copy, from, part * sizeof *run.copy,
                     drain->copier.stream))
            return false;
        run.position += part;
        run.count -= part;
        run.copy += part;
    }
    return true;
}

/* Fetches the next headers of as many open launches as a batch holds. Sets *end to the place in the
 * log after the last of them. */
static bool copy_headers(struct kt_release1_drain *drain, uint32_t *end, struct kt_error *error)
{
    struct header_run run = {.copy = drain->headers};
    uint32_t used = 0;
    for (*end = drain->tails.log_entries; *end != drain->logged && used < BATCH_WARPS; ++*end) {
        struct open_launch *launch = launch_at(drain, *end);
        uint32_t position = launch->entry.first_header + launch->next_warp;
        uint32_t space = KT_MIN(LAUNCH_BATCH_WARPS, BATCH_WARPS - used);
        launch->batch_warps = KT_MIN(launch->entry.warps - launch->next_warp, space);
        if (launch->batch_warps && position != run.position + run.count) {
            if (!copy_header_run(drain, run, error))
                return false;
            run = (struct header_run){.position = position, .copy = drain->headers + used};
        }
        run.count += launch->batch_warps;
        used += launch->batch_warps;
    }
    if (!copy_header_run(drain, run, error))
        return false;
    return KT_CUDA(error, cuStreamSynchronize, drain->copier.stream);
}

/* Queues the launch's next warp. Fails only without memory. */
static bool queue_warp(struct kt_release1_drain *drain, struct open_launch *launch,
                       const struct kt_warp_header *header)
{
    const struct kt_control *control = &drain->state->arena.control;
    const struct kt_log_entry *entry = &launch->entry;
    struct kt_queued_warp warp = {.entry = entry, .header = header, .index = launch->next_warp};
    uint64_t slot = control->slots + kt_log_slot_offset(entry, warp.index);
    if (control->record_events)
        warp.use = kt_slot_use(header, slot, kt_log_shift(entry));
    /* An any-lane record is four times as large, and has a third of the room. */
    uint64_t records = KT_MAX(warp.use.made, 12 * (uint64_t)warp.use.any_lane_made);
    launch->most_records = KT_MAX(launch->most_records, records);
    return kt_array_push(&drain->copier.queue, warp);
}

/* Queues the launch's finished warps, up to the first that may still be running. In a launch that
 * is over, none is, and those that never finished are passed over. Fails only without memory. */
static bool queue_warps(struct kt_release1_drain *drain, struct open_launch *launch,
                        const struct kt_warp_header *headers, bool is_over)
{
    const struct kt_control *control = &drain->state->arena.control;
    for (uint32_t i = 0; i < launch->batch_warps; i++) {
        uint32_t lap = (launch->entry.first_header + launch->next_warp) >> control->header_shift;
        if (kt_header_is_final(&headers[i], lap)) {
            if (!queue_warp(drain, launch, &headers[i]))
                return false;
        } else if (!is_over) {
            break;
        }
        launch->next_warp++;
    }
    return true;
}

/* Tells the kernel how much its warps have needed, which sizes its slots when room is short. A
 * launch counts in the batch that finishes it. */
static bool update_hint(struct kt_release1_drain *drain, const struct open_launch *launch,
                        struct kt_error *error)
{
    if (launch->next_warp < launch->entry.warps || !launch->batch_warps)
        return true;
    uint32_t row = launch->entry.kernel_row;
    struct drained_kernel *kernel = &drain->kernels[row];
    uint32_t hint = kt_arena_shift_for(launch->most_records + launch->most_records / 4);
    if (hint > kernel->shift_hint) {
        kernel->shift_hint = hint;
        kernel->launches_within_hint = 0;
    } else {
        kernel->launches_within_hint++;
        if (kernel->launches_within_hint != STEADY_LAUNCHES)
            return true;
        hint = kernel->shift_hint | KT_R1_HINT_STEADY;
    }
    CUdeviceptr address = kt_arena_row(&drain->state->arena, row) + KT_R1_ROW_SHIFT_HINT;
    return kt_device_write(address, &hint, sizeof hint, drain->copier.stream, error);
}

static uint32_t unit_of_slot(const struct kt_log_entry *entry, uint32_t warp)
{
    return (uint32_t)(kt_log_slot_offset(entry, warp) >> KT_R1_UNIT_SHIFT);
}

/* Moves the tails past the oldest open launch, and past any end of the ring that it skipped. */
static void close_launch(struct kt_release1_drain *drain, const struct kt_log_entry *entry)
{
    uint32_t end = unit_of_slot(entry, entry->warps);
    bool has_wrapped = unit_of_slot(entry, 0) < drain->last_slot_end;
    if (has_wrapped)
        drain->tails.slot_units += drain->state->arena.control.slot_units;
    drain->tails.slot_units += end - drain->last_slot_end;
    drain->tails.headers = entry->first_header + entry->warps;
    drain->tails.log_entries = entry->number0;
    drain->last_slot_end = end;
}

static bool has_open_launches(const struct kt_release1_drain *drain)
{
    return drain->tails.log_entries != drain->logged;
}

/* Gives the kernels back the room of the oldest launches, as far as those are saved. */
static bool free_room(struct kt_release1_drain *drain, struct kt_error *error)
{
    uint32_t before = drain->tails.log_entries;
    while (has_open_launches(drain)) {
        const struct open_launch *launch = launch_at(drain, drain->tails.log_entries);
        if (launch->next_warp < launch->entry.warps)
            break;
        close_launch(drain, &launch->entry);
    }
    if (drain->tails.log_entries == before)
        return true;
    CUdeviceptr tails = drain->state->arena.control.state + KT_R1_STATE_TAILS;
    return kt_device_write(tails, &drain->tails, sizeof drain->tails, drain->copier.stream, error);
}

/* One batch. `all_over` says that no warp will finish any more. */
static bool drain_batch(struct kt_release1_drain *drain, bool all_over, size_t *warps_saved,
                        struct kt_error *error)
{
    uint32_t end;
    *warps_saved = 0;
    if (!follow_log(drain, error))
        return false;
    if (!has_open_launches(drain))
        return true;
    if (!copy_headers(drain, &end, error))
        return false;
    const struct kt_warp_header *headers = drain->headers;
    for (uint32_t position = drain->tails.log_entries; position != end; position++) {
        struct open_launch *launch = launch_at(drain, position);
        bool is_over = all_over || is_superseded(drain, launch);
        if (!queue_warps(drain, launch, headers, is_over))
            return kt_fail_memory(error);
        if (!update_hint(drain, launch, error))
            return false;
        headers += launch->batch_warps;
    }
    *warps_saved = drain->copier.queue.count;
    if (!kt_slot_copier_run(&drain->copier, error))
        return false;
    if (!free_room(drain, error))
        return false;
    return kt_spool_flush(&drain->spool, error);
}

/* Spools the counts of dropped launches that have changed. It borrows the memory of the headers. */
static bool spool_drops(struct kt_release1_drain *drain, struct kt_error *error)
{
    uint32_t count = drain->state->kernel_count;
    struct kt_kernel_row *rows = (struct kt_kernel_row *)drain->headers;
    CUdeviceptr from = kt_arena_row(&drain->state->arena, 0);
    if (!KT_CUDA(error, cuMemcpyDtoHAsync, rows, from, count * sizeof *rows, drain->copier.stream))
        return false;
    if (!KT_CUDA(error, cuStreamSynchronize, drain->copier.stream))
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

static bool drain_until_told(struct kt_release1_drain *drain, struct kt_error *error)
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
    return true;
}

/* An incomplete spool gets one batch, since kernels may still be adding to the log. */
static bool drain_rest(struct kt_release1_drain *drain, struct kt_error *error)
{
    size_t warps_saved;
    bool is_complete = !*drain->ending;
    do {
        if (!drain_batch(drain, true, &warps_saved, error))
            return false;
    } while (is_complete && has_open_launches(drain));
    return spool_drops(drain, error);
}

static bool drain_context(struct kt_release1_drain *drain, struct kt_error *error)
{
    const struct kt_release1 *state = drain->state;
    if (!kt_agent_enter_thread("ktrace-drain", state->context->handle, error))
        return false;
    if (!drain_until_told(drain, error))
        return false;
    if (!drain_rest(drain, error))
        return false;
    if (drain->logged && !*drain->ending)
        kt_probe_cost_spool(&drain->spool, &drain->cost_kernel, state->arena.control.slots,
                            drain->copier.stream);
    return true;
}

static void *run(void *self)
{
    struct kt_release1_drain *drain = self;
    struct kt_error error;
    if (drain_context(drain, &error))
        kt_spool_close(&drain->spool, drain->ending);
    else
        kt_spool_give_up(&drain->spool, &error);
    return NULL;
}

static bool set_up(struct kt_release1_drain *drain, struct kt_error *error)
{
    size_t headers_size = BATCH_WARPS * sizeof *drain->headers;
    kt_probe_cost_compile(&drain->cost_kernel, drain->state->context, &probes);
    if (!kt_device_new_stream(&drain->copier.stream, error))
        return false;
    if (!kt_slot_copier_prepare(&drain->copier, error))
        return false;
    if (!KT_CUDA(error, cuMemHostAlloc, (void **)&drain->headers, headers_size, 0))
        return false;
    if (!kt_spool_open(&drain->spool, drain->state->context, error))
        return false;
    if (kt_agent_spawn(&drain->thread, run, drain, error))
        return true;
    kt_spool_close(&drain->spool, error->message);
    return false;
}

struct kt_release1_drain *kt_release1_drain_start(struct kt_release1 *state, struct kt_error *error)
{
    struct kt_release1_drain *drain = calloc(1, sizeof *drain);
    if (!drain) {
        (void)kt_fail_memory(error);
        return NULL;
    }
    drain->state = state;
    drain->copier = (struct kt_slot_copier){.arena = &state->arena, .spool = &drain->spool};
    if (set_up(drain, error))
        return drain;
    kt_buffer_free(&drain->cost_kernel);
    free(drain);
    return NULL;
}

void kt_release1_drain_finish(struct kt_release1_drain *drain, const char *incomplete)
{
    drain->ending = incomplete;
    pthread_join(drain->thread, NULL);
    kt_slot_copier_free(&drain->copier);
    kt_buffer_free(&drain->cost_kernel);
    free(drain);
}
