#include "tests/support/numbers.h"

static void check_two_ranks(void)
{
    assert_string_equal(launch_numbers(), "0 1");
    assert_int_equal(trace.processes.count, 2);
    for (size_t rank = 0; rank < 2; rank++) {
        uint32_t process = trace.devices.items[load_launch(rank)->device].process;
        assert_int_equal(trace.processes.items[process].rank, kt_events_payload(&events, 0));
    }
}

static void the_ranks_of_torchrun_open_as_one_trace(void **state)
{
    if (run("command -v torchrun").status)
        skip_because("torchrun is absent");
    capture("", "torchrun --standalone --local-addr 127.0.0.1 --nproc-per-node 2 --no-python "
                "$PROGRAMS/host rank");
    check_two_ranks();
}

static void under_mpirun_each_rank_has_a_directory(void **state)
{
    if (run("mpirun --version | grep 'Open MPI'").status)
        skip_because("Open MPI is absent");
    run_ok("mpirun --allow-run-as-root --oversubscribe -n 2 $KTRACE capture "
           "-o $SCRATCH/job/%%h-%%q{OMPI_COMM_WORLD_RANK} -- $BUILD/tests/gpu/programs/host rank");
    open_trace(scratch_path("job"));
    check_two_ranks();
}

int main(void)
{
    return RUN_TESTS(TEST(the_ranks_of_torchrun_open_as_one_trace),
                     TEST(under_mpirun_each_rank_has_a_directory));
}
