#include "kernels/tuner/result_writer.h"

#include "base/json_writer.h"
#include "base/tool.h"
#include "base/version.h"
#include "capture/launcher/staging.h"
#include "formats/tuning/result.h"
#include "formats/tuning/trials.h"
#include "kernels/spec/sources.h"
#include "kernels/tuner/host_code.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

struct writer {
    const struct kt_runner *runner;
    const struct kt_spec *spec;
    const struct kt_tune_options *options;
    struct kt_tuning *tuning;
    const struct kt_binary *best;
    char *staging;
    struct kt_error *error;
};

static bool copy_file(struct writer *writer, const char *path, FILE *out)
{
    struct kt_mapping file;
    if (!kt_file_map(&file, path, writer->error))
        return false;
    fwrite(file.bytes, 1, file.size, out);
    kt_file_unmap(&file);
    return true;
}

static bool write_cubin(struct writer *writer, FILE *out)
{
    return copy_file(writer, writer->best->path, out);
}

static bool write_reference(struct writer *writer, FILE *out)
{
    return copy_file(writer, writer->runner->reference.path, out);
}

static bool write_config(struct writer *writer, FILE *out)
{
    struct kt_json_writer json;
    kt_json_begin(&json, out, KT_JSON_SPACED);
    kt_configuration_put_json(&writer->spec->space, writer->best->configuration, &json, NULL);
    return kt_json_end_line(&json, writer->error);
}

static bool write_latency(struct writer *writer, FILE *out)
{
    return kt_result_write_latency(&writer->tuning->trials, out, writer->error);
}

static bool write_trials(struct writer *writer, FILE *out)
{
    kt_array_each (trial, &writer->tuning->trials.list)
        if (!kt_trial_write(trial, &writer->spec->space, out, writer->error))
            return false;
    return true;
}

static bool write_device_code(struct writer *writer, FILE *out)
{
    struct kt_buffer text = {0};
    bool made =
        kt_configuration_define(writer->spec, &writer->spec->kernel, writer->best->configuration,
                                &writer->runner->gpu, &text, writer->error) &&
        kt_sources_flatten(writer->spec->kernel.source, &text, writer->error);
    fputs(kt_buffer_text(&text), out);
    kt_buffer_free(&text);
    return made;
}

static bool write_host_code(struct writer *writer, FILE *out)
{
    return kt_host_code_write(writer->spec, writer->best, &writer->runner->gpu, out, writer->error);
}

static void put_argument(const struct kt_spec_argument *argument, struct kt_json_writer *json)
{
    static const char *const kinds[] = {"tensor", "scalar", "tensor_map"};
    kt_json_open_object(json, NULL);
    kt_json_put_string(json, "name", argument->name);
    kt_json_put_string(json, "kind", kinds[argument->kind]);
    kt_json_put_string(json, "type", kt_type_names[argument->type]);
    kt_json_open_array(json, "shape");
    for (size_t i = 0; i < argument->shape.rank; i++)
        kt_json_put_integer(json, NULL, argument->shape.sizes[i]);
    kt_json_close_array(json);
    kt_json_put_boolean(json, "output", argument->is_output);
    kt_json_close_object(json);
}

static bool write_params(struct writer *writer, FILE *out)
{
    const struct kt_runner *runner = writer->runner;
    const char *const facts[][2] = {
        {"ktrace", KT_VERSION},
        {"gpu", runner->gpu.name},
        {"driver", runner->gpu.driver},
        {"compiler", writer->tuning->compilers},
        {"target", runner->target},
        {"backend", kt_backend_names[writer->options->timing.backend]},
        {"l2", writer->options->timing.hot ? "hot" : "flushed"},
        {"cache_key", writer->tuning->key.text},
        {"symbol", writer->best->symbol},
        {"reference_symbol", runner->reference.symbol},
    };
    struct kt_json_writer json;
    kt_json_begin(&json, out, KT_JSON_SPACED);
    kt_json_open_object(&json, NULL);
    for (size_t i = 0; i < KT_COUNT(facts); i++) {
        kt_json_put_string(&json, facts[i][0], facts[i][1]);
        kt_json_break_line(&json, 1);
    }
    kt_json_put_boolean(&json, "checked", !writer->options->skip_check);
    kt_json_break_line(&json, 1);
    kt_configuration_put_json(&writer->spec->space, writer->best->configuration, &json, "config");
    kt_json_break_line(&json, 1);
    kt_json_open_array(&json, "arguments");
    for (size_t i = 0; i < writer->spec->argument_count; i++) {
        kt_json_break_line(&json, 2);
        put_argument(&writer->spec->arguments[i], &json);
    }
    kt_json_close_array(&json);
    kt_json_break_line(&json, 1);
    kt_node_put_json(&writer->spec->tree, &json, "spec");
    kt_json_close_object(&json);
    return kt_json_end_line(&json, writer->error);
}

static const struct member {
    const char *name;
    bool (*write)(struct writer *writer, FILE *out); /* NULL: it is made in another way */
} members[] = {
    {"best_config.json", write_config},
    {"latency.json", write_latency},
    {"params.json", write_params},
    {"trials.jsonl", write_trials},
    {"device_kernel.cu", write_device_code},
    {"host_kernel.cu", write_host_code},
    {"kernel.cubin", write_cubin},
    {"reference.cubin", write_reference},
    {"kernel_lib.so", NULL},
    {"trace-default", NULL},
    {"trace-best", NULL},
};

