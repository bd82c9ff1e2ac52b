#include "tests/support/answers.h"

struct variant {
    const char *kernel, *extra_range;
    uint64_t launches, steady, noisy;
    int64_t registers;
    bool loses_half;
};

/* From launch to launch, "steady" differs by a cycle and "noisy" by 200. */
static const char *build_variant(const char *name, struct variant variant)
{
    build_trace();
    for (uint64_t launch = 0; launch < variant.launches; launch++) {
        build_launch(variant.kernel ? variant.kernel : "k", 1, 32);
        build_warp(0, 0, 0, 0, 20000, NULL)->lost_events = variant.loses_half ? 4 : 0;
        for (uint64_t at = 0; at < (variant.loses_half ? 1U : 2U); at++) {
            build_range("steady", 8000 * at, 8000 * at + variant.steady + launch);
            build_range("noisy", 8000 * at + 3000, 8000 * at + 3000 + variant.noisy + 200 * launch);
        }
        if (variant.extra_range)
            build_range(variant.extra_range, 19000, 19100);
    }
    if (variant.registers)
        trace.kernels.items[0].resources.registers = variant.registers;
    return build_done(name);
}

static const char *diff_against(struct variant after)
{
    struct variant before = {.launches = after.launches, .steady = 998, .noisy = 600};
    const char *path = build_variant("before", before);
    return text_of("diff %s %s", path, build_variant("after", after));
}

static void change_is_told_from_noise(void **state)
{
    const char *diff = diff_against((struct variant){
        .launches = 5, .steady = 1098, .noisy = 800, .registers = 48, .extra_range = "new"});
    const char *rows = columns_of(diff, "name before after change_percent noise_percent verdict");
    assert_contains(rows, "(launch) 10000 10000 0.0 0.6 same\n"
                          "noisy 2000 2400 20.0 80.0 same\n"
                          "steady 2000 2200 10.0 0.4 slower\n"
                          "new - 100 - - added\n"
                          "registers 40 48 20.0 - changed\n");
    assert_contains(rows, "block 32 32 0.0 - same\n");
    assert_lacks(run_ok("$KTRACE %s", diff).out, "threads");
}

static void only_a_real_slowdown_above_the_limit_fails(void **state)
{
    const char *diff = diff_against(
        (struct variant){.launches = 5, .steady = 1098, .noisy = 800, .registers = 80});
    struct outcome outcome = run("$KTRACE %s --fail-above 5", diff);
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "k: steady takes 10.0% longer");
    assert_lacks(outcome.err, "noisy");
    assert_contains(outcome.out, "slower");
    run_ok("$KTRACE %s --fail-above 12%%", diff);
    run_ok("$KTRACE %s --fail-above 0 --name 'launch|noisy'", diff);
    assert_int_equal(run("$KTRACE %s --fail-above 5 --name none", diff).status, 1);
    assert_int_equal(run("$KTRACE %s --fail-above five", diff).status, 2);
    diff = diff_against((struct variant){.launches = 5, .steady = 498, .noisy = 600});
    assert_contains(run_ok("$KTRACE %s --fail-above 0", diff).out, "faster");
}

static void single_launches_cannot_show_noise(void **state)
{
    const char *diff = diff_against((struct variant){.launches = 1, .steady = 1098, .noisy = 600});
    assert_contains(columns_of(diff, "name noise_percent verdict"),
                    "steady - unsure\nnoisy - same\n");
    assert_int_equal(run("$KTRACE %s --fail-above 5", diff).status, 1);
}

static void lost_events_do_not_pass_for_a_gain(void **state)
{
    const char *diff = diff_against(
        (struct variant){.launches = 5, .steady = 998, .noisy = 600, .loses_half = true});
    assert_contains(columns_of(diff, "name before after unit verdict count_before count_after"),
                    "steady 1000 1000 cycles/range same 2 1\n");
}

static void a_renamed_kernel_is_compared_if_it_is_the_only_one(void **state)
{
    const char *diff =
        diff_against((struct variant){.kernel = "k2", .launches = 5, .steady = 998, .noisy = 600});
    assert_contains(columns_of(diff, "kernel name verdict"), "k steady same\n");
}

static void recorded_kernels_are_paired_by_name(void **state)
{
    const char *rows =
        columns_of("diff kernels/recorded/faults kernels/recorded/mended", "kernel name verdict");
    assert_contains(rows,
                    "late_warp (launch) faster\nlate_warp barrier faster\nlate_warp hash same\n");
    assert_contains(rows, "last_wave grid changed\n");
    assert_contains(rows, "overprobed piece removed\n");
    assert_contains(
        columns_of("diff kernels/recorded/faults kernels/recorded/mended", "name noise_percent"),
        "piece -\n");
    struct outcome outcome =
        run("$KTRACE diff kernels/recorded/faults %s --fail-above 5", build_sample());
    assert_int_equal(outcome.status, 1);
    assert_contains(outcome.err, "no time in common");
}

int main(void)
{
    return RUN_TESTS(
        TEST(change_is_told_from_noise), TEST(only_a_real_slowdown_above_the_limit_fails),
        TEST(single_launches_cannot_show_noise), TEST(lost_events_do_not_pass_for_a_gain),
        TEST(a_renamed_kernel_is_compared_if_it_is_the_only_one),
        TEST(recorded_kernels_are_paired_by_name));
}
