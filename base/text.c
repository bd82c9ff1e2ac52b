#include "base/text.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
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

bool kt_text_ends_with(const char *text, const char *suffix)
{
    size_t length = strlen(text), suffix_length = strlen(suffix);
    return length >= suffix_length && strcmp(text + length - suffix_length, suffix) == 0;
}

bool kt_text_refuse_utf16(const char *name, const uint8_t *bytes, size_t size,
                          struct kt_error *error)
{
    return size < 2 || (bytes[0] && bytes[1] && bytes[0] < 0xfe) ||
           kt_fail(error, "%s is not UTF-8 text; if it is UTF-16, save it as UTF-8", name);
}

uint32_t kt_text_next(const char **text)
{
    static const uint32_t smallest[] = {0, 0x80, 0x800, 0x10000};
    const uint8_t *bytes = (const uint8_t *)(*text)++;
    if (bytes[0] < 0x80)
        return bytes[0];
    int trailing = bytes[0] >= 0xf0 ? 3 : bytes[0] >= 0xe0 ? 2 : 1;
    if (bytes[0] < 0xc0 || bytes[0] > 0xf4)
        return KT_REPLACEMENT_CHARACTER;
    uint32_t character = bytes[0] & (0x3fU >> trailing);
    for (int i = 1; i <= trailing; i++) {
        if ((bytes[i] & 0xc0) != 0x80)
            return KT_REPLACEMENT_CHARACTER;
        character = character << 6 | (bytes[i] & 0x3f);
    }
    bool surrogate = character >= 0xd800 && character <= 0xdfff;
    if (character < smallest[trailing] || character > 0x10ffff || surrogate)
        return KT_REPLACEMENT_CHARACTER;
    *text += trailing;
    return character;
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
    static const uint8_t lead[] = {0, 0xc0, 0xe0, 0xf0};
    struct kt_label label = {0};
    int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
    for (int i = trailing; i > 0; i--, character >>= 6)
        label.text[i] = (char)(0x80 | (character & 0x3f));
    label.text[0] = (char)(lead[trailing] | character);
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

void kt_text_write_json(FILE *out, const char *text)
{
    fputc('"', out);
    while (*text) {
        uint32_t character = kt_text_next(&text);
        if (character == '"' || character == '\\')
            fprintf(out, "\\%c", (int)character);
        else if (character < 0x20 || character == '<' || (character >= 0x7f && character < 0xa0))
            fprintf(out, "\\u%04x", character);
        else
            fputs(kt_text_encode(character).text, out);
    }
    fputc('"', out);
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
    int unit = 0;
    for (; fabs(ns) >= 999.5 && unit < 3; unit++)
        ns /= 1000;
    int decimals = !unit || fabs(ns) >= 99.95 ? 0 : fabs(ns) >= 9.995 ? 1 : 2;
    return kt_text_label("%.*f %s", decimals, ns, units[unit]);
}

struct kt_label kt_text_bytes(uint64_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    double size = (double)bytes;
    int unit = 0;
    for (; size >= 1024 && unit < 3; unit++)
        size /= 1024;
    return kt_text_label("%.*f %s", unit > 0, size, units[unit]);
}

const char *kt_text_plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}
