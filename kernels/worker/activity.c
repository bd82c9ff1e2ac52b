#include "kernels/worker/activity.h"

#if __has_include(<cupti.h>)

#include "base/toolkit.h"
#include "capture/cuda/driver.h"

#include <cupti.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define CUPTI_CALLS(CALL) \
    CALL(cuptiActivityDisable) CALL(cuptiActivityEnable) CALL(cuptiActivityFlushAll) \
    CALL(cuptiActivityGetNextRecord) CALL(cuptiActivityRegisterCallbacks) CALL(cuptiGetResultString)
/* clang-format on */

enum {
    BUFFER_SIZE = 1 << 20
};

static struct {
    CUPTI_CALLS(KT_API_FIELD)
} cupti;

/* CUPTI's callbacks take no context. */
static struct {
    const char *symbol;
    double *durations;
    size_t wanted, count;
} collection;

static bool check(CUptiResult result, struct kt_error *error)
{
    const char *words = "unknown error";
    if (result == CUPTI_SUCCESS)
        return true;
    cupti.cuptiGetResultString(result, &words);
    return kt_fail(error, "CUPTI: %s; try --backend event", words);
}

static void CUPTIAPI lend_buffer(uint8_t **buffer, size_t *size, size_t *most_records)
{
    *buffer = malloc(BUFFER_SIZE);
    *size = *buffer ? BUFFER_SIZE : 0;
    *most_records = 0;
}

static void take_record(const CUpti_Activity *record)
{
    if (record->kind != CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL)
        return;
    if (collection.count >= collection.wanted)
        return;
    /* Later versions of the record begin with the same fields. */
    const CUpti_ActivityKernel9 *kernel = (const CUpti_ActivityKernel9 *)record;
    bool is_timed = kernel->start && kernel->end >= kernel->start;
    bool is_ours = kernel->name && strcmp(kernel->name, collection.symbol) == 0;
    if (is_timed && is_ours)
        collection.durations[collection.count++] = (double)(kernel->end - kernel->start) / 1e6;
}

static void CUPTIAPI take_buffer(CUcontext context, uint32_t stream, uint8_t *buffer, size_t size,
                                 size_t filled)
{
    (void)context;
    (void)stream;
    (void)size;
    CUpti_Activity *record = NULL;
    while (cupti.cuptiActivityGetNextRecord(buffer, filled, &record) == CUPTI_SUCCESS)
        take_record(record);
    free(buffer);
}

bool kt_activity_load(struct kt_error *error)
{
    static const char *const names[] = {CUPTI_CALLS(KT_API_NAME) NULL};
    static bool loaded;
    if (loaded)
        return true;
    void *library = kt_toolkit_open_any("libcupti");
    if (!library)
        return kt_fail(error,
                       "CUPTI (libcupti.so) did not load; set CUDA_HOME, or use --backend event");
    const char *missing = kt_api_bind(library, names, &cupti);
    if (missing)
        return kt_fail(error,
                       "CUPTI lacks %s; it is older than the toolkit that ktrace was built with",
                       missing);
    loaded = check(cupti.cuptiActivityRegisterCallbacks(lend_buffer, take_buffer), error);
    return loaded;
}

bool kt_activity_begin(const char *symbol, double *durations, size_t count, struct kt_error *error)
{
    collection.symbol = symbol;
    collection.durations = durations;
    collection.wanted = count;
    collection.count = 0;
    return check(cupti.cuptiActivityEnable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), error);
}

static bool finish_collection(struct kt_error *error)
{
    if (!check(cupti.cuptiActivityFlushAll(CUPTI_ACTIVITY_FLAG_FLUSH_FORCED), error))
        return false;
    if (!check(cupti.cuptiActivityDisable(CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL), error))
        return false;
    if (collection.count != collection.wanted)
        return kt_fail(error, "CUPTI reported %zu of %zu launches; try --backend event",
                       collection.count, collection.wanted);
    return true;
}

bool kt_activity_end(struct kt_error *error)
{
    bool ended = finish_collection(error);
    collection.wanted = 0; /* a late record must not reach the caller's array */
    return ended;
}

#else

bool kt_activity_load(struct kt_error *error)
{
    return kt_fail(error, "ktrace was built without cupti.h; use --backend event");
}

bool kt_activity_begin(const char *symbol, double *durations, size_t count, struct kt_error *error)
{
    (void)symbol;
    (void)durations;
    (void)count;
    return kt_activity_load(error);
}

bool kt_activity_end(struct kt_error *error)
{
    return kt_activity_load(error);
}

#endif
