/* Preloaded only under --timeline. CUPTI serves one tool, so when the program's own profiler turns
 * to it, the agent must first collect its buffers and let go; else both would lose records. */
#include "base/toolkit.h"
#include "capture/agent/control.h"

#include <dlfcn.h>
#include <stddef.h>

enum {
    CUPTI_NOT_INITIALIZED = 15
};

/* Each watched call takes at most four pointers, so one signature serves to pass them all on. */
typedef int cupti_call(void *, void *, void *, void *);

/* A library that was opened locally has its CUPTI outside the global scope. */
static cupti_call *find_real(const char *name, const void *caller)
{
    Dl_info info;
    void *real = dlsym(RTLD_NEXT, name), *library = NULL;
    if (!real && dladdr(caller, &info) &&
        (library = dlopen(info.dli_fname, RTLD_LAZY | RTLD_NOLOAD)))
        real = dlsym(library, name);
    if (!real && (library = kt_toolkit_open_any("libcupti")))
        real = dlsym(library, name);
    return (cupti_call *)real;
}

static void tell_agent(void)
{
    void (*release)(void) = (void (*)(void))dlsym(RTLD_DEFAULT, KT_RELEASE_CUPTI_SYMBOL);
    if (release)
        release();
}

#define WATCH(name)                                                                                \
    __attribute__((visibility("default"))) cupti_call name;                                        \
    int name(void *a, void *b, void *c, void *d)                                                   \
    {                                                                                              \
        cupti_call *real = find_real(#name, __builtin_return_address(0));                          \
        tell_agent();                                                                              \
        return real && real != (name) ? real(a, b, c, d) : CUPTI_NOT_INITIALIZED;                  \
    }

WATCH(cuptiSubscribe)
WATCH(cuptiSubscribe_v2)
WATCH(cuptiActivityRegisterCallbacks)
WATCH(cuptiActivityRegisterTimestampCallback)
