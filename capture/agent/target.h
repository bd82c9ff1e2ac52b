/* A kernel that is about to run, as the driver knows it in the current context. */
#pragma once

#include "capture/cuda/driver.h"
#include "capture/spool/spool.h"

struct kt_target {
    CUfunction handle; /* as the program gave it: a CUfunction or a CUkernel */
    CUfunction function;
    CUmodule module;
    const char *symbol;
};

/* Notes that a handle is a CUkernel, which spares a failing call that other tools would report. */
void kt_target_note_kernel(CUkernel kernel);
/* Forgets those notes, once a handle may come to mean something else. */
void kt_target_forget_kernels(void);
bool kt_target_is_known_kernel(CUfunction handle);

bool kt_target_find(struct kt_target *target, CUfunction handle);
/* Returns 0 if the module has no such variable. `symbol` is freed, and may be NULL. */
CUdeviceptr kt_target_take_variable(const struct kt_target *target, char *symbol);
CUdeviceptr kt_target_variable(const struct kt_target *target, const char *symbol);
/* What the driver says of a function's resources. */
struct kt_spool_kernel kt_function_facts(CUfunction function, uint32_t row);
