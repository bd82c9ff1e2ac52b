/* The mock driver's compiler of PTX. Like the real one, it starts at its first use, and registers
 * an exit handler that takes it down. Its cubins are no more than a title. */
#include "tests/mock/mock.h"

#include <pthread.h>
#include <stdlib.h>

/* NOLINTBEGIN(misc-unused-parameters) */

static atomic_bool is_down;

static void take_down(void)
{
    is_down = true;
}

static void start(void)
{
    atexit(take_down);
}

void mock_use_compiler(void)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start);
    if (is_down)
        mock_fault("PTX was compiled after the compiler's exit handler");
}

CUresult cuLinkCreate(unsigned count, CUjit_option *options, void **values, CUlinkState *link)
{
    *link = NULL;
    return CUDA_SUCCESS;
}

CUresult cuLinkAddData(CUlinkState link, CUjitInputType type, void *bytes, size_t size,
                       const char *name, unsigned count, CUjit_option *options, void **values)
{
    mock_use_compiler();
    return CUDA_SUCCESS;
}

CUresult cuLinkComplete(CUlinkState link, void **bytes, size_t *size)
{
    static char cubin[] = "A cubin of the mock driver.\n";
    mock_use_compiler();
    *bytes = cubin;
    *size = sizeof cubin;
    return CUDA_SUCCESS;
}

CUresult cuLinkDestroy(CUlinkState link)
{
    return CUDA_SUCCESS;
}

/* NOLINTEND(misc-unused-parameters) */
