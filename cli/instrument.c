#include "base/file.h"
#include "base/origin.h"
#include "base/output.h"
#include "capture/instrument/cubin_from_ptx.h"
#include "capture/instrument/vendor.h"
#include "capture/patch/patcher.h"
#include "capture/ptx/module.h"
#include "capture/ptx/pass.h"
#include "cli/command.h"
#include "cli/print.h"
#include "formats/cubin/cubin.h"
#include "formats/cubin/image.h"
#include "formats/stream/input.h"
#include "model/trace.h"

#include <string.h>
#include <unistd.h>

/* Stops once the input is past the limit, which is then reported. */
static bool read_input(const char *path, struct kt_buffer *bytes, struct kt_error *error)
{
    struct kt_input input;
    bool read = kt_input_begin_path(&input, path, error);
    if (read)
        read = kt_input_read_rest(&input, bytes, KT_PTX_MAX_SIZE, error);
    kt_input_end(&input);
    if (!read)
        return kt_fail_in(error, "%s", path);
    return true;
}

/* Whether a file holds `code` already, or the probes of this release or of the first. */
static bool looks_like_an_output(const char *path, const struct kt_buffer *code)
{
    static const char *const marks[] = {KT_TWIN_SUFFIX, "ktrace_sites_"};
    struct kt_mapping old;
    struct kt_error ignored;
    if (!kt_file_map(&old, path, &ignored))
        return false;
    bool looks_so = old.size == code->size && memcmp(old.bytes, code->bytes, old.size) == 0;
    for (size_t i = 0; i < KT_COUNT(marks); i++)
        if (memmem(old.bytes, old.size, marks[i], strlen(marks[i])))
            looks_so = true;
    kt_file_unmap(&old);
    return looks_so;
}

static bool may_replace(const char *path, const struct kt_buffer *code,
                        const struct kt_arguments *arguments, struct kt_error *error)
{
    if (kt_argument(arguments, "clobber"))
        return true;
    const char *input = arguments->operands.items[0];
    if (strcmp(input, "-") == 0)
        input = "/dev/stdin";
    if (!kt_output_is_in_place(path) && kt_file_is_same(path, input))
        return kt_fail(
            error, "%s is the input itself; add --clobber to replace it, or give -o another path",
            path);
    enum kt_origin origin = kt_origin_of(path, KT_BY_INSTRUMENT);
    if (origin == KT_ORIGIN_UNKNOWN && looks_like_an_output(path, code))
        return true;
    return kt_origin_check(origin, path, error);
}

static bool write_code(const struct kt_buffer *code, const struct kt_arguments *arguments,
                       struct kt_error *error)
{
    const char *output = kt_argument(arguments, "output");
    if (!output || strcmp(output, "-") == 0) {
        fwrite(code->bytes, 1, code->size, stdout);
        return true;
    }
    char *path = kt_output_resolve(output);
    if (!path)
        return kt_fail_memory(error);
    bool written = may_replace(path, code, arguments, error);
    if (written)
        written = kt_file_write(path, code->bytes, code->size, error);
    if (written && !kt_origin_attach(path, KT_BY_INSTRUMENT))
        kt_origin_put_beside(path, KT_BY_INSTRUMENT);
    free(path);
    return written;
}

static bool print_places(const kt_places *places, struct kt_error *error)
{
    struct kt_table table = {0};
    bool printed = kt_places_tabulate(places, &table, error);
    if (printed)
        printed = kt_command_print_table(&table, KT_TABLE_TSV, error);
    kt_table_free(&table);
    return printed;
}

/* What the options ask for. */
struct job {
    const struct kt_arguments *arguments;
    const char *path;
    uint32_t level, way;
    bool lists, writes;
};

static bool deliver(const struct job *job, const struct kt_buffer *code, const kt_places *places,
                    struct kt_error *error)
{
    if (job->writes && !write_code(code, job->arguments, error))
        return false;
    if (job->lists)
        return print_places(places, error);
    return true;
}

