#include "capture/agent/streams.h"

#include "base/array.h"
#include "base/clock.h"
#include "capture/agent/context.h"
#include "capture/agent/launch.h"

#define POLL_SECONDS 100e-6

enum {
    MAX_STREAMS = 256 /* further ones are not waited for */
};

static struct {
    pthread_mutex_t lock;
    CUstream streams[MAX_STREAMS];
    size_t count;
    unsigned generation; /* of handles; the end of a context takes its streams along */
} used = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void take_lock(void)
{
    pthread_mutex_lock(&used.lock);
    if (used.generation != kt_handle_generation)
        used.count = 0;
    used.generation = kt_handle_generation;
}

/* Needs the lock. Returns the count if it is not there. */
static size_t find(CUstream stream)
{
    size_t at = 0;
    while (at < used.count && used.streams[at] != stream)
        at++;
    return at;
}

void kt_streams_note(CUstream stream)
{
    const struct kt_agent_settings *settings = &kt_agent.settings;
    if (!kt_agent.active || !(settings->also_counts || settings->stalls || settings->counters))
        return;
    take_lock();
    if (find(stream) == used.count && used.count < MAX_STREAMS)
        used.streams[used.count++] = stream;
    pthread_mutex_unlock(&used.lock);
}

bool kt_streams_forget(CUstream stream)
{
    if (!kt_agent.active)
        return true;
    take_lock();
    size_t at = find(stream);
    if (at < used.count)
        used.streams[at] = used.streams[--used.count];
    pthread_mutex_unlock(&used.lock);
    return true;
}

/* Records an event behind the work of each other stream, and returns how many. To ask the streams
 * themselves again and again could spoil a capture that another thread begins meanwhile. */
static size_t mark_streams(CUstream own, CUevent *events)
{
    CUcontext context = NULL;
    kt_driver.cuCtxGetCurrent(&context);
    size_t count = 0;
    take_lock();
    for (size_t i = 0; i < used.count; i++) {
        CUstream stream = used.streams[i];
        if (stream == own || kt_stream_is_captured(stream) || kt_context_of(stream) != context)
            continue;
        if (kt_driver.cuEventCreate(&events[count], CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS)
            kt_driver.cuEventRecord(events[count++], stream);
    }
    pthread_mutex_unlock(&used.lock);
    return count;
}

static bool await_event(CUevent event, double deadline)
{
    while (kt_driver.cuEventQuery(event) == CUDA_ERROR_NOT_READY) {
        if (kt_now() > deadline)
            return false;
        kt_sleep(POLL_SECONDS);
    }
    return true;
}

bool kt_streams_await_others(CUstream own, double seconds)
{
    CUevent events[MAX_STREAMS];
    size_t count = mark_streams(own, events);
    double deadline = kt_now() + seconds;
    bool have_ended = true;
    for (size_t i = 0; i < count; i++) {
        have_ended &= await_event(events[i], deadline);
        kt_driver.cuEventDestroy(events[i]);
    }
    return have_ended;
}
