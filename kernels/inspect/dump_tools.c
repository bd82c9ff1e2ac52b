#include "kernels/inspect/dump_tools.h"

#include "kernels/spec/sources.h"

#include <dlfcn.h>
#include <string.h>
#include <unistd.h>

/* nvcc hands paths to a shell, between double quotes. */
#define SHELL_CHARACTERS "$`\"\\\n"

struct kt_label kt_local_arch(void)
{
    enum {
        ATTRIBUTE_MAJOR = 75,
        ATTRIBUTE_MINOR = 76
    };
    void *driver = dlopen("libcuda.so.1", RTLD_NOW);
    int (*start)(unsigned) = driver ? (int (*)(unsigned))dlsym(driver, "cuInit") : NULL;
    int (*get)(int *, int, int) =
        driver ? (int (*)(int *, int, int))dlsym(driver, "cuDeviceGetAttribute") : NULL;
    int major, minor;
    if (!start || !get || start(0) || get(&major, ATTRIBUTE_MAJOR, 0) ||
        get(&minor, ATTRIBUTE_MINOR, 0))
        return (struct kt_label){""};
    return kt_text_label("sm_%d%d%s", major, minor, major >= 9 ? "a" : "");
}

/* A command line that remembers a failure. */
struct command {
    kt_strings words;
    bool failed;
};

#define ADD(command, ...)                                                                          \
    ((command)->failed |= !kt_strings_take(&(command)->words, kt_text_format(__VA_ARGS__)))

static bool run(struct command *command, const struct kt_compiler_options *options,
                struct kt_buffer *log, struct kt_error *error)
{
    struct kt_tool_result result = {0};
    for (char *const *flag = options->flags; flag && *flag; flag++)
        ADD(command, "%s", *flag);
    bool ran = !command->failed && kt_array_push(&command->words, NULL)
                   ? kt_tool_run((const char *const *)command->words.items, options->seconds,
                                 &result, error)
                   : kt_fail_memory(error);
    kt_buffer_append(log, result.out.bytes, result.out.size);
    kt_buffer_append(log, result.err.bytes, result.err.size);
    kt_tool_result_free(&result);
    return ran;
}

/* Reads the first file in a directory that has this ending. */
static bool collect(const char *directory, const char *ending, struct kt_buffer *contents)
{
    kt_strings paths = {0};
    struct kt_mapping file;
    struct kt_error ignored;
    if (kt_file_list(&paths, directory, ending, &ignored) && paths.count &&
        kt_file_map(&file, paths.items[0], &ignored)) {
        kt_buffer_append(contents, file.bytes, file.size);
        kt_file_unmap(&file);
    }
    kt_strings_free(&paths);
    return contents->size && !contents->failed;
}

static void add_own_headers(struct command *command)
{
    char *directory = kt_sources_header_directory();
    if (directory && !strpbrk(directory, SHELL_CHARACTERS))
        ADD(command, "-I%s", directory);
    free(directory);
}

/* A source that nvcc cannot safely be pointed at is compiled from a copy, with a link to its
 * directory for what it includes. */
static bool add_source(struct command *command, const struct kt_code_input *source,
                       const char *scratch, struct kt_error *error)
{
    char *path = source->is_mapped ? realpath(source->path, NULL) : NULL;
    if (path && !strpbrk(path, SHELL_CHARACTERS)) {
        ADD(command, "%s", path);
        free(path);
        return true;
    }
    char *link = kt_text_format("%s/beside", scratch);
    if (path)
        *basename(path) = 0;
    if (link && symlink(path ? path : "/proc/self/cwd", link) == 0)
        ADD(command, "-I%s", link);
    free(link);
    free(path);
    path = kt_tool_write_input(scratch, "source.cu", source->bytes, source->size, error);
    return path && (kt_strings_take(&command->words, path) || kt_fail_memory(error));
}

static bool check_arch(const char *arch, struct kt_error *error)
{
    return !strpbrk(arch, SHELL_CHARACTERS " ;,") ||
           kt_fail(error, "'%s' is not an architecture, such as sm_90a", arch);
}

