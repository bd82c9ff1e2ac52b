#include "capture/ptx/assembler.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/output.h"
#include "base/text.h"
#include "base/tool.h"

#include <string.h>
#include <sys/stat.h>

enum {
    MAX_SECONDS = 3600
};

/* An entry is this, then its whole key, the log and the cubin: a hash alone never chooses code. */
struct entry_head {
    uint64_t key_size, log_size, cubin_size, checksum;
};

char *kt_assembler_find_cache(void)
{
    const char *chosen = getenv("KTRACE_CACHE"), *caches = getenv("XDG_CACHE_HOME");
    const char *home = getenv("HOME");
    if (chosen)
        return *chosen ? kt_text_format("%s/auto", chosen) : NULL;
    if (caches && *caches == '/')
        return kt_text_format("%s/ktrace/auto", caches);
    if (home && *home)
        return kt_text_format("%s/.cache/ktrace/auto", home);
    return NULL;
}

static uint64_t checksum_of(const struct kt_assembly *assembly)
{
    return kt_hash(assembly->cubin.bytes, assembly->cubin.size,
                   kt_hash(assembly->log.bytes, assembly->log.size, 0));
}

static bool take(struct kt_reader *reader, uint64_t size, struct kt_buffer *into)
{
    const uint8_t *bytes = kt_reader_take(reader, size);
    if (!bytes)
        return false;
    kt_buffer_append(into, bytes, size);
    return !into->failed;
}

/* Returns false if the entry is damaged, or has another key. */
static bool parse_entry(struct kt_reader reader, const struct kt_buffer *key,
                        struct kt_assembly *assembly)
{
    struct entry_head head;
    if (!kt_reader_copy(&reader, &head, sizeof head))
        return false;
    if (head.key_size != key->size)
        return false;
    const uint8_t *stored_key = kt_reader_take(&reader, key->size);
    if (!stored_key || memcmp(stored_key, key->bytes, key->size) != 0)
        return false;
    if (!take(&reader, head.log_size, &assembly->log))
        return false;
    if (!take(&reader, head.cubin_size, &assembly->cubin))
        return false;
    return head.checksum == checksum_of(assembly);
}

static bool read_entry(const char *path, const struct kt_buffer *key, struct kt_assembly *assembly)
{
    struct kt_mapping file;
    struct kt_error ignored;
    if (!kt_file_map(&file, path, &ignored))
        return false;
    struct kt_reader reader = {file.bytes, file.bytes + file.size, false};
    bool found = parse_entry(reader, key, assembly);
    kt_file_unmap(&file);
    if (!found)
        kt_assembly_free(assembly);
    return found;
}

/* A cache that cannot be written only costs time. */
static void write_entry(const char *directory, const char *path, const struct kt_buffer *key,
                        const struct kt_assembly *assembly)
{
    struct kt_output output;
    struct kt_error ignored;
    if (!kt_file_make_directories(directory, &ignored) || !kt_output_open(&output, path, &ignored))
        return;
    struct entry_head head = {key->size, assembly->log.size, assembly->cubin.size,
                              checksum_of(assembly)};
    const struct kt_buffer *parts[] = {key, &assembly->log, &assembly->cubin};
    fwrite(&head, sizeof head, 1, output.stream);
    for (size_t i = 0; i < KT_COUNT(parts); i++)
        if (parts[i]->size)
            fwrite(parts[i]->bytes, 1, parts[i]->size, output.stream);
    kt_output_close(&output, true, &ignored);
}

static bool list_arguments(kt_strings *arguments, const struct kt_assembler *assembler,
                           const char *input, const char *output)
{
    if (!kt_strings_take(arguments, strdup(assembler->ptxas)))
        return false;
    const char *word = assembler->options + strspn(assembler->options, " ");
    while (*word) {
        size_t length = strcspn(word, " ");
        if (!kt_strings_take(arguments, strndup(word, length)))
            return false;
        word += length;
        word += strspn(word, " ");
    }
    const char *const last[] = {"-v", "-arch", assembler->arch, input, "-o", output};
    for (size_t i = 0; i < KT_COUNT(last); i++)
        if (!kt_strings_take(arguments, strdup(last[i])))
            return false;
    return kt_array_push(arguments, NULL);
}

static bool read_cubin(const char *path, struct kt_buffer *cubin, struct kt_error *error)
{
    struct kt_mapping file;
    if (!kt_file_map(&file, path, error))
        return false;
    kt_buffer_append(cubin, file.bytes, file.size);
    kt_file_unmap(&file);
    return kt_buffer_check(cubin, error);
}

