/* How the command line is split into options, operands and the rest. */
#include "tests/support/support.h"

#define TRACE " tests/formats/fixtures/ikp.json "

static void every_spelling_of_an_option_means_the_same(void **state)
{
    static const char *const lines[] = {
        "$KTRACE stats" TRACE "--format=tsv",
        "$KTRACE stats" TRACE "-f tsv",
        "$KTRACE stats -ftsv" TRACE,
        "$KTRACE stats -f json --format tsv --" TRACE,
        "POSIXLY_CORRECT=1 $KTRACE stats" TRACE "--format tsv",
    };
    const char *expected = run_ok("$KTRACE stats --format tsv" TRACE).out;
    assert_contains(expected, "\tsynthetic\t");
    for (size_t i = 0; i < KT_COUNT(lines); i++)
        assert_string_equal(run_ok("%s", lines[i]).out, expected);
}

static void a_word_with_a_dash_can_be_a_value_or_an_operand(void **state)
{
    assert_contains(run_ok("$KTRACE export" TRACE "--csv -o -").out, ",synthetic,");
    run_ok("cp" TRACE "$SCRATCH/--odd && cd $SCRATCH && $KTRACE stats -- --odd");
    run_ok("cd $SCRATCH && $KTRACE export --csv --output --help -- --odd && test -s ./--help");
}

static void mistakes_are_named(void **state)
{
    static const char *const cases[][2] = {
        {"stats --nonsense=1", "stats has no option --nonsense=1\n"},
        {"stats -Z", "stats has no option -Z\n"},
        {"stats --form tsv", "stats has no option --form\n"},
        {"export --c", "export has no option --c\n"},
        {"export --gzip=9", "--gzip takes no value"},
        {"export -o", "-o needs a value: PATH"},
        {"export --output", "--output needs a value: PATH"},
        {"stats a -- b", "'b' is one argument too many"},
        {"diff a", "too few arguments"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct outcome outcome = run("$KTRACE %s", cases[i][0]);
        assert_int_equal(outcome.status, 2);
        assert_contains(outcome.err, cases[i][1]);
    }
}

static void help_needs_no_operands(void **state)
{
    const char *help = run_ok("$KTRACE diff --help").out;
    assert_contains(help, "usage: ktrace diff");
    assert_string_equal(run_ok("$KTRACE diff -h").out, help);
    assert_string_equal(run_ok("$KTRACE help diff").out, help);
}

int main(void)
{
    return RUN_TESTS(TEST(every_spelling_of_an_option_means_the_same),
                     TEST(a_word_with_a_dash_can_be_a_value_or_an_operand),
                     TEST(mistakes_are_named), TEST(help_needs_no_operands));
}
