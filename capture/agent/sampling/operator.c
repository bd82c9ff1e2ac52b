#include "capture/agent/sampling/operator.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/agent/sampling/sampler.h"
#include "capture/agent/sampling/writer.h"
#include "capture/agent/timeline/recording.h"

/* How long a sampler that samples an idle GPU too stays on for a further launch. */
#define LINGER_SECONDS 2e-3
#define POLL_SECONDS 0.5e-3

enum {
    PATIENCE_SECONDS = 10,
    MAX_STREAMS = 32
};

enum order {
    NOTHING,
    OPEN,
    CLOSE,
    END
};

static const struct kt_sampler *const samplers[] = {&kt_counter_sampler, &kt_stall_sampler};
static const char *const names[] = {"counters", "stalls"};

/* An event that follows the last sampled launch of a stream. */
struct mark {
    unsigned long long stream;
    CUevent event;
};

static struct {
    pthread_mutex_t lock; /* over the rest; it is not held in CUPTI's calls */
    pthread_cond_t changed;
    const struct kt_context *context;
    bool is_usable[KT_SAMPLERS];

    enum order order; /* until it is carried out */
    enum kt_sampler_kind ordered, enabled;
    unsigned windows[KT_SAMPLERS];

    uint32_t window, window_count; /* the former is 0 unless one is open */
    double opened, last_used;
    unsigned launching; /* threads that have joined, and not yet left */
    struct mark marks[MAX_STREAMS];
    size_t mark_count;
} desk = {
    .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER, .enabled = KT_SAMPLERS};

static _Thread_local bool is_operator;

/* All from here to kt_operator_begin need the lock. */

/* `kind` is KT_SAMPLERS for both. One sentence tells of all that were still in use. */
static void retire(enum kt_sampler_kind kind, const char *reason)
{
    const char *what = NULL;
    bool had_windows = false;
    for (enum kt_sampler_kind each = 0; each < KT_SAMPLERS; each++) {
        if (!desk.is_usable[each] || (kind != KT_SAMPLERS && kind != each))
            continue;
        desk.is_usable[each] = false;
        what = what ? "stalls and counters" : names[each];
        had_windows |= desk.windows[each] > 0;
    }
    if (what && reason)
        kt_agent_note("%s are not sampled%s: %s", what, had_windows ? " to the end" : "", reason);
}

static void retire_for(enum kt_sampler_kind kind, const struct kt_sampler_failure *failure)
{
    retire(failure->is_of_both ? KT_SAMPLERS : kind, failure->error.message);
}

static bool is_drained(void)
{
    for (size_t i = 0; i < KT_MIN(desk.mark_count, MAX_STREAMS); i++) {
        CUevent event = desk.marks[i].event;
        if (event && kt_driver.cuEventQuery(event) == CUDA_ERROR_NOT_READY)
            return false;
    }
    return true;
}

/* The next four are the operator's own, and let go of the lock meanwhile. */

static void stop(void)
{
    if (!desk.window)
        return;
    struct kt_sampler_failure failure = {0};
    desk.window = 0;
    pthread_mutex_unlock(&desk.lock);
    bool stopped = samplers[desk.enabled]->stop(&failure);
    kt_samples_write(KT_SAMPLES_STOPPED, NULL, 0);
    pthread_mutex_lock(&desk.lock);
    if (stopped)
        return;
    if (!desk.is_usable[desk.enabled])
        kt_agent_note("the last %s are lost: %s", names[desk.enabled], failure.error.message);
    retire_for(desk.enabled, &failure);
}

/* In some versions of CUPTI this takes all of it down, and the timeline with it. */
static void disable(void)
{
    if (desk.enabled == KT_SAMPLERS)
        return;
    const struct kt_sampler *sampler = samplers[desk.enabled];
    desk.enabled = KT_SAMPLERS;
    pthread_mutex_unlock(&desk.lock);
    if (kt_timeline_is_recording())
        kt_timeline_flush();
    sampler->disable();
    if (kt_timeline_is_recording())
        kt_timeline_renew();
    pthread_mutex_lock(&desk.lock);
}

