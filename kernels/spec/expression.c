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

enum level {
    OR,
    AND,
    NOT,
    COMPARISON,
    SHIFT,
    SUM,
    PRODUCT
};

/* Longer signs come before their prefixes. */
static const struct operation {
    const char *sign;
    enum level level;
    char code;
} operations[] = {
    {"||", OR, '|'},         {"or", OR, '|'},         {"&&", AND, '&'},
    {"and", AND, '&'},       {"<<", SHIFT, 'L'},      {">>", SHIFT, 'R'},
    {"==", COMPARISON, '='}, {"!=", COMPARISON, '!'}, {"<=", COMPARISON, 'l'},
    {">=", COMPARISON, 'g'}, {"<", COMPARISON, '<'},  {">", COMPARISON, '>'},
    {"+", SUM, '+'},         {"-", SUM, '-'},         {"*", PRODUCT, '*'},
    {"//", PRODUCT, 'f'},    {"/", PRODUCT, '/'},     {"%", PRODUCT, '%'},
};

static bool starts_number(const char *text)
{
    return isdigit((uint8_t)*text) || (*text == '.' && isdigit((uint8_t)text[1]));
}

static struct kt_value read_number(const char *start, const char **end)
{
    struct kt_value value = {.number = strtold(start, (char **)end)};
    value.is_real =
        tolower((uint8_t)start[1]) != 'x' && strspn(start, "0123456789") < (size_t)(*end - start);
    return value;
}

struct kt_value kt_value_of_string(const char *text, size_t length)
{
    const char *digits = text + (*text == '-'), *end = NULL;
    struct kt_value value =
        starts_number(digits) ? read_number(digits, &end) : (struct kt_value){0};
    value.number = digits == text ? value.number : -value.number;
    return end == text + length ? value : (struct kt_value){.text = text, .length = length};
}

static bool require_number(struct parser *parser, const struct kt_value *value)
{
    return !value->text || parser->skipping ||
           kt_fail(parser->error, "'%.*s' is a string, not a number; only == and != take one",
                   (int)KT_MIN(value->length, 40), value->text);
}

static bool is_word_character(char character)
{
    return isalnum((uint8_t)character) || character == '_';
}

static bool comes_next(struct parser *parser, const char *sign)
{
    size_t length = strlen(sign);
    parser->at += strspn(parser->at, " \t\r\n");
    return strncmp(parser->at, sign, length) == 0 &&
           !(is_word_character(*sign) && is_word_character(parser->at[length]));
}

static bool accept(struct parser *parser, const char *sign)
{
    bool comes = comes_next(parser, sign);
    parser->at += comes ? strlen(sign) : 0;
    return comes;
}

static bool fail_expecting(struct parser *parser, const char *what)
{
    return *parser->at ? kt_fail(parser->error, "expected %s at '%.20s'", what, parser->at)
                       : kt_fail(parser->error, "expected %s at the end", what);
}

static bool expect(struct parser *parser, const char *sign)
{
    return accept(parser, sign) || fail_expecting(parser, kt_text_label("'%s'", sign).text);
}

static long double calculate(char code, long double a, long double b, bool is_real)
{
    switch (code) {
    case '|':
        return a != 0 || b != 0;
    case '&':
        return a != 0 && b != 0;
    case '=':
        return a == b;
    case '!':
        return a != b;
    case '<':
        return a < b;
    case '>':
        return a > b;
    case 'l':
        return a <= b;
    case 'g':
        return a >= b;
    case 'L':
        return a * exp2l(b);
    case 'R':
        return floorl(a / exp2l(b));
    case '+':
        return a + b;
    case '-':
        return a - b;
    case '*':
        return a * b;
    case '/':
        return is_real ? a / b : truncl(a / b);
    case 'f':
        return floorl(a / b);
    case 'c':
        return ceill(a / b);
    case 'm':
        return fminl(a, b);
    case 'M':
        return fmaxl(a, b);
    default:
        return fmodl(a, b);
    }
}

static bool apply(struct parser *parser, char code, struct kt_value *left, struct kt_value right)
{
    if ((left->text || right.text) && (code == '=' || code == '!')) {
        bool same = left->text && right.text && left->length == right.length &&
                    memcmp(left->text, right.text, right.length) == 0;
        *left = (struct kt_value){.number = same == (code == '=')};
        return true;
    }
    if (!require_number(parser, left) || !require_number(parser, &right))
        return false;
    left->text = NULL;
    left->is_real = (left->is_real || right.is_real) && strchr("+-*/%mM", code);
    left->number = calculate(code, left->number, right.number, left->is_real);
    if (isfinite(left->number) || parser->skipping)
        return true;
    return kt_fail(parser->error, right.number == 0 ? "it divides by zero" : "it overflows");
}

static bool parse_choice(struct parser *parser, struct kt_value *value);

