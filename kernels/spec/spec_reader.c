#include "kernels/spec/spec_reader.h"

#include "kernels/spec/spelling.h"

#include <ctype.h>
#include <string.h>

void kt_spec_place(struct kt_spec_reader *reader, const struct kt_node *node)
{
    kt_error_prefix(reader->error, "%s:%u:%u", reader->spec->name, node->line, node->column);
}

bool kt_spec_expect(struct kt_spec_reader *reader, const struct kt_node *node,
                    enum kt_node_type type)
{
    static const char *const kinds[] = {"null",     "a boolean", "a number",
                                        "a string", "a list",    "an object"};
    if (!node || node->type == type)
        return true;
    return kt_spec_fail(reader, node, "%s must be %s, not %s", node->key ? node->key : "this",
                        kinds[type], kinds[node->type]);
}

bool kt_spec_keys(struct kt_spec_reader *reader, const struct kt_node *node,
                  const char *const *valid)
{
    if (!node)
        return true;
    if (!kt_spec_expect(reader, node, KT_NODE_OBJECT))
        return false;
    if (node->children.count > KT_MAX_VARIABLES)
        return kt_spec_fail(reader, node, "an object may have up to %d keys", KT_MAX_VARIABLES);
    kt_array_each (child, &node->children) {
        if (valid && !kt_spelling_find(child->key, valid, "key", NULL, reader->error))
            return kt_spec_fail_at(reader, child);
        if (kt_node_get(node, child->key) != child)
            return kt_spec_fail(reader, child, "'%s' is given twice", child->key);
    }
    return true;
}

bool kt_spec_require(struct kt_spec_reader *reader, const struct kt_node *object,
                     const char *const *keys)
{
    for (; *keys; keys++)
        if (!kt_node_get(object, *keys))
            return kt_spec_fail(reader, object, "this object needs the key '%s'", *keys);
    return true;
}

bool kt_spec_string(struct kt_spec_reader *reader, const struct kt_node *node, const char **text)
{
    if (!kt_spec_expect(reader, node, KT_NODE_STRING))
        return false;
    if (node)
        *text = node->text;
    return true;
}

bool kt_spec_path(struct kt_spec_reader *reader, struct kt_node *node, const char **path)
{
    if (node && node->type == KT_NODE_STRING && *node->text != '/') {
        char *whole = kt_text_format("%s/%s", reader->directory, node->text);
        if (!whole)
            return kt_fail_memory(reader->error);
        free(node->text);
        node->text = whole;
    }
    return kt_spec_string(reader, node, path);
}

bool kt_spec_word(struct kt_spec_reader *reader, const struct kt_node *node,
                  const char *const *words, const char *kind, size_t *index)
{
    if (!node)
        return true;
    if (!kt_spec_expect(reader, node, KT_NODE_STRING))
        return false;
    if (!kt_spelling_find(node->text, words, kind, index, reader->error))
        return kt_spec_fail_at(reader, node);
    return true;
}

bool kt_spec_identifier(struct kt_spec_reader *reader, const struct kt_node *node, const char *name)
{
    size_t length = 0;
    while (isalnum((uint8_t)name[length]) || name[length] == '_')
        length++;
    if (!length || length > 63 || name[length] || isdigit((uint8_t)*name))
        return kt_spec_fail(reader, node, "'%.64s' is no name: use up to 63 letters, digits and _",
                            name);
    return true;
}

static bool evaluate(struct kt_spec_reader *reader, const struct kt_node *node,
                     const struct kt_scope *scope, struct kt_value *value)
{
    if (!node)
        return true;
    if (node->type == KT_NODE_NULL || !node->text)
        return kt_spec_fail(reader, node, "expected a number, or an expression in a string");
    if (!kt_expression_calculate(node->text, scope, value, reader->error))
        return kt_spec_fail_at(reader, node);
    return true;
}

bool kt_spec_constant(struct kt_spec_reader *reader, const struct kt_node *node,
                      struct kt_value *value)
{
    const char *names[KT_MAX_VARIABLES + 1] = {0};
    memcpy(names, reader->spec->names, reader->spec->size_count * sizeof *names);
    struct kt_scope scope = {.names = names, .values = reader->spec->sizes, .is_constant = true};
    return evaluate(reader, node, &scope, value);
}

bool kt_spec_real(struct kt_spec_reader *reader, const struct kt_node *node, double *number)
{
    struct kt_value value = {.number = *number};
    if (!kt_spec_constant(reader, node, &value))
        return false;
    *number = (double)value.number;
    return true;
}

bool kt_spec_expression(struct kt_spec_reader *reader, const struct kt_node *node)
{
    struct kt_scope scope = {
        .names = reader->spec->names, .values = reader->spec->sizes, .syntax_only = true};
    struct kt_value ignored;
    return evaluate(reader, node, &scope, &ignored);
}

bool kt_spec_expressions(struct kt_spec_reader *reader, const struct kt_node *node, size_t most)
{
    if (!node || node->type != KT_NODE_LIST)
        return kt_spec_expression(reader, node);
    if (node->children.count > most)
        return kt_spec_fail(reader, node, "%s takes up to %zu items", node->key, most);
    kt_array_each (child, &node->children)
        if (!kt_spec_expression(reader, child))
            return false;
    return true;
}

bool kt_spec_find_argument(struct kt_spec_reader *reader, const struct kt_node *name, size_t *index)
{
    const char *names[KT_MAX_ARGUMENTS + 1] = {0};
    for (size_t i = 0; i < reader->spec->argument_count; i++)
        names[i] = reader->spec->arguments[i].name;
    return kt_spec_word(reader, name, names, "argument", index);
}
