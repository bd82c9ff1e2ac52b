#include "kernels/worker/compiler.h"

#include "base/demangle.h"
#include "base/tool.h"
#include "base/toolkit.h"
#include "formats/cubin/cubin.h"
#include "kernels/harness/runner.h"
#include "kernels/spec/sources.h"
#include "kernels/worker/api.h"

#include <dlfcn.h>
#include <libgen.h>
#include <nvrtc.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* clang-format off */
#define NVRTC_CALLS(CALL) \
    CALL(nvrtcAddNameExpression) CALL(nvrtcCompileProgram) CALL(nvrtcCreateProgram) \
    CALL(nvrtcDestroyProgram) CALL(nvrtcGetCUBIN) CALL(nvrtcGetCUBINSize) CALL(nvrtcGetLoweredName) \
    CALL(nvrtcGetProgramLog) CALL(nvrtcGetProgramLogSize) CALL(nvrtcVersion)
/* clang-format on */

static struct {
    NVRTC_CALLS(KT_API_FIELD)
} nvrtc;

static struct {
    int major, minor;
    char *path;
} nvrtc_library;

struct build {
    const struct kt_spec_kernel *kernel;
    const struct kt_job *job;
    struct kt_buffer source;
    kt_strings options;
    struct kt_answer *answer;
};

static bool load_nvrtc(struct kt_error *error)
{
    static const char *const names[] = {NVRTC_CALLS(KT_API_NAME) NULL};
    if (nvrtc_library.path)
        return true;
    void *library = kt_toolkit_open_any("libnvrtc");
    if (!library)
        return kt_fail(error,
                       "NVRTC (libnvrtc.so) did not load; set CUDA_HOME to the CUDA toolkit");
    Dl_info info;
    if (!kt_api_bind(library, "NVRTC", names, &nvrtc, error) ||
        !dladdr((void *)nvrtc.nvrtcVersion, &info))
        return false;
    nvrtc.nvrtcVersion(&nvrtc_library.major, &nvrtc_library.minor);
    /* NVRTC opens this by name, which fails unless the loader knows the toolkit. */
    kt_toolkit_open(
        kt_text_label("libnvrtc-builtins.so.%d.%d", nvrtc_library.major, nvrtc_library.minor).text);
    return (nvrtc_library.path = strdup(info.dli_fname)) || kt_fail_memory(error);
}

static bool name_compiler(bool is_nvcc, struct kt_buffer *names, struct kt_error *error)
{
    if (!is_nvcc) {
        /* The size tells apart the updates of one version. */
        struct stat status = {0};
        if (!load_nvrtc(error))
            return false;
        stat(nvrtc_library.path, &status);
        kt_buffer_printf(names, "NVRTC %d.%d (%lld bytes)", nvrtc_library.major,
                         nvrtc_library.minor, (long long)status.st_size);
        return true;
    }
    struct kt_tool_result result = {0};
    bool ran =
        kt_tool_run((const char *[]){"nvcc", "--version", NULL}, KT_SETUP_SECONDS, &result, error);
    const char *text = kt_buffer_text(&result.out), *release = strstr(text, "release");
    text = release ? release : text;
    kt_buffer_printf(names, "nvcc %.*s", (int)strcspn(text, "\n"), text);
    kt_tool_result_free(&result);
    return ran;
}

void kt_compiler_name(const struct kt_spec *spec, struct kt_answer *answer)
{
    struct kt_buffer names = {0};
    bool named = name_compiler(spec->kernel.uses_nvcc, &names, &answer->reason);
    if (named && spec->reference.entry && spec->reference.uses_nvcc != spec->kernel.uses_nvcc) {
        kt_buffer_printf(&names, "; ");
        named = name_compiler(spec->reference.uses_nvcc, &names, &answer->reason);
    }
    answer->status = named ? KT_STATUS_OK : KT_STATUS_BROKEN;
    snprintf(answer->compilers, sizeof answer->compilers, "%s", kt_buffer_text(&names));
    kt_buffer_free(&names);
}

#define add_option(build, ...) kt_strings_take(&(build)->options, kt_text_format(__VA_ARGS__))

