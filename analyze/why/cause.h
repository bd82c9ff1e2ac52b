/* A cause reads the evidence on one kernel, and says how much mending it would gain. It is one file
 * in causes/ and one row in the list below. New evidence is a field of struct kt_evidence. */
#pragma once

#include "analyze/why/loads.h"

/* The faults, which are ranked by their gains. */
/* clang-format off */
#define KT_FAULTS(ROW) \
    ROW(few_blocks) \
    ROW(last_wave) \
    ROW(straggler) \
    ROW(launch_bound) \
    ROW(starved) \
    ROW(unoverlapped) \
    ROW(late_warp) \
    ROW(local_memory) \
    ROW(local_accesses) \
    ROW(uncoalesced) \
    ROW(bank_conflicts) \
    ROW(divergence) \
    ROW(atomics) \
    ROW(crowded_atomics) \
    ROW(counted_latency) \
    ROW(stalled_latency)
/* The limits of the hardware. One is named only where faults explain little of the time. */
#define KT_LIMITS_OF_HARDWARE(ROW) \
    ROW(measured_compute) \
    ROW(measured_bandwidth) \
    ROW(compute) \
    ROW(arithmetic) \
    ROW(memory_bandwidth) \
    ROW(shared_bandwidth)
/* clang-format on */

/* Where a reader can see a claim for themselves. */
enum kt_proof_kind {
    KT_PROOF_NONE,
    KT_PROOF_WARPS,  /* the timeline of the evidence's launch, at the example */
    KT_PROOF_SMS,    /* how that launch's blocks lie on the SMs */
    KT_PROOF_REPORT, /* this kernel's rows in a report */
};

struct kt_proof {
    enum kt_proof_kind kind;
    struct kt_example example;
    const char *report; /* its name */
    /* Whatever the kind: the source that is blamed. NULL and 0 if there is none. */
    const char *file;
    uint32_t line;
};

struct kt_diagnosis {
    const struct kt_cause *cause;
    double gain; /* the share of the kernel's time, from 0 to 1; NaN if it is not known */
    struct kt_buffer where, evidence, advice; /* each may be empty */
    struct kt_proof proof;
};

struct kt_cause {
    const char *name;
    unsigned reads;       /* it is judged only if the evidence has all of these kt_reads */
    unsigned yields_to;   /* and not if it has all of these, which tell the same more surely */
    bool fills_idle_time; /* mending it leaves the units as much to do, so the busiest bounds its
                             gain */
    /* Returns whether there is any evidence of it, and if so fills the diagnosis. */
    bool (*judge)(const struct kt_evidence *evidence, struct kt_diagnosis *diagnosis);
};

#define KT_DECLARE_CAUSE(name) extern const struct kt_cause kt_##name##_cause;
KT_FAULTS(KT_DECLARE_CAUSE)
KT_LIMITS_OF_HARDWARE(KT_DECLARE_CAUSE)
KT_DECLARE_CAUSE(unknown)

/* Where a part of an account can be seen: at the longest stretch of the part's main place. */
struct kt_proof kt_evidence_part_proof(const struct kt_evidence *evidence, enum kt_part part);

/* For causes. */

#define KT_LATENCY_ADVICE                                                                          \
    "keep more loads in flight: make them wider, issue several before using the first, or run "    \
    "more warps"

/* "12.3%" of the account's time. */
struct kt_label kt_evidence_percent(const struct kt_evidence *evidence, double ns);
/* Sets `where` and the proof to the entry's, and appends its name and share to the evidence, after
 * "; ". An entry of NULL adds nothing. */
void kt_diagnosis_place(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence,
                        const struct kt_account_entry *entry);
/* Appends to the evidence, after "; ", that the multiplications were guessed, if they were. */
void kt_diagnosis_own_guess(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence);
/* Sets `where` and the proof to the place of the main stall, and appends to the evidence how often
 * warps were stalled so. */
void kt_diagnosis_blame_stall(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence);
/* Sets `where` and the proof to a site of the counts. */
void kt_diagnosis_blame_counts(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence,
                               uint32_t site);
/* Does that too, and sets the gain to that of relieving the unit. Appends to
 * the evidence what the gain rests on. */
void kt_diagnosis_weigh(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence,
                        enum kt_unit unit, uint32_t site);
