/* The PTX pass. It leaves each kernel as it is, and adds a twin with the prologue, probes and end
 * records that the header would give it. The agent chooses between the two at each launch. The pass
 * only adds text, so what it does not understand reaches ptxas as it was. IKET's annotations alone
 * are taken out, of the kernel and of its twin. */
#pragma once

#include "base/array.h"
#include "base/buffer.h"
#include "base/map.h"
#include "capture/launcher/auto.h"
#include "model/places.h"

struct kt_ptx_options {
    uint32_t level;                    /* a kt_auto_level */
    bool (*wants)(const char *kernel); /* NULL: every kernel */
    const char *only; /* if not NULL, no other kernel gets a twin, and a rebuild leaves them out */
    bool skips_wgmma; /* kernels that issue it get no twin */
    double deadline;  /* by kt_now, at which a rebuild gives up; or 0 */
    /* Registers that kernels may use, by kt_hash_text(symbol, 0); or NULL. */
    const struct kt_map *register_limits;
    bool lists_places;
};

struct kt_ptx_outcome {
    char *symbol;
    bool instrumented;
    bool is_bounded; /* ptxas knows how many threads its blocks have */
    bool syncs_grid; /* as far as can be told: it uses a cooperative launch */
    char *remark;    /* why a wanted kernel was left alone, or what its trace lacks; or NULL */
};

struct kt_ptx_result {
    struct kt_buffer text;
    KT_ARRAY(struct kt_ptx_outcome) kernels;
    kt_places places;    /* in the order of the text, if the options ask for them */
    size_t instrumented; /* how many kernels have a twin */
    char target[16];     /* "sm_90a" */
};

/* Gives the module with its twins, and an outcome for each kernel. Fails on what is not PTX and on
 * a misspelt marker, but not on a kernel that it must leave alone. The result must be freed even
 * after a failure. */
bool kt_ptx_instrument(struct kt_ptx_result *result, const char *text, size_t size,
                       const struct kt_ptx_options *options, struct kt_error *error);
void kt_ptx_result_free(struct kt_ptx_result *result);
/* A quick look, which may say yes in error but never no. */
bool kt_ptx_may_have_markers(const char *text, size_t size);