static bool add_common_options(struct build *build)
{
    bool added = add_option(build, "-arch=%s", build->job->target), has_standard = false;
    for (size_t i = 0; build->kernel->options && i < build->kernel->options->children.count; i++) {
        const char *option = build->kernel->options->children.items[i].text;
        has_standard |= strncmp(option + strspn(option, "-"), "std", 3) == 0;
        added = added && add_option(build, "%s", option);
    }
    char *own_headers = kt_sources_header_directory();
    added = added && (has_standard || add_option(build, "-std=c++17")) &&
            (!own_headers || add_option(build, "-I%s", own_headers)) &&
            (!build->job->annotated ||
             (add_option(build, "-DKTRACE") && add_option(build, "-lineinfo")));
    free(own_headers);
    return added;
}

/* NVRTC knows no directory of headers, not even that of cuda_fp16.h. */
static bool add_toolkit_headers(struct build *build)
{
    char *library = strdup(nvrtc_library.path),
         *nvcc = kt_tool_find("nvcc", &(struct kt_error){""});
    const char *homes[] = {library ? dirname(library) : NULL, nvcc ? dirname(nvcc) : NULL};
    bool added = library;
    for (size_t i = 0; i < KT_COUNT(homes); i++)
        added = added && (!homes[i] || (add_option(build, "-I%s/../include", homes[i]) &&
                                        add_option(build, "-I%s/../include/cccl", homes[i])));
    free(library);
    free(nvcc);
    return added;
}

/* Keeps the log from its first error on, since warnings could fill the message. */
static bool fail_with_log(struct build *build, const char *log)
{
    const char *first = strstr(log, "error");
    while (first && first > log && first[-1] != '\n')
        first--;
    first = first ? first : log;
    int length = (int)strnlen(first, 700);
    while (length && first[length - 1] == '\n')
        length--;
    bool needs_nvcc = !build->kernel->uses_nvcc &&
                      (strstr(log, "open source file") || strstr(log, "host functions"));
    return kt_fail(
        &build->answer->reason, "%.*s%s", length, first,
        needs_nvcc ? "\nFor host code or standard headers, give the spec \"compiler\": \"nvcc\"."
                   : "");
}

static bool take_nvrtc_result(struct build *build, nvrtcProgram program, bool compiled)
{
    struct kt_error *error = &build->answer->reason;
    struct kt_binary *binary = &build->answer->binary;
    const char *symbol = NULL;
    size_t size = 0;
    (compiled ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetProgramLogSize)(program, &size);
    char *bytes = calloc(size + 1, 1);
    if (!bytes)
        return kt_fail_memory(error);
    (compiled ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetProgramLog)(program, bytes);
    nvrtc.nvrtcGetLoweredName(program, build->kernel->entry, &symbol);
    snprintf(binary->symbol, sizeof binary->symbol, "%s", symbol ? symbol : "");
    bool taken =
        compiled ? kt_file_write(binary->path, bytes, size, error) : fail_with_log(build, bytes);
    if (compiled && !taken)
        build->answer->status = KT_STATUS_BROKEN;
    free(bytes);
    return taken;
}

/* Unlike nvcc, NVRTC takes a byte order mark for code. */
static bool create_program(struct build *build, nvrtcProgram *program)
{
    kt_strings paths = {0}, texts = {0};
    kt_sources_copy_unmarked(build->kernel, &paths, &texts);
    nvrtcResult result = nvrtc.nvrtcCreateProgram(
        program, kt_buffer_text(&build->source), "entry.cu", (int)paths.count,
        (const char *const *)texts.items, (const char *const *)paths.items);
    kt_strings_free(&paths);
    kt_strings_free(&texts);
    return result == NVRTC_SUCCESS;
}

static bool run_nvrtc(struct build *build)
{
    nvrtcProgram program;
    /* From 12.9 on, NVRTC would start the driver in each process, to reach its cache. */
    bool has_cache = nvrtc_library.major * 100 + nvrtc_library.minor >= 1209;
    if (!add_common_options(build) || !add_toolkit_headers(build) ||
        (has_cache && !add_option(build, "--no-cache")) || !create_program(build, &program))
        return kt_fail_memory(&build->answer->reason);
    nvrtc.nvrtcAddNameExpression(program, build->kernel->entry);
    nvrtcResult result = nvrtc.nvrtcCompileProgram(program, (int)build->options.count,
                                                   (const char *const *)build->options.items);
    bool built = take_nvrtc_result(build, program, result == NVRTC_SUCCESS);
    nvrtc.nvrtcDestroyProgram(&program);
    return built;
}

