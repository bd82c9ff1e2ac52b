#include "analyze/program/tables.h"

#include "analyze/figures.h"

#include <math.h>

enum {
    TIME_COLUMN = 1
};

static const struct kt_column kernel_columns[] = {
    {"gpu_percent", "GPU%"},           {"gpu_time", NULL},       {"mean_us", "mean us"},
    {"launches", "launches"},          {"recorded", "recorded"}, {"dropped", "dropped"},
    {"overhead_percent", "overhead%"}, {"traced", "traced"},     {"kernel", "kernel"},
};

static const struct kt_column range_columns[] = {
    {"gpu_percent", "GPU%"}, {"gpu_time", NULL},       {"self_percent", "self%"},
    {"count", "count"},      {"launches", "launches"}, {"recorded", "recorded"},
    {"range", "NVTX range"},
};

/* Returns the ns in the unit of the column of times. */
static double begin_table(struct kt_program_table *out, const struct kt_program *program,
                          const struct kt_column *columns, size_t count)
{
    kt_table_free(&out->table);
    out->sources.count = 0;
    memcpy(out->columns, columns, count * sizeof *columns);
    out->table = (struct kt_table){.columns = out->columns, .column_count = count};
    bool is_long = program->ranking.gpu_ns >= 1e7;
    out->columns[TIME_COLUMN].heading = is_long ? "total ms" : "total us";
    return is_long ? 1e6 : 1e3;
}

static bool says_something(const struct kt_table *table, size_t column)
{
    bool is_dropped = strcmp(table->columns[column].key, "dropped") == 0;
    for (size_t row = 0; row < kt_table_rows(table); row++) {
        const struct kt_table_cell *cell = kt_table_cell(table, row, column);
        if (cell->type != KT_CELL_UNKNOWN && (!is_dropped || cell->integer))
            return true;
    }
    return false;
}

static bool end_table(struct kt_program_table *out)
{
    struct kt_error ignored;
    if (!kt_table_check(&out->table, &ignored))
        return false;
    for (size_t column = 0; column + 1 < out->table.column_count; column++)
        if (!says_something(&out->table, column))
            out->columns[column].heading = NULL;
    return true;
}

static bool add_kernel(struct kt_program_table *out, const struct kt_ranking *ranking,
                       uint32_t source, const struct kt_ranked_kernel *row, double unit_ns)
{
    struct kt_table *table = &out->table;
    kt_table_add_real(table, kt_percent(row->gpu_ns, ranking->gpu_ns), 1);
    kt_table_add_real(table, row->gpu_ns / unit_ns, 2);
    kt_table_add_real(table, row->timed ? row->gpu_ns / 1e3 / (double)row->timed : NAN, 1);
    kt_table_add_count(table, row->launches);
    kt_table_add_count(table, (int64_t)row->recorded);
    kt_table_add_count(table, (int64_t)row->dropped);
    kt_table_add_real(table, row->overhead_percent, 1);
    kt_table_add_text(table, kt_traced_name(row->traced));
    kt_table_add_text(table, row->name);
    return kt_array_push(&out->sources, source);
}

static bool add_kernels_of_group(struct kt_program_table *out, const struct kt_program *program,
                                 uint32_t group, double unit_ns)
{
    kt_nvtx_shares shares = {0};
    bool added = kt_nvtx_kernels(&program->nvtx, group, &shares);
    for (size_t i = 0; added && i < shares.count; i++) {
        const struct kt_nvtx_share *share = &shares.items[i];
        struct kt_ranked_kernel part = program->ranking.rows.items[share->row];
        part.gpu_ns = share->totals.gpu_ns;
        part.timed = share->totals.launches;
        part.launches = (int64_t)share->totals.launches;
        part.recorded = share->totals.recorded;
        part.dropped = 0; /* which launches those were is unknown; the column is left out */
        added = add_kernel(out, &program->ranking, share->row, &part, unit_ns);
    }
    kt_array_free(&shares);
    return added;
}

bool kt_program_kernel_table(struct kt_program_table *out, const struct kt_program *program,
                             uint32_t group)
{
    const struct kt_ranking *ranking = &program->ranking;
    double unit_ns = begin_table(out, program, kernel_columns, KT_COUNT(kernel_columns));
    if (group != KT_NONE) {
        if (!add_kernels_of_group(out, program, group, unit_ns))
            return false;
        return end_table(out);
    }
    kt_array_each (row, &ranking->order)
        if (!add_kernel(out, ranking, *row, &ranking->rows.items[*row], unit_ns))
            return false;
    return end_table(out);
}

static bool add_range(struct kt_program_table *out, const struct kt_program *program,
                      uint32_t source, double unit_ns)
{
    struct kt_table *table = &out->table;
    const struct kt_nvtx_group *group = &program->nvtx.groups.items[source];
    char *name = kt_text_format("%*s%s", 2 * (int)group->depth, "", group->name);
    if (!name)
        return false;
    kt_table_add_real(table, kt_percent(group->all.gpu_ns, program->ranking.gpu_ns), 1);
    kt_table_add_real(table, group->all.gpu_ns / unit_ns, 2);
    kt_table_add_real(table, kt_percent(group->own_ns, program->ranking.gpu_ns), 1);
    kt_table_add_count(table, group->ranges ? (int64_t)group->ranges : KT_UNKNOWN);
    kt_table_add_count(table, (int64_t)group->all.launches);
    kt_table_add_count(table, (int64_t)group->all.recorded);
    kt_table_add_text(table, name);
    free(name);
    return kt_array_push(&out->sources, source);
}

bool kt_program_range_table(struct kt_program_table *out, const struct kt_program *program)
{
    double unit_ns = begin_table(out, program, range_columns, KT_COUNT(range_columns));
    for (uint32_t group = 0; group < program->nvtx.groups.count; group++)
        if (!add_range(out, program, group, unit_ns))
            return false;
    return end_table(out);
}

void kt_program_table_free(struct kt_program_table *out)
{
    kt_table_free(&out->table);
    kt_array_free(&out->sources);
}
