#include "analyze/why/demand.h"

#include <math.h>

enum {
    LANES = 32,
    ISSUES_PER_CYCLE = 4,
    L1_SECTORS_PER_CYCLE = 4,
    EMPTY_LAUNCH_CYCLES = 1500 /* no kernel is shorter, whatever is mended */
};

/* Of one instruction on which the next depends. */
enum {
    ARITHMETIC_CYCLES = 6,
    SHARED_CYCLES = 30,
    DRAM_CYCLES = 800
};

/* Shares of each unit's peak rate. */
static const struct {
    double limiting; /* see kt_limiting_load */
    double reached;  /* by a good kernel */
} rates[KT_UNITS] = {
    /* The pipes of most instructions take only every other one. */
    [KT_UNIT_ISSUE] = {0.5, 0.75},
    /* HBM gives an SM from a third to two thirds of a sector a cycle. */
    [KT_UNIT_GLOBAL] = {0.3, 0.4},
    [KT_UNIT_BANKS] = {0.5, 0.75},
    /* What misses the cache goes there too, at a tenth of the cache's rate. */
    [KT_UNIT_LOCAL] = {0.2, 0.4},
    /* An update takes from one to four cycles, by its kind. */
    [KT_UNIT_ATOMIC] = {0.25, 0.75},
};

double kt_limiting_load(enum kt_unit unit)
{
    return rates[unit].limiting;
}

static void add_demand(struct kt_demand *demand, enum kt_unit unit, double cycles, double ideal)
{
    demand->cycles[unit] += cycles;
    demand->ideal_cycles[unit] += ideal;
}

/* `share` is one SM's part of the counts. Atomics in shared memory count as one pass, since the
 * hardware combines some kinds, and the counts do not tell which. */
static void add_site(struct kt_demand *demand, const struct kt_access_count *count, double share)
{
    double cost = (double)count->cost * share, ideal = (double)count->ideal * share;
    double requests = (double)count->requests, lanes = (double)count->lanes;
    double updates = count->addresses ? requests * lanes / (double)count->addresses : 0;
    if (count->access == KT_ACCESS_INSTRUCTIONS)
        add_demand(demand, KT_UNIT_ISSUE, requests * share / ISSUES_PER_CYCLE,
                   lanes / LANES * share / ISSUES_PER_CYCLE);
    else if (kt_access_is_global(count->access))
        add_demand(demand, KT_UNIT_GLOBAL, cost, ideal);
    else if (count->access == KT_ACCESS_SHARED_ATOMIC)
        add_demand(demand, KT_UNIT_BANKS, requests * share, requests * share);
    else if (kt_access_is_shared(count->access))
        add_demand(demand, KT_UNIT_BANKS, cost, ideal);
    else if (count->access == KT_ACCESS_LOCAL_LOAD)
        add_demand(demand, KT_UNIT_LOCAL, cost / L1_SECTORS_PER_CYCLE, 0);
    else if (count->access == KT_ACCESS_LOCAL_STORE)
        add_demand(demand, KT_UNIT_LOCAL, cost, 0);

    /* All SMs queue for one address. */
    if (count->access == KT_ACCESS_GLOBAL_ATOMIC && count->contending_warps > 1) {
        double contending = (double)count->contending_warps / (double)count->warps;
        add_demand(demand, KT_UNIT_ATOMIC, updates * contending * demand->scale, 0);
    }
}

bool kt_demand_build(struct kt_demand *demand, const struct kt_trace *trace,
                     const struct kt_launch *launch, double run_ns)
{
    const struct kt_device *device = &trace->devices.items[launch->device];
    *demand = (struct kt_demand){.run_ns = run_ns};
    demand->run_cycles = run_ns * (double)KT_MAX(device->max_clock_khz, 0) / 1e6;
    if (!kt_memory_counts_add(&demand->counts, launch))
        return false;
    double blocks = (double)launch->grid[0] * launch->grid[1] * launch->grid[2];
    double threads = (double)launch->block[0] * launch->block[1] * launch->block[2];
    demand->sms = fmax(fmin(blocks, (double)device->sm_count), 1);
    demand->scale = blocks * ceil(threads / LANES) / fmax((double)demand->counts.warps, 1);
    kt_array_each (count, &demand->counts.sites)
        add_site(demand, count, demand->scale / demand->sms);
    return true;
}

void kt_demand_free(struct kt_demand *demand)
{
    kt_memory_counts_free(&demand->counts);
}

