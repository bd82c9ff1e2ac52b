#include "analyze/findings/overview.h"

void kt_overview_of_trace(const struct kt_trace *trace, struct kt_buffer *line)
{
    uint64_t warps = 0, events = 0;
    struct kt_map launched = {0};
    bool counted = true;
    kt_array_each (launch, &trace->launches) {
        counted = counted && kt_map_set(&launched, launch->kernel, 0);
        warps += launch->warp_count;
        events += launch->event_count;
    }
    size_t kernels = counted ? launched.count : trace->kernels.count;
    kt_map_free(&launched);
    kt_buffer_printf(line, "%s launch%s of %zu kernel%s, %s warp%s, %s event%s",
                     kt_text_count(trace->launches.count).text,
                     trace->launches.count == 1 ? "" : "es", kernels, kt_text_plural(kernels),
                     kt_text_count(warps).text, kt_text_plural(warps), kt_text_count(events).text,
                     kt_text_plural(events));
    if (trace->processes.count > 1)
        kt_buffer_printf(line, ", in %zu processes", trace->processes.count);
    if (trace->devices.count && *trace->devices.items[0].name)
        kt_buffer_printf(line, ", on %s", trace->devices.items[0].name);
}

void kt_overview_of_launch(const struct kt_launch *launch, struct kt_buffer *line)
{
    if (launch->grid[0])
        kt_buffer_printf(line, "grid %s, ", kt_shape_show(launch->grid).text);
    if (launch->block[0])
        kt_buffer_printf(line, "block %s, ", kt_shape_show(launch->block).text);
    kt_buffer_printf(line, "%s",
                     launch->unit == KT_TICKS_CYCLES_ONLY
                         ? "timed in cycles only"
                         : kt_text_duration((double)launch->duration_ns).text);
    if (launch->clock_khz > 0)
        kt_buffer_printf(line, " at %.2f GHz", (double)launch->clock_khz / 1e6);
}

size_t kt_overview_main_launch(const struct kt_trace *trace)
{
    double *totals = calloc(trace->kernels.count, sizeof *totals);
    size_t chosen = trace->launches.count - 1;
    if (!totals)
        return chosen;
    kt_array_each (launch, &trace->launches)
        totals[launch->kernel] += (double)launch->duration_ns;
    for (size_t i = chosen; i-- > 0;)
        if (totals[trace->launches.items[i].kernel] > totals[trace->launches.items[chosen].kernel])
            chosen = i;
    free(totals);
    return chosen;
}
