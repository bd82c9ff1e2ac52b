/* The mock CUPTI's PM sampling. Its clock is ahead of the timeline's, as a GPU's is. An image holds
 * the number of its samples, and values are worked out from the runs. As in the real one, samples
 * that do not fit an image are dropped, and what evaluates them is destroyed at exit.
 *
 * The calls on the sampler take CUPTI's own structs, and so hold the agent's declarations to those.
 * The header of the calls on metrics is C++; tests/capture/test_metrics.c runs the real ones. */
#include "tests/mock/cupti/mock_cupti.h"

#include "base/clock.h"
#include "capture/agent/sampling/counter_api.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* NOLINTBEGIN(misc-unused-parameters) */

#define CHECK_SIZE(call, type)                                                                     \
    mock_cupti_require((call)->structSize == type##_STRUCT_SIZE, "the size of " #type)

enum {
    AHEAD_NS = 700000
};

struct image {
    size_t count;
};

static struct {
    int64_t start_ns, interval_ns;
    size_t count, image_samples;
} window;

static bool is_destroyed;

static void destroy(void)
{
    is_destroyed = true;
}

static void destroy_at_exit(void)
{
    atexit(destroy);
}

CUptiResult cuptiProfilerInitialize(CUpti_Profiler_Initialize_Params *call)
{
    CHECK_SIZE(call, CUpti_Profiler_Initialize_Params);
    return mock_cupti_is("forbidden") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS;
}

CUptiResult cuptiDeviceGetChipName(CUpti_Device_GetChipName_Params *call)
{
    CHECK_SIZE(call, CUpti_Device_GetChipName_Params);
    call->pChipName = "mock";
    return CUPTI_SUCCESS;
}

CUptiResult
cuptiPmSamplingGetCounterAvailability(CUpti_PmSampling_GetCounterAvailability_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_GetCounterAvailability_Params);
    call->counterAvailabilityImageSize = 1;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingEnable(CUpti_PmSampling_Enable_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_Enable_Params);
    if (mock_cupti_is("busy"))
        return CUPTI_ERROR_HARDWARE_BUSY;
    call->pPmSamplingObject = (CUpti_PmSampling_Object *)&window;
    return mock_cupti_move(MOCK_NO_SAMPLER, MOCK_COUNTERS_ENABLED);
}

CUptiResult cuptiPmSamplingDisable(CUpti_PmSampling_Disable_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_Disable_Params);
    mock_cupti_require(!is_destroyed,
                       "its sampler to be disabled before its own exit handler runs");
    return mock_cupti_move(MOCK_COUNTERS_ENABLED, MOCK_NO_SAMPLER);
}

CUptiResult cuptiPmSamplingSetConfig(CUpti_PmSampling_SetConfig_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_SetConfig_Params);
    mock_cupti_require(call->triggerMode == CUPTI_PM_SAMPLING_TRIGGER_MODE_GPU_TIME_INTERVAL,
                       "a trigger by time");
    window.interval_ns = (int64_t)call->samplingInterval;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataSize(CUpti_PmSampling_GetCounterDataSize_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_GetCounterDataSize_Params);
    window.image_samples = call->maxSamples;
    call->counterDataSize = sizeof(struct image);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingStart(CUpti_PmSampling_Start_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_Start_Params);
    window.start_ns = kt_wall_ns();
    return mock_cupti_move(MOCK_COUNTERS_ENABLED, MOCK_COUNTERS_STARTED);
}

CUptiResult cuptiPmSamplingStop(CUpti_PmSampling_Stop_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_Stop_Params);
    window.count = (size_t)((kt_wall_ns() - window.start_ns) / window.interval_ns);
    /* The last samples may be of a kernel that still runs. */
    mock_await_step();
    return mock_cupti_move(MOCK_COUNTERS_STARTED, MOCK_COUNTERS_ENABLED);
}