static bool is_member(const char *path)
{
    for (size_t i = 0; i < KT_COUNT(members); i++)
        if (strcmp(strrchr(path, '/') + 1, members[i].name) == 0)
            return true;
    return false;
}

bool kt_result_may_write(const char *path, struct kt_error *error)
{
    if (!*path)
        return kt_fail(error, "the result's directory has no name");
    if (access(path, F_OK) != 0)
        return errno == ENOENT || kt_fail_errno(error, "cannot write %s", path);
    if (kt_file_is_same(path, "."))
        return kt_fail(error, "a result replaces its whole directory, so that cannot be the "
                              "working directory; choose another with -o");
    kt_strings entries = {0}, foreign = {0};
    bool may = kt_file_list(&entries, path, "", error), has_trials = false;
    kt_array_each (entry, &entries)
        has_trials |= kt_text_ends_with(*entry, "/trials.jsonl");
    kt_array_each (entry, &entries) {
        if (!has_trials || !is_member(*entry))
            may = may && (kt_strings_take(&foreign, strdup(*entry)) || kt_fail_memory(error));
        else if (kt_file_is_directory(*entry))
            may = may && kt_staging_list_foreign(*entry, &foreign, error);
    }
    if (may && foreign.count)
        may = kt_fail(error,
                      "a result replaces its whole directory, and %s is not from ktrace tune; "
                      "move it, or choose another directory with -o",
                      foreign.items[0]);
    kt_strings_free(&foreign);
    kt_strings_free(&entries);
    return may;
}

static bool write_member(struct writer *writer, const struct member *member)
{
    if (!member->write || (member->write == write_reference && !writer->spec->reference.entry))
        return true;
    struct kt_output output;
    char *path = kt_text_format("%s/%s", writer->staging, member->name);
    bool opened =
        path ? kt_output_open(&output, path, writer->error) : kt_fail_memory(writer->error);
    free(path);
    return opened && kt_output_close(&output, member->write(writer, output.stream), writer->error);
}

/* The launcher is plain C, which compiles in a fraction of nvcc's time. */
static void build_library(const char *directory, struct kt_error *warning)
{
    char *nvcc = kt_tool_find("nvcc", warning), *real = nvcc ? realpath(nvcc, NULL) : NULL;
    const char *home = real ? dirname(dirname(real)) : "/usr/local/cuda";
    kt_strings words = {0};
    struct kt_tool_result result = {0};
    bool built = kt_strings_take(&words, kt_text_format("-I%s/include", home)) &&
                 kt_strings_take(&words, kt_text_format("-L%s/lib64/stubs", home)) &&
                 kt_strings_take(&words, kt_text_format("%s/kernel_lib.so", directory)) &&
                 kt_strings_take(&words, kt_text_format("%s/host_kernel.cu", directory)) &&
                 kt_tool_run((const char *[]){"cc", "-O1", "-shared", "-fPIC", words.items[0],
                                              words.items[1], "-o", words.items[2], "-x", "c",
                                              words.items[3], "-lcuda", NULL},
                             KT_SETUP_SECONDS, &result, warning);
    if (built)
        *warning->message = 0;
    else
        kt_error_prefix(warning, "the result has no kernel_lib.so");
    kt_tool_result_free(&result);
    kt_strings_free(&words);
    free(nvcc);
    free(real);
}

/* Leaves at `staging` whatever was at `path`. */
static bool swap_in(const char *staging, const char *path, struct kt_error *error)
{
    if (rename(staging, path) == 0 ||
        renameat2(AT_FDCWD, staging, AT_FDCWD, path, RENAME_EXCHANGE) == 0)
        return true;
    /* Some file systems cannot exchange. */
    char *aside = kt_text_format("%s.old", staging);
    bool moved = aside && rename(path, aside) == 0;
    bool swapped =
        (moved && rename(staging, path) == 0) || kt_fail_errno(error, "cannot write %s", path);
    if (moved)
        rename(aside, swapped ? staging : path);
    free(aside);
    return swapped;
}

bool kt_result_write(const struct kt_runner *runner, const struct kt_tune_options *options,
                     struct kt_tuning *tuning, const struct kt_binary *best, struct kt_error *error)
{
    struct writer writer = {runner, &runner->spec, options, tuning, best, NULL, error};
    char *path = realpath(options->output, NULL);
    path = path ? path : strdup(options->output);
    for (size_t length = path ? strlen(path) : 0; length > 1 && path[length - 1] == '/';)
        path[--length] = 0;
    writer.staging = path ? kt_text_format("%s.%d.partial", path, (int)getpid()) : NULL;
    bool made =
        writer.staging ? kt_file_make_directories(writer.staging, error) : kt_fail_memory(error);
    bool written = made;
    for (size_t i = 0; i < KT_COUNT(members); i++)
        written = written && write_member(&writer, &members[i]);
    if (written)
        build_library(writer.staging, &tuning->warning);
    written = written && kt_result_may_write(path, error) && swap_in(writer.staging, path, error);
    if (made)
        kt_file_remove_tree(writer.staging);
    free(writer.staging);
    free(path);
    return written;
}
