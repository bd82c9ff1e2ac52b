/* A spec's tensors, scalars and tensor maps. */
#include "kernels/spec/spec_reader.h"

#include <string.h>

#define MAX_ELEMENTS 0x1p40L

static bool read_type(struct kt_spec_reader *reader, const struct kt_node *object,
                      struct kt_spec_argument *argument)
{
    const struct kt_node *node = kt_node_get(object, "type");
    return kt_spec_require(reader, object, KT_WORDS("type")) &&
           kt_spec_expect(reader, node, KT_NODE_STRING) &&
           (kt_type_parse(node->text, &argument->type, reader->error) ||
            kt_spec_fail_at(reader, node));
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

static bool read_supply(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_supply *supply)
{
    const struct kt_node *range = kt_node_get(object, "range");
    const struct kt_node *mean = kt_node_get(object, "mean");
    const struct kt_node *deviation = kt_node_get(object, "deviation");
    size_t kind = supply->kind;
    if (!kt_spec_word(reader, kt_node_get(object, "supply"), kt_supply_names, "supply", &kind) ||
        !kt_spec_real(reader, mean, &supply->mean) ||
        !kt_spec_real(reader, deviation, &supply->deviation))
        return false;
    supply->kind = (enum kt_supply_kind)kind;
    if ((mean || deviation) && kind != KT_SUPPLY_NORMAL)
        return kt_spec_fail(reader, mean ? mean : deviation,
                            "this goes with \"supply\": \"normal\"");
    if (!range)
        return true;
    if (kind > KT_SUPPLY_UNIFORM || range->type != KT_NODE_LIST || range->children.count != 2)
        return kt_spec_fail(reader, range, "a range is [LOW, HIGH], for auto, integer or uniform");
    supply->has_range = true;
    return kt_spec_real(reader, &range->children.items[0], &supply->low) &&
           kt_spec_real(reader, &range->children.items[1], &supply->high) &&
           (supply->low <= supply->high ||
            kt_spec_fail(reader, range, "this range runs backwards"));
}

static bool read_tensor(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_spec_argument *argument)
{
    argument->is_input = true;
    return kt_spec_keys(
               reader, object,
               KT_WORDS("name", "type", "shape", "supply", "range", "mean", "deviation", "file")) &&
           read_type(reader, object, argument) &&
           read_shape(reader, kt_node_get(object, "shape"), &argument->shape) &&
           read_supply(reader, object, &argument->supply) &&
           kt_spec_path(reader, kt_node_get(object, "file"), &argument->file);
}

static bool read_scalar(struct kt_spec_reader *reader, const struct kt_node *object,
                        struct kt_spec_argument *argument)
{
    argument->kind = KT_ARGUMENT_SCALAR;
    argument->value = kt_node_get(object, "value");
    return kt_spec_keys(reader, object, KT_WORDS("name", "type", "value")) &&
           read_type(reader, object, argument) && kt_spec_formula(reader, argument->value, 0);
}

static bool read_map(struct kt_spec_reader *reader, const struct kt_node *object,
                     struct kt_spec_argument *argument)
{
    const struct kt_node *name = kt_node_get(object, "tensor");
    argument->kind = KT_ARGUMENT_MAP;
    argument->box = kt_node_get(object, "box");
    argument->swizzle = kt_node_get(object, "swizzle");
    argument->l2_promotion = kt_node_get(object, "l2_promotion");
    if (!kt_spec_keys(reader, object,
                      KT_WORDS("name", "tensor", "box", "swizzle", "l2_promotion")) ||
        !kt_spec_require(reader, object, KT_WORDS("box")) ||
        !kt_spec_expect(reader, name, KT_NODE_STRING) ||
        !kt_spec_find_argument(reader, name, name->text, &argument->tensor) ||
        !kt_spec_formula(reader, argument->box, KT_MAX_MAP_RANK) ||
        !kt_spec_formula(reader, argument->swizzle, 0) ||
        !kt_spec_formula(reader, argument->l2_promotion, 0))
        return false;
    const struct kt_spec_argument *tensor = &reader->spec->arguments[argument->tensor];
    if (tensor->kind != KT_ARGUMENT_TENSOR || !tensor->shape.rank)
        return kt_spec_fail(reader, name, "%s is no tensor", tensor->name);
    argument->type = tensor->type;
    argument->shape = tensor->shape;
    return argument->box->children.count == tensor->shape.rank ||
           kt_spec_fail(reader, argument->box, "the box needs a size for each of %s's: %zu",
                        tensor->name, tensor->shape.rank);
}

static bool read_argument(struct kt_spec_reader *reader, const struct kt_node *object,
                          struct kt_spec_argument *argument)
{
    const struct kt_node *name = kt_node_get(object, "name");
    if (!kt_spec_keys(reader, object,
                      KT_WORDS("name", "type", "shape", "supply", "range", "mean", "deviation",
                               "file", "value", "tensor", "box", "swizzle", "l2_promotion")) ||
        !kt_spec_require(reader, object, KT_WORDS("name")) ||
        !kt_spec_string(reader, name, &argument->name) ||
        !kt_spec_identifier(reader, name, argument->name))
        return false;
    for (const struct kt_spec_argument *other = reader->spec->arguments; other < argument; other++)
        if (strcmp(other->name, argument->name) == 0)
            return kt_spec_fail(reader, name, "two arguments are called '%s'", argument->name);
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
    if (!kt_spec_expect(reader, name, KT_NODE_STRING) ||
        !kt_spec_find_argument(reader, name, name->text, &index))
        return false;
    struct kt_spec_argument *argument = &reader->spec->arguments[index];
    argument->is_output = true;
    argument->is_input = argument->file || argument->supply.has_range ||
                         kt_node_get(&arguments->children.items[index], "supply");
    return argument->kind == KT_ARGUMENT_TENSOR ||
           kt_spec_fail(reader, name, "%s is no tensor, and so cannot be an output", name->text);
}

bool kt_spec_read_arguments(struct kt_spec_reader *reader, const struct kt_supply *supply)
{
    struct kt_spec *spec = reader->spec;
    const struct kt_node *list = kt_node_get(&spec->tree, "arguments");
    const struct kt_node *outputs = kt_node_get(&spec->tree, "outputs");
    if (!kt_spec_expect(reader, list, KT_NODE_LIST) ||
        !kt_spec_expect(reader, outputs, KT_NODE_LIST))
        return false;
    if (list && list->children.count > KT_MAX_ARGUMENTS)
        return kt_spec_fail(reader, list, "a spec may have up to %d arguments", KT_MAX_ARGUMENTS);
    for (size_t i = 0; list && i < list->children.count; i++, spec->argument_count++) {
        spec->arguments[i] = (struct kt_spec_argument){.shape.count = 1, .supply = *supply};
        if (!read_argument(reader, &list->children.items[i], &spec->arguments[i]))
            return false;
    }
    if (outputs && outputs->children.count && !list)
        return kt_spec_fail(reader, outputs, "outputs name arguments, and the spec has none");
    for (size_t i = 0; outputs && i < outputs->children.count; i++)
        if (!read_output(reader, &outputs->children.items[i], list))
            return false;
    return true;
}
