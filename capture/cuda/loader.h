/* Loads the CUDA driver as the program runs, so that ktrace also starts where there is none. This
 * part builds without the toolkit; driver.h has the calls that need its headers. */
#pragma once

#include "base/error.h"

#include <stddef.h>
#include <stdint.h>

#define KT_DRIVER_LIBRARY "libcuda.so.1"

/* Fills a struct of function pointers, in the order of `names`, which ends with NULL. Returns the
 * name of one that the library lacks, or NULL. */
const char *kt_api_bind(void *library, const char *const *names, void *table);
/* The same, from the driver of this name or path, which stays loaded. */
bool kt_driver_bind(const char *library, const char *const *names, void *table,
                    struct kt_error *error);

/* Enough to ask what GPUs there are and to run a kernel. Drivers that are too old to capture have
 * these too. Each returns 0 or the driver's error. */
struct kt_basic_driver {
    int (*version)(int *version);
    int (*explain)(int result, const char **words);
    int (*init)(unsigned flags);
    int (*count)(int *count);
    int (*name)(char *name, int size, int device);
    int (*attribute)(int *value, int attribute, int device);
    int (*retain)(void **context, int device);
    int (*release)(int device);
    int (*set_current)(void *context);
    int (*load)(void **module, const void *image);
    int (*function)(void **function, void *module, const char *name);
    int (*global)(uint64_t *address, size_t *size, void *module, const char *name);
    int (*launch)(void *function, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                  unsigned shared, void *stream, void **parameters, void **extra);
    int (*read)(void *to, uint64_t from, size_t size);
};

/* Values of CUdevice_attribute. */
enum {
    KT_ATTRIBUTE_SM_COUNT = 16,
    KT_ATTRIBUTE_MAJOR = 75,
    KT_ATTRIBUTE_MINOR = 76
};

bool kt_basic_driver_load(struct kt_basic_driver *driver, struct kt_error *error);
