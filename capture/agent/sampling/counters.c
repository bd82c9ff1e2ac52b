/* CUPTI's PM sampling. Samples come faster than they can be decoded, so a window is no longer than
 * the GPU's buffer holds, and is decoded after its stop. */
#include "base/clock.h"
#include "base/text.h"
#include "capture/agent/sampling/counter_reader.h"
#include "capture/agent/sampling/writer.h"
#include "capture/agent/timeline/recording.h"

#define LONGEST_WINDOW 0.05
#define REHEARSAL_SECONDS 100e-6

enum {
    INTERVAL_NS = 4000,
    /* For the GPUs that have no trigger by time. No clock of theirs makes it shorter than that. */
    INTERVAL_CYCLES = 8000,
    LAST_CAPABILITY_BY_CYCLES = 80,
    BUFFER_SIZE = 256 << 20,
    MOST_SAMPLES = 250000,
    CUPTI_13 = 130000
};

static struct kt_pm_api api;

static struct {
    size_t device;
    void *object;
    struct kt_metric_set metrics;
    uint8_t *availability;
    struct kt_counter_reader reader;
    struct kt_sampled_window window;
    size_t samples; /* of all windows */
} sampler = {.reader = {.api = &api, .metrics = &sampler.metrics, .interval_ns = INTERVAL_NS}};

static bool read_availability(struct kt_sampler_failure *failure)
{
    struct kt_pm_availability call = {KT_PM_SIZE(call, image), .device = sampler.device};
    if (!kt_sampler_check(api.cuptiPmSamplingGetCounterAvailability(&call), failure))
        return false;
    call.image = sampler.availability = calloc(call.image_size + 1, 1);
    if (!call.image)
        return kt_fail_memory(&failure->error);
    return kt_sampler_check(api.cuptiPmSamplingGetCounterAvailability(&call), failure);
}

/* This comes before the sampler is enabled, since the GPU then no longer tells what it has. */
static bool choose_metrics(struct kt_sampler_failure *failure)
{
    struct kt_pm_initialize starting = {.size = sizeof starting};
    if (!kt_sampler_check(api.cuptiProfilerInitialize(&starting), failure))
        return false;
    struct kt_pm_chip chip = {KT_PM_SIZE(chip, name), .device = sampler.device};
    if (!kt_sampler_check(api.cuptiDeviceGetChipName(&chip), failure))
        return false;
    if (!read_availability(failure))
        return false;
    CUptiResult result =
        kt_metric_set_choose(&sampler.metrics, &api, chip.name, sampler.availability);
    if (!kt_sampler_check(result, failure))
        return false;
    return kt_counter_reader_begin(&sampler.reader, chip.name, sampler.availability, failure);
}

static bool configure(CUdevice device, struct kt_sampler_failure *failure)
{
    struct kt_pm_configure call = {
        .size = KT_PM_SIZE(call, when_full),
        .sampler = sampler.object,
        .config_size = sampler.metrics.config_size,
        .config = sampler.metrics.config,
        .buffer_size = BUFFER_SIZE,
        .interval = INTERVAL_NS,
        .trigger = KT_PM_BY_TIME,
    };
    /* The first versions end before that field. */
    if (kt_sampler_cupti_version() < CUPTI_13)
        call.size = KT_PM_SIZE(call, trigger);
    if (kt_driver_capability(device) <= LAST_CAPABILITY_BY_CYCLES) {
        call.interval = INTERVAL_CYCLES;
        call.trigger = KT_PM_BY_CYCLES;
    }
    return kt_sampler_check(api.cuptiPmSamplingSetConfig(&call), failure);
}

static CUptiResult call_on_sampler(CUptiResult (*function)(struct kt_pm_object *))
{
    struct kt_pm_object call = {KT_PM_SIZE(call, object), .object = sampler.object};
    return function(&call);
}

static bool start(struct kt_sampler_failure *failure)
{
    if (sampler.samples >= MOST_SAMPLES)
        return kt_fail(&failure->error,
                       "ktrace takes about %s samples; --kernel or --skip spends "
                       "them on other launches",
                       kt_text_count(MOST_SAMPLES).text);
    sampler.window =
        (struct kt_sampled_window){.ordinal = (uint32_t)sampler.device, .asked_ns = kt_wall_ns()};
    CUptiResult result = call_on_sampler(api.cuptiPmSamplingStart);
    sampler.window.started_ns = kt_wall_ns();
    return kt_sampler_check(result, failure);
}

/* Appends the window's samples. */
static bool stop_and_read(struct kt_buffer *samples, struct kt_sampler_failure *failure)
{
    if (!kt_sampler_check(call_on_sampler(api.cuptiPmSamplingStop), failure))
        return false;
    int64_t window_ns = kt_wall_ns() - sampler.window.asked_ns;
    bool has_lost_samples = false;
    bool is_read = kt_counter_reader_read(&sampler.reader, sampler.object, window_ns, samples,
                                          &has_lost_samples, failure);
    sampler.window.has_lost_samples = has_lost_samples || !is_read;
    return is_read;
}

static bool stop(struct kt_sampler_failure *failure)
{
    struct kt_buffer record = {0};
    kt_buffer_append(&record, &sampler.window, sizeof sampler.window);
    bool is_read = stop_and_read(&record, failure);
    if (!record.failed) {
        memcpy(record.bytes, &sampler.window, sizeof sampler.window);
        kt_samples_write(KT_SAMPLES_COUNTERS, record.bytes, record.size);
        sampler.samples += record.size / sizeof(struct kt_counter_sample);
    }
    kt_buffer_free(&record);
    return is_read;
}

/* CUPTI makes objects as it first reads samples, and destroys them at exit. The agent's exit
 * handler runs before that only if it is registered after them, which this makes possible. */
static bool rehearse(struct kt_sampler_failure *failure)
{
    if (!start(failure))
        return false;
    kt_sleep(REHEARSAL_SECONDS);
    struct kt_buffer samples = {0};
    bool is_read = stop_and_read(&samples, failure);
    kt_buffer_free(&samples);
    return is_read;
}

/* The metrics are kept for the sampler's next turn. */
static void disable(void)
{
    call_on_sampler(api.cuptiPmSamplingDisable);
    sampler.object = NULL;
    kt_counter_reader_rest(&sampler.reader);
}

static bool enable(const struct kt_context *context, struct kt_sampler_failure *failure)
{
    static const char *const names[] = {KT_PM_CALLS(KT_PM_NAME) NULL};
    if (!kt_sampler_bind(names, &api, "12.6", failure))
        return false;
    if (!kt_timeline_is_recording())
        return kt_fail(&failure->error, "there is no timeline to tell which kernels they are of");
    sampler.device = (size_t)context->device;
    if (!sampler.metrics.count && !choose_metrics(failure))
        return false;
    struct kt_pm_enable call = {KT_PM_SIZE(call, sampler), .device = sampler.device};
    if (!kt_sampler_check(api.cuptiPmSamplingEnable(&call), failure))
        return false;
    sampler.object = call.sampler;
    if (configure(context->device, failure) && rehearse(failure))
        return true;
    disable();
    return false;
}

const struct kt_sampler kt_counter_sampler = {enable, start, stop, disable, LONGEST_WINDOW, 1024};
