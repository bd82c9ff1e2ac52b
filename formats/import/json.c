#include "formats/import/json.h"

#include "base/array.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>
#include <yajl/yajl_parse.h>

enum {
    MAX_FRAMES = 16, /* deeper than any table of rules */
    MAX_SKIPPED_DEPTH = 1000,
    /* yajl reads an unfinished token again for every piece. */
    MAX_TOKEN_SIZE = 8 << 20,
    SKIP = KT_JSON_ROOT
};

/* An object or array that is open. */
struct frame {
    unsigned rule;
    unsigned child; /* the rule for its next value */
    size_t count;   /* of values begun */
    bool is_array;
};

struct family {
    uint8_t first_child, next_sibling; /* of those with keys, in a ring */
    uint8_t keyless_child;
    size_t key_size;
};

struct walk {
    const struct kt_json_reader *readers, *reader;
    size_t reader_count;
    struct family families[KT_JSON_MAX_RULES];
    struct frame frames[MAX_FRAMES];
    size_t depth, skipped_depth;
    bool advanced, finished;
    uint64_t offset, line; /* of the piece in hand */
    struct kt_error *error;
};

static void choose(struct walk *walk, const struct kt_json_reader *reader)
{
    walk->reader = reader;
    for (unsigned rule = 1; rule < reader->rule_count; rule++) {
        struct family *own = &walk->families[rule];
        struct family *parent = &walk->families[reader->rules[rule].parent];
        if (!reader->rules[rule].key) {
            parent->keyless_child = (uint8_t)rule;
            continue;
        }
        own->key_size = strlen(reader->rules[rule].key);
        if (!parent->first_child)
            parent->first_child = own->next_sibling = (uint8_t)rule;
        unsigned last = parent->first_child;
        while (walk->families[last].next_sibling != parent->first_child)
            last = walk->families[last].next_sibling;
        own->next_sibling = parent->first_child;
        walk->families[last].next_sibling = (uint8_t)rule;
    }
}

/* `key` is NULL for an array at the top. */
static void look_for_reader(struct walk *walk, const char *key, size_t size)
{
    for (size_t i = 0; !walk->reader && i < walk->reader_count; i++) {
        const struct kt_json_reader *reader = &walk->readers[i];
        for (size_t rule = 1; !walk->reader && rule < reader->rule_count; rule++) {
            const char *wanted = reader->rules[rule].key;
            if (reader->rules[rule].parent == KT_JSON_ROOT &&
                (key && wanted ? strlen(wanted) == size && memcmp(wanted, key, size) == 0
                               : key == wanted))
                choose(walk, reader);
        }
    }
}

/* Keys mostly come in the order of the table, so the search begins after the last one found. */
static int on_key(void *self, const unsigned char *key, size_t size)
{
    struct walk *walk = self;
    walk->advanced = true;
    if (walk->skipped_depth)
        return true;
    if (!walk->reader)
        look_for_reader(walk, (const char *)key, size);
    struct frame *frame = &walk->frames[walk->depth - 1];
    const struct family *families = walk->families;
    unsigned first = families[frame->child].next_sibling;
    first = frame->child && first ? first : families[frame->rule].first_child;
    for (unsigned rule = first; rule;) {
        if (families[rule].key_size == size &&
            memcmp(walk->reader->rules[rule].key, key, size) == 0) {
            frame->child = rule;
            return true;
        }
        rule = families[rule].next_sibling == first ? 0 : families[rule].next_sibling;
    }
    frame->child = frame->rule == KT_JSON_ROOT ? SKIP : families[frame->rule].keyless_child;
    return true;
}

static const char *type_name(unsigned types)
{
    return types & KT_JSON_OBJECT   ? "an object"
           : types & KT_JSON_ARRAY  ? "an array"
           : types & KT_JSON_NUMBER ? "a number"
           : types & KT_JSON_STRING ? "a string"
                                    : "true or false";
}

/* Hands a value to the reader if it wants it, and leaves the rule in *rule. */
static bool offer(struct walk *walk, struct kt_json_value *value, unsigned *rule)
{
    walk->advanced = true;
    *rule = SKIP;
    if (walk->skipped_depth || !walk->depth)
        return true;
    struct frame *frame = &walk->frames[walk->depth - 1];
    value->index = frame->count++;
    if (frame->child == SKIP || !value->type)
        return true;
    const struct kt_json_rule *wanted = &walk->reader->rules[frame->child];
    if (!(wanted->types & value->type))
        return wanted->types & KT_JSON_OR_SKIP ||
               kt_fail(walk->error, "found %s where %s belongs", type_name(value->type),
                       type_name(wanted->types));
    *rule = wanted->same_as ? wanted->same_as : frame->child;
    return walk->reader->begin(walk->reader->self, *rule, value, walk->error);
}

static int on_scalar(struct walk *walk, enum kt_json_type type, const void *text, size_t size)
{
    unsigned rule;
    return offer(walk, &(struct kt_json_value){type, text, size, 0}, &rule);
}

static int on_null(void *self)
{
    return on_scalar(self, 0, "", 0);
}

static int on_boolean(void *self, int truth)
{
    return on_scalar(self, KT_JSON_BOOLEAN, truth ? "1" : "0", 1);
}

static int on_number(void *self, const char *text, size_t size)
{
    return on_scalar(self, KT_JSON_NUMBER, text, size);
}

static int on_string(void *self, const unsigned char *text, size_t size)
{
    return on_scalar(self, KT_JSON_STRING, text, size);
}

