/* --stalls and --counters on a GPU. A machine that forbids counters skips what needs them. */
#include "tests/support/inspect.h"

#define MEMORY_CAUSES "$BUILD/examples/memory_causes"

static void sample(const char *options, const char *command)
{
    struct outcome outcome = capture(text_of("--clobber --timeout 120 %s", options), command);
    assert_contains(outcome.out, "correct");
    if (strstr(outcome.err, "ERR_NVGPUCTRPERM"))
        skip_because("this user may not read the GPU's counters");
    assert_lacks(outcome.err, "not sampled");
}

static const char *field(const char *report, const char *kernel, const char *column)
{
    const char *table = run_ok("$KTRACE stats $SCRATCH/out -r %s -f tsv", report).out;
    return tsv_field(table, "kernel", kernel, column);
}

static void stalls_name_the_line_that_waits_for_memory(void **state)
{
    sample("--stalls", MEMORY_CAUSES);
    assert_string_equal(field("stalls", "memory_latency<1>", "reason"), "long_scoreboard");
    assert_contains(field("stalls", "memory_latency<1>", "source"), "memory_causes.cu:");
}

/* The kernel's work is known, and so is what an SM's tensor cores do in a cycle. Its blocks are
 * persistent, so the longest warp lives for as long as the launch. */
static void counters_see_the_gemms_tensor_cores(void **state)
{
    const double size = 4096, operations_a_cycle = 4096;
    sample("--counters", "$BUILD/examples/hopper_gemm 4096 4");
    double cycles = 0;
    for (size_t i = 0; i < trace.launches.count; i++) {
        uint64_t longest = 0;
        load_launch(i);
        kt_array_each (warp, &events.warps)
            longest = KT_MAX(longest, warp->end - warp->start);
        cycles += (double)longest / (double)trace.launches.count;
    }
    double sms = (double)trace.devices.items[0].sm_count;
    double expected = 100 * 2 * size * size * size / (operations_a_cycle * sms * cycles);
    double sampled = strtod(field("counters", "hopper_gemm", "tensor_percent"), NULL);
    print_message("measured: the GEMM's tensor cores read %.1f%%, and its cycles give %.1f%%\n",
                  sampled, expected);
    assert_near(sampled, expected, 5);
}

static void both_take_turns_beside_probes(void **state)
{
    sample("--auto --per-shape 3 --stalls --counters", MEMORY_CAUSES);
    assert_true(trace.launches.count > 0);
    assert_true(trace.samples.stalls.count > 0);
    assert_true(trace.samples.counters.count > 0);
    assert_string_equal(field("kernels", "uncoalesced", "launches"), "6");
}

static void why_upsets_no_program(void **state)
{
    static const char *const scenarios[] = {"capturing", "awaiting", "leaving"};
    for (size_t i = 0; i < KT_COUNT(scenarios); i++) {
        const char *screen =
            run_ok("$KTRACE why --timeout 40 -- $BUILD/tests/gpu/programs/sampled-plain %s",
                   scenarios[i])
                .out;
        assert_contains(screen, text_of("%s: correct\n", scenarios[i]));
    }
}

int main(void)
{
    return RUN_TESTS(TEST(stalls_name_the_line_that_waits_for_memory),
                     TEST(counters_see_the_gemms_tensor_cores), TEST(both_take_turns_beside_probes),
                     TEST(why_upsets_no_program));
}
