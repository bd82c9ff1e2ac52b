#include "capture/launcher/doctor.h"

#include "capture/cuda/loader.h"

enum {
    OLDEST_DRIVER = 12040,
    OLDEST_CAPABILITY = 75,
    FINE_TIMER_NS = 32
};

/* Leaves in `step` the least that the timer moved, in 256 moves or a few million readings. */
static const char timer_kernel[] =
    ".version 6.3\n.target sm_75\n.address_size 64\n"
    ".visible .global .align 8 .u64 step;\n"
    ".visible .entry measure_timer() {\n"
    ".reg .u64 before, now, moved, least; .reg .u32 moves, readings; .reg .pred again, changed;\n"
    "mov.u64 least, 0xffffffffffffffff; mov.u32 moves, 0; mov.u32 readings, 0;\n"
    "mov.u64 before, %globaltimer;\n"
    "READ: mov.u64 now, %globaltimer; sub.u64 moved, now, before; mov.u64 before, now;\n"
    "setp.ne.u64 changed, moved, 0;\n"
    "@changed min.u64 least, least, moved; @changed add.u32 moves, moves, 1;\n"
    "add.u32 readings, readings, 1; setp.lt.u32 again, readings, 4000000;\n"
    "setp.lt.and.u32 again, moves, 256, again; @again bra READ;\n"
    "st.global.u64 [step], least; ret;\n"
    "}\n";

static const char *explain(const struct kt_basic_driver *driver, int result)
{
    const char *words = NULL;
    driver->explain(result, &words);
    return words ? words : "unknown error";
}

/* Returns the driver's first error, or 0. */
static int run_timer_kernel(const struct kt_basic_driver *driver, void *context, uint64_t *step)
{
    int result = driver->set_current(context);
    if (result)
        return result;
    void *module;
    result = driver->load(&module, timer_kernel);
    if (result)
        return result;
    void *function;
    result = driver->function(&function, module, "measure_timer");
    if (result)
        return result;
    uint64_t address;
    result = driver->global(&address, NULL, module, "step");
    if (result)
        return result;
    result = driver->launch(function, 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
    if (result)
        return result;
    return driver->read(step, address, sizeof *step);
}

static void check_timer(struct kt_diagnoses *diagnoses, const struct kt_basic_driver *driver,
                        int device)
{
    void *context;
    uint64_t step = 0;
    int result = driver->retain(&context, device);
    if (!result) {
        result = run_timer_kernel(driver, context, &step);
        driver->release(device);
    }
    if (result)
        kt_diagnose(diagnoses, "timer", KT_HEALTH_FAILED,
                    "see in nvidia-smi whether the GPU is full, or held by another process",
                    "GPU %d ran no kernel: %s", device, explain(driver, result));
    else
        kt_diagnose(
            diagnoses, "timer", step > FINE_TIMER_NS ? KT_HEALTH_WARNING : KT_HEALTH_OK,
            "durations in cycles stay exact; to line SMs up more finely, use Hopper or later",
            "GPU %d: steps of %s", device, kt_text_duration((double)step).text);
}

static void check_gpu(struct kt_diagnoses *diagnoses, const struct kt_basic_driver *driver,
                      int device)
{
    char name[256] = "";
    int major = 0, minor = 0, sms = 0;
    driver->name(name, sizeof name - 1, device);
    driver->attribute(&major, KT_ATTRIBUTE_MAJOR, device);
    driver->attribute(&minor, KT_ATTRIBUTE_MINOR, device);
    driver->attribute(&sms, KT_ATTRIBUTE_SM_COUNT, device);
    bool usable = 10 * major + minor >= OLDEST_CAPABILITY;
    kt_diagnose(diagnoses, "GPU", usable ? KT_HEALTH_OK : KT_HEALTH_FAILED,
                "ktrace needs sm_75 or later; choose such a GPU with CUDA_VISIBLE_DEVICES",
                "%d: %s, sm_%d%d, %d SMs", device, name, major, minor, sms);
    if (usable)
        check_timer(diagnoses, driver, device);
}

static bool check_driver(struct kt_diagnoses *diagnoses, struct kt_basic_driver *driver)
{
    static const char remedy[] = "install an NVIDIA driver for CUDA 12.4 or later (550 or newer); "
                                 "in a container, pass the GPUs in. Reading traces needs none";
    struct kt_error error;
    if (!kt_basic_driver_load(driver, &error)) {
        kt_diagnose(diagnoses, "driver", KT_HEALTH_FAILED, remedy, "%s", error.message);
        return false;
    }
    int version = 0;
    driver->version(&version);
    kt_diagnose(diagnoses, "driver", version >= OLDEST_DRIVER ? KT_HEALTH_OK : KT_HEALTH_FAILED,
                remedy, "for CUDA %d.%d", version / 1000, version % 1000 / 10);
    return true;
}

void kt_doctor_check_gpus(struct kt_diagnoses *diagnoses)
{
    struct kt_basic_driver driver;
    if (!check_driver(diagnoses, &driver))
        return;
    int count = 0;
    int result = driver.init(0);
    if (!result)
        result = driver.count(&count);
    if (!count)
        kt_diagnose(diagnoses, "GPU", KT_HEALTH_FAILED,
                    "check nvidia-smi, and that CUDA_VISIBLE_DEVICES does not hide every GPU", "%s",
                    result ? explain(&driver, result) : "there is none");
    for (int device = 0; device < count; device++)
        check_gpu(diagnoses, &driver, device);
}
