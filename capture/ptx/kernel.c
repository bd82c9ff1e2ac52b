/* Copies a kernel's body block by block, with probes between its statements.
 *
 * A wait of one instruction gets a push before it and a pop after. A spin or a loop is a set of
 * blocks (regions.h), and gets its probes on the edges into and out of that set. Every way out of
 * the kernel gets an epilogue. Since all of the code is in view, a probe leaves out what one of
 * ktrace.cuh must always do: the fence stands only after barriers, and lane 0 is looked for at most
 * once in a block. */
#include "capture/ptx/kernel.h"

#include "capture/include/ktrace_signal.h"
#include "capture/launcher/auto.h"
#include "capture/ptx/count_probes.h"
#include "capture/ptx/counting.h"
#include "capture/ptx/header_markers.h"
#include "capture/ptx/iket_probes.h"
#include "capture/ptx/markers.h"
#include "capture/ptx/regions.h"
#include "capture/ptx/sync_probes.h"

enum {
    MAX_HOPS = 16
};

#define WAIT_TYPE (KTRACE_SITE_PUSH | KTRACE_SITE_WAIT)
#define ISSUE_TYPE (KTRACE_SITE_MARK | KTRACE_SITE_ISSUE)

struct writer {
    struct kt_ptx_probes *probes;
    struct kt_buffer *out;
    const struct kt_ptx_module *module;
    const struct kt_ptx_plan *plan;
    struct kt_ptx_flow flow;
    kt_ptx_regions regions;
    struct kt_ptx_iket_writer iket;
    const char *copied;     /* the original is in `out` up to here */
    uint32_t guessed_loc;   /* the module's first that lies after `copied` */
    bool multiplying;       /* the open group of multiplications has its mark */
    bool marks_commit;      /* and that mark stands for its commit too */
    uint32_t last_wait;     /* the last of this block that always runs, or 0 */
    uint32_t repeats_until; /* the blocks before this one may run more than once */
    struct kt_ptx_namer namer;
    struct kt_ptx_counter counter;
    struct kt_map bare_registers, deferring_spins;
};

/* Leaves out the guessed .loc directives, so that the twin's machine code has the lines that its
 * sites have. */
static void copy_to(struct writer *writer, const char *end)
{
    const struct kt_ptx_module *module = writer->module;
    for (; writer->guessed_loc < module->guessed_locs.count; writer->guessed_loc++) {
        struct kt_ptx_text loc = module->guessed_locs.items[writer->guessed_loc];
        if (loc.end > end)
            break;
        kt_buffer_append(writer->out, writer->copied, (size_t)(loc.start - writer->copied));
        writer->copied = loc.end;
    }
    kt_buffer_append(writer->out, writer->copied, (size_t)(end - writer->copied));
    writer->copied = end;
}

static void write_and_free(struct writer *writer, struct kt_ptx_event event)
{
    if (event.name)
        kt_ptx_write_event(writer->probes, writer->out, &event);
    free((char *)event.name);
}

static void write_event(struct writer *writer, uint32_t type, const char *kind, uint32_t statement)
{
    struct kt_ptx_event event = kt_ptx_event_at(&writer->namer, type, kind, statement);
    if (type == ISSUE_TYPE)
        event.guarded_as = &writer->flow.statements[statement];
    write_and_free(writer, event);
}

/* What a statement waits on or signals. Without edges, only the groups that it leaves running. */
static struct kt_ptx_sync sync_at(const struct writer *writer, uint32_t statement)
{
    struct kt_ptx_sync sync = kt_ptx_sync_of(&writer->flow.statements[statement]);
    if (!writer->probes->records_edges)
        return (struct kt_ptx_sync){.pending = sync.pending};
    return sync;
}

/* An event that also records a sync, which may be none. */
static void write_sync_event(struct writer *writer, uint32_t type, const char *kind,
                             uint32_t statement, struct kt_ptx_sync sync)
{
    uint32_t packed = kt_ptx_packed_type(writer->probes, &sync);
    type |= packed ? packed : kt_ptx_sync_type(&sync);
    struct kt_ptx_event event = kt_ptx_event_at(&writer->namer, type, kind, statement);
    if (!sync.object.start) {
        write_and_free(writer, event);
        return;
    }
    event.is_from_header = true;
    kt_ptx_open_sync_payload(writer->probes, writer->out, &sync, &writer->bare_registers);
    write_and_free(writer, event);
    kt_buffer_printf(writer->out, "}\n");
}