enum kt_unit kt_demand_busiest(const struct kt_demand *demand)
{
    enum kt_unit busiest = 0;
    for (enum kt_unit unit = 0; unit < KT_UNITS; unit++)
        if (demand->cycles[unit] > demand->cycles[busiest])
            busiest = unit;
    return busiest;
}

double kt_demand_load(const struct kt_demand *demand, enum kt_unit unit)
{
    return demand->run_cycles > 0 ? demand->cycles[unit] / demand->run_cycles : 0;
}

static double per_warp(const struct kt_demand *demand, enum kt_access access)
{
    return (double)demand->counts.totals[access].requests / fmax((double)demand->counts.warps, 1);
}

struct kt_warp_work kt_demand_of_warp(const struct kt_demand *demand)
{
    struct kt_warp_work work = {.instructions = per_warp(demand, KT_ACCESS_INSTRUCTIONS),
                                .loads = per_warp(demand, KT_ACCESS_GLOBAL_LOAD)};
    work.own_cycles = work.instructions * ARITHMETIC_CYCLES;
    work.own_cycles += per_warp(demand, KT_ACCESS_SHARED_LOAD) * SHARED_CYCLES;
    work.most_load_cycles = work.loads * DRAM_CYCLES;
    return work;
}

double kt_demand_headroom(const struct kt_demand *demand)
{
    double most = 0;
    for (enum kt_unit unit = 0; unit < KT_UNITS; unit++)
        most = fmax(most, kt_demand_load(demand, unit) / kt_limiting_load(unit));
    return 1 - most;
}

double kt_demand_most_gain(const struct kt_demand *demand)
{
    if (kt_demand_headroom(demand) <= 0)
        return 0;
    double most = 0;
    for (enum kt_unit unit = 0; unit < KT_UNITS; unit++)
        most = fmax(most, kt_demand_load(demand, unit) / rates[unit].reached);
    return 1 - most;
}

/* The share of a run that the other units will still need. Each is taken to do as well as a good
 * kernel's does, or as this unit did if that is better. */
static double share_of_others(const struct kt_demand *demand, enum kt_unit unit)
{
    double most = 0;
    for (enum kt_unit other = 0; other < KT_UNITS; other++) {
        double reached = fmax(rates[other].reached, kt_demand_load(demand, unit));
        if (other != unit)
            most = fmax(most, kt_demand_load(demand, other) / reached);
    }
    return most;
}

/* How much of a run the unit can be held to account for. */
static double share_of_unit(const struct kt_demand *demand, enum kt_unit unit)
{
    double cycles = demand->cycles[unit];
    /* DRAM moves sectors in pairs, so scattered ones cost twice. */
    if (unit == KT_UNIT_GLOBAL)
        cycles += cycles - demand->ideal_cycles[unit];
    return fmin(cycles / demand->run_cycles / kt_limiting_load(unit), 1);
}

double kt_demand_gain(const struct kt_demand *demand, enum kt_unit unit)
{
    double cycles = demand->cycles[unit];
    double after = fmax(demand->ideal_cycles[unit], EMPTY_LAUNCH_CYCLES);
    for (enum kt_unit other = 0; other < KT_UNITS; other++)
        if (other != unit)
            after = fmax(after, demand->cycles[other]);
    if (after >= cycles)
        return 0;
    if (demand->run_cycles <= 0)
        return 1 - after / cycles;
    double left = fmax(demand->ideal_cycles[unit] / cycles, share_of_others(demand, unit));
    double working = fmax(1 - EMPTY_LAUNCH_CYCLES / demand->run_cycles, 0);
    return working * fmax(1 - left, 0) * share_of_unit(demand, unit);
}

double kt_demand_of_dram(const struct kt_demand *demand)
{
    if (demand->run_cycles <= 0)
        return 0;
    double load = demand->ideal_cycles[KT_UNIT_GLOBAL] / demand->run_cycles;
    return load / rates[KT_UNIT_GLOBAL].reached;
}

const struct kt_access_count *kt_demand_worst(const struct kt_demand *demand, unsigned kinds,
                                              bool by_lanes)
{
    const struct kt_access_count *worst = NULL;
    uint64_t most = 0;
    kt_array_each (count, &demand->counts.sites) {
        uint64_t amount = by_lanes ? count->lanes : kt_access_excess(count);
        if (kinds >> count->access & 1 && amount > most) {
            worst = count;
            most = amount;
        }
    }
    return worst;
}
