#include "analyze/resources.h"

static const struct kt_column columns[] = {
    {"kernel", "kernel"},
    {"arch", "arch"},
    {"registers", "regs"},
    {"smem", "static smem"},
    {"dynamic_smem", "dyn smem"},
    {"local", "local"},
    {"grid", "grid"},
    {"block", "block"},
    {"launches", "launches"},
};

bool kt_resources_table(const struct kt_trace *trace, struct kt_table *table,
                        struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    kt_array_each (kernel, &trace->kernels) {
        const struct kt_launch *last = NULL;
        int64_t launches = 0;
        kt_array_each (launch, &trace->launches) {
            if (&trace->kernels.items[launch->kernel] == kernel) {
                last = launch;
                launches++;
            }
        }
        kt_table_add_text(table, kernel->name);
        kt_table_add_text(table, *kernel->arch ? kernel->arch : NULL);
        kt_table_add_count(table, kernel->resources.registers);
        kt_table_add_count(table, kernel->resources.static_shared);
        kt_table_add_count(table, last ? last->dynamic_shared : KT_UNKNOWN);
        kt_table_add_count(table, kernel->resources.local);
        kt_table_add_text(table, last ? kt_shape_show(last->grid).text : NULL);
        kt_table_add_text(table, last ? kt_shape_show(last->block).text : NULL);
        kt_table_add_count(table, launches);
    }
    return kt_table_check(table, error);
}
