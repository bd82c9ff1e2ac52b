/* The parameters that a search may vary, and the configurations that they make.
 *
 * A configuration gives each parameter one of its values. It is kept as one number below
 * `combinations`, whose digits are the indexes of those values; the last parameter changes fastest.
 */
#pragma once

#include "base/buffer.h"
#include "base/json_tree.h"

#define KT_MAX_PARAMETERS 64
#define KT_MAX_COMBINATIONS 1000000

struct kt_parameter {
    const struct kt_node *values; /* a list, whose key is the parameter's name */
    size_t stride;                /* what its next value adds to a configuration's number */
};

/* It borrows the nodes, and owns nothing. Start from KT_EMPTY_SEARCH_SPACE. */
struct kt_search_space {
    struct kt_parameter parameters[KT_MAX_PARAMETERS];
    size_t parameter_count;
    uint32_t combinations;
};

#define KT_EMPTY_SEARCH_SPACE ((struct kt_search_space){.combinations = 1})

/* Adds a parameter from the list of its values, which must be distinct. After a failure, `culprit`
 * is the node that the error is about. */
bool kt_search_space_add(struct kt_search_space *space, const struct kt_node *list,
                         const struct kt_node **culprit, struct kt_error *error);

/* Fails unless the node can be a parameter's value. */
bool kt_parameter_check_value(const struct kt_node *value, struct kt_error *error);
/* The index of a value in a parameter's list, or else the length of the list. `value` may be NULL.
 */
size_t kt_parameter_find_value(const struct kt_node *list, const struct kt_node *value);

/* The index, in its list, of the value that a configuration gives a parameter. */
size_t kt_configuration_index(const struct kt_search_space *space, uint32_t configuration,
                              size_t parameter);
/* That value itself. */
const struct kt_node *kt_configuration_value(const struct kt_search_space *space,
                                             uint32_t configuration, size_t parameter);
/* Appends such as "TILE=64 DEPTH=8". */
void kt_configuration_describe(const struct kt_search_space *space, uint32_t configuration,
                               struct kt_buffer *words);
