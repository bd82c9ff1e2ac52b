/* On synthetic launches, whose GPU has 4 SMs of 65,536 registers. */
#include "capture/launcher/probe_effects.h"
#include "tests/support/builder.h"

static void add_kernel(const char *name, uint32_t blocks, int64_t registers, int64_t spills)
{
    build_launch(name, blocks, 256);
    struct kt_resources *resources = &trace.kernels.items[trace.kernels.count - 1].resources;
    resources->registers = registers;
    resources->spill_stores = spills;
    resources->static_shared = 0;
}

static const char *described(const bool *was_built_with_probes)
{
    struct kt_buffer notes = {0};
    assert_true(kt_probe_effects_describe(&trace, was_built_with_probes, &notes));
    const char *text = text_of("%s", kt_buffer_text(&notes));
    kt_buffer_free(&notes);
    return text;
}

static void the_worst_spills_are_named_among_builds_with_probes(void **state)
{
    build_trace();
    add_kernel("little", 1, 32, 8);
    add_kernel("much", 1, 32, 196);
    add_kernel("twinned", 1, 32, 500);
    add_kernel("unknown", 1, KT_UNKNOWN, KT_UNKNOWN);
    const char *notes = described((bool[]){true, true, false, true});
    assert_contains(notes, "probes may be why much (the worst of 2 kernels) spills 196 bytes; ");
    assert_lacks(notes, "registers");
    assert_string_equal(described((bool[]){false, false, false, true}), "");
}

static const char *described_alone(uint32_t blocks, int64_t registers)
{
    build_trace();
    add_kernel("k", blocks, registers, 0);
    return described((bool[]){true});
}

/* An SM holds four such blocks up to 64 registers, and three up to 80. */
static void registers_are_told_only_where_a_few_less_would_fit_more_blocks(void **state)
{
    assert_contains(described_alone(13, 66), "why k has 66 registers, which limit its blocks");
    assert_string_equal(described_alone(12, 66), "");
    assert_string_equal(described_alone(1000, 80), "");
    assert_string_equal(described_alone(1000, 32), "");
}

int main(void)
{
    return RUN_TESTS(TEST(the_worst_spills_are_named_among_builds_with_probes),
                     TEST(registers_are_told_only_where_a_few_less_would_fit_more_blocks));
}
