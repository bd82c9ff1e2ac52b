/* Atomics crowd into a few words of shared memory, or into a small table in global memory. What
 * that costs depends on their kind, which the counts do not tell: the hardware combines some, and
 * others are loops that try again. So they are blamed for time that neither a unit's load nor a
 * warp's instructions account for, as far as they could take it at worst. */
#include "analyze/why/cause.h"

#include <math.h>

enum {
    /* Of an update that waits its turn, at worst. */
    SHARED_CYCLES = 16,
    GLOBAL_CYCLES = 4,
    WORDS_OF_LINE = 32,
    LEAST_LANES_PER_WORD = 2,
    LEAST_CONTENDING_WARPS = 8 /* fewer meet by chance */
};

/* Atomics that wait in shared memory keep it busy. */
static const double least_l1_percent = 40;

static double worst_shared_cycles(const struct kt_evidence *evidence,
                                  const struct kt_access_count *count)
{
    if (count->lanes < LEAST_LANES_PER_WORD * count->addresses)
        return 0;
    if (evidence->kinds & KT_READS_COUNTERS &&
        evidence->counters.percent[KT_METRIC_L1] < least_l1_percent)
        return 0;
    double turns = (double)count->requests * (double)count->lanes / (double)count->addresses;
    return turns * SHARED_CYCLES * evidence->demand.scale / evidence->demand.sms;
}

/* L2 updates one line at a time, and the neighbours of a common word are taken to be as common.
 * Lanes that take neighbouring words update a line together. */
static double worst_global_cycles(const struct kt_demand *demand,
                                  const struct kt_access_count *count)
{
    if (count->contending_warps < LEAST_CONTENDING_WARPS || count->cost < 2 * count->ideal)
        return 0;
    double word_share = (double)count->contending_warps / (double)count->warps;
    double line_share = fmin(word_share * WORDS_OF_LINE, 1);
    return (double)count->lanes * line_share * GLOBAL_CYCLES * demand->scale;
}

static double worst_cycles(const struct kt_evidence *evidence, const struct kt_access_count *count)
{
    if (!count->addresses || !kt_access_is_atomic(count->access))
        return 0;
    if (count->access == KT_ACCESS_SHARED_ATOMIC)
        return worst_shared_cycles(evidence, count);
    return worst_global_cycles(&evidence->demand, count);
}

static void describe(const struct kt_access_count *count, struct kt_diagnosis *diagnosis)
{
    if (count->access == KT_ACCESS_SHARED_ATOMIC) {
        kt_buffer_printf(&diagnosis->evidence,
                         "%.1f lanes of each shared_atomic there share an address",
                         (double)count->lanes / (double)count->addresses);
        kt_buffer_printf(&diagnosis->advice,
                         "sum in registers or within each warp first, and add only that sum");
        return;
    }
    kt_buffer_printf(&diagnosis->evidence,
                     "each global_atomic there scatters over a small table: %s of the warps go to "
                     "its commonest word",
                     kt_share_show((double)count->contending_warps, (double)count->warps).text);
    kt_buffer_printf(
        &diagnosis->advice,
        "give each block a table of its own in shared memory, and add that at the end");
}

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_demand *demand = &evidence->demand;
    const struct kt_access_count *worst = NULL;
    double most_cycles = 0;
    kt_array_each (count, &demand->counts.sites) {
        double cycles = worst_cycles(evidence, count);
        if (cycles > most_cycles) {
            worst = count;
            most_cycles = cycles;
        }
    }
    if (!worst || demand->run_cycles <= 0)
        return false;
    struct kt_load busiest = kt_busiest_measured(evidence);
    if (kt_measured_is_at_limit(evidence) && !kt_load_is_of(&busiest, KT_METRIC_L1))
        return false;
    struct kt_warp_work work = kt_demand_of_warp(demand);
    if (evidence->account.running_ticks < 2 * (work.own_cycles + work.most_load_cycles))
        return false;
    diagnosis->gain = fmin(most_cycles / demand->run_cycles, kt_demand_headroom(demand));
    describe(worst, diagnosis);
    kt_buffer_printf(&diagnosis->evidence, "; that this takes the time is inferred");
    kt_diagnosis_blame_counts(diagnosis, evidence, worst->site);
    return true;
}

const struct kt_cause kt_crowded_atomics_cause = {
    .name = "atomics", .reads = KT_READS_ACCOUNT | KT_READS_COUNTS, .judge = judge};
