#include "tests/support/support.h"

#include "capture/launcher/selection.h"

static struct kt_agent_settings settings_of(struct kt_selection selection)
{
    struct kt_agent_settings settings;
    assert_ok(kt_selection_settings(&selection, &settings, &error));
    return settings;
}

static void blocks_warps_and_sizes_are_read_as_typed(void **state)
{
    struct kt_agent_settings settings = settings_of(
        (struct kt_selection){.blocks = "3-10:2", .warps = "0, 4-6,30-", .buffer_size = "1.5GiB"});
    assert_int_equal(settings.sampling.block_first, 3);
    assert_int_equal(settings.sampling.block_span, 8);
    assert_int_equal(settings.sampling.block_step, 2);
    assert_int_equal(settings.sampling.warp_mask, 0xc0000071);
    assert_int_equal(settings.buffer_size, 3 << 29);
    assert_int_equal(settings_of((struct kt_selection){.blocks = "1-"}).sampling.block_span,
                     UINT32_MAX - 2);
    assert_int_equal(settings_of((struct kt_selection){.warps = "0-:4"}).sampling.warp_mask,
                     0x11111111);
}

static void what_the_gpu_cannot_choose_is_refused(void **state)
{
    static const struct kt_selection wrong[] = {
        {.blocks = "1,5"}, {.blocks = ""},    {.blocks = "0-:0"},    {.blocks = "4294967294"},
        {.warps = ""},     {.warps = "1,32"}, {.buffer_size = "17G"}};
    struct kt_agent_settings settings;
    for (size_t i = 0; i < KT_COUNT(wrong); i++)
        assert_false(kt_selection_settings(&wrong[i], &settings, &error));
}

static void a_full_buffer_is_waited_for_unless_drop_is_asked(void **state)
{
    assert_false(settings_of((struct kt_selection){0}).never_waits);
    assert_false(settings_of((struct kt_selection){.when_full = "wait"}).never_waits);
    assert_true(settings_of((struct kt_selection){.when_full = "drop"}).never_waits);

    struct outcome outcome = run("cd $SCRATCH; $KTRACE capture --when-full block -- touch ran");
    assert_int_not_equal(outcome.status, 0);
    assert_contains(outcome.err, "--when-full takes wait or drop, not 'block'");
    run_ok("test ! -e $SCRATCH/ran -a ! -e $SCRATCH/out");
}

int main(void)
{
    return RUN_TESTS(TEST(blocks_warps_and_sizes_are_read_as_typed),
                     TEST(a_full_buffer_is_waited_for_unless_drop_is_asked),
                     TEST(what_the_gpu_cannot_choose_is_refused));
}
