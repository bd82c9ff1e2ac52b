#include "analyze/why/loads.h"

#include <math.h>
#include <string.h>

/* Refreshes and the turning of its bus take the rest of DRAM's peak. */
static const double attainable_of_dram = 0.92;
/* Kernels that one unit limits still lose this much to their starts and ends, and to bursts. */
static const double most_headroom_at_limit = 0.25;

static void add_measured(struct kt_loads *loads, const struct kt_counter_use *use)
{
    const double *percent = use->percent;
    const struct {
        const char *unit;
        enum kt_load_side side;
        bool moves_data;
        double percent;
    } units[] = {
        {"DRAM", KT_SIDE_MEMORY, true,
         percent[KT_METRIC_DRAM_READ] + percent[KT_METRIC_DRAM_WRITE]},
        {kt_metric_name(KT_METRIC_L2), KT_SIDE_OTHER, true, percent[KT_METRIC_L2]},
        {kt_metric_name(KT_METRIC_L1), KT_SIDE_OTHER, true, percent[KT_METRIC_L1]},
        {kt_metric_name(KT_METRIC_TENSOR), KT_SIDE_ARITHMETIC, false, percent[KT_METRIC_TENSOR]},
        {kt_metric_name(KT_METRIC_ISSUE), KT_SIDE_ARITHMETIC, false, percent[KT_METRIC_ISSUE]},
        {kt_metric_name(KT_METRIC_ALU), KT_SIDE_ARITHMETIC, false, percent[KT_METRIC_ALU]},
        {kt_metric_name(KT_METRIC_FMA), KT_SIDE_ARITHMETIC, false, percent[KT_METRIC_FMA]},
    };
    for (size_t i = 0; i < KT_COUNT(units); i++)
        if (!isnan(units[i].percent))
            loads->items[loads->count++] = (struct kt_load){
                units[i].unit, units[i].side, units[i].moves_data, units[i].percent / 100, true};
}

static void add_counted(struct kt_loads *loads, const struct kt_demand *demand, bool has_counters)
{
    static const struct kt_load units[KT_UNITS] = {
        [KT_UNIT_ISSUE] = {.unit = "instructions", .side = KT_SIDE_ARITHMETIC},
        [KT_UNIT_GLOBAL] = {.unit = "global memory", .side = KT_SIDE_MEMORY},
        [KT_UNIT_BANKS] = {.unit = "shared memory", .side = KT_SIDE_OTHER},
        [KT_UNIT_LOCAL] = {.unit = "local memory", .side = KT_SIDE_OTHER},
        [KT_UNIT_ATOMIC] = {.unit = "atomics", .side = KT_SIDE_OTHER},
    };
    for (enum kt_unit unit = 0; unit < KT_UNITS; unit++) {
        struct kt_load load = units[unit];
        load.share = kt_demand_load(demand, unit);
        load.moves_data = unit != KT_UNIT_ISSUE;
        if (load.share > 0 && (!has_counters || load.side == KT_SIDE_OTHER))
            loads->items[loads->count++] = load;
    }
}

static int busiest_first(const void *left, const void *right)
{
    const struct kt_load *a = left, *b = right;
    return KT_COMPARE(b->share, a->share);
}

struct kt_loads kt_loads_of(const struct kt_evidence *evidence)
{
    struct kt_loads loads = {0};
    bool has_counters = evidence->kinds & KT_READS_COUNTERS;
    if (has_counters) {
        add_measured(&loads, &evidence->counters);
    } else if (kt_account_sees_multiplications(&evidence->account)) {
        double share = kt_account_share(&evidence->account, KT_PART_MULTIPLYING);
        loads.items[loads.count++] =
            (struct kt_load){.unit = "tensor cores", .side = KT_SIDE_ARITHMETIC, .share = share};
    }
    add_counted(&loads, &evidence->demand, has_counters);
    qsort(loads.items, loads.count, sizeof *loads.items, busiest_first);
    return loads;
}

bool kt_load_is_of(const struct kt_load *load, enum kt_metric metric)
{
    return load->unit && strcmp(load->unit, kt_metric_name(metric)) == 0;
}

struct kt_load kt_busiest_measured(const struct kt_evidence *evidence)
{
    struct kt_loads loads = kt_loads_of(evidence);
    struct kt_load busiest = {0};
    for (const struct kt_load *load = loads.items; load < loads.items + loads.count; load++) {
        if (!load->is_measured)
            continue;
        if (!busiest.unit)
            busiest = *load;
        /* Their operands keep shared memory about as busy as they are. */
        if (kt_load_is_of(&busiest, KT_METRIC_L1) && kt_load_is_of(load, KT_METRIC_TENSOR) &&
            1 - load->share <= most_headroom_at_limit)
            busiest = *load;
    }
    return busiest;
}

double kt_measured_headroom(const struct kt_evidence *evidence)
{
    struct kt_load busiest = kt_busiest_measured(evidence);
    double attainable = busiest.side == KT_SIDE_MEMORY ? attainable_of_dram : 1;
    return fmax(1 - busiest.share / attainable, 0);
}

double kt_measured_dram_share(const struct kt_evidence *evidence)
{
    struct kt_loads loads = kt_loads_of(evidence);
    for (const struct kt_load *load = loads.items; load < loads.items + loads.count; load++)
        if (load->is_measured && load->side == KT_SIDE_MEMORY)
            return load->share / attainable_of_dram;
    return 0;
}

bool kt_measured_is_at_limit(const struct kt_evidence *evidence)
{
    return kt_measured_headroom(evidence) <= most_headroom_at_limit;
}

static const struct kt_load *find_busiest(const struct kt_loads *loads, enum kt_load_side side)
{
    for (size_t i = 0; i < loads->count; i++)
        if (loads->items[i].side == side)
            return &loads->items[i];
    return NULL;
}

bool kt_roofline_of(const struct kt_loads *loads, struct kt_roofline *roofline)
{
    const struct kt_load *arithmetic = find_busiest(loads, KT_SIDE_ARITHMETIC);
    const struct kt_load *memory = find_busiest(loads, KT_SIDE_MEMORY);
    if (!arithmetic || !memory || arithmetic->share + memory->share <= 0)
        return false;
    double intensity = memory->share > 0 ? arithmetic->share / memory->share : INFINITY;
    *roofline = (struct kt_roofline){*arithmetic, *memory, intensity};
    return true;
}
