/* The kernels of a module or a library as the program is to see them: without their twins. */
#pragma once

#include "capture/cuda/driver.h"

/* Either is set. */
struct kt_listed {
    CUmodule module;
    CUlibrary library;
};

/* Stores up to `room` handles, and counts all if `count` is not NULL. Returns false, having done
 * nothing, if the driver is to answer: there is no twin, or the call is at fault. */
bool kt_listing_without_twins(struct kt_listed listed, void *handles, unsigned room,
                              unsigned *count, CUresult *result);
