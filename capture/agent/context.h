/* What the agent keeps for each CUDA context in which it records. */
#pragma once

#include "base/array.h"
#include "base/map.h"
#include "capture/agent/agent.h"
#include "capture/cuda/driver.h"

struct kt_context;

/* One kind of evidence, gathered from a context while it lives. */
struct kt_collector {
    /* Called with the context current and the agent's lock held. Returns its state, or NULL. */
    void *(*start)(struct kt_context *context, struct kt_error *error);
    /* Saves what is left. `incomplete` is "" if no kernel can still be running. Other threads may
     * still hold the state, so it is never freed. */
    void (*finish)(void *state, const char *incomplete);
};

struct kt_collection {
    const struct kt_collector *collector;
    void *state; /* NULL if it could not start */
};

/* It is never freed either. */
struct kt_context {
    struct kt_context *next;
    CUcontext handle;
    CUdevice device;
    atomic_bool has_ended;
    CUstream stream;             /* for the agent's own writes; each drain has another */
    struct kt_map bound_modules; /* those whose sites a drain may still read */
    KT_ARRAY(struct kt_collection) collections;
};

/* These three need the agent's lock. */

/* Returns a collector's state in the current context, which it starts there if need be; or NULL,
 * having warned. */
void *kt_context_collect(CUcontext handle, const struct kt_collector *collector);
/* The same, but starts nothing. */
void *kt_context_find_state(CUcontext handle, const struct kt_collector *collector);
/* Whether a module, or else a library, has bound code. */
bool kt_context_any_holds(CUmodule module, CUlibrary library);

/* Saves what is left of a context that is about to be destroyed. */
void kt_context_end(CUcontext handle);
void kt_context_end_primary(CUdevice device);

/* The context in which a launch into this stream runs, or NULL. A default stream must be named. */
CUcontext kt_context_of(CUstream stream);

/* What the calling thread had before the agent made calls of its own. */
struct kt_visit {
    CUstreamCaptureMode capture_mode;
    int error_number;
    bool pushed;
};

/* Makes a context current, and allows calls that a stream capture elsewhere would forbid. */
struct kt_visit kt_visit_begin(CUcontext handle);
void kt_visit_end(struct kt_visit *visit);

/* Returns an event that follows all that is in the stream now, or NULL. */
CUevent kt_context_new_event(CUcontext handle, CUstream stream, unsigned flags);

/* These need the context to be current, and wait only for the stream that they are given. */
bool kt_device_write(CUdeviceptr to, const void *from, size_t size, CUstream stream,
                     struct kt_error *error);
bool kt_device_read(void *to, CUdeviceptr from, size_t size, CUstream stream,
                    struct kt_error *error);
/* A stream that the program's own do not hold up. */
bool kt_device_new_stream(CUstream *stream, struct kt_error *error);
/* The bytes of buffer that the settings ask for. */
bool kt_device_buffer_size(uint64_t *size, struct kt_error *error);
/* Allocates a buffer of that size, and `extra` bytes more. */
bool kt_device_allocate_buffer(CUdeviceptr *base, uint64_t size, uint64_t extra,
                               struct kt_error *error);

/* Changes whenever a handle that the agent has seen may come to mean something else. */
extern atomic_uint kt_handle_generation;
