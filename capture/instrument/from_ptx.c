#include "base/text.h"
#include "capture/instrument/instrumenter.h"
#include "capture/instrument/vendor.h"
#include "capture/ptx/assembler.h"
#include "capture/ptx/rebuild.h"

#include <unistd.h>

enum {
    SLOW_PTX = 4 << 20
};

/* PTX that the driver would have compiled is compiled with the options of the load. */
static bool find_origin(const struct kt_instrument_job *job, struct kt_image image,
                        struct kt_origin *origin, struct kt_error *error)
{
    if (!kt_origin_find(origin, image, job->path, job->capabilities[0], error))
        return false;
    if (!origin->is_for_jit)
        return true;
    char *options = kt_text_format("%s%s", origin->options, job->jit_options);
    free(origin->options);
    origin->options = options;
    if (!options)
        return kt_fail_memory(error);
    return true;
}

static bool rebuild(const struct kt_instrument_job *job, const struct kt_origin *origin,
                    struct kt_instrumented *result, struct kt_error *error)
{
    if (job->capability_count > 1)
        return kt_fail(error, "the process sees GPUs of different architectures; choose one kind "
                              "with CUDA_VISIBLE_DEVICES");
    bool is_narrowed = job->probes.wants || job->probes.only;
    if (job->probes.level != KT_AUTO_OFF && !is_narrowed && origin->ptx.size > SLOW_PTX)
        dprintf(STDERR_FILENO,
                "ktrace: adding probes to %s of PTX, which is slow the first time; --kernel "
                "narrows it\n",
                kt_text_bytes(origin->ptx.size).text);
    struct kt_rebuild rebuilt;
    char *cache = kt_assembler_find_cache();
    bool done = kt_rebuild(&rebuilt, origin, job->probes, cache, error);
    free(cache);
    if (!done) {
        kt_rebuild_free(&rebuilt);
        return false;
    }
    kt_instrumented_free(result);
    result->code = rebuilt.cubin;
    result->pass = rebuilt.pass;
    result->is_settled = true;
    return true;
}

bool kt_instrument_markers(const struct kt_instrument_job *job, struct kt_image image,
                           struct kt_instrumented *result, struct kt_error *error)
{
    struct kt_origin origin = {0};
    bool done = true;
    if (!find_origin(job, image, &origin, error)) {
        if (job->may_have_markers)
            done = kt_fail_in(error, "markers cannot be seen without PTX");
    } else if (kt_ptx_may_have_markers((const char *)origin.ptx.bytes, origin.ptx.size)) {
        done = rebuild(job, &origin, result, error);
    }
    kt_origin_free(&origin);
    return done;
}

bool kt_instrument_from_ptx(const struct kt_instrument_job *job, struct kt_image image,
                            struct kt_instrumented *result, struct kt_error *error)
{
    if (result->is_settled || job->probes.level == KT_AUTO_OFF || job->way == KT_WAY_SASS)
        return true;
    struct kt_origin origin = {0};
    bool done = find_origin(job, image, &origin, error);
    if (done && kt_vendor_wrote_ptx(kt_buffer_text(&origin.ptx)))
        done = kt_fail(error, KT_VENDOR_REFUSAL);
    if (done)
        done = rebuild(job, &origin, result, error);
    kt_origin_free(&origin);
    return done;
}