static bool enable(enum kt_sampler_kind kind, struct kt_sampler_failure *failure)
{
    if (desk.enabled == kind)
        return true;
    disable();
    pthread_mutex_unlock(&desk.lock);
    bool enabled = samplers[kind]->enable(desk.context, failure);
    pthread_mutex_lock(&desk.lock);
    if (enabled)
        desk.enabled = kind;
    return enabled;
}

static bool start(enum kt_sampler_kind kind, struct kt_sampler_failure *failure)
{
    if (desk.windows[kind] == samplers[kind]->most_windows)
        return kt_fail(&failure->error,
                       "ktrace starts their sampler at most %u times; --kernel or --skip spends "
                       "those on other launches",
                       desk.windows[kind]);
    if (!enable(kind, failure))
        return false;
    /* Whoever gave the order may have stopped waiting. */
    if (!desk.is_usable[kind])
        return true;
    pthread_mutex_unlock(&desk.lock);
    bool started = samplers[kind]->start(failure);
    if (started)
        kt_samples_write(KT_SAMPLES_STARTED, NULL, 0);
    pthread_mutex_lock(&desk.lock);
    if (!started)
        return false;
    desk.windows[kind]++;
    desk.window = ++desk.window_count;
    desk.opened = desk.last_used = kt_now();
    return true;
}

static void carry_out(enum order order)
{
    enum kt_sampler_kind kind = desk.ordered;
    struct kt_sampler_failure failure = {0};
    stop();
    if (order == END)
        disable();
    if (order == OPEN && desk.is_usable[kind] && !start(kind, &failure))
        retire_for(kind, &failure);
}

static bool stops_itself(void)
{
    return desk.window && samplers[desk.enabled]->longest_window > 0;
}

static bool is_due_to_stop(void)
{
    double now = kt_now();
    if (now - desk.opened > samplers[desk.enabled]->longest_window)
        return true;
    return !desk.launching && now - desk.last_used > LINGER_SECONDS && is_drained();
}

static struct timespec in_seconds(double seconds)
{
    int64_t ns = kt_wall_ns() + (int64_t)(seconds * 1e9);
    return (struct timespec){.tv_sec = ns / 1000000000, .tv_nsec = ns % 1000000000};
}

static void await_order(void)
{
    while (desk.order == NOTHING) {
        struct timespec soon = in_seconds(POLL_SECONDS);
        if (!stops_itself())
            pthread_cond_wait(&desk.changed, &desk.lock);
        else if (is_due_to_stop())
            stop();
        else
            pthread_cond_timedwait(&desk.changed, &desk.lock, &soon);
    }
}

static void *operate(void *unused)
{
    (void)unused;
    is_operator = true;
    kt_agent_await_start();
    struct kt_error error;
    bool has_context = kt_agent_enter_thread("ktrace-sampler", desk.context->handle, &error);
    pthread_mutex_lock(&desk.lock);
    if (!has_context)
        retire(KT_SAMPLERS, error.message);
    for (enum order order = NOTHING; order != END;) {
        await_order();
        order = desk.order;
        carry_out(order);
        desk.order = NOTHING;
        pthread_cond_broadcast(&desk.changed);
    }
    pthread_mutex_unlock(&desk.lock);
    return NULL;
}

/* An earlier order that is still in hand has been given up on, and so is this one. */
static void give_order(enum order order)
{
    if (desk.order != NOTHING)
        return;
    desk.order = order;
    pthread_cond_broadcast(&desk.changed);
    struct timespec deadline = in_seconds(PATIENCE_SECONDS);
    int failure = 0;
    while (desk.order != NOTHING && !failure)
        failure = pthread_cond_timedwait(&desk.changed, &desk.lock, &deadline);
    if (desk.order != NOTHING)
        retire(KT_SAMPLERS, kt_text_label("CUPTI did not answer in %d s", PATIENCE_SECONDS).text);
}

static uint32_t join(enum kt_sampler_kind kind)
{
    if (!desk.window || desk.enabled != kind)
        return 0;
    desk.launching++;
    return desk.window;
}

