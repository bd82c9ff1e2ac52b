#include "kernels/worker/timer.h"

#include "base/clock.h"
#include "kernels/worker/activity.h"

#include <math.h>
#include <string.h>

enum {
    BATCH = 2048,        /* samples that are queued before the host waits */
    CLOCK_INTERVAL = 32, /* samples between readings of the clock */
    ESTIMATE_RUNS = 5,
    SCREENING_SAMPLES = 10,
    LONG_FLUSH_MIB = 128, /* takes longer than queueing a sample does */
    GRAPH_LAUNCHES = 100
};

/* Spins for 20 us between two steps of the GPU's timer, and stores the cycles and the nanoseconds.
 */
static const char spin_ptx[] = ".version 7.0\n.target sm_52\n.address_size 64\n"
                               ".visible .entry ktrace_spin(.param .u64 reading) {\n"
                               "  .reg .u64 to, before, start, now, first, last;\n"
                               "  .reg .pred again;\n"
                               "  mov.u64 before, %globaltimer;\n"
                               "STEP:\n"
                               "  mov.u64 start, %globaltimer;\n"
                               "  setp.eq.u64 again, start, before;\n"
                               "  @again bra STEP;\n"
                               "  mov.u64 first, %clock64;\n"
                               "SPIN:\n"
                               "  mov.u64 now, %globaltimer;\n"
                               "  sub.u64 now, now, start;\n"
                               "  setp.lt.u64 again, now, 20000;\n"
                               "  @again bra SPIN;\n"
                               "  mov.u64 last, %clock64;\n"
                               "  sub.u64 last, last, first;\n"
                               "  ld.param.u64 to, [reading];\n"
                               "  cvta.to.global.u64 to, to;\n"
                               "  st.global.v2.u64 [to], {last, now};\n"
                               "  ret;\n"
                               "}\n";

struct reading {
    uint64_t cycles, ns;
};

enum {
    MAX_READINGS = BATCH / CLOCK_INTERVAL + 1
};

/* Kept from one kernel to the next. */
static struct {
    CUfunction spin;
    CUdeviceptr readings, flushed;
    uint32_t flush_mib;
    CUevent events[BATCH][2];
    size_t event_pairs;
} tools;

struct timer {
    struct kt_rig *rig;
    struct kt_loaded *kernel;
    const struct kt_timing_options *options;
    struct kt_timing *timing;
    bool overwritten[KT_MAX_ARGUMENTS], restores;
    CUgraphExec graph;
    KT_ARRAY(double) samples;
    double clock_sum;
    size_t clock_count;
    struct kt_error *error;
};

bool kt_timer_prepare(const struct kt_timing_options *options, struct kt_error *error)
{
    CUmodule module;
    if (!tools.spin &&
        !(KT_CALL(error, cuModuleLoadData, &module, spin_ptx) &&
          KT_CALL(error, cuModuleGetFunction, &tools.spin, module, "ktrace_spin") &&
          KT_CALL(error, cuMemAlloc, &tools.readings, (MAX_READINGS + 1) * sizeof(struct reading))))
        return false;
    if (!options->hot && tools.flush_mib < options->flush_mib) {
        if (tools.flushed)
            kt_cuda.cuMemFree(tools.flushed);
        if (!KT_CALL(error, cuMemAlloc, &tools.flushed, (size_t)options->flush_mib << 20))
            return kt_fail_in(error, "the buffer that flushes L2 (--flush-size)");
        tools.flush_mib = options->flush_mib;
    }
    return options->backend != KT_BACKEND_CUPTI || kt_activity_load(error);
}

static bool make_events(size_t pairs, struct kt_error *error)
{
    for (; tools.event_pairs < pairs; tools.event_pairs++)
        for (size_t i = 0; i < 2; i++)
            if (!KT_CALL(error, cuEventCreate, &tools.events[tools.event_pairs][i],
                         CU_EVENT_DEFAULT))
                return false;
    return true;
}

/* Only the inputs that the first run changed are restored for each sample. */
static bool find_overwritten(struct timer *timer)
{
    struct kt_rig *rig = timer->rig;
    struct kt_error *error = timer->error;
    bool found = true;
    for (size_t i = 0; found && i < rig->spec->argument_count; i++) {
        struct kt_rig_tensor *tensor = &rig->tensors[i];
        size_t size = kt_tensor_size(&tensor->input);
        found = kt_rig_find_change(rig, i, &timer->overwritten[i], error);
        timer->restores |= timer->overwritten[i];
        if (timer->overwritten[i])
            found = (tensor->original || KT_CALL(error, cuMemAlloc, &tensor->original, size)) &&
                    KT_CALL(error, cuMemcpyHtoD, tensor->original, tensor->input.bytes, size);
    }
    return found;
}

