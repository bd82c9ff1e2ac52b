#include "tests/support/builder.h"

#include <unistd.h>

static void exports_go_beside_the_trace_and_tell_of_losses(void **state)
{
    struct outcome outcome = run_ok("$KTRACE export %s --html --perfetto", build_sample());
    assert_string_equal(outcome.out, text_of("%s\n%s\n", scratch_path("sample.html"),
                                             scratch_path("sample.pftrace")));
    run_ok(
        "for f in html pftrace; do grep -q 'lost 7 of 51 events' $SCRATCH/sample.$f || exit; done");
}

static void perfetto_reads_every_slice(void **state)
{
    if (access("../shared/tools/perfetto-sql", R_OK) != 0)
        skip_because("../shared/tools/perfetto-sql is absent");
    const char *rows = run_ok("$KTRACE export %s --perfetto -o $SCRATCH/t >/dev/null && bash "
                              "../shared/tools/perfetto-sql $SCRATCH/t "
                              "'select name, count(*), sum(dur) from slice group by 1'",
                              build_sample())
                           .out;
    assert_contains(rows, "in_flight\t8\t16000\n");
    assert_contains(rows, "wait\t4\t7000\n");
    assert_contains(rows, "done\t4\t0\n");
}

int main(void)
{
    return RUN_TESTS(TEST(exports_go_beside_the_trace_and_tell_of_losses),
                     TEST(perfetto_reads_every_slice));
}
