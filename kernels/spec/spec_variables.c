/* A spec's sizes and parameters. */
#include "kernels/spec/spec_reader.h"
#include "kernels/spec/spelling.h"

#include <string.h>

enum {
    MAX_RESTRICTIONS = 256
};

/* What is not a JSON number or boolean is a string, as typed. */
static bool set_text(struct kt_node *node, const char *text, struct kt_error *error)
{
    struct kt_node parsed;
    struct kt_error ignored;
    bool is_json = kt_node_parse(&parsed, "", (const uint8_t *)text, strlen(text), &ignored);
    node->type = KT_NODE_STRING;
    if (is_json && (parsed.type == KT_NODE_NUMBER || parsed.type == KT_NODE_BOOLEAN)) {
        node->type = parsed.type;
        text = parsed.text;
    }
    free(node->text);
    node->text = strdup(text);
    kt_node_free(&parsed);
    if (!node->text)
        return kt_fail_memory(error);
    return true;
}

/* Returns the node of a size or a parameter, or fails with NULL. */
static struct kt_node *find_variable(struct kt_spec_reader *reader, const char *name)
{
    static const char *const groups[] = {"sizes", "parameters"};
    struct kt_node *nodes[2 * KT_MAX_VARIABLES] = {0};
    const char *names[2 * KT_MAX_VARIABLES + 1] = {0};
    size_t count = 0;
    for (size_t i = 0; i < KT_COUNT(groups); i++) {
        struct kt_node *group = kt_node_get(&reader->spec->tree, groups[i]);
        if (!group)
            continue;
        kt_array_each (node, &group->children) {
            nodes[count] = node;
            names[count] = node->key;
            count++;
        }
    }
    size_t index;
    if (!kt_spelling_find(name, names, "size or parameter", &index, reader->error))
        return NULL;
    return nodes[index];
}

/* Writes NAME=VALUE into the tree, before that is read, so that a copy of the tree has it too. */
static bool apply_setting(struct kt_spec_reader *reader, const char *setting)
{
    const char *equals = strchr(setting, '=');
    if (!equals || !equals[1])
        return kt_fail(reader->error, "-D takes NAME=VALUE, not '%s'", setting);
    struct kt_label name = kt_text_label("%.*s", (int)(equals - setting), setting);
    const char *value = equals + 1;
    struct kt_node *node = find_variable(reader, name.text);
    if (!node)
        return kt_fail_in(reader->error, "-D %s", setting);

    /* A parameter is left with a list of one. */
    while (node->children.count > 1) {
        node->children.count--;
        kt_node_free(&node->children.items[node->children.count]);
    }
    if (node->type == KT_NODE_LIST && node->children.count)
        node = node->children.items;
    if (!set_text(node, value, reader->error))
        return false;

    struct kt_node *defaults = kt_node_get(&reader->spec->tree, "defaults");
    struct kt_node *default_value = kt_node_get(defaults, name.text);
    if (default_value)
        return set_text(default_value, value, reader->error);
    return true;
}

static bool is_name_taken(const struct kt_spec *spec, size_t count, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(spec->names[i], name) == 0)
            return true;
    return strcmp(name, "SM_COUNT") == 0;
}

static bool add_name(struct kt_spec_reader *reader, const struct kt_node *node)
{
    struct kt_spec *spec = reader->spec;
    size_t count = spec->size_count + spec->space.parameter_count;
    if (count == KT_MAX_VARIABLES)
        return kt_spec_fail(reader, node, "a spec may have up to %d sizes and parameters",
                            KT_MAX_VARIABLES);
    if (is_name_taken(spec, count, node->key))
        return kt_spec_fail(reader, node, "the name '%s' is taken", node->key);
    spec->names[count] = node->key;
    return kt_spec_identifier(reader, node, node->key);
}

bool kt_spec_read_fixed(struct kt_spec_reader *reader, const struct kt_node *object)
{
    const char *names[KT_MAX_VARIABLES + 1] = {0};
    memcpy(names, reader->spec->names + reader->spec->size_count,
           reader->spec->space.parameter_count * sizeof *names);
    if (!object)
        return true;
    if (!kt_spec_keys(reader, object, names))
        return false;
    kt_array_each (value, &object->children)
        if (!kt_parameter_check_value(value, reader->error))
            return kt_spec_fail_at(reader, value);
    return true;
}

/* Each size may use those before it. */
static bool read_sizes(struct kt_spec_reader *reader, const struct kt_node *sizes)
{
    struct kt_spec *spec = reader->spec;
    if (!sizes)
        return true;
    kt_array_each (size, &sizes->children) {
        if (!kt_spec_constant(reader, size, &spec->sizes[spec->size_count]))
            return false;
        if (!add_name(reader, size))
            return false;
        spec->size_count++;
    }
    return true;
}

static bool read_parameters(struct kt_spec_reader *reader, const struct kt_node *parameters)
{
    reader->spec->space = KT_EMPTY_SEARCH_SPACE;
    if (!parameters)
        return true;
    kt_array_each (list, &parameters->children) {
        if (!add_name(reader, list))
            return false;
        if (!kt_spec_expect(reader, list, KT_NODE_LIST))
            return false;
        const struct kt_node *culprit;
        if (!kt_search_space_add(&reader->spec->space, list, &culprit, reader->error))
            return kt_spec_fail_at(reader, culprit);
    }
    return true;
}

/* A parameter without a default takes its first value. */
static bool read_defaults(struct kt_spec_reader *reader, const struct kt_node *defaults)
{
    struct kt_spec *spec = reader->spec;
    if (!kt_spec_keys(reader, defaults, spec->names + spec->size_count))
        return false;
    for (size_t i = 0; i < spec->space.parameter_count; i++) {
        const struct kt_parameter *parameter = &spec->space.parameters[i];
        const struct kt_node *chosen = kt_node_get(defaults, parameter->values->key);
        if (!chosen)
            continue;
        size_t index = kt_parameter_find_value(parameter->values, chosen);
        if (index == parameter->values->children.count)
            return kt_spec_fail(reader, chosen, "this default is not among the values of %s",
                                parameter->values->key);
        spec->default_configuration += (uint32_t)(index * parameter->stride);
    }
    return true;
}

bool kt_spec_read_variables(struct kt_spec_reader *reader, const char *const *settings)
{
    struct kt_spec *spec = reader->spec;
    const struct kt_node *sizes = kt_node_get(&spec->tree, "sizes");
    const struct kt_node *parameters = kt_node_get(&spec->tree, "parameters");
    if (!kt_spec_keys(reader, sizes, NULL))
        return false;
    if (!kt_spec_keys(reader, parameters, NULL))
        return false;
    for (; settings && *settings; settings++)
        if (!apply_setting(reader, *settings))
            return false;
    if (!read_sizes(reader, sizes))
        return false;
    if (!read_parameters(reader, parameters))
        return false;
    if (!read_defaults(reader, kt_node_get(&spec->tree, "defaults")))
        return false;
    spec->names[spec->size_count + spec->space.parameter_count] = "SM_COUNT";
    spec->restrictions = kt_node_get(&spec->tree, "restrictions");
    return kt_spec_expressions(reader, spec->restrictions, MAX_RESTRICTIONS);
}
