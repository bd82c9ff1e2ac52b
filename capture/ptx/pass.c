/* The pass goes through a module in three steps.
 *
 * 1. It parses the text into functions and statements (module.h). If the module has IKET's
 *    annotations, it turns those into markers (iket.h), and parses the result.
 * 2. It surveys each function for waits, markers, exits and the like, and passes what it finds up
 *    the calls. That decides which kernels can be traced, and what their traces will lack.
 * 3. It copies the text, and after each kernel that is to be traced it writes a twin: the kernel's
 *    own header with one more parameter, and its body with probes. For that body, kernel.h builds
 *    the flow of blocks (flow.h), finds the spins and loops in it (regions.h), and has each probe
 *    written (probes.h). The table of the twin's sites stands before it.
 *
 * A kernel that cannot be traced gets a remark and no twin. Only a fault that is the user's to
 * mend, such as a misspelt marker, fails the whole module. */
#include "capture/ptx/pass.h"

#include "base/text.h"
#include "capture/ptx/accesses.h"
#include "capture/ptx/exits.h"
#include "capture/ptx/kernel.h"
#include "capture/ptx/opcodes.h"
#include "capture/ptx/parameters.h"
#include "capture/ptx/sync.h"
#include "model/trace.h"

enum {
    MIN_ARCHITECTURE = 70,
    MIN_VERSION = 63
};

/* What a function holds. */
enum {
    HAS_WAIT = 1,
    HAS_MARKER = 2,
    HAS_EXIT = 4,
    HAS_GRID_SYNC = 8,
    HAS_PROLOGUE = 16,
    HAS_UNKNOWN_IKET = 32,
    HAS_SIGNAL = 64,
    HAS_ACCESS = 128,
    HAS_UNCOUNTED_ACCESS = 256,
    HAS_WGMMA = 512
};

struct contents {
    unsigned own;
    unsigned called; /* what its callees hold, at any depth */
};

struct pass {
    struct kt_ptx_module module;
    struct kt_ptx_iket iket;
    const struct kt_ptx_options *options;
    struct kt_ptx_result *result;
    KT_ARRAY(struct contents) contents; /* by function */
    kt_ptx_calls calls;
    const char *copied; /* the input is in the result up to here */
    struct kt_error *error;
};

/* A block that waits for another by its own means must poll memory, or fence for the whole GPU. */
static bool may_meet_other_blocks(const struct kt_ptx_statement *statement)
{
    static const char *const stems[] = {"membar.gl", "membar.sys", "ld.volatile"};
    struct kt_ptx_text name = statement->name;
    if (kt_ptx_contains(name, ".shared"))
        return false;
    for (size_t i = 0; i < KT_COUNT(stems); i++)
        if (kt_ptx_has_stem(name, stems[i]))
            return true;
    if (!kt_ptx_has_stem(name, "ld") && !kt_ptx_has_stem(name, "fence"))
        return false;
    return kt_ptx_contains(name, ".gpu") || kt_ptx_contains(name, ".sys");
}

static unsigned contents_of(const struct kt_ptx_statement *statement, enum kt_ptx_effect effect)
{
    if (statement->kind == KT_PTX_ANNOTATION)
        return HAS_MARKER;
    if (statement->kind != KT_PTX_INSTRUCTION)
        return 0;
    if (effect == KT_PTX_EXIT)
        return HAS_EXIT;
    /* A cooperative launch passes the address of its grid's barrier in these registers. */
    if (kt_ptx_has_stem(statement->name, "mov") && kt_ptx_contains(statement->operands, "%envreg"))
        return HAS_GRID_SYNC;
    if (may_meet_other_blocks(statement))
        return HAS_GRID_SYNC;
    if (kt_ptx_is_wait(effect) || kt_ptx_is_try(effect))
        return HAS_WAIT;
    if (kt_ptx_sync_of(statement).sync)
        return HAS_SIGNAL;
    return 0;
}

static unsigned accesses_of(const struct kt_ptx_statement *statement)
{
    struct kt_ptx_accesses accesses = kt_ptx_accesses_of(statement);
    if (accesses.is_uncounted)
        return HAS_UNCOUNTED_ACCESS;
    return accesses.count ? HAS_ACCESS : 0;
}

static struct kt_ptx_iket_notes iket_notes_on(const struct pass *pass,
                                              const struct kt_ptx_function *function)
{
    if (!pass->iket.notes.count)
        return (struct kt_ptx_iket_notes){0};
    return pass->iket.notes.items[function - pass->module.functions.items];
}

