/* yajl's own tree keeps no places, and a spec's messages need them. So the tree is built from
 * yajl's callbacks, while a cursor follows the parser through the text and counts lines and
 * columns.
 */
#include "base/json_tree.h"

#include "base/encoding.h"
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
    size_t size;
    size_t at; /* the cursor */
    uint32_t line, column;
    bool after_comma; /* the cursor passed one on its way to this token */
    struct kt_node *root;
    struct kt_node *open[MAX_DEPTH]; /* the lists and objects around the cursor */
    size_t depth;
    size_t values;
    const char *problem; /* why a callback stopped the parser */
};

static void move_to(struct parser *parser, size_t offset)
{
    for (; parser->at < KT_MIN(offset, parser->size); parser->at++) {
        uint8_t byte = parser->bytes[parser->at];
        bool continues_character = (byte & 0xc0) == 0x80;
        if (byte == '\n') {
            parser->line++;
            parser->column = 1;
        } else if (!continues_character) {
            parser->column++;
        }
    }
}

/* The size of the space, separator or comment that starts the text; 0 where a token does. */
static size_t filler_size(const uint8_t *text, size_t size)
{
    bool is_comment = size > 1 && text[0] == '/' && (text[1] == '/' || text[1] == '*');
    if (!is_comment)
        return *text && strchr(" \t\r\n,:", *text) ? 1 : 0;
    const char *closer = text[1] == '/' ? "\n" : "*/";
    const uint8_t *end = memmem(text + 2, size - 2, closer, strlen(closer));
    return end ? (size_t)(end - text) + strlen(closer) : size;
}

/* yajl tells only where a token ends. The next one starts after the filler that follows. */
static void move_to_token(struct parser *parser)
{
    parser->after_comma = false;
    while (parser->at < parser->size) {
        const uint8_t *here = parser->bytes + parser->at;
        size_t filler = filler_size(here, parser->size - parser->at);
        if (!filler)
            return;
        if (*here == ',')
            parser->after_comma = true;
        move_to(parser, parser->at + filler);
    }
}

static void move_past_token(struct parser *parser)
{
    move_to(parser, yajl_get_bytes_consumed(parser->handle));
}

static struct kt_node *last_child(const struct kt_node *parent)
{
    return &parent->children.items[parent->children.count - 1];
}

static struct kt_node *add_child(struct parser *parser)
{
    move_to_token(parser);
    if (++parser->values > KT_JSON_TREE_MAX_VALUES) {
        parser->problem = "the file has over 100,000 values";
        return NULL;
    }
    struct kt_node child = {.line = parser->line, .column = parser->column};
    if (!parser->depth) {
        *parser->root = child;
        return parser->root;
    }
    struct kt_node *parent = parser->open[parser->depth - 1];
    if (!kt_array_push(&parent->children, child))
        return NULL;
    return last_child(parent);
}

static struct kt_node *add_value(struct parser *parser, enum kt_node_type type)
{
    struct kt_node *parent = parser->depth ? parser->open[parser->depth - 1] : NULL;
    /* A member's node was added with its key. */
    bool is_member = parent && parent->type == KT_NODE_OBJECT;
    struct kt_node *node = is_member ? last_child(parent) : add_child(parser);
    if (node)
        node->type = type;
    return node;
}

static int add_scalar(struct parser *parser, enum kt_node_type type, const void *text, size_t size)
{
    struct kt_node *node = add_value(parser, type);
    if (!node)
        return false;
    node->text = strndup(text, size);
    move_past_token(parser);
    return node->text != NULL;
}

static int on_null(void *parser)
{
    return add_scalar(parser, KT_NODE_NULL, "null", strlen("null"));
}

static int on_boolean(void *parser, int value)
{
    const char *text = value ? "true" : "false";
    return add_scalar(parser, KT_NODE_BOOLEAN, text, strlen(text));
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
    if (!node)
        return false;
    node->key = strndup((const char *)text, size);
    move_past_token(parser);
    return node->key != NULL;
}

