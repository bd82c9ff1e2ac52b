/* Small files that ask for a great deal get an error, within 256 MiB and 5 s of CPU. */
#include "tests/support/builder.h"

#ifdef __SANITIZE_ADDRESS__ /* which needs terabytes of address space */
#define CAPS "ulimit -t 20; export ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=256"
#else
#define CAPS "ulimit -t 5; ulimit -v 262144"
#endif

static void assert_refused(const char *command, const char *file, const char *cause)
{
    struct outcome outcome = run("cd $SCRATCH; " CAPS "; $KTRACE %s %s", command, file);
    assert_contains(outcome.err, cause);
    assert_contains(outcome.err, file);
    assert_int_equal(outcome.status, 1);
}

/* Writes bomb.ktrace: the sample, with one member replaced by the head of a huge zstd frame. */
static void write_bomb(const char *member, uint64_t size)
{
    uint8_t frame[20] = {0x28, 0xb5, 0x2f, 0xfd, 0xe4};
    memcpy(frame + 5, &size, sizeof size);
    run_ok("cd $SCRATCH && tar xf %s", build_sample());
    write_file(scratch_path(member), frame, sizeof frame);
    run_ok("cd $SCRATCH && tar cf bomb.ktrace ktrace-bundle events/0.zst manifest.pb.zst");
}

static void members_that_unpack_too_far_are_refused(void **state)
{
    write_bomb("manifest.pb.zst", UINT64_C(2) << 30);
    assert_refused("stats", "bomb.ktrace", "past the limit of 1.0 GiB");
    write_bomb("events/0.zst", UINT64_C(1) << 60);
    assert_refused("stats", "bomb.ktrace", "past the limit of 8.0 GiB");
    write_bomb("events/0.zst", UINT64_C(4) << 30);
    assert_refused("export --html", "bomb.ktrace", "out of memory");
    assert_string_equal(run_ok("ls -A $SCRATCH | grep -c html || true").out, "0\n");
}

static void json_that_is_too_deep_or_too_long_is_refused(void **state)
{
    run_ok("cd $SCRATCH && repeat() { head -c $1 /dev/zero | tr '\\0' $2; } && "
           "{ echo '{\"x\":'; repeat 1000000 [; } >deep.json && "
           "repeat 1000000 a | gzip >piece.gz && printf '[{\"name\":\"' | gzip >long.json.gz && "
           "yes piece.gz | head -n 1000 | xargs cat >>long.json.gz");
    assert_refused("stats", "deep.json", "deeper than 1000 levels");
    assert_refused("stats", "long.json.gz", "longer than the limit of 8.0 MiB");
}

static void gpu_code_that_unpacks_too_far_is_refused(void **state)
{
    /* The fatbin's header, and one zstd entry of 8 bytes that claims a terabyte. */
    const uint32_t words[22] = {
        0xba55ed50, 1 | 16 << 16, 72, 0, 2, 64, 8, 0, 8, [11] = 90, [14] = 0x8000, [19] = 256};
    write_file(scratch_path("bomb.fatbin"), words, sizeof words);
    assert_refused("resources", "bomb.fatbin", "past the limit of 2.0 GiB");
}

static void member_names_lead_nowhere(void **state)
{
    run_ok("mkdir -p $SCRATCH/names/in/out && cd $SCRATCH/names && cp %s in/t.ktrace && "
           "echo text >f && ln -s .. link && "
           "tar rf in/t.ktrace -P --transform 's,^f$,../escaped,' f && "
           "tar rf in/t.ktrace -P --transform 's,^f$,code/../../../escaped,' f link && "
           "tar rf in/t.ktrace -P --transform \"s,^f$,$PWD/escaped,\" f && rm f link && "
           "cd in && $KTRACE export t.ktrace --html --perfetto -o out/",
           build_sample());
    assert_string_equal(run_ok("cd $SCRATCH/names && find . ! -type d | sort").out,
                        "./in/out/trace.html\n./in/out/trace.pftrace\n./in/t.ktrace\n");
}

int main(void)
{
    return RUN_TESTS(TEST(members_that_unpack_too_far_are_refused),
                     TEST(json_that_is_too_deep_or_too_long_is_refused),
                     TEST(gpu_code_that_unpacks_too_far_is_refused),
                     TEST(member_names_lead_nowhere));
}
