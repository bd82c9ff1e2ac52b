/* Writes JSON with yajl's generator, which sees to commas, quotes and nesting.
 *
 *     struct kt_json_writer json;
 *     kt_json_begin(&json, stdout, KT_JSON_SPACED);
 *     kt_json_open_object(&json, NULL);
 *     kt_json_put_string(&json, "kernel", name);
 *     kt_json_close_object(&json);
 *     return kt_json_end(&json, error);
 *
 * Every value takes its key, which is NULL in an array and at the top. A writer remembers a
 * failure, so the caller checks once, at the end. */
#pragma once

#include "base/buffer.h"

#include <stdio.h>

enum kt_json_spacing {
    KT_JSON_COMPACT, /* {"a":1,"b":2} */
    KT_JSON_SPACED   /* {"a": 1, "b": 2} */
};

/* Its members are private. It must not move between kt_json_begin and kt_json_end. */
struct kt_json_writer {
    FILE *out;
    struct yajl_gen_t *generator;
    enum kt_json_spacing spacing;
    int line_indent; /* of the line break that is owed, or -1 */
    bool at_token_start, in_unsafe_string;
    const char *failure;
    struct kt_buffer repaired;
    size_t held_size;
    char held[4096];
};

/* Starts one document. Nothing else may write to `out` until kt_json_end. */
void kt_json_begin(struct kt_json_writer *json, FILE *out, enum kt_json_spacing spacing);
/* Hands the rest to the stream, without a newline, and frees the writer. Fails if memory ran out
 * or a value was out of place. Errors of the stream are left to its owner. */
bool kt_json_end(struct kt_json_writer *json, struct kt_error *error);
/* The same, with a newline after the document. */
bool kt_json_end_line(struct kt_json_writer *json, struct kt_error *error);

void kt_json_open_object(struct kt_json_writer *json, const char *key);
void kt_json_close_object(struct kt_json_writer *json);
void kt_json_open_array(struct kt_json_writer *json, const char *key);
void kt_json_close_array(struct kt_json_writer *json);

/* NULL is written as null, and invalid UTF-8 as U+FFFD. The result is safe inside an HTML script
 * element and on a terminal. */
void kt_json_put_string(struct kt_json_writer *json, const char *key, const char *text);
void kt_json_put_integer(struct kt_json_writer *json, const char *key, int64_t number);
void kt_json_put_unsigned(struct kt_json_writer *json, const char *key, uint64_t number);
/* With at most `digits` significant digits. NaN and the infinities are written as null. */
void kt_json_put_real(struct kt_json_writer *json, const char *key, double number, int digits);
/* A number that the caller has spelt, such as "1.250". The spelling is not checked. */
void kt_json_put_number(struct kt_json_writer *json, const char *key, const char *spelling);
/* A value that another writer has written, as it stands. */
void kt_json_put_document(struct kt_json_writer *json, const char *key, const char *document);
void kt_json_put_boolean(struct kt_json_writer *json, const char *key, bool truth);
void kt_json_put_null(struct kt_json_writer *json, const char *key);

/* Puts the next member, item or closing bracket on a new line, after `indent` spaces. */
void kt_json_break_line(struct kt_json_writer *json, int indent);

/* Writes a document that is one string. */
void kt_text_write_json(FILE *out, const char *text);