static int open_container(struct parser *parser, enum kt_node_type type)
{
    if (parser->depth == MAX_DEPTH) {
        parser->problem = "lists and objects nest too deeply: over 32 levels";
        return false;
    }
    struct kt_node *node = add_value(parser, type);
    if (!node)
        return false;
    parser->open[parser->depth++] = node;
    move_past_token(parser);
    return true;
}

static int on_object(void *parser)
{
    return open_container(parser, KT_NODE_OBJECT);
}

static int on_list(void *parser)
{
    return open_container(parser, KT_NODE_LIST);
}

static int on_close(void *self)
{
    struct parser *parser = self;
    parser->depth--;
    move_past_token(parser);
    return true;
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
    if (!*here)
        return "it is not UTF-8 text; if it is UTF-16, save it as UTF-8";
    if (parser->after_comma && (*here == ']' || *here == '}'))
        return "JSON allows no comma before a closing bracket";
    for (size_t i = 0; i < KT_COUNT(known); i++)
        for (const char *const *start = known[i].starts; *start; start++)
            if (strlen(*start) <= left && memcmp(here, *start, strlen(*start)) == 0)
                return known[i].cause;
    return NULL;
}

static void explain(struct parser *parser, yajl_status status, const char *name,
                    struct kt_error *error)
{
    move_to_token(parser);
    unsigned char *yajl_words = yajl_get_error(parser->handle, false, NULL, 0);
    const char *cause = parser->problem;
    if (status == yajl_status_error) {
        const char *mistake = name_mistake(parser);
        if (mistake)
            cause = mistake;
        else if (yajl_words)
            cause = (const char *)yajl_words;
    }
    kt_error_set(error, "%s:%u:%u: %.*s", name, parser->line, parser->column,
                 (int)strcspn(cause, "\n"), cause);
    yajl_free_error(parser->handle, yajl_words);
}

static bool check_size(const char *name, uint64_t size, struct kt_error *error)
{
    if (size > KT_JSON_TREE_MAX_SIZE)
        return kt_fail(error, "%s is over %s", name, kt_text_bytes(KT_JSON_TREE_MAX_SIZE).text);
    return true;
}

static bool parse_text(struct kt_node *root, const char *name, const uint8_t *text, size_t size,
                       struct kt_error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_close,
        .yajl_start_array = on_list,
        .yajl_end_array = on_close,
    };
    struct parser parser = {.bytes = text,
                            .size = size,
                            .line = 1,
                            .column = 1,
                            .root = root,
                            .problem = "out of memory"};
    parser.handle = yajl_alloc(&callbacks, NULL, &parser);
    if (!parser.handle)
        return kt_fail_memory(error);
    yajl_config(parser.handle, yajl_allow_comments, 1);
    yajl_status status = yajl_parse(parser.handle, text, size);
    /* A last line that is a comment needs its end. */
    if (status == yajl_status_ok)
        status = yajl_parse(parser.handle, (const uint8_t *)"\n", 1);
    if (status == yajl_status_ok)
        status = yajl_complete_parse(parser.handle);
    if (status != yajl_status_ok)
        explain(&parser, status, name, error);
    yajl_free(parser.handle);
    return status == yajl_status_ok;
}

bool kt_node_parse(struct kt_node *root, const char *name, const uint8_t *bytes, size_t size,
                   struct kt_error *error)
{
    *root = (struct kt_node){0};
    if (!check_size(name, size, error))
        return false;
    struct kt_transcoder transcoder = {0};
    bool parsed = kt_transcode(&transcoder, &bytes, &size, error);
    if (parsed)
        parsed = parse_text(root, name, bytes, size, error);
    else
        kt_error_prefix(error, "%s", name);
    kt_transcoder_free(&transcoder);
    return parsed;
}

bool kt_node_read(struct kt_node *root, const char *path, struct kt_error *error)
{
    struct kt_mapping file;
    struct stat status;
    *root = (struct kt_node){0};
    if (stat(path, &status) == 0 && !check_size(path, (uint64_t)status.st_size, error))
        return false;
    if (!kt_file_map(&file, path, error))
        return false;
    bool parsed = kt_node_parse(root, path, file.bytes, file.size, error);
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
    if (!object || object->type != KT_NODE_OBJECT)
        return NULL;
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
