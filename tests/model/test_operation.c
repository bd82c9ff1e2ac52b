#include "model/operation.h"
#include "tests/support/answers.h"

static void only_an_unknown_operation_is_guessed(void **state)
{
    static const struct {
        struct kt_site site;
        enum kt_operation expected;
    } cases[] = {
        {{.name = "wait_full"}, KT_OPERATION_WAIT},
        {{.name = "syncthreads"}, KT_OPERATION_BARRIER},
        {{.name = "mbar_arrive"}, KT_OPERATION_UNKNOWN},
        {{.name = "wait_full", .kind = KT_SITE_MARK}, KT_OPERATION_UNKNOWN},
        {{.name = "wait_full", .operation = KT_OPERATION_ISSUE}, KT_OPERATION_ISSUE},
        {{.name = "sync", .operation = KT_OPERATION_ARRIVE}, KT_OPERATION_ARRIVE},
        {{.name = "step", .operation = KT_OPERATION_BARRIER}, KT_OPERATION_BARRIER},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++)
        assert_int_equal(kt_site_operation(&cases[i].site), cases[i].expected);
}

/* Each name says the opposite of its site's operation. */
static const char *build_misleading_names(enum kt_operation last)
{
    build_trace();
    build_launch("k", 1, 32);
    build_warp(0, 0, 0, 0, 1000, NULL);
    build_range("sync_copy", 0, 600);
    build_range("step", 600, 900);
    trace.sites.items[0].operation = KT_OPERATION_ISSUE;
    trace.sites.items[1].operation = last;
    return build_done("operations");
}

static void a_bundle_keeps_operations_and_reports_go_by_them(void **state)
{
    const char *path = build_misleading_names(KT_OPERATION_BARRIER);
    assert_int_equal(trace.sites.items[0].operation, KT_OPERATION_ISSUE);
    assert_int_equal(trace.sites.items[1].operation, KT_OPERATION_BARRIER);
    assert_stats(path, "-r roles", "wait_cycles main_wait", "300 step\n");
    assert_stats(path, "-r roles --wait copy", "wait_cycles main_wait", "900 sync_copy\n");
}

static void an_operation_of_a_later_version_is_unknown(void **state)
{
    build_misleading_names(KT_OPERATIONS);
    assert_int_equal(trace.sites.items[1].operation, KT_OPERATION_UNKNOWN);
}

/* The fixture is synthetic, and was written before sites had operations. Only its first site has
 * is_wait set. */
static void a_bundle_with_only_is_wait_keeps_its_waits(void **state)
{
    const char *path = "tests/model/fixtures/is-wait.ktrace";
    open_trace(path);
    assert_int_equal(trace.sites.items[0].operation, KT_OPERATION_WAIT);
    assert_int_equal(trace.sites.items[1].operation, KT_OPERATION_UNKNOWN);
    assert_stats(path, "-r roles", "wait_cycles main_wait", "600 first\n");
}

int main(void)
{
    return RUN_TESTS(TEST(only_an_unknown_operation_is_guessed),
                     TEST(a_bundle_keeps_operations_and_reports_go_by_them),
                     TEST(an_operation_of_a_later_version_is_unknown),
                     TEST(a_bundle_with_only_is_wait_keeps_its_waits));
}