static int open_container(struct walk *walk, enum kt_json_type type)
{
    unsigned rule;
    bool is_array = type == KT_JSON_ARRAY;
    if (!offer(walk, &(struct kt_json_value){type, "", 0, 0}, &rule))
        return false;
    if ((walk->depth && rule == SKIP) || walk->depth == MAX_FRAMES)
        return ++walk->skipped_depth <= MAX_SKIPPED_DEPTH ||
               kt_fail(walk->error, "it nests deeper than %d levels", MAX_SKIPPED_DEPTH);
    if (!walk->depth && is_array)
        look_for_reader(walk, NULL, 0);
    walk->frames[walk->depth++] =
        (struct frame){rule, is_array ? walk->families[rule].keyless_child : SKIP, 0, is_array};
    return true;
}

static int on_object(void *self)
{
    return open_container(self, KT_JSON_OBJECT);
}

static int on_array(void *self)
{
    return open_container(self, KT_JSON_ARRAY);
}

static int on_end(void *self)
{
    struct walk *walk = self;
    walk->advanced = true;
    if (walk->skipped_depth) {
        walk->skipped_depth--;
        return true;
    }
    unsigned rule = walk->frames[--walk->depth].rule;
    walk->finished = !walk->depth;
    return walk->finished || walk->reader->end(walk->reader->self, rule, walk->error);
}

static uint64_t count_lines(const uint8_t *at, size_t size)
{
    uint64_t lines = 0;
    for (const uint8_t *end = at + size; (at = memchr(at, '\n', (size_t)(end - at))); at++)
        lines++;
    return lines;
}

/* Puts "line 1, byte 310, launches[0].ranges[2].endTs" before the message. */
static bool fail_here(const struct walk *walk, const struct kt_input *input, size_t consumed)
{
    struct kt_buffer path = {0};
    for (size_t i = 0; i < walk->depth; i++) {
        const struct frame *frame = &walk->frames[i];
        const char *key = frame->child ? walk->reader->rules[frame->child].key : NULL;
        const char *separator = !path.size ? ", " : key ? "." : "";
        if (key)
            kt_buffer_printf(&path, "%s%s", separator, key);
        else if (frame->count && frame->child)
            kt_buffer_printf(&path, "%s[%zu]", separator, frame->count - 1);
    }
    kt_error_prefix(walk->error, "line %" PRIu64 ", %sbyte %" PRIu64 "%s",
                    walk->line + count_lines(input->bytes, consumed),
                    input->is_gzip ? "unpacked " : "", walk->offset + consumed,
                    kt_buffer_text(&path));
    kt_buffer_free(&path);
    return false;
}

static bool between_top_items(const struct walk *walk)
{
    return walk->depth == 1 && walk->frames[0].is_array && walk->frames[0].count &&
           !walk->skipped_depth;
}

/* Writers that leave the array unclosed end on a comma, and people then add the bracket. */
static bool ends_after_comma(const struct walk *walk, const struct kt_input *input, size_t consumed)
{
    size_t size = input->size;
    while (size && input->bytes[size - 1] <= ' ')
        size--;
    return between_top_items(walk) && size && consumed == size && input->bytes[size - 1] == ']';
}

static bool parse_piece(struct walk *walk, yajl_handle parser, const struct kt_input *input)
{
    yajl_status status = yajl_parse(parser, input->bytes, input->size);
    size_t consumed = KT_MIN(yajl_get_bytes_consumed(parser), input->size);
    if (status == yajl_status_ok ||
        (status == yajl_status_error && ends_after_comma(walk, input, consumed)))
        return true;
    if (status == yajl_status_error) {
        char *cause = (char *)yajl_get_error(parser, false, NULL, 0);
        kt_error_set(walk->error, "it is not valid JSON (%.*s)",
                     cause ? (int)strcspn(cause, ".\n") : 0, cause ? cause : "");
        yajl_free_error(parser, (unsigned char *)cause);
    }
    return fail_here(walk, input, consumed);
}

static bool parse_all(struct walk *walk, yajl_handle parser, struct kt_input *input)
{
    for (size_t stalled = 0; input->size;) {
        walk->advanced = false;
        if (!parse_piece(walk, parser, input))
            return false;
        stalled = walk->advanced ? 0 : stalled + input->size;
        if (stalled > MAX_TOKEN_SIZE) {
            kt_error_set(walk->error, "one value is longer than the limit of %s",
                         kt_text_bytes(MAX_TOKEN_SIZE).text);
            return fail_here(walk, input, input->size);
        }
        walk->offset += input->size;
        walk->line += count_lines(input->bytes, input->size);
        if (!kt_input_next(input, walk->error))
            return false;
    }
    if (walk->finished || between_top_items(walk))
        return true;
    kt_error_set(walk->error,
                 "the file is cut short here; copy it again, or let its writer finish");
    return fail_here(walk, input, 0);
}

bool kt_json_read(struct kt_input *input, const struct kt_json_reader *readers, size_t reader_count,
                  const struct kt_json_reader **chosen, struct kt_error *error)
{
    static const yajl_callbacks callbacks = {
        .yajl_null = on_null,
        .yajl_boolean = on_boolean,
        .yajl_number = on_number,
        .yajl_string = on_string,
        .yajl_start_map = on_object,
        .yajl_map_key = on_key,
        .yajl_end_map = on_end,
        .yajl_start_array = on_array,
        .yajl_end_array = on_end,
    };
    struct walk walk = {
        .readers = readers, .reader_count = reader_count, .line = 1, .error = error};
    yajl_handle parser = yajl_alloc(&callbacks, NULL, &walk);
    *chosen = NULL;
    if (!parser)
        return kt_fail_memory(error);
    yajl_config(parser, yajl_dont_validate_strings, 1);
    yajl_config(parser, yajl_allow_comments, 1);
    bool parsed = parse_all(&walk, parser, input);
    yajl_free(parser);
    *chosen = walk.reader;
    return parsed;
}
