#include "base/table.h"

#include "base/json_writer.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

static void add_cell(struct kt_table *table, struct kt_table_cell cell)
{
    if (!kt_array_push(&table->cells, cell))
        table->texts.failed = true;
}

void kt_table_add_text(struct kt_table *table, const char *text)
{
    struct kt_table_cell cell = {.type = KT_CELL_UNKNOWN, .text_offset = table->texts.size};
    if (text)
        kt_buffer_append(&table->texts, text, strlen(text) + 1);
    if (text && !table->texts.failed)
        cell.type = KT_CELL_TEXT;
    add_cell(table, cell);
}

void kt_table_add_count(struct kt_table *table, int64_t count)
{
    enum kt_cell_type type = count < 0 ? KT_CELL_UNKNOWN : KT_CELL_INTEGER;
    add_cell(table, (struct kt_table_cell){.type = type, .integer = count});
}

void kt_table_add_real(struct kt_table *table, double real, int decimals)
{
    enum kt_cell_type type = isfinite(real) ? KT_CELL_REAL : KT_CELL_UNKNOWN;
    add_cell(table, (struct kt_table_cell){.type = type, .decimals = decimals, .real = real});
}

bool kt_table_check(const struct kt_table *table, struct kt_error *error)
{
    return kt_buffer_check(&table->texts, error);
}

void kt_table_free(struct kt_table *table)
{
    kt_array_free(&table->cells);
    kt_buffer_free(&table->texts);
}

size_t kt_table_rows(const struct kt_table *table)
{
    return table->column_count ? table->cells.count / table->column_count : 0;
}

const struct kt_table_cell *kt_table_cell(const struct kt_table *table, size_t row, size_t column)
{
    return &table->cells.items[row * table->column_count + column];
}

const char *kt_table_show(const struct kt_table *table, size_t row, size_t column,
                          struct kt_label *scratch)
{
    const struct kt_table_cell *cell = kt_table_cell(table, row, column);
    if (cell->type == KT_CELL_UNKNOWN)
        return "-";
    if (cell->type == KT_CELL_TEXT)
        return (const char *)table->texts.bytes + cell->text_offset;
    if (cell->type == KT_CELL_INTEGER)
        *scratch = kt_text_count((uint64_t)cell->integer);
    else
        *scratch = kt_text_label("%.*f", cell->decimals, cell->real);
    return scratch->text;
}

int kt_table_column_width(const struct kt_table *table, size_t column)
{
    int widest = kt_text_width(table->columns[column].heading);
    for (size_t row = 0; row < kt_table_rows(table); row++) {
        struct kt_label scratch;
        int width = kt_text_width(kt_table_show(table, row, column, &scratch));
        widest = KT_MAX(widest, width);
    }
    return widest;
}

bool kt_table_column_is_text(const struct kt_table *table, size_t column)
{
    for (size_t row = 0; row < kt_table_rows(table); row++)
        if (kt_table_cell(table, row, column)->type == KT_CELL_TEXT)
            return true;
    return false;
}

bool kt_table_parse_format(const char *name, enum kt_table_format *format, struct kt_error *error)
{
    static const char *const names[] = {"table", "tsv", "csv", "json"};
    for (size_t i = 0; i < KT_COUNT(names); i++) {
        if (strcmp(name, names[i]) == 0) {
            *format = (enum kt_table_format)i;
            return true;
        }
    }
    return kt_fail(error, "'%s' is not a format; use table, tsv, csv or json", name);
}

struct column_layout {
    int width;
    bool is_text;
};

/* Row 0 is the heading. Padding is held back until text follows, so that no line ends in spaces. */
static void print_aligned_row(const struct kt_table *table, const struct column_layout *layout,
                              size_t row, FILE *out)
{
    int owed = 0;
    for (size_t column = 0; column < table->column_count; column++) {
        struct kt_label scratch;
        const char *text = table->columns[column].heading;
        if (!text)
            continue;
        if (row)
            text = kt_table_show(table, row - 1, column, &scratch);
        int padding = layout[column].width - kt_text_width(text);
        fprintf(out, "%*s", owed + (layout[column].is_text ? 0 : padding), "");
        kt_text_write(out, text);
        owed = 2 + (layout[column].is_text ? padding : 0);
    }
    fputc('\n', out);
}

