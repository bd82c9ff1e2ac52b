/* CUPTI decodes the GPU's whole buffer into an *image* at once, and drops without a word what does
 * not fit. So the image is sized for each window. To evaluate a sample takes far longer than the
 * sample lasted, and is spread over threads. */
#include "capture/agent/sampling/counter_reader.h"

#include "base/array.h"
#include "base/pool.h"

#include <math.h>

enum {
    SPARE_SAMPLES = 64,
    MOST_SAMPLES = 1 << 15, /* of some 16 KB each in the image */
    LONGEST_SAMPLE_INTERVALS = 100,
    JOB_SAMPLES = 64
};

struct evaluation {
    const struct kt_counter_reader *reader;
    struct kt_counter_sample *samples; /* one that could not be read ends at 0 */
    size_t count;
};

bool kt_counter_reader_begin(struct kt_counter_reader *reader, const char *chip,
                             const uint8_t *availability, struct kt_sampler_failure *failure)
{
    size_t threads = kt_pool_threads(KT_COUNTER_READER_THREADS, 1);
    while (reader->host_count < threads) {
        struct kt_pm_host call = {KT_PM_SIZE(call, host), .type = KT_PM_FOR_SAMPLING, .chip = chip,
                                  .availability = availability};
        if (!kt_sampler_check(reader->api->cuptiProfilerHostInitialize(&call), failure))
            return false;
        reader->hosts[reader->host_count++] = call.host;
    }
    return true;
}

void kt_counter_reader_rest(struct kt_counter_reader *reader)
{
    free(reader->image);
    reader->image = NULL;
    reader->image_room = 0;
}

static bool make_image(struct kt_counter_reader *reader, void *sampler, size_t most_samples,
                       struct kt_sampler_failure *failure)
{
    struct kt_pm_image_size sizing = {
        .size = KT_PM_SIZE(sizing, image_size),
        .sampler = sampler,
        .metrics = (const char **)reader->metrics->names,
        .metric_count = reader->metrics->count,
        .most_samples = (uint32_t)most_samples,
    };
    if (!kt_sampler_check(reader->api->cuptiPmSamplingGetCounterDataSize(&sizing), failure))
        return false;
    reader->image_size = sizing.image_size;
    if (reader->image_size >= reader->image_room) {
        kt_counter_reader_rest(reader);
        reader->image = calloc(reader->image_size + 1, 1);
        if (!reader->image)
            return kt_fail_memory(&failure->error);
        reader->image_room = reader->image_size + 1;
    }
    struct kt_pm_image clearing = {KT_PM_SIZE(clearing, image), .object = sampler,
                                   .image_size = reader->image_size, .image = reader->image};
    return kt_sampler_check(reader->api->cuptiPmSamplingCounterDataImageInitialize(&clearing),
                            failure);
}

static bool decode(const struct kt_counter_reader *reader, void *sampler, size_t *count,
                   bool *has_lost_samples, struct kt_sampler_failure *failure)
{
    struct kt_pm_decode call = {KT_PM_SIZE(call, overflow), .sampler = sampler,
                                .image = reader->image, .image_size = reader->image_size};
    CUptiResult result = reader->api->cuptiPmSamplingDecodeData(&call);
    if (call.overflow || result == CUPTI_ERROR_OUT_OF_MEMORY)
        *has_lost_samples = true;
    if (result != CUPTI_ERROR_OUT_OF_MEMORY && !kt_sampler_check(result, failure))
        return false;
    struct kt_pm_image_info info = {KT_PM_SIZE(info, completed), .image = reader->image,
                                    .image_size = reader->image_size};
    if (!kt_sampler_check(reader->api->cuptiPmSamplingGetCounterDataInfo(&info), failure))
        return false;
    *count = info.completed;
    return true;
}

