/* One run of ptxas compiles each kernel and its twin, so its log gives the figures of both. If a
 * twin takes so many registers that a launch of its kernel could fail, the pass and ptxas run once
 * more, with a limit on that twin. What still differs between the two becomes the kernel's remark.
 */
#include "capture/ptx/rebuild.h"

#include "base/tool.h"
#include "capture/ptx/assembler.h"
#include "capture/ptx/embedded_lines.h"
#include "capture/ptx/proof.h"
#include "capture/ptx/ptxas_options.h"
#include "formats/ptxas/log.h"
#include "model/trace.h"

#include <string.h>
#include <unistd.h>

/* From sm_70 on, each quarter of an SM has 512 registers a lane, given out in eights. */
enum {
    LANE_REGISTERS = 512,
    REGISTER_STEP = 8,
    MAX_REGISTERS = 255,
    MAX_BLOCK_WARPS = 8, /* in a quarter */
    MAX_RESIDENT_WARPS = 16
};

#define SLOWDOWN "Potential Performance Loss: "

struct job {
    struct kt_rebuild *rebuild;
    struct kt_assembler assembler;
    char *ptxas, *nvlink, *options; /* the assembler's */
    const char *origin_options;
    struct kt_assembly assembly;
    kt_functions functions;
    struct kt_map register_limits;
    struct kt_error *error;
};

static bool compile(struct job *job, const struct kt_buffer *ptx)
{
    const struct kt_buffer *log = &job->assembly.log;
    kt_assembly_free(&job->assembly);
    kt_functions_free(&job->functions);
    if (!kt_assemble(&job->assembler, ptx->bytes, ptx->size, &job->assembly, job->error))
        return false;
    return kt_ptxas_log_read(log->bytes, log->size, &job->functions, job->error);
}

/* Those of a kernel, or with KT_TWIN_SUFFIX of its twin. */
static struct kt_resources resources_of(const struct job *job, const char *symbol,
                                        const char *suffix)
{
    char *name = kt_text_format("%s%s", symbol, suffix);
    const struct kt_function *function = name ? kt_functions_find(&job->functions, name) : NULL;
    free(name);
    return function ? function->resources : (struct kt_resources){.registers = KT_UNKNOWN};
}

/* The most registers that leave room for as many warps, or for `enough` of them. */
static int64_t most_registers(int64_t registers, int64_t enough)
{
    int64_t steps = KT_MAX((registers + REGISTER_STEP - 1) / REGISTER_STEP, 1);
    int64_t warps = KT_MAX(KT_MIN(LANE_REGISTERS / REGISTER_STEP / steps, enough), 1);
    return KT_MIN(LANE_REGISTERS / REGISTER_STEP / warps * REGISTER_STEP, MAX_REGISTERS);
}

/* A launch that worked must still work: its block must fit an SM, and a grid that synchronises
 * must fit the GPU. Returns 0 if the kernel is within that limit. */
static uint32_t broken_limit(const struct job *job, const struct kt_ptx_outcome *kernel)
{
    int64_t plain = resources_of(job, kernel->symbol, "").registers;
    if (!kernel->instrumented || plain < 0)
        return 0;
    /* ptxas itself keeps a block of a known size within an SM. */
    if (kernel->is_bounded && !kernel->syncs_grid)
        return 0;
    int64_t limit =
        most_registers(plain, kernel->syncs_grid ? MAX_RESIDENT_WARPS : MAX_BLOCK_WARPS);
    if (resources_of(job, kernel->symbol, KT_TWIN_SUFFIX).registers <= limit)
        return 0;
    return (uint32_t)limit;
}

static bool keep_launches_possible(struct job *job, const struct kt_buffer *ptx,
                                   struct kt_ptx_options options)
{
    struct kt_ptx_result *pass = &job->rebuild->pass;
    kt_array_each (kernel, &pass->kernels) {
        uint32_t limit = broken_limit(job, kernel);
        if (limit && !kt_map_set(&job->register_limits, kt_hash_text(kernel->symbol, 0), limit))
            return kt_fail_memory(job->error);
    }
    if (!job->register_limits.count)
        return true;
    options.register_limits = &job->register_limits;
    kt_ptx_result_free(pass);
    if (!kt_ptx_instrument(pass, (const char *)ptx->bytes, ptx->size, &options, job->error))
        return false;
    if (!compile(job, &pass->text))
        return false;
    kt_array_each (kernel, &pass->kernels)
        if (broken_limit(job, kernel))
            return kt_fail(job->error,
                           "with probes, %s needs more registers than its launches may have; "
                           "try --auto=lifetimes, or leave it out with --kernel",
                           kernel->symbol);
    return true;
}

