#include "model/search_space.h"

#include "base/text.h"

#include <string.h>

enum {
    MAX_VALUES = 4096
};

/* A tool that rewrites JSON may turn 1.0 into 1. */
static bool is_same_number(const struct kt_node *a, const struct kt_node *b)
{
    if (a->type != KT_NODE_NUMBER || b->type != KT_NODE_NUMBER)
        return false;
    return strtold(a->text, NULL) == strtold(b->text, NULL);
}

size_t kt_parameter_find_value(const struct kt_node *list, const struct kt_node *value)
{
    size_t count = list->children.count;
    if (!value || !value->text)
        return count;
    for (size_t i = 0; i < count; i++)
        if (strcmp(list->children.items[i].text, value->text) == 0)
            return i;
    for (size_t i = 0; i < count; i++)
        if (is_same_number(&list->children.items[i], value))
            return i;
    return count;
}

bool kt_parameter_check_value(const struct kt_node *value, struct kt_error *error)
{
    if (value->type == KT_NODE_NULL || !value->text || strpbrk(value->text, "\r\n"))
        return kt_fail(error, "a value is a number, a boolean or one line of text");
    return true;
}

bool kt_search_space_add(struct kt_search_space *space, const struct kt_node *list,
                         const struct kt_node **culprit, struct kt_error *error)
{
    size_t count = list->children.count;
    *culprit = list;
    if (space->parameter_count == KT_MAX_PARAMETERS)
        return kt_fail(error, "there may be up to %d parameters", KT_MAX_PARAMETERS);
    if (list->type != KT_NODE_LIST || !count || count > MAX_VALUES)
        return kt_fail(error, "%s needs from 1 to %s values", list->key,
                       kt_text_count(MAX_VALUES).text);

    for (size_t i = 0; i < count; i++) {
        const struct kt_node *value = &list->children.items[i];
        *culprit = value;
        if (!kt_parameter_check_value(value, error))
            return false;
        if (kt_parameter_find_value(list, value) != i)
            return kt_fail(error, "%s has the value %s twice", list->key, value->text);
    }

    *culprit = list;
    if (space->combinations * count > KT_MAX_COMBINATIONS)
        return kt_fail(error, "the parameters make over %s combinations; list fewer values",
                       kt_text_count(KT_MAX_COMBINATIONS).text);
    space->combinations *= (uint32_t)count;
    for (size_t i = 0; i < space->parameter_count; i++)
        space->parameters[i].stride *= count;
    space->parameters[space->parameter_count++] =
        (struct kt_parameter){.values = list, .stride = 1};
    return true;
}

size_t kt_configuration_index(const struct kt_search_space *space, uint32_t configuration,
                              size_t parameter)
{
    const struct kt_parameter *chosen = &space->parameters[parameter];
    return configuration / chosen->stride % chosen->values->children.count;
}

const struct kt_node *kt_configuration_value(const struct kt_search_space *space,
                                             uint32_t configuration, size_t parameter)
{
    size_t index = kt_configuration_index(space, configuration, parameter);
    return &space->parameters[parameter].values->children.items[index];
}

void kt_configuration_describe(const struct kt_search_space *space, uint32_t configuration,
                               struct kt_buffer *words)
{
    for (size_t i = 0; i < space->parameter_count; i++) {
        const char *name = space->parameters[i].values->key;
        const char *value = kt_configuration_value(space, configuration, i)->text;
        kt_buffer_printf(words, "%s%s=%s", i ? " " : "", name, value);
    }
}