static bool restore(const struct timer *timer)
{
    for (size_t i = 0; timer->restores && i < timer->rig->spec->argument_count; i++) {
        const struct kt_rig_tensor *tensor = &timer->rig->tensors[i];
        if (timer->overwritten[i] &&
            !KT_CALL(timer->error, cuMemcpyDtoDAsync, tensor->address, tensor->original,
                     kt_tensor_size(&tensor->input), timer->rig->stream))
            return false;
    }
    return true;
}

static bool spin(const struct timer *timer, size_t reading)
{
    CUdeviceptr address = tools.readings + reading * sizeof(struct reading);
    return KT_CALL(timer->error, cuLaunchKernel, tools.spin, 1, 1, 1, 1, 1, 1, 0,
                   timer->rig->stream, (void *[]){&address}, NULL);
}

/* What comes before a sample keeps the GPU busy until the sample is queued, so that the host's
 * delay is not timed. The flush comes last: anything after it would be back in L2. */
static bool precede(const struct timer *timer)
{
    const struct kt_timing_options *options = timer->options;
    return restore(timer) &&
           ((!options->hot && options->flush_mib >= LONG_FLUSH_MIB) || spin(timer, MAX_READINGS)) &&
           (options->hot || KT_CALL(timer->error, cuMemsetD32Async, tools.flushed, 0,
                                    (size_t)options->flush_mib << 18, timer->rig->stream));
}

static bool launch(const struct timer *timer)
{
    return timer->graph ? KT_CALL(timer->error, cuGraphLaunch, timer->graph, timer->rig->stream)
                        : kt_rig_launch(timer->rig, timer->kernel, timer->error);
}

static bool mark(const struct timer *timer, size_t pair, size_t end)
{
    return KT_CALL(timer->error, cuEventRecord, tools.events[pair][end], timer->rig->stream);
}

static bool elapsed(const struct timer *timer, size_t pair, double *ms)
{
    float between = 0;
    bool known = KT_CALL(timer->error, cuEventElapsedTime, &between, tools.events[pair][0],
                         tools.events[pair][1]);
    *ms = between;
    return known;
}

/* Of a sample with what precedes it, since budgets are of the time that passes. */
static bool time_runs(const struct timer *timer, uint32_t runs, double *ms)
{
    bool queued = make_events(1, timer->error) && precede(timer) && mark(timer, 0, 0);
    for (size_t i = 0; i < runs; i++)
        queued = queued && precede(timer) && launch(timer);
    if (!queued || !mark(timer, 0, 1) || !kt_rig_finish(timer->rig, timer->error) ||
        !elapsed(timer, 0, ms))
        return false;
    *ms /= runs;
    return true;
}

/* One run says enough of a kernel that takes the whole budget. */
static bool estimate(const struct timer *timer, double *ms)
{
    return time_runs(timer, 1, ms) &&
           (*ms > timer->options->rep_ms || time_runs(timer, ESTIMATE_RUNS, ms));
}

/* Launches share a graph only if nothing has to happen between them. */
static bool make_graph(struct timer *timer, double *estimate_ms)
{
    CUgraph graph = NULL;
    uint32_t launches =
        timer->options->hot && !timer->restores
            ? KT_MIN(kt_timing_count(timer->options->rep_ms / 10, *estimate_ms), GRAPH_LAUNCHES)
            : 1;
    if (!KT_CALL(timer->error, cuStreamBeginCapture, timer->rig->stream,
                 CU_STREAM_CAPTURE_MODE_THREAD_LOCAL))
        return false;
    bool made = true;
    for (uint32_t i = 0; made && i < launches; i++)
        made = launch(timer);
    CUresult ended = kt_cuda.cuStreamEndCapture(timer->rig->stream, &graph);
    made = made && kt_cuda_check(ended, "cuStreamEndCapture", timer->error) &&
           KT_CALL(timer->error, cuGraphInstantiate, &timer->graph, graph, 0);
    if (graph)
        kt_cuda.cuGraphDestroy(graph);
    timer->timing->launches_per_sample = launches;
    return made && restore(timer) && launch(timer) && estimate(timer, estimate_ms);
}

static bool read_clock(struct timer *timer, size_t count)
{
    struct reading readings[MAX_READINGS];
    if (!KT_CALL(timer->error, cuMemcpyDtoH, readings, tools.readings, count * sizeof *readings))
        return false;
    for (size_t i = 0; i < count; i++, timer->clock_count++) {
        double mhz = 1e3 * (double)readings[i].cycles / (double)readings[i].ns;
        timer->clock_sum += mhz;
        timer->timing->lowest_clock_mhz = fmin(timer->timing->lowest_clock_mhz, mhz);
    }
    return true;
}