static bool survey_function(struct pass *pass, uint32_t index)
{
    const struct kt_ptx_function *function = &pass->module.functions.items[index];
    if (function->is_annotated)
        pass->contents.items[index].own |= HAS_PROLOGUE;
    if (iket_notes_on(pass, function).refusal)
        pass->contents.items[index].own |= HAS_UNKNOWN_IKET;
    for (uint32_t i = 0; i < function->statement_count; i++) {
        const struct kt_ptx_statement *statement =
            &pass->module.statements.items[function->first_statement + i];
        enum kt_ptx_effect effect = kt_ptx_meaning_of(statement).effect;
        pass->contents.items[index].own |= contents_of(statement, effect);
        if (pass->options->level == KT_AUTO_MEMORY)
            pass->contents.items[index].own |= accesses_of(statement);
        if (pass->options->skips_wgmma && kt_ptx_has_stem(statement->name, "wgmma"))
            pass->contents.items[index].own |= HAS_WGMMA;
        if (effect != KT_PTX_CALL)
            continue;
        uint32_t callee = kt_ptx_function_named(&pass->module, kt_ptx_operand(statement, 0));
        if (callee != KT_NONE && !kt_array_push(&pass->calls, (struct kt_ptx_call){index, callee}))
            return false;
    }
    return true;
}

static void pass_contents_to_callers(struct pass *pass)
{
    bool changed = true;
    for (unsigned depth = 0; changed && depth < KT_PTX_MAX_CALL_DEPTH; depth++) {
        changed = false;
        kt_array_each (call, &pass->calls) {
            struct contents callee = pass->contents.items[call->callee];
            unsigned *called = &pass->contents.items[call->caller].called;
            unsigned added = (callee.own | callee.called) & ~*called;
            if (added)
                changed = true;
            *called |= added;
        }
    }
}

/* This needs the flow of every function, so it is done only where a callee has an exit at all. */
static bool forget_dead_exits(struct pass *pass)
{
    unsigned called = 0;
    kt_array_each (contents, &pass->contents)
        called |= contents->called;
    if (!(called & HAS_EXIT))
        return true;
    kt_ptx_function_set callers = {0};
    bool found = kt_ptx_find_callers_of_exits(&callers, &pass->module);
    for (size_t i = 0; found && i < callers.count; i++)
        if (!callers.items[i])
            pass->contents.items[i].called &= ~(unsigned)HAS_EXIT;
    kt_array_free(&callers);
    return found;
}

static bool survey_module(struct pass *pass)
{
    uint32_t count = (uint32_t)pass->module.functions.count;
    if (!kt_array_resize(&pass->contents, count))
        return kt_fail_memory(pass->error);
    for (uint32_t i = 0; i < count; i++)
        if (!survey_function(pass, i))
            return kt_fail_memory(pass->error);
    pass_contents_to_callers(pass);
    if (!forget_dead_exits(pass))
        return kt_fail_memory(pass->error);
    return true;
}

static const char *reason_to_refuse(const struct kt_ptx_module *module,
                                    const struct kt_ptx_function *kernel, struct contents contents)
{
    if (module->architecture < MIN_ARCHITECTURE || module->version < MIN_VERSION)
        return "its PTX is older than sm_70 or ISA 6.3; build with -arch=native";
    if (module->address_size != 64)
        return "its PTX does not have 64-bit addresses";
    if (contents.called & HAS_EXIT)
        return "it exits inside a function that is not inlined; make that __forceinline__";
    if (contents.called & HAS_UNKNOWN_IKET)
        return "it calls a function that has an unknown form of IKET annotation";
    if (kernel->has_own_data)
        return "it declares global or constant memory in its body; move that out of the kernel";
    return NULL;
}

static const char *what_is_uncounted(struct contents contents)
{
    bool in_calls = contents.called & (HAS_ACCESS | HAS_UNCOUNTED_ACCESS);
    if (in_calls && contents.own & HAS_UNCOUNTED_ACCESS)
        return "its bulk copies, wmma or texture accesses are not counted, nor are accesses in "
               "functions that are not inlined";
    if (in_calls)
        return "accesses in functions that are not inlined are not counted";
    if (contents.own & HAS_UNCOUNTED_ACCESS)
        return "its bulk copies, wmma or texture accesses are not counted";
    return NULL;
}

static const char *what_is_missed(uint32_t level, struct contents contents)
{
    if (level == KT_AUTO_MEMORY)
        return what_is_uncounted(contents);
    if (contents.called & HAS_MARKER)
        return "markers in functions that are not inlined are not recorded; use __forceinline__ "
               "and build without --Ofast-compile=max";
    if (contents.called & HAS_WAIT && level >= KT_AUTO_WAITS)
        return "waits in functions that are not inlined are not recorded; use __forceinline__ "
               "and build without -G or --Ofast-compile=max";
    if (contents.called & HAS_SIGNAL && level == KT_AUTO_EDGES)
        return "signals in functions that are not inlined are not recorded, so waits lack their "
               "edges; use __forceinline__";
    return NULL;
}

