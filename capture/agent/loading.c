#include "capture/agent/loading.h"

#include "base/text.h"
#include "capture/agent/agent.h"
#include "capture/agent/images.h"
#include "capture/agent/jit_options.h"
#include "capture/agent/load_reports.h"
#include "capture/ptx/assembler.h"
#include "capture/ptx/rebuild.h"

#include <errno.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

/* PyTorch and NVIDIA's libraries hold thousands of modules, which would take hours to compile. */
enum {
    LARGE_LIBRARY = 32 << 20,
    SLOW_PTX = 4 << 20
};

struct library_search {
    uintptr_t address;
    const char *large_library;
};

static int find_large_library(struct dl_phdr_info *object, size_t size, void *argument)
{
    struct library_search *search = argument;
    bool holds = false;
    size = 0;
    for (const ElfW(Phdr) *part = object->dlpi_phdr; part < object->dlpi_phdr + object->dlpi_phnum;
         part++) {
        if (part->p_type != PT_LOAD)
            continue;
        holds |= search->address - object->dlpi_addr - part->p_vaddr < part->p_memsz;
        size += part->p_filesz;
    }
    if (holds && size > LARGE_LIBRARY && *object->dlpi_name)
        search->large_library = basename(object->dlpi_name);
    return holds;
}

static bool find_capability(CUdevice device, uint32_t *sm, struct kt_error *error)
{
    int major = 0, minor = 0;
    bool found = KT_CUDA(error, cuDeviceGetAttribute, &major,
                         CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device) &&
                 KT_CUDA(error, cuDeviceGetAttribute, &minor,
                         CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
    *sm = (uint32_t)(major * 10 + minor);
    return found;
}

/* A module belongs to the current context, but a library serves every GPU. */
static bool find_target(const struct kt_load *load, uint32_t *sm, struct kt_error *error)
{
    CUdevice device;
    if (load->module)
        return KT_CUDA(error, cuCtxGetDevice, &device) && find_capability(device, sm, error);
    __typeof__(cuDeviceGetCount) *count_devices =
        (__typeof__(count_devices))kt_driver_symbol("cuDeviceGetCount");
    int count = 1;
    if (!find_capability(0, sm, error) ||
        (count_devices && !kt_driver_check(count_devices(&count), "cuDeviceGetCount", error)))
        return false;
    for (device = 1; device < count; device++) {
        uint32_t other;
        if (!find_capability(device, &other, error))
            return false;
        if (other != *sm)
            return kt_fail(error, "the process sees GPUs of different architectures; choose one "
                                  "kind with CUDA_VISIBLE_DEVICES");
    }
    return true;
}

static struct kt_jit_options jit_options_of(const struct kt_load *load)
{
    return (struct kt_jit_options){load->jit_options, load->jit_values, load->jit_count};
}

/* PTX that the driver would have compiled is compiled with the options of the call. */
static bool add_jit_options(const struct kt_load *load, struct kt_origin *origin,
                            struct kt_error *error)
{
    struct kt_buffer options = {0};
    kt_buffer_printf(&options, "%s", origin->options);
    kt_jit_options_translate(jit_options_of(load), &options);
    free(origin->options);
    origin->options = options.failed ? NULL : strdup(kt_buffer_text(&options));
    kt_buffer_free(&options);
    return origin->options || kt_fail_memory(error);
}

static bool load_cubin(struct kt_load *load, const void *cubin, struct kt_error *error)
{
    __typeof__(cuLibraryLoadData) *load_library =
        (__typeof__(load_library))kt_driver_symbol("cuLibraryLoadData");
    if (load->module)
        return KT_CUDA(error, cuModuleLoadData, load->module, cubin);
    return kt_driver_check(load_library ? load_library(load->library, cubin, NULL, NULL, 0,
                                                       load->library_options, load->library_values,
                                                       load->library_count)
                                        : CUDA_ERROR_NOT_FOUND,
                           "cuLibraryLoadData", error);
}

static const void *handle_of(const struct kt_load *load)
{
    return load->module ? (const void *)*load->module : (const void *)*load->library;
}

static bool rebuild_and_load(struct kt_load *load, const struct kt_origin *origin,
                             struct kt_error *error)
{
    struct kt_rebuild rebuild;
    struct kt_ptx_options options = {.level = kt_agent.settings.auto_level};
    options.wants = *kt_agent.settings.kernel_regex ? kt_agent_wants_kernel : NULL;
    if (!options.wants && origin->ptx.size > SLOW_PTX)
        dprintf(STDERR_FILENO,
                "ktrace: adding probes to %s of PTX, which is slow the first time; --kernel "
                "narrows it\n",
                kt_text_bytes(origin->ptx.size).text);
    char *cache = kt_assembler_find_cache();
    bool done = kt_rebuild(&rebuild, origin, options, cache, error) &&
                (!rebuild.cubin.size || load_cubin(load, rebuild.cubin.bytes, error));
    load->replaced = done && rebuild.cubin.size;
    if (load->replaced) {
        kt_jit_options_answer(jit_options_of(load));
        kt_images_loaded(handle_of(load), rebuild.cubin.bytes, kt_buffer_text(&rebuild.pass.text));
    }
    if (done)
        load->report = kt_load_report_of_kernels(&rebuild.pass);
    /* A library may go on reading its image for as long as the process lives. */
    if (load->replaced && load->library)
        rebuild.cubin = (struct kt_buffer){0};
    kt_rebuild_free(&rebuild);
    free(cache);
    return done;
}

static void try_image(struct kt_load *load, struct kt_image image)
{
    bool is_automatic = kt_agent.settings.auto_level != KT_AUTO_OFF;
    struct library_search search = {(uintptr_t)image.bytes, NULL};
    if (!is_automatic && image.kind == KT_IMAGE_FATBIN)
        return; /* its PTX has lost its comments */
    if (is_automatic && !*kt_agent.settings.kernel_regex)
        dl_iterate_phdr(find_large_library, &search);
    if (search.large_library) {
        load->report = kt_load_report_of_library(search.large_library);
        return;
    }
    struct kt_origin origin = {0};
    struct kt_error error;
    uint32_t sm;
    bool found = find_target(load, &sm, &error) &&
                 kt_origin_find(&origin, image, load->path, sm, &error) &&
                 (!origin.is_for_jit || add_jit_options(load, &origin, &error));
    bool asked =
        is_automatic || (found && origin.ptx.size &&
                         kt_ptx_may_have_markers((char *)origin.ptx.bytes, origin.ptx.size));
    if (asked && !(found && rebuild_and_load(load, &origin, &error)))
        load->report = kt_load_report_of_failure(error.message);
    kt_origin_free(&origin);
}

bool kt_loading_begin(struct kt_load *load)
{
    if (!kt_agent_is_active() || (!load->module && !load->library))
        return false;
    int saved = errno;
    struct kt_mapping file;
    struct kt_error ignored;
    if (load->image) {
        try_image(load, kt_image_at(load->image));
    } else if (load->path && kt_file_map(&file, load->path, &ignored)) {
        try_image(load, kt_image_of(file.bytes, file.size));
        kt_file_unmap(&file);
    }
    errno = saved;
    return load->replaced;
}

void kt_loading_end(struct kt_load *load, CUresult result)
{
    if (result != CUDA_SUCCESS || !kt_agent.active || (!load->module && !load->library))
        return;
    kt_load_report_attach(handle_of(load), load->report);
    if (!load->replaced && load->path)
        kt_images_loaded_file(handle_of(load), load->path);
    else if (!load->replaced)
        kt_images_loaded(handle_of(load), load->image, NULL);
}

void kt_loading_derived(const void *handle, const void *from)
{
    if (!kt_agent.active)
        return;
    kt_images_derived(handle, from);
    kt_load_report_attach(handle, kt_load_report_find(from));
}
