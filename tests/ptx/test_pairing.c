/* On random control flow, reducible or not, pushes and pops must pair up along every path,
 * and a twin that states a bound on its cells must keep it. */
#include "capture/ptx/flow.h"
#include "capture/ptx/pass.h"
#include "tests/ptx/twins.h"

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
    if (kt_ptx_is(to, "ktrace_0") && kt_ptx_is(statement->name, "mov.u32"))
        return 1;
    if (kt_ptx_is(to, "ktrace_popped") && kt_ptx_is(from, "1"))
        return -1;
    return 0;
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

/* The worst that a warp can have done on entering a block, with or without a pop waiting. */
struct cost {
    uint32_t cells;
    bool is_reached;
};

/* A push fills a cell, and so does a pop that follows a pop. A probe in a cycle passes any bound.
 */
/* NOLINTNEXTLINE(misc-no-recursion): no deeper than the bound times a small kernel's blocks */
static void fill(const struct kt_ptx_flow *flow, struct cost *costs, uint32_t index, bool popped,
                 uint32_t cells, uint32_t bound)
{
    struct cost *cost = &costs[2 * index + popped];
    if (cost->is_reached && cost->cells >= cells)
        return;
    *cost = (struct cost){cells, true};
    for (uint32_t i = flow->blocks.items[index].first; i < flow->blocks.items[index].end; i++) {
        int change = change_of(&flow->statements[i]);
        if (!change)
            continue;
        cells += change > 0 || popped;
        popped = change < 0;
    }
    assert_in_range(cells, 0, bound);
    kt_array_each (edge, &flow->edges)
        if (edge->from == index)
            fill(flow, costs, edge->to, popped, cells, bound);
}

static void check_bound(const struct kt_ptx_flow *flow, uint32_t bound)
{
    struct cost *costs = calloc(2 * flow->blocks.count, sizeof *costs);
    assert_non_null(costs);
    fill(flow, costs, 0, false, 0, bound);
    free(costs);
}

/* Returns the pushes in the twin's text. */
static unsigned check_twin(const struct kt_buffer *ptx, uint32_t bound)
{
    struct kt_ptx_module module;
    struct kt_ptx_flow flow;
    assert_ok(kt_ptx_parse(&module, (const char *)ptx->bytes, ptx->size, &error));
    assert_int_equal(module.functions.count, 2);
    const struct kt_ptx_function *twin = &module.functions.items[1];
    assert_ok(kt_ptx_flow_build(&flow, &module, twin, &error));
    int *depths = calloc(flow.blocks.count, sizeof *depths);
    assert_non_null(depths);
    walk(&flow, depths, 0, 0);
    free(depths);
    if (bound != KT_NONE)
        check_bound(&flow, bound);
    unsigned pushes = 0;
    for (uint32_t i = 0; i < twin->statement_count; i++)
        pushes += change_of(&flow.statements[i]) > 0;
    kt_ptx_flow_free(&flow);
    kt_ptx_module_free(&module);
    return pushes;
}

static void pushes_and_pops_pair_up(void **state)
{
    unsigned with_loops = 0, with_pushes = 0, with_bounds = 0;
    for (unsigned i = 0; i < KERNELS; i++) {
        struct kt_buffer ptx = {0};
        struct kt_ptx_result result;
        write_kernel(&ptx);
        assert_ok(kt_ptx_instrument(&result, kt_buffer_text(&ptx), ptx.size,
                                    &(struct kt_ptx_options){.level = KT_AUTO_LOOPS}, &error));
        assert_int_equal(result.instrumented, 1);
        with_loops += strstr(kt_buffer_text(&result.text), "// loop") != NULL;
        uint32_t bound = facts_in(kt_buffer_text(&result.text), "k").most_cells;
        with_pushes += check_twin(&result.text, bound) > 0;
        with_bounds += bound && bound != KT_NONE;
        kt_ptx_result_free(&result);
        kt_buffer_free(&ptx);
    }
    assert_in_range(with_loops, KERNELS / 4, KERNELS);
    assert_in_range(with_pushes, with_loops, KERNELS);
    assert_in_range(with_bounds, KERNELS / 50, KERNELS);
}

int main(void)
{
    return RUN_TESTS(TEST(pushes_and_pops_pair_up));
}