bool kt_compile_source(const struct kt_code_input *source,
                       const struct kt_compiler_options *options, struct kt_built *built,
                       struct kt_error *error)
{
    char *scratch = check_arch(options->arch, error) ? kt_tool_make_scratch(error) : NULL;
    if (!scratch)
        return false;
    struct command command = {0};
    ADD(&command, "nvcc");
    ADD(&command, "--cubin");
    ADD(&command, "--x=cu");
    ADD(&command, "--gpu-architecture=%s", options->arch);
    ADD(&command, "--ptxas-options=-v");
    ADD(&command, "--keep");
    ADD(&command, "--keep-dir=%s", scratch);
    ADD(&command, "--output-file=%s/built.result", scratch);
    if (options->line_info)
        ADD(&command, "--generate-line-info");
    add_own_headers(&command);
    bool compiled =
        add_source(&command, source, scratch, error) && run(&command, options, &built->log, error);
    collect(scratch, ".ptx", &built->ptx);
    compiled = compiled && (collect(scratch, ".result", &built->cubin) ||
                            kt_fail(error, "nvcc wrote no cubin; check the flags after --"));
    kt_strings_free(&command.words);
    kt_tool_remove_scratch(scratch);
    return compiled;
}

/* They come from a file, so none may name another file to read or write. */
static void add_recorded_options(struct command *command, const struct kt_fatbin_entry *recorded)
{
    static const char *const allowed[] = {"-maxrregcount",
                                          "--maxrregcount",
                                          "-O",
                                          "--opt-level",
                                          "-g",
                                          "--device-debug",
                                          "--dont-merge-basicblocks",
                                          "--return-at-end",
                                          "--compile-only",
                                          "-dlcm",
                                          "--def-load-cache",
                                          "-dscm",
                                          "--def-store-cache",
                                          "--fmad",
                                          "-regUsageLevel",
                                          "--register-usage-level",
                                          "--allow-expensive-optimizations"};
    char *text = strndup(recorded->options, recorded->options_size), *rest = text;
    bool wanted = false;
    command->failed |= !text;
    for (char *word; (word = strsep(&rest, " "));) {
        if (*word == '-') {
            wanted = strcmp(word, "-c") == 0;
            for (size_t i = 0; i < KT_COUNT(allowed); i++)
                wanted |= strncmp(word, allowed[i], strlen(allowed[i])) == 0;
        }
        if (wanted && *word && !strpbrk(word, "/."))
            ADD(command, "%s", word);
    }
    free(text);
}

bool kt_assemble_ptx(const struct kt_fatbin_entry *recorded,
                     const struct kt_compiler_options *options, struct kt_built *built,
                     struct kt_error *error)
{
    const char *text = kt_buffer_text(&built->ptx);
    char *scratch = kt_tool_make_scratch(error);
    char *path =
        scratch ? kt_tool_write_input(scratch, "input.ptx", text, strlen(text), error) : NULL;
    struct command command = {0};
    ADD(&command, "ptxas");
    ADD(&command, "--verbose");
    ADD(&command, "--gpu-name=%s", options->arch);
    if (options->line_info)
        ADD(&command, "--generate-line-info");
    if (recorded)
        add_recorded_options(&command, recorded);
    if (path) {
        ADD(&command, "--output-file=%s/built.result", scratch);
        ADD(&command, "%s", path);
    }
    bool assembled = path && run(&command, options, &built->log, error) &&
                     (collect(scratch, ".result", &built->cubin) ||
                      kt_fail(error, "ptxas wrote no cubin; check the flags after --"));
    kt_strings_free(&command.words);
    free(path);
    kt_tool_remove_scratch(scratch);
    return assembled;
}

void kt_built_free(struct kt_built *built)
{
    kt_buffer_free(&built->ptx);
    kt_buffer_free(&built->cubin);
    kt_buffer_free(&built->log);
}
