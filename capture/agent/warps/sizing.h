/* How large a launch's slots are. A slot has 2^shift bytes. It is better to hold a thread than to
 * lose an event, so slots are as generous as the buffer allows: only what a warp writes is ever
 * copied. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* What is known of the room that one warp of a kernel needs. All zeroes is nothing. */
struct kt_need {
    unsigned bound;           /* a shift that no warp can outgrow, or 0 */
    unsigned seen;            /* one that has held every warp so far, with some to spare, or 0 */
    uint32_t steady_launches; /* since that last grew */
    uint32_t steady_changes;  /* how often its arguments have changed since then */
    uint64_t arguments;       /* a hash of those of its last launch */
    uint32_t most_passes;     /* that it has made in a loop of a graph */
};

/* One launch's part of a block of the buffer. */
struct kt_claim {
    const struct kt_need *need;
    uint32_t warps;
    bool is_in_loop;
    bool may_grow; /* as kt_need_note_arguments said */

    /* kt_claims_plan sets these. */
    uint32_t passes;        /* that get slots; 0 outside a loop */
    uint64_t slots;         /* with those before the room, in which passes are counted */
    unsigned least, wanted; /* shifts; 0 if the launch can never fit */
};

struct kt_budget {
    uint64_t capacity;  /* of the buffer */
    uint64_t available; /* what is free of it */
    bool will_wait;
};

/* The shift of the smallest slot that holds so many cells and any-lane records, or the largest. */
unsigned kt_shift_to_hold(uint64_t cells, uint64_t any_lane_records);
/* Takes in the shift that a whole launch turned out to need. */
void kt_need_learn(struct kt_need *need, unsigned shift);
/* Takes in a hash of a launch's arguments. Returns whether they are new to a kernel that has not
 * yet shown its need to be the same whatever they are. */
bool kt_need_note_arguments(struct kt_need *need, uint64_t arguments);

/* Plans launches that are to have their rooms at the same time. Their least sizes together fit an
 * empty buffer. Returns whether the need of any is unknown. */
bool kt_claims_plan(struct kt_claim *claims, size_t count, struct kt_budget budget);
/* The shift of a claim's slots once halved so many times, though never below its least. */
unsigned kt_claim_shift(const struct kt_claim *claim, unsigned halvings);
/* The slots at the start of a claim that hold its counts of passes. */
uint64_t kt_claim_counter_slots(const struct kt_claim *claim);
