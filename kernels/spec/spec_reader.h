/* Checked access to a spec's nodes, for the files that read one. An absent node, NULL, is valid and
 * leaves the result alone. Errors start with the node's place. */
#pragma once

#include "kernels/spec/spec.h"

struct kt_spec_reader {
    struct kt_spec *spec;
    const char *directory;
    struct kt_error *error;
};

#define KT_WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define kt_spec_fail(reader, node, ...)                                                            \
    (kt_error_set((reader)->error, __VA_ARGS__), kt_spec_place(reader, node), (bool)false)
/* For an error that is set already. */
#define kt_spec_fail_at(reader, node) (kt_spec_place(reader, node), (bool)false)

/* Puts the node's "FILE:LINE:COLUMN: " in front of the error. */
void kt_spec_place(struct kt_spec_reader *reader, const struct kt_node *node);
/* Fails unless the node has this type. */
bool kt_spec_expect(struct kt_spec_reader *reader, const struct kt_node *node,
                    enum kt_node_type type);
/* Fails unless the node is an object with no key twice, and none but `valid`. With NULL for
 * `valid`, any key will do. */
bool kt_spec_keys(struct kt_spec_reader *reader, const struct kt_node *node,
                  const char *const *valid);
/* Fails unless the object, which must be present, has all these keys. */
bool kt_spec_require(struct kt_spec_reader *reader, const struct kt_node *object,
                     const char *const *keys);
/* Fails unless `name`, which is the node's key or text, is a C identifier. */
bool kt_spec_identifier(struct kt_spec_reader *reader, const struct kt_node *node,
                        const char *name);

/* Reads a string, which lives in the node. */
bool kt_spec_string(struct kt_spec_reader *reader, const struct kt_node *node, const char **text);
/* Reads a path. A relative one is first put under the reader's directory, in the node itself. */
bool kt_spec_path(struct kt_spec_reader *reader, struct kt_node *node, const char **path);
/* Reads one of `words`, as kt_spelling_find does. */
bool kt_spec_word(struct kt_spec_reader *reader, const struct kt_node *node,
                  const char *const *words, const char *kind, size_t *index);
/* Reads the name of one of the arguments read so far, and gives its index. */
bool kt_spec_find_argument(struct kt_spec_reader *reader, const struct kt_node *name,
                           size_t *index);
/* Evaluates an expression of the sizes read so far. */
bool kt_spec_constant(struct kt_spec_reader *reader, const struct kt_node *node,
                      struct kt_value *value);
/* The same, as a double. */
bool kt_spec_real(struct kt_spec_reader *reader, const struct kt_node *node, double *number);
/* Checks the syntax and names of an expression that each configuration will evaluate. */
bool kt_spec_expression(struct kt_spec_reader *reader, const struct kt_node *node);
/* The same, for one expression or a list of up to `most`. */
bool kt_spec_expressions(struct kt_spec_reader *reader, const struct kt_node *node, size_t most);

/* Reads "arguments" and "outputs". Tensors get `supply` unless they name their own. */
bool kt_spec_read_arguments(struct kt_spec_reader *reader, const struct kt_supply *supply);
/* Applies the settings, then reads "sizes", "parameters", "defaults" and "restrictions". */
bool kt_spec_read_variables(struct kt_spec_reader *reader, const char *const *settings);
/* Checks the "parameters" of a reference. */
bool kt_spec_read_fixed(struct kt_spec_reader *reader, const struct kt_node *object);
