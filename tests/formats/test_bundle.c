#include "base/file.h"
#include "formats/bundle/bundle.h"
#include "tests/support/builder.h"

static void a_trace_reads_as_it_was_written(void **state)
{
    build_sample();
    const struct kt_launch *launch = load_launch(1);
    assert_string_equal(trace.kernels.items[launch->kernel].name, "demo");
    assert_int_equal(trace.kernels.items[0].resources.registers, 40);
    assert_int_equal(trace.kernels.items[0].resources.local, KT_UNKNOWN);
    assert_int_equal(launch->start_ns, 6000);
    assert_int_equal(events.warps.items[3].kept_until, 9000);
    assert_string_equal(span_payload(need_span(3, "tile", 0)), "-5");
    assert_int_equal(kt_span_end(need_span(2, "in_flight", 1)), 7000);
    assert_int_equal(need_span(3, "work", 0)->depth, 1);
    assert_contains(notices(), "synthetic");
    assert_contains(notices(), "lost 7 of 51 events");
}

/* Returns 0 if the bytes are refused, else a hash of all that they hold. */
static uint64_t contents(const uint8_t *bytes, size_t size)
{
    struct kt_trace opened = {0};
    bool read = kt_bundle_open_memory(&opened, bytes, size, "changed", &error);
    uint64_t hash = opened.launches.count;
    for (size_t i = 0; read && i < opened.launches.count; i++) {
        read = kt_trace_load(&opened, i, &events, &error);
        hash = kt_hash(events.spans.items, events.spans.count * sizeof *events.spans.items,
                       hash + opened.launches.items[i].lost_events);
    }
    kt_array_each (site, &opened.sites)
        hash = kt_hash_text(site->name, hash);
    kt_trace_free(&opened);
    if (!read)
        assert_contains(error.message, "changed: ");
    return read ? hash : 0;
}

static void a_cut_or_changed_bundle_is_refused_or_intact(void **state)
{
    struct kt_mapping file;
    struct kt_buffer copy = {0};
    assert_ok(kt_file_map(&file, build_sample(), &error));
    kt_buffer_append(&copy, file.bytes, file.size);
    uint64_t whole = contents(copy.bytes, copy.size);
    assert_true(whole);
    for (size_t at = 0; at < copy.size; at++) {
        uint64_t cut = contents(copy.bytes, at);
        copy.bytes[at] ^= 0x11;
        uint64_t changed = contents(copy.bytes, copy.size);
        copy.bytes[at] ^= 0x11;
        assert_true((!cut || cut == whole) && (!changed || changed == whole));
    }
    kt_buffer_free(&copy);
    kt_file_unmap(&file);
}

static void a_bundle_is_a_tar_file(void **state)
{
    assert_string_equal(run_ok("tar tf %s", build_sample()).out,
                        "ktrace-bundle\nevents/0.zst\nmanifest.pb.zst\n");
}

int main(void)
{
    return RUN_TESTS(TEST(a_trace_reads_as_it_was_written),
                     TEST(a_cut_or_changed_bundle_is_refused_or_intact),
                     TEST(a_bundle_is_a_tar_file));
}
