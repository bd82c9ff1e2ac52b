/* A spec's tensors, scalars and tensor maps. */
#include "kernels/spec/spec_reader.h"

#include <string.h>

#define MAX_ELEMENTS 0x1p40L
#define TENSOR_KEYS "type", "shape", "supply", "range", "mean", "deviation", "file"
#define MAP_KEYS "tensor", "box", "swizzle", "l2_promotion"

static bool read_type(struct kt_spec_reader *reader, const struct kt_node *object,
                      struct kt_spec_argument *argument)
{
    const struct kt_node *node = kt_node_get(object, "type");
    if (!kt_spec_require(reader, object, KT_WORDS("type")))
        return false;
    if (!kt_spec_expect(reader, node, KT_NODE_STRING))
        return false;
    if (!kt_type_parse(node->text, &argument->type, reader->error))
        return kt_spec_fail_at(reader, node);
    return true;
}

static bool read_shape(struct kt_spec_reader *reader, const struct kt_node *list,
                       struct kt_shape *shape)
{
    if (!kt_spec_expect(reader, list, KT_NODE_LIST))
        return false;
    if (list->children.count > KT_MAX_RANK)
        return kt_spec_fail(reader, list, "a shape has up to %d sizes", KT_MAX_RANK);
    kt_array_each (node, &list->children) {
        struct kt_value size;
        if (!kt_spec_constant(reader, node, &size))
            return false;
        if (size.number < 1 || !kt_type_holds(KT_I64, size.number))
            return kt_spec_fail(reader, node, "a size is a whole number from 1, not %Lg",
                                size.number);
        if (size.number * shape->count > MAX_ELEMENTS)
            return kt_spec_fail(reader, node, "a tensor may have up to 2^40 elements");
        shape->sizes[shape->rank++] = (int64_t)size.number;
        shape->count *= (size_t)size.number;
    }
    return true;
}

static bool read_range(struct kt_spec_reader *reader, const struct kt_node *range,
                       struct kt_supply *supply)
{
    bool takes_range = supply->kind <= KT_SUPPLY_UNIFORM;
    if (!takes_range || range->type != KT_NODE_LIST || range->children.count != 2)
        return kt_spec_fail(reader, range, "a range is [LOW, HIGH], for auto, integer or uniform");
    supply->has_range = true;
    if (!kt_spec_real(reader, &range->children.items[0], &supply->low))
        return false;
    if (!kt_spec_real(reader, &range->children.items[1], &supply->high))
        return false;
    if (supply->low > supply->high)
        return kt_spec_fail(reader, range, "this range runs backwards");
    return true;
}

/* `supply` comes with the spec's default. */
static bool read_supply(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_supply *supply)
{
    const struct kt_node *range = kt_node_get(object, "range");
    const struct kt_node *mean = kt_node_get(object, "mean");
    const struct kt_node *deviation = kt_node_get(object, "deviation");
    size_t kind = supply->kind;
    if (!kt_spec_word(reader, kt_node_get(object, "supply"), kt_supply_names, "supply", &kind))
        return false;
    supply->kind = (enum kt_supply_kind)kind;
    if (!kt_spec_real(reader, mean, &supply->mean))
        return false;
    if (!kt_spec_real(reader, deviation, &supply->deviation))
        return false;
    if ((mean || deviation) && kind != KT_SUPPLY_NORMAL)
        return kt_spec_fail(reader, mean ? mean : deviation,
                            "this goes with \"supply\": \"normal\"");
    if (range)
        return read_range(reader, range, supply);
    return true;
}

static bool read_tensor(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_spec_argument *argument)
{
    argument->is_input = true;
    if (!kt_spec_keys(reader, object, KT_WORDS("name", TENSOR_KEYS)))
        return false;
    if (!read_type(reader, object, argument))
        return false;
    if (!read_shape(reader, kt_node_get(object, "shape"), &argument->shape))
        return false;
    if (!read_supply(reader, object, &argument->supply))
        return false;
    return kt_spec_path(reader, kt_node_get(object, "file"), &argument->file);
}

static bool read_scalar(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_spec_argument *argument)
{
    argument->kind = KT_ARGUMENT_SCALAR;
    argument->value = kt_node_get(object, "value");
    if (!kt_spec_keys(reader, object, KT_WORDS("name", "type", "value")))
        return false;
    if (!read_type(reader, object, argument))
        return false;
    return kt_spec_expression(reader, argument->value);
}