static bool run_nvcc(struct build *build)
{
    struct kt_error *error = &build->answer->reason;
    struct kt_tool_result result = {0};
    char cubin[PATH_MAX];
    memcpy(cubin, build->answer->binary.path, sizeof cubin);
    /* Taking its address makes nvcc instantiate a template. */
    kt_buffer_printf(&build->source, "void *ktrace_entry = (void *)%s;\n", build->kernel->entry);
    char *name = strrchr(cubin, '/');
    *name++ = 0;
    char *path = kt_tool_write_input(cubin, kt_text_label("%s.cu", name).text, build->source.bytes,
                                     build->source.size, error);
    bool built =
        path && add_option(build, "nvcc") && add_option(build, "-cubin") &&
        add_option(build, "-o") && add_option(build, "%s", build->answer->binary.path) &&
        add_option(build, "%s", path) && add_common_options(build) &&
        kt_array_push(&build->options, NULL) &&
        kt_tool_run((const char *const *)build->options.items, KT_SETUP_SECONDS, &result, error);
    if (!built && result.status > 0)
        fail_with_log(build, kt_buffer_text(result.err.size ? &result.err : &result.out));
    else if (!built && !result.timed_out)
        build->answer->status = KT_STATUS_BROKEN;
    if (path)
        unlink(path);
    free(path);
    kt_tool_result_free(&result);
    return built;
}

/* 2 if the symbol is the entry, 1 if only template arguments differ, else 0. */
static int likeness(const char *symbol, const char *entry)
{
    char *name = kt_demangle_short(symbol);
    const char *a = name ? name : symbol, *b = entry;
    bool in_template = false;
    for (; *(a += strspn(a, " ")) == *(b += strspn(b, " ")) && *a; a++, b++)
        in_template |= *a == '<';
    int score = *a == *b ? 2 : in_template;
    free(name);
    return score;
}

static bool find_entry(struct build *build, const kt_functions *functions)
{
    struct kt_binary *binary = &build->answer->binary;
    const struct kt_function *found = kt_functions_find(functions, binary->symbol);
    int best = found ? 3 : 0;
    bool tied = false;
    kt_array_each (function, functions) {
        int score = function->is_kernel ? likeness(function->symbol, build->kernel->entry) : 0;
        tied = score > best ? false : tied || score == best;
        found = score > best ? function : found;
        best = KT_MAX(best, score);
    }
    if (!found || tied)
        return kt_fail(&build->answer->reason, "%s kernel of %s is called %s",
                       found ? "more than one" : "no", build->kernel->source, build->kernel->entry);
    snprintf(binary->symbol, sizeof binary->symbol, "%s", found->symbol);
    binary->resources = found->resources;
    return true;
}

static bool read_binary(struct build *build)
{
    struct kt_mapping cubin;
    kt_functions functions = {0};
    bool found = kt_file_map(&cubin, build->answer->binary.path, &build->answer->reason) &&
                 kt_cubin_read(cubin.bytes, cubin.size, &functions, &build->answer->reason) &&
                 find_entry(build, &functions);
    kt_functions_free(&functions);
    kt_file_unmap(&cubin);
    return found;
}

void kt_compiler_build(const struct kt_spec *spec, const struct kt_job *job,
                       struct kt_answer *answer)
{
    struct build build = {.kernel = job->binary.is_reference ? &spec->reference : &spec->kernel,
                          .job = job,
                          .answer = answer};
    answer->binary = job->binary;
    answer->status = KT_STATUS_BROKEN;
    if (!build.kernel->uses_nvcc && !load_nvrtc(&answer->reason))
        return;
    answer->status = KT_STATUS_COMPILE_ERROR;
    if (kt_configuration_define(spec, build.kernel, job->binary.configuration, &job->gpu,
                                &build.source, &answer->reason)) {
        kt_buffer_printf(&build.source, "#include \"%s\"\n", build.kernel->source);
        if ((build.kernel->uses_nvcc ? run_nvcc(&build) : run_nvrtc(&build)) && read_binary(&build))
            answer->status = KT_STATUS_COMPILED;
        else
            kt_sources_blame_encoding(build.kernel, &answer->reason);
    }
    kt_buffer_free(&build.source);
    kt_strings_free(&build.options);
}