static void begin_remark(struct kt_buffer *remarks)
{
    if (remarks->size)
        kt_buffer_printf(remarks, "; ");
}

/* ptxas ends such a line with the function's name in quotes. It is news if the log lacks the same
 * line for the kernel itself. */
static void describe_slowdown(const char *log, char *line, const char *symbol,
                              struct kt_buffer *remarks)
{
    char *name = strstr(line, " function '");
    if (!name)
        return;
    name += strlen(" function '");
    if (strncmp(name, symbol, strlen(symbol)) != 0)
        return;
    char *suffix = name + strlen(symbol);
    if (strncmp(suffix, KT_TWIN_SUFFIX "'", strlen(KT_TWIN_SUFFIX "'")) != 0)
        return;
    memcpy(suffix, "'", sizeof "'");
    if (strstr(log, line))
        return;
    begin_remark(remarks);
    if (strstr(line, "serialized"))
        kt_buffer_printf(remarks, "with probes, ptxas serialises its wgmma");
    else
        kt_buffer_printf(remarks, "with probes, ptxas says: %s", line);
}

static void describe_slowdowns(struct job *job, const char *symbol, struct kt_buffer *remarks)
{
    const char *log = kt_buffer_text(&job->assembly.log);
    for (const char *at = log; (at = strstr(at, SLOWDOWN));) {
        at += strlen(SLOWDOWN);
        char *line = strndup(at, strcspn(at, "\r\n"));
        if (line)
            describe_slowdown(log, line, symbol, remarks);
        free(line);
    }
}

static bool describe_costs(struct job *job, struct kt_ptx_outcome *kernel)
{
    struct kt_resources plain = resources_of(job, kernel->symbol, "");
    struct kt_resources traced = resources_of(job, kernel->symbol, KT_TWIN_SUFFIX);
    struct kt_buffer remarks = {0};
    kt_buffer_printf(&remarks, "%s", kernel->remark ? kernel->remark : "");
    if (traced.spill_stores > KT_MAX(plain.spill_stores, 0)) {
        begin_remark(&remarks);
        kt_buffer_printf(&remarks, "probes raise its spills from %lld to %lld bytes",
                         (long long)plain.spill_stores, (long long)traced.spill_stores);
    }
    if (plain.registers >= 0 &&
        traced.registers > most_registers(plain.registers, MAX_RESIDENT_WARPS)) {
        begin_remark(&remarks);
        kt_buffer_printf(
            &remarks, "probes raise its registers from %lld to %lld, so fewer warps may fit an SM",
            (long long)plain.registers, (long long)traced.registers);
    }
    describe_slowdowns(job, kernel->symbol, &remarks);
    free(kernel->remark);
    kernel->remark = remarks.size ? strdup(kt_buffer_text(&remarks)) : NULL;
    bool is_lost = remarks.failed || (remarks.size && !kernel->remark);
    kt_buffer_free(&remarks);
    if (is_lost)
        return kt_fail_memory(job->error);
    return true;
}

/* Says whose fault it is that the PTX with probes did not compile. */
static bool blame(struct job *job, const struct kt_buffer *ptx)
{
    struct kt_error with_probes = *job->error;
    job->assembler.options = job->origin_options;
    if (!compile(job, ptx))
        return kt_fail_in(job->error, "its PTX does not compile even without probes; set "
                                      "KTRACE_PTXAS to the ptxas that built it");
    *job->error = with_probes;
    return kt_fail_in(job->error, "its PTX does not compile with probes; try --auto=lifetimes");
}

static bool compile_and_compare(struct job *job, const struct kt_buffer *ptx,
                                struct kt_ptx_options options)
{
    struct kt_ptx_result *pass = &job->rebuild->pass;
    if (!compile(job, &pass->text))
        return blame(job, ptx);
    if (!keep_launches_possible(job, ptx, options))
        return false;
    /* What slows a twin matters only if it is timed. */
    bool is_timed = options.level != KT_AUTO_MEMORY;
    kt_array_each (kernel, &pass->kernels)
        if (is_timed && kernel->instrumented && !describe_costs(job, kernel))
            return false;
    job->rebuild->cubin = job->assembly.cubin;
    job->assembly.cubin = (struct kt_buffer){0};
    return true;
}

