/* The drain works in batches. Each copies the heads of the next slots of the oldest rooms, saves
 * the warps that have ended there up to the first that has not, and frees the rooms that are done.
 *
 * A warp may also leave unseen, or never start. It is passed over once its room is known to be
 * over: a fence after the launch has been reached, or a later launch of its stream has started. */
#include "capture/agent/warps/drain.h"

#include "base/clock.h"
#include "capture/agent/probe_cost.h"
#include "capture/agent/warps/frames.h"
#include "capture/agent/warps/rescuer.h"
#include "capture/agent/warps/snapshot.h"
#include "capture/include/ktrace_probe.h"

#include <string.h>

enum {
    BATCH_WARPS = 1 << 17,
    LARGEST_WINDOW = BATCH_WARPS / 2, /* so that one launch leaves room for others */
    /* How many rooms of a stream a batch looks at: twice as many as the last one freed. */
    LEAST_LOOKAHEAD = 2,
    BUSY_WARPS = 4096,         /* after a batch of so many, the next follows at once */
    FIRST_WITH_CANCELLING = 10 /* the major version of the first GPUs that can cancel blocks */
};

/* Each of a batch's copies keeps the program's launches out of the driver, so batches are few
 * unless a thread is held. */
static const double hurried_pause = 20e-6, awaited_pause = 250e-6, usual_pause = 4e-3;

static const struct kt_probe_text probes = {
    .start = KTRACE_PTX_DECLARE
    "mov.b64 " KTRACE_PTX_CURSOR ", base;\n"
    "add.u32 ktrace_limit, %0, 4096; mov.pred ktrace_stores, first;\n"
    "setp.eq.u32 ktrace_never, %0, 1; mov.u32 ktrace_tally, 1;\n" KTRACE_PTX_CLEAR_POP,
    .push = KTRACE_PTX_CHECK_LANES KTRACE_PTX_SITE_FENCE KTRACE_PTX_EVENT,
    .pop = KTRACE_PTX_FENCE KTRACE_PTX_POP,
    .hopper_pop = KTRACE_PTX_FENCE KTRACE_PTX_POP_HOPPER,
};

/* The slots of a room whose heads the batch in hand has. */
struct window {
    struct kt_room *room;
    uint32_t first, count;
    bool is_over; /* it was, before they were copied */
};

struct kt_drain {
    struct kt_recorder *recorder;
    pthread_t thread;
    _Atomic(const char *) ending; /* set to stop: why the spool is incomplete, or "" */
    bool all_over;                /* no warp will end any more */
    bool can_cancel;
    struct kt_spool_writer spool;
    struct kt_copier copier;
    struct kt_buffer cost_kernel;

    struct kt_room *rooms, **rooms_end; /* those that are open, as they were submitted */
    KT_ARRAY(struct kt_fence) fences;
    KT_ARRAY(struct kt_timing) timings;
    bool has_launches;
    struct kt_gpu_timer timer;
    struct kt_rescuer rescuer;

    uint64_t batch;
    int64_t batch_ns; /* when it began */
    uint32_t lookahead;
    KT_ARRAY(struct window) windows;
    struct kt_slot_head *heads; /* pinned */
    bool has_moved, has_more, is_awaited;
};

static void spool_kernel(struct kt_drain *drain, struct kt_traced_kernel *kernel)
{
    if (!kernel->is_spooled)
        kt_frames_add_kernel(&drain->spool, kernel);
    kernel->is_spooled = true;
}

static void spool_drops(struct kt_drain *drain, struct kt_traced_kernel *kernel)
{
    spool_kernel(drain, kernel);
    kt_spool_add(&drain->spool, KT_FRAME_DROPS, &kernel->drops, sizeof kernel->drops,
                 kernel->drops.unreached ? kernel->unreached_reason : "");
    kernel->has_new_drops = false;
}

static bool take_news(struct kt_drain *drain, struct kt_error *error)
{
    struct kt_news *news = &drain->recorder->news;
    bool taken = true;
    pthread_mutex_lock(&drain->recorder->lock);
    if (news->first_room) {
        *drain->rooms_end = news->first_room;
        drain->rooms_end = &news->last_room->next;
    }
    kt_array_each (fence, &news->fences)
        taken &= kt_array_push(&drain->fences, *fence);
    kt_array_each (timing, &news->timings)
        taken &= kt_array_push(&drain->timings, *timing);
    kt_array_each (hold, &news->holds)
        kt_spool_add(&drain->spool, KT_FRAME_HOLD, hold, sizeof *hold, NULL);
    kt_array_each (kernel, &news->dropping)
        spool_drops(drain, *kernel);
    news->first_room = news->last_room = NULL;
    news->fences.count = news->timings.count = news->holds.count = news->dropping.count = 0;
    drain->is_awaited = drain->recorder->waiters;
    pthread_mutex_unlock(&drain->recorder->lock);
    if (!taken)
        return kt_fail_memory(error);
    return true;
}