static bool defers(const struct writer *writer, uint32_t spin)
{
    return spin != KT_NONE && kt_map_get(&writer->deferring_spins, spin) != KT_NONE;
}

/* `entry` is the block of the spin that comes next. */
static void write_spin_push(struct writer *writer, uint32_t spin, uint32_t entry)
{
    const char *kind = writer->flow.meanings.items[spin].name;
    if (!writer->probes->records_edges) {
        write_event(writer, WAIT_TYPE, kind, spin);
    } else if (!defers(writer, spin)) {
        struct kt_ptx_sync sync = sync_at(writer, kt_ptx_first_try_from(&writer->flow, entry));
        write_sync_event(writer, WAIT_TYPE, kind, spin, sync);
    } else {
        uint32_t type = WAIT_TYPE | KTRACE_SYNC_MBARRIER_WAIT << KTRACE_SITE_SYNC_SHIFT |
                        KTRACE_PAYLOAD_POINTER << KTRACE_SITE_PAYLOAD_SHIFT;
        struct kt_ptx_event event = kt_ptx_event_at(&writer->namer, type, kind, spin);
        event.defers_payload = true;
        write_and_free(writer, event);
        kt_ptx_write_deferral(writer->out);
    }
}

/* Opens a scope whose contents run only where the statement's guard holds. Returns what close_guard
 * must be given. */
static bool open_guard(struct writer *writer, const struct kt_ptx_statement *statement)
{
    bool has_lane_0 = writer->probes->has_lane_0;
    copy_to(writer, statement->whole.start);
    if (statement->guard.start) {
        kt_buffer_printf(writer->out, "{ @%s%.*s bra KTRACE_SKIP;\n", statement->negated ? "" : "!",
                         KT_PTX_SHOW(statement->guard));
        writer->probes->has_lane_0 = false;
    }
    return has_lane_0;
}

static void close_guard(struct writer *writer, const struct kt_ptx_statement *statement,
                        bool had_lane_0)
{
    if (!statement->guard.start)
        return;
    kt_buffer_printf(writer->out, "\nKTRACE_SKIP: }\n");
    writer->probes->has_lane_0 = had_lane_0;
}

/* What happens to the open ranges along an edge. */
struct crossing {
    bool ends_spin, ends_turn;
    uint32_t to;
    bool owes_payload;   /* it leaves a spin that defers its payload */
    uint32_t loop, spin; /* those to push, or KT_NONE */
    bool flushes;
};

static bool has_ranges(const struct kt_ptx_plan *plan)
{
    return plan->has_markers || plan->level >= KT_AUTO_WAITS;
}

/* `to` is KT_NONE for the way out of the kernel. */
static struct crossing crossing_of(const struct writer *writer, uint32_t from, uint32_t to)
{
    const struct kt_ptx_region nowhere = {.spin = KT_NONE, .loop = KT_NONE};
    const struct kt_ptx_region *a = &writer->regions.items[from];
    const struct kt_ptx_region *b = to == KT_NONE ? &nowhere : &writer->regions.items[to];
    /* A spin may share its head with a loop, and then going back to try again is no new turn. */
    bool retries = a->spin != KT_NONE && a->spin == b->spin;
    bool new_turn = a->loop != b->loop || (b->loop == to && !retries);
    bool new_spin = !retries || new_turn;
    struct crossing crossing = {.to = to, .loop = KT_NONE, .spin = KT_NONE};
    if (new_spin) {
        crossing.owes_payload = defers(writer, a->spin);
        crossing.ends_spin = a->spin != KT_NONE;
        crossing.spin = b->spin;
    }
    if (new_turn) {
        crossing.ends_turn = a->loop != KT_NONE;
        crossing.loop = b->loop;
    }
    if (to != KT_NONE && b->silent_loop == to && a->silent_loop != to)
        crossing.flushes = has_ranges(writer->plan);
    return crossing;
}

