/* sampling/plan.h says which sampler a launch wants, and sampling/operator.h turns that on. This
 * file holds the launch meanwhile.
 *
 * Launches run later than they are made. So before a sampler starts or stops, the earlier launches
 * get some time to end. If they do not, they may be waiting for this very launch, which then goes
 * ahead with the samplers as they are.
 *
 * CUPTI samples one context of a GPU at a time, and ktrace samples the process's first. */
#include "capture/agent/sampling.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/agent/launch.h"
#include "capture/agent/sampling/code.h"
#include "capture/agent/sampling/operator.h"
#include "capture/agent/sampling/writer.h"
#include "capture/agent/spool_writer.h"
#include "capture/agent/streams.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/syscall.h>
#include <unistd.h>

#define POLL_SECONDS 50e-6
/* Starts and stops of stalls are slow, so that sampler stays on through a short lull. */
#define LULL_SECONDS 0.5

enum {
    LULL_LAUNCHES = 256,
    DEFAULT_PER_SHAPE = 8,
    /* A window of counters is short, and the host must not get further ahead than it reaches. */
    LAUNCHES_AHEAD = 16,
    SETTLING_SECONDS = 2,
    MOST_VAIN_WAITS = 2,
    MOST_HELD_SECONDS = 20
};

static struct {
    _Atomic(const struct kt_context *) context; /* that is sampled; NULL until one is */
    atomic_bool has_ended;

    pthread_mutex_t kernels_lock;
    struct kt_map wanted_kernels; /* 1 or 0, by handle */

    pthread_mutex_t lock; /* over the rest; a thread that is held keeps it */
    struct kt_plan plan;
    uint64_t ordinal;
    unsigned launches_ahead, unwanted_launches, vain_waits;
    bool has_restless_stream;
    double last_wanted, held_seconds;
    int64_t hold_start_ns; /* 0 unless the launch in hand has been held */
} sampling = {.kernels_lock = PTHREAD_MUTEX_INITIALIZER, .lock = PTHREAD_MUTEX_INITIALIZER};

static _Thread_local bool has_run_twin;
static _Thread_local uint32_t joined_window; /* for the launch in hand, or 0 */

static bool is_asked_for(void)
{
    return kt_agent.settings.stalls || kt_agent.settings.counters;
}

/* Needs the lock. `reason` is NULL at the end of the context. */
static void end_sampling(const char *reason)
{
    if (atomic_exchange(&sampling.has_ended, true) || !sampling.context)
        return;
    if (reason)
        kt_operator_give_up(reason);
    kt_operator_end();
    kt_plan_free(&sampling.plan);
}

/* Two processes could turn on a different sampler each. So the first to come locks a file that is
 * named for the GPU, and keeps it open until it ends. */
static bool is_taken_by_another_process(CUdevice device)
{
    CUuuid uuid = {0};
    kt_driver.cuDeviceGetUuid(&uuid, device);
    char *path = kt_text_format("%s/%016" PRIx64 ".sampled", kt_agent.directory,
                                kt_hash(&uuid, sizeof uuid, 0));
    int file = path ? open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0666) : -1;
    free(path);
    /* Unlike that of flock, this lock is not passed on to a forked child. */
    if (file < 0 || lockf(file, F_TLOCK, 0) == 0)
        return false;
    bool is_taken = errno == EAGAIN || errno == EACCES;
    close(file);
    return is_taken;
}

/* A bundle is made from spools, so the context gets one, as for the timeline. */
static void *start_in_context(struct kt_context *context, struct kt_error *error)
{
    static bool has_told;
    if (sampling.context) {
        if (!has_told)
            kt_agent_note("only the first CUDA context that the process used is sampled");
        has_told = true;
        return context;
    }
    struct kt_spool_writer spool;
    if (!kt_spool_open(&spool, context, error))
        return NULL;
    kt_spool_close(&spool, "");
    if (!kt_operator_begin(context, error))
        return NULL;
    if (sampling.has_ended)
        kt_operator_give_up("another tool, such as torch.profiler, took CUPTI");
    else if (is_taken_by_another_process(context->device))
        kt_operator_give_up("another process of this capture samples that GPU");
    uint32_t per_shape = kt_agent.settings.per_shape;
    sampling.plan = (struct kt_plan){.per_shape = per_shape ? per_shape : DEFAULT_PER_SHAPE,
                                     .has_plain_runs = per_shape != 0};
    sampling.context = context;
    return context;
}

static void finish_in_context(void *context, const char *incomplete)
{
    (void)incomplete;
    if (context != sampling.context)
        return;
    pthread_mutex_lock(&sampling.lock);
    end_sampling(NULL);
    pthread_mutex_unlock(&sampling.lock);
}