static bool sample_batch(struct timer *timer, size_t count)
{
    size_t first = timer->samples.count, readings = 0;
    if (!kt_array_resize(&timer->samples, first + count))
        return kt_fail_memory(timer->error);
    double *samples = timer->samples.items + first;
    bool uses_cupti = timer->options->backend == KT_BACKEND_CUPTI;
    if (uses_cupti && !(kt_rig_finish(timer->rig, timer->error) &&
                        kt_activity_begin(timer->kernel->symbol, samples, count, timer->error)))
        return false;
    bool taken = true;
    for (size_t i = 0; taken && i < count; i++)
        taken = precede(timer) && (uses_cupti || mark(timer, i, 0)) && launch(timer) &&
                (uses_cupti || mark(timer, i, 1)) &&
                ((count - 1 - i) % CLOCK_INTERVAL || spin(timer, readings++));
    taken = taken && kt_rig_finish(timer->rig, timer->error);
    if (uses_cupti)
        taken = kt_activity_end(taken ? timer->error : &(struct kt_error){""}) && taken;
    for (size_t i = 0; taken && !uses_cupti && i < count; i++) {
        taken = elapsed(timer, i, &samples[i]);
        samples[i] /= timer->timing->launches_per_sample;
    }
    return taken && read_clock(timer, readings);
}

static bool sample(struct timer *timer, size_t count)
{
    for (size_t left = count; left; left -= KT_MIN(left, BATCH)) {
        if (left < count)
            timer->rig->renew_timeout();
        if (!sample_batch(timer, KT_MIN(left, BATCH)))
            return false;
    }
    kt_timing_summarise(timer->timing, timer->samples.items, timer->samples.count, timer->options);
    timer->timing->clock_mhz = timer->clock_sum / (double)timer->clock_count;
    return true;
}

/* A kernel that may yet win is then timed as any other, without these samples. */
static bool screen(struct timer *timer)
{
    struct kt_timing *timing = timer->timing;
    if (!sample(timer, SCREENING_SAMPLES))
        return false;
    timing->stopped_early = kt_timing_is_hopeless(timing, timer->options->cutoff);
    if (!timing->stopped_early) {
        timer->samples.count = timer->clock_count = 0;
        timer->clock_sum = 0;
        timing->lowest_clock_mhz = NAN;
    }
    return true;
}

static bool measure(struct timer *timer)
{
    const struct kt_timing_options *options = timer->options;
    struct kt_timing *timing = timer->timing;
    double estimate_ms;
    if (!find_overwritten(timer) || !estimate(timer, &estimate_ms) ||
        (options->backend == KT_BACKEND_CUDAGRAPH && !make_graph(timer, &estimate_ms)))
        return false;
    size_t count = options->sample_count ? options->sample_count
                                         : kt_timing_count(options->rep_ms, estimate_ms);
    bool measured = make_events(KT_MIN(count, BATCH), timer->error) &&
                    (options->cutoff <= 0 || count <= SCREENING_SAMPLES || screen(timer));
    if (timing->stopped_early)
        return true;
    timing->warmups = options->warmup_count ? options->warmup_count
                                            : kt_timing_count(options->warmup_ms, estimate_ms);
    for (uint32_t i = 0; measured && i < timing->warmups; i++)
        measured = restore(timer) && launch(timer);
    measured = measured && sample(timer, count);
    double deadline = kt_now() + options->max_noise_ms / 1e3;
    while (measured && options->max_noise > 0 &&
           (timing->samples < 10 || timing->noise > options->max_noise) && kt_now() < deadline &&
           timing->samples + count <= KT_MAX_SAMPLES)
        measured = sample(timer, count);
    return measured;
}

bool kt_timer_run(struct kt_rig *rig, struct kt_loaded *kernel,
                  const struct kt_timing_options *options, struct kt_timing *timing,
                  struct kt_error *error)
{
    struct timer timer = {
        .rig = rig, .kernel = kernel, .options = options, .timing = timing, .error = error};
    *timing = (struct kt_timing){.launches_per_sample = 1,
                                 .lowest_clock_mhz = NAN,
                                 .peak_clock_mhz = rig->peak_clock_khz / 1e3};
    bool measured = measure(&timer);
    if (timer.graph)
        kt_cuda.cuGraphExecDestroy(timer.graph);
    kt_array_free(&timer.samples);
    return measured;
}