static void write_crossing(struct writer *writer, struct crossing crossing)
{
    if (crossing.owes_payload)
        kt_ptx_write_deferred_payload(writer->probes, writer->out, &(struct kt_ptx_sync){0},
                                      &writer->bare_registers);
    if (crossing.ends_spin)
        kt_ptx_write_spin_end(writer->probes, writer->out);
    if (crossing.ends_turn)
        kt_ptx_write_pop(writer->probes, writer->out);
    if (crossing.flushes)
        kt_ptx_write_flush(writer->probes, writer->out);
    if (crossing.loop != KT_NONE)
        write_event(writer, KTRACE_SITE_PUSH, "loop",
                    writer->regions.items[crossing.loop].loop_statement);
    if (crossing.spin != KT_NONE)
        write_spin_push(writer, crossing.spin, crossing.to);
}

/* Where all ways in cross alike, their probes stand once, in the block. That spares branches. */
static bool has_shared_crossing(const struct writer *writer, uint32_t block)
{
    return writer->regions.items[block].is_entered_alike;
}

/* Whether a block does nothing but end the kernel. A jump there gets an epilogue of its own: with
 * a shared one, ptxas would hold lanes that return early until the others arrive, and those may be
 * at a barrier that counts on the former having exited. */
static bool only_exits(const struct kt_ptx_flow *flow, uint32_t index)
{
    for (unsigned hops = 0; hops < MAX_HOPS && index != KT_NONE; hops++) {
        const struct kt_ptx_block *block = &flow->blocks.items[index];
        uint32_t at = block->first;
        if (at < block->end && flow->statements[at].kind == KT_PTX_LABEL)
            at++;
        if (at == block->end) {
            index = block->next;
            continue;
        }
        enum kt_ptx_effect effect = flow->meanings.items[at].effect;
        if (flow->statements[at].guard.start)
            return false;
        if (effect != KT_PTX_BRANCH)
            return effect == KT_PTX_RETURN || effect == KT_PTX_EXIT;
        index = block->target;
    }
    return index == KT_NONE;
}

static void write_arrival(struct writer *writer, uint32_t index)
{
    const struct kt_ptx_flow *flow = &writer->flow;
    const struct kt_ptx_block *block = &flow->blocks.items[index];
    if (!has_shared_crossing(writer, index))
        return;
    if (block->first < block->end && flow->statements[block->first].kind == KT_PTX_LABEL)
        copy_to(writer, flow->statements[block->first].whole.end);
    write_crossing(writer, crossing_of(writer, flow->entries.items[block->first_entry], index));
}

static void write_epilogue(struct writer *writer)
{
    if (writer->plan->counts)
        kt_ptx_write_count_fence(writer->out);
    kt_ptx_write_epilogue(writer->out);
}

/* Puts probes before a branch or an exit, on the path that takes it. */
static void write_departure(struct writer *writer, uint32_t block,
                            const struct kt_ptx_statement *statement)
{
    uint32_t target = writer->flow.blocks.items[block].target;
    if (only_exits(&writer->flow, target))
        target = KT_NONE;
    struct crossing crossing = crossing_of(writer, block, target);
    bool has_probes = crossing.ends_spin || crossing.ends_turn || crossing.flushes;
    has_probes |= crossing.loop != KT_NONE || crossing.spin != KT_NONE;
    if (target != KT_NONE && (!has_probes || has_shared_crossing(writer, target)))
        return;
    bool had_lane_0 = open_guard(writer, statement);
    write_crossing(writer, crossing);
    if (target == KT_NONE) {
        write_epilogue(writer);
        kt_buffer_printf(writer->out, "exit;");
        writer->copied = statement->whole.end;
    } else {
        /* The guard has been tested, so the branch is copied without it. */
        writer->copied = statement->name.start;
    }
    copy_to(writer, statement->whole.end);
    close_guard(writer, statement, had_lane_0);
}

/* A try that stands alone may fail, and nothing has released it then. */
static void write_timeout(struct writer *writer, uint32_t index)
{
    bool had_lane_0 = writer->probes->has_lane_0;
    kt_buffer_printf(writer->out, "{ @%.*s bra KTRACE_RELEASED;",
                     KT_PTX_SHOW(kt_ptx_operand(&writer->flow.statements[index], 0)));
    write_event(writer, KTRACE_SITE_MARK | KTRACE_SYNC_MBARRIER_TIMEOUT << KTRACE_SITE_SYNC_SHIFT,
                "mbarrier_timeout", index);
    kt_buffer_printf(writer->out, "KTRACE_RELEASED: }\n");
    writer->probes->has_lane_0 = had_lane_0;
}

