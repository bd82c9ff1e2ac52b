#include "tests/support/answers.h"

/* Returns the field's start, and its length in *length; NULL if the line is shorter. */
static const char *field_of(const char *line, size_t index, int *length)
{
    for (; index; index--) {
        line += strcspn(line, "\t\n");
        if (*line++ != '\t')
            return NULL;
    }
    *length = (int)strcspn(line, "\t\n");
    return line;
}

static size_t find_column(const char *header, const char *name, size_t name_length)
{
    int length;
    const char *field;
    for (size_t index = 0; (field = field_of(header, index, &length)); index++)
        if ((size_t)length == name_length && strncmp(field, name, name_length) == 0)
            return index;
    fail_test("no column %.*s in: %s", (int)name_length, name, header);
}

const char *columns_of(const char *arguments, const char *columns)
{
    const char *table = run_ok("$KTRACE %s --format tsv", arguments).out;
    struct kt_buffer chosen = {0};
    for (const char *line = strchr(table, '\n'); line && *++line; line = strchr(line, '\n')) {
        for (const char *name = columns; *name;) {
            size_t name_length = strcspn(name, " ");
            int length = 0;
            const char *field = field_of(line, find_column(table, name, name_length), &length);
            assert_non_null(field);
            name += name_length + (name[name_length] == ' ');
            kt_buffer_printf(&chosen, "%.*s%c", length, field, *name ? ' ' : '\n');
        }
    }
    const char *text = text_of("%s", kt_buffer_text(&chosen));
    kt_buffer_free(&chosen);
    return text;
}
