/* Small files that ask for a great deal get an error, within 256 MiB and 5 s of CPU. */
#include "tests/support/builder.h"

#include <zstd.h>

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

/* Writes many.ktrace, whose manifest is version 1 and then `entries`. */
static void write_manifest(struct kt_buffer *entries)
{
    kt_buffer_append(entries, "\x08\x01", 2);
    size_t size = ZSTD_compressBound(entries->size);
    void *frame = malloc(size);
    ZSTD_CCtx *context = ZSTD_createCCtx();
    ZSTD_CCtx_setParameter(context, ZSTD_c_checksumFlag, 1);
    size = ZSTD_compress2(context, frame, size, entries->bytes, entries->size);
    assert_false(ZSTD_isError(size));
    write_file(scratch_path("manifest.pb.zst"), frame, size);
    run_ok("cd $SCRATCH && : >ktrace-bundle && tar cf many.ktrace ktrace-bundle manifest.pb.zst");
    ZSTD_freeCCtx(context);
    free(frame);
    kt_buffer_free(entries);
}

static void a_manifest_of_too_many_entries_is_refused(void **state)
{
    struct kt_buffer entries = {0};
    for (int i = 0; i <= 1 << 25; i++)
        kt_buffer_append(&entries, "\x22", 2); /* an empty process */
    write_manifest(&entries);
    assert_refused("stats", "many.ktrace", "more entries than the limit of 33,554,432");
}

static void many_source_files_open_within_the_caps(void **state)
{
    struct kt_buffer entries = {0};
    for (int i = 0; i < 200000; i++)
        kt_buffer_printf(&entries, "\x52\x0b\x0a\x06%06d\x12\x01;", i);
    write_manifest(&entries);
    assert_contains(run(CAPS "; $KTRACE stats $SCRATCH/many.ktrace").out, "0 launches");
}

static void source_paths_lead_nowhere(void **state)
{
    const char *secret = scratch_path("secret.cu");
    run_ok("mkdir -p $SCRATCH/paths/in && yes confidential | head -n 9 >%s", secret);
    build_trace();
    kt_trace_add_file(&trace, (struct kt_file){"../../escaped.cu", "embedded\n"});
    build_launch("../../$(touch ran)", 1, 32);
    build_warp(0, 0, 0, 0, 100, NULL);
    build_range("first", 0, 10);
    build_range("second", 10, 20);
    const char *const paths[] = {secret, "../../escaped.cu"};
    assert_int_equal(trace.sites.count, KT_COUNT(paths));
    for (size_t i = 0; i < KT_COUNT(paths); i++) {
        trace.sites.items[i].file = paths[i];
        trace.sites.items[i].line = 1;
    }
    const char *bundle = build_done("paths");
    const char *shown =
        run_ok("cd $SCRATCH/paths/in && $KTRACE export %s --all -o . >&2 && "
               "$KTRACE export %s --bundle -o again.ktrace >&2 && cat trace.html && "
               "$KTRACE view %s --keys 8 --dump 100x30",
               bundle, bundle, bundle)
            .out;
    assert_contains(shown, "embedded");
    assert_lacks(shown, "confidential");
    assert_string_equal(run_ok("cd $SCRATCH && find . -name ran -o -name escaped.cu").out, "");
    open_trace(scratch_path("paths/in/again.ktrace"));
    assert_null(kt_trace_file_text(&trace, secret));
}

int main(void)
{
    return RUN_TESTS(TEST(members_that_unpack_too_far_are_refused),
                     TEST(json_that_is_too_deep_or_too_long_is_refused),
                     TEST(gpu_code_that_unpacks_too_far_is_refused),
                     TEST(member_names_lead_nowhere),
                     TEST(a_manifest_of_too_many_entries_is_refused),
                     TEST(many_source_files_open_within_the_caps), TEST(source_paths_lead_nowhere));
}
