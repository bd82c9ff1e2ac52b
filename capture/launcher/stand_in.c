#include "capture/launcher/stand_in.h"

#include "base/own_files.h"
#include "base/text.h"
#include "capture/agent/settings.h"
#include "capture/launcher/environment.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>

#define DRIVER "libcuda.so.1"
#define AGENT "libktrace-agent.so"
#define CUPTI_WATCH "libktrace-cupti-watch.so"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"

static bool is_64_bit_library(const char *path)
{
    struct kt_mapping file;
    struct kt_error ignored;
    bool is = kt_file_map(&file, path, &ignored) && file.size > EI_CLASS &&
              memcmp(file.bytes, ELFMAG, SELFMAG) == 0 && file.bytes[EI_CLASS] == ELFCLASS64;
    kt_file_unmap(&file);
    return is;
}

/* The loader knows only the search path that this process started with. */
static char *search_driver(const char *list)
{
    char *found = NULL;
    while (!found && list && *list) {
        int length = (int)strcspn(list, ":;");
        char *path = length ? kt_text_format("%.*s/" DRIVER, length, list) : NULL;
        found = path && is_64_bit_library(path) ? realpath(path, NULL) : NULL;
        free(path);
        list += length + (list[length] != 0);
    }
    return found;
}

char *kt_stand_in_find_driver(const kt_strings *environment, struct kt_error *error)
{
    char *chosen = search_driver(kt_environment_get(environment, "LD_LIBRARY_PATH"));
    if (chosen)
        return chosen;
    struct link_map *library;
    void *handle = dlopen(DRIVER, RTLD_LAZY | RTLD_LOCAL);
    char *path = handle && dlinfo(handle, RTLD_DI_LINKMAP, &library) == 0
                     ? realpath(library->l_name, NULL)
                     : NULL;
    if (!path)
        kt_error_set(error, "this machine has no NVIDIA driver (" DRIVER " did not load)");
    return path;
}

char *kt_stand_in_find_agent(struct kt_error *error)
{
    const char *chosen = getenv("KTRACE_AGENT");
    char *found = chosen ? realpath(chosen, NULL) : kt_own_binary_find(AGENT);
    if (!found && chosen)
        kt_error_set_errno(error, "KTRACE_AGENT names %s", chosen);
    else if (!found)
        kt_error_set(error,
                     AGENT " is not beside ktrace; install the CUDA toolkit and run make again");
    return found;
}

static bool add_link(const char *directory, const char *name, const char *target)
{
    char *path = kt_text_format("%s/%s", directory, name);
    bool linked = path && symlink(target, path) == 0;
    free(path);
    return linked;
}

bool kt_stand_in_install(const char *directory, const char *agent, const char *driver,
                         kt_strings *environment, struct kt_error *error)
{
    /* Preloading wins over a program's own search path; the search path serves "libcuda.so". */
    char *preloaded = kt_text_format("%s/" DRIVER, directory);
    bool installed =
        preloaded && add_link(directory, DRIVER, agent) &&
        add_link(directory, "libcuda.so", agent) && add_link(directory, KT_REAL_DRIVER, driver) &&
        kt_environment_extend(environment, "LD_PRELOAD", preloaded, false) &&
        kt_environment_extend(environment, "LD_LIBRARY_PATH", directory, true) &&
        kt_environment_extend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0", true);
    free(preloaded);
    return installed || kt_fail_errno(error, "cannot fill %s", directory);
}

bool kt_stand_in_add_timeline(const char *directory, const char *agent, kt_strings *environment,
                              struct kt_error *error)
{
    char *watch = kt_text_format("%.*s/" CUPTI_WATCH, (int)(strrchr(agent, '/') - agent), agent),
         *preloaded = kt_text_format("%s/" CUPTI_WATCH, directory);
    bool added = watch && preloaded && access(watch, R_OK) == 0 &&
                 add_link(directory, CUPTI_WATCH, watch) &&
                 kt_environment_extend(environment, "LD_PRELOAD", preloaded, false) &&
                 (kt_environment_get(environment, NVTX_VARIABLE) ||
                  kt_environment_set(environment, NVTX_VARIABLE, agent));
    if (!added)
        kt_error_set_errno(error, "--timeline needs " CUPTI_WATCH " beside %s", agent);
    free(preloaded);
    free(watch);
    return added;
}
