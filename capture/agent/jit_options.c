#include "capture/agent/jit_options.h"

#include "base/array.h"

enum {
    MAX_REGISTERS = 255
};

static void **find(struct kt_jit_options jit, CUjit_option name)
{
    for (unsigned i = jit.names && jit.values ? jit.count : 0; i-- > 0;)
        if (jit.names[i] == name)
            return &jit.values[i];
    return NULL;
}

static unsigned number_or(struct kt_jit_options jit, CUjit_option name, unsigned absent)
{
    void **value = find(jit, name);
    return value ? (unsigned)(uintptr_t)*value : absent;
}

/* THREADS_PER_BLOCK asks that so many threads fit; unlike --maxntid, it does not forbid more.
 * Every 128 threads take a share of 512 registers, in eights. */
static unsigned register_limit(struct kt_jit_options jit)
{
    unsigned asked = number_or(jit, CU_JIT_MAX_REGISTERS, 0);
    unsigned threads = KT_MIN(number_or(jit, CU_JIT_THREADS_PER_BLOCK, 0), 1024U);
    if (!threads)
        return asked;
    unsigned fitting = 512 / ((threads + 127) / 128) / 8 * 8;
    return KT_MIN(asked ? asked : MAX_REGISTERS, fitting);
}

void kt_jit_options_translate(struct kt_jit_options jit, struct kt_buffer *ptxas_options)
{
    unsigned registers = register_limit(jit);
    unsigned level = number_or(jit, CU_JIT_OPTIMIZATION_LEVEL, 3);
    unsigned caching = number_or(jit, CU_JIT_CACHE_MODE, CU_JIT_CACHE_OPTION_NONE);
    if (registers)
        kt_buffer_printf(ptxas_options, " --maxrregcount=%u", registers);
    if (number_or(jit, CU_JIT_MAX_THREADS_PER_BLOCK, 0))
        kt_buffer_printf(ptxas_options, " --maxntid=%u",
                         number_or(jit, CU_JIT_MAX_THREADS_PER_BLOCK, 0));
    if (number_or(jit, CU_JIT_MIN_CTA_PER_SM, 0))
        kt_buffer_printf(ptxas_options, " --minnctapersm=%u",
                         number_or(jit, CU_JIT_MIN_CTA_PER_SM, 0));
    if (number_or(jit, CU_JIT_OVERRIDE_DIRECTIVE_VALUES, 0))
        kt_buffer_printf(ptxas_options, " --override-directive-values");
    if (level < 3)
        kt_buffer_printf(ptxas_options, " -O%u", level);
    if (caching != CU_JIT_CACHE_OPTION_NONE)
        kt_buffer_printf(ptxas_options, " -dlcm=%s",
                         caching == CU_JIT_CACHE_OPTION_CG ? "cg" : "ca");
    if (number_or(jit, CU_JIT_GENERATE_LINE_INFO, 0))
        kt_buffer_printf(ptxas_options, " -lineinfo");
}

static void empty_log(struct kt_jit_options jit, CUjit_option buffer_name, CUjit_option size_name)
{
    void **buffer = find(jit, buffer_name), **size = find(jit, size_name);
    if (buffer && *buffer && number_or(jit, size_name, 0))
        *(char *)*buffer = '\0';
    if (size)
        *size = NULL;
}

void kt_jit_options_answer(struct kt_jit_options jit)
{
    void **time = find(jit, CU_JIT_WALL_TIME);
    if (time)
        *time = NULL;
    empty_log(jit, CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES);
    empty_log(jit, CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES);
}