static void set_over_until(struct kt_stream *stream, uint64_t moment)
{
    stream->over_until = KT_MAX(stream->over_until, moment);
}

/* The fences of a stream are reached in order, so none is asked about behind one that is not. */
static void poll_fences(struct kt_drain *drain)
{
    size_t kept = 0;
    kt_array_each (fence, &drain->fences) {
        struct kt_stream *stream = fence->stream;
        if (stream->batch != drain->batch && kt_driver.cuEventQuery(fence->event) == CUDA_SUCCESS) {
            set_over_until(stream, fence->moment);
            kt_driver.cuEventDestroy(fence->event);
            continue;
        }
        stream->batch = drain->batch;
        stream->looked_at = 0;
        drain->fences.items[kept++] = *fence;
    }
    drain->fences.count = kept;
}

static void poll_timings(struct kt_drain *drain)
{
    size_t done = 0;
    while (done < drain->timings.count && kt_timing_collect(&drain->timings.items[done]))
        done++;
    if (!done)
        return;
    drain->timings.count -= done;
    memmove(drain->timings.items, drain->timings.items + done,
            drain->timings.count * sizeof *drain->timings.items);
}

static bool is_over(const struct kt_drain *drain, const struct kt_room *room)
{
    return drain->all_over || room->submitted_at < room->stream->over_until;
}

/* Gives each later pass that the loop made a room of its own, after the first. Needs the lock. */
static bool add_passes(struct kt_drain *drain, struct kt_room *room, uint32_t passes)
{
    bool is_last = !room->next;
    for (uint32_t pass = 1; pass < passes; pass++) {
        struct kt_room *next = malloc(sizeof *next);
        if (!next)
            return false;
        *next = *room;
        next->slots = kt_slot_address(room, room->launch.warps);
        kt_recorder_share_room(drain->recorder, next);
        room = room->next = next;
        if (is_last)
            drain->rooms_end = &room->next;
    }
    return true;
}

/* Turns the room of a kernel in a loop, which is over, into ordinary ones. */
static bool split_loop(struct kt_drain *drain, struct kt_room *room, struct kt_error *error)
{
    struct kt_traced_kernel *kernel = room->kernel;
    uint32_t made, kept = room->passes;
    size_t counters = (size_t)room->launch.warps * sizeof made;
    if (!kt_device_read(&made, room->slots - sizeof made, sizeof made, drain->copier.stream, error))
        return false;
    struct kt_strip dirty = {room->slots - counters, counters, counters, 1};
    kept = KT_MIN(kept, made);
    room->passes = 0;

    pthread_mutex_lock(&drain->recorder->lock);
    kernel->need.most_passes = KT_MAX(kernel->need.most_passes, made);
    if (made > kept) {
        kernel->drops.unreached += made - kept;
        kernel->unreached_reason = "its loop in a graph made more passes than had room";
        kt_recorder_note_drops(kernel);
    }
    bool split = add_passes(drain, room, kept);
    pthread_mutex_unlock(&drain->recorder->lock);
    if (!split || !kt_array_push(&drain->copier.dirty, dirty))
        return kt_fail_memory(error);
    return true;
}

static bool is_within_lookahead(struct kt_drain *drain, struct kt_stream *stream)
{
    if (stream->batch != drain->batch)
        stream->looked_at = 0;
    stream->batch = drain->batch;
    return stream->looked_at++ < drain->lookahead;
}

static bool choose_windows(struct kt_drain *drain, struct kt_error *error)
{
    uint32_t used = 0;
    drain->windows.count = 0;
    for (struct kt_room *room = drain->rooms; room && used < BATCH_WARPS; room = room->next) {
        struct window window = {room, room->next_warp, 0, is_over(drain, room)};
        if (!window.is_over && (room->passes || !is_within_lookahead(drain, room->stream)))
            continue;
        if (room->passes && !split_loop(drain, room, error))
            return false;
        window.count = KT_MIN(room->launch.warps - room->next_warp, BATCH_WARPS - used);
        window.count = KT_MIN(window.count, window.is_over ? LARGEST_WINDOW : room->window);
        if (!kt_array_push(&drain->windows, window))
            return kt_fail_memory(error);
        used += window.count;
    }
    return true;
}

