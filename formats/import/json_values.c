#include "formats/import/json.h"

#include "base/array.h"
#include "base/text.h"

#include <inttypes.h>
#include <string.h>

/* 10^30: digits past this are dropped, and numbers past it refused. */
#define MAX_BILLIONTHS ((kt_billionths)KT_BILLION * KT_BILLION * KT_BILLION * 1000)

static bool is_digit(const char *at, const char *end)
{
    return at < end && *at >= '0' && *at <= '9';
}

static bool skip(const char **at, const char *end, char character)
{
    bool found = *at < end && **at == character;
    *at += found;
    return found;
}

static int read_exponent(const char **at, const char *end)
{
    int exponent = 0, sign = skip(at, end, '-') ? -1 : 1;
    for (skip(at, end, '+'); is_digit(*at, end); ++*at)
        exponent = KT_MIN(exponent * 10 + (**at - '0'), 1000);
    return sign * exponent;
}

static bool parse_decimal(const char *at, const char *end, kt_billionths *number)
{
    bool negative = skip(&at, end, '-'), in_fraction = false;
    kt_billionths digits = 0;
    int exponent = 9;
    if (!is_digit(at, end))
        return false;
    for (; is_digit(at, end) || (!in_fraction && at < end && *at == '.'); at++) {
        if (*at == '.') {
            in_fraction = true;
        } else if (digits < MAX_BILLIONTHS) {
            digits = digits * 10 + (*at - '0');
            exponent -= in_fraction;
        } else {
            exponent += !in_fraction;
        }
    }
    if (skip(&at, end, 'e') || skip(&at, end, 'E'))
        exponent += read_exponent(&at, end);
    for (; exponent < 0 && digits; exponent++)
        digits /= 10;
    for (; exponent > 0 && digits < MAX_BILLIONTHS; exponent--)
        digits *= 10;
    *number = negative ? -digits : digits;
    return at == end && digits < MAX_BILLIONTHS;
}

static int shown_size(const struct kt_json_value *value)
{
    return (int)KT_MIN(value->size, 40);
}

bool kt_json_decimal(const struct kt_json_value *value, kt_billionths *number,
                     struct kt_error *error)
{
    return parse_decimal(value->text, value->text + value->size, number) ||
           kt_fail(error, "'%.*s' is no number, or too large", shown_size(value), value->text);
}

/* The quick way, for nearly every number of a large file. */
static bool parse_digits(const struct kt_json_value *value, uint64_t *number)
{
    if (!value->size || value->size > 19)
        return false;
    uint64_t sum = 0;
    for (size_t i = 0; i < value->size; i++) {
        unsigned digit = (unsigned)(value->text[i] - '0');
        if (digit > 9)
            return false;
        sum = sum * 10 + digit;
    }
    *number = sum;
    return true;
}

bool kt_json_integer(const struct kt_json_value *value, int64_t least, int64_t most,
                     int64_t *number, struct kt_error *error)
{
    uint64_t digits = 0;
    bool valid = parse_digits(value, &digits);
    kt_billionths whole = digits;
    if (!valid) {
        valid = parse_decimal(value->text, value->text + value->size, &whole) &&
                whole % KT_BILLION == 0;
        whole /= KT_BILLION;
    }
    if (!valid || whole < least || whole > most)
        return kt_fail(error, "'%.*s' is not a whole number from %" PRId64 " to %" PRId64,
                       shown_size(value), value->text, least, most);
    *number = (int64_t)whole;
    return true;
}

bool kt_json_index(const struct kt_json_value *value, uint32_t *index, struct kt_error *error)
{
    int64_t number;
    if (!kt_json_integer(value, 0, UINT32_MAX - 1, &number, error))
        return false;
    *index = (uint32_t)number;
    return true;
}

bool kt_json_text(const struct kt_json_value *value, struct kt_buffer *text, struct kt_error *error)
{
    text->size = 0;
    for (size_t done = 0; done < value->size; done++) {
        size_t size = strnlen(value->text + done, value->size - done);
        kt_buffer_append(text, value->text + done, size);
        if ((done += size) < value->size)
            kt_buffer_printf(text, "%s", kt_text_encode(KT_REPLACEMENT_CHARACTER).text);
    }
    return !text->failed || kt_fail_memory(error);
}
