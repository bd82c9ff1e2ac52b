/* What an instruction means to the pass. */
#pragma once

#include "capture/ptx/module.h"

enum kt_ptx_effect {
    KT_PTX_WORK,        /* anything that is not listed */
    KT_PTX_BOOKKEEPING, /* may stand in a loop that only waits */
    KT_PTX_BRANCH,
    KT_PTX_INDEXED_BRANCH,
    KT_PTX_CALL,
    KT_PTX_RETURN,
    KT_PTX_EXIT,
    KT_PTX_TRAP,
    KT_PTX_WAIT,
    KT_PTX_BARRIER,   /* a wait for other warps, which a warp runs past until it touches memory */
    KT_PTX_GRID_WAIT, /* for an earlier launch; a warp may run past it too */
    KT_PTX_TRY_WAIT,  /* blocks for a while, and may fail */
    KT_PTX_TEST_WAIT, /* never blocks */
    KT_PTX_COPY_ISSUE,
    KT_PTX_MULTIPLY_ISSUE,
    KT_PTX_MULTIPLY_COMMIT
};

struct kt_ptx_meaning {
    enum kt_ptx_effect effect;
    const char *name; /* of a wait or an issue */
};

static inline bool kt_ptx_is_try(enum kt_ptx_effect effect)
{
    return effect == KT_PTX_TRY_WAIT || effect == KT_PTX_TEST_WAIT;
}

/* Whether it waits in one instruction. */
static inline bool kt_ptx_is_wait(enum kt_ptx_effect effect)
{
    return effect == KT_PTX_WAIT || effect == KT_PTX_BARRIER || effect == KT_PTX_GRID_WAIT;
}

/* Whether PTX requires every lane of the warp that has not exited to run it. */
bool kt_ptx_is_aligned(const struct kt_ptx_statement *statement);
/* Labels count as bookkeeping, and markers as work. */
struct kt_ptx_meaning kt_ptx_meaning_of(const struct kt_ptx_statement *statement);
/* The first word among the operands, after so many commas outside brackets; empty if none. */
struct kt_ptx_text kt_ptx_operand(const struct kt_ptx_statement *statement, unsigned commas);
