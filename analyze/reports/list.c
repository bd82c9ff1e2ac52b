#include "analyze/reports/list.h"

#define ADDRESS_OF(name) &kt_##name##_report,

const struct kt_report *const kt_reports[] = {KT_REPORTS(ADDRESS_OF)};
const size_t kt_report_count = KT_COUNT(kt_reports);

const struct kt_report *kt_report_find(const char *name, struct kt_error *error)
{
    for (size_t i = 0; i < kt_report_count; i++)
        if (strcmp(kt_reports[i]->name, name) == 0)
            return kt_reports[i];

    struct kt_buffer names = {0};
    kt_buffer_printf(&names, "%s", kt_reports[0]->name);
    for (size_t i = 1; i < kt_report_count; i++)
        kt_buffer_printf(&names, "%s%s", i + 1 < kt_report_count ? ", " : " or ",
                         kt_reports[i]->name);
    kt_error_set(error, "'%s' is not a report; use %s", name, kt_buffer_text(&names));
    kt_buffer_free(&names);
    return NULL;
}