static const struct kt_collector collector = {start_in_context, finish_in_context};

void kt_sampling_follow(const struct kt_target *target, CUcontext context)
{
    if (!is_asked_for())
        return;
    bool is_wanted = kt_agent_wants_kernel(target->symbol);
    pthread_mutex_lock(&sampling.kernels_lock);
    kt_map_set(&sampling.wanted_kernels, (uintptr_t)target->handle, is_wanted);
    pthread_mutex_unlock(&sampling.kernels_lock);
    if (!is_wanted)
        return;
    const struct kt_context *started = kt_context_collect(context, &collector);
    if (started && started == sampling.context && kt_agent.settings.stalls)
        kt_sampled_code_keep(target, started->device);
}

static bool wants_kernel(const void *handle)
{
    pthread_mutex_lock(&sampling.kernels_lock);
    bool is_wanted = kt_map_get(&sampling.wanted_kernels, (uintptr_t)handle) == 1;
    pthread_mutex_unlock(&sampling.kernels_lock);
    return is_wanted;
}

/* All from here to kt_sampling_before_launch need the lock, unless they say otherwise. */

static void begin_hold(void)
{
    if (!sampling.hold_start_ns)
        sampling.hold_start_ns = kt_wall_ns();
}

static void end_hold(void)
{
    if (!sampling.hold_start_ns)
        return;
    struct kt_sampled_hold hold = {(uint32_t)sampling.context->device,
                                   (uint32_t)syscall(SYS_gettid), sampling.hold_start_ns,
                                   kt_wall_ns()};
    kt_samples_write(KT_SAMPLES_HOLD, &hold, sizeof hold);
    sampling.hold_start_ns = 0;
    sampling.held_seconds += (double)(hold.end_ns - hold.start_ns) / 1e9;
    if (sampling.held_seconds > MOST_HELD_SECONDS)
        kt_operator_give_up(
            kt_text_label("sampling has held the program for %d s", MOST_HELD_SECONDS).text);
}

/* `stream` may be NULL. */
static bool is_settled(CUstream stream)
{
    if (stream && kt_driver.cuStreamQuery(stream) == CUDA_ERROR_NOT_READY)
        return false;
    return kt_operator_is_drained();
}

/* Gives the sampled launches, and the work in the stream, some time to end. Says if they did. */
static bool settle(CUstream stream)
{
    double deadline = kt_now() + SETTLING_SECONDS;
    sampling.launches_ahead = 0;
    while (!is_settled(stream)) {
        if (sampling.vain_waits == MOST_VAIN_WAITS)
            return false;
        begin_hold();
        if (kt_now() < deadline) {
            kt_sleep(POLL_SECONDS);
            continue;
        }
        if (!sampling.vain_waits++)
            kt_agent_note("kernels ran on for %d s when a sampler was to start or stop, so the "
                          "samples may miss chosen launches, or include others",
                          SETTLING_SECONDS);
        return false;
    }
    return true;
}

/* Before a sampler starts or stops, the launches that it did not sample must end too. If one does
 * not, the samplers stay as they are until the process ends. */
static bool settle_all(CUstream stream)
{
    if (sampling.has_restless_stream || !settle(stream))
        return false;
    begin_hold();
    if (kt_streams_await(SETTLING_SECONDS))
        return true;
    sampling.has_restless_stream = true;
    kt_operator_give_up(
        "a kernel in another stream ran on, and no sampler can start or stop beside it");
    return false;
}

/* Takes the lock. The sampled launches get time to end first. */
static void settle_and_end(const char *reason)
{
    pthread_mutex_lock(&sampling.lock);
    if (sampling.context && !sampling.has_ended)
        settle(NULL);
    end_sampling(reason);
    end_hold();
    pthread_mutex_unlock(&sampling.lock);
}

static void end_at_exit(void)
{
    /* A forked child has no operator. */
    if (!kt_agent.active || sampling.has_ended)
        return;
    struct kt_visit visit = kt_visit_begin(sampling.context->handle);
    settle_and_end(NULL);
    kt_visit_end(&visit);
}

/* CUPTI loads libraries and makes objects as it first needs them, and each registers its own exit
 * handler. The latest handler runs first, and the samplers must be off before any of those has. */
static void renew_exit_handler(void)
{
    atexit(end_at_exit);
}

static void close_window(CUstream stream)
{
    if (!kt_operator_is_on() || !settle_all(stream))
        return;
    kt_operator_close();
    renew_exit_handler();
}

static uint32_t enter_window(enum kt_sampler_kind kind, CUstream stream)
{
    sampling.unwanted_launches = 0;
    if (kt_operator_stops_itself() && ++sampling.launches_ahead >= LAUNCHES_AHEAD)
        settle(stream);
    uint32_t window = kt_operator_join(kind);
    if (!window && settle_all(stream)) {
        window = kt_operator_open(kind);
        renew_exit_handler();
    }
    sampling.last_wanted = kt_now();
    return window;
}

