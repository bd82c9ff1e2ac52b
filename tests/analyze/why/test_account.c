/* The account of launches that are built by hand, on four SMs, so that each part is known. */
#include "analyze/why/account.h"
#include "model/gaps.h"
#include "tests/support/builder.h"

static struct kt_account account;

static void settle(double run_ns)
{
    build_done("account");
    kt_account_free(&account);
    struct kt_loaded_launch loaded = {&trace, load_launch(0), &events};
    struct kt_site_facts facts = {0};
    assert_true(kt_account_build(&account, &loaded, &facts, run_ns));
    kt_site_facts_free(&facts);
    if (account.is_whole)
        assert_near(account.total_ns, KT_MAX(run_ns, loaded.launch->duration_ns), 0.5);
}

#define assert_percent(part, percent)                                                              \
    assert_near(100 * kt_account_share(&account, KT_PART_##part), percent, 0.2)

static void begin(uint32_t blocks, uint32_t warps)
{
    build_trace();
    build_launch("kernel", blocks, 32 * warps);
}

static void sms_without_blocks_and_the_launch_itself_are_parts(void **state)
{
    begin(1, 1);
    build_warp(0, 0, 0, 0, 2000, NULL);
    settle(2000);
    assert_percent(LAUNCH, 50);
    assert_percent(UNUSED_SMS, 37.5);
    assert_percent(RUNNING, 12.5);
}

/* The fifth block runs on the first SM. */
static void build_five_blocks(uint64_t first_end, uint64_t fifth_start, uint64_t fifth_end)
{
    begin(5, 1);
    for (uint16_t block = 0; block < 4; block++)
        build_warp(block, 0, block, 0, block ? 4000 : first_end, NULL);
    build_warp(4, 0, 0, fifth_start, fifth_end, NULL);
    settle(0);
}

static void an_extra_block_makes_a_last_wave(void **state)
{
    build_five_blocks(4000, 4000, 8000);
    assert_percent(LAST_WAVE, 37.5);
    /* Two that share an SM are long, but neither has more to do. */
    build_five_blocks(8000, 0, 8000);
    assert_percent(LAST_WAVE, 37.5);
    assert_percent(STRAGGLER, 0);
}

/* Eight blocks make two whole waves, but one of them starts late. */
static void whole_waves_have_no_last_wave_to_mend(void **state)
{
    begin(8, 1);
    for (uint16_t block = 0; block < 8; block++) {
        uint64_t start = block / 4 * 4000 + (block == 7 ? 2000 : 0);
        build_warp(block, 0, block % 4, start, start + 4000, NULL);
    }
    settle(0);
    assert_percent(LAST_WAVE, 0);
    assert_percent(RAGGED_END, 15);
}

static void only_a_block_that_is_clearly_longer_straggles(void **state)
{
    static const struct {
        uint64_t end;
        double straggler, ragged_end;
    } cases[] = {{16000, 37.5, 0}, {8800, 0, 6.8}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        begin(4, 1);
        for (uint16_t block = 0; block < 4; block++)
            build_warp(block, 0, block, 0, block == 2 ? cases[i].end : 8000, NULL);
        settle(0);
        assert_percent(STRAGGLER, cases[i].straggler);
        assert_percent(RAGGED_END, cases[i].ragged_end);
        assert_int_equal(account.last_block, 2);
    }
}

/* Two blocks fit an SM, and the last wave leaves one on each. */
static void a_thin_last_wave_is_a_loss_unless_it_runs_faster(void **state)
{
    static const double cases[][2] = {{4000, 25}, {2000, 0}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        begin(12, 1);
        for (uint16_t block = 0; block < 8; block++)
            build_warp(block, 0, block % 4, 0, 4000, NULL);
        for (uint16_t block = 8; block < 12; block++)
            build_warp(block, 0, block % 4, 4000, 4000 + (uint64_t)cases[i][0], NULL);
        settle(0);
        assert_percent(LAST_WAVE, cases[i][1]);
    }
}

/* In each block, all but the first `busy` warps spend 80% of their life at a barrier. */
static void build_uneven_blocks(uint32_t warps, uint32_t busy)
{
    begin(4, warps);
    for (uint16_t block = 0; block < 4; block++) {
        for (uint32_t warp = 0; warp < warps; warp++) {
            build_warp(block, warp, block, 0, 20000, NULL);
            build_range("block_barrier k.cu:1", warp < busy ? 20000 : 4000, 20000);
        }
    }
    settle(0);
}

static void waiting_costs_only_where_other_warps_do_not_hide_it(void **state)
{
    build_uneven_blocks(4, 1);
    assert_percent(LATE_WARP, 60);
    assert_near(account.busiest_ratio, 5, 0.01);
    build_uneven_blocks(32, 16);
    assert_percent(RUNNING, 100);
}

/* The first half of each life lies between two barriers, in code of this kind beside a shared store
 * and a load. */
static void build_fetching_blocks(enum kt_instruction_kind other, bool is_loop)
{
    begin(4, 1);
    uint32_t from = build_site("block_barrier k.cu:1", KT_SITE_RANGE, 1);
    uint32_t to = build_site("block_barrier k.cu:2", KT_SITE_RANGE, 2);
    for (uint16_t block = 0; block < 4; block++) {
        build_warp(block, 0, block, 0, 20000, NULL);
        build_span(from, 0, 2);
        build_span(to, 10000, 10002);
    }
    struct kt_gap gap = {0, from, to, .file = "", .addresses = {0, 0x100}};
    gap.instructions[KT_INSTRUCTION_LOAD] = gap.instructions[KT_INSTRUCTION_SHARED] = 1;
    gap.instructions[other] = 1;
    assert_true(kt_trace_add_gap(&trace, gap));
    struct kt_gap rest = {0, to, from, .file = "", .addresses = {0x110, 0x200}};
    rest.instructions[KT_INSTRUCTION_SHARED] = 8;
    if (is_loop)
        assert_true(kt_trace_add_gap(&trace, rest));
    settle(0);
}

static void code_that_only_fills_shared_memory_is_a_bare_copy(void **state)
{
    build_fetching_blocks(KT_INSTRUCTION_OTHER, true);
    assert_percent(BARE_COPY, 50);
    build_fetching_blocks(KT_INSTRUCTION_FLOAT, true);
    assert_percent(BARE_COPY, 0);
    /* A histogram in shared memory looks the same, but passes its barriers once. */
    build_fetching_blocks(KT_INSTRUCTION_OTHER, false);
    assert_percent(BARE_COPY, 0);
}

static void a_short_range_is_not_blamed_for_time_that_has_no_place(void **state)
{
    static const uint64_t lengths[] = {1000, 19000};
    for (size_t i = 0; i < KT_COUNT(lengths); i++) {
        begin(4, 1);
        for (uint16_t block = 0; block < 4; block++) {
            build_warp(block, 0, block, 0, 20000, NULL);
            build_range("work", 0, lengths[i]);
        }
        settle(0);
        assert_percent(RUNNING, 100);
        bool is_placed = kt_account_main_place(&account, 1U << KT_PART_RUNNING);
        assert_int_equal(is_placed, lengths[i] > 10000);
    }
}

static void a_producer_that_waits_is_no_loss(void **state)
{
    begin(4, 3);
    for (uint16_t block = 0; block < 4; block++) {
        build_warp(block, 0, block, 0, 20000, NULL);
        build_wait("mbarrier_wait k.cu:1", 1000, 9000);
        build_wait("mbarrier_wait k.cu:1", 10000, 18000);
        for (uint32_t warp = 1; warp < 3; warp++) {
            build_warp(block, warp, block, 0, 20000, NULL);
            build_wait("mbarrier_wait k.cu:2", 0, 2000);
            build_wait("mbarrier_wait k.cu:2", 9000, 10000);
        }
    }
    settle(0);
    assert_percent(STARVED, 5);
    assert_percent(RAMP_UP, 10);
    assert_percent(RUNNING, 85);
}

static void build_group_wait(uint32_t pending, uint64_t start, uint64_t end)
{
    uint32_t site = build_wait(text_of("wgmma_wait k.cu:%u", pending), start, end)->site;
    trace.sites.items[site].pending = pending;
}

static void waiting_for_busy_tensor_cores_is_no_loss(void **state)
{
    begin(4, 1);
    for (uint16_t block = 0; block < 4; block++) {
        build_warp(block, 0, block, 0, 10000, NULL);
        build_mark("wgmma_issue k.cu:9", 1000);
        build_group_wait(0, 1100, 8000);
    }
    settle(0);
    assert_percent(RAMP_UP, 10);
    assert_percent(MULTIPLYING, 70);
    assert_percent(BARE_CODE, 20);
}

/* The first group's end is not seen. It is taken to last 1,000 ticks, as the second does. */
static void a_group_that_a_wait_leaves_running_lasts_as_long_as_others(void **state)
{
    begin(4, 1);
    for (uint16_t block = 0; block < 4; block++) {
        build_warp(block, 0, block, 0, 10000, NULL);
        build_mark("wgmma_issue k.cu:9", 0);
        build_group_wait(1, 100, 110);
        trace.sites.items[build_wait("cp_async_wait k.cu:5", 200, 9000)->site].pending = 2;
        build_mark("wgmma_issue k.cu:9", 9000);
        build_group_wait(1, 9100, 9110);
        build_group_wait(0, 9200, 10000);
    }
    settle(0);
    assert_percent(MULTIPLYING, 20);
    assert_percent(STARVED, 80);
}

static void what_the_trace_lacks_is_unseen(void **state)
{
    begin(400, 1);
    build_warp(0, 0, 0, 0, 2000, NULL);
    settle(0);
    assert_percent(UNSEEN, 100);
    assert_int_equal(account.why_unseen, KT_UNSEEN_NEIGHBOURS);

    begin(4, 1);
    for (uint16_t block = 0; block < 4; block++) {
        build_warp(block, 0, block, 0, 10000, NULL);
        build_mark("tcgen05_issue k.cu:9", 0);
        build_wait("mbarrier_wait k.cu:2", 100, 9000);
    }
    settle(0);
    assert_percent(UNSEEN, 100);
    assert_int_equal(account.why_unseen, KT_UNSEEN_TCGEN05);
}

/* A multiplication may run on through a short wait or short code, but not through the long store.
 */
static void without_issues_only_long_stretches_outside_mma_are_bare(void **state)
{
    begin(4, 1);
    for (uint16_t block = 0; block < 4; block++) {
        build_warp(block, 0, block, 0, 20000, NULL);
        build_range("mma", 0, 5000);
        build_range("wait_full", 5000, 6000);
        build_range("mma", 7000, 12000);
        build_range("store", 12000, 20000);
    }
    settle(0);
    assert_percent(MULTIPLYING, 50);
    assert_percent(OTHER_WAIT, 5);
    assert_percent(RUNNING, 5);
    assert_percent(BARE_CODE, 40);
    assert_false(kt_account_sees_multiplications(&account));
}

int main(void)
{
    int failures = RUN_TESTS(
        TEST(sms_without_blocks_and_the_launch_itself_are_parts),
        TEST(an_extra_block_makes_a_last_wave), TEST(whole_waves_have_no_last_wave_to_mend),
        TEST(only_a_block_that_is_clearly_longer_straggles),
        TEST(a_thin_last_wave_is_a_loss_unless_it_runs_faster),
        TEST(waiting_costs_only_where_other_warps_do_not_hide_it),
        TEST(code_that_only_fills_shared_memory_is_a_bare_copy),
        TEST(a_short_range_is_not_blamed_for_time_that_has_no_place),
        TEST(a_producer_that_waits_is_no_loss), TEST(waiting_for_busy_tensor_cores_is_no_loss),
        TEST(a_group_that_a_wait_leaves_running_lasts_as_long_as_others),
        TEST(without_issues_only_long_stretches_outside_mma_are_bare),
        TEST(what_the_trace_lacks_is_unseen));
    kt_account_free(&account);
    return failures;
}
