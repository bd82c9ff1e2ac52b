#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <utf8proc.h>
#include <wchar.h>

char *kt_text_format(const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return length < 0 ? NULL : text;
}

struct kt_label kt_text_label(const char *format, ...)
{
    struct kt_label label;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(label.text, sizeof label.text, format, arguments);
    va_end(arguments);
    return label;
}

bool kt_text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool kt_text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text);
    size_t suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

uint32_t kt_text_next(const char **text)
{
    /* With the NUL in reach, a character that the end of the string cuts is invalid. */
    size_t reach = strnlen(*text, 3) + 1;
    utf8proc_int32_t character;
    utf8proc_ssize_t size =
        utf8proc_iterate((const utf8proc_uint8_t *)*text, (utf8proc_ssize_t)reach, &character);
    if (size < 0) {
        *text += 1;
        return KT_REPLACEMENT_CHARACTER;
    }
    *text += size;
    return (uint32_t)character;
}

uint32_t kt_text_next_printable(const char **text)
{
    uint32_t character = kt_text_next(text);
    bool control = character < 0x20 || (character >= 0x7f && character < 0xa0);
    bool reorders = (character >= 0x2028 && character <= 0x202e) ||
                    (character >= 0x2066 && character <= 0x2069);
    return control || reorders ? KT_REPLACEMENT_CHARACTER : character;
}

struct kt_label kt_text_encode(uint32_t character)
{
    struct kt_label label = {0};
    utf8proc_encode_char((utf8proc_int32_t)character, (utf8proc_uint8_t *)label.text);
    return label;
}

int kt_text_character_width(uint32_t character)
{
    int width = character < 0x80 ? 1 : wcwidth((wchar_t)character);
    return width < 0 ? 1 : width;
}

int kt_text_width(const char *text)
{
    int width = 0;
    while (*text)
        width += kt_text_character_width(kt_text_next_printable(&text));
    return width;
}

void kt_text_write(FILE *out, const char *text)
{
    while (*text)
        fputs(kt_text_encode(kt_text_next_printable(&text)).text, out);
}

struct kt_label kt_text_count(uint64_t count)
{
    if (count < 1000)
        return kt_text_label("%" PRIu64, count);
    return kt_text_label("%s,%03" PRIu64, kt_text_count(count / 1000).text, count % 1000);
}

struct kt_label kt_text_duration(double ns)
{
    static const char *const units[] = {"ns", "us", "ms", "s"};
    double amount = ns;
    int unit = 0;
    while (fabs(amount) >= 999.5 && unit < 3) {
        amount /= 1000;
        unit++;
    }
    /* Three significant digits, but no fraction of a nanosecond. */
    int decimals = 2;
    if (unit == 0 || fabs(amount) >= 99.95)
        decimals = 0;
    else if (fabs(amount) >= 9.995)
        decimals = 1;
    return kt_text_label("%.*f %s", decimals, amount, units[unit]);
}

struct kt_label kt_text_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    double amount = (double)bytes;
    int unit = 0;
    while (amount >= 1024 && unit < 3) {
        amount /= 1024;
        unit++;
    }
    int decimals = unit == 0 ? 0 : 1;
    return kt_text_label("%.*f %s", decimals, amount, units[unit]);
}

const char *kt_text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
