#include "capture/agent/timeline.h"

#include "capture/agent/agent.h"
#include "capture/agent/control.h"

#if __has_include(<cupti.h>)

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"
#include "base/text.h"
#include "base/toolkit.h"
#include "capture/agent/timeline_file.h"
#include "model/trace.h"

#include <cupti.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

/* CUPTI hands a buffer over only when it is full, so its size bounds what a crash loses. */
enum {
    BUFFER_SIZE = 256 << 10
};

/* clang-format off */
#define CUPTI_CALLS(CALL) \
    CALL(cuptiActivityDisable) \
    CALL(cuptiActivityEnable) \
    CALL(cuptiActivityFlushAll) \
    CALL(cuptiActivityGetNextRecord) \
    CALL(cuptiActivityGetNumDroppedRecords) \
    CALL(cuptiActivityRegisterCallbacks) \
    CALL(cuptiGetResultString) \
    CALL(cuptiGetStreamIdEx) \
    CALL(cuptiSubscribe) \
    CALL(cuptiUnsubscribe)
/* clang-format on */

static struct {
    CUPTI_CALLS(KT_API_FIELD)
} cupti;

static struct {
    atomic_int owner; /* the pid, while recording; a forked child has another */
    atomic_int buffers_out;
    atomic_bool released;
    pthread_mutex_t lock; /* over the rest */
    int file;
    struct kt_map own_streams;
    size_t dropped;
} timeline = {.lock = PTHREAD_MUTEX_INITIALIZER, .file = -1};

static const CUpti_ActivityKind kinds[] = {CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                           CUPTI_ACTIVITY_KIND_MEMCPY, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                           CUPTI_ACTIVITY_KIND_MEMSET, CUPTI_ACTIVITY_KIND_MARKER};

static void add(struct kt_buffer *out, struct kt_timeline_record record, const char *name)
{
    if (record.kind < KT_TIMELINE_NVTX &&
        kt_map_get(&timeline.own_streams, record.track) != KT_NONE)
        return;
    name = name ? name : "";
    record.name_size = (uint32_t)strlen(name) + 1;
    kt_buffer_append(out, &record, sizeof record);
    kt_buffer_append(out, name, record.name_size);
}

static const char *copy_name(unsigned kind)
{
    static const char *const routes[] = {"memcpy",      "memcpy HtoD", "memcpy DtoH", "memcpy HtoA",
                                         "memcpy AtoH", "memcpy AtoA", "memcpy AtoD", "memcpy DtoA",
                                         "memcpy DtoD", "memcpy HtoH", "memcpy PtoP"};
    return routes[kind < KT_COUNT(routes) ? kind : 0];
}

static void add_marker(struct kt_buffer *out, const CUpti_ActivityMarker2 *marker)
{
    bool ends = marker->flags & CUPTI_ACTIVITY_FLAG_MARKER_END,
         starts = marker->flags & CUPTI_ACTIVITY_FLAG_MARKER_START;
    add(out,
        (struct kt_timeline_record){.kind = ends ? KT_TIMELINE_NVTX_END : KT_TIMELINE_NVTX,
                                    .track = marker->objectId.pt.threadId,
                                    .start_ns = (int64_t)marker->timestamp,
                                    .end_ns = starts ? 0 : (int64_t)marker->timestamp,
                                    .id = marker->id},
        ends ? "" : marker->name);
}

#define ON_STREAM(activity, ...)                                                                   \
    (struct kt_timeline_record)                                                                    \
    {                                                                                              \
        .device = (activity)->deviceId, .track = (activity)->streamId,                             \
        .start_ns = (int64_t)(activity)->start, .end_ns = (int64_t)(activity)->end, __VA_ARGS__    \
    }

