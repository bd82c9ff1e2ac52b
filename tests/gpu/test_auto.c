#include "model/operation.h"
#include "tests/support/probed.h"

enum {
    DELAY = 50000,
    GEMM_LAUNCHES = 7,
    GEMM_RUNS = 5,
    HOPPER = 90
};

/* The launches of unannotated.cu. */
enum {
    BLOCK_WAIT,
    NAMED_WAIT,
    SPIN_WAIT,
    CLUSTER_WAIT,
    TURNS,
    CROWDED,
    LAUNCHES
};

static const char *const ways[] = {"auto", "ptx"};

static bool is_hopper(void)
{
    return trace.devices.items[0].compute_capability == HOPPER;
}

static void check_waits(const char *way)
{
    capture_unchanged(text_of("--auto --instrument %s", way), "$PROGRAMS/unannotated");
    assert_int_equal(trace.launches.count, LAUNCHES);
    assert_near(total_of("block_barrier unannotated.cu:", 1).ticks, DELAY, DELAY / 10.0);
    assert_in_range(total_of("block_barrier", 0).ticks, 1, DELAY / 10);
    assert_true(kt_operation_blocks(trace.sites.items[events.spans.items[0].site].operation));

    load_launch(NAMED_WAIT);
    assert_near(total_of("named_barrier", 1).ticks, DELAY, DELAY / 10.0);
    assert_int_equal(total_of("named_barrier", KT_NONE).count, 2);
    if (!is_hopper())
        return;
    load_launch(SPIN_WAIT);
    assert_int_equal(total_of("mbarrier_wait unannotated.cu:", 1).count, 1);
    assert_near(total_of("mbarrier_wait", 1).ticks, DELAY, DELAY / 10.0);
    load_launch(CLUSTER_WAIT);
    assert_near(total_of("cluster_barrier", 1).ticks, DELAY, DELAY / 10.0);
}

static void waits_last_as_long_as_their_cause(void **state)
{
    for (size_t way = 0; way < KT_COUNT(ways); way++)
        check_waits(ways[way]);
}

static void loops_are_the_turns_of_outer_loops(void **state)
{
    capture_unchanged("--auto=loops --kernel turns", "$PROGRAMS/unannotated");
    assert_int_equal(trace.launches.count, 1);
    assert_int_equal(events.warps.count, 4);
    assert_int_equal(total_of("loop", 0).count, 5);
    assert_int_equal(total_of("loop", KT_NONE).count, 10);
    assert_int_equal(total_of("block_barrier", KT_NONE).count, 10);
}

static void lifetimes_have_no_events(void **state)
{
    for (size_t way = 0; way < KT_COUNT(ways); way++) {
        capture_unchanged(text_of("--auto=lifetimes --instrument %s", ways[way]),
                          "$PROGRAMS/unannotated");
        assert_int_equal(events.spans.count, 0);
        assert_true(events.warps.items[1].end - events.warps.items[1].start > DELAY * 9 / 10);
        load_launch(CROWDED);
        assert_int_equal(events.warps.count, 32);
    }
}

static void guarded_copies_are_marked_or_reported(void **state)
{
    capture("--auto --instrument ptx", "$PROGRAMS/copies");
    if (!is_hopper())
        skip_because("bulk copies need Hopper");
    assert_int_equal(total_of("tma_issue", 0).count, 0);
    assert_int_equal(total_of("tma_issue", 1).count, 2);
    assert_int_equal(total_of("block_barrier", KT_NONE).count, 10);
    assert_int_equal(trace.launches.items[0].problems.count, 0);

    /* There, lane 1 copies. */
    load_launch(1);
    assert_true(events.warps.items[1].flags & KT_WARP_WITHOUT_LANE_0);
    assert_int_equal(total_of("tma_issue", KT_NONE).count, 0);
    assert_int_equal(total_of("block_barrier", KT_NONE).count, 10);
}

static void examples_give_the_same_bits(void **state)
{
    capture_unchanged("--auto=loops", "$PROGRAMS/digest-tiled_gemm");
    assert_true(total_of("block_barrier", KT_NONE).count);
    capture_unchanged("--auto", "$PROGRAMS/digest-reduction");
    assert_true(trace.launches.count);
}