static void sum_up(const struct job *job, size_t instrumented, size_t kernels)
{
    kt_say("%s probes to %zu of %zu kernel%s", job->writes ? "added" : "would add", instrumented,
           kernels, kt_text_plural(kernels));
}

/* The input is PTX, or a cubin whose PTX can be found. `why` says why it is not patched, if that
 * was not the user's choice; else it is NULL. */
static bool instrument_ptx(const struct job *job, struct kt_buffer *input, const char *why,
                           struct kt_error *error)
{
    struct kt_ptx_options options = {.level = job->level, .lists_places = job->lists};
    struct kt_ptx_result result = {0};
    struct kt_image image = kt_image_of(input->bytes, input->size);
    bool done;
    if (image.kind == KT_IMAGE_CUBIN)
        done = kt_cubin_from_ptx(&result, image, job->path, &options, error);
    else
        done = kt_ptx_instrument(&result, kt_buffer_text(input), input->size, &options, error);
    if (done)
        done = deliver(job, &result.text, &result.places, error);
    else if (why)
        kt_error_prefix(error, "%s: %s, and its PTX does not serve", job->path, why);
    else
        kt_error_prefix(error, "%s", job->path);
    kt_array_each (kernel, &result.kernels)
        if (done && kernel->remark)
            kt_say("%s%s: %s", kernel->symbol, kernel->instrumented ? "" : " is left as it was",
                   kernel->remark);
    if (done)
        sum_up(job, result.instrumented, result.kernels.count);
    kt_ptx_result_free(&result);
    return done;
}

#define PATCHER_LEVELS "machine code takes only --auto=lifetimes, waits or edges"

static bool patcher_has_level(const struct job *job)
{
    return job->level == KT_AUTO_LIFETIMES || job->level == KT_AUTO_WAITS ||
           job->level == KT_AUTO_EDGES;
}

static bool patch(const struct job *job, const struct kt_buffer *cubin, struct kt_patched *patched,
                  struct kt_error *error)
{
    struct kt_patch_options options = {.level = kt_patch_level_for(job->level)};
    if (!patcher_has_level(job))
        return kt_fail(error, PATCHER_LEVELS);
    return kt_patch_module(patched, cubin->bytes, cubin->size, &options, error);
}

static bool instrument_machine_code(const struct job *job, const struct kt_buffer *cubin,
                                    struct kt_error *error)
{
    struct kt_patched patched = {0};
    kt_places places = {0};
    bool done = patch(job, cubin, &patched, error);
    if (!done)
        kt_error_prefix(error, "%s", job->path);
    else if (!kt_twins_list_places(&patched.twins, &places))
        done = kt_fail_memory(error);
    else
        done = deliver(job, &patched.cubin, &places, error);
    kt_array_each (twin, &patched.twins)
        if (done && twin->why_no_edges)
            kt_say("%s: %s", twin->symbol, twin->why_no_edges);
    kt_array_each (refusal, &patched.refusals)
        if (done)
            kt_say("%s is left as it was: %s", refusal->symbol, refusal->reason);
    if (done)
        sum_up(job, patched.twins.count, patched.twins.count + patched.refusals.count);
    kt_places_free(&places);
    kt_patched_free(&patched);
    return done;
}

/* Why the patcher cannot do what is asked, or NULL. A damaged cubin is the patcher's to explain. */
static const char *why_ptx(const struct job *job, const struct kt_buffer *cubin)
{
    if (!patcher_has_level(job))
        return PATCHER_LEVELS;
    struct kt_label arch = kt_cubin_arch(cubin->bytes, cubin->size);
    if (*arch.text && !kt_patch_knows((uint32_t)strtoul(arch.text + strlen("sm_"), NULL, 10)))
        return "the patcher does not know this architecture";
    if (kt_cubin_may_have_markers(kt_image_of(cubin->bytes, cubin->size), job->path))
        return "markers need the PTX pass";
    return NULL;
}

