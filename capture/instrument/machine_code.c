/* A module that is patched as it loads keeps its twins beside its kernels, where they share its
 * variables and load with it. Those that are left alone here are patched kernel by kernel, as each
 * is first launched (capture/agent/patching.h). */
#include "capture/instrument/instrumenter.h"
#include "capture/instrument/vendor.h"
#include "capture/patch/patcher.h"
#include "formats/cubin/fatbin.h"

#include <string.h>

enum {
    LARGE_CUBIN = 8 << 20
};

/* Whether the patcher serves the job; if `wholly`, only if it gives all that is asked. */
static bool is_asked(const struct kt_instrument_job *job, bool wholly)
{
    if (job->probes.level == KT_AUTO_OFF || job->way == KT_WAY_PTX)
        return false;
    if (job->probes.level == KT_AUTO_MEMORY)
        return false;
    if (job->probes.level > KT_AUTO_WAITS && wholly)
        return false;
    return job->capability_count == 1 && kt_patch_knows(job->capabilities[0]);
}

static void patch_cubin(const struct kt_instrument_job *job, const struct kt_buffer *cubin,
                        struct kt_instrumented *result, bool wholly)
{
    struct kt_patch_options options = {kt_patch_level_for(job->probes.level), job->probes.wants};
    struct kt_patched patched = {0};
    struct kt_error ignored;
    bool is_patched = kt_patch_module(&patched, cubin->bytes, cubin->size, &options, &ignored);
    if (is_patched && !(wholly && patched.refusals.count))
        result->is_settled = true;
    if (result->is_settled && patched.twins.count) {
        result->code = patched.cubin;
        result->twins = patched.twins;
        result->refusals = patched.refusals;
        patched = (struct kt_patched){0};
    }
    kt_patched_free(&patched);
}

/* It never fails. Where it gives no twin, the reason is found again if a kernel is launched. */
static void patch_image(const struct kt_instrument_job *job, struct kt_image image,
                        struct kt_instrumented *result, bool wholly)
{
    struct kt_buffer cubin = {0};
    struct kt_error ignored;
    if (result->is_settled || !is_asked(job, wholly))
        return;
    if (kt_fatbin_take_cubin(image, job->capabilities[0], &cubin, &ignored)) {
        if (cubin.size > LARGE_CUBIN || kt_vendor_wrote(cubin.bytes, cubin.size))
            result->is_settled = true;
        else
            patch_cubin(job, &cubin, result, wholly);
    }
    kt_buffer_free(&cubin);
}

static bool was_patched_before(struct kt_image image)
{
    if (image.kind != KT_IMAGE_CUBIN)
        return false;
    return memmem(image.bytes, image.size, KT_TWINS_SECTION, sizeof KT_TWINS_SECTION);
}

bool kt_instrument_machine_code(const struct kt_instrument_job *job, struct kt_image image,
                                struct kt_instrumented *result, struct kt_error *error)
{
    if (!result->is_settled && was_patched_before(image)) {
        result->is_settled = true;
        return kt_twins_read(&result->twins, image.bytes, image.size, error);
    }
    patch_image(job, image, result, true);
    return true;
}

bool kt_instrument_some_machine_code(const struct kt_instrument_job *job, struct kt_image image,
                                     struct kt_instrumented *result, struct kt_error *error)
{
    (void)error;
    patch_image(job, image, result, false);
    return true;
}
