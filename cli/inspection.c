#include "cli/inspection.h"

#include "analyze/figures.h"
#include "tui/screen/shorten.h"

#include <limits.h>
#include <string.h>

enum {
    DEFAULT_SECONDS = 600,
    MAX_COLUMNS = 32,
    NAME_WIDTH = 80
};

bool kt_argument_compiler(const struct kt_arguments *arguments, struct kt_compiler_options *options,
                          struct kt_error *error)
{
    *options = (struct kt_compiler_options){.arch = kt_argument(arguments, "arch"),
                                            .flags = arguments->rest,
                                            .seconds = DEFAULT_SECONDS};
    if (options->arch && !*options->arch)
        return kt_fail(error, "--arch takes an architecture, such as " KT_DEFAULT_ARCH);
    return kt_argument_real(arguments, "timeout", &options->seconds, error);
}

/* Returns whether any was too long. */
static bool shorten_names(struct kt_table *table)
{
    bool shortened = false;
    for (size_t i = 0; table->column_count && i < table->cells.count; i++) {
        struct kt_table_cell *cell = &table->cells.items[i];
        const struct kt_column *column = &table->columns[i % table->column_count];
        if (cell->type != KT_CELL_TEXT || !column->heading || strcmp(column->key, "name") != 0)
            continue;
        char *name = (char *)table->texts.bytes + cell->text_offset;
        char *shorter = kt_text_width(name) > NAME_WIDTH ? kt_shorten(name, NAME_WIDTH) : NULL;
        if (shorter && strlen(shorter) <= strlen(name)) {
            memcpy(name, shorter, strlen(shorter) + 1);
            shortened = true;
        }
        free(shorter);
    }
    return shortened;
}

void kt_print_known_columns(struct kt_table *table, enum kt_table_format format, bool whole_names)
{
    struct kt_column columns[MAX_COLUMNS];
    bool shortened = format == KT_TABLE_ALIGNED && !whole_names && shorten_names(table);
    struct kt_table shown = *table;
    kt_table_fit(table, false, INT_MAX, columns);
    shown.columns = columns;
    kt_table_print(&shown, format, stdout);
    if (shortened)
        puts("Long names are shortened; --format tsv has them whole.");
}

void kt_print_lines(FILE *out, const char *text)
{
    while (*text) {
        if (*text == '\n' || *text == '\t' || (*text >= ' ' && *text <= '~'))
            fputc(*text++, out);
        else if (*text == '\r')
            text++;
        else
            fputs(kt_text_encode(kt_text_next_printable(&text)).text, out);
    }
}

static const char *heading_for(const struct kt_column *column, const struct kt_arguments *arguments)
{
    bool mangled = kt_argument(arguments, "no-demangle");
    if (strcmp(column->key, "kernel") == 0 || strcmp(column->key, "name") == 0)
        return mangled == (strcmp(column->key, "kernel") == 0) ? "kernel" : NULL;
    if (strcmp(column->key, "file") == 0 && arguments->operands.count > 1)
        return "file";
    return strcmp(column->key, "kind") == 0 && kt_argument(arguments, "callees") ? "kind"
                                                                                 : column->heading;
}

bool kt_print_resources(const kt_resource_rows *rows, const struct kt_arguments *arguments,
                        enum kt_table_format format, struct kt_error *error)
{
    struct kt_table table;
    struct kt_column columns[MAX_COLUMNS];
    struct kt_buffer lines = {0};
    bool built = kt_resource_rows_table(rows, kt_argument(arguments, "callees"), &table, error);
    for (size_t i = 0; i < table.column_count; i++)
        columns[i] =
            (struct kt_column){table.columns[i].key, heading_for(&table.columns[i], arguments)};
    table.columns = columns;
    if (built) {
        kt_print_known_columns(&table, format, kt_argument(arguments, "demangle"));
        kt_resource_rows_explain(rows, &lines);
        fputs(lines.size && format == KT_TABLE_ALIGNED ? "\n" : "", stdout);
        fflush(stdout);
        kt_print_lines(format == KT_TABLE_ALIGNED ? stdout : stderr, kt_buffer_text(&lines));
    }
    kt_buffer_free(&lines);
    kt_table_free(&table);
    return built;
}
