#include "capture/agent/counting.h"

#include "base/clock.h"
#include "capture/agent/images.h"
#include "capture/agent/patching.h"
#include "capture/agent/sampling.h"
#include "capture/agent/verdicts.h"
#include "capture/agent/warps/recorder.h"
#include "capture/ptx/portable.h"

#include <string.h>

enum {
    /* The first launch of a shape is timed, since it may be the only one. */
    COUNTED_LAUNCH = 1,
    MOST_KEPT_BYTES = 256 << 20,
    /* For all of a process's copies. */
    MOST_VARIABLE_BYTES = 64 << 20,
    MOST_HELD_SECONDS = 30
};

struct kt_countable {
    struct kt_buffer image;
    char *path, *jit_options;
    uint32_t capability;
};

static struct {
    pthread_mutex_t lock;
    KT_ARRAY(struct kt_countable *) all;
    struct kt_map by_identity;
    atomic_size_t bytes;
    /* Under the agent's lock. */
    double held_seconds;
    uint64_t variable_bytes;
} kept = {.lock = PTHREAD_MUTEX_INITIALIZER};

static void discard(struct kt_countable *countable)
{
    kept.bytes -= countable->image.size;
    kt_buffer_free(&countable->image);
    free(countable->path);
    free(countable->jit_options);
    free(countable);
}

struct kt_countable *kt_counting_keep(const struct kt_instrument_job *job, struct kt_image image)
{
    if (!kt_agent.settings.also_counts || job->capability_count != 1)
        return NULL;
    if (kept.bytes + image.size > MOST_KEPT_BYTES) {
        static atomic_bool has_told;
        if (!atomic_exchange(&has_told, true))
            kt_agent_note("the accesses of modules past the first %d MiB are not counted",
                          MOST_KEPT_BYTES >> 20);
        return NULL;
    }
    struct kt_countable *countable = calloc(1, sizeof *countable);
    if (!countable)
        return NULL;
    kt_buffer_append(&countable->image, image.bytes, image.size);
    kept.bytes += countable->image.size;
    countable->path = job->path ? realpath(job->path, NULL) : NULL;
    countable->jit_options = strdup(job->jit_options);
    countable->capability = job->capabilities[0];
    if (!countable->image.failed && countable->jit_options)
        return countable;
    discard(countable);
    return NULL;
}

/* Returns whether it was added. Code that is loaded again shares the first one. Needs the lock. */
static bool add(struct kt_countable *countable, uint64_t identity)
{
    if (!identity || kt_map_get(&kept.by_identity, identity) != KT_NONE)
        return false;
    if (!kt_array_push(&kept.all, countable))
        return false;
    if (kt_map_set(&kept.by_identity, identity, (uint32_t)kept.all.count - 1))
        return true;
    kept.all.count--;
    return false;
}

void kt_counting_attach(struct kt_countable *countable, const void *handle)
{
    if (!countable)
        return;
    uint64_t identity = handle ? kt_images_identify(handle, handle) : 0;
    pthread_mutex_lock(&kept.lock);
    bool is_added = add(countable, identity);
    pthread_mutex_unlock(&kept.lock);
    if (!is_added)
        discard(countable);
}

static struct kt_countable *find_countable(uint64_t identity)
{
    pthread_mutex_lock(&kept.lock);
    uint32_t index = kt_map_get(&kept.by_identity, identity);
    struct kt_countable *countable = index == KT_NONE ? NULL : kept.all.items[index];
    pthread_mutex_unlock(&kept.lock);
    return countable;
}

/* Kernels that issue wgmma are slow to compile, and their waits already tell what limits them. */
static bool compile(struct kt_countable *countable, const char *symbol,
                    struct kt_instrumented *copy, struct kt_error *error)
{
    /* One who names kernels has chosen to wait for them. */
    double deadline =
        *kt_agent.settings.kernel_regex ? 0 : kt_now() + MOST_HELD_SECONDS - kept.held_seconds;
    struct kt_instrument_job job = {
        .path = countable->path,
        .capabilities = &countable->capability,
        .capability_count = 1,
        .probes = {.level = KT_AUTO_MEMORY,
                   .only = symbol,
                   .skips_wgmma = true,
                   .deadline = deadline},
        .way = KT_WAY_PTX,
        .jit_options = countable->jit_options,
    };
    const uint8_t *bytes = (const uint8_t *)kt_buffer_text(&countable->image);
    struct kt_image image = kt_image_of(bytes, countable->image.size);
    bool has_time = !deadline || kt_now() < deadline;
    if (has_time && kt_instrument_from_ptx(&job, image, copy, error))
        return true;
    if (deadline && kt_now() >= deadline)
        return kt_fail(error,
                       "making probes that count has held the program for %d s; choose it with "
                       "--kernel",
                       MOST_HELD_SECONDS);
    return false;
}

