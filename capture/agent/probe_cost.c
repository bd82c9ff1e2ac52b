#include "capture/agent/probe_cost.h"

#include "capture/ptx/probes.h"

#include <string.h>

#define KERNEL "ktrace_probe_cost"

enum {
    RANGES = 32,
    ROUNDS = 3,
    HOPPER = 9
};

/* The last round counts; the others fill the instruction cache. */
static void write_kernel(struct kt_buffer *ptx, const struct kt_probe_text *probes, bool is_hopper)
{
    kt_ptx_write_template(ptx, ".version 6.4\n.target sm_75\n.address_size 64\n"
                               ".visible .entry " KERNEL "(.param .u64 memory) {\n"
                               ".reg .b64 base; .reg .b32 began, ended, round, %0;\n"
                               ".reg .pred again, first;\n"
                               "ld.param.u64 base, [memory]; cvt.u32.u64 %0, base;\n"
                               "mov.u32 round, %%laneid; setp.eq.u32 first, round, 0;\n");
    kt_ptx_write_template(ptx, probes->start);
    kt_ptx_write_template(ptx, "mov.u32 round, 0;\n"
                               "ROUND: .pragma \"nounroll\"; mov.u32 began, %%clock;\n");
    for (int range = 0; range < RANGES; range++) {
        kt_ptx_write_template(ptx, probes->push);
        kt_ptx_write_template(ptx, is_hopper ? probes->hopper_pop : probes->pop);
    }
    /* Storing the tally keeps the probes' work on it alive. */
    kt_buffer_printf(ptx,
                     "mov.u32 ended, %%clock;\n"
                     "add.u32 round, round, 1; setp.lt.u32 again, round, %d; @again bra ROUND;\n"
                     "sub.u32 ended, ended, began;\n"
                     "st.global.v2.u32 [base], {ended, ktrace_tally};\n}\n",
                     ROUNDS);
}

static void link_ptx(CUlinkState link, struct kt_buffer *ptx, struct kt_buffer *cubin)
{
    struct kt_error error;
    char *text = (char *)kt_buffer_text(ptx);
    if (!KT_CUDA(&error, cuLinkAddData, link, CU_JIT_INPUT_PTX, text, strlen(text) + 1, KERNEL, 0,
                 NULL, NULL))
        return;
    void *bytes;
    size_t size;
    if (KT_CUDA(&error, cuLinkComplete, link, &bytes, &size))
        kt_buffer_append(cubin, bytes, size);
}

void kt_probe_cost_compile(struct kt_buffer *cubin, const struct kt_context *context,
                           const struct kt_probe_text *probes)
{
    struct kt_error error;
    CUlinkState link;
    if (!KT_CUDA(&error, cuLinkCreate, 0, NULL, NULL, &link))
        return;
    struct kt_buffer ptx = {0};
    write_kernel(&ptx, probes, kt_driver_capability(context->device) / 10 == HOPPER);
    link_ptx(link, &ptx, cubin);
    kt_buffer_free(&ptx);
    kt_driver.cuLinkDestroy(link);
}

/* The module goes with its context, which is about to end. */
static bool run_kernel(const void *cubin, CUdeviceptr memory, CUstream stream, uint32_t *cycles)
{
    struct kt_error error;
    CUmodule module;
    CUfunction kernel;
    void *arguments[] = {&memory};
    if (!KT_CUDA(&error, cuModuleLoadData, &module, cubin))
        return false;
    if (!KT_CUDA(&error, cuModuleGetFunction, &kernel, module, KERNEL))
        return false;
    if (!KT_CUDA(&error, cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, stream, arguments, NULL))
        return false;
    return kt_device_read(cycles, memory, sizeof *cycles, stream, &error);
}

void kt_probe_cost_spool(struct kt_spool_writer *spool, const struct kt_buffer *cubin,
                         CUdeviceptr memory, CUstream stream)
{
    uint32_t cycles = 0, cost = 0;
    if (cubin->size && run_kernel(cubin->bytes, memory, stream, &cycles))
        cost = (cycles + RANGES) / (2 * RANGES);
    kt_spool_add(spool, KT_FRAME_PROBE_COST, &cost, sizeof cost, NULL);
}