/* To the user, a twin is its kernel. */
static void add_kernel(struct kt_buffer *out, const CUpti_ActivityKernel9 *kernel)
{
    char *name = NULL;
    if (kernel->name && kt_text_ends_with(kernel->name, KT_TWIN_SUFFIX))
        name = strndup(kernel->name, strlen(kernel->name) - strlen(KT_TWIN_SUFFIX));
    add(out, ON_STREAM(kernel, .kind = KT_TIMELINE_KERNEL, .id = (uint64_t)kernel->gridId),
        name ? name : kernel->name);
    free(name);
}

/* Later versions of these records only add fields at the end. */
static void add_activity(struct kt_buffer *out, const CUpti_Activity *activity)
{
    const CUpti_ActivityMemcpy5 *copy = (const void *)activity;
    const CUpti_ActivityMemcpyPtoP4 *peer = (const void *)activity;
    const CUpti_ActivityMemset4 *set = (const void *)activity;
    if (activity->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        add_kernel(out, (const void *)activity);
    else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY)
        add(out, ON_STREAM(copy, .kind = KT_TIMELINE_MEMCPY, .bytes = copy->bytes),
            copy_name(copy->copyKind));
    else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMCPY2)
        add(out, ON_STREAM(peer, .kind = KT_TIMELINE_MEMCPY, .bytes = peer->bytes),
            copy_name(peer->copyKind));
    else if (activity->kind == CUPTI_ACTIVITY_KIND_MEMSET)
        add(out, ON_STREAM(set, .kind = KT_TIMELINE_MEMSET, .bytes = set->bytes), "memset");
    else if (activity->kind == CUPTI_ACTIVITY_KIND_MARKER)
        add_marker(out, (const void *)activity);
}

/* After a failure nothing more is written, not even the end, which tells the launcher. */
static void save(struct kt_buffer *out)
{
    if (timeline.file >= 0 &&
        (out->failed || write(timeline.file, out->bytes, out->size) != (ssize_t)out->size)) {
        close(timeline.file);
        timeline.file = -1;
    }
    kt_buffer_free(out);
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
    timeline.buffers_out += *buffer != NULL;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t used)
{
    struct kt_buffer out = {0};
    size_t dropped = 0;
    int saved = errno;
    (void)size;
    cupti.cuptiActivityGetNumDroppedRecords(context, stream, &dropped);
    pthread_mutex_lock(&timeline.lock);
    for (CUpti_Activity *activity = NULL;
         used && cupti.cuptiActivityGetNextRecord(buffer, used, &activity) == CUPTI_SUCCESS;)
        add_activity(&out, activity);
    timeline.dropped += dropped;
    save(&out);
    pthread_mutex_unlock(&timeline.lock);
    free(buffer);
    timeline.buffers_out--;
    errno = saved;
}

static void *open_cupti(void)
{
    return kt_toolkit_open_any("libcupti");
}

static bool load_cupti(struct kt_error *error)
{
    void *library = open_cupti();
    if (!library)
        return kt_fail(error, "libcupti.so was not found; set CUDA_HOME to the toolkit");
    static const char *const names[] = {CUPTI_CALLS(KT_API_NAME) NULL};
    const char *missing = kt_api_bind(library, names, &cupti);
    if (missing)
        return kt_fail(error, "CUPTI lacks %s", missing);
    return true;
}

static bool check(CUptiResult result, struct kt_error *error)
{
    const char *words = NULL;
    if (result == CUPTI_SUCCESS)
        return true;
    if (result == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED)
        return kt_fail(error,
                       "another tool holds CUPTI, such as torch.profiler, Nsight or cuda-gdb");
    cupti.cuptiGetResultString(result, &words);
    return kt_fail(error, "CUPTI reports %s", words ? words : "an unknown error");
}

static void CUPTIAPI ignore_callback(void *self, CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                     const void *data)
{
    (void)self, (void)domain, (void)id, (void)data;
}

/* Tools claim CUPTI by subscribing. The claim is not kept, so the program's own profiler works. */
static CUptiResult try_claim(void)
{
    CUpti_SubscriberHandle claim;
    CUptiResult result = cupti.cuptiSubscribe(&claim, ignore_callback, NULL);
    return result == CUPTI_SUCCESS ? cupti.cuptiUnsubscribe(claim) : result;
}

