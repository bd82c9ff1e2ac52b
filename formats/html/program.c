/* The page's ranking of kernels, as the JSON that script/program.js reads. */
#include "analyze/program/program.h"
#include "formats/html/page.h"

#include <math.h>
#include <string.h>

enum {
    NAME_WIDTH = 62
};

static void put_figure(struct kt_json_writer *json, const char *key, double value)
{
    if (isnan(value))
        kt_json_put_null(json, key);
    else
        kt_json_put_real(json, key, value, 15);
}

static void put_kernel(struct kt_html_page *page, const struct kt_ranking *ranking, uint32_t index,
                       const struct kt_short_names *names)
{
    struct kt_json_writer *json = &page->json;
    const struct kt_ranked_kernel *row = &ranking->rows.items[index];
    const char *traced = kt_traced_name(row->traced);
    kt_json_break_line(json, 0);
    kt_json_open_object(json, NULL);
    /* The page has the names of the trace's own kernels already, by this index. */
    kt_html_put_index(json, "id", index);
    if (index >= page->trace->kernels.count)
        kt_json_put_string(json, "name", row->name);
    const char *shorter = kt_short_names_get(names, row->name);
    if (strcmp(shorter, row->name) != 0)
        kt_json_put_string(json, "short", shorter);
    put_figure(json, "ns", row->gpu_ns);
    put_figure(json, "launches", row->launches < 0 ? NAN : (double)row->launches);
    kt_json_put_unsigned(json, "timed", row->timed);
    kt_json_put_unsigned(json, "recorded", row->recorded);
    kt_json_put_unsigned(json, "dropped", row->dropped);
    put_figure(json, "overhead", row->overhead_percent);
    kt_json_put_string(json, "traced", traced ? traced : "");
    kt_json_put_string(json, "reason", row->reason);
    kt_json_close_object(json);
}

static void put_kernels(struct kt_html_page *page, const struct kt_ranking *ranking)
{
    /* Namespaces take most of a library's names, and tell few of them apart. */
    struct kt_short_names names = {.drops_namespaces = true};
    kt_array_each (row, &ranking->order)
        if (!kt_short_names_add(&names, ranking->rows.items[*row].name))
            page->failed = true;
    if (!kt_short_names_fit(&names, NAME_WIDTH))
        page->failed = true;
    kt_json_open_array(&page->json, "kernels");
    kt_array_each (row, &ranking->order)
        put_kernel(page, ranking, *row, &names);
    kt_json_close_array(&page->json);
    kt_short_names_free(&names);
}

static void put_totals(struct kt_json_writer *json, const struct kt_run_totals *totals)
{
    put_figure(json, "ns", totals->gpu_ns);
    kt_json_put_unsigned(json, "launches", totals->launches);
    kt_json_put_unsigned(json, "recorded", totals->recorded);
}

static void put_nvtx(struct kt_json_writer *json, const struct kt_nvtx *nvtx)
{
    kt_json_open_array(json, "groups");
    kt_array_each (group, &nvtx->groups) {
        kt_json_break_line(json, 0);
        kt_json_open_object(json, NULL);
        kt_json_put_string(json, "name", group->name);
        kt_json_put_unsigned(json, "depth", group->depth);
        kt_json_put_unsigned(json, "end", group->end);
        put_totals(json, &group->all);
        kt_json_close_object(json);
    }
    kt_json_close_array(json);

    kt_json_open_array(json, "shares");
    kt_array_each (share, &nvtx->shares) {
        kt_json_open_object(json, NULL);
        kt_html_put_index(json, "group", share->group);
        kt_html_put_index(json, "id", share->row);
        put_totals(json, &share->totals);
        kt_json_close_object(json);
    }
    kt_json_close_array(json);
}

static void put_usage(struct kt_json_writer *json, const kt_gpu_usages *usages)
{
    struct kt_gpu_usage sum = kt_idle_sum(usages);
    kt_json_open_object(json, "usage");
    kt_json_put_integer(json, "span", sum.span_ns - sum.pause_ns);
    kt_json_put_integer(json, "kernels", sum.kernel_ns);
    kt_json_put_integer(json, "copies", sum.copy_ns);
    kt_json_put_integer(json, "idle", sum.idle_ns - sum.pause_ns);
    kt_json_put_integer(json, "pauses", sum.pause_ns);
    kt_json_put_integer(json, "held", sum.held_ns);
    kt_json_close_object(json);
}

static void put_program(struct kt_html_page *page, const struct kt_program *program)
{
    struct kt_json_writer *json = &page->json;
    const struct kt_ranking *ranking = &program->ranking;
    struct kt_buffer text = {0};
    kt_json_open_object(json, "program");
    if (ranking->runs.count)
        kt_ranking_describe_coverage(ranking, &text);
    kt_html_put_buffer(page, "coverage", &text);
    kt_ranking_describe_limits(ranking, &text);
    kt_html_put_buffer(page, "limits", &text);
    put_figure(json, "ns", ranking->gpu_ns);
    put_usage(json, &program->usages);
    put_nvtx(json, &program->nvtx);
    put_kernels(page, ranking);
    kt_json_close_object(json);
}

void kt_html_put_program(struct kt_html_page *page)
{
    struct kt_program program;
    if (kt_program_build(&program, page->trace))
        put_program(page, &program);
    else
        page->failed = true;
    kt_program_free(&program);
}