static bool check_portable(struct kt_instrumented *copy, const char *symbol, struct kt_error *error)
{
    struct kt_buffer *ptx = &copy->pass.text;
    struct kt_map portable = {0};
    uint64_t bytes = 0;
    bool is_portable =
        kt_ptx_find_portable(&portable, &bytes, kt_buffer_text(ptx), ptx->size, error);
    if (is_portable && kt_map_get(&portable, kt_hash(symbol, strlen(symbol), 0)) == KT_NONE)
        is_portable = kt_fail(error, "it uses a variable of its module, or a function's address; "
                                     "--auto=memory can count it");
    kt_map_free(&portable);
    if (!is_portable)
        return false;
    if (kept.variable_bytes + bytes > MOST_VARIABLE_BYTES)
        return kt_fail(
            error, "copies of modules' variables would take over %d MiB; choose it with --kernel",
            MOST_VARIABLE_BYTES >> 20);
    kept.variable_bytes += bytes;
    return true;
}

/* The copy stays loaded for as long as the context. Sets `reason` as tell_verdict takes it. */
static struct kt_traced_kernel *load_counter(const struct kt_traced_kernel *kernel,
                                             struct kt_instrumented *copy, struct kt_error *reason)
{
    const struct kt_ptx_outcome *twin = NULL;
    kt_array_each (outcome, &copy->pass.kernels)
        if (strcmp(outcome->symbol, kernel->symbol) == 0)
            twin = outcome;
    if (!twin) {
        kt_error_set(reason, "its PTX lacks it");
        return NULL;
    }
    kt_error_set(reason, "%s", twin->remark ? twin->remark : "");
    if (!twin->instrumented || !check_portable(copy, kernel->symbol, reason))
        return NULL;
    if (!kt_patching_await_lull(reason))
        return NULL;
    CUmodule module;
    if (!KT_CUDA(reason, cuModuleLoadData, &module, kt_buffer_text(&copy->code)))
        return NULL;
    return kt_kernel_bind_counter(kernel, module, reason);
}

/* `reason` is what the counts leave out, or why there are none. */
static void tell_verdict(const struct kt_traced_kernel *kernel, const char *reason)
{
    struct kt_target target;
    if (!*reason || !kt_target_find(&target, kernel->handle))
        return;
    kt_verdict_on(&target, kernel->patched ? KT_TRACED_SASS : KT_TRACED_PTX, reason);
}

/* Needs the agent's lock, and the kernel's context to be current. */
static void give_counter(struct kt_traced_kernel *kernel)
{
    kernel->counter_was_sought = true;
    struct kt_countable *countable = find_countable(kernel->facts.code);
    if (!countable)
        return;
    kt_sampling_leave_out_launch();
    int64_t start_ns = kt_now_ns();
    struct kt_error reason = {""};
    struct kt_instrumented copy = {0};
    if (compile(countable, kernel->symbol, &copy, &reason))
        kernel->counter = load_counter(kernel, &copy, &reason);
    kt_instrumented_free(&copy);
    kept.held_seconds += (double)(kt_now_ns() - start_ns) / 1e9;
    if (!kernel->counter && *reason.message)
        kt_error_prefix(&reason, KT_REASON_NOT_COUNTED);
    tell_verdict(kernel, reason.message);
    kt_recorder_note_hold(kernel->recorder, start_ns, KT_HOLD_TO_PATCH);
}

struct kt_traced_kernel *kt_counting_choose(struct kt_traced_kernel *kernel,
                                            const struct kt_shape *shape)
{
    /* A kernel without a twin was annotated by hand, and the pass leaves such ones alone. */
    if (!kt_agent.settings.also_counts || !kernel->twin)
        return NULL;
    pthread_mutex_lock(&kernel->recorder->lock);
    uint64_t earlier = kt_quota_count(&kernel->admitted, shape);
    pthread_mutex_unlock(&kernel->recorder->lock);
    if (earlier != COUNTED_LAUNCH)
        return NULL;

    struct kt_visit visit = kt_visit_begin(kernel->recorder->context->handle);
    pthread_mutex_lock(&kt_agent.lock);
    if (kt_agent.active && !kernel->counter_was_sought)
        give_counter(kernel);
    struct kt_traced_kernel *counter = kernel->counter;
    pthread_mutex_unlock(&kt_agent.lock);
    kt_visit_end(&visit);
    if (counter)
        kt_sampling_leave_out_launch();
    return counter;
}