static bool set_remark(struct pass *pass, struct kt_ptx_outcome *outcome, const char *remark)
{
    if (!remark)
        return true;
    outcome->remark = strdup(remark);
    if (!outcome->remark)
        return kt_fail_memory(pass->error);
    return true;
}

static void copy_to(struct pass *pass, const char *end)
{
    kt_buffer_append(&pass->result->text, pass->copied, (size_t)(end - pass->copied));
    pass->copied = end;
}

/* The twin follows its kernel, and has the same directives. */
static void write_twin(struct pass *pass, const struct kt_ptx_function *kernel,
                       const struct kt_ptx_probes *probes, const struct kt_buffer *body)
{
    struct kt_buffer *out = &pass->result->text;
    const struct kt_map *limits = pass->options->register_limits;
    uint32_t limit = limits ? kt_map_get(limits, kt_hash_text(probes->kernel, 0)) : KT_NONE;
    copy_to(pass, kernel->body.end);
    kt_buffer_printf(out, "\n");
    if (!pass->result->instrumented && !pass->module.has_control_block)
        kt_ptx_write_control_block(out);
    pass->result->instrumented++;
    kt_ptx_write_variables(probes, out);

    struct kt_ptx_text head = {kernel->start, kernel->name.end};
    struct kt_ptx_text directives = {kernel->name.end, kernel->body.start};
    kt_buffer_printf(out, "%.*s" KT_TWIN_SUFFIX, KT_PTX_SHOW(head));
    if (probes->facts.takes_parameter)
        directives.start = kt_ptx_write_parameters(kernel, out);
    kt_buffer_append(out, directives.start, kt_ptx_length(directives));
    if (limit != KT_NONE && !kernel->has_register_limit)
        kt_buffer_printf(out, "\n.maxnreg %u\n", limit);
    kt_buffer_append(out, body->bytes, body->size);
    out->failed |= body->failed;
}

static bool instrument_kernel(struct pass *pass, const struct kt_ptx_function *kernel,
                              struct contents contents, struct kt_ptx_outcome *outcome)
{
    const char *refusal = iket_notes_on(pass, kernel).refusal;
    if (!refusal)
        refusal = reason_to_refuse(&pass->module, kernel, contents);
    if (refusal)
        return set_remark(pass, outcome, refusal);
    struct kt_ptx_plan plan = {.level = pass->options->level,
                               .iket = &pass->iket,
                               .has_markers = contents.own & HAS_MARKER,
                               .calls_waits = contents.called & HAS_WAIT};
    /* The turns of a loop might not nest with the user's own ranges. */
    if (plan.has_markers && plan.level == KT_AUTO_LOOPS)
        plan.level = KT_AUTO_WAITS;
    if (plan.level == KT_AUTO_MEMORY)
        plan = (struct kt_ptx_plan){.level = KT_AUTO_OFF, .iket = &pass->iket, .counts = true};

    struct kt_ptx_parameters parameters = kt_ptx_parameters_of(&pass->module, kernel);
    struct kt_ptx_probes probes = {.kernel = outcome->symbol,
                                   .architecture = pass->module.architecture,
                                   .facts = {.magic = KTRACE_SITE_MAGIC,
                                             .parameter_count = parameters.count,
                                             .takes_parameter = parameters.has_room_for_more}};
    probes.records_edges = plan.level == KT_AUTO_EDGES;
    memcpy(probes.facts.fixed_block, kernel->fixed_block, sizeof kernel->fixed_block);
    if (pass->options->lists_places) {
        probes.places = &pass->result->places;
        probes.ptx = pass->module.text.start;
    }
    struct kt_buffer body = {0};
    bool is_fatal;
    outcome->instrumented =
        kt_ptx_write_kernel(&probes, &body, &pass->module, kernel, &plan, &is_fatal, pass->error);
    if (outcome->instrumented)
        write_twin(pass, kernel, &probes, &body);
    kt_ptx_probes_free(&probes);
    kt_buffer_free(&body);
    const char *missed = what_is_missed(pass->options->level, contents);
    if (outcome->instrumented)
        return set_remark(pass, outcome, missed ? missed : iket_notes_on(pass, kernel).remark);
    if (is_fatal)
        return false;
    return set_remark(pass, outcome, pass->error->message);
}

static bool has_twin(const struct pass *pass, const struct kt_ptx_function *kernel)
{
    struct kt_buffer name = {0};
    kt_buffer_printf(&name, "%.*s" KT_TWIN_SUFFIX, KT_PTX_SHOW(kernel->name));
    const char *text = kt_buffer_text(&name);
    struct kt_ptx_text twin = {text, text + strlen(text)};
    uint32_t index = kt_ptx_function_named(&pass->module, twin);
    kt_buffer_free(&name);
    return index != KT_NONE;
}