static bool read_map(struct kt_spec_reader *reader, const struct kt_node *object,
                     struct kt_spec_argument *argument)
{
    const struct kt_node *name = kt_node_get(object, "tensor");
    argument->kind = KT_ARGUMENT_MAP;
    argument->box = kt_node_get(object, "box");
    argument->swizzle = kt_node_get(object, "swizzle");
    argument->l2_promotion = kt_node_get(object, "l2_promotion");
    if (!kt_spec_keys(reader, object, KT_WORDS("name", MAP_KEYS)))
        return false;
    if (!kt_spec_require(reader, object, KT_WORDS("box")))
        return false;
    if (!kt_spec_find_argument(reader, name, &argument->tensor))
        return false;
    if (!kt_spec_expressions(reader, argument->box, KT_MAX_MAP_RANK))
        return false;
    if (!kt_spec_expression(reader, argument->swizzle))
        return false;
    if (!kt_spec_expression(reader, argument->l2_promotion))
        return false;

    const struct kt_spec_argument *tensor = &reader->spec->arguments[argument->tensor];
    if (tensor->kind != KT_ARGUMENT_TENSOR || !tensor->shape.rank)
        return kt_spec_fail(reader, name, "%s is no tensor", tensor->name);
    argument->type = tensor->type;
    argument->shape = tensor->shape;
    if (argument->box->children.count != tensor->shape.rank)
        return kt_spec_fail(reader, argument->box, "the box needs a size for each of %s's: %zu",
                            tensor->name, tensor->shape.rank);
    return true;
}

static bool read_name(struct kt_spec_reader *reader, const struct kt_node *object,
                      struct kt_spec_argument *argument)
{
    const struct kt_node *name = kt_node_get(object, "name");
    if (!kt_spec_require(reader, object, KT_WORDS("name")))
        return false;
    if (!kt_spec_string(reader, name, &argument->name))
        return false;
    if (!kt_spec_identifier(reader, name, argument->name))
        return false;
    for (const struct kt_spec_argument *other = reader->spec->arguments; other < argument; other++)
        if (strcmp(other->name, argument->name) == 0)
            return kt_spec_fail(reader, name, "two arguments are called '%s'", argument->name);
    return true;
}

static bool read_argument(struct kt_spec_reader *reader, const struct kt_node *object,
                          struct kt_spec_argument *argument)
{
    if (!kt_spec_keys(reader, object, KT_WORDS("name", TENSOR_KEYS, "value", MAP_KEYS)))
        return false;
    if (!read_name(reader, object, argument))
        return false;
    if (kt_node_get(object, "shape"))
        return read_tensor(reader, object, argument);
    if (kt_node_get(object, "value"))
        return read_scalar(reader, object, argument);
    if (kt_node_get(object, "tensor"))
        return read_map(reader, object, argument);
    return kt_spec_fail(
        reader, object,
        "%s needs a 'shape' (a tensor), a 'value' (a scalar) or a 'tensor' (a tensor map)",
        argument->name);
}

/* An output that says what it starts as is an input too. */
static bool read_output(struct kt_spec_reader *reader, const struct kt_node *name,
                        const struct kt_node *arguments)
{
    size_t index;
    if (!kt_spec_find_argument(reader, name, &index))
        return false;
    struct kt_spec_argument *argument = &reader->spec->arguments[index];
    if (argument->kind != KT_ARGUMENT_TENSOR)
        return kt_spec_fail(reader, name, "%s is no tensor, and so cannot be an output",
                            name->text);
    bool has_supply = kt_node_get(&arguments->children.items[index], "supply") != NULL;
    argument->is_output = true;
    argument->is_input = argument->file || argument->supply.has_range || has_supply;
    return true;
}

static bool read_argument_list(struct kt_spec_reader *reader, const struct kt_node *list,
                               const struct kt_supply *supply)
{
    struct kt_spec *spec = reader->spec;
    if (!list)
        return true;
    if (list->children.count > KT_MAX_ARGUMENTS)
        return kt_spec_fail(reader, list, "a spec may have up to %d arguments", KT_MAX_ARGUMENTS);
    kt_array_each (object, &list->children) {
        struct kt_spec_argument *argument = &spec->arguments[spec->argument_count];
        *argument = (struct kt_spec_argument){.shape.count = 1, .supply = *supply};
        if (!read_argument(reader, object, argument))
            return false;
        spec->argument_count++;
    }
    return true;
}

bool kt_spec_read_arguments(struct kt_spec_reader *reader, const struct kt_supply *supply)
{
    const struct kt_node *list = kt_node_get(&reader->spec->tree, "arguments");
    const struct kt_node *outputs = kt_node_get(&reader->spec->tree, "outputs");
    if (!kt_spec_expect(reader, list, KT_NODE_LIST))
        return false;
    if (!kt_spec_expect(reader, outputs, KT_NODE_LIST))
        return false;
    if (!read_argument_list(reader, list, supply))
        return false;
    if (!outputs || !outputs->children.count)
        return true;
    if (!list)
        return kt_spec_fail(reader, outputs, "outputs name arguments, and the spec has none");
    kt_array_each (name, &outputs->children)
        if (!read_output(reader, name, list))
            return false;
    return true;
}
