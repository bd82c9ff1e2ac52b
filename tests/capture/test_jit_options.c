#include "capture/agent/jit_options.h"
#include "tests/support/toolkit.h"

#define BARE ".version 8.0\\n.target sm_90\\n.address_size 64\\n.entry bare() { ret; }"

enum {
    MAX_OPTIONS = 3
};

struct translation {
    const char *expected;
    unsigned count;
    CUjit_option names[MAX_OPTIONS];
    uintptr_t values[MAX_OPTIONS];
};

static const struct translation translations[] = {
    {" --maxrregcount=80", 1, {CU_JIT_MAX_REGISTERS}, {80}},
    {" --maxrregcount=40", 2, {CU_JIT_MAX_REGISTERS, CU_JIT_MAX_REGISTERS}, {80, 40}},
    {" --maxrregcount=64", 1, {CU_JIT_THREADS_PER_BLOCK}, {1024}},
    {" --maxrregcount=168", 1, {CU_JIT_THREADS_PER_BLOCK}, {257}},
    {" --maxrregcount=255", 1, {CU_JIT_THREADS_PER_BLOCK}, {32}},
    {" --maxrregcount=48", 2, {CU_JIT_THREADS_PER_BLOCK, CU_JIT_MAX_REGISTERS}, {1024, 48}},
    {" --maxntid=256 --minnctapersm=2 --override-directive-values",
     3,
     {CU_JIT_MAX_THREADS_PER_BLOCK, CU_JIT_MIN_CTA_PER_SM, CU_JIT_OVERRIDE_DIRECTIVE_VALUES},
     {256, 2, 1}},
    {" -O0", 1, {CU_JIT_OPTIMIZATION_LEVEL}, {0}},
    {" -dlcm=cg", 1, {CU_JIT_CACHE_MODE}, {CU_JIT_CACHE_OPTION_CG}},
    {" -dlcm=ca -lineinfo",
     2,
     {CU_JIT_GENERATE_LINE_INFO, CU_JIT_CACHE_MODE},
     {1, CU_JIT_CACHE_OPTION_CA}},
    {"", 3, {CU_JIT_OPTIMIZATION_LEVEL, CU_JIT_LOG_VERBOSE, CU_JIT_MAX_REGISTERS}, {4, 1, 0}},
};

static const char *translated(struct translation given)
{
    struct kt_buffer options = {0};
    void *values[MAX_OPTIONS];
    memcpy(values, given.values, sizeof values);
    kt_jit_options_translate((struct kt_jit_options){given.names, values, given.count}, &options);
    const char *text = text_of("%s", kt_buffer_text(&options));
    kt_buffer_free(&options);
    return text;
}

static void each_option_becomes_one_that_ptxas_takes(void **state)
{
    for (size_t i = 0; i < KT_COUNT(translations); i++)
        assert_string_equal(translated(translations[i]), translations[i].expected);
    for (size_t i = 0; i < KT_COUNT(translations); i++)
        run_ok("printf '" BARE "' > $SCRATCH/k.ptx; %s -arch=sm_90%s $SCRATCH/k.ptx -o /dev/null",
               need_tool("ptxas"), translations[i].expected);
}

static void a_count_without_arrays_is_no_options(void **state)
{
    struct kt_buffer options = {0};
    kt_jit_options_translate((struct kt_jit_options){.count = 3}, &options);
    kt_jit_options_answer((struct kt_jit_options){.count = 3});
    assert_int_equal(options.size, 0);
}

static void logs_are_emptied_only_where_they_have_room(void **state)
{
    char info[] = "stale", errors[] = "kept";
    CUjit_option names[] = {CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, CU_JIT_INFO_LOG_BUFFER,
                            CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES,
                            CU_JIT_WALL_TIME};
    const uintptr_t numbers[] = {sizeof info, (uintptr_t)info, (uintptr_t)errors, 0, 1};
    void *values[KT_COUNT(names)];
    memcpy(values, numbers, sizeof values);
    kt_jit_options_answer((struct kt_jit_options){names, values, KT_COUNT(names)});
    assert_null(values[0]);
    assert_string_equal(info, "");
    assert_string_equal(errors, "kept");
    assert_null(values[4]);
}

int main(void)
{
    return RUN_TESTS(TEST(each_option_becomes_one_that_ptxas_takes),
                     TEST(a_count_without_arrays_is_no_options),
                     TEST(logs_are_emptied_only_where_they_have_room));
}