/* The heads of rooms that adjoin come in one copy. */
static bool fetch_heads(struct kt_drain *drain, struct kt_error *error)
{
    struct kt_slot_head *to = drain->heads;
    struct kt_strip strip = {0};
    kt_array_each (window, &drain->windows) {
        struct kt_strip next = {kt_slot_address(window->room, window->first),
                                (size_t)1 << window->room->shift, sizeof *to, window->count};
        if (kt_strip_join(&strip, &next))
            continue;
        if (strip.rows && !kt_strip_fetch(&strip, to, drain->copier.stream, error))
            return false;
        to += strip.rows;
        strip = next;
    }
    if (!kt_strip_fetch(&strip, to, drain->copier.stream, error))
        return false;
    return KT_CUDA(error, cuStreamSynchronize, drain->copier.stream);
}

/* A launch is spooled as soon as a warp of it is seen to have started, so that it shows even if it
 * never ends. */
static void note_start(void *self, struct kt_room *room, const struct kt_slot_state *state)
{
    struct kt_drain *drain = self;
    if (room->is_spooled)
        return;
    room->is_spooled = true;
    drain->has_launches = true;
    spool_kernel(drain, room->kernel);
    kt_frames_add_launch(&drain->spool, room, state, &drain->timer);
    if (!room->may_overlap)
        set_over_until(room->stream, room->reserved_at);
}

static bool queue_warp(struct kt_drain *drain, struct kt_room *room,
                       const struct kt_slot_head *head)
{
    struct kt_ended_warp warp = {.room = room, .index = room->next_warp};
    warp.fill = kt_slot_fill_of(head, room, warp.index);
    room->most_cells = KT_MAX(room->most_cells, warp.fill.cells_needed);
    room->most_any_lane_records = KT_MAX(room->most_any_lane_records, warp.fill.any_lane_made);
    room->saved++;
    return kt_array_push(&drain->copier.ended, warp);
}

/* Nothing tells how much such a warp wrote, so all of its slot is cleared. */
static bool pass_over_started(struct kt_drain *drain, const struct kt_room *room)
{
    size_t size = (size_t)1 << room->shift;
    struct kt_strip slot = {kt_slot_address(room, room->next_warp), size, size, 1};
    size_t count = drain->copier.dirty.count;
    if (drain->all_over || (count && kt_strip_join(&drain->copier.dirty.items[count - 1], &slot)))
        return true;
    return kt_array_push(&drain->copier.dirty, slot);
}

/* A block of which no warp started, in a launch that ran to its end, was cancelled by the kernel.
 */
static void pass_over_unstarted(struct kt_room *room)
{
    uint32_t block_warps = kt_shape_block_warps(room->launch.block, &kt_agent.settings.sampling);
    uint32_t within_block = room->next_warp % block_warps;
    room->unstarted_in_block = within_block ? room->unstarted_in_block + 1 : 1;
    if (within_block + 1 == block_warps && room->unstarted_in_block == block_warps)
        room->cancelled += block_warps;
}

static bool read_window(struct kt_drain *drain, const struct window *window,
                        const struct kt_slot_head *heads)
{
    struct kt_room *room = window->room;
    for (const struct kt_slot_head *head = heads; head < heads + window->count; head++) {
        struct kt_slot_state state = kt_slot_state_of(head, room, room->next_warp);
        if (state.has_started) {
            state.unstarted_ns = room->unstarted_ns;
            note_start(drain, room, &state);
            room->unstarted_in_block = 0;
        }
        if (state.has_ended) {
            if (!queue_warp(drain, room, head))
                return false;
        } else if (!window->is_over) {
            room->unstarted_ns = state.has_started ? 0 : drain->batch_ns;
            return true;
        } else if (!state.has_started) {
            pass_over_unstarted(room);
        } else if (!pass_over_started(drain, room)) {
            return false;
        }
        room->next_warp++;
        room->unstarted_ns = 0;
    }
    room->window = LARGEST_WINDOW;
    return true;
}

static bool read_windows(struct kt_drain *drain, struct kt_error *error)
{
    const struct kt_slot_head *heads = drain->heads;
    kt_array_each (window, &drain->windows) {
        if (!read_window(drain, window, heads))
            return kt_fail_memory(error);
        heads += window->count;
    }
    return true;
}

