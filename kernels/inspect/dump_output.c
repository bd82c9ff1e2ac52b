#include "kernels/inspect/dump_output.h"

#include "base/json_writer.h"
#include "formats/sass/listing.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

const char *kt_stage_name(enum kt_stage stage)
{
    static const char *const names[KT_STAGES] = {"ptx", "cubin", "resources", "sass", "files"};
    return names[stage];
}

struct destination {
    struct kt_dump *dump;
    const struct kt_code_input *input;
    const char *directory, *name;
};

static char *path_of(const struct destination *to, const char *ending)
{
    return kt_text_format("%s%s%s%s", to->directory,
                          kt_text_ends_with(to->directory, "/") ? "" : "/", to->name, ending);
}

static void write_part(const struct destination *to, const char *ending, const void *bytes,
                       size_t size)
{
    struct kt_error failure;
    char *path = path_of(to, ending);
    bool written =
        path ? kt_file_is_same(path, to->input->path) || kt_file_write(path, bytes, size, &failure)
             : kt_fail_memory(&failure);
    written =
        written && (kt_strings_take(&to->dump->paths, strdup(path)) || kt_fail_memory(&failure));
    kt_dump_record(to->dump, KT_STAGE_FILES, written, &failure);
    free(path);
}

static struct kt_label fingerprint(const void *bytes, size_t size)
{
    return kt_text_label("%016" PRIx64 "\n", kt_hash(bytes, size, 0));
}

static bool holds(const struct kt_mapping *file, const void *bytes, size_t size)
{
    return file->size == size && memcmp(file->bytes, bytes, size) == 0;
}

static bool vouches_for(const char *receipt, const struct kt_mapping *copy)
{
    struct kt_mapping file;
    struct kt_label expected = fingerprint(copy->bytes, copy->size);
    bool matches = kt_file_map(&file, receipt, &(struct kt_error){""}) &&
                   holds(&file, expected.text, strlen(expected.text));
    kt_file_unmap(&file);
    return matches;
}

/* The rest can be made again, but a NAME.cu may be somebody's work. A hidden file beside a copy has
 * its fingerprint, and only a copy that still matches is replaced, by a new dump of source. */
static void write_source(const struct destination *to)
{
    struct kt_dump *dump = to->dump;
    struct kt_text_file old = {0};
    struct kt_error failure;
    char *path = path_of(to, ".cu"),
         *receipt = kt_text_format("%s/.%s.cu.ktrace-copy", to->directory, to->name);
    bool exists = path && access(path, F_OK) == 0;
    bool is_read = exists && kt_text_file_open(&old, path, &failure);
    struct kt_mapping old_text = {old.bytes, old.size};
    bool is_same = is_read && holds(&old_text, dump->source, dump->source_size);
    bool is_own_copy = is_read && !is_same && receipt && vouches_for(receipt, &old.mapping);
    kt_text_file_close(&old);
    if (is_same) {
        kt_dump_record(dump, KT_STAGE_FILES,
                       kt_strings_take(&dump->paths, strdup(path)) || kt_fail_memory(&failure),
                       &failure);
    } else if (!exists || (to->input->kind == KT_INPUT_SOURCE && is_own_copy)) {
        write_part(to, ".cu", dump->source, dump->source_size);
        struct kt_label made = fingerprint(dump->source, dump->source_size);
        if (receipt)
            (void)kt_file_write(receipt, made.text, strlen(made.text), &failure);
    } else {
        kt_error_set(&failure, "%s holds other source, and was left; choose another --name or -o",
                     path);
        kt_dump_record(dump, KT_STAGE_FILES, false, &failure);
    }
    free(path);
    free(receipt);
}

void kt_dump_write(struct kt_dump *dump, const struct kt_code_input *input, const char *directory,
                   const char *name)
{
    static const char *const endings[] = {".ptx", ".cubin", ".sass", ".ptxas.log"};
    struct destination to = {dump, input, directory, name};
    struct kt_error failure;
    if (!kt_dump_record(dump, KT_STAGE_FILES, kt_file_make_directories(directory, &failure),
                        &failure))
        return;
    if (dump->source)
        write_source(&to);
    for (size_t i = 0;
         dump->stages[KT_STAGE_FILES].state == KT_STAGE_DONE && i < dump->modules.count; i++) {
        const struct kt_dump_module *module = &dump->modules.items[i];
        const struct kt_buffer *parts[] = {&module->built.ptx, &module->built.cubin, &module->sass,
                                           &module->built.log};
        for (size_t part = 0; part < KT_COUNT(parts); part++) {
            struct kt_label ending = dump->modules.count > 1
                                         ? kt_text_label(".%zu%s", i + 1, endings[part])
                                         : kt_text_label("%s", endings[part]);
            if (parts[part]->size)
                write_part(&to, ending.text, parts[part]->bytes, parts[part]->size);
        }
    }
}

