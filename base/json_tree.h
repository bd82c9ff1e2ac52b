/* A small JSON document as a tree that remembers where each value stood. Comments are allowed. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "base/json_writer.h"

#include <stdint.h>
#include <stdio.h>

#define KT_JSON_TREE_MAX_SIZE (4 << 20)
#define KT_JSON_TREE_MAX_VALUES 100000

enum kt_node_type {
    KT_NODE_NULL,
    KT_NODE_BOOLEAN,
    KT_NODE_NUMBER,
    KT_NODE_STRING,
    KT_NODE_LIST,
    KT_NODE_OBJECT
};

struct kt_node {
    enum kt_node_type type;
    char *key;             /* in an object */
    char *text;            /* a string; any other scalar as it was spelled */
    uint32_t line, column; /* of the key, if there is one */
    KT_ARRAY(struct kt_node) children;
};

/* Both take what base/encoding.h does. The tree must be freed even if they fail. The message of a
 * mistake starts with "NAME:LINE:COLUMN: ". */
bool kt_node_parse(struct kt_node *root, const char *name, const uint8_t *bytes, size_t size,
                   struct kt_error *error);
bool kt_node_read(struct kt_node *root, const char *path, struct kt_error *error);
void kt_node_free(struct kt_node *node);

/* The member of an object, its string or its number. These accept NULL, and yield NULL or NaN for
 * what is absent or of another type. */
struct kt_node *kt_node_get(const struct kt_node *object, const char *key);
const char *kt_node_string(const struct kt_node *object, const char *key);
double kt_node_number(const struct kt_node *object, const char *key);

/* Writes the node and all below it. Numbers keep their spelling, and comments are gone. */
void kt_node_put_json(const struct kt_node *node, struct kt_json_writer *json, const char *key);
