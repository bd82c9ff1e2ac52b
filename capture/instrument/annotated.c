#include "capture/include/ktrace_symbols.h"
#include "capture/instrument/instrumenter.h"
#include "capture/ptx/parameters.h"
#include "formats/cubin/fatbin.h"

#include <string.h>

static bool mentions(struct kt_image image, const char *text)
{
    return memmem(image.bytes, image.size, text, strlen(text));
}

/* Leaves `out` empty if the cubin or PTX has no annotated kernel. */
static bool patch_code(struct kt_image image, struct kt_buffer *out, kt_added_parameters *added,
                       struct kt_error *error)
{
    if (!mentions(image, KTRACE_CONTROL_SYMBOL))
        return true;
    /* A launch from the device would leave the new parameter holding anything. */
    if (mentions(image, "cudaLaunchDevice") || mentions(image, "cudaCDP2LaunchDevice"))
        return kt_fail(error, "its module launches kernels from the device, and those launches "
                              "are not recorded");
    size_t known = added->count;
    bool patched =
        image.kind == KT_IMAGE_CUBIN
            ? kt_patch_add_parameters(image.bytes, image.size, out, added, error)
            : kt_ptx_add_parameters((const char *)image.bytes, image.size, out, added, error);
    if (added->count == known)
        out->size = 0;
    return patched;
}

/* The entry that the driver will take for such a GPU, or NULL. */
static const struct kt_fatbin_entry *entry_to_run(const kt_fatbin_entries *entries, uint32_t sm)
{
    const struct kt_fatbin_entry *entry = kt_fatbin_choose(entries, KT_IMAGE_CUBIN, sm);
    if (!entry)
        entry = kt_fatbin_choose(entries, KT_IMAGE_PTX, sm);
    /* Relocatable PTX is linked with other fatbins, which only the runtime's wrapper names. */
    const char *relocatable = "--compile-only";
    if (entry && memmem(entry->options, entry->options_size, relocatable, strlen(relocatable)))
        return NULL;
    return entry;
}

static bool patch_entry(const struct kt_fatbin_entry *entry, struct kt_buffer *out,
                        kt_added_parameters *added, struct kt_error *error)
{
    struct kt_buffer code = {0};
    struct kt_error ignored;
    bool patched = true;
    /* What cannot be unpacked is not known to be annotated, and is the driver's to judge. */
    if (kt_fatbin_unpack(entry, &code, &ignored))
        patched =
            patch_code((struct kt_image){entry->kind, code.bytes, code.size}, out, added, error);
    kt_buffer_free(&code);
    return patched;
}

static bool patch_entries(const struct kt_instrument_job *job, const kt_fatbin_entries *entries,
                          struct kt_buffer *codes, kt_added_parameters *added,
                          struct kt_error *error)
{
    for (size_t i = 0; i < job->capability_count; i++) {
        const struct kt_fatbin_entry *entry = entry_to_run(entries, job->capabilities[i]);
        if (!entry || codes[entry - entries->items].size)
            continue;
        if (!patch_entry(entry, &codes[entry - entries->items], added, error))
            return false;
    }
    return true;
}

static bool patch_fatbin(const struct kt_instrument_job *job, struct kt_image image,
                         struct kt_buffer *out, kt_added_parameters *added, struct kt_error *error)
{
    struct kt_reader reader = {image.bytes, image.bytes + image.size, false};
    struct kt_error ignored;
    kt_fatbin_entries entries = {0};
    KT_ARRAY(struct kt_buffer) codes = {0};
    bool patched = true;
    if (kt_fatbin_read(&reader, &entries, &ignored) && kt_array_resize(&codes, entries.count))
        patched = patch_entries(job, &entries, codes.items, added, error);
    if (patched && added->count)
        kt_fatbin_write(out, image.bytes, &entries, codes.items);
    kt_array_each (code, &codes)
        kt_buffer_free(code);
    kt_array_free(&codes);
    kt_array_free(&entries);
    return patched;
}

bool kt_instrument_annotated(const struct kt_instrument_job *job, struct kt_image image,
                             struct kt_instrumented *result, struct kt_error *error)
{
    struct kt_buffer code = {0};
    bool patched = true;
    if (image.kind == KT_IMAGE_FATBIN)
        patched = patch_fatbin(job, image, &code, &result->added, error);
    else if (image.kind == KT_IMAGE_CUBIN || image.kind == KT_IMAGE_PTX)
        patched = patch_code(image, &code, &result->added, error);
    if (patched && code.failed)
        patched = kt_fail_memory(error);
    if (!patched || !code.size) {
        kt_added_parameters_free(&result->added);
        kt_buffer_free(&code);
        return patched;
    }
    kt_buffer_free(&result->code);
    result->code = code;
    return true;
}