static bool parse_call(struct parser *parser, const char *name, struct kt_value *value)
{
    size_t function;
    struct kt_value second;
    return kt_spelling_find(name, (const char *[]){"cdiv", "min", "max", NULL}, "function",
                            &function, parser->error) &&
           parse_choice(parser, value) && expect(parser, ",") && parse_choice(parser, &second) &&
           expect(parser, ")") && apply(parser, "cmM"[function], value, second);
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
    if (!kt_spelling_find(name.text, parser->scope->names, "name", &index, parser->error)) {
        struct kt_error unknown = *parser->error;
        return kt_fail(parser->error, "%s%s", unknown.message,
                       parser->scope->is_constant
                           ? ". Only sizes can be used here, and no parameter or SM_COUNT"
                           : "");
    }
    *value = parser->scope->values[index];
    return true;
}

static bool parse_operand(struct parser *parser, struct kt_value *value)
{
    *value = (struct kt_value){0};
    if (accept(parser, "("))
        return parse_choice(parser, value) && expect(parser, ")");
    if (accept(parser, "true"))
        return (value->number = 1) != 0;
    if (accept(parser, "false"))
        return true;
    const char *start = parser->at, *quote = *start == '\'' ? strchr(start + 1, '\'') : NULL;
    if (quote) {
        *value = kt_value_of_string(start + 1, (size_t)(quote - start - 1));
        parser->at = quote + 1;
    } else if (starts_number(start)) {
        *value = read_number(start, &parser->at);
    } else {
        return is_word_character(*start) ? parse_name(parser, value)
                                         : fail_expecting(parser, "a number or a name");
    }
    return true;
}

static bool parse_level(struct parser *parser, enum level least, struct kt_value *value);

static bool parse_unary(struct parser *parser, struct kt_value *value)
{
    bool minus = accept(parser, "-"), word = !minus && accept(parser, "not");
    if (!minus && !word && !accept(parser, "!"))
        return parse_operand(parser, value);
    if (!parse_level(parser, word ? NOT : PRODUCT + 1, value) || !require_number(parser, value))
        return false;
    *value = (struct kt_value){.number = minus ? -value->number : value->number == 0,
                               .is_real = minus && value->is_real};
    return true;
}

static const struct operation *next_operation(struct parser *parser, enum level least)
{
    for (size_t i = 0; i < KT_COUNT(operations); i++)
        if (comes_next(parser, operations[i].sign))
            return operations[i].level >= least ? &operations[i] : NULL;
    return NULL;
}

static bool parse_level(struct parser *parser, enum level least, struct kt_value *value)
{
    if (++parser->depth > MAX_DEPTH)
        return kt_fail(parser->error, "it nests too deeply");
    if (!parse_unary(parser, value))
        return false;
    bool was_skipping = parser->skipping, compared = false;
    for (const struct operation *next; (next = next_operation(parser, least));) {
        /* C and Python read a < b < c differently. */
        if (compared && next->level == COMPARISON)
            return kt_fail(parser->error, "comparisons do not chain; join them with &&");
        compared = next->level == COMPARISON;
        struct kt_value right;
        accept(parser, next->sign);
        parser->skipping |= next->level <= AND && (value->number != 0) == (next->level == OR);
        if (!parse_level(parser, next->level + 1, &right))
            return false;
        parser->skipping = was_skipping;
        if (!apply(parser, next->code, value, right))
            return false;
    }
    parser->depth--;
    return true;
}

static bool parse_choice(struct parser *parser, struct kt_value *value)
{
    if (!parse_level(parser, OR, value))
        return false;
    if (!accept(parser, "?"))
        return true;
    if (!require_number(parser, value))
        return false;
    bool was_skipping = parser->skipping, holds = value->number != 0;
    struct kt_value otherwise;
    parser->depth++;
    parser->skipping = was_skipping || !holds;
    if (!parse_choice(parser, value) || !expect(parser, ":"))
        return false;
    parser->skipping = was_skipping || holds;
    if (!parse_choice(parser, &otherwise))
        return false;
    parser->skipping = was_skipping;
    parser->depth--;
    *value = holds ? *value : otherwise;
    return true;
}

bool kt_expression_evaluate(const char *text, const struct kt_scope *scope, struct kt_value *value,
                            struct kt_error *error)
{
    struct parser parser = {text, scope, error, 0, scope->syntax_only};
    if (strlen(text) > KT_MAX_EXPRESSION_LENGTH)
        return kt_fail(error, "an expression may have up to %s characters",
                       kt_text_count(KT_MAX_EXPRESSION_LENGTH).text);
    return (parse_choice(&parser, value) &&
            (!*parser.at || fail_expecting(&parser, "an operator"))) ||
           kt_fail_in(error, "in \"%.80s\"", text);
}

bool kt_expression_calculate(const char *text, const struct kt_scope *scope, struct kt_value *value,
                             struct kt_error *error)
{
    struct parser parser = {.error = error, .skipping = scope->syntax_only};
    return kt_expression_evaluate(text, scope, value, error) &&
           (require_number(&parser, value) || kt_fail_in(error, "in \"%.80s\"", text));
}