static void print_aligned(const struct kt_table *table, FILE *out)
{
    struct column_layout layout[table->column_count];
    for (size_t column = 0; column < table->column_count; column++)
        if (table->columns[column].heading)
            layout[column] = (struct column_layout){kt_table_column_width(table, column),
                                                    kt_table_column_is_text(table, column)};
    for (size_t row = 0; row <= kt_table_rows(table); row++)
        print_aligned_row(table, layout, row, out);
}

void kt_table_write_csv_text(FILE *out, const char *text)
{
    bool looks_like_formula = *text && strchr("=+-@\t\r", *text);
    bool quoted = looks_like_formula || strpbrk(text, ",\"\r\n");
    if (quoted)
        fputc('"', out);
    if (looks_like_formula)
        fputc('\'', out);
    while (*text) {
        bool is_layout = strchr("\t\r\n", *text);
        uint32_t character = is_layout ? kt_text_next(&text) : kt_text_next_printable(&text);
        if (character == '"')
            fputc('"', out);
        fputs(kt_text_encode(character).text, out);
    }
    if (quoted)
        fputc('"', out);
}

static const struct syntax {
    const char *separator, *unknown;
    void (*write_text)(FILE *, const char *);
} syntaxes[] = {
    [KT_TABLE_TSV] = {"\t", "-", kt_text_write},
    [KT_TABLE_CSV] = {",", "", kt_table_write_csv_text},
};

static void print_fields(const struct kt_table *table, size_t row, enum kt_table_format format,
                         FILE *out)
{
    const struct syntax *syntax = &syntaxes[format];
    for (size_t column = 0; column < table->column_count; column++) {
        const struct kt_table_cell *cell = kt_table_cell(table, row, column);
        struct kt_label scratch;
        fputs(column ? syntax->separator : "", out);
        if (cell->type == KT_CELL_UNKNOWN)
            fputs(syntax->unknown, out);
        else if (cell->type == KT_CELL_INTEGER)
            fprintf(out, "%" PRId64, cell->integer);
        else if (cell->type == KT_CELL_REAL)
            fputs(kt_table_show(table, row, column, &scratch), out);
        else
            syntax->write_text(out, kt_table_show(table, row, column, &scratch));
    }
}

static void put_json_cell(const struct kt_table *table, size_t row, size_t column,
                          struct kt_json_writer *json)
{
    const struct kt_table_cell *cell = kt_table_cell(table, row, column);
    const char *key = table->columns[column].key;
    struct kt_label scratch;
    if (cell->type == KT_CELL_UNKNOWN)
        kt_json_put_null(json, key);
    else if (cell->type == KT_CELL_INTEGER)
        kt_json_put_integer(json, key, cell->integer);
    else if (cell->type == KT_CELL_REAL)
        kt_json_put_number(json, key, kt_table_show(table, row, column, &scratch));
    else
        kt_json_put_string(json, key, kt_table_show(table, row, column, &scratch));
}

void kt_table_put_json(const struct kt_table *table, struct kt_json_writer *json, const char *key)
{
    kt_json_open_array(json, key);
    for (size_t row = 0; row < kt_table_rows(table); row++) {
        kt_json_break_line(json, 1);
        kt_json_open_object(json, NULL);
        for (size_t column = 0; column < table->column_count; column++)
            put_json_cell(table, row, column, json);
        kt_json_close_object(json);
    }
    kt_json_break_line(json, 0);
    kt_json_close_array(json);
}

static bool print_json(const struct kt_table *table, FILE *out)
{
    struct kt_json_writer json;
    struct kt_error no_memory;
    kt_json_begin(&json, out, KT_JSON_SPACED);
    kt_table_put_json(table, &json, NULL);
    return kt_json_end_line(&json, &no_memory);
}

static void print_separated(const struct kt_table *table, enum kt_table_format format, FILE *out)
{
    for (size_t column = 0; column < table->column_count; column++)
        fprintf(out, "%s%s", column ? syntaxes[format].separator : "", table->columns[column].key);
    fputc('\n', out);
    for (size_t row = 0; row < kt_table_rows(table); row++) {
        print_fields(table, row, format, out);
        fputc('\n', out);
    }
}

bool kt_table_print(const struct kt_table *table, enum kt_table_format format, FILE *out)
{
    if (format == KT_TABLE_JSON)
        return print_json(table, out);
    if (format == KT_TABLE_ALIGNED)
        print_aligned(table, out);
    else
        print_separated(table, format, out);
    return true;
}
