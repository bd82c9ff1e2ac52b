#include "capture/agent/probe_cost.h"

#include "base/buffer.h"
#include "capture/include/ktrace_probe.h"

enum {
    RANGES = 32,
    ROUNDS = 3
};

/* The last round counts; the others fill the instruction cache. %0 serves as a register's name. */
static void write_kernel(struct kt_buffer *ptx, const char *pop)
{
    struct kt_buffer template = {0};
    kt_buffer_printf(&template,
                     ".version 6.4\n.target sm_75\n.address_size 64\n"
                     ".visible .entry " KT_PROBE_COST_KERNEL "(.param .u64 memory) {\n%s"
                     ".reg .b64 base; .reg .b32 first, last, round, %%0;\n.reg .pred again;\n"
                     "ld.param.u64 base, [memory]; cvt.u32.u64 %%0, base; mov.u32 round, 0;\n"
                     "add.u64 " KTRACE_PTX_CURSOR ", base, 8; add.u32 ktrace_end, %%0, 4096;\n"
                     "mov.u32 first, %%laneid; setp.eq.u32 ktrace_room, first, 0;\n"
                     "mov.u32 ktrace_clock, 0; mov.u32 ktrace_word, 0; mov.u32 ktrace_tally, 1;\n"
                     "mov.u32 ktrace_lag, 0;\n"
                     "ROUND: .pragma \"nounroll\"; mov.u32 first, %%clock;\n",
                     KTRACE_PTX_DECLARE);
    for (int range = 0; range < RANGES; range++)
        kt_buffer_printf(&template, "%s%s", KTRACE_PTX_EVENT, pop);
    kt_buffer_printf(
        &template,
        "mov.u32 last, %%clock;\n"
        "add.u32 round, round, 1; setp.lt.u32 again, round, %d; @again bra ROUND;\n"
        "sub.u32 last, last, first; st.global.v2.u32 [base], {last, ktrace_tally};\n}\n",
        ROUNDS);
    for (const char *at = kt_buffer_text(&template); *at; at++)
        if (at[0] != '%' || at[1] != '%')
            kt_buffer_append(ptx, at, 1);
    kt_buffer_free(&template);
}

uint32_t kt_probe_cost(const struct kt_context *context, CUstream stream)
{
    struct kt_buffer ptx = {0};
    struct kt_error error;
    CUmodule module;
    CUfunction kernel;
    CUdeviceptr memory = context->arena.control.slots;
    uint32_t cycles = 0;
    int major = 0;
    kt_driver.cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
                                   context->device);
    write_kernel(&ptx, major == 9 ? KTRACE_PTX_POP_HOPPER : KTRACE_PTX_POP);
    /* The module goes with its context, which is about to end. */
    bool measured = KT_CUDA(&error, cuModuleLoadData, &module, kt_buffer_text(&ptx)) &&
                    KT_CUDA(&error, cuModuleGetFunction, &kernel, module, KT_PROBE_COST_KERNEL) &&
                    KT_CUDA(&error, cuLaunchKernel, kernel, 1, 1, 1, 32, 1, 1, 0, stream,
                            (void *[]){&memory}, NULL) &&
                    KT_CUDA(&error, cuMemcpyDtoHAsync, &cycles, memory, sizeof cycles, stream) &&
                    KT_CUDA(&error, cuStreamSynchronize, stream);
    kt_buffer_free(&ptx);
    return measured ? (cycles + RANGES) / (2 * RANGES) : 0;
}
