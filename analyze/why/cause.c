#include "analyze/why/cause.h"

#include <math.h>

struct kt_label kt_evidence_percent(const struct kt_evidence *evidence, double ns)
{
    return kt_share_show(ns, evidence->account.total_ns);
}

static void point_to(struct kt_diagnosis *diagnosis, const struct kt_site *site)
{
    struct kt_label place = kt_site_place(site);
    kt_buffer_printf(&diagnosis->where, "%s", *place.text ? place.text : site->name);
    diagnosis->proof.file = site->line ? site->file : NULL;
    diagnosis->proof.line = site->line;
}

void kt_diagnosis_own_guess(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence)
{
    const struct kt_account *account = &evidence->account;
    if (account->is_of_tensor_cores && account->mma_site != KT_NONE)
        kt_buffer_printf(&diagnosis->evidence,
                         "; that they work in \"%s\" alone is a guess from that name",
                         evidence->trace->sites.items[account->mma_site].name);
}

void kt_diagnosis_blame_stall(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence)
{
    const struct kt_stall_group *place = &evidence->main_stall_place;
    const struct kt_stall_sums *all = &evidence->stalls;
    enum kt_stall_reason reason = evidence->main_stall;
    diagnosis->where.size = 0;
    kt_buffer_printf(&diagnosis->where, "%s", kt_stall_group_place(place).text);
    diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "stalls"};
    diagnosis->proof.file = place->line ? place->file : NULL;
    diagnosis->proof.line = place->line;
    kt_buffer_printf(
        &diagnosis->evidence, "%s of the samples find a warp %s, and %s do so there",
        kt_share_show((double)all->by_reason[reason], (double)all->samples).text,
        kt_stall_reason_words(reason),
        kt_share_show((double)place->sums.by_reason[reason], (double)all->samples).text);
}

void kt_diagnosis_blame_counts(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence,
                               uint32_t site)
{
    diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "memory"};
    point_to(diagnosis, &evidence->trace->sites.items[site]);
}

void kt_diagnosis_weigh(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence,
                        enum kt_unit unit, uint32_t site)
{
    const struct kt_demand *demand = &evidence->demand;
    /* The counters include what the fault wastes, and the counts what the caches serve. */
    double dram_share = fmin(kt_measured_dram_share(evidence), kt_demand_of_dram(demand));
    diagnosis->gain = fmin(kt_demand_gain(demand, unit), 1 - dram_share);
    kt_diagnosis_blame_counts(diagnosis, evidence, site);
    if (demand->run_cycles <= 0)
        kt_buffer_printf(
            &diagnosis->evidence,
            "; no run of a like length was timed, so it is not known that this sets the time");
}

void kt_diagnosis_place(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence,
                        const struct kt_account_entry *entry)
{
    if (!entry)
        return;
    kt_buffer_printf(&diagnosis->evidence, "; %s is in ",
                     kt_evidence_percent(evidence, entry->ns).text);
    if (entry->example.warp != KT_NONE)
        diagnosis->proof = (struct kt_proof){.kind = KT_PROOF_WARPS, .example = entry->example};
    if (entry->code) {
        diagnosis->proof.file = entry->code->lines.first ? entry->code->file : NULL;
        diagnosis->proof.line = entry->code->lines.first;
        kt_buffer_printf(&diagnosis->where, "%s", kt_gap_place(entry->code).text);
        kt_buffer_printf(&diagnosis->evidence, "code whose instructions are ");
        kt_gap_list_instructions(entry->code, &diagnosis->evidence);
        return;
    }
    const struct kt_site *site = &evidence->trace->sites.items[entry->site];
    point_to(diagnosis, site);
    kt_buffer_printf(&diagnosis->evidence, "%s", site->name);
}

static struct kt_proof prove_entry(const struct kt_trace *trace,
                                   const struct kt_account_entry *entry)
{
    struct kt_proof proof = {.kind = KT_PROOF_WARPS, .example = entry->example};
    if (entry->code && entry->code->lines.first) {
        proof.file = entry->code->file;
        proof.line = entry->code->lines.first;
    } else if (entry->site != KT_NONE && trace->sites.items[entry->site].line) {
        proof.file = trace->sites.items[entry->site].file;
        proof.line = trace->sites.items[entry->site].line;
    }
    return proof;
}

struct kt_proof kt_evidence_part_proof(const struct kt_evidence *evidence, enum kt_part part)
{
    kt_array_each (entry, &evidence->account.entries)
        if (entry->part == part && entry->example.warp != KT_NONE && entry->ns > 0)
            return prove_entry(evidence->trace, entry);
    if (part == KT_PART_LAUNCH)
        return (struct kt_proof){.kind = KT_PROOF_REPORT, .report = "kernels"};
    if (kt_part_worth(part) == KT_WORTH_LOST)
        return (struct kt_proof){.kind = KT_PROOF_SMS};
    if (part == KT_PART_UNSEEN)
        return (struct kt_proof){.kind = KT_PROOF_NONE};
    return (struct kt_proof){.kind = KT_PROOF_WARPS, .example = KT_NO_EXAMPLE};
}
