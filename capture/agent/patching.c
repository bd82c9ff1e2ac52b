#include "capture/agent/patching.h"

#include "base/clock.h"
#include "base/text.h"
#include "capture/agent/images.h"
#include "capture/agent/load_reports.h"
#include "capture/agent/streams.h"
#include "capture/agent/verdicts.h"
#include "capture/agent/warps/recorder.h"
#include "capture/instrument/vendor.h"
#include "capture/patch/patcher.h"

#define ONLY_WAITS "its machine code was patched, which records no more than its waits and issues"
#define PATIENCE_SECONDS (KT_HOLD_PATIENCE_NS / 1e9)
/* After a wait in vain, or a kernel that never ends would cost each new kernel the full time. */
#define LOST_PATIENCE_SECONDS 0.05

enum {
    KEPT_CUBINS = 8
};

/* Under the agent's lock. A module's kernels are often first launched together, and unpacking it
 * takes longer than patching one. */
static struct {
    struct unpacked {
        uint64_t identity;
        struct kt_buffer cubin;
        bool is_of_vendor;
    } recent[KEPT_CUBINS];
    unsigned next;
    struct kt_map refused; /* by the hash of a kernel's code and symbol */
    bool has_waited_in_vain;
} known;

bool kt_patching_is_on(uint32_t capability)
{
    const struct kt_agent_settings *settings = &kt_agent.settings;
    if (settings->auto_level == KT_AUTO_MEMORY)
        return false;
    return settings->auto_level && settings->way != KT_WAY_PTX && kt_patch_knows(capability);
}

static const struct unpacked *unpack(const struct kt_target *target, uint64_t identity, uint32_t sm,
                                     struct kt_error *error)
{
    for (size_t i = 0; identity && i < KEPT_CUBINS; i++)
        if (known.recent[i].identity == identity)
            return &known.recent[i];
    struct unpacked *unpacked = &known.recent[known.next++ % KEPT_CUBINS];
    unpacked->identity = 0;
    kt_buffer_free(&unpacked->cubin);
    if (!kt_images_take_cubin(target->handle, target->module, sm, &unpacked->cubin, error))
        return NULL;
    unpacked->identity = identity;
    unpacked->is_of_vendor = kt_vendor_wrote(unpacked->cubin.bytes, unpacked->cubin.size);
    return unpacked;
}

static uint64_t find_variable(void *module, const char *name, uint64_t size)
{
    CUdeviceptr address;
    size_t found_size;
    if (kt_driver.cuModuleGetGlobal(&address, &found_size, module, name) != CUDA_SUCCESS)
        return 0;
    return found_size == size ? address : 0;
}

static bool find_function(struct kt_patched_twin *twin, struct kt_error *error)
{
    char *name = kt_text_format("%s" KT_TWIN_SUFFIX, twin->facts->symbol);
    if (!name)
        return kt_fail_memory(error);
    bool found = KT_CUDA(error, cuModuleGetFunction, &twin->function, twin->module, name);
    free(name);
    return found;
}

/* For the launches that are not recorded. Nothing shows their progress. */
static bool await_streams(void)
{
    double seconds = known.has_waited_in_vain ? LOST_PATIENCE_SECONDS : PATIENCE_SECONDS;
    known.has_waited_in_vain = !kt_streams_await(seconds);
    return !known.has_waited_in_vain;
}

static struct kt_recorder *current_recorder(void)
{
    CUcontext context = NULL;
    kt_driver.cuCtxGetCurrent(&context);
    return kt_context_collect(context, &kt_warps_collector);
}

/* The driver loads nothing while a kernel runs, and meanwhile launches nothing either. A kernel
 * that waited for a later launch would then wait for ever. */
bool kt_patching_await_lull(struct kt_error *error)
{
    struct kt_recorder *recorder = current_recorder();
    if (!recorder)
        return kt_fail(error, "there is no buffer on the GPU to record it in");
    if (!kt_recorder_await_launches(recorder) || !await_streams())
        return kt_fail(error, "another kernel was still running, so its twin could not be loaded");
    return true;
}

/* A kernel that gets its twin has its whole hold noted later. */
static bool await_lull_or_note_hold(struct kt_error *error)
{
    int64_t start_ns = kt_now_ns();
    if (kt_patching_await_lull(error))
        return true;
    struct kt_recorder *recorder = current_recorder();
    if (recorder)
        kt_recorder_note_hold(recorder, start_ns, KT_HOLD_TO_PATCH);
    return false;
}

