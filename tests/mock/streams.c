/* The mock GPU's thread, and its streams and events. */
#include "tests/mock/mock.h"

#include "base/clock.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters,bugprone-reserved-identifier) */

enum {
    MAX_STREAMS = 64
};

struct work {
    struct work *next;
    mock_step *step;
    _Alignas(max_align_t) char data[];
};

struct CUstream_st {
    struct work *first, *last;
    uint64_t added, done;
};

/* A place in a stream. */
struct CUevent_st {
    CUstream stream;
    uint64_t after;
};

static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work, has_done;
    struct CUstream_st streams[MAX_STREAMS]; /* the default one first */
    size_t stream_count, queued;
} gpu = {.lock = PTHREAD_MUTEX_INITIALIZER,
         .has_work = PTHREAD_COND_INITIALIZER,
         .has_done = PTHREAD_COND_INITIALIZER,
         .stream_count = 1};

void mock_fault(const char *reason)
{
    fprintf(stderr, "the mock GPU faulted: %s\n", reason);
    abort();
}

static CUstream resolve(CUstream stream)
{
    if (!stream || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD)
        return gpu.streams;
    return stream;
}

/* Needs the lock, and lets go of it meanwhile. Returns whether the stream got on. */
static bool step_stream(CUstream stream)
{
    struct work *work = stream->first;
    if (!work)
        return false;
    pthread_mutex_unlock(&gpu.lock);
    enum mock_progress progress = work->step(work->data);
    pthread_mutex_lock(&gpu.lock);
    if (progress == MOCK_DONE) {
        stream->first = work->next;
        stream->done++;
        gpu.queued--;
        free(work);
        pthread_cond_broadcast(&gpu.has_done);
    }
    return progress != MOCK_BLOCKED;
}

/* What is blocked may be waiting for the host's memory, which sends no signal. */
static void *run_gpu(void *unused)
{
    pthread_mutex_lock(&gpu.lock);
    for (;;) {
        while (!gpu.queued)
            pthread_cond_wait(&gpu.has_work, &gpu.lock);
        bool has_moved = false;
        for (size_t i = 0; i < gpu.stream_count; i++)
            has_moved |= step_stream(&gpu.streams[i]);
        if (has_moved)
            continue;
        pthread_mutex_unlock(&gpu.lock);
        kt_sleep(200e-6);
        pthread_mutex_lock(&gpu.lock);
    }
    return NULL;
}

static void start_gpu(void)
{
    pthread_t thread;
    if (pthread_create(&thread, NULL, run_gpu, NULL) != 0)
        mock_fault("its thread did not start");
    pthread_detach(thread);
}

CUresult mock_enqueue(CUstream stream, mock_step *step, const void *data, size_t size)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_gpu);
    struct work *work = calloc(1, sizeof *work + size);
    if (!work)
        return CUDA_ERROR_OUT_OF_MEMORY;
    work->step = step;
    memcpy(work->data, data, size);

    stream = resolve(stream);
    pthread_mutex_lock(&gpu.lock);
    if (stream->first)
        stream->last->next = work;
    else
        stream->first = work;
    stream->last = work;
    stream->added++;
    gpu.queued++;
    pthread_cond_signal(&gpu.has_work);
    pthread_mutex_unlock(&gpu.lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    pthread_mutex_lock(&gpu.lock);
    *stream = gpu.stream_count < MAX_STREAMS ? &gpu.streams[gpu.stream_count++] : NULL;
    pthread_mutex_unlock(&gpu.lock);
    return *stream ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuStreamCreateWithPriority(CUstream *stream, unsigned flags, int priority)
{
    return cuStreamCreate(stream, flags);
}

CUresult cuStreamGetId(CUstream stream, unsigned long long *id)
{
    *id = 1 + (unsigned long long)(resolve(stream) - gpu.streams);
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    stream = resolve(stream);
    pthread_mutex_lock(&gpu.lock);
    for (uint64_t added = stream->added; stream->done < added;)
        pthread_cond_wait(&gpu.has_done, &gpu.lock);
    pthread_mutex_unlock(&gpu.lock);
    return CUDA_SUCCESS;
}

CUresult cuStreamQuery(CUstream stream)
{
    stream = resolve(stream);
    pthread_mutex_lock(&gpu.lock);
    bool is_idle = stream->done == stream->added;
    pthread_mutex_unlock(&gpu.lock);
    return is_idle ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuCtxSynchronize(void)
{
    for (size_t i = 0; i < MAX_STREAMS; i++)
        cuStreamSynchronize(&gpu.streams[i]);
    return CUDA_SUCCESS;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    *event = calloc(1, sizeof **event);
    return *event ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuEventDestroy(CUevent event)
{
    free(event);
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    pthread_mutex_lock(&gpu.lock);
    event->stream = resolve(stream);
    event->after = event->stream->added;
    pthread_mutex_unlock(&gpu.lock);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    pthread_mutex_lock(&gpu.lock);
    bool is_reached = !event->stream || event->stream->done >= event->after;
    pthread_mutex_unlock(&gpu.lock);
    return is_reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

static enum mock_progress await_event(void *event)
{
    return cuEventQuery(event) == CUDA_SUCCESS ? MOCK_DONE : MOCK_BLOCKED;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    return mock_enqueue(stream, await_event, event, sizeof *event);
}

/* NOLINTEND(misc-unused-parameters,bugprone-reserved-identifier) */
