/* A precedence-climbing parser that calculates as it reads, and builds no tree.
 *
 *     conditional := binary [ "?" conditional ":" conditional ]
 *     binary      := unary { OPERATOR binary }     the right side binds tighter than OPERATOR
 *     unary       := ( "-" | "!" | "not" ) binary | operand
 *     operand     := NUMBER | 'STRING' | true | false | NAME | FUNCTION "(" conditional ","
 *                    conditional ")" | "(" conditional ")"
 *
 * A branch that is not taken, of ?:, && or ||, is still parsed, with `skipping` set. Then only
 * errors of syntax count, so "N && 8 / N" is fine where N is 0. */
#include "kernels/spec/expression.h"

#include "base/array.h"
#include "base/text.h"
#include "kernels/spec/spelling.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

enum {
    MAX_DEPTH = 100
};

struct parser {
    const char *at;
    const struct kt_scope *scope;
    struct kt_error *error;
    int depth;
    bool skipping; /* in a branch that is not taken */
};

/* From the loosest to the tightest. */
enum precedence {
    LOGICAL_OR,
    LOGICAL_AND,
    LOGICAL_NOT, /* Python's "not"; C's "!" is UNARY */
    COMPARISON,
    SHIFT,
    SUM,
    PRODUCT,
    UNARY
};

enum operation {
    OR,
    AND,
    EQUAL,
    NOT_EQUAL,
    LESS,
    GREATER,
    LESS_OR_EQUAL,
    GREATER_OR_EQUAL,
    SHIFT_LEFT,
    SHIFT_RIGHT,
    FLOOR_DIVIDE,
    CEILING_DIVIDE,
    /* The result of those above is an integer. From here on it is real if an operand is. */
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    REMAINDER,
    MINIMUM,
    MAXIMUM
};

/* Longer tokens come before their prefixes. */
static const struct binary_operator {
    const char *token;
    enum precedence precedence;
    enum operation operation;
} operators[] = {
    {"||", LOGICAL_OR, OR},
    {"or", LOGICAL_OR, OR},
    {"&&", LOGICAL_AND, AND},
    {"and", LOGICAL_AND, AND},
    {"<<", SHIFT, SHIFT_LEFT},
    {">>", SHIFT, SHIFT_RIGHT},
    {"==", COMPARISON, EQUAL},
    {"!=", COMPARISON, NOT_EQUAL},
    {"<=", COMPARISON, LESS_OR_EQUAL},
    {">=", COMPARISON, GREATER_OR_EQUAL},
    {"<", COMPARISON, LESS},
    {">", COMPARISON, GREATER},
    {"+", SUM, ADD},
    {"-", SUM, SUBTRACT},
    {"*", PRODUCT, MULTIPLY},
    {"//", PRODUCT, FLOOR_DIVIDE},
    {"/", PRODUCT, DIVIDE},
    {"%", PRODUCT, REMAINDER},
};

static bool starts_number(const char *text)
{
    return isdigit((uint8_t)*text) || (*text == '.' && isdigit((uint8_t)text[1]));
}

static struct kt_value read_number(const char *start, const char **end)
{
    long double number = strtold(start, (char **)end);
    bool is_hexadecimal = tolower((uint8_t)start[1]) == 'x';
    bool is_all_digits = strspn(start, "0123456789") >= (size_t)(*end - start);
    return (struct kt_value){.number = number, .is_real = !is_hexadecimal && !is_all_digits};
}

struct kt_value kt_value_of_string(const char *text, size_t length)
{
    struct kt_value string = {.text = text, .length = length};
    bool is_negative = *text == '-';
    const char *digits = is_negative ? text + 1 : text;
    if (!starts_number(digits))
        return string;
    const char *end;
    struct kt_value value = read_number(digits, &end);
    if (end != text + length)
        return string;
    if (is_negative)
        value.number = -value.number;
    return value;
}

static bool require_number(struct parser *parser, const struct kt_value *value)
{
    if (value->text && !parser->skipping)
        return kt_fail(parser->error, "'%.*s' is a string, not a number; only == and != take one",
                       (int)KT_MIN(value->length, 40), value->text);
    return true;
}

static bool is_word_character(char character)
{
    return isalnum((uint8_t)character) || character == '_';
}

/* Skips blanks. A word such as "or" must be whole. */
static bool comes_next(struct parser *parser, const char *token)
{
    size_t length = strlen(token);
    parser->at += strspn(parser->at, " \t\r\n");
    if (strncmp(parser->at, token, length) != 0)
        return false;
    return !is_word_character(*token) || !is_word_character(parser->at[length]);
}

/* Steps over the token if it comes next. */
static bool accept(struct parser *parser, const char *token)
{
    if (!comes_next(parser, token))
        return false;
    parser->at += strlen(token);
    return true;
}

