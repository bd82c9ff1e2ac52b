/* Hundreds of PyTorch's own kernels, patched. */
#include "tests/support/probed.h"
#include "tests/support/python.h"

enum {
    SHARES = 5 /* processes among which the operators are divided */
};

/* Its digests go to files, since those of several processes would interleave. */
static const char *run_operators(const char *name)
{
    return text_of("sh -c 'seq 0 %d | xargs -P %d -I @ sh -c \"python3 "
                   "tests/gpu/programs/torch_operators.py @ %d >$SCRATCH/%s-@\"'",
                   SHARES - 1, SHARES, SHARES, name);
}

static const char *capture_operators(const char *level)
{
    return text_of("$KTRACE capture --auto=%s --buffer-size 256M -o $SCRATCH/%s -- %s", level,
                   level, run_operators(level));
}

static void check_level(const char *level)
{
    const char *differences =
        run("cd $SCRATCH; for n in $(seq 0 %d); do diff plain-$n %s-$n 2>&1; done", SHARES - 1,
            level)
            .out;
    assert_string_equal(differences, "");

    open_trace(scratch_path(level));
    struct kt_map patched = {0};
    size_t barriers = 0;
    kt_array_each (launch, &trace.launches) {
        const struct kt_kernel *kernel = &trace.kernels.items[launch->kernel];
        load_launch((size_t)(launch - trace.launches.items));
        barriers += check_barriers();
        if (kernel->traced == KT_TRACED_SASS)
            assert_true(kt_map_set(&patched, kt_hash_text(kernel->symbol, 0), 0));
    }
    print_message("measured: %zu of PyTorch's kernels ran patched for %s, in %zu launches, for %s",
                  patched.count, level, trace.launches.count,
                  run_ok("cat $SCRATCH/plain-* | grep -vc refused").out);
    assert_true(patched.count >= 200);
    assert_true(barriers > 10000);
    kt_map_free(&patched);
}

static void pytorch_operators_give_the_same_bits(void **state)
{
    need_patcher();
    if (!has_python_module("torch"))
        skip_because("PyTorch is not installed");
    run_ok("%s & plain=$!; %s & waits=$!; %s && wait $plain && wait $waits", run_operators("plain"),
           capture_operators("waits"), capture_operators("edges"));
    check_level("waits");
    check_level("edges");
}

int main(void)
{
    setenv("KTRACE_CACHE", scratch_path("cache"), true);
    return RUN_TESTS(TEST(pytorch_operators_give_the_same_bits));
}
