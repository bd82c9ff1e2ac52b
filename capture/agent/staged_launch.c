#include "capture/agent/staged_launch.h"

#include "capture/agent/context.h"
#include "capture/agent/launch.h"

#include <string.h>

struct staged {
    struct kt_shape shape;
    KT_ARRAY(uint8_t) arguments;
    size_t size;
};

static struct {
    pthread_mutex_t lock;
    KT_ARRAY(struct staged) functions;
    struct kt_map by_handle;
} known = {.lock = PTHREAD_MUTEX_INITIALIZER};

/* Takes the lock, which the caller must release. Returns NULL without memory. */
static struct staged *lock_staged(CUfunction function)
{
    pthread_mutex_lock(&known.lock);
    uint32_t index = kt_map_get(&known.by_handle, (uintptr_t)function);
    if (index != KT_NONE)
        return &known.functions.items[index];
    index = (uint32_t)known.functions.count;
    if (!kt_array_push(&known.functions, (struct staged){.shape.block = {1, 1, 1}}) ||
        !kt_map_set(&known.by_handle, (uintptr_t)function, index))
        return NULL;
    return &known.functions.items[index];
}

void kt_staged_set_block(CUfunction function, int x, int y, int z)
{
    struct staged *staged = lock_staged(function);
    if (staged)
        memcpy(staged->shape.block, (int[]){x, y, z}, sizeof staged->shape.block);
    pthread_mutex_unlock(&known.lock);
}

void kt_staged_set_shared(CUfunction function, unsigned bytes)
{
    struct staged *staged = lock_staged(function);
    if (staged)
        staged->shape.dynamic_shared = bytes;
    pthread_mutex_unlock(&known.lock);
}

static bool make_space(struct staged *staged, size_t size)
{
    return size <= staged->arguments.count || kt_array_resize(&staged->arguments, size);
}

void kt_staged_set_size(CUfunction function, unsigned bytes)
{
    struct staged *staged = lock_staged(function);
    if (staged && make_space(staged, bytes))
        staged->size = bytes;
    pthread_mutex_unlock(&known.lock);
}

void kt_staged_set_bytes(CUfunction function, int offset, const void *bytes, size_t size)
{
    struct staged *staged = lock_staged(function);
    if (staged && offset >= 0 && size && make_space(staged, (size_t)offset + size))
        memcpy(staged->arguments.items + offset, bytes, size);
    pthread_mutex_unlock(&known.lock);
}

bool kt_staged_launch(CUfunction function, int width, int height, CUstream stream, CUresult *result)
{
    if (!kt_agent_has_driver() || width < 0 || height < 0)
        return false;
    struct kt_binding binding = kt_binding_find(function, kt_context_of(stream));
    if (!binding.kernel && !binding.parameter.exists && !binding.release1)
        return false;

    /* The launch may be held, so it gets a copy. */
    struct kt_buffer arguments = {0};
    const struct staged *staged = lock_staged(function);
    struct kt_shape shape = staged ? staged->shape : (struct kt_shape){0};
    if (staged)
        kt_buffer_append(&arguments, staged->arguments.items, staged->size);
    pthread_mutex_unlock(&known.lock);

    void *extra[5];
    kt_arguments_set_buffer(extra, arguments.bytes, &arguments.size);
    memcpy(shape.grid, (int[]){width, height, 1}, sizeof shape.grid);
    *result = CUDA_ERROR_OUT_OF_MEMORY;
    if (staged && !arguments.failed)
        *result = kt_launch_kernel((void *)kt_driver.cuLaunchKernel, function, shape, stream,
                                   (struct kt_arguments){NULL, arguments.size ? extra : NULL});
    kt_buffer_free(&arguments);
    return true;
}
