/* Users' text, made safe to show, and numbers, made short. All text is UTF-8. */
#pragma once

#include "base/error.h"

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#define KT_REPLACEMENT_CHARACTER 0xfffdU

/* A short string returned by value, for use within one expression: kt_text_count(n).text */
struct kt_label {
    char text[64];
};

/* As sprintf. Returns a string to free, or NULL when memory runs out. */
char *kt_text_format(const char *format, ...) KT_PRINTF(1);
/* As sprintf. What does not fit a label is cut off. */
struct kt_label kt_text_label(const char *format, ...) KT_PRINTF(1);
bool kt_text_starts_with(const char *text, const char *prefix);
bool kt_text_ends_with(const char *text, const char *suffix);

/* Decodes one character and advances. An invalid byte reads as the replacement character. */
uint32_t kt_text_next(const char **text);
/* As kt_text_next, with characters that could steer a terminal replaced too. */
uint32_t kt_text_next_printable(const char **text);
/* One character as a string. */
struct kt_label kt_text_encode(uint32_t character);
/* The terminal columns that a character fills in this locale; 1 if the locale does not know. */
int kt_text_character_width(uint32_t character);
/* The terminal columns that kt_text_write fills. */
int kt_text_width(const char *text);
/* Writes the characters that kt_text_next_printable gives. */
void kt_text_write(FILE *out, const char *text);

struct kt_label kt_text_count(uint64_t count); /* 1,234,567 */
struct kt_label kt_text_duration(double ns);   /* 12.3 us */
struct kt_label kt_text_bytes(uint64_t bytes); /* 1.5 MiB */
/* "s" unless the count is one. */
const char *kt_text_plural(uint64_t count);