static int by_ticks(const void *left, const void *right)
{
    const struct total *a = left, *b = right;
    return (a->ticks > b->ticks) - (a->ticks < b->ticks);
}

static struct total median_of(struct total *totals, size_t count)
{
    qsort(totals, count, sizeof *totals, by_ticks);
    return totals[count / 2];
}

static struct total median_total(const char *kind)
{
    struct total totals[GEMM_LAUNCHES];
    for (size_t i = 0; i < GEMM_LAUNCHES; i++) {
        load_launch(i);
        totals[i] = total_of(kind, KT_NONE);
    }
    return median_of(totals, GEMM_LAUNCHES);
}

/* Warp 0 produces and the last consumes; the first span of each is the block's barrier. */
static const char *first_wait_of(size_t warp)
{
    return text_of("%s", span_name(&events.spans.items[events.warps.items[warp].first_span + 1]));
}

/* Waits vary from launch to launch by more than the test allows, and now and then most launches of
 * a run wait longer. So the two forms take turns, and their medians are compared. The PTX
 * pass has the probes of the header, except that its waits end before the timer is read. Those of
 * the patcher are lighter, and shift the pipeline less. */
static void automatic_waits_agree_with_annotated_ones(void **state)
{
    static const char *const waits[] = {"wait_empty", "wait_full"};
    struct total annotated[KT_COUNT(waits)][GEMM_RUNS], found[KT_COUNT(waits)][GEMM_RUNS];
    capture("--auto=lifetimes --kernel turns", "$PROGRAMS/unannotated");
    if (!is_hopper())
        skip_because("the GEMM needs Hopper");
    for (size_t turn = 0; turn < GEMM_RUNS; turn++) {
        /* Under --auto, a kernel with annotations has just those. */
        capture("--auto", text_of("$BUILD/examples/hopper_gemm 4096 %d", GEMM_LAUNCHES));
        assert_int_equal(total_of("mbarrier_wait", KT_NONE).count, 0);
        for (size_t i = 0; i < KT_COUNT(waits); i++)
            annotated[i][turn] = median_total(waits[i]);

        capture_unchanged("--auto --instrument ptx",
                          text_of("$PROGRAMS/digest-hopper_gemm 4096 %d", GEMM_LAUNCHES));
        const char *names[] = {first_wait_of(0), first_wait_of(events.warps.count - 1)};
        for (size_t i = 0; i < KT_COUNT(waits); i++)
            found[i][turn] = median_total(names[i]);
        assert_int_equal(total_of("tma_issue", KT_NONE).count, 2 * found[0][turn].count);
    }
    for (size_t i = 0; i < KT_COUNT(waits); i++) {
        struct total marked = median_of(annotated[i], GEMM_RUNS),
                     automatic = median_of(found[i], GEMM_RUNS);
        print_message("measured: %s reads %.0f cycles annotated and %.0f automatic\n", waits[i],
                      (double)marked.ticks / (double)marked.count,
                      (double)automatic.ticks / (double)automatic.count);
        assert_int_equal(automatic.count, marked.count);
        assert_near(automatic.ticks, marked.ticks, (double)marked.ticks / 10);
    }
}

static void a_kernel_without_ptx_is_listed(void **state)
{
    struct outcome outcome = run_ok("$KTRACE capture --auto --instrument ptx -o $SCRATCH/none -- "
                                    "$BUILD/tests/gpu/programs/without-ptx");
    assert_contains(outcome.out, "correct");
    assert_contains(outcome.err, "ran untouched");
    assert_contains(outcome.err, "-gencode");
}

int main(int count, char **words)
{
    if (count > 1)
        cmocka_set_test_filter(words[1]);
    setenv("KTRACE_CACHE", scratch_path("cache"), true);
    return RUN_TESTS(TEST(waits_last_as_long_as_their_cause),
                     TEST(loops_are_the_turns_of_outer_loops), TEST(lifetimes_have_no_events),
                     TEST(guarded_copies_are_marked_or_reported), TEST(examples_give_the_same_bits),
                     TEST(automatic_waits_agree_with_annotated_ones),
                     TEST(a_kernel_without_ptx_is_listed));
}
