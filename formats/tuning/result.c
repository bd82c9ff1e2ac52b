#include "formats/tuning/result.h"

#include "base/encoding.h"
#include "base/file.h"
#include "formats/tuning/trials.h"

#include <limits.h>
#include <math.h>
#include <string.h>
#include <unistd.h>

bool kt_result_has_file(const char *directory, const char *name)
{
    char *path = kt_text_format("%s/%s", directory, name);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

/* The tree must be freed even if this fails. */
static bool read_json(struct kt_node *tree, const char *directory, const char *name,
                      struct kt_error *error)
{
    *tree = (struct kt_node){0};
    char *path = kt_text_format("%s/%s", directory, name);
    if (!path)
        return kt_fail_memory(error);
    bool loaded = kt_node_read(tree, path, error);
    free(path);
    return loaded;
}

bool kt_result_read_params(struct kt_node *params, const char *directory, struct kt_error *error)
{
    *params = (struct kt_node){0};
    if (!kt_result_has_file(directory, "params.json"))
        return kt_fail(error,
                       "%s is a directory, but no result of ktrace tune: it has no params.json",
                       directory);
    if (!read_json(params, directory, "params.json", error))
        return false;
    if (!kt_node_get(params, "spec"))
        return kt_fail(error, "%s/params.json has no \"spec\"; ktrace tune did not write it",
                       directory);
    return true;
}

/* A JSON file of a result stands for its directory. */
static void find_directory(const char *path, char directory[PATH_MAX])
{
    static const char *const files[] = {"best_config.json", "latency.json", "params.json",
                                        "trials.jsonl"};
    const char *slash = strrchr(path, '/');
    const char *name = slash ? slash + 1 : path;
    snprintf(directory, PATH_MAX, "%s", path);
    for (size_t i = 0; i < KT_COUNT(files); i++)
        if (strcmp(name, files[i]) == 0)
            snprintf(directory, PATH_MAX, "%.*s.", (int)(name - path), path);
}

bool kt_result_recognise(const char *path)
{
    char directory[PATH_MAX];
    find_directory(path, directory);
    return kt_result_has_file(directory, "best_config.json");
}

/* Puts the place of a node of params.json in front of the error. */
static bool fail_at(const char *directory, const struct kt_node *node, struct kt_error *error)
{
    return kt_fail_in(error, "%s/params.json:%u:%u", directory, node->line, node->column);
}

/* Of the stored spec, a list of trials needs only the kernel's name and its parameters. */
static bool read_space(struct kt_search_space *space, const struct kt_node *spec,
                       const char *directory, struct kt_error *error)
{
    *space = KT_EMPTY_SEARCH_SPACE;
    if (!kt_node_string(spec, "entry")) {
        kt_error_set(error, "the spec needs the key 'entry', with a string");
        return fail_at(directory, spec, error);
    }
    const struct kt_node *parameters = kt_node_get(spec, "parameters");
    if (!parameters)
        return true;
    if (parameters->type != KT_NODE_OBJECT) {
        kt_error_set(error, "parameters must be an object");
        return fail_at(directory, parameters, error);
    }
    kt_array_each (list, &parameters->children) {
        const struct kt_node *culprit;
        if (!kt_search_space_add(space, list, &culprit, error))
            return fail_at(directory, culprit, error);
    }
    return true;
}

static bool read_trials_file(struct kt_tuning_result *result, const char *path, size_t *damaged,
                             struct kt_error *error)
{
    struct kt_text_file file;
    if (!kt_text_file_open(&file, path, error)) {
        kt_text_file_close(&file);
        return false;
    }
    bool parsed =
        kt_trials_parse(&result->trials, &result->space, file.bytes, file.size, damaged, error);
    kt_text_file_close(&file);
    if (!parsed)
        return kt_fail_in(error, "%s", path);
    return true;
}

static void set_title(struct kt_tuning_result *result, const char *entry, size_t damaged)
{
    const char *gpu = kt_node_string(&result->tree, "gpu");
    size_t count = result->trials.list.count;
    struct kt_label damage = {""};
    if (damaged)
        damage = kt_text_label("; %zu damaged and left out", damaged);
    snprintf(result->title, sizeof result->title, "%.80s: %zu trial%s on %.64s%s", entry, count,
             kt_text_plural(count), gpu ? gpu : "an unknown GPU", damage.text);
}

static bool read_all_trials(struct kt_tuning_result *result, const char *directory,
                            struct kt_error *error)
{
    if (!kt_result_read_params(&result->tree, directory, error))
        return false;
    const struct kt_node *spec = kt_node_get(&result->tree, "spec");
    if (!read_space(&result->space, spec, directory, error))
        return false;

    char *path = kt_text_format("%s/trials.jsonl", directory);
    if (!path)
        return kt_fail_memory(error);
    size_t damaged;
    bool loaded = read_trials_file(result, path, &damaged, error);
    free(path);
    if (!loaded)
        return false;

    set_title(result, kt_node_string(spec, "entry"), damaged);
    return kt_trials_table(&result->trials, &result->space, &result->table, error);
}

static bool add_latency(struct kt_table *table, const struct kt_node *latency, const char *key,
                        const char *directory, struct kt_error *error)
{
    const struct kt_node *value = kt_node_get(latency, key);
    if (value && value->type != KT_NODE_NUMBER && value->type != KT_NODE_NULL)
        return kt_fail(error, "%s/latency.json:%u:%u: %s must be a number without quotes, or null",
                       directory, value->line, value->column, key);
    kt_table_add_real(table, kt_node_number(latency, key), 5);
    return true;
}

/* Adds the winner's time and the reference's, which are unknown without a latency.json. */
static bool add_latencies(struct kt_table *table, const char *directory, struct kt_error *error)
{
    struct kt_node latency = {0};
    bool added = false;
    if (kt_result_has_file(directory, "latency.json"))
        if (!read_json(&latency, directory, "latency.json", error))
            goto out;
    if (!add_latency(table, &latency, "latency", directory, error))
        goto out;
    added = add_latency(table, &latency, "ref_latency", directory, error);
out:
    kt_node_free(&latency);
    return added;
}

/* TileLang keeps no trial but the winner, so the table has one row. */
static bool read_winner(struct kt_tuning_result *result, const char *directory,
                        struct kt_error *error)
{
    struct kt_node *winner = &result->tree;
    if (!read_json(winner, directory, "best_config.json", error))
        return false;
    if (winner->type != KT_NODE_OBJECT || winner->children.count > KT_MAX_PARAMETERS)
        return kt_fail(error, "%s/best_config.json is not an object of up to %d parameters",
                       directory, KT_MAX_PARAMETERS);

    struct kt_column *columns = result->trials.columns;
    struct kt_table *table = &result->table;
    *table = (struct kt_table){.columns = columns};
    kt_array_each (value, &winner->children) {
        columns[table->column_count++] = (struct kt_column){value->key, value->key};
        kt_trials_add_value(table, value);
    }
    columns[table->column_count++] = (struct kt_column){"latency_ms", "ms"};
    columns[table->column_count++] = (struct kt_column){"reference_ms", "reference ms"};
    if (!add_latencies(table, directory, error))
        return false;

    strcpy(result->title, "a tuning result that keeps only its winner, as TileLang's do");
    return kt_table_check(table, error);
}

bool kt_result_read(struct kt_tuning_result *result, const char *path, struct kt_error *error)
{
    char directory[PATH_MAX];
    find_directory(path, directory);
    *result = (struct kt_tuning_result){0};
    if (kt_result_has_file(directory, "trials.jsonl"))
        return read_all_trials(result, directory, error);
    return read_winner(result, directory, error);
}

bool kt_result_write_latency(const struct kt_trials *trials, FILE *out, struct kt_error *error)
{
    double reference = trials->reference_latency > 0 ? trials->reference_latency : NAN;
    struct kt_json_writer json;
    kt_json_begin(&json, out, KT_JSON_SPACED);
    kt_json_open_object(&json, NULL);
    kt_json_put_real(&json, "latency", kt_trials_best(trials)->latency, KT_TRIAL_DIGITS);
    kt_json_put_real(&json, "ref_latency", reference, KT_TRIAL_DIGITS);
    kt_json_close_object(&json);
    return kt_json_end_line(&json, error);
}
