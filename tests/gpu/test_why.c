/* ktrace why on a program that runs. The GPU may be shared, so only those causes are checked that
 * another process cannot bring about or hide; tests/analyze/why has the rest, on recorded runs. */
#include "tests/support/inspect.h"

static void a_program_is_explained_from_a_few_of_its_launches(void **state)
{
    const char *screen =
        run_ok("$KTRACE why --all --no-samples -o $SCRATCH/out -- $BUILD/examples/causes").out;
    assert_contains(screen, "causes: correct");
    assert_contains(screen, "few-blocks");
    assert_contains(screen, "local-memory");
    const char *kernels = run_ok("$KTRACE stats $SCRATCH/out -r kernels -f tsv").out;
    assert_string_equal(tsv_field(kernels, "kernel", "launch_bound", "launches"), "384");
    assert_string_equal(tsv_field(kernels, "kernel", "launch_bound", "recorded"), "4");
}

static void one_run_gives_times_and_counts(void **state)
{
    static const char *const pairs[][2] = {{"uncoalesced", "uncoalesced"},
                                           {"bank_conflicts", "bank-conflicts"},
                                           {"atomics", "atomics"},
                                           {"memory_latency<1>", "memory-latency"}};
    const char *screen =
        run_ok("$KTRACE why --no-samples -o $SCRATCH/all -- $BUILD/examples/memory_causes").out;
    assert_contains(screen, "memory_causes: correct");
    const char *table = run_ok("$KTRACE why --all $SCRATCH/all -f tsv").out;
    const char *kernels = run_ok("$KTRACE stats $SCRATCH/all -r kernels -f tsv").out;
    for (size_t i = 0; i < KT_COUNT(pairs); i++) {
        assert_string_equal(tsv_field(table, "kernel", pairs[i][0], "cause"), pairs[i][1]);
        assert_string_equal(tsv_field(kernels, "kernel", pairs[i][0], "launches"), "6");
        assert_string_equal(tsv_field(kernels, "kernel", pairs[i][0], "recorded"), "4");
    }
}

int main(void)
{
    return RUN_TESTS(TEST(a_program_is_explained_from_a_few_of_its_launches),
                     TEST(one_run_gives_times_and_counts));
}