/* Of the waits of a block, only the last reads the timer. That places the others well enough. */
static void write_wait(struct writer *writer, uint32_t index)
{
    const struct kt_ptx_statement *statement = &writer->flow.statements[index];
    struct kt_ptx_meaning meaning = writer->flow.meanings.items[index];
    uint32_t type = WAIT_TYPE;
    if (meaning.effect == KT_PTX_BARRIER)
        type |= KTRACE_SITE_BARRIER;
    if (index < writer->last_wait)
        type |= KTRACE_SITE_UNTIMED;

    bool had_lane_0 = open_guard(writer, statement);
    write_sync_event(writer, type, meaning.name, index, sync_at(writer, index));
    copy_to(writer, statement->whole.end);
    if (meaning.effect == KT_PTX_TRY_WAIT)
        kt_ptx_write_await(writer->out, kt_ptx_operand(statement, 0));
    else if (meaning.effect != KT_PTX_WAIT)
        kt_ptx_write_fence(writer->out);
    kt_ptx_write_wait_end(writer->probes, writer->out, type);
    if (meaning.effect == KT_PTX_TRY_WAIT && writer->probes->records_edges)
        write_timeout(writer, index);
    close_guard(writer, statement, had_lane_0);
}

/* These marks carry no timer of their own: the pops of the waits around them do. */
static void write_issue(struct writer *writer, uint32_t index)
{
    copy_to(writer, writer->flow.statements[index].whole.start);
    write_event(writer, ISSUE_TYPE, writer->flow.meanings.items[index].name, index);
}

static void write_signal(struct writer *writer, uint32_t index, const struct kt_ptx_sync *sync)
{
    const struct kt_ptx_statement *statement = &writer->flow.statements[index];
    struct kt_ptx_event event = kt_ptx_event_at(
        &writer->namer, KTRACE_SITE_MARK | kt_ptx_sync_type(sync), sync->name, index);
    if (!event.name)
        return;
    bool had_lane_0 = open_guard(writer, statement);
    kt_ptx_open_sync_payload(writer->probes, writer->out, sync, &writer->bare_registers);
    kt_ptx_write_signal(writer->probes, writer->out, &event, sync);
    kt_buffer_printf(writer->out, "}\n");
    close_guard(writer, statement, had_lane_0);
    free((char *)event.name);
}

/* Whether a multiplication always runs on to the commit of its group, and only once. */
static bool is_committed_at_once(const struct writer *writer, uint32_t block, uint32_t index)
{
    if (writer->flow.statements[index].guard.start)
        return false;
    for (uint32_t i = index; i < writer->flow.blocks.items[block].end; i++)
        if (writer->flow.meanings.items[i].effect == KT_PTX_MULTIPLY_COMMIT)
            return sync_at(writer, i).sync == KT_SYNC_WGMMA_COMMIT &&
                   !writer->flow.statements[i].guard.start;
    return false;
}

/* Writes what the level of edges adds to a statement. Returns true if that is all its probes. */
static bool write_edge_probes(struct writer *writer, uint32_t block, uint32_t index)
{
    const struct kt_ptx_statement *statement = &writer->flow.statements[index];
    struct kt_ptx_meaning meaning = writer->flow.meanings.items[index];
    struct kt_ptx_sync sync = sync_at(writer, index);
    if (meaning.effect == KT_PTX_MULTIPLY_ISSUE && !writer->multiplying) {
        writer->marks_commit = is_committed_at_once(writer, block, index);
        if (!writer->marks_commit)
            return false;
        copy_to(writer, statement->whole.start);
        write_event(writer, KTRACE_SITE_MARK | KTRACE_SYNC_WGMMA_COMMIT << KTRACE_SITE_SYNC_SHIFT,
                    meaning.name, index);
        return true;
    }
    if (sync.sync == KT_SYNC_WGMMA_COMMIT && writer->marks_commit) {
        writer->marks_commit = false;
        return true;
    }
    if (KTRACE_IS_SIGNAL(sync.sync)) {
        write_signal(writer, index, &sync);
        return true;
    }
    bool is_deferred =
        kt_ptx_is_try(meaning.effect) && defers(writer, writer->regions.items[block].spin);
    if (!is_deferred && !sync.name)
        return false;
    bool had_lane_0 = open_guard(writer, statement);
    if (is_deferred)
        kt_ptx_write_deferred_payload(writer->probes, writer->out, &sync, &writer->bare_registers);
    else
        write_sync_event(writer, KTRACE_SITE_MARK, sync.name, index, sync);
    close_guard(writer, statement, had_lane_0);
    return true;
}

