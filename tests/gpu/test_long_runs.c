#include "tests/support/inspect.h"

/* The records are 400 MB. The launcher may allocate 200; the program's limit is lifted again. */
static void host_memory_does_not_grow_with_the_capture(void **state)
{
    struct outcome outcome = run_ok(
        "ulimit -S -d 200000; $KTRACE capture -o $SCRATCH/long --buffer-size 40M -- "
        "sh -c 'ulimit -S -d $(ulimit -H -d); exec $BUILD/tests/gpu/programs/host long_run'");
    open_trace(scratch_path("long"));
    assert_int_equal(trace.launches.count, 400);
    print_message("measured: the program grew by %s", outcome.out);
    assert_in_range(strtol(outcome.out, NULL, 10), 0, 64000);
}

static void check_cut_short(const char *reason)
{
    assert_contains(notices(), reason);
    assert_in_range(trace.launches.count, 2, 399);
    assert_int_equal(load_launch(0)->span_count, 64 * 8 * 128);
}

static void a_write_that_fails_ends_the_recording_but_not_the_program(void **state)
{
    capture("", "sh -c 'ulimit -f 20000; exec $PROGRAMS/host long_run'");
    check_cut_short("File too large");
}

static void a_full_disk_leaves_room_for_the_bundle(void **state)
{
    if (run("mkdir $SCRATCH/disk && unshare -rm mount -t tmpfs none $SCRATCH/disk").status)
        skip_because("a small disk cannot be mounted here");
    run_ok("unshare -rm sh -c 'mount -t tmpfs -o size=20m none $SCRATCH/disk && "
           "$KTRACE capture -o $SCRATCH/disk -- $BUILD/tests/gpu/programs/host long_run && "
           "cp -r $SCRATCH/disk $SCRATCH/copy'");
    open_trace(scratch_path("copy"));
    check_cut_short("the disk is full");
}

int main(void)
{
    return RUN_TESTS(TEST(host_memory_does_not_grow_with_the_capture),
                     TEST(a_write_that_fails_ends_the_recording_but_not_the_program),
                     TEST(a_full_disk_leaves_room_for_the_bundle));
}
