#include "analyze/walk.h"

bool kt_walk_launches(const struct kt_trace *trace, kt_launch_visitor *visit, void *self,
                      struct kt_error *error)
{
    struct kt_events events = {0};
    bool visited = true;
    for (size_t i = 0; visited && i < trace->launches.count; i++)
        visited =
            kt_trace_load(trace, i, &events, error) &&
            (visit(self, &(struct kt_loaded_launch){trace, &trace->launches.items[i], &events}) ||
             kt_fail_memory(error));
    kt_events_free(&events);
    return visited;
}

uint32_t kt_block_end(const struct kt_events *events, uint32_t first)
{
    uint32_t block = events->warps.items[first].block, end = first + 1;
    while (block != KT_NONE && end < events->warps.count && events->warps.items[end].block == block)
        end++;
    return end;
}

double kt_tick_on(const struct kt_events *events, uint32_t clock, const struct kt_warp *warp,
                  uint64_t tick)
{
    return warp->clock == clock
               ? (double)tick
               : kt_events_tick(events, clock, kt_events_ns(events, warp->clock, tick));
}

struct kt_instance kt_instance_of(const struct kt_loaded_launch *loaded, const struct kt_warp *warp,
                                  const struct kt_span *span)
{
    return (struct kt_instance){(uint32_t)(loaded->launch - loaded->trace->launches.items),
                                warp ? (uint32_t)(warp - loaded->events->warps.items) : KT_NONE,
                                span ? (uint32_t)(span - loaded->events->spans.items) : KT_NONE};
}