static void write_wait_or_issue(struct writer *writer, uint32_t block, uint32_t index)
{
    enum kt_ptx_effect effect = writer->flow.meanings.items[index].effect;
    bool is_lone_try = effect == KT_PTX_TRY_WAIT && writer->regions.items[block].spin == KT_NONE;
    if (kt_ptx_is_wait(effect) || is_lone_try)
        write_wait(writer, index);
    if (effect == KT_PTX_COPY_ISSUE || (effect == KT_PTX_MULTIPLY_ISSUE && !writer->multiplying))
        write_issue(writer, index);
}

static void write_automatic_probes(struct writer *writer, uint32_t block, uint32_t index)
{
    enum kt_ptx_effect effect = writer->flow.meanings.items[index].effect;
    if (!writer->probes->records_edges || !write_edge_probes(writer, block, index))
        write_wait_or_issue(writer, block, index);
    if (effect == KT_PTX_MULTIPLY_ISSUE || effect == KT_PTX_MULTIPLY_COMMIT)
        writer->multiplying = effect == KT_PTX_MULTIPLY_ISSUE;
}

/* Whether a later probe could run past this statement, which has no pop to stop it. */
static bool needs_fence(const struct writer *writer, enum kt_ptx_effect effect)
{
    const struct kt_ptx_plan *plan = writer->plan;
    if (effect == KT_PTX_CALL)
        return plan->calls_waits && has_ranges(plan);
    bool is_run_past = effect == KT_PTX_BARRIER || effect == KT_PTX_GRID_WAIT;
    return is_run_past && plan->has_markers && plan->level < KT_AUTO_WAITS;
}

/* Whether a warp can stay in this statement for ever, although it has no probe. */
static bool may_hang_unseen(const struct kt_ptx_statement *statement, enum kt_ptx_effect effect)
{
    if (statement->kind != KT_PTX_INSTRUCTION)
        return false;
    return effect == KT_PTX_CALL || kt_ptx_has_stem(statement->name, "setmaxnreg.inc");
}

static bool write_statement(struct writer *writer, uint32_t block, uint32_t index,
                            struct kt_error *error)
{
    const struct kt_ptx_statement *statement = &writer->flow.statements[index];
    enum kt_ptx_effect effect = writer->flow.meanings.items[index].effect;
    if (writer->plan->counts && statement->kind == KT_PTX_INSTRUCTION) {
        copy_to(writer, statement->whole.start);
        kt_ptx_write_counts(&writer->counter, block, index);
    }
    if (effect == KT_PTX_BRANCH || effect == KT_PTX_RETURN || effect == KT_PTX_EXIT)
        write_departure(writer, block, statement);
    if (has_ranges(writer->plan) && may_hang_unseen(statement, effect)) {
        copy_to(writer, statement->whole.start);
        kt_ptx_write_flush(writer->probes, writer->out);
    }
    if (writer->plan->level >= KT_AUTO_WAITS)
        write_automatic_probes(writer, block, index);
    copy_to(writer, statement->whole.end);
    if (needs_fence(writer, effect))
        kt_ptx_write_fence(writer->out);
    if (statement->kind != KT_PTX_ANNOTATION || writer->plan->counts)
        return true;
    if (kt_ptx_iket_id_of(statement) != KT_NONE)
        return kt_ptx_iket_write(&writer->iket, block, statement, error);
    if (statement->name.start)
        return kt_ptx_write_header_marker(writer->probes, writer->out, writer->module, statement,
                                          error);
    return kt_ptx_write_marker(writer->probes, writer->out, writer->module, statement, error);
}

