#include "kernels/tuner/result.h"

#include "base/file.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

static bool holds(const char *directory, const char *name)
{
    char *path = kt_text_format("%s/%s", directory, name);
    bool found = path && access(path, F_OK) == 0;
    free(path);
    return found;
}

static bool read_member(struct kt_node *tree, const char *directory, const char *name,
                        struct kt_error *error)
{
    char *path = kt_text_format("%s/%s", directory, name);
    *tree = (struct kt_node){0};
    bool loaded = path ? kt_node_read(tree, path, error) : kt_fail_memory(error);
    free(path);
    return loaded;
}

static bool describe_binary(struct kt_binary *binary, const char *directory, const char *name,
                            const char *symbol, struct kt_error *error)
{
    snprintf(binary->path, sizeof binary->path, "%s/%s", directory, name);
    snprintf(binary->symbol, sizeof binary->symbol, "%s", symbol ? symbol : "");
    return (symbol && holds(directory, name)) ||
           kt_fail(error, "%s lacks its %s; tune again", directory, name);
}

static bool read_spec(struct kt_node *params, const char *directory, struct kt_spec *spec,
                      struct kt_error *error)
{
    *params = (struct kt_node){0};
    if (!holds(directory, "params.json"))
        return kt_fail(error,
                       "%s is a directory, but no result of ktrace tune: it has no params.json",
                       directory);
    if (!read_member(params, directory, "params.json", error))
        return false;
    struct kt_node *tree = kt_node_get(params, "spec");
    if (!tree)
        return kt_fail(error, "%s/params.json has no \"spec\"; ktrace tune did not write it",
                       directory);
    struct kt_node taken = *tree;
    *tree = (struct kt_node){.key = taken.key};
    taken.key = NULL;
    char name[PATH_MAX];
    snprintf(name, sizeof name, "%s/params.json", directory);
    return kt_spec_adopt(spec, &taken, name, directory, NULL, error);
}

bool kt_result_load(const char *path, struct kt_spec *spec, struct kt_binary *best,
                    struct kt_binary *reference, struct kt_error *error)
{
    struct kt_node params;
    bool loaded =
        read_spec(&params, path, spec, error) &&
        describe_binary(best, path, "kernel.cubin", kt_node_string(&params, "symbol"), error) &&
        (!spec->reference.entry ||
         describe_binary(reference, path, "reference.cubin",
                         kt_node_string(&params, "reference_symbol"), error));
    loaded = loaded && (kt_configuration_read_json(spec, kt_node_get(&params, "config"),
                                                   &best->configuration) ||
                        kt_fail(error, "%s has no valid \"config\"; tune again", spec->name));
    reference->configuration = spec->default_configuration;
    reference->is_reference = true;
    kt_node_free(&params);
    return loaded;
}

static void find_directory(const char *path, char directory[PATH_MAX])
{
    static const char *const members[] = {"best_config.json", "latency.json", "params.json",
                                          "trials.jsonl"};
    const char *slash = strrchr(path, '/'), *name = slash ? slash + 1 : path;
    snprintf(directory, PATH_MAX, "%s", path);
    for (size_t i = 0; i < KT_COUNT(members); i++)
        if (strcmp(name, members[i]) == 0)
            snprintf(directory, PATH_MAX, "%.*s.", (int)(name - path), path);
}

bool kt_result_recognise(const char *path)
{
    char directory[PATH_MAX];
    find_directory(path, directory);
    return holds(directory, "best_config.json");
}

static bool list_trials(struct kt_result_listing *listing, const char *directory,
                        struct kt_error *error)
{
    struct kt_node params;
    struct kt_mapping file = {0};
    size_t damaged = 0;
    char *path = kt_text_format("%s/trials.jsonl", directory);
    bool listed = read_spec(&params, directory, &listing->spec, error) &&
                  (path || kt_fail_memory(error)) && kt_file_map(&file, path, error) &&
                  (kt_trials_parse(&listing->trials, &listing->spec, file.bytes, file.size,
                                   &damaged, error) ||
                   kt_fail_in(error, "%s", path)) &&
                  kt_trials_table(&listing->trials, &listing->spec, &listing->table, error);
    const char *gpu = kt_node_string(&params, "gpu");
    size_t count = listing->trials.list.count;
    if (listed)
        snprintf(listing->title, sizeof listing->title, "%.80s: %zu trial%s on %.64s%s",
                 listing->spec.kernel.entry, count, kt_text_plural(count),
                 gpu ? gpu : "an unknown GPU",
                 damaged ? kt_text_label("; %zu damaged and left out", damaged).text : "");
    kt_file_unmap(&file);
    kt_node_free(&params);
    free(path);
    return listed;
}

static bool add_latency(struct kt_table *table, const struct kt_node *latency, const char *key,
                        const char *directory, struct kt_error *error)
{
    const struct kt_node *value = kt_node_get(latency, key);
    kt_table_add_real(table, kt_node_number(latency, key), 5);
    return !value || value->type == KT_NODE_NUMBER || value->type == KT_NODE_NULL ||
           kt_fail(error, "%s/latency.json:%u:%u: %s must be a number without quotes, or null",
                   directory, value->line, value->column, key);
}

static bool list_winner(struct kt_result_listing *listing, const char *directory,
                        struct kt_error *error)
{
    struct kt_node *winner = &listing->winner, latency = {0};
    struct kt_column *columns = listing->trials.columns;
    struct kt_table *table = &listing->table;
    bool listed = read_member(winner, directory, "best_config.json", error) &&
                  ((winner->type == KT_NODE_OBJECT && winner->children.count <= KT_MAX_VARIABLES) ||
                   kt_fail(error, "%s/best_config.json is not an object of up to %d parameters",
                           directory, KT_MAX_VARIABLES)) &&
                  (!holds(directory, "latency.json") ||
                   read_member(&latency, directory, "latency.json", error));
    *table = (struct kt_table){.columns = columns};
    for (size_t i = 0; listed && i < winner->children.count; i++) {
        const struct kt_node *value = &winner->children.items[i];
        columns[table->column_count++] = (struct kt_column){value->key, value->key};
        kt_trials_add_value(table, value);
    }
    columns[table->column_count++] = (struct kt_column){"latency_ms", "ms"};
    columns[table->column_count++] = (struct kt_column){"reference_ms", "reference ms"};
    listed = listed && add_latency(table, &latency, "latency", directory, error) &&
             add_latency(table, &latency, "ref_latency", directory, error);
    strcpy(listing->title, "a tuning result that keeps only its winner, as TileLang's do");
    kt_node_free(&latency);
    return listed && kt_table_check(table, error);
}

bool kt_result_list(struct kt_result_listing *listing, const char *path, struct kt_error *error)
{
    char directory[PATH_MAX];
    find_directory(path, directory);
    *listing = (struct kt_result_listing){0};
    return (holds(directory, "trials.jsonl") ? list_trials : list_winner)(listing, directory,
                                                                          error);
}

void kt_result_listing_free(struct kt_result_listing *listing)
{
    kt_table_free(&listing->table);
    kt_trials_free(&listing->trials);
    kt_node_free(&listing->winner);
    kt_spec_free(&listing->spec);
}
