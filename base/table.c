#include "base/table.h"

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
    struct kt_table_cell cell = {.text_offset = table->texts.size};
    if (text)
        kt_buffer_append(&table->texts, text, strlen(text) + 1);
    cell.type = text && !table->texts.failed ? KT_CELL_TEXT : KT_CELL_UNKNOWN;
    add_cell(table, cell);
}

void kt_table_add_count(struct kt_table *table, int64_t count)
{
    add_cell(table, (struct kt_table_cell){.type = count < 0 ? KT_CELL_UNKNOWN : KT_CELL_INTEGER,
                                           .integer = count});
}

void kt_table_add_real(struct kt_table *table, double real, int decimals)
{
    enum kt_cell_type type = isfinite(real) ? KT_CELL_REAL : KT_CELL_UNKNOWN;
    add_cell(table, (struct kt_table_cell){.type = type, .decimals = decimals, .real = real});
}

bool kt_table_check(const struct kt_table *table, struct kt_error *error)
{
    return !table->texts.failed || kt_fail_memory(error);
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
    *scratch = cell->type == KT_CELL_INTEGER ? kt_text_count((uint64_t)cell->integer)
                                             : kt_text_label("%.*f", cell->decimals, cell->real);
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
    for (*format = 0; *format < KT_COUNT(names); ++*format)
        if (strcmp(name, names[*format]) == 0)
            return true;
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
    bool formula = *text && strchr("=+-@\t\r", *text);
    bool quoted = formula || strpbrk(text, ",\"\r\n");
    fputs(formula ? "\"'" : quoted ? "\"" : "", out);
    while (*text) {
        bool layout = strchr("\t\r\n", *text);
        uint32_t character = layout ? kt_text_next(&text) : kt_text_next_printable(&text);
        fputs(character == '"' ? "\"\"" : kt_text_encode(character).text, out);
    }
    fputs(quoted ? "\"" : "", out);
}

static const struct syntax {
    const char *separator, *unknown;
    void (*write_text)(FILE *, const char *);
} syntaxes[] = {
    [KT_TABLE_TSV] = {"\t", "-", kt_text_write},
    [KT_TABLE_CSV] = {",", "", kt_table_write_csv_text},
    [KT_TABLE_JSON] = {", ", "null", kt_text_write_json},
};

static void print_fields(const struct kt_table *table, size_t row, enum kt_table_format format,
                         FILE *out)
{
    const struct syntax *syntax = &syntaxes[format];
    for (size_t column = 0; column < table->column_count; column++) {
        const struct kt_table_cell *cell = kt_table_cell(table, row, column);
        struct kt_label scratch;
        fputs(column ? syntax->separator : "", out);
        if (format == KT_TABLE_JSON)
            fprintf(out, "\"%s\": ", table->columns[column].key);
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

static void print_json(const struct kt_table *table, FILE *out)
{
    fputc('[', out);
    for (size_t row = 0; row < kt_table_rows(table); row++) {
        fputs(row ? ",\n {" : "\n {", out);
        print_fields(table, row, KT_TABLE_JSON, out);
        fputc('}', out);
    }
    fputs("\n]\n", out);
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

void kt_table_print(const struct kt_table *table, enum kt_table_format format, FILE *out)
{
    if (format == KT_TABLE_ALIGNED)
        print_aligned(table, out);
    else if (format == KT_TABLE_JSON)
        print_json(table, out);
    else
        print_separated(table, format, out);
}
