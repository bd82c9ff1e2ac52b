#include "analyze/schedule/schedule.h"
#include "formats/html/page.h"

#include <math.h>

enum {
    MAX_SMS = 1024,
    MAX_NAMES = 16,
    RESIDENCY_STEPS = 160
};

struct heat {
    FILE *out;
    const struct kt_trace *trace;
    struct kt_schedule schedule;
    struct kt_stats stats;  /* by SM */
    double values[MAX_SMS]; /* of one figure, for each of the schedule's SMs */
};

static void write_values(FILE *out, const double *values, size_t count)
{
    fputc('[', out);
    for (size_t i = 0; i < count; i++) {
        fputs(i ? "," : "", out);
        if (isfinite(values[i]))
            fprintf(out, "%.15g", round(values[i] * 10) / 10);
        else
            fputs("null", out);
    }
    fputc(']', out);
}

static void write_figure(const struct heat *heat, const char *title, const char *unit)
{
    fputc('{', heat->out);
    kt_html_write_text(heat->out, "title", title);
    kt_html_write_text(heat->out, "unit", unit);
    fputs("\"values\":", heat->out);
    write_values(heat->out, heat->values, heat->schedule.sms.count);
    fputc('}', heat->out);
}

static void write_schedule_figures(struct heat *heat, bool has_ns)
{
    const struct kt_schedule *schedule = &heat->schedule;
    for (size_t i = 0; i < schedule->sms.count; i++)
        heat->values[i] =
            kt_percent(schedule->sms.items[i].busy_ns, schedule->end_ns - schedule->start_ns);
    write_figure(heat, "Part of the launch with a block", "%");
    for (size_t i = 0; i < schedule->sms.count; i++)
        heat->values[i] = schedule->sms.items[i].block_count;
    fputc(',', heat->out);
    write_figure(heat, "Blocks run", "blocks");
    if (!has_ns)
        return;
    for (size_t i = 0; i < schedule->sms.count; i++)
        heat->values[i] = round(schedule->sms.items[i].end_ns);
    fputc(',', heat->out);
    write_figure(heat, "End of the last block", "ns");
}

static bool write_name_figure(struct heat *heat, const struct kt_stats_row *named)
{
    const struct kt_site *sites = heat->trace->sites.items;
    for (size_t i = 0; i < heat->schedule.sms.count; i++)
        heat->values[i] = NAN;
    /* Both rise by SM. */
    size_t at = 0;
    kt_array_each (row, &heat->stats.rows) {
        uint32_t sm = heat->stats.groups.items[row->group].keys[KT_BY_SM];
        if (sites[row->site].label != sites[named->site].label || !row->ticks.count)
            continue;
        while (at + 1 < heat->schedule.sms.count && heat->schedule.sms.items[at].sm < sm)
            at++;
        if (heat->schedule.sms.items[at].sm == sm)
            heat->values[at] = (double)row->ticks.total / (double)row->ticks.count;
    }
    char *title = kt_text_format("Mean length of %s", sites[named->site].name);
    if (!title)
        return false;
    fputc(',', heat->out);
    write_figure(heat, title, named->unit == KT_TICKS_NS ? "ns" : "cycles");
    free(title);
    return true;
}

static bool write_name_figures(struct heat *heat)
{
    uint32_t labels[MAX_NAMES];
    size_t count = 0;
    kt_array_each (row, &heat->stats.rows) {
        const struct kt_site *site = &heat->trace->sites.items[row->site];
        size_t known = 0;
        while (known < count && labels[known] != site->label)
            known++;
        if (known < count || count == MAX_NAMES || site->kind != KT_SITE_RANGE)
            continue;
        labels[count++] = site->label;
        if (!write_name_figure(heat, row))
            return false;
    }
    return true;
}

static void write_summary(FILE *out, const struct kt_schedule *schedule)
{
    struct kt_buffer text = {0};
    kt_schedule_describe(schedule, &text);
    fprintf(out, "\"summary\":\"%s%s\",", kt_buffer_text(&text),
            schedule->is_whole ? ""
                               : " The trace may lack blocks, or their lifetimes: SMs may have "
                                 "been busier than they look.");
    kt_buffer_free(&text);
}

static void write_residency(FILE *out, const struct kt_schedule *schedule)
{
    double resident[RESIDENCY_STEPS];
    fprintf(out, "\"from\":%.0f,\"to\":%.0f,\"residency\":[", schedule->start_ns, schedule->end_ns);
    kt_array_each (sm, &schedule->sms) {
        kt_schedule_residency(schedule, sm, schedule->start_ns, schedule->end_ns, resident,
                              RESIDENCY_STEPS);
        fputs(sm > schedule->sms.items ? "," : "", out);
        write_values(out, resident, RESIDENCY_STEPS);
    }
    fputs("],\"sms\":[", out);
    kt_array_each (sm, &schedule->sms)
        fprintf(out, "%s%u", sm > schedule->sms.items ? "," : "", sm->sm);
    fputs("],", out);
}

bool kt_html_write_heat(FILE *out, const struct kt_trace *trace, const struct kt_launch *launch,
                        const struct kt_events *events, struct kt_error *error)
{
    struct heat heat = {.out = out, .trace = trace, .stats.options.by = 1U << KT_BY_SM};
    bool written = kt_schedule_build(&heat.schedule, trace, launch, events, error);
    if (written && heat.schedule.sms.count && heat.schedule.sms.count <= MAX_SMS &&
        (written = kt_stats_add(&heat.stats, trace, launch, events, error))) {
        kt_stats_finish(&heat.stats);
        fputs("\"heat\":{", out);
        write_summary(out, &heat.schedule);
        write_residency(out, &heat.schedule);
        fputs("\"figures\":[", out);
        write_schedule_figures(&heat, launch->unit != KT_TICKS_CYCLES_ONLY);
        written = write_name_figures(&heat) || kt_fail_memory(error);
        fputs("]},", out);
    }
    kt_stats_free(&heat.stats);
    kt_schedule_free(&heat.schedule);
    return written;
}