static bool fail_expecting(struct parser *parser, const char *what)
{
    if (!*parser->at)
        return kt_fail(parser->error, "expected %s at the end", what);
    return kt_fail(parser->error, "expected %s at '%.20s'", what, parser->at);
}

static bool expect(struct parser *parser, const char *token)
{
    if (!accept(parser, token))
        return fail_expecting(parser, kt_text_label("'%s'", token).text);
    return true;
}

static long double calculate(enum operation operation, long double a, long double b, bool is_real)
{
    switch (operation) {
    case OR:
        return a != 0 || b != 0;
    case AND:
        return a != 0 && b != 0;
    case EQUAL:
        return a == b;
    case NOT_EQUAL:
        return a != b;
    case LESS:
        return a < b;
    case GREATER:
        return a > b;
    case LESS_OR_EQUAL:
        return a <= b;
    case GREATER_OR_EQUAL:
        return a >= b;
    case SHIFT_LEFT:
        return a * exp2l(b);
    case SHIFT_RIGHT:
        return floorl(a / exp2l(b));
    case FLOOR_DIVIDE:
        return floorl(a / b);
    case CEILING_DIVIDE:
        return ceill(a / b);
    case ADD:
        return a + b;
    case SUBTRACT:
        return a - b;
    case MULTIPLY:
        return a * b;
    case DIVIDE:
        return is_real ? a / b : truncl(a / b);
    case REMAINDER:
        return fmodl(a, b);
    case MINIMUM:
        return fminl(a, b);
    case MAXIMUM:
        return fmaxl(a, b);
    }
    return NAN;
}

static bool is_same_string(const struct kt_value *a, const struct kt_value *b)
{
    return a->text && b->text && a->length == b->length && memcmp(a->text, b->text, b->length) == 0;
}

/* Leaves the result in `left`. */
static bool apply(struct parser *parser, enum operation operation, struct kt_value *left,
                  struct kt_value right)
{
    bool has_string = left->text || right.text;
    if (has_string && (operation == EQUAL || operation == NOT_EQUAL)) {
        bool same = is_same_string(left, &right);
        *left = (struct kt_value){.number = operation == EQUAL ? same : !same};
        return true;
    }
    if (!require_number(parser, left))
        return false;
    if (!require_number(parser, &right))
        return false;
    left->text = NULL;
    left->is_real = (left->is_real || right.is_real) && operation >= ADD;
    left->number = calculate(operation, left->number, right.number, left->is_real);
    if (isfinite(left->number) || parser->skipping)
        return true;
    return kt_fail(parser->error, right.number == 0 ? "it divides by zero" : "it overflows");
}

static bool parse_conditional(struct parser *parser, struct kt_value *value);
static bool parse_binary(struct parser *parser, enum precedence least, struct kt_value *value);

/* An expression, and the token that must follow it. */
static bool parse_until(struct parser *parser, const char *token, struct kt_value *value)
{
    if (!parse_conditional(parser, value))
        return false;
    return expect(parser, token);
}

/* Starts after the opening parenthesis. */
static bool parse_call(struct parser *parser, const char *name, struct kt_value *value)
{
    static const char *const names[] = {"cdiv", "min", "max", NULL};
    static const enum operation operations[] = {CEILING_DIVIDE, MINIMUM, MAXIMUM};
    size_t function;
    struct kt_value second;
    if (!kt_spelling_find(name, names, "function", &function, parser->error))
        return false;
    if (!parse_until(parser, ",", value))
        return false;
    if (!parse_until(parser, ")", &second))
        return false;
    return apply(parser, operations[function], value, second);
}

static bool parse_name(struct parser *parser, struct kt_value *value)
{
    const char *start = parser->at;
    while (is_word_character(*parser->at))
        parser->at++;
    struct kt_label name = {""};
    memcpy(name.text, start, KT_MIN((size_t)(parser->at - start), sizeof name.text - 1));
    if (accept(parser, "("))
        return parse_call(parser, name.text, value);

    size_t index;
    struct kt_error unknown;
    if (!kt_spelling_find(name.text, parser->scope->names, "name", &index, &unknown)) {
        const char *hint = "";
        if (parser->scope->is_constant)
            hint = ". Only sizes can be used here, and no parameter or SM_COUNT";
        return kt_fail(parser->error, "%s%s", unknown.message, hint);
    }
    *value = parser->scope->values[index];
    return true;
}

static bool parse_operand(struct parser *parser, struct kt_value *value)
{
    *value = (struct kt_value){0};
    if (accept(parser, "("))
        return parse_until(parser, ")", value);
    if (accept(parser, "true")) {
        value->number = 1;
        return true;
    }
    if (accept(parser, "false"))
        return true;

    const char *start = parser->at;
    const char *closing_quote = *start == '\'' ? strchr(start + 1, '\'') : NULL;
    if (closing_quote) {
        *value = kt_value_of_string(start + 1, (size_t)(closing_quote - start - 1));
        parser->at = closing_quote + 1;
        return true;
    }
    if (starts_number(start)) {
        *value = read_number(start, &parser->at);
        return true;
    }
    if (is_word_character(*start))
        return parse_name(parser, value);
    return fail_expecting(parser, "a number or a name");
}