static bool is_claimed(void)
{
    return try_claim() == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED;
}

static void finish(void)
{
    if (atomic_exchange(&timeline.owner, 0) != getpid())
        return;
    bool taken = is_claimed(); /* by a tool that was not seen coming */
    for (size_t i = 0; !taken && timeline.released && i < KT_COUNT(kinds); i++)
        cupti.cuptiActivityDisable(kinds[i]);
    if (!taken)
        cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED);
    if (taken || timeline.released || timeline.buffers_out > 0)
        kt_agent_note("the timeline is cut short: another tool, such as torch.profiler, took CUPTI "
                      "during the run");
    struct kt_buffer out = {0};
    pthread_mutex_lock(&timeline.lock);
    if (timeline.dropped)
        kt_agent_note("the timeline lacks %s records that CUPTI dropped",
                      kt_text_count(timeline.dropped).text);
    add(&out, (struct kt_timeline_record){.kind = KT_TIMELINE_END}, "");
    save(&out);
    close(timeline.file);
    timeline.file = -1;
    pthread_mutex_unlock(&timeline.lock);
}

static bool begin(struct kt_error *error)
{
    if (timeline.released)
        return check(CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED, error);
    if (!load_cupti(error) || !check(try_claim(), error))
        return false;
    char *path = kt_text_format(KT_TIMELINE_FILE, kt_agent.directory, (int)getpid());
    timeline.file = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    free(path);
    if (timeline.file < 0)
        return kt_fail_errno(error, "cannot write to %s", kt_agent.directory);
    bool begun = check(cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer), error);
    for (size_t i = 0; begun && i < KT_COUNT(kinds); i++)
        begun = check(cupti.cuptiActivityEnable(kinds[i]), error);
    timeline.owner = getpid();
    atexit(finish);
    return begun;
}

void kt_timeline_start(void)
{
    struct kt_error error;
    if (kt_agent.settings.timeline && !begin(&error))
        kt_agent_note("there is no timeline: %s", error.message);
}

void kt_timeline_ignore_stream(CUstream stream)
{
    CUcontext context;
    uint32_t id;
    if (!timeline.owner || kt_driver.cuCtxGetCurrent(&context) != CUDA_SUCCESS ||
        cupti.cuptiGetStreamIdEx(context, stream, 0, &id) != CUPTI_SUCCESS)
        return;
    pthread_mutex_lock(&timeline.lock);
    kt_map_set(&timeline.own_streams, id, 0);
    pthread_mutex_unlock(&timeline.lock);
}

static void flush(void)
{
    if (timeline.owner && !is_claimed())
        cupti.cuptiActivityFlushAll(0);
}

void ktrace_agent_release_cupti(void)
{
    timeline.released = true;
    finish();
}

/* NVTX calls this in the library that NVTX_INJECTION64_PATH names. Only the process can tell which
 * CUPTI it uses, so the launcher names the agent. */
__attribute__((visibility("default"))) int InitializeInjectionNvtx2(void *tables);
int InitializeInjectionNvtx2(void *tables)
{
    void *library = open_cupti();
    int (*initialise)(void *) = library ? (int (*)(void *))dlsym(library, __func__) : NULL;
    return initialise ? initialise(tables) : 0;
}

#else

void kt_timeline_start(void)
{
    if (kt_agent.settings.timeline)
        kt_agent_note("there is no timeline: ktrace was built without CUPTI's headers");
}

void kt_timeline_ignore_stream(CUstream stream)
{
    (void)stream;
}

static void flush(void)
{
}

void ktrace_agent_release_cupti(void)
{
}

#endif

static void *start_in_context(struct kt_context *context, struct kt_error *error)
{
    (void)error;
    return context;
}

static void finish_in_context(void *context, const char *incomplete)
{
    (void)context, (void)incomplete;
    flush();
}

const struct kt_collector kt_timeline_collector = {start_in_context, finish_in_context};
