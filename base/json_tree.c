#include "base/json_tree.h"

#include "base/file.h"
#include "base/json_writer.h"
#include "base/text.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <yajl/yajl_parse.h>

enum {
    MAX_DEPTH = 32
};

struct parser {
    yajl_handle handle;
    const uint8_t *bytes;
    size_t size, at;
    uint32_t line, column;
    struct kt_node *root, *open[MAX_DEPTH];
    size_t depth, values;
    bool after_comma;
    const char *problem;
};

static void move_to(struct parser *parser, size_t offset)
{
    for (; parser->at < KT_MIN(offset, parser->size); parser->at++) {
        uint8_t byte = parser->bytes[parser->at];
        parser->line += byte == '\n';
        parser->column = byte == '\n' ? 1 : parser->column + ((byte & 0xc0) != 0x80);
    }
}

/* yajl tells only where a token ends, so the next one's start is found by skipping what is between.
 */
static void move_to_token(struct parser *parser)
{
    parser->after_comma = false;
    while (parser->at < parser->size) {
        const uint8_t *here = parser->bytes + parser->at;
        size_t left = parser->size - parser->at, skipped = 1;
        if (left > 1 && here[0] == '/' && (here[1] == '/' || here[1] == '*')) {
            const char *closer = here[1] == '/' ? "\n" : "*/";
            const uint8_t *end = memmem(here + 2, left - 2, closer, strlen(closer));
            skipped = end ? (size_t)(end - here) + strlen(closer) : left;
        } else if (!*here || !strchr(" \t\r\n,:", *here)) {
            return;
        }
        parser->after_comma |= *here == ',';
        move_to(parser, parser->at + skipped);
    }
}

static int end_token(struct parser *parser)
{
    move_to(parser, yajl_get_bytes_consumed(parser->handle));
    return true;
}

static struct kt_node *add_child(struct parser *parser)
{
    move_to_token(parser);
    if (++parser->values > KT_JSON_TREE_MAX_VALUES) {
        parser->problem = "the file has over 100,000 values";
        return NULL;
    }
    struct kt_node child = {.line = parser->line, .column = parser->column};
    if (!parser->depth)
        return *parser->root = child, parser->root;
    struct kt_node *parent = parser->open[parser->depth - 1];
    return kt_array_push(&parent->children, child)
               ? &parent->children.items[parent->children.count - 1]
               : NULL;
}

static struct kt_node *add_value(struct parser *parser, enum kt_node_type type)
{
    struct kt_node *parent = parser->depth ? parser->open[parser->depth - 1] : NULL;
    struct kt_node *node = parent && parent->type == KT_NODE_OBJECT
                               ? &parent->children.items[parent->children.count - 1]
                               : add_child(parser);
    if (node)
        node->type = type;
    return node;
}

static int add_scalar(struct parser *parser, enum kt_node_type type, const void *text, size_t size)
{
    struct kt_node *node = add_value(parser, type);
    return node && (node->text = strndup(text, size)) && end_token(parser);
}

static int on_null(void *parser)
{
    return add_scalar(parser, KT_NODE_NULL, "null", 4);
}

static int on_boolean(void *parser, int value)
{
    return add_scalar(parser, KT_NODE_BOOLEAN, value ? "true" : "false", 5);
}

static int on_number(void *parser, const char *text, size_t size)
{
    return add_scalar(parser, KT_NODE_NUMBER, text, size);
}

static int on_string(void *parser, const unsigned char *text, size_t size)
{
    return add_scalar(parser, KT_NODE_STRING, text, size);
}

static int on_key(void *parser, const unsigned char *text, size_t size)
{
    struct kt_node *node = add_child(parser);
    return node && (node->key = strndup((const char *)text, size)) && end_token(parser);
}

static int open_container(struct parser *parser, enum kt_node_type type)
{
    if (parser->depth == MAX_DEPTH) {
        parser->problem = "lists and objects nest too deeply: over 32 levels";
        return false;
    }
    struct kt_node *node = add_value(parser, type);
    parser->open[parser->depth++] = node;
    return node && end_token(parser);
}

static int on_object(void *parser)
{
    return open_container(parser, KT_NODE_OBJECT);
}

static int on_list(void *parser)
{
    return open_container(parser, KT_NODE_LIST);
}

static int on_close(void *parser)
{
    ((struct parser *)parser)->depth--;
    return end_token(parser);
}

/* For what Python prints and word processors type, yajl says only "invalid char". */
static const char *name_mistake(const struct parser *parser)
{
    static const struct {
        const char *starts[4], *cause;
    } known[] = {
        {{"NaN", "Infinity", "-Infinity"}, "JSON has no NaN or Infinity"},
        {{"True", "False", "None"}, "JSON spells these true, false and null"},
        {{"'", "“", "‘"}, "JSON takes only straight double quotes"},
        {{"#"}, "a comment starts with //"},
        {{"\xc2\xa0"}, "this is a no-break space; type a plain one"},
    };
    const char *here = (const char *)parser->bytes + parser->at;
    size_t left = parser->size - parser->at;
    if (!left)
        return parser->values ? NULL : "it is empty";
    if (parser->after_comma && (*here == ']' || *here == '}'))
        return "JSON allows no comma before a closing bracket";
    for (size_t i = 0; i < KT_COUNT(known); i++)
        for (const char *const *start = known[i].starts; *start; start++)
            if (strlen(*start) <= left && memcmp(here, *start, strlen(*start)) == 0)
                return known[i].cause;
    return NULL;
}