static double seconds_left(const struct kt_assembler *assembler)
{
    return assembler->deadline ? assembler->deadline - kt_now() : MAX_SECONDS;
}

/* Keeps the log even if ptxas fails. */
static bool call_ptxas(const struct kt_assembler *assembler, const char *input, const char *output,
                       struct kt_buffer *log, struct kt_error *error)
{
    kt_strings arguments = {0};
    if (!list_arguments(&arguments, assembler, input, output)) {
        kt_strings_free(&arguments);
        return kt_fail_memory(error);
    }
    struct kt_tool_result result = {0};
    bool ran =
        kt_tool_run((const char *const *)arguments.items, seconds_left(assembler), &result, error);
    *log = result.err;
    result.err = (struct kt_buffer){0};
    kt_tool_result_free(&result);
    kt_strings_free(&arguments);
    return ran;
}

/* nvlink's figures follow those of ptxas in the log, and are final. */
static bool call_nvlink(const struct kt_assembler *assembler, const char *object,
                        const char *output, struct kt_buffer *log, struct kt_error *error)
{
    const char *const arguments[] = {
        assembler->nvlink, "-v", "-arch", assembler->arch, object, "-o", output, NULL};
    struct kt_tool_result result = {0};
    bool ran = kt_tool_run(arguments, seconds_left(assembler), &result, error);
    kt_buffer_append(log, result.err.bytes, result.err.size);
    kt_tool_result_free(&result);
    return ran;
}

static bool run_ptxas(const struct kt_assembler *assembler, const void *ptx, size_t size,
                      struct kt_assembly *assembly, struct kt_error *error)
{
    char *scratch = kt_tool_make_scratch(error);
    if (!scratch)
        return false;
    bool assembled = false;
    char *output = NULL, *linked = NULL;
    char *input = kt_tool_write_input(scratch, "module.ptx", ptx, size, error);
    if (!input)
        goto clean_up;
    output = kt_text_format("%s/module.cubin", scratch);
    linked = kt_text_format("%s/linked.cubin", scratch);
    if (!output || !linked) {
        assembled = kt_fail_memory(error);
        goto clean_up;
    }
    if (!call_ptxas(assembler, input, output, &assembly->log, error))
        goto clean_up;
    if (assembler->nvlink && !call_nvlink(assembler, output, linked, &assembly->log, error))
        goto clean_up;
    assembled = read_cubin(assembler->nvlink ? linked : output, &assembly->cubin, error);
clean_up:
    free(linked);
    free(output);
    free(input);
    kt_tool_remove_scratch(scratch);
    return assembled;
}

/* Where the entry with this key belongs, to free; NULL if the cache cannot be used. */
static char *entry_path(const char *cache, const struct kt_buffer *key)
{
    if (!cache || key->failed)
        return NULL;
    unsigned long long hash = kt_hash(key->bytes, key->size, 0);
    return kt_text_format("%s/%016llx", cache, hash);
}

bool kt_assemble(const struct kt_assembler *assembler, const void *ptx, size_t size,
                 struct kt_assembly *assembly, struct kt_error *error)
{
    struct stat tool;
    if (stat(assembler->ptxas, &tool) != 0)
        return kt_fail_errno(error, "cannot run %s", assembler->ptxas);
    struct kt_buffer key = {0};
    kt_buffer_printf(&key, "%s %lld %lld\n%s\n%s\n", assembler->ptxas, (long long)tool.st_size,
                     (long long)tool.st_mtime, assembler->arch, assembler->options);
    if (assembler->nvlink)
        kt_buffer_printf(&key, "%s\n", assembler->nvlink);
    kt_buffer_append(&key, ptx, size);
    char *path = entry_path(assembler->cache, &key);
    bool assembled = false;
    if (path)
        assembled = read_entry(path, &key, assembly);
    if (!assembled) {
        assembled = run_ptxas(assembler, ptx, size, assembly, error);
        if (assembled && path)
            write_entry(assembler->cache, path, &key, assembly);
    }
    free(path);
    kt_buffer_free(&key);
    return assembled;
}

void kt_assembly_free(struct kt_assembly *assembly)
{
    kt_buffer_free(&assembly->cubin);
    kt_buffer_free(&assembly->log);
    *assembly = (struct kt_assembly){0};
}
