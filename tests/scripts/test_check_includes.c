/* scripts/check-includes, on trees of one file. */
#include "tests/support/support.h"

static struct outcome check_file(const char *path, const char *line)
{
    run_ok("rm -rf $SCRATCH/tree && mkdir -p $(dirname $SCRATCH/tree/%s)", path);
    const char *text = text_of("#include <stdio.h>\n%s\n", line);
    write_file(scratch_path(text_of("tree/%s", path)), text, strlen(text));
    return run("scripts/check-includes $SCRATCH/tree");
}

static void an_include_that_runs_the_wrong_way_is_named(void **state)
{
    static const char *const wrong[][2] = {
        {"base/a.c", "model/trace.h"},
        {"model/a.h", "analyze/ranges/stats.h"},
        {"analyze/sync/a.c", "formats/open.h"},
        {"formats/a.c", "capture/include/ktrace_layout.h"},
        {"capture/agent/a.cu", "kernels/spec/spec.h"},
        {"kernels/tuner/a.c", "tui/screen/grid.h"},
        {"tui/views/a.c", "kernels/tuner/tuner.h"},
        {"tui/views/a.c", "capture/launcher/capture.h"},
        {"library/a.c", "tui/screen/grid.h"},
        {"library/a.c", "cli/command.h"},
        {"cli/a.c", "tests/support/support.h"},
    };
    for (size_t i = 0; i < KT_COUNT(wrong); i++) {
        const char *path = wrong[i][0];
        const char *header = wrong[i][1];
        struct outcome outcome = check_file(path, text_of("#include \"%s\"", header));
        assert_int_equal(outcome.status, 1);
        assert_contains(outcome.err, text_of("%s:2: ", path));
        assert_contains(outcome.err, text_of("may not include %s", header));
    }
}

static void another_spelling_does_not_hide_one(void **state)
{
    assert_int_equal(check_file("base/a.c", "#include <model/trace.h>").status, 1);
    assert_int_equal(check_file("base/a.c", " #  include \"model/trace.h\"").status, 1);
    assert_int_equal(check_file("base/a.c", "#include \"../model/trace.h\"").status, 1);
    assert_int_equal(check_file("base/a.c", "#include \"./model/trace.h\"").status, 1);
}

static void includes_of_earlier_folders_pass(void **state)
{
    assert_int_equal(check_file("model/a.c", "#include \"model/trace.h\"").status, 0);
    assert_int_equal(check_file("tui/views/a.c", "#include \"formats/open.h\"").status, 0);
    assert_int_equal(check_file("library/a.c", "#include \"kernels/spec/spec.h\"").status, 0);
    assert_int_equal(check_file("cli/a.c", "#include \"tui/screen/grid.h\"").status, 0);
}

static void make_lint_runs_the_check(void **state)
{
    struct outcome plan = run_ok("MAKEFLAGS= make -n lint-all BUILD=${KTRACE_BUILD:-build}");
    assert_contains(text_of("\n%s", plan.out), "\nscripts/check-includes\n");
}

int main(void)
{
    return RUN_TESTS(TEST(an_include_that_runs_the_wrong_way_is_named),
                     TEST(another_spelling_does_not_hide_one),
                     TEST(includes_of_earlier_folders_pass), TEST(make_lint_runs_the_check));
}