static bool explain(struct parser *parser, yajl_status status, const char *name,
                    struct kt_error *error)
{
    unsigned char *words = yajl_get_error(parser->handle, false, NULL, 0);
    const char *cause = status == yajl_status_error && words ? (char *)words : parser->problem;
    move_to_token(parser);
    const char *mistake = status == yajl_status_error ? name_mistake(parser) : NULL;
    cause = mistake ? mistake : cause;
    kt_error_set(error, "%s:%u:%u: %.*s", name, parser->line, parser->column,
                 (int)strcspn(cause, "\n"), cause);
    yajl_free_error(parser->handle, words);
    return false;
}

static bool check_size(const char *name, uint64_t size, struct kt_error *error)
{
    return size <= KT_JSON_TREE_MAX_SIZE ||
           kt_fail(error, "%s is over %s", name, kt_text_bytes(KT_JSON_TREE_MAX_SIZE).text);
}

bool kt_node_parse(struct kt_node *root, const char *name, const uint8_t *bytes, size_t size,
                   struct kt_error *error)
{
    static const yajl_callbacks callbacks = {on_null,   on_boolean, NULL,      NULL,
                                             on_number, on_string,  on_object, on_key,
                                             on_close,  on_list,    on_close};
    *root = (struct kt_node){0};
    if (!check_size(name, size, error) || !kt_text_refuse_utf16(name, bytes, size, error))
        return false;
    size_t mark = kt_text_mark_size(bytes, size);
    struct parser parser = {.bytes = bytes + mark,
                            .size = size - mark,
                            .line = 1,
                            .column = 1,
                            .root = root,
                            .problem = "out of memory"};
    if (!(parser.handle = yajl_alloc(&callbacks, NULL, &parser)))
        return kt_fail_memory(error);
    yajl_config(parser.handle, yajl_allow_comments, 1);
    yajl_status status = yajl_parse(parser.handle, parser.bytes, parser.size);
    /* A last line that is a comment needs its end. */
    if (status == yajl_status_ok)
        status = yajl_parse(parser.handle, (const uint8_t *)"\n", 1);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser.handle);
    bool parsed = status == yajl_status_ok || explain(&parser, status, name, error);
    yajl_free(parser.handle);
    return parsed;
}

bool kt_node_read(struct kt_node *root, const char *path, struct kt_error *error)
{
    struct kt_mapping file;
    struct stat status;
    *root = (struct kt_node){0};
    if (stat(path, &status) == 0 && !check_size(path, (uint64_t)status.st_size, error))
        return false;
    bool parsed =
        kt_file_map(&file, path, error) && kt_node_parse(root, path, file.bytes, file.size, error);
    kt_file_unmap(&file);
    return parsed;
}

void kt_node_free(struct kt_node *node)
{
    kt_array_each (child, &node->children)
        kt_node_free(child);
    kt_array_free(&node->children);
    free(node->key);
    free(node->text);
    *node = (struct kt_node){0};
}

struct kt_node *kt_node_get(const struct kt_node *object, const char *key)
{
    if (object && object->type == KT_NODE_OBJECT)
        kt_array_each (child, &object->children)
            if (strcmp(child->key, key) == 0)
                return child;
    return NULL;
}

const char *kt_node_string(const struct kt_node *object, const char *key)
{
    const struct kt_node *node = kt_node_get(object, key);
    return node && node->type == KT_NODE_STRING ? node->text : NULL;
}

double kt_node_number(const struct kt_node *object, const char *key)
{
    const struct kt_node *node = kt_node_get(object, key);
    return node && node->type == KT_NODE_NUMBER ? strtod(node->text, NULL) : NAN;
}

void kt_node_put_json(const struct kt_node *node, struct kt_json_writer *json, const char *key)
{
    switch (node->type) {
    case KT_NODE_NULL:
        kt_json_put_null(json, key);
        break;
    case KT_NODE_BOOLEAN:
        kt_json_put_boolean(json, key, strcmp(node->text, "true") == 0);
        break;
    case KT_NODE_NUMBER:
        kt_json_put_number(json, key, node->text);
        break;
    case KT_NODE_STRING:
        kt_json_put_string(json, key, node->text);
        break;
    case KT_NODE_LIST:
        kt_json_open_array(json, key);
        kt_array_each (child, &node->children)
            kt_node_put_json(child, json, NULL);
        kt_json_close_array(json);
        break;
    case KT_NODE_OBJECT:
        kt_json_open_object(json, key);
        kt_array_each (child, &node->children)
            kt_node_put_json(child, json, child->key);
        kt_json_close_object(json);
        break;
    }
}
