/* On random control flow, reducible or not, pushes and pops must pair up along every path. */
#include "capture/ptx/flow.h"
#include "capture/ptx/pass.h"
#include "tests/support/support.h"

enum {
    KERNELS = 1000,
    LABELS = 7,
    MAX_DEPTH = 2 /* a turn, and a wait in it */
};

static unsigned pick(unsigned count)
{
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return (unsigned)(seed >> 33) % count;
}

static void write_kernel(struct kt_buffer *ptx)
{
    static const char *const bodies[] = {"", "mbarrier.try_wait.b64 p, [b], s;",
                                         "mbarrier.test_wait.b64 p, [b], s;", "@p bar.sync 0;",
                                         "st.u32 [b], 1;"};
    static const char *const ends[] = {"", "", "", "", "@p ret;", "exit;", "@p brx.idx i, T;"};
    kt_buffer_printf(ptx, ".version 8.0\n.target sm_90\n.address_size 64\n.entry k() {\n"
                          "T: .branchtargets L1, L4;\n");
    for (unsigned label = 0; label < LABELS; label++) {
        kt_buffer_printf(ptx, "L%u: %s\n", label, bodies[pick(KT_COUNT(bodies))]);
        if (pick(3))
            kt_buffer_printf(ptx, "%s bra L%u;\n", pick(5) ? "@!p" : "",
                             pick(2) ? label : pick(LABELS));
        kt_buffer_printf(ptx, "%s\n", ends[pick(KT_COUNT(ends))]);
    }
    kt_buffer_printf(ptx, "}\n");
}

static int change_of(const struct kt_ptx_statement *statement)
{
    if (statement->kind != KT_PTX_INSTRUCTION)
        return 0;
    struct kt_ptx_text to = kt_ptx_operand(statement, 0), from = kt_ptx_operand(statement, 1);
    return (kt_ptx_is(to, "ktrace_0") && kt_ptx_is(statement->name, "mov.u32")) -
           (kt_ptx_is(to, "word") && kt_ptx_is(from, "%globaltimer_lo"));
}

/* `depths` holds one more than the depth at which each block is entered, or 0 before it is. */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than a small kernel has blocks */
static void walk(const struct kt_ptx_flow *flow, int *depths, uint32_t index, int depth)
{
    if (depths[index]) {
        assert_int_equal(depths[index], depth + 1);
        return;
    }
    depths[index] = depth + 1;
    for (uint32_t i = flow->blocks.items[index].first; i < flow->blocks.items[index].end; i++) {
        enum kt_ptx_effect effect = flow->meanings.items[i].effect;
        depth += change_of(&flow->statements[i]);
        assert_in_range(depth, 0, effect == KT_PTX_RETURN || effect == KT_PTX_EXIT ? 0 : MAX_DEPTH);
    }
    if (index + 1 == flow->blocks.count)
        assert_int_equal(depth, 0);
    kt_array_each (edge, &flow->edges)
        if (edge->from == index)
            walk(flow, depths, edge->to, depth);
}

static void check_pairing(const struct kt_buffer *ptx)
{
    struct kt_ptx_module module;
    struct kt_ptx_flow flow;
    assert_ok(kt_ptx_parse(&module, (const char *)ptx->bytes, ptx->size, &error));
    assert_ok(kt_ptx_flow_build(&flow, &module, module.functions.items, &error));
    int *depths = calloc(flow.blocks.count, sizeof *depths);
    assert_non_null(depths);
    walk(&flow, depths, 0, 0);
    free(depths);
    kt_ptx_flow_free(&flow);
    kt_ptx_module_free(&module);
}

static void pushes_and_pops_pair_up(void **state)
{
    unsigned with_loops = 0;
    for (unsigned i = 0; i < KERNELS; i++) {
        struct kt_buffer ptx = {0};
        struct kt_ptx_result result;
        write_kernel(&ptx);
        assert_ok(kt_ptx_instrument(&result, kt_buffer_text(&ptx), ptx.size,
                                    &(struct kt_ptx_options){.level = KT_AUTO_LOOPS}, &error));
        assert_int_equal(result.instrumented, 1);
        with_loops += strstr(kt_buffer_text(&result.text), "// loop") != NULL;
        check_pairing(&result.text);
        kt_ptx_result_free(&result);
        kt_buffer_free(&ptx);
    }
    assert_in_range(with_loops, KERNELS / 4, KERNELS);
}

int main(void)
{
    return RUN_TESTS(TEST(pushes_and_pops_pair_up));
}
