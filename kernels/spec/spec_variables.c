/* A spec's sizes and parameters. */
#include "kernels/spec/spec_reader.h"
#include "kernels/spec/spelling.h"

#include <string.h>

/* What is not a JSON number or boolean is a string, as typed. */
static bool set_text(struct kt_node *node, const char *text, struct kt_error *error)
{
    struct kt_node parsed;
    bool is_json = kt_node_parse(&parsed, "", (const uint8_t *)text, strlen(text), error) &&
                   (parsed.type == KT_NODE_NUMBER || parsed.type == KT_NODE_BOOLEAN);
    *error->message = 0;
    node->type = is_json ? parsed.type : KT_NODE_STRING;
    free(node->text);
    node->text = strdup(is_json ? parsed.text : text);
    kt_node_free(&parsed);
    return node->text || kt_fail_memory(error);
}

static bool apply_setting(struct kt_spec_reader *reader, const char *setting)
{
    struct kt_node *tree = &reader->spec->tree, *nodes[2 * KT_MAX_VARIABLES];
    const char *names[2 * KT_MAX_VARIABLES + 1] = {0}, *value = strchr(setting, '=');
    size_t count = 0, index;
    for (const char *const *key = KT_WORDS("sizes", "parameters"); *key; key++) {
        struct kt_node *group = kt_node_get(tree, *key);
        for (size_t i = 0; group && i < group->children.count; i++, count++)
            names[count] = (nodes[count] = &group->children.items[i])->key;
    }
    if (!value || !value[1])
        return kt_fail(reader->error, "-D takes NAME=VALUE, not '%s'", setting);
    struct kt_label name = kt_text_label("%.*s", (int)(value++ - setting), setting);
    if (!kt_spelling_find(name.text, names, "size or parameter", &index, reader->error) ||
        index >= count)
        return kt_fail_in(reader->error, "-D %s", setting);
    struct kt_node *node = nodes[index];
    struct kt_node *chosen = kt_node_get(kt_node_get(tree, "defaults"), name.text);
    while (node->children.count > 1)
        kt_node_free(&node->children.items[--node->children.count]);
    if (node->type == KT_NODE_LIST && node->children.count)
        node = node->children.items;
    return set_text(node, value, reader->error) &&
           (!chosen || set_text(chosen, value, reader->error));
}

static bool add_name(struct kt_spec_reader *reader, const struct kt_node *node)
{
    struct kt_spec *spec = reader->spec;
    size_t count = spec->size_count + spec->space.parameter_count;
    if (count == KT_MAX_VARIABLES)
        return kt_spec_fail(reader, node, "a spec may have up to %d sizes and parameters",
                            KT_MAX_VARIABLES);
    for (size_t i = 0; i <= count; i++)
        if (strcmp(i < count ? spec->names[i] : "SM_COUNT", node->key) == 0)
            return kt_spec_fail(reader, node, "the name '%s' is taken", node->key);
    spec->names[count] = node->key;
    return kt_spec_identifier(reader, node, node->key);
}

static bool check_value(struct kt_spec_reader *reader, const struct kt_node *value)
{
    if (!kt_parameter_check_value(value, reader->error))
        return kt_spec_fail_at(reader, value);
    return true;
}

bool kt_spec_read_fixed(struct kt_spec_reader *reader, const struct kt_node *object)
{
    const char *names[KT_MAX_VARIABLES + 1] = {0};
    memcpy(names, reader->spec->names + reader->spec->size_count,
           reader->spec->space.parameter_count * sizeof *names);
    if (!object || !kt_spec_keys(reader, object, names))
        return !object;
    kt_array_each (value, &object->children)
        if (!check_value(reader, value))
            return false;
    return true;
}

static bool read_parameter(struct kt_spec_reader *reader, const struct kt_node *list)
{
    struct kt_spec *spec = reader->spec;
    if (!add_name(reader, list) || !kt_spec_expect(reader, list, KT_NODE_LIST))
        return false;
    const struct kt_node *culprit;
    if (!kt_search_space_add(&spec->space, list, &culprit, reader->error))
        return kt_spec_fail_at(reader, culprit);
    return true;
}

static bool read_defaults(struct kt_spec_reader *reader, const struct kt_node *defaults)
{
    struct kt_spec *spec = reader->spec;
    if (!kt_spec_keys(reader, defaults, spec->names + spec->size_count))
        return false;
    for (size_t i = 0; i < spec->space.parameter_count; i++) {
        const struct kt_node *list = spec->space.parameters[i].values;
        const struct kt_node *chosen = kt_node_get(defaults, list->key);
        size_t place = chosen ? kt_parameter_find_value(list, chosen) : 0;
        if (chosen && place == list->children.count)
            return kt_spec_fail(reader, chosen, "this default is not among the values of %s",
                                list->key);
        spec->default_configuration += (uint32_t)(place * spec->space.parameters[i].stride);
    }
    return true;
}

bool kt_spec_read_variables(struct kt_spec_reader *reader, const char *const *settings)
{
    struct kt_spec *spec = reader->spec;
    const struct kt_node *sizes = kt_node_get(&spec->tree, "sizes");
    const struct kt_node *parameters = kt_node_get(&spec->tree, "parameters");
    if (!kt_spec_keys(reader, sizes, NULL) || !kt_spec_keys(reader, parameters, NULL))
        return false;
    for (; settings && *settings; settings++)
        if (!apply_setting(reader, *settings))
            return false;
    for (size_t i = 0; sizes && i < sizes->children.count; i++, spec->size_count++)
        if (!kt_spec_constant(reader, &sizes->children.items[i], &spec->sizes[i]) ||
            !add_name(reader, &sizes->children.items[i]))
            return false;
    spec->space = KT_EMPTY_SEARCH_SPACE;
    for (size_t i = 0; parameters && i < parameters->children.count; i++)
        if (!read_parameter(reader, &parameters->children.items[i]))
            return false;
    if (!read_defaults(reader, kt_node_get(&spec->tree, "defaults")))
        return false;
    spec->names[spec->size_count + spec->space.parameter_count] = "SM_COUNT";
    spec->restrictions = kt_node_get(&spec->tree, "restrictions");
    return kt_spec_formula(reader, spec->restrictions, 256);
}