static void survey_block(struct writer *writer, uint32_t index)
{
    const struct kt_ptx_flow *flow = &writer->flow;
    const struct kt_ptx_block *block = &flow->blocks.items[index];
    writer->last_wait = 0;
    writer->probes->has_lane_0 = false;
    for (uint32_t i = block->first; i < block->end; i++) {
        if (kt_ptx_is_wait(flow->meanings.items[i].effect) && !flow->statements[i].guard.start)
            writer->last_wait = i;
        writer->probes->has_lane_0 |= kt_ptx_is_aligned(&flow->statements[i]);
    }
    /* Whatever its shape, a cycle through a block has an edge that leads back over it. */
    for (uint32_t i = 0; i < block->entry_count; i++) {
        uint32_t from = flow->entries.items[block->first_entry + i];
        if (from >= index)
            writer->repeats_until = KT_MAX(writer->repeats_until, from + 1);
    }
    writer->probes->may_repeat = index < writer->repeats_until;
}

static bool write_block(struct writer *writer, uint32_t index, struct kt_error *error)
{
    const struct kt_ptx_block *block = &writer->flow.blocks.items[index];
    survey_block(writer, index);
    write_arrival(writer, index);
    for (uint32_t i = block->first; i < block->end; i++)
        if (!write_statement(writer, index, i, error))
            return false;
    if (block->next == KT_NONE || has_shared_crossing(writer, block->next))
        return true;
    /* Only the lanes that did not branch get here. */
    if (block->target != KT_NONE)
        writer->probes->has_lane_0 = false;
    write_crossing(writer, crossing_of(writer, index, block->next));
    return true;
}

static bool write_body(struct writer *writer, const struct kt_ptx_function *kernel,
                       struct kt_error *error)
{
    const struct kt_ptx_flow *flow = &writer->flow;
    copy_to(writer, kernel->body.start + 1);
    kt_ptx_write_prologue(writer->probes, writer->out);
    kt_ptx_iket_begin(&writer->iket, flow);
    if (writer->probes->records_edges || writer->plan->has_markers)
        kt_ptx_declare_edge_registers(writer->out);
    if (writer->probes->records_edges) {
        if (!kt_ptx_find_bare_registers(&writer->bare_registers, writer->module, kernel))
            return kt_fail_memory(error);
        if (!kt_ptx_find_indirect_spins(&writer->deferring_spins, &writer->regions, flow))
            return kt_fail_memory(error);
    }
    if (writer->plan->counts && !kt_ptx_counter_begin(&writer->counter, kernel))
        return kt_fail_memory(error);
    for (uint32_t block = 0; block < flow->blocks.count; block++)
        if (flow->blocks.items[block].reachable && !write_block(writer, block, error))
            return false;
    copy_to(writer, kernel->body.end - 1);
    if (flow->blocks.items[flow->blocks.count - 1].reachable)
        write_epilogue(writer);
    copy_to(writer, kernel->body.end);
    return true;
}

bool kt_ptx_write_kernel(struct kt_ptx_probes *probes, struct kt_buffer *out,
                         const struct kt_ptx_module *module, const struct kt_ptx_function *kernel,
                         const struct kt_ptx_plan *plan, bool *is_fatal, struct kt_error *error)
{
    struct writer writer = {
        .probes = probes,
        .out = out,
        .module = module,
        .plan = plan,
        .iket = {.iket = plan->iket, .module = module, .probes = probes, .out = out},
        .namer = {.module = module, .flow = &writer.flow, .out = out},
        .counter = {.probes = probes, .namer = &writer.namer, .out = out},
        .copied = kernel->body.start,
        .guessed_loc = kernel->first_guessed_loc};
    bool written = false;
    *is_fatal = false;
    if (!kt_ptx_flow_build(&writer.flow, module, kernel, error))
        goto free;
    *is_fatal = true;
    if (kt_ptx_find_regions(&writer.regions, &writer.flow, plan->level))
        written = write_body(&writer, kernel, error);
    else
        written = kt_fail_memory(error);
free:
    kt_ptx_flow_free(&writer.flow);
    kt_array_free(&writer.regions);
    kt_ptx_iket_writer_free(&writer.iket);
    kt_ptx_namer_free(&writer.namer);
    kt_ptx_counter_free(&writer.counter);
    kt_map_free(&writer.bare_registers);
    kt_map_free(&writer.deferring_spins);
    return written;
}