/* The nvlink beside a ptxas, or else the toolkit's. Returns a path to free, or NULL. */
static char *find_nvlink(const char *ptxas, struct kt_error *error)
{
    char *beside = kt_text_format("%.*snvlink", (int)(basename(ptxas) - ptxas), ptxas);
    if (beside && access(beside, X_OK) == 0)
        return beside;
    free(beside);
    return kt_tool_find("nvlink", error);
}

/* Takes over `ptxas`, which is NULL after a failure. */
static bool try_ptxas(struct job *job, char *ptxas, const struct kt_origin *origin,
                      const struct kt_buffer *ptx)
{
    free(job->ptxas);
    free(job->nvlink);
    job->assembler.ptxas = job->ptxas = ptxas;
    job->assembler.nvlink = job->nvlink = NULL;
    if (!ptxas)
        return false;
    if (!origin->cubin.size)
        return true;
    if (strstr(origin->options, KT_PTXAS_RELOCATABLE)) {
        job->assembler.nvlink = job->nvlink = find_nvlink(ptxas, job->error);
        if (!job->nvlink)
            return false;
    }
    struct kt_image cubin = kt_image_of(origin->cubin.bytes, origin->cubin.size);
    return kt_proof_check(&job->assembler, ptx, cubin, job->error);
}

/* The origin's own, unless only the toolkit's builds the cubin that was loaded. */
static bool choose_ptxas(struct job *job, const struct kt_origin *origin,
                         const struct kt_buffer *ptx)
{
    if (!origin->ptxas)
        return try_ptxas(job, kt_tool_find("ptxas", job->error), origin, ptx);
    char *own = strdup(origin->ptxas);
    if (!own)
        return kt_fail_memory(job->error);
    if (try_ptxas(job, own, origin, ptx))
        return true;
    struct kt_error ignored;
    return try_ptxas(job, kt_tool_find("ptxas", &ignored), origin, ptx);
}

/* This comes after the proof, which needs the whole module. */
static bool leave_out_others(struct job *job, const char *kernel)
{
    job->options =
        kt_text_format("%s --entry %s,%s" KT_TWIN_SUFFIX, job->assembler.options, kernel, kernel);
    job->assembler.options = job->options;
    return job->options || kt_fail_memory(job->error);
}

static bool rebuild_from(struct kt_rebuild *rebuild, const struct kt_origin *origin,
                         const struct kt_buffer *ptx, struct kt_ptx_options options,
                         const char *cache, struct kt_error *error)
{
    if (!kt_ptx_instrument(&rebuild->pass, (const char *)ptx->bytes, ptx->size, &options, error))
        return kt_fail_in(error, "its PTX");
    if (!rebuild->pass.instrumented)
        return true;

    /* Code for one architecture or family alone, as sm_90a is, is compiled for just that. */
    const char *target = rebuild->pass.target;
    bool is_specific = kt_text_ends_with(target, "a") || kt_text_ends_with(target, "f");
    struct kt_label arch = kt_text_label("sm_%u", origin->sm);
    if (is_specific)
        arch = kt_text_label("%s", target);
    struct job job = {.rebuild = rebuild,
                      .origin_options = origin->options,
                      .assembler = {.arch = arch.text,
                                    .options = origin->options,
                                    .cache = cache,
                                    .deadline = options.deadline},
                      .error = error};
    bool built = choose_ptxas(&job, origin, ptx);
    if (built && options.only && !job.nvlink)
        built = leave_out_others(&job, options.only);
    if (built)
        built = compile_and_compare(&job, ptx, options);
    free(job.options);
    kt_assembly_free(&job.assembly);
    kt_functions_free(&job.functions);
    kt_map_free(&job.register_limits);
    free(job.ptxas);
    free(job.nvlink);
    return built;
}

bool kt_rebuild(struct kt_rebuild *rebuild, const struct kt_origin *origin,
                struct kt_ptx_options options, const char *cache, struct kt_error *error)
{
    *rebuild = (struct kt_rebuild){0};
    if (!origin->is_embedded)
        return rebuild_from(rebuild, origin, &origin->ptx, options, cache, error);
    struct kt_buffer ptx = {0};
    struct kt_image cubin = kt_image_of(origin->cubin.bytes, origin->cubin.size);
    bool built = kt_embedded_restore_lines(&ptx, &origin->ptx, cubin, error);
    if (built)
        built = rebuild_from(rebuild, origin, &ptx, options, cache, error);
    kt_buffer_free(&ptx);
    return built;
}

void kt_rebuild_free(struct kt_rebuild *rebuild)
{
    kt_ptx_result_free(&rebuild->pass);
    kt_buffer_free(&rebuild->cubin);
}