/* With more streams than marks, the oldest mark is taken over. */
static void mark_stream(CUstream stream)
{
    unsigned long long id = 0;
    kt_driver.cuStreamGetId(stream, &id);
    struct mark *mark = desk.marks;
    const struct mark *end = desk.marks + KT_MIN(desk.mark_count, MAX_STREAMS);
    while (mark < end && mark->stream != id)
        mark++;
    if (mark == end)
        mark = &desk.marks[desk.mark_count++ % MAX_STREAMS];
    mark->stream = id;
    if (!mark->event && kt_driver.cuEventCreate(&mark->event, CU_EVENT_DISABLE_TIMING))
        mark->event = NULL;
    if (mark->event)
        kt_driver.cuEventRecord(mark->event, stream);
}

bool kt_operator_begin(const struct kt_context *context, struct kt_error *error)
{
    desk.context = context;
    desk.is_usable[KT_SAMPLER_STALLS] = kt_agent.settings.stalls;
    desk.is_usable[KT_SAMPLER_COUNTERS] = kt_agent.settings.counters;
    pthread_t thread;
    if (!kt_agent_spawn(&thread, operate, NULL, error))
        return false;
    pthread_detach(thread);
    return true;
}

bool kt_operator_is_this_thread(void)
{
    return is_operator;
}

bool kt_operator_can_use(enum kt_sampler_kind kind)
{
    pthread_mutex_lock(&desk.lock);
    bool is_usable = desk.is_usable[kind];
    pthread_mutex_unlock(&desk.lock);
    return is_usable;
}

void kt_operator_give_up(const char *reason)
{
    pthread_mutex_lock(&desk.lock);
    retire(KT_SAMPLERS, reason);
    pthread_mutex_unlock(&desk.lock);
}

uint32_t kt_operator_join(enum kt_sampler_kind kind)
{
    pthread_mutex_lock(&desk.lock);
    uint32_t window = join(kind);
    pthread_mutex_unlock(&desk.lock);
    return window;
}

bool kt_operator_leave(uint32_t window, CUstream stream)
{
    pthread_mutex_lock(&desk.lock);
    desk.launching--;
    desk.last_used = kt_now();
    if (stream)
        mark_stream(stream);
    bool is_open = desk.window == window;
    pthread_mutex_unlock(&desk.lock);
    return is_open;
}

bool kt_operator_is_on(void)
{
    pthread_mutex_lock(&desk.lock);
    bool is_on = desk.window != 0;
    pthread_mutex_unlock(&desk.lock);
    return is_on;
}

bool kt_operator_stops_itself(void)
{
    pthread_mutex_lock(&desk.lock);
    bool will_stop = stops_itself();
    pthread_mutex_unlock(&desk.lock);
    return will_stop;
}

bool kt_operator_is_drained(void)
{
    pthread_mutex_lock(&desk.lock);
    bool has_ended = is_drained();
    pthread_mutex_unlock(&desk.lock);
    return has_ended;
}

uint32_t kt_operator_open(enum kt_sampler_kind kind)
{
    pthread_mutex_lock(&desk.lock);
    desk.ordered = kind;
    /* The window is not to close for want of a launch before this thread wakes. */
    desk.launching++;
    give_order(OPEN);
    desk.launching--;
    uint32_t window = join(kind);
    pthread_mutex_unlock(&desk.lock);
    return window;
}

void kt_operator_close(void)
{
    pthread_mutex_lock(&desk.lock);
    give_order(CLOSE);
    pthread_mutex_unlock(&desk.lock);
}

void kt_operator_end(void)
{
    pthread_mutex_lock(&desk.lock);
    give_order(END);
    bool lacked_turn = desk.windows[KT_SAMPLER_COUNTERS] && !desk.windows[KT_SAMPLER_STALLS];
    if (lacked_turn)
        retire(KT_SAMPLER_STALLS, "the program ended before their turn; --stalls alone takes them");
    retire(KT_SAMPLERS, NULL);
    pthread_mutex_unlock(&desk.lock);
}