/* Needs the lock. */
static void close_room(struct kt_drain *drain, struct kt_room *room)
{
    struct kt_traced_kernel *kernel = room->kernel;
    bool ran_out = !drain->all_over || !*drain->ending;
    if (room->saved) {
        /* A quarter to spare, since launches differ a little. */
        uint64_t cells = room->most_cells, records = room->most_any_lane_records;
        kt_need_learn(&kernel->need,
                      kt_kernel_shift_to_hold(kernel, cells + cells / 4, records + records / 4));
    }
    if (room->is_spooled && room->cancelled && drain->can_cancel && ran_out) {
        struct kt_spool_cancelled cancelled = {room->launch.number, room->cancelled, 0};
        kt_spool_add(&drain->spool, KT_FRAME_CANCELLED, &cancelled, sizeof cancelled, NULL);
    }
    if (!room->is_spooled && !room->may_not_run && ran_out) {
        kernel->drops.unreached++;
        kernel->unreached_reason = "no warp reached KTRACE_KERNEL(), or found its room there";
        kt_recorder_note_drops(kernel);
    }
    kt_recorder_free_room(drain->recorder, room);
}

static void close_rooms(struct kt_drain *drain)
{
    struct kt_recorder *recorder = drain->recorder;
    uint32_t closed = 0;
    pthread_mutex_lock(&recorder->lock);
    kt_array_each (window, &drain->windows) {
        if (window->room->next_warp == window->first)
            continue;
        kt_recorder_note_progress(recorder, window->room);
        drain->has_moved = true;
    }
    struct kt_room **link = &drain->rooms;
    for (struct kt_room *room; (room = *link);) {
        if (room->next_warp < room->launch.warps) {
            link = &room->next;
            continue;
        }
        *link = room->next;
        close_room(drain, room);
        closed++;
    }
    drain->rooms_end = link;
    if (drain->rooms)
        recorder->oldest_open = drain->rooms->submitted_at;
    if (closed)
        pthread_cond_broadcast(&recorder->moved);
    pthread_mutex_unlock(&recorder->lock);
    drain->has_more |= closed >= drain->lookahead;
    drain->lookahead = KT_MAX(2 * closed, LEAST_LOOKAHEAD);
}

static bool drain_batch(struct kt_drain *drain, struct kt_error *error)
{
    drain->batch++;
    drain->batch_ns = kt_now_ns();
    drain->rescuer.steps++;
    drain->has_moved = drain->has_more = false;
    /* The drops and holds among the news would be lost if this batch stuck in the driver. */
    if (!take_news(drain, error) || !kt_spool_flush(&drain->spool, error))
        return false;
    poll_fences(drain);
    poll_timings(drain);
    if (!choose_windows(drain, error))
        return false;
    if (drain->windows.count) {
        if (!fetch_heads(drain, error) || !read_windows(drain, error))
            return false;
        drain->has_more = drain->copier.ended.count >= BUSY_WARPS;
        if (!kt_copier_run(&drain->copier, error))
            return false;
        close_rooms(drain);
    }
    return kt_spool_flush(&drain->spool, error);
}

static bool fetch_and_wait(void *self, const struct kt_strip *strip, void *to,
                           struct kt_error *error)
{
    struct kt_drain *drain = self;
    drain->rescuer.steps++;
    if (!kt_strip_fetch(strip, to, drain->copier.stream, error))
        return false;
    return KT_CUDA(error, cuStreamSynchronize, drain->copier.stream);
}

static bool take_snapshots(struct kt_drain *drain, struct kt_error *error)
{
    struct kt_snapshot snapshot = {.sites = &drain->copier.sites,
                                   .staging = drain->copier.staging,
                                   .heads = drain->heads,
                                   .most_heads = BATCH_WARPS,
                                   .timer = &drain->timer,
                                   .fetch = fetch_and_wait,
                                   .note_start = note_start,
                                   .owner = drain};
    if (!take_news(drain, error))
        return false;
    for (struct kt_room *room = drain->rooms; room; room = room->next)
        if (!is_over(drain, room) && !kt_snapshot_take(&snapshot, room, error))
            return false;
    return kt_spool_flush(&drain->spool, error);
}

static double choose_pause(const struct kt_drain *drain)
{
    if (!drain->is_awaited)
        return usual_pause;
    return drain->has_moved ? hurried_pause : awaited_pause;
}

static bool drain_until_told(struct kt_drain *drain, struct kt_error *error)
{
    while (!drain->ending) {
        if (!drain_batch(drain, error))
            return false;
        if (drain->rescuer.wants_snapshots) {
            if (!take_snapshots(drain, error))
                return false;
            drain->rescuer.wants_snapshots = false;
        }
        if (!drain->has_more)
            kt_sleep(choose_pause(drain));
    }
    return true;
}

