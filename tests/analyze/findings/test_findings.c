/* On captures of kernels/examples/faults.cu from a GPU. */
#include "analyze/findings/finding_rules.h"
#include "tests/support/answers.h"
#include "tests/support/builder.h"

#define FAULTS "kernels/recorded/faults"
#define MENDED "kernels/recorded/mended"

static const struct {
    const char *rule, *kernel, *words, *span;
} faults[] = {
    {"few-blocks", "few_blocks", "only 9 blocks, so 123 of 132 SMs", NULL},
    {"last-wave", "last_wave", "the last wave fills 12 of 132 SMs", NULL},
    {"straggler", "straggler", "block 131 runs for", NULL},
    {"late-warp", "late_warp",
     "warp 3 arrives last 100% of the time at barrier (faults.cu:", "barrier"},
    {"waiting", "starved", "producer warps are hardly ever blocked", "wait_full"},
    {"outliers", "slow_path", "132 of 5,280 times", "step"},
    {"uncovered", "unmarked", "comes after prepare (faults.cu:", "prepare"},
    {"probe-cost", "overprobed", "the most frequent is piece", "piece"},
};

static size_t fault_of(const char *kernel)
{
    for (size_t i = 0; i < KT_COUNT(faults); i++)
        if (strcmp(faults[i].kernel, kernel) == 0)
            return i;
    fail_test("%s is not among the faults", kernel);
}

static void every_rule_has_a_fault(void **state)
{
    size_t count = 0;
    for (; kt_rules[count].name; count++)
        assert_string_equal(kt_rules[count].name, faults[count % KT_COUNT(faults)].rule);
    assert_int_equal(count, KT_COUNT(faults));
}

static void each_launch_of_a_fault_fires_its_rule_and_no_other(void **state)
{
    open_trace(FAULTS);
    assert_int_equal(trace.launches.count, 3 * KT_COUNT(faults));
    for (size_t i = 0; i < trace.launches.count; i++) {
        size_t fault = fault_of(trace.kernels.items[load_launch(i)->kernel].name);
        kt_findings findings = {0};
        assert_ok(kt_findings_of_launch(&findings, &trace, i, &events, NULL, &error));
        assert_int_equal(findings.count, 1);
        const struct kt_finding *finding = &findings.items[0];
        assert_string_equal(finding->rule, faults[fault].rule);
        assert_contains(finding->sentence, faults[fault].words);
        assert_int_equal(finding->instance.launch, i);
        assert_true(finding->instance.warp < events.warps.count);
        if (faults[fault].span)
            assert_string_equal(span_name(&events.spans.items[finding->instance.span]),
                                faults[fault].span);
        kt_findings_free(&findings);
    }
}

static void no_launch_of_a_mended_twin_fires_any(void **state)
{
    open_trace(MENDED);
    assert_int_equal(trace.launches.count, 3 * KT_COUNT(faults));
    for (size_t i = 0; i < trace.launches.count; i++) {
        kt_findings findings = {0};
        load_launch(i);
        assert_ok(kt_findings_of_launch(&findings, &trace, i, &events, NULL, &error));
        if (findings.count)
            fail_test("launch %zu: %s", i, findings.items[0].sentence);
    }
}

static void the_summary_ranks_the_costliest_first_and_agrees_with_the_reports(void **state)
{
    const char *summary = run_ok("$KTRACE stats " FAULTS).out;
    assert_contains(summary, "1. straggler: block 131");
    assert_contains(summary, "has 3 more");
    assert_contains(summary, run_ok("$KTRACE stats " FAULTS " -r findings | sed -n 3,8p").out);
    assert_contains(summary, run_ok("$KTRACE stats " FAULTS " -r ranges").out);
}

static void an_override_changes_what_counts_as_waiting(void **state)
{
    assert_stats(FAULTS, "-k starved -r findings --not-wait full", "rule", "");
    assert_stats(MENDED, "-k starved -r findings --wait consume", "rule", "waiting\n");
}

static void a_late_warp_leads_to_the_longest_wait_for_it(void **state)
{
    kt_findings findings = {0};
    build_trace();
    build_launch("k", 4, 96);
    for (uint32_t warp = 0; warp < 12; warp++) {
        uint64_t arrival = warp % 3 == 0 ? 9000 : warp == 8 ? 100 : 200;
        build_warp(warp / 3, warp % 3, (uint16_t)(warp / 3), 0, 9100, NULL);
        build_range("barrier synthetic.cu:1", arrival, 9100);
    }
    trace.sites.items[0].line = 1;
    build_done("late");
    load_launch(0);
    assert_ok(kt_findings_of_launch(&findings, &trace, 0, &events, NULL, &error));
    const struct kt_finding *finding = &findings.items[0];
    assert_contains(finding->sentence, "warp 0 arrives last 100% of the time at barrier "
                                       "synthetic.cu:1; the last");
    assert_int_equal(finding->instance.warp, 8);
    assert_int_equal(kt_span_ticks(&events.spans.items[finding->instance.span]), 9000);
    kt_findings_free(&findings);
}

static const char *rules_of_one_short_range(bool is_wait)
{
    build_trace();
    build_launch("k", 1, 32);
    build_warp(0, 0, 0, 0, 9000, NULL);
    build_range("mbarrier_wait #1", 100, 200);
    trace.sites.items[0].operation = is_wait ? KT_OPERATION_WAIT : KT_OPERATION_UNKNOWN;
    return run_ok("$KTRACE stats %s -r findings --format tsv", build_done("short")).out;
}

static void work_between_automatic_waits_is_no_finding(void **state)
{
    assert_contains(rules_of_one_short_range(false), "uncovered");
    assert_lacks(rules_of_one_short_range(true), "uncovered");
}

int main(void)
{
    return RUN_TESTS(TEST(every_rule_has_a_fault),
                     TEST(each_launch_of_a_fault_fires_its_rule_and_no_other),
                     TEST(no_launch_of_a_mended_twin_fires_any),
                     TEST(the_summary_ranks_the_costliest_first_and_agrees_with_the_reports),
                     TEST(an_override_changes_what_counts_as_waiting),
                     TEST(work_between_automatic_waits_is_no_finding),
                     TEST(a_late_warp_leads_to_the_longest_wait_for_it));
}
