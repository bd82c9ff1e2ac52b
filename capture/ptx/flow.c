#include "capture/ptx/flow.h"

enum {
    MAX_EDGES = 1 << 24
};

struct builder {
    struct kt_ptx_flow *flow;
    const struct kt_ptx_module *module;
    struct kt_map label_by_name; /* statements, by name and scope */
    KT_ARRAY(uint32_t) block_by_statement;
    struct kt_error *error;
};

static bool leaves_block(enum kt_ptx_effect effect)
{
    return effect == KT_PTX_BRANCH || effect == KT_PTX_INDEXED_BRANCH || effect == KT_PTX_RETURN ||
           effect == KT_PTX_EXIT || effect == KT_PTX_TRAP;
}

static bool start_block(struct kt_ptx_flow *flow, uint32_t at)
{
    return kt_array_push(&flow->blocks, (struct kt_ptx_block){.first = at,
                                                              .end = at,
                                                              .next = KT_NONE,
                                                              .target = KT_NONE,
                                                              .inner_loop = KT_NONE,
                                                              .outer_loop = KT_NONE,
                                                              .parent_loop = KT_NONE});
}

static bool split_blocks(struct builder *builder, uint32_t count)
{
    struct kt_ptx_flow *flow = builder->flow;
    if (!kt_array_resize(&flow->meanings, count) ||
        !kt_array_resize(&builder->block_by_statement, count) || !start_block(flow, 0))
        return false;
    for (uint32_t i = 0; i < count; i++) {
        const struct kt_ptx_statement *statement = &flow->statements[i];
        flow->meanings.items[i] = kt_ptx_meaning_of(statement);
        if ((statement->kind == KT_PTX_LABEL || kt_ptx_is_try(flow->meanings.items[i].effect) ||
             (i && leaves_block(flow->meanings.items[i - 1].effect))) &&
            !start_block(flow, i))
            return false;
        flow->blocks.items[flow->blocks.count - 1].end = i + 1;
        builder->block_by_statement.items[i] = (uint32_t)flow->blocks.count - 1;
        if ((statement->kind == KT_PTX_LABEL || statement->kind == KT_PTX_TARGET_LIST) &&
            !kt_map_set(&builder->label_by_name, kt_ptx_hash(statement->name, 0) + statement->scope,
                        i))
            return false;
    }
    return start_block(flow, count);
}

/* Inline assembly uses one name in many scopes, so the nearest scope that has it wins. */
static uint32_t find_label(struct builder *builder, const struct kt_ptx_statement *user,
                           struct kt_ptx_text name, enum kt_ptx_statement_kind kind)
{
    uint64_t hash = kt_ptx_hash(name, 0);
    for (uint32_t scope = user->scope; scope != KT_NONE;
         scope = builder->module->scope_parents.items[scope]) {
        uint32_t label = kt_map_get(&builder->label_by_name, hash + scope);
        if (label != KT_NONE && builder->flow->statements[label].kind == kind &&
            kt_ptx_equal(builder->flow->statements[label].name, name))
            return label;
    }
    kt_error_set(builder->error, "it branches to '%.*s', which it does not define",
                 KT_PTX_SHOW(name));
    return KT_NONE;
}

static bool add_edge(struct builder *builder, struct kt_ptx_edge edge)
{
    if (builder->flow->edges.count >= MAX_EDGES)
        return kt_fail(builder->error, "it has more than %d branches", MAX_EDGES);
    builder->flow->blocks.items[edge.to].entry_count++;
    return kt_array_push(&builder->flow->edges, edge) || kt_fail_memory(builder->error);
}

static bool add_indexed_edges(struct builder *builder, uint32_t from,
                              const struct kt_ptx_statement *branch)
{
    uint32_t index = find_label(builder, branch, kt_ptx_operand(branch, 1), KT_PTX_TARGET_LIST);
    if (index == KT_NONE)
        return false;
    const struct kt_ptx_statement *list = &builder->flow->statements[index];
    struct kt_ptx_text rest = list->operands;
    for (struct kt_ptx_token token; (token = kt_ptx_next(&rest)).kind != KT_PTX_END;) {
        if (token.kind != KT_PTX_WORD)
            continue;
        uint32_t label = find_label(builder, list, token.text, KT_PTX_LABEL);
        if (label == KT_NONE ||
            !add_edge(builder,
                      (struct kt_ptx_edge){from, builder->block_by_statement.items[label], true}))
            return false;
    }
    return true;
}

static bool connect_block(struct builder *builder, uint32_t from)
{
    struct kt_ptx_flow *flow = builder->flow;
    struct kt_ptx_block *block = &flow->blocks.items[from];
    bool falls = true;
    if (block->end > block->first) {
        const struct kt_ptx_statement *last = &flow->statements[block->end - 1];
        enum kt_ptx_effect effect = flow->meanings.items[block->end - 1].effect;
        falls = !leaves_block(effect) || last->guard.start;
        if (effect == KT_PTX_INDEXED_BRANCH && !add_indexed_edges(builder, from, last))
            return false;
        if (effect == KT_PTX_BRANCH) {
            uint32_t label = find_label(builder, last, kt_ptx_operand(last, 0), KT_PTX_LABEL);
            if (label == KT_NONE)
                return false;
            block->target = builder->block_by_statement.items[label];
            if (!add_edge(builder, (struct kt_ptx_edge){from, block->target, false}))
                return false;
        }
    }
    block->next = falls ? from + 1 : KT_NONE;
    return !falls || add_edge(builder, (struct kt_ptx_edge){from, from + 1, false});
}

