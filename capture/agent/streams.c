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
    if (!kt_agent.active)
        return;
    /* That handle names another stream in each thread. The legacy stream waits for them all. */
    if (stream == CU_STREAM_PER_THREAD)
        stream = CU_STREAM_LEGACY;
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

bool kt_streams_before_capture(void)
{
    if (!kt_agent.active)
        return false;
    take_lock();
    return true;
}

void kt_streams_after_capture(bool is_locked)
{
    if (is_locked)
        pthread_mutex_unlock(&used.lock);
}

/* Where the streams' work ended when the wait began. */
struct marks {
    CUevent events[MAX_STREAMS];
    size_t count;
    bool is_legacy_busy; /* as far as is known */
};

/* Each stream gets an event, so that later work is not waited for. One in the legacy stream would
 * make all later work wait for all earlier work, which is the very deadlock that is to be avoided.
 */
static void mark_streams(struct marks *marks)
{
    CUcontext context = NULL;
    kt_driver.cuCtxGetCurrent(&context);
    take_lock();
    for (size_t i = 0; i < used.count; i++) {
        CUstream stream = used.streams[i];
        CUevent *event = &marks->events[marks->count];
        if (kt_stream_is_captured(stream) || kt_context_of(stream) != context)
            continue;
        if (stream == CU_STREAM_LEGACY) {
            marks->is_legacy_busy = true;
        } else if (kt_driver.cuEventCreate(event, CU_EVENT_DISABLE_TIMING) == CUDA_SUCCESS) {
            kt_driver.cuEventRecord(*event, stream);
            marks->count++;
        }
    }
    pthread_mutex_unlock(&used.lock);
}

static bool have_passed(struct marks *marks)
{
    for (size_t i = 0; i < marks->count; i++)
        if (kt_driver.cuEventQuery(marks->events[i]) == CUDA_ERROR_NOT_READY)
            return false;
    take_lock();
    if (marks->is_legacy_busy && !kt_stream_is_captured(CU_STREAM_LEGACY))
        marks->is_legacy_busy = kt_driver.cuStreamQuery(CU_STREAM_LEGACY) == CUDA_ERROR_NOT_READY;
    pthread_mutex_unlock(&used.lock);
    return !marks->is_legacy_busy;
}

bool kt_streams_await(double seconds)
{
    struct marks marks = {0};
    mark_streams(&marks);
    double deadline = kt_now() + seconds;
    bool have_ended;
    while (!(have_ended = have_passed(&marks)) && kt_now() < deadline)
        kt_sleep(POLL_SECONDS);
    for (size_t i = 0; i < marks.count; i++)
        kt_driver.cuEventDestroy(marks.events[i]);
    return have_ended;
}
