/* Which sampler each launch gets. */
#include "capture/agent/sampling/plan.h"
#include "tests/support/support.h"

static struct kt_plan plan_of(bool has_stalls, bool has_counters, uint32_t per_shape)
{
    return (struct kt_plan){
        .is_usable = {[KT_SAMPLER_STALLS] = has_stalls, [KT_SAMPLER_COUNTERS] = has_counters},
        .per_shape = per_shape};
}

/* A letter is a kernel, and a capital one runs with probes. The answer has a letter for each launch
 * too: s for stalls, c for counters, and a dot for neither. */
static const char *follow(struct kt_plan plan, const char *launches)
{
    static const char letters[] = {
        [KT_SAMPLER_STALLS] = 's', [KT_SAMPLER_COUNTERS] = 'c', [KT_SAMPLERS] = '.'};
    const char *answer = "";
    for (; *launches; launches++) {
        uint64_t kernel = (uint64_t)(*launches | ('a' - 'A'));
        enum kt_sampler_kind kind = kt_plan_choose(&plan, kernel, kernel);
        if (kind != KT_SAMPLERS)
            kt_plan_count(&plan, kernel, *launches < 'a');
        answer = text_of("%s%c", answer, letters[kind]);
    }
    kt_plan_free(&plan);
    return answer;
}

static void one_sampler_takes_a_few_launches_of_each_kernel(void **state)
{
    assert_string_equal(follow(plan_of(true, false, 2), "aaabab"), "ss.s.s");
    assert_string_equal(follow(plan_of(false, true, 2), "aaabab"), "cc.c.c");
    assert_string_equal(follow(plan_of(false, false, 2), "ab"), "..");
}

static void the_turn_changes_when_the_program_repeats_itself(void **state)
{
    assert_string_equal(follow(plan_of(true, true, 2), "abcabcabcabcabc"), "ccccccssssss...");
}

static void a_late_kernel_gets_both_too(void **state)
{
    const char *late = follow(plan_of(true, true, 2), "aaaaaabbbbbbbbbbbbbbbb") + 6;
    assert_contains(late, "cc");
    assert_contains(late, "ss");
}

static void a_kernel_that_runs_once_gets_counters(void **state)
{
    assert_string_equal(follow(plan_of(true, true, 2), "aaaabcd"), "ccssccc");
}

static void a_kernel_with_probes_is_sampled_with_and_without_them(void **state)
{
    struct kt_plan plan = plan_of(true, false, 1);
    plan.has_plain_runs = true;
    assert_string_equal(follow(plan, "AaAaA"), "sss..");
    assert_string_equal(follow(plan, "aaa"), "s..");
    assert_string_equal(follow(plan, "AAAAAA"), "sss...");
}

static void a_kernel_of_ever_new_shapes_is_given_up(void **state)
{
    struct kt_plan plan = plan_of(true, false, 2);
    size_t sampled = 0;
    for (uint64_t shape = 1; shape <= 1000; shape++)
        sampled += kt_plan_choose(&plan, 1, shape) != KT_SAMPLERS;
    assert_int_equal(sampled, KT_PLAN_SHAPES);
    kt_plan_free(&plan);
}

int main(void)
{
    return RUN_TESTS(TEST(one_sampler_takes_a_few_launches_of_each_kernel),
                     TEST(the_turn_changes_when_the_program_repeats_itself),
                     TEST(a_late_kernel_gets_both_too), TEST(a_kernel_that_runs_once_gets_counters),
                     TEST(a_kernel_with_probes_is_sampled_with_and_without_them),
                     TEST(a_kernel_of_ever_new_shapes_is_given_up));
}
