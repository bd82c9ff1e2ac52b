#include "capture/launcher/doctor.h"

#include "base/tool.h"
#include "base/toolkit.h"
#include "capture/agent/settings.h"
#include "capture/launcher/stand_in.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <string.h>

#define INSTALL_TOOLKIT "install the CUDA toolkit, or set CUDA_HOME to where it is"

void kt_diagnose(struct kt_diagnoses *diagnoses, const char *check, enum kt_health health,
                 const char *remedy, const char *format, ...)
{
    struct kt_diagnosis diagnosis = {check, health, "", health == KT_HEALTH_OK ? "" : remedy};
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(diagnosis.found, sizeof diagnosis.found, format, arguments);
    va_end(arguments);
    if (!kt_array_push(&diagnoses->list, diagnosis))
        diagnoses->failed = true;
}

static void check_tool(struct kt_diagnoses *diagnoses, const char *name, const char *use)
{
    struct kt_error ignored;
    char *path = kt_tool_find(name, &ignored);
    if (path)
        kt_diagnose(diagnoses, "toolkit", KT_HEALTH_OK, "", "%s", path);
    else
        kt_diagnose(diagnoses, "toolkit", KT_HEALTH_WARNING, INSTALL_TOOLKIT,
                    "no %s, which %s needs", name, use);
    free(path);
}

static void check_library(struct kt_diagnoses *diagnoses, const char *name, const char *function,
                          const char *use)
{
    Dl_info info;
    void *library = kt_toolkit_open_any(name);
    void *address = library ? dlsym(library, function) : NULL;
    if (address && dladdr(address, &info))
        kt_diagnose(diagnoses, "toolkit", KT_HEALTH_OK, "", "%s", info.dli_fname);
    else
        kt_diagnose(diagnoses, "toolkit", KT_HEALTH_WARNING, INSTALL_TOOLKIT,
                    "no %s, which %s needs", name, use);
}

static void check_agent(struct kt_diagnoses *diagnoses)
{
    struct kt_error error;
    char *agent = kt_stand_in_find_agent(&error);
    if (!agent) {
        kt_diagnose(diagnoses, "agent", KT_HEALTH_FAILED,
                    "build ktrace where the toolkit is, or name the agent in KTRACE_AGENT",
                    "%.390s", error.message);
        return;
    }
    char *scratch = kt_tool_make_scratch(&error);
    if (scratch)
        kt_diagnose(diagnoses, "agent", KT_HEALTH_OK, "", "%s", agent);
    else
        kt_diagnose(diagnoses, "agent", KT_HEALTH_FAILED,
                    "set TMPDIR to a directory that you can write to", "%.390s", error.message);
    kt_tool_remove_scratch(scratch);
    free(agent);
}

static void check_other_tools(struct kt_diagnoses *diagnoses)
{
    static const struct {
        const char *name, *effect;
        enum kt_health health;
    } variables[] = {
        {KT_DIRECTORY_VARIABLE, "this is inside a capture, and captures do not nest",
         KT_HEALTH_FAILED},
        {"CUDA_INJECTION64_PATH",
         "a tool such as Nsight is injected, and holds the CUPTI that --timeline needs",
         KT_HEALTH_WARNING},
        {"NVTX_INJECTION64_PATH", "another tool takes the NVTX ranges that --timeline would show",
         KT_HEALTH_WARNING},
        {"NV_COMPUTE_PROFILER_PERFWORKS_DIR",
         "Nsight Compute replays kernels, which repeats their events", KT_HEALTH_WARNING},
        {"CUDA_LAUNCH_BLOCKING", "kernels will not overlap as they otherwise do",
         KT_HEALTH_WARNING},
        {"LD_PRELOAD", "a library there that wraps CUDA may hide launches from the agent",
         KT_HEALTH_WARNING},
    };
    size_t before = diagnoses->list.count;
    for (size_t i = 0; i < KT_COUNT(variables); i++) {
        const char *value = getenv(variables[i].name);
        if (value && *value && strcmp(value, "0") != 0)
            kt_diagnose(diagnoses, "other tools", variables[i].health,
                        "unset the variable, or run ktrace outside the tool that sets it",
                        "%s is set: %s", variables[i].name, variables[i].effect);
    }
    if (diagnoses->list.count == before)
        kt_diagnose(diagnoses, "other tools", KT_HEALTH_OK, "", "none is in the way");
}

void kt_doctor_check_software(struct kt_diagnoses *diagnoses)
{
    check_tool(diagnoses, "nvcc", "building annotated kernels");
    check_tool(diagnoses, "ptxas", "--auto");
    check_tool(diagnoses, "nvdisasm", "showing machine code");
    check_library(diagnoses, "libcupti", "cuptiGetVersion", "--timeline");
    check_agent(diagnoses);
    check_other_tools(diagnoses);
}