static bool visit_kernel(struct pass *pass, const struct kt_ptx_function *kernel,
                         struct contents contents)
{
    struct kt_ptx_result *result = pass->result;
    if (!kt_array_push(&result->kernels, (struct kt_ptx_outcome){.is_bounded = kernel->is_bounded}))
        return kt_fail_memory(pass->error);
    struct kt_ptx_outcome *outcome = &result->kernels.items[result->kernels.count - 1];
    outcome->symbol = strndup(kernel->name.start, kt_ptx_length(kernel->name));
    if (!outcome->symbol)
        return kt_fail_memory(pass->error);
    unsigned all = contents.own | contents.called;
    outcome->syncs_grid = all & HAS_GRID_SYNC;

    if (pass->options->level == KT_AUTO_OFF && !(all & (HAS_MARKER | HAS_UNKNOWN_IKET)))
        return true;
    if (all & (HAS_PROLOGUE | HAS_WGMMA) || has_twin(pass, kernel))
        return true;
    if (pass->options->wants && !pass->options->wants(outcome->symbol))
        return true;
    if (pass->options->only && strcmp(pass->options->only, outcome->symbol) != 0)
        return true;
    return instrument_kernel(pass, kernel, contents, outcome);
}

static int by_position(const void *left, const void *right)
{
    const struct kt_place *a = left, *b = right;
    if (a->position != b->position)
        return KT_COMPARE(a->position, b->position);
    return strcmp(a->name, b->name);
}

/* Puts the places in order, and turns their offsets into lines of the PTX. */
static void number_places(kt_places *places, const char *ptx)
{
    uint64_t offset = 0, line = 1;
    kt_array_sort(places, by_position);
    kt_array_each (place, places) {
        for (; offset < place->position; offset++)
            line += ptx[offset] == '\n';
        place->position = line;
    }
}

static bool write_module(struct pass *pass)
{
    if (!survey_module(pass))
        return false;
    pass->copied = pass->module.text.start;
    for (size_t i = 0; i < pass->module.functions.count; i++) {
        const struct kt_ptx_function *function = &pass->module.functions.items[i];
        if (!function->is_kernel || kt_ptx_is_twin(function))
            continue;
        if (!visit_kernel(pass, function, pass->contents.items[i]))
            return false;
    }
    copy_to(pass, pass->module.text.end);
    number_places(&pass->result->places, pass->module.text.start);
    if (pass->result->text.failed)
        return kt_fail_memory(pass->error);
    return true;
}

static bool parse(struct pass *pass, const char *text, size_t size)
{
    if (!kt_ptx_parse(&pass->module, text, size, pass->error))
        return false;
    if (!pass->module.iket_declarations.count)
        return true;
    if (!kt_ptx_iket_lower(&pass->iket, &pass->module))
        return kt_fail_memory(pass->error);
    struct kt_buffer *lowered = &pass->iket.text;
    kt_ptx_module_free(&pass->module);
    return kt_ptx_parse(&pass->module, kt_buffer_text(lowered), lowered->size, pass->error);
}

bool kt_ptx_instrument(struct kt_ptx_result *result, const char *text, size_t size,
                       const struct kt_ptx_options *options, struct kt_error *error)
{
    struct pass pass = {.options = options, .result = result, .error = error};
    *result = (struct kt_ptx_result){0};
    bool done = parse(&pass, text, size);
    if (done)
        done = write_module(&pass);
    if (pass.module.target.start)
        snprintf(result->target, sizeof result->target, "%.*s", KT_PTX_SHOW(pass.module.target));
    kt_ptx_module_free(&pass.module);
    kt_ptx_iket_free(&pass.iket);
    kt_array_free(&pass.contents);
    kt_array_free(&pass.calls);
    return done;
}

void kt_ptx_result_free(struct kt_ptx_result *result)
{
    kt_array_each (outcome, &result->kernels) {
        free(outcome->symbol);
        free(outcome->remark);
    }
    kt_array_free(&result->kernels);
    kt_places_free(&result->places);
    kt_buffer_free(&result->text);
}

bool kt_ptx_may_have_markers(const char *text, size_t size)
{
    return memmem(text, size, "ktrace:", strlen("ktrace:")) ||
           memmem(text, size, KT_PTX_IKET_PREFIX, strlen(KT_PTX_IKET_PREFIX)) ||
           memmem(text, size, KT_PTX_MARKER_PREFIX, strlen(KT_PTX_MARKER_PREFIX));
}