static void close_recorder(struct kt_recorder *recorder)
{
    pthread_mutex_lock(&recorder->lock);
    recorder->is_closed = true;
    pthread_cond_broadcast(&recorder->moved);
    pthread_mutex_unlock(&recorder->lock);
}

/* The thread that ends the context holds the agent's lock meanwhile, so no kernel is added. */
static bool drain_the_rest(struct kt_drain *drain, struct kt_error *error)
{
    struct kt_recorder *recorder = drain->recorder;
    close_recorder(recorder);
    if (*drain->ending && !take_snapshots(drain, error))
        return false;
    drain->all_over = true;
    /* A last batch, with no room left, spools what the one before it counted. */
    do
        if (!drain_batch(drain, error))
            return false;
    while (drain->windows.count);

    pthread_mutex_lock(&recorder->lock);
    kt_array_each (kernel, &recorder->kernels)
        if ((*kernel)->is_spooled)
            kt_overhead_spool(*kernel, &drain->spool);
    pthread_mutex_unlock(&recorder->lock);
    if (drain->has_launches && !*drain->ending)
        kt_probe_cost_spool(&drain->spool, &drain->cost_kernel, recorder->buffer.address,
                            drain->copier.stream);
    return true;
}

static bool drain_context(struct kt_drain *drain, struct kt_error *error)
{
    if (!kt_agent_enter_thread("ktrace-drain", drain->recorder->context->handle, error))
        return false;
    if (!drain_until_told(drain, error))
        return false;
    return drain_the_rest(drain, error);
}

static void *run(void *self)
{
    struct kt_drain *drain = self;
    struct kt_error error;
    bool drained = drain_context(drain, &error);
    kt_rescuer_stop(&drain->rescuer);
    if (drained) {
        kt_spool_close(&drain->spool, drain->ending);
    } else {
        close_recorder(drain->recorder);
        kt_spool_give_up(&drain->spool, &error);
    }
    return NULL;
}

static bool set_up(struct kt_drain *drain, struct kt_error *error)
{
    const struct kt_context *context = drain->recorder->context;
    size_t heads_size = BATCH_WARPS * sizeof *drain->heads;
    int major = 0;
    kt_driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                   context->device);
    drain->can_cancel = major >= FIRST_WITH_CANCELLING;
    kt_probe_cost_compile(&drain->cost_kernel, context, &probes);
    if (!kt_copier_start(&drain->copier, &drain->spool, error))
        return false;
    if (!KT_CUDA(error, cuMemHostAlloc, (void **)&drain->heads, heads_size, 0))
        return false;
    if (!kt_spool_open(&drain->spool, context, error))
        return false;
    if (kt_rescuer_start(&drain->rescuer, error)) {
        if (kt_agent_spawn(&drain->thread, run, drain, error))
            return true;
        kt_rescuer_stop(&drain->rescuer);
    }
    kt_spool_close(&drain->spool, error->message);
    return false;
}

struct kt_drain *kt_drain_start(struct kt_recorder *recorder, struct kt_error *error)
{
    struct kt_drain *drain = calloc(1, sizeof *drain);
    if (!drain) {
        (void)kt_fail_memory(error);
        return NULL;
    }
    drain->recorder = recorder;
    drain->rooms_end = &drain->rooms;
    drain->lookahead = LEAST_LOOKAHEAD;
    drain->rescuer = (struct kt_rescuer){.recorder = recorder,
                                         .rooms = &drain->rooms,
                                         .spool = &drain->spool,
                                         .timer = &drain->timer};
    if (set_up(drain, error))
        return drain;
    kt_buffer_free(&drain->cost_kernel);
    free(drain);
    return NULL;
}

void kt_drain_finish(struct kt_drain *drain, const char *incomplete)
{
    drain->ending = incomplete;
    pthread_join(drain->thread, NULL);
    /* Only a drain that gave up has rooms left. */
    pthread_mutex_lock(&drain->recorder->lock);
    for (struct kt_room *room; (room = drain->rooms);) {
        drain->rooms = room->next;
        kt_recorder_free_room(drain->recorder, room);
    }
    pthread_mutex_unlock(&drain->recorder->lock);
    kt_copier_free(&drain->copier);
    kt_buffer_free(&drain->cost_kernel);
    kt_array_free(&drain->fences);
    kt_array_free(&drain->timings);
    kt_array_free(&drain->windows);
    free(drain);
}