bool kt_dump_rows(const struct kt_dump *dump, const char *function, kt_resource_rows *rows)
{
    kt_array_each (module, &dump->modules)
        if (!kt_resource_rows_of_functions(rows, &module->functions, NULL))
            return false;
    size_t kept = 0;
    kt_array_each (row, rows)
        if (function && kt_function_is_called(row->caller ? row->caller : row->symbol, function))
            rows->items[kept++] = *row;
    rows->count = kept ? kept : rows->count;
    return true;
}

void kt_dump_ptx(const struct kt_dump *dump, const char *function, struct kt_buffer *text)
{
    kt_array_each (module, &dump->modules) {
        const char *ptx = kt_buffer_text(&module->built.ptx);
        size_t before = text->size, length;
        kt_array_each (each, &module->functions) {
            const char *start = function && kt_function_is_called(each->symbol, function)
                                    ? kt_ptx_find_function(ptx, each->symbol, &length)
                                    : NULL;
            if (start)
                kt_buffer_printf(text, "%.*s\n", (int)length, start);
        }
        if (text->size == before)
            kt_buffer_printf(text, "%s", ptx);
    }
}

void kt_dump_sass(const struct kt_dump *dump, struct kt_buffer *text)
{
    kt_array_each (module, &dump->modules)
        kt_buffer_append(text, module->sass.bytes, module->sass.size);
}

/* An empty text is null. */
static void put_text(struct kt_json_writer *json, const char *key, const char *text)
{
    kt_json_break_line(json, 0);
    kt_json_put_string(json, key, *text ? text : NULL);
}

static void put_stages(const struct kt_dump *dump, struct kt_json_writer *json)
{
    static const char *const states[] = {"not asked for", "not in the input", "not reached", "done",
                                         "failed"};
    kt_json_break_line(json, 0);
    kt_json_open_object(json, "stages");
    for (enum kt_stage stage = 0; stage < KT_STAGES; stage++)
        kt_json_put_string(json, kt_stage_name(stage), states[dump->stages[stage].state]);
    kt_json_close_object(json);
}

static void put_errors(const struct kt_dump *dump, struct kt_json_writer *json)
{
    kt_json_break_line(json, 0);
    kt_json_open_array(json, "errors");
    for (enum kt_stage stage = 0; stage < KT_STAGES; stage++) {
        if (dump->stages[stage].state != KT_STAGE_FAILED)
            continue;
        kt_json_open_object(json, NULL);
        kt_json_put_string(json, "stage", kt_stage_name(stage));
        kt_json_put_string(json, "message", dump->stages[stage].error.message);
        kt_json_close_object(json);
    }
    kt_json_close_array(json);
}

static void put_symbols(const kt_resource_rows *rows, struct kt_json_writer *json)
{
    kt_json_break_line(json, 0);
    kt_json_open_array(json, "symbols");
    kt_array_each (row, rows)
        if (!row->is_callee)
            kt_json_put_string(json, NULL, row->symbol);
    kt_json_close_array(json);
}

static void put_paths(const struct kt_dump *dump, struct kt_json_writer *json)
{
    kt_json_break_line(json, 0);
    kt_json_open_array(json, "paths");
    kt_array_each (path, &dump->paths)
        kt_json_put_string(json, NULL, *path);
    kt_json_close_array(json);
}

bool kt_dump_print_json(const struct kt_dump *dump, const kt_resource_rows *rows, const char *ptx,
                        const char *sass, FILE *out, struct kt_error *error)
{
    struct kt_table table;
    if (!kt_resource_rows_table(rows, true, &table, error)) {
        kt_table_free(&table);
        return false;
    }
    struct kt_json_writer json;
    kt_json_begin(&json, out, KT_JSON_SPACED);
    kt_json_open_object(&json, NULL);
    kt_json_put_boolean(&json, "ok", kt_dump_is_ok(dump));
    put_text(&json, "arch", dump->arch.text);
    put_stages(dump, &json);
    put_errors(dump, &json);
    put_symbols(rows, &json);
    put_paths(dump, &json);
    put_text(&json, "ptx", ptx);
    put_text(&json, "sass", sass);
    kt_json_break_line(&json, 0);
    kt_table_put_json(&table, &json, "resources");
    kt_json_break_line(&json, 0);
    kt_json_close_object(&json);
    kt_table_free(&table);
    return kt_json_end_line(&json, error);
}