static void read_times(const struct kt_counter_reader *reader, void *sampler, size_t index,
                       struct kt_counter_sample *sample)
{
    struct kt_pm_sample_info call = {KT_PM_SIZE(call, end_ns), .sampler = sampler,
                                     .image = reader->image, .image_size = reader->image_size,
                                     .index = index};
    if (reader->api->cuptiPmSamplingCounterDataGetSampleInfo(&call) != CUPTI_SUCCESS)
        return;
    int64_t length_ns = (int64_t)(call.end_ns - call.start_ns);
    if (length_ns <= 0 || length_ns > LONGEST_SAMPLE_INTERVALS * reader->interval_ns)
        return;
    sample->start_ns = (int64_t)call.start_ns;
    sample->end_ns = (int64_t)call.end_ns;
}

static bool read_values(const struct kt_counter_reader *reader, void *host, size_t index,
                        struct kt_counter_sample *sample)
{
    const struct kt_metric_set *metrics = reader->metrics;
    double values[KT_METRICS];
    struct kt_pm_evaluate call = {
        .size = KT_PM_SIZE(call, values),
        .host = host,
        .image = reader->image,
        .image_size = reader->image_size,
        .index = index,
        .metrics = (const char **)metrics->names,
        .metric_count = metrics->count,
        .values = values,
    };
    if (reader->api->cuptiProfilerHostEvaluateToGpuValues(&call) != CUPTI_SUCCESS)
        return false;
    for (enum kt_metric metric = 0; metric < KT_METRICS; metric++)
        sample->percent[metric] = NAN;
    for (size_t i = 0; i < metrics->count; i++)
        sample->percent[metrics->metrics[i]] = (float)values[i];
    return true;
}

static bool evaluate_some(void *self, size_t thread, size_t job, struct kt_error *error)
{
    (void)error;
    const struct evaluation *evaluation = self;
    const struct kt_counter_reader *reader = evaluation->reader;
    size_t end = KT_MIN((job + 1) * JOB_SAMPLES, evaluation->count);
    for (size_t i = job * JOB_SAMPLES; i < end; i++) {
        struct kt_counter_sample *sample = &evaluation->samples[i];
        if (sample->end_ns && !read_values(reader, reader->hosts[thread], i, sample))
            sample->end_ns = 0;
    }
    return true;
}

static bool evaluate_all(struct evaluation *evaluation, struct kt_error *error)
{
    struct kt_pool_plan plan = {
        .jobs = (evaluation->count + JOB_SAMPLES - 1) / JOB_SAMPLES,
        .threads = evaluation->reader->host_count,
        .work = evaluate_some,
        .self = evaluation,
    };
    return kt_pool_run(&plan, error);
}

bool kt_counter_reader_read(struct kt_counter_reader *reader, void *sampler, int64_t window_ns,
                            struct kt_buffer *samples, bool *has_lost_samples,
                            struct kt_sampler_failure *failure)
{
    size_t expected = (size_t)(KT_MAX(window_ns, 0) / reader->interval_ns);
    size_t room = KT_MIN(expected + SPARE_SAMPLES, MOST_SAMPLES);
    struct evaluation evaluation = {.reader = reader};
    if (!make_image(reader, sampler, room, failure))
        return false;
    if (!decode(reader, sampler, &evaluation.count, has_lost_samples, failure))
        return false;
    *has_lost_samples |= evaluation.count >= room;

    evaluation.samples = calloc(evaluation.count + 1, sizeof *evaluation.samples);
    if (!evaluation.samples)
        return kt_fail_memory(&failure->error);
    for (size_t i = 0; i < evaluation.count; i++)
        read_times(reader, sampler, i, &evaluation.samples[i]);
    bool evaluated = evaluate_all(&evaluation, &failure->error);
    for (size_t i = 0; evaluated && i < evaluation.count; i++) {
        if (evaluation.samples[i].end_ns)
            kt_buffer_append(samples, &evaluation.samples[i], sizeof *evaluation.samples);
        else if (i > 0) /* the first may reach back to any time, and is no loss */
            *has_lost_samples = true;
    }
    free(evaluation.samples);
    return evaluated && kt_buffer_check(samples, &failure->error);
}