/* The module and its facts stay for as long as the context, as the kernel that is bound does. */
static bool load_twin(struct kt_patched_twin *twin, struct kt_patched *patched,
                      struct kt_error *error)
{
    const char *code = kt_buffer_text(&patched->cubin);
    if (!await_lull_or_note_hold(error))
        return false;
    if (!KT_CUDA(error, cuModuleLoadData, &twin->module, code))
        return kt_fail_in(error, "the driver refused its patched code");
    kt_images_loaded(twin->module, code, NULL);
    twin->facts = patched->twins.items;
    patched->twins = (kt_twins){0};
    return find_function(twin, error);
}

static bool make_twin(struct kt_patched_twin *twin, const struct kt_target *target,
                      const struct kt_buffer *cubin, struct kt_error *error)
{
    struct kt_loaded_code loaded = {
        .symbol = target->symbol,
        .registers = (uint32_t)kt_function_facts(target->function, 0).registers,
        .module = {find_variable, target->module},
    };
    struct kt_patched patched = {0};
    enum kt_patch_level level = kt_patch_level_for(kt_agent.settings.auto_level);
    bool made = kt_patch_kernel(&patched, cubin->bytes, cubin->size, &loaded, level, error);
    if (made)
        made = load_twin(twin, &patched, error);
    if (made)
        kt_images_identify_as(twin->module, kt_images_identify(target->handle, target->module));
    kt_patched_free(&patched);
    return made;
}

static bool patch_now(struct kt_patched_twin *twin, const struct kt_target *target, uint32_t sm)
{
    struct kt_error error;
    uint64_t identity = kt_images_identify(target->handle, target->module);
    uint64_t key = kt_hash_text(target->symbol, identity);
    if (kt_map_get(&known.refused, key) != KT_NONE)
        return false;
    const struct unpacked *unpacked = unpack(target, identity, sm, &error);
    if (unpacked && unpacked->is_of_vendor)
        kt_verdict_on(target, KT_TRACED_VENDOR, NULL);
    else if (unpacked && make_twin(twin, target, &unpacked->cubin, &error))
        return true;
    else
        kt_verdict_on(target, KT_TRACED_NONE, error.message);
    kt_map_set(&known.refused, key, 0);
    return false;
}

static struct kt_traced_kernel *bind_new(const struct kt_target *target, CUcontext context,
                                         bool *has_probes)
{
    int64_t start_ns = kt_now_ns();
    struct kt_patched_twin twin = {0};
    CUdevice device;
    if (kt_driver.cuCtxGetDevice(&device) != CUDA_SUCCESS)
        return NULL;
    uint32_t sm = kt_driver_capability(device);
    if (!kt_patching_is_on(sm) || !patch_now(&twin, target, sm))
        return NULL;
    *has_probes = true;
    struct kt_traced_kernel *kernel = kt_kernel_bind_patched(target, context, &twin);
    if (kernel)
        kt_recorder_note_hold(kernel->recorder, start_ns, KT_HOLD_TO_PATCH);
    return kernel;
}

static struct kt_traced_kernel *bind_loaded(const struct kt_target *target, CUcontext context,
                                            const struct kt_twin *facts, bool *has_probes)
{
    struct kt_patched_twin twin = {.facts = facts, .module = target->module};
    struct kt_error error;
    if (!find_function(&twin, &error)) {
        kt_verdict_on(target, KT_TRACED_NONE, error.message);
        return NULL;
    }
    *has_probes = true;
    return kt_kernel_bind_patched(target, context, &twin);
}

/* Says so if the twin records less than was asked. */
static void note_shortfall(const struct kt_target *target, const struct kt_twin *twin)
{
    uint32_t level = kt_agent.settings.auto_level;
    if (twin->why_no_edges)
        kt_verdict_on(target, KT_TRACED_SASS, twin->why_no_edges);
    else if (level > KT_AUTO_WAITS && !(level == KT_AUTO_EDGES && twin->has_edges))
        kt_verdict_on(target, KT_TRACED_SASS, ONLY_WAITS);
}

struct kt_traced_kernel *kt_patching_bind(const struct kt_target *target, CUcontext context,
                                          bool *has_probes)
{
    struct kt_traced_kernel *kernel = kt_kernel_find(target, context);
    *has_probes = kernel;
    if (kernel || !kt_agent_wants_kernel(target->symbol))
        return kernel;
    const struct kt_load_report *report = kt_load_report_of(target);
    if (kt_load_report_is_of_vendor(report) || kt_vendor_owns_kernel(target->symbol))
        return NULL;

    const struct kt_twin *facts = kt_load_report_twin(report, target->symbol);
    if (facts)
        kernel = bind_loaded(target, context, facts, has_probes);
    else if (!kt_load_report_has_twins(report))
        kernel = bind_new(target, context, has_probes);
    if (kernel)
        note_shortfall(target, kernel->patched);
    return kernel;
}
