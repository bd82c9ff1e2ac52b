#include "capture/agent/driver.h"

#include "base/array.h"
#include "capture/agent/settings.h"

#include <dlfcn.h>

struct kt_driver kt_driver;

void *kt_driver_symbol(const char *name)
{
    void *driver = dlopen(KT_REAL_DRIVER, RTLD_LAZY);
    return driver ? dlsym(driver, name) : NULL;
}

bool kt_driver_load(struct kt_error *error)
{
    /* cuda.h has turned each name into that of the version which it declares. */
#define QUOTE(name) #name
#define ENTRY(name) {QUOTE(name), (void **)&kt_driver.name},
    const struct {
        const char *name;
        void **slot;
    } entries[] = {KT_DRIVER_CALLS(ENTRY)};
    for (size_t i = 0; i < KT_COUNT(entries); i++)
        if (!(*entries[i].slot = kt_driver_symbol(entries[i].name)))
            return kt_fail(error,
                           "the driver lacks %s; ktrace needs a driver for CUDA 12.4 or later",
                           entries[i].name);
    return true;
}

bool kt_driver_check(CUresult result, const char *call, struct kt_error *error)
{
    if (result == CUDA_SUCCESS)
        return true;
    const char *words = NULL;
    kt_driver.cuGetErrorString(result, &words);
    return kt_fail(error, "%s: %s", call, words ? words : "unknown error");
}
