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

void kt_spec_place(struct kt_spec_reader *reader, const struct kt_node *node);
bool kt_spec_expect(struct kt_spec_reader *reader, const struct kt_node *node,
                    enum kt_node_type type);
/* An object with no key twice, and none but `valid` unless that is NULL. */
bool kt_spec_keys(struct kt_spec_reader *reader, const struct kt_node *node,
                  const char *const *valid);
bool kt_spec_require(struct kt_spec_reader *reader, const struct kt_node *object,
                     const char *const *keys);
bool kt_spec_string(struct kt_spec_reader *reader, const struct kt_node *node, const char **text);
/* Makes the node's path absolute. */
bool kt_spec_path(struct kt_spec_reader *reader, struct kt_node *node, const char **path);
bool kt_spec_word(struct kt_spec_reader *reader, const struct kt_node *node,
                  const char *const *words, const char *kind, size_t *index);
bool kt_spec_identifier(struct kt_spec_reader *reader, const struct kt_node *node,
                        const char *name);
/* The value of an expression of the sizes read so far. */
bool kt_spec_constant(struct kt_spec_reader *reader, const struct kt_node *node,
                      struct kt_value *value);
bool kt_spec_real(struct kt_spec_reader *reader, const struct kt_node *node, double *number);
/* Checks an expression of sizes and parameters; with `most`, also a list of up to so many. */
bool kt_spec_formula(struct kt_spec_reader *reader, const struct kt_node *node, size_t most);
bool kt_spec_find_argument(struct kt_spec_reader *reader, const struct kt_node *place,
                           const char *name, size_t *index);

/* Reads "arguments" and "outputs". */
bool kt_spec_read_arguments(struct kt_spec_reader *reader, const struct kt_supply *supply);
/* Reads "sizes", "parameters", "defaults" and "restrictions". */
bool kt_spec_read_variables(struct kt_spec_reader *reader, const char *const *settings);
/* Checks the "parameters" of a reference. */
bool kt_spec_read_fixed(struct kt_spec_reader *reader, const struct kt_node *object);
