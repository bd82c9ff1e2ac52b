#include "capture/agent/target.h"

#include "base/map.h"

#include <pthread.h>
#include <stdlib.h>

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct kt_map known_kernels;

void kt_target_note_kernel(CUkernel kernel)
{
    pthread_mutex_lock(&lock);
    kt_map_set(&known_kernels, (uintptr_t)kernel, 0);
    pthread_mutex_unlock(&lock);
}

void kt_target_forget_kernels(void)
{
    pthread_mutex_lock(&lock);
    kt_map_free(&known_kernels);
    pthread_mutex_unlock(&lock);
}

bool kt_target_is_known_kernel(CUfunction handle)
{
    pthread_mutex_lock(&lock);
    bool is_known = kt_map_get(&known_kernels, (uintptr_t)handle) != KT_NONE;
    pthread_mutex_unlock(&lock);
    return is_known;
}

bool kt_target_find(struct kt_target *target, CUfunction handle)
{
    *target = (struct kt_target){.handle = handle, .function = handle};
    if (kt_target_is_known_kernel(handle) ||
        kt_driver.cuFuncGetModule(&target->module, handle) != CUDA_SUCCESS) {
        if (kt_driver.cuKernelGetFunction(&target->function, (CUkernel)handle) != CUDA_SUCCESS)
            return false;
        if (kt_driver.cuFuncGetModule(&target->module, target->function) != CUDA_SUCCESS)
            return false;
    }
    return kt_driver.cuFuncGetName(&target->symbol, target->function) == CUDA_SUCCESS;
}

CUdeviceptr kt_target_variable(const struct kt_target *target, const char *symbol)
{
    CUdeviceptr address;
    if (kt_driver.cuModuleGetGlobal(&address, NULL, target->module, symbol) != CUDA_SUCCESS)
        return 0;
    return address;
}

CUdeviceptr kt_target_take_variable(const struct kt_target *target, char *symbol)
{
    CUdeviceptr address = symbol ? kt_target_variable(target, symbol) : 0;
    free(symbol);
    return address;
}

static int32_t attribute(CUfunction function, CUfunction_attribute which)
{
    int value = -1;
    if (function)
        kt_driver.cuFuncGetAttribute(&value, which, function);
    return value;
}

struct kt_spool_kernel kt_function_facts(CUfunction function, uint32_t row)
{
    return (struct kt_spool_kernel){
        .row = row,
        .binary_version = attribute(function, CU_FUNC_ATTRIBUTE_BINARY_VERSION),
        .registers = attribute(function, CU_FUNC_ATTRIBUTE_NUM_REGS),
        .static_shared = attribute(function, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
        .local = attribute(function, CU_FUNC_ATTRIBUTE_LOCAL_SIZE_BYTES),
        .constant = -1,
        .max_threads = attribute(function, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK),
    };
}
