#include "capture/ptx/regions.h"

#include "capture/launcher/auto.h"

static void survey_block(struct kt_ptx_region *head, const struct kt_ptx_flow *flow,
                         const struct kt_ptx_block *block)
{
    for (uint32_t i = block->first; i < block->end; i++) {
        enum kt_ptx_effect effect = flow->meanings.items[i].effect;
        if (effect == KT_PTX_TRY_WAIT || effect == KT_PTX_TEST_WAIT)
            head->wait_statement = KT_MIN(head->wait_statement, i);
        else if (effect != KT_PTX_BOOKKEEPING && effect != KT_PTX_BRANCH && effect != KT_PTX_TRAP)
            head->spin_refused = true;
    }
}

/* No probe can stand on an edge of an indexed branch. */
static void survey_edge(struct kt_ptx_region *regions, const struct kt_ptx_flow *flow,
                        const struct kt_ptx_edge *edge)
{
    const struct kt_ptx_block *from = &flow->blocks.items[edge->from];
    const struct kt_ptx_block *to = &flow->blocks.items[edge->to];
    if (from->outer_loop == edge->to)
        regions[edge->to].loop_statement = from->end - 1;
    if (!edge->indexed)
        return;
    if (to->inner_loop != KT_NONE)
        regions[to->inner_loop].spin_refused = true;
    if (from->outer_loop != KT_NONE &&
        (from->outer_loop != to->outer_loop || from->outer_loop == edge->to))
        regions[from->outer_loop].loop_refused = true;
    if (to->outer_loop != KT_NONE && from->outer_loop != to->outer_loop)
        regions[to->outer_loop].loop_refused = true;
}

static bool is_spin(const struct kt_ptx_region *head)
{
    return head->wait_statement != KT_NONE && !head->spin_refused;
}

bool kt_ptx_find_regions(kt_ptx_regions *regions, const struct kt_ptx_flow *flow, uint32_t level)
{
    if (!kt_array_resize(regions, flow->blocks.count))
        return false;
    kt_array_each (region, regions)
        *region = (struct kt_ptx_region){
            .spin = KT_NONE, .loop = KT_NONE, .wait_statement = KT_NONE, .loop_statement = KT_NONE};
    if (level < KT_AUTO_WAITS)
        return true;
    kt_array_each (block, &flow->blocks) {
        if (block->inner_loop != KT_NONE)
            survey_block(&regions->items[block->inner_loop], flow, block);
        if (block->parent_loop != KT_NONE)
            regions->items[block->parent_loop].spin_refused = true;
    }
    kt_array_each (edge, &flow->edges)
        survey_edge(regions->items, flow, edge);
    for (size_t i = 0; i < flow->blocks.count; i++) {
        const struct kt_ptx_block *block = &flow->blocks.items[i];
        if (block->inner_loop == KT_NONE)
            continue;
        const struct kt_ptx_region *outer = &regions->items[block->outer_loop];
        if (is_spin(&regions->items[block->inner_loop]))
            regions->items[i].spin = block->inner_loop;
        if (level >= KT_AUTO_LOOPS && !is_spin(outer) && !outer->loop_refused &&
            outer->loop_statement != KT_NONE)
            regions->items[i].loop = block->outer_loop;
    }
    return true;
}
