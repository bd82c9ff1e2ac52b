/* Which kernels may run from a second copy of their module. */
#include "capture/ptx/portable.h"
#include "tests/support/toolkit.h"

static const char source[] =
    "#include <cassert>\n#include <cstdio>\n#include <cooperative_groups.h>\n"
    "__device__ int total;\n"
    "__constant__ float weights[4];\n"
    "__managed__ int shared_with_host;\n"
    "__device__ __noinline__ int twice(int x) { return 2 * x; }\n"
    "__device__ __noinline__ int inner(int x) { return x + total; }\n"
    "__device__ __noinline__ int outer(int x) { return inner(x) * x; }\n"
    "extern \"C\" {\n"
    "__global__ void plain(int *p) { __shared__ int s[32]; s[*p] = 1; p[1] = s[p[2]]; }\n"
    "__global__ void prints(int *p) { assert(*p); printf(\"%d\", *p); }\n"
    "__global__ void sine(float *p) { *p = sinf(*p); }\n"
    "__global__ void calls(int *p) { *p = twice(*p); }\n"
    "__global__ void adds(int *p) { atomicAdd(&total, *p); }\n"
    "__global__ void weighs(float *p) { *p *= weights[1]; }\n"
    "__global__ void manages(int *p) { shared_with_host = *p; }\n"
    "__global__ void counts(int *p) { static int turns; *p = turns++; }\n"
    "__global__ void calls_deep(int *p) { *p = outer(*p); }\n"
    "__global__ void calls_pointer(int (*f)(int), int *p) { *p = f(*p); }\n"
    "__global__ void takes_address(int (**f)(int)) { *f = twice; }\n"
    "}\n";

static void only_kernels_that_need_nothing_of_their_module_are(void **state)
{
    static const char *const kernels[] = {"plain",      "prints",        "sine",         "calls",
                                          "adds",       "weighs",        "manages",      "counts",
                                          "calls_deep", "calls_pointer", "takes_address"};
    setenv("SOURCE", source, 1);
    const char *ptx = run_ok("cd $SCRATCH; printenv SOURCE >k.cu; %s -ptx -lineinfo -arch=sm_90 "
                             "k.cu -o -",
                             need_tool("nvcc"))
                          .out;
    struct kt_map portable = {0};
    uint64_t bytes;
    assert_ok(kt_ptx_find_portable(&portable, &bytes, ptx, strlen(ptx), &error));
    const char *found = "";
    for (size_t i = 0; i < KT_COUNT(kernels); i++)
        if (kt_map_get(&portable, kt_hash(kernels[i], strlen(kernels[i]), 0)) != KT_NONE)
            found = text_of("%s %s", found, kernels[i]);
    assert_string_equal(found, " plain prints sine calls");
    kt_map_free(&portable);
}

static void a_module_with_large_variables_is_not_copied(void **state)
{
    static const char ptx[] = ".version 8.0\n.target sm_90\n.address_size 64\n"
                              ".global .align 4 .b8 pool[1073741824];\n.entry k() { ret; }\n";
    struct kt_map portable = {0};
    uint64_t bytes;
    assert_false(kt_ptx_find_portable(&portable, &bytes, ptx, strlen(ptx), &error));
    assert_contains(error.message, "take over 16 MiB");
    assert_int_equal(portable.count, 0);
}

int main(void)
{
    return RUN_TESTS(TEST(only_kernels_that_need_nothing_of_their_module_are),
                     TEST(a_module_with_large_variables_is_not_copied));
}
