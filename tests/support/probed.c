#include "tests/support/probed.h"

#include "base/text.h"

enum {
    HOPPER = 90
};

struct total total_of(const char *kind, uint32_t warp)
{
    struct total total = {0};
    for (uint32_t i = 0; i < events.warps.count; i++) {
        const struct kt_warp *owner = &events.warps.items[i];
        for (uint32_t j = 0; (warp == KT_NONE || warp == i) && j < owner->span_count; j++) {
            const struct kt_span *span = &events.spans.items[owner->first_span + j];
            if (strncmp(span_name(span), kind, strlen(kind)) == 0)
                total = (struct total){total.count + 1, total.ticks + span->ticks};
        }
    }
    return total;
}

void capture_same_output(const char *options, const char *command)
{
    const char *plain = run_ok("PROGRAMS=$BUILD/tests/gpu/programs; %s", command).out;
    assert_true(strlen(plain) > 16);
    assert_string_equal(capture(options, command).out, plain);
}

void capture_unchanged(const char *options, const char *command)
{
    capture_same_output(options, command);
    kt_array_each (launch, &trace.launches)
        assert_int_equal(launch->problems.count, 0);
}

void need_patcher(void)
{
    static int capability;
    if (!capability) {
        capture("--auto --instrument ptx --kernel turns", "$PROGRAMS/unannotated");
        capability = (int)trace.devices.items[0].compute_capability;
    }
    if (capability != HOPPER)
        skip_because("only Hopper's machine code can be patched");
}

/* One passing of a barrier, by the warps of a block. */
struct meeting {
    uint64_t last_arrival, first_leaving;
};

size_t check_barriers(void)
{
    KT_ARRAY(struct meeting) meetings = {0};
    size_t passed = 0;
    kt_array_each (warp, &events.warps) {
        size_t number = 0;
        if (warp > events.warps.items && warp[-1].block != warp->block)
            meetings.count = 0;
        kt_warp_each (span, &events, warp) {
            if (!kt_text_starts_with(span_name(span), "block_barrier"))
                continue;
            if (number == meetings.count)
                assert_true(kt_array_push(&meetings, (struct meeting){0, UINT64_MAX}));
            struct meeting *meeting = &meetings.items[number++];
            meeting->last_arrival = KT_MAX(meeting->last_arrival, kt_span_start(span));
            meeting->first_leaving = KT_MIN(meeting->first_leaving, kt_span_end(span));
            if (meeting->first_leaving < meeting->last_arrival)
                fail_test("warp %u of block %u: %s was left early", warp->index, warp->block,
                          span_name(span));
        }
        passed += number;
    }
    kt_array_free(&meetings);
    return passed;
}
