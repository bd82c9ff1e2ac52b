/* The code in which the time goes keeps values in local memory. Nothing counts how often
 * those instructions run, so their part of its time is judged by how much of the code they are. */
#include "analyze/why/cause.h"

#include <math.h>

enum {
    /* The maths library keeps this much for the sine of a huge angle, and almost never uses it. */
    MATHS_FRAME_BYTES = 40
};

/* Local accesses that weigh so much are taken to set the time. */
static const double dominant_share = 1.0 / 3;

static double local_share(const struct kt_gap *code)
{
    double weight = 0;
    for (enum kt_instruction_kind kind = 0; kind < KT_INSTRUCTION_KINDS; kind++)
        weight += (double)code->instructions[kind] * kt_instruction_weight(kind);
    double local = code->instructions[KT_INSTRUCTION_LOCAL];
    return local > 0 ? local * kt_instruction_weight(KT_INSTRUCTION_LOCAL) / weight : 0;
}

static bool judge(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis)
{
    const struct kt_account *account = &evidence->account;
    const struct kt_kernel *kernel = &evidence->trace->kernels.items[evidence->launch->kernel];
    struct kt_pressure pressure =
        kernel->unprobed.registers > 0 ? kernel->unprobed : kt_pressure_of(&kernel->resources);
    if (pressure.local <= MATHS_FRAME_BYTES && pressure.spill_stores <= 0)
        return false;

    const struct kt_account_entry *worst = NULL;
    double worst_ns = 0, local_ns = 0, touched_ns = 0;
    kt_array_each (entry, &account->entries) {
        double ns = entry->code ? entry->ns * local_share(entry->code) : 0;
        local_ns += ns;
        touched_ns += ns > 0 ? entry->ns : 0;
        if (ns > worst_ns) {
            worst = entry;
            worst_ns = ns;
        }
    }
    if (!worst)
        return false;
    diagnosis->gain = local_ns / account->total_ns;
    kt_buffer_printf(&diagnosis->evidence, "each thread has %s bytes of local memory",
                     kt_text_count((uint64_t)KT_MAX(pressure.local, 0)).text);
    kt_diagnosis_place(diagnosis, evidence, worst);
    /* The counts lack spills, so they tell what would remain without those. */
    double counted_gain = kt_demand_most_gain(&evidence->demand) * touched_ns / account->total_ns;
    bool is_dominant = diagnosis->gain > dominant_share && evidence->demand.run_cycles > 0;
    if (is_dominant && counted_gain > diagnosis->gain) {
        diagnosis->gain = counted_gain;
        kt_buffer_printf(&diagnosis->evidence,
                         "; the gain is the time that its counted work leaves over");
    } else {
        kt_buffer_printf(&diagnosis->evidence,
                         "; the gain is a guess from those, not a measurement");
    }
    kt_buffer_printf(&diagnosis->advice,
                     "index arrays only by constants, as in unrolled loops, or move them to shared "
                     "memory; if registers spill, allow more or keep fewer values");
    return true;
}

const struct kt_cause kt_local_memory_cause = {
    .name = "local-memory", .reads = KT_READS_ACCOUNT, .judge = judge};