static bool list_entries(struct kt_ptx_flow *flow)
{
    uint32_t end = 0;
    if (!kt_array_resize(&flow->entries, flow->edges.count))
        return false;
    kt_array_each (block, &flow->blocks)
        block->first_entry = end += block->entry_count;
    kt_array_each (edge, &flow->edges)
        flow->entries.items[--flow->blocks.items[edge->to].first_entry] = edge->from;
    return true;
}

/* A block's place in a depth-first search. Its descendants have orders from `order` to `last`. */
struct visit {
    uint32_t order, last, next_edge;
    uint32_t owner; /* leads to the outermost loop found so far that holds it, or to itself */
};

struct search {
    KT_ARRAY(struct visit) visits;
    KT_ARRAY(uint32_t) by_order, pending;
};

static bool enter(struct kt_ptx_flow *flow, struct search *search, uint32_t block)
{
    flow->blocks.items[block].reachable = true;
    search->visits.items[block] = (struct visit){(uint32_t)search->by_order.count, 0,
                                                 flow->blocks.items[block].first_edge, block};
    return kt_array_push(&search->by_order, block) && kt_array_push(&search->pending, block);
}

static bool search_blocks(struct kt_ptx_flow *flow, struct search *search)
{
    if (!kt_array_resize(&search->visits, flow->blocks.count) || !enter(flow, search, 0))
        return false;
    while (search->pending.count) {
        uint32_t block = search->pending.items[search->pending.count - 1];
        struct visit *visit = &search->visits.items[block];
        if (visit->next_edge == flow->edges.count ||
            flow->edges.items[visit->next_edge].from != block) {
            visit->last = (uint32_t)search->by_order.count - 1;
            search->pending.count--;
            continue;
        }
        uint32_t to = flow->edges.items[visit->next_edge++].to;
        if (!flow->blocks.items[to].reachable && !enter(flow, search, to))
            return false;
    }
    return true;
}

static uint32_t owner_of(struct search *search, uint32_t block)
{
    struct visit *visits = search->visits.items;
    while (visits[block].owner != block)
        block = visits[block].owner = visits[visits[block].owner].owner;
    return block;
}

/* Queues those blocks with an edge into `block` that descend from `head`. */
static bool queue_entries(const struct kt_ptx_flow *flow, struct search *search, uint32_t block,
                          uint32_t head)
{
    const struct kt_ptx_block *into = &flow->blocks.items[block];
    for (uint32_t i = 0; i < into->entry_count; i++) {
        uint32_t from = flow->entries.items[into->first_entry + i];
        uint32_t order = search->visits.items[from].order;
        if (flow->blocks.items[from].reachable && order >= search->visits.items[head].order &&
            order <= search->visits.items[head].last && !kt_array_push(&search->pending, from))
            return false;
    }
    return true;
}

/* A loop is what leads back to its head from below it. Inner loops have been gathered already. */
static bool gather_loop(struct kt_ptx_flow *flow, struct search *search, uint32_t head)
{
    if (!queue_entries(flow, search, head, head))
        return false;
    if (search->pending.count)
        flow->blocks.items[head].inner_loop = head;
    while (search->pending.count) {
        uint32_t block = owner_of(search, search->pending.items[--search->pending.count]);
        if (block == head)
            continue;
        search->visits.items[block].owner = head;
        if (flow->blocks.items[block].inner_loop == KT_NONE)
            flow->blocks.items[block].inner_loop = head;
        else
            flow->blocks.items[block].parent_loop = head;
        if (!queue_entries(flow, search, block, head))
            return false;
    }
    return true;
}

static bool find_loops(struct kt_ptx_flow *flow)
{
    struct search search = {0};
    bool found = search_blocks(flow, &search);
    for (size_t i = search.by_order.count; found && i-- > 0;)
        found = gather_loop(flow, &search, search.by_order.items[i]);
    kt_array_each (block, &search.by_order)
        if (flow->blocks.items[*block].inner_loop != KT_NONE)
            flow->blocks.items[*block].outer_loop = owner_of(&search, *block);
    kt_array_free(&search.visits);
    kt_array_free(&search.by_order);
    kt_array_free(&search.pending);
    return found;
}

bool kt_ptx_flow_build(struct kt_ptx_flow *flow, const struct kt_ptx_module *module,
                       const struct kt_ptx_function *function, struct kt_error *error)
{
    struct builder builder = {.flow = flow, .module = module, .error = error};
    *flow = (struct kt_ptx_flow){0};
    if (function->statement_count)
        flow->statements = module->statements.items + function->first_statement;
    bool built = split_blocks(&builder, function->statement_count) || kt_fail_memory(error);
    for (uint32_t block = 0; built && block < flow->blocks.count; block++) {
        flow->blocks.items[block].first_edge = (uint32_t)flow->edges.count;
        built = block + 1 == flow->blocks.count || connect_block(&builder, block);
    }
    kt_map_free(&builder.label_by_name);
    kt_array_free(&builder.block_by_statement);
    return built && ((list_entries(flow) && find_loops(flow)) || kt_fail_memory(error));
}

void kt_ptx_flow_free(struct kt_ptx_flow *flow)
{
    kt_array_free(&flow->meanings);
    kt_array_free(&flow->blocks);
    kt_array_free(&flow->edges);
    kt_array_free(&flow->entries);
}
