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
    size_t count = spec->size_count + spec->parameter_count;
    if (count == KT_MAX_VARIABLES)
        return kt_spec_fail(reader, node, "a spec may have up to %d sizes and parameters",
                            KT_MAX_VARIABLES);
    for (size_t i = 0; i <= count; i++)
        if (strcmp(i < count ? spec->names[i] : "SM_COUNT", node->key) == 0)
            return kt_spec_fail(reader, node, "the name '%s' is taken", node->key);
    spec->names[count] = node->key;
    return kt_spec_identifier(reader, node, node->key);
}

/* A tool that rewrites JSON may turn 1.0 into 1. */
static bool is_same_number(const struct kt_node *a, const struct kt_node *b)
{
    return a->type == KT_NODE_NUMBER && b->type == KT_NODE_NUMBER &&
           strtold(a->text, NULL) == strtold(b->text, NULL);
}

size_t kt_spec_find_value(const struct kt_node *list, const struct kt_node *value)
{
    size_t count = value && value->text ? list->children.count : 0;
    for (size_t i = 0; i < count; i++)
        if (strcmp(list->children.items[i].text, value->text) == 0)
            return i;
    for (size_t i = 0; i < count; i++)
        if (is_same_number(&list->children.items[i], value))
            return i;
    return list->children.count;
}

static bool check_value(struct kt_spec_reader *reader, const struct kt_node *value)
{
    return (value->type != KT_NODE_NULL && value->text && !strpbrk(value->text, "\r\n")) ||
           kt_spec_fail(reader, value, "a value is a number, a boolean or one line of text");
}

bool kt_spec_read_fixed(struct kt_spec_reader *reader, const struct kt_node *object)
{
    const char *names[KT_MAX_VARIABLES + 1] = {0};
    memcpy(names, reader->spec->names + reader->spec->size_count,
           reader->spec->parameter_count * sizeof *names);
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
    size_t count = list->children.count;
    if (!count || count > 4096)
        return kt_spec_fail(reader, list, "%s needs from 1 to 4,096 values", list->key);
    for (size_t i = 0; i < count; i++) {
        const struct kt_node *value = &list->children.items[i];
        if (!check_value(reader, value))
            return false;
        if (kt_spec_find_value(list, value) != i)
            return kt_spec_fail(reader, value, "%s has the value %s twice", list->key, value->text);
    }
    if (spec->combinations * count > KT_MAX_COMBINATIONS)
        return kt_spec_fail(reader, list,
                            "the parameters make over %s combinations; list fewer values",
                            kt_text_count(KT_MAX_COMBINATIONS).text);
    spec->combinations *= (uint32_t)count;
    for (size_t i = 0; i < spec->parameter_count; i++)
        spec->parameters[i].stride *= count;
    spec->parameters[spec->parameter_count++] = (struct kt_spec_parameter){list, 1};
    return true;
}

static bool read_defaults(struct kt_spec_reader *reader, const struct kt_node *defaults)
{
    struct kt_spec *spec = reader->spec;
    if (!kt_spec_keys(reader, defaults, spec->names + spec->size_count))
        return false;
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const struct kt_node *list = spec->parameters[i].values;
        const struct kt_node *chosen = kt_node_get(defaults, list->key);
        size_t place = chosen ? kt_spec_find_value(list, chosen) : 0;
        if (chosen && place == list->children.count)
            return kt_spec_fail(reader, chosen, "this default is not among the values of %s",
                                list->key);
        spec->default_configuration += (uint32_t)(place * spec->parameters[i].stride);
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
    spec->combinations = 1;
    for (size_t i = 0; parameters && i < parameters->children.count; i++)
        if (!read_parameter(reader, &parameters->children.items[i]))
            return false;
    if (!read_defaults(reader, kt_node_get(&spec->tree, "defaults")))
        return false;
    spec->names[spec->size_count + spec->parameter_count] = "SM_COUNT";
    spec->restrictions = kt_node_get(&spec->tree, "restrictions");
    return kt_spec_formula(reader, spec->restrictions, 256);
}
