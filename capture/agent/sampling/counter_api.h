/* The part of CUPTI's interfaces for PM sampling and for metrics that the agent uses. CUDA 12.6
 * brought them. They are declared here since earlier toolkits lack their headers, and one of those
 * compiles only as C++. tests/mock/cupti/counters.c says how they are held to the real ones.
 *
 * Each call takes one struct, whose `size` reaches to the end of its last field. */
#pragma once

#include "capture/agent/sampling/cupti.h"

#define KT_PM_CALL(name, ...)                                                                      \
    struct kt_pm_##name {                                                                          \
        size_t size;                                                                               \
        void *reserved;                                                                            \
        __VA_ARGS__                                                                                \
    }
#define KT_PM_SIZE(call, last) (offsetof(__typeof__(call), last) + sizeof(call).last)

enum {
    KT_PM_FOR_SAMPLING = 1, /* a profiler's type */
    KT_PM_BY_CYCLES = 0,    /* triggers */
    KT_PM_BY_TIME = 1
};

/* clang-format off */
KT_PM_CALL(initialize, );
KT_PM_CALL(chip, size_t device; const char *name;);
KT_PM_CALL(availability, size_t device; size_t image_size; uint8_t *image;);
KT_PM_CALL(enable, size_t device; void *sampler;);
KT_PM_CALL(object, void *object;);
KT_PM_CALL(configure, void *sampler; size_t config_size; const uint8_t *config; size_t buffer_size;
           uint64_t interval; int trigger; int when_full;);
KT_PM_CALL(image_size, void *sampler; const char **metrics; size_t metric_count;
           uint32_t most_samples; size_t image_size;);
KT_PM_CALL(image, void *object; size_t image_size; uint8_t *image;);
KT_PM_CALL(decode, void *sampler; uint8_t *image; size_t image_size; int stop_reason;
           uint8_t overflow;);
KT_PM_CALL(image_info, const uint8_t *image; size_t image_size; size_t total, populated, completed;);
KT_PM_CALL(sample_info, void *sampler; const uint8_t *image; size_t image_size; size_t index;
           uint64_t start_ns, end_ns;);
KT_PM_CALL(host, int type; const char *chip; const uint8_t *availability; void *host;);
KT_PM_CALL(add_metrics, void *host; const char **metrics; size_t metric_count;);
KT_PM_CALL(config_size, void *host; size_t config_size;);
KT_PM_CALL(passes, size_t config_size; uint8_t *config; size_t passes;);
KT_PM_CALL(evaluate, void *host; const uint8_t *image; size_t image_size; size_t index;
           const char **metrics; size_t metric_count; double *values;);

#define KT_PM_CALLS(CALL) \
    CALL(cuptiProfilerInitialize, initialize) \
    CALL(cuptiDeviceGetChipName, chip) \
    CALL(cuptiPmSamplingGetCounterAvailability, availability) \
    CALL(cuptiPmSamplingEnable, enable) \
    CALL(cuptiPmSamplingDisable, object) \
    CALL(cuptiPmSamplingStart, object) \
    CALL(cuptiPmSamplingStop, object) \
    CALL(cuptiPmSamplingSetConfig, configure) \
    CALL(cuptiPmSamplingGetCounterDataSize, image_size) \
    CALL(cuptiPmSamplingCounterDataImageInitialize, image) \
    CALL(cuptiPmSamplingDecodeData, decode) \
    CALL(cuptiPmSamplingGetCounterDataInfo, image_info) \
    CALL(cuptiPmSamplingCounterDataGetSampleInfo, sample_info) \
    CALL(cuptiProfilerHostInitialize, host) \
    CALL(cuptiProfilerHostDeinitialize, object) \
    CALL(cuptiProfilerHostConfigAddMetrics, add_metrics) \
    CALL(cuptiProfilerHostGetConfigImageSize, config_size) \
    CALL(cuptiProfilerHostGetConfigImage, image) \
    CALL(cuptiProfilerHostGetNumOfPasses, passes) \
    CALL(cuptiProfilerHostEvaluateToGpuValues, evaluate)
/* clang-format on */

/* NOLINTNEXTLINE(bugprone-macro-parentheses): `name` is declared here */
#define KT_PM_FIELD(name, type) CUptiResult (*name)(struct kt_pm_##type *);
#define KT_PM_NAME(name, type) #name,

struct kt_pm_api {
    KT_PM_CALLS(KT_PM_FIELD)
};