static bool parse_number(struct parser *parser, enum precedence least, struct kt_value *value)
{
    if (!parse_binary(parser, least, value))
        return false;
    return require_number(parser, value);
}

static bool parse_not(struct parser *parser, enum precedence least, struct kt_value *value)
{
    if (!parse_number(parser, least, value))
        return false;
    *value = (struct kt_value){.number = value->number == 0};
    return true;
}

static bool parse_unary(struct parser *parser, struct kt_value *value)
{
    if (accept(parser, "-")) {
        if (!parse_number(parser, UNARY, value))
            return false;
        *value = (struct kt_value){.number = -value->number, .is_real = value->is_real};
        return true;
    }
    if (accept(parser, "not"))
        return parse_not(parser, LOGICAL_NOT, value);
    if (accept(parser, "!"))
        return parse_not(parser, UNARY, value);
    return parse_operand(parser, value);
}

/* Steps over the next operator, unless it binds more loosely than `least`. Else returns NULL. */
static const struct binary_operator *accept_operator(struct parser *parser, enum precedence least)
{
    for (size_t i = 0; i < KT_COUNT(operators); i++) {
        if (!comes_next(parser, operators[i].token))
            continue;
        if (operators[i].precedence < least)
            return NULL;
        parser->at += strlen(operators[i].token);
        return &operators[i];
    }
    return NULL;
}

/* Whether the left side alone settles the result. */
static bool short_circuits(enum operation operation, const struct kt_value *left)
{
    return (operation == OR && left->number != 0) || (operation == AND && left->number == 0);
}

/* Reads as far as the operators bind at least as tightly as `least`. */
static bool parse_binary(struct parser *parser, enum precedence least, struct kt_value *value)
{
    if (++parser->depth > MAX_DEPTH)
        return kt_fail(parser->error, "it nests too deeply");
    if (!parse_unary(parser, value))
        return false;

    bool was_skipping = parser->skipping;
    bool after_comparison = false;
    const struct binary_operator *next;
    while ((next = accept_operator(parser, least))) {
        /* C and Python read a < b < c differently. */
        if (after_comparison && next->precedence == COMPARISON)
            return kt_fail(parser->error, "comparisons do not chain; join them with &&");
        after_comparison = next->precedence == COMPARISON;

        struct kt_value right;
        parser->skipping = was_skipping || short_circuits(next->operation, value);
        if (!parse_binary(parser, next->precedence + 1, &right))
            return false;
        parser->skipping = was_skipping;
        if (!apply(parser, next->operation, value, right))
            return false;
    }
    parser->depth--;
    return true;
}

static bool parse_conditional(struct parser *parser, struct kt_value *value)
{
    if (!parse_binary(parser, LOGICAL_OR, value))
        return false;
    if (!accept(parser, "?"))
        return true;
    if (!require_number(parser, value))
        return false;

    bool was_skipping = parser->skipping;
    bool holds = value->number != 0;
    struct kt_value otherwise;
    parser->depth++;
    parser->skipping = was_skipping || !holds;
    if (!parse_until(parser, ":", value))
        return false;
    parser->skipping = was_skipping || holds;
    if (!parse_conditional(parser, &otherwise))
        return false;
    parser->skipping = was_skipping;
    parser->depth--;
    if (!holds)
        *value = otherwise;
    return true;
}

static bool parse_whole(struct parser *parser, struct kt_value *value)
{
    if (!parse_conditional(parser, value))
        return false;
    if (*parser->at)
        return fail_expecting(parser, "an operator");
    return true;
}

bool kt_expression_evaluate(const char *text, const struct kt_scope *scope, struct kt_value *value,
                            struct kt_error *error)
{
    if (strlen(text) > KT_MAX_EXPRESSION_LENGTH)
        return kt_fail(error, "an expression may have up to %s characters",
                       kt_text_count(KT_MAX_EXPRESSION_LENGTH).text);
    struct parser parser = {
        .at = text, .scope = scope, .error = error, .skipping = scope->syntax_only};
    if (!parse_whole(&parser, value))
        return kt_fail_in(error, "in \"%.80s\"", text);
    return true;
}

bool kt_expression_calculate(const char *text, const struct kt_scope *scope, struct kt_value *value,
                             struct kt_error *error)
{
    if (!kt_expression_evaluate(text, scope, value, error))
        return false;
    struct parser parser = {.error = error, .skipping = scope->syntax_only};
    if (!require_number(&parser, value))
        return kt_fail_in(error, "in \"%.80s\"", text);
    return true;
}