CUptiResult
cuptiPmSamplingCounterDataImageInitialize(CUpti_PmSampling_CounterDataImage_Initialize_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_CounterDataImage_Initialize_Params);
    memset(call->pCounterData, 0, call->counterDataSize);
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingDecodeData(CUpti_PmSampling_DecodeData_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_DecodeData_Params);
    struct image *image = (struct image *)call->pCounterDataImage;
    mock_cupti_require(!image->count, "an empty image to decode into");
    image->count = KT_MIN(window.count, window.image_samples);
    window.count = 0;
    call->overflow = mock_cupti_is("lossy");
    call->decodeStopReason = CUPTI_PM_SAMPLING_DECODE_STOP_REASON_END_OF_RECORDS;
    return CUPTI_SUCCESS;
}

CUptiResult cuptiPmSamplingGetCounterDataInfo(CUpti_PmSampling_GetCounterDataInfo_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_GetCounterDataInfo_Params);
    call->numCompletedSamples = ((const struct image *)call->pCounterDataImage)->count;
    return CUPTI_SUCCESS;
}

/* On the timeline's clock. */
static int64_t start_of(size_t sample)
{
    return window.start_ns + (int64_t)sample * window.interval_ns;
}

CUptiResult
cuptiPmSamplingCounterDataGetSampleInfo(CUpti_PmSampling_CounterData_GetSampleInfo_Params *call)
{
    CHECK_SIZE(call, CUpti_PmSampling_CounterData_GetSampleInfo_Params);
    int64_t start_ns = start_of(call->sampleIndex) + AHEAD_NS;
    call->startTimestamp = (uint64_t)start_ns;
    call->endTimestamp = (uint64_t)(start_ns + window.interval_ns);
    return CUPTI_SUCCESS;
}

static double percent_in(const char *kernel, const char *metric)
{
    bool is_gemm = strstr(kernel, "gemm");
    if (strstr(metric, "sm__cycles_active"))
        return 100;
    if (strstr(metric, "tensor"))
        return is_gemm ? 90 : 0;
    if (strstr(metric, "dram__read"))
        return is_gemm ? 20 : 80;
    return 5;
}

#define ON_METRICS(name, type)                                                                     \
    __attribute__((visibility("default"))) CUptiResult name(struct kt_pm_##type *call);            \
    CUptiResult name(struct kt_pm_##type *call)

ON_METRICS(cuptiProfilerHostEvaluateToGpuValues, evaluate)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, destroy_at_exit);
    int64_t start_ns = start_of(call->index);
    memset(call->values, 0, call->metric_count * sizeof *call->values);
    const struct mock_run *run;
    for (size_t index = 0; (run = mock_run_at(index)); index++) {
        int64_t busy_ns =
            KT_MIN(run->end_ns, start_ns + window.interval_ns) - KT_MAX(run->start_ns, start_ns);
        for (size_t i = 0; busy_ns > 0 && i < call->metric_count; i++)
            call->values[i] += percent_in(run->kernel, call->metrics[i]) * (double)busy_ns /
                               (double)window.interval_ns;
    }
    return CUPTI_SUCCESS;
}

/* clang-format off */
#define SUCCEEDS(name, type, effect) ON_METRICS(name, type) { effect; return CUPTI_SUCCESS; }

SUCCEEDS(cuptiProfilerHostInitialize, host, call->host = &window)
SUCCEEDS(cuptiProfilerHostDeinitialize, object, )
SUCCEEDS(cuptiProfilerHostConfigAddMetrics, add_metrics, )
SUCCEEDS(cuptiProfilerHostGetConfigImageSize, config_size, call->config_size = 1)
SUCCEEDS(cuptiProfilerHostGetConfigImage, image, )
SUCCEEDS(cuptiProfilerHostGetNumOfPasses, passes, call->passes = 1)
/* clang-format on */

/* NOLINTEND(misc-unused-parameters) */