static void pass_over(CUstream stream)
{
    if (!kt_operator_is_on() || kt_operator_stops_itself())
        return;
    if (++sampling.unwanted_launches > LULL_LAUNCHES ||
        kt_now() - sampling.last_wanted > LULL_SECONDS)
        close_window(stream);
}

/* By pausing, --skip and --count. */
static bool is_admitted(void)
{
    const struct kt_agent_settings *settings = &kt_agent.settings;
    if (kt_agent.mode & KT_MODE_PAUSED) {
        kt_agent_sign(KT_SIGN_PAUSED);
        return false;
    }
    uint64_t ordinal = sampling.ordinal++;
    if (ordinal < settings->skip)
        return false;
    return settings->count == UINT32_MAX || ordinal - settings->skip < settings->count;
}

static enum kt_sampler_kind choose(const void *what, uint64_t key)
{
    for (enum kt_sampler_kind kind = 0; kind < KT_SAMPLERS; kind++)
        sampling.plan.is_usable[kind] = kt_operator_can_use(kind);
    return kt_plan_choose(&sampling.plan, (uintptr_t)what, key);
}

/* Returns the launch's window, or 0. */
static uint32_t prepare(const void *what, const struct kt_sampled_launch *launch)
{
    if (!is_admitted()) {
        close_window(launch->stream);
        return 0;
    }
    enum kt_sampler_kind kind = choose(what, launch->key);
    if (kind == KT_SAMPLERS) {
        pass_over(launch->stream);
        return 0;
    }
    uint32_t window = enter_window(kind, launch->stream);
    if (window || kt_operator_can_use(kind))
        return window;
    /* That sampler has just failed, and the other may take the launch. */
    kind = choose(what, launch->key);
    return kind == KT_SAMPLERS ? 0 : enter_window(kind, launch->stream);
}

struct kt_sampled_launch kt_sampling_before_launch(const void *what, const struct kt_shape *shape,
                                                   CUstream stream)
{
    struct kt_sampled_launch launch = {.stream = stream};
    const struct kt_context *context = sampling.context;
    if (!context || sampling.has_ended || kt_operator_is_this_thread())
        return launch;
    if (kt_context_of(stream) != context->handle || kt_stream_is_captured(stream))
        return launch;
    launch.key = shape ? kt_hash(shape, sizeof *shape, (uintptr_t)what) : (uintptr_t)what;
    bool is_wanted = !shape || wants_kernel(what);

    struct kt_visit visit = kt_visit_begin(context->handle);
    pthread_mutex_lock(&sampling.lock);
    if (!sampling.has_ended && is_wanted)
        joined_window = prepare(what, &launch);
    else if (!sampling.has_ended)
        pass_over(stream);
    end_hold();
    pthread_mutex_unlock(&sampling.lock);
    kt_visit_end(&visit);
    has_run_twin = false;
    return launch;
}

void kt_sampling_note_twin(void)
{
    has_run_twin = true;
}

void kt_sampling_leave_out_launch(void)
{
    if (joined_window)
        kt_operator_leave(joined_window, NULL);
    joined_window = 0;
}

void kt_sampling_after_launch(const struct kt_sampled_launch *launch, bool was_launched)
{
    if (!joined_window)
        return;
    struct kt_visit visit = kt_visit_begin(sampling.context->handle);
    bool was_open = kt_operator_leave(joined_window, was_launched ? launch->stream : NULL);
    joined_window = 0;
    pthread_mutex_lock(&sampling.lock);
    if (was_open && was_launched)
        kt_plan_count(&sampling.plan, launch->key, has_run_twin);
    pthread_mutex_unlock(&sampling.lock);
    kt_visit_end(&visit);
}

void kt_sampling_before_unload(void)
{
    const struct kt_context *context = sampling.context;
    if (!context || sampling.has_ended || !kt_agent.active || kt_operator_is_this_thread())
        return;
    struct kt_visit visit = kt_visit_begin(context->handle);
    pthread_mutex_lock(&sampling.lock);
    if (!sampling.has_ended && !kt_operator_stops_itself())
        close_window(NULL);
    end_hold();
    pthread_mutex_unlock(&sampling.lock);
    kt_visit_end(&visit);
}

void kt_sampling_release(void)
{
    if (!is_asked_for() || kt_operator_is_this_thread())
        return;
    /* A forked child has no operator. */
    if (sampling.context && !kt_agent.active)
        return;
    int saved = errno;
    settle_and_end("another tool, such as torch.profiler, took CUPTI");
    errno = saved;
}