static bool instrument_cubin(const struct job *job, struct kt_buffer *cubin, struct kt_error *error)
{
    const char *output = kt_argument(job->arguments, "output");
    if (job->writes && !output && isatty(STDOUT_FILENO))
        return kt_fail(error, "a cubin is not for a terminal; name a file with -o");
    if (cubin->size > KT_PTX_MAX_SIZE)
        return kt_fail(error, "%s: it is larger than %s", job->path,
                       kt_text_bytes(KT_PTX_MAX_SIZE).text);
    if (kt_vendor_wrote(cubin->bytes, cubin->size))
        return kt_fail(error, "%s: " KT_VENDOR_REFUSAL, job->path);
    if (job->way == KT_WAY_PTX)
        return instrument_ptx(job, cubin, NULL, error);
    const char *why = job->way == KT_WAY_BEST ? why_ptx(job, cubin) : NULL;
    if (why)
        return instrument_ptx(job, cubin, why, error);
    return instrument_machine_code(job, cubin, error);
}

static bool instrument(const struct job *job, struct kt_buffer *input, struct kt_error *error)
{
    switch (kt_image_of(input->bytes, input->size).kind) {
    case KT_IMAGE_CUBIN:
        return instrument_cubin(job, input, error);
    case KT_IMAGE_FATBIN:
    case KT_IMAGE_HOST:
        return kt_fail(error,
                       "%s is neither PTX nor a cubin; run it under ktrace capture --auto, or take "
                       "its cubins out with cuobjdump -xelf all",
                       job->path);
    default:
        if (job->way == KT_WAY_SASS)
            return kt_fail(error, "--instrument sass needs a cubin, and %s is none", job->path);
        if (kt_vendor_wrote_ptx(kt_buffer_text(input)))
            return kt_fail(error, "%s: " KT_VENDOR_REFUSAL, job->path);
        return instrument_ptx(job, input, NULL, error);
    }
}

static int run(const struct kt_arguments *arguments, struct kt_error *error)
{
    const char *level = kt_argument(arguments, "auto");
    const char *output = kt_argument(arguments, "output");
    struct job job = {.arguments = arguments,
                      .path = arguments->operands.items[0],
                      .lists = kt_argument(arguments, "list")};
    if (!kt_auto_parse(level ? level : "", &job.level, error))
        return KT_EXIT_USAGE;
    if (job.level == KT_AUTO_ALL) {
        kt_error_set(error, "--auto=all is for a capture; a file takes waits or memory, not both");
        return KT_EXIT_USAGE;
    }
    if (!kt_auto_parse_way(kt_argument(arguments, "instrument"), &job.way, error))
        return KT_EXIT_USAGE;
    if (job.lists && output && strcmp(output, "-") == 0) {
        kt_error_set(error, "--list prints on standard output, so -o must name a file");
        return KT_EXIT_USAGE;
    }
    job.writes = output || !job.lists;

    struct kt_buffer input = {0};
    bool done = read_input(job.path, &input, error);
    if (done)
        done = instrument(&job, &input, error);
    kt_buffer_free(&input);
    return done ? KT_EXIT_OK : KT_EXIT_FAILURE;
}

static const struct kt_option options[] = {
    {"auto", 0, "[LEVEL]",
     "what to add: lifetimes, waits (the default), loops, edges, memory, or off for markers alone"},
    {"instrument", 0, "WAY", "for a cubin: ptx (compiling), sass (patching) or auto"},
    {"output", 'o', "FILE", "where to write the code (default: standard output)"},
    {"clobber", 0, NULL, "replace the input, or a file that is not an earlier output"},
    {"list", 0, NULL, "print the places that get a probe, as TSV, and write code only with -o"},
    {0},
};

const struct kt_command kt_instrument_command = {
    .name = "instrument",
    .synopsis = "IN.ptx|IN.cubin [OPTIONS]",
    .summary = "Add probes to PTX or to machine code",
    .options = options,
    .min_operands = 1,
    .max_operands = 1,
    .run = run,
};
