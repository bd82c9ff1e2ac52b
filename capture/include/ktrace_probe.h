/* The PTX of every probe, as inline-assembly templates: %0 is an operand and %% is a percent sign.
 * Not an interface; docs/records.md specifies what they write.
 *
 * How it works. The prologue finds the warp's slot in the room that the host handed over, and keeps
 * a cursor into it. Lane 0 stores for its warp, 16 bytes at a time. A pop only reads the clock, and
 * waits in two registers; the next push stores it together with its own record. So a range costs
 * one store, and a range that never ends is in memory all the same.
 *
 * Once the slot is full the cursor stays where it is, and each event replaces the one before it in
 * a spare cell. So a warp that hangs always shows where. The tally counts all events, which gives
 * the exact loss. Where ptxas can see which probe came before, ktrace_popped folds away, and the
 * additions to ktrace_tally become one.
 *
 * A probe costs the issue slots of its instructions, and a store about one more for each register
 * that it reads. Count both before changing anything here. */
#ifndef KTRACE_PROBE_H
#define KTRACE_PROBE_H

#include "ktrace_layout.h"

/* clang-format off */

#define KTRACE_QUOTE_(text) #text
#define KTRACE_QUOTE(text) KTRACE_QUOTE_(text)
#define KTRACE_N(name) KTRACE_QUOTE(KTRACE_##name)

/* ptxas prints this name when a probe stands in a function that has no prologue. */
#define KTRACE_PTX_CURSOR \
    "KTRACE_needs_KTRACE_KERNEL_first_in_the_kernel_and___forceinline___on_annotated_functions"

/* A cell is stored just after the cursor, which therefore cannot wrap even in the last slot of 4 GiB.
 * ktrace_limit is where the cursor stops, or 0 in a warp that has no slot. ktrace_stores holds in
 * lane 0, if the slot has cells. ktrace_never is false, but ptxas cannot tell. */
#define KTRACE_PTX_LIMIT "ktrace_limit"
#define KTRACE_PTX_DECLARE \
    ".reg .b64 " KTRACE_PTX_CURSOR ";\n" \
    ".reg .b32 " KTRACE_PTX_LIMIT ", ktrace_pop_clock, ktrace_pop_word, ktrace_tally;\n" \
    ".reg .pred ktrace_stores, ktrace_popped, ktrace_never;\n"

/* Events ---------------------------------------------------------------------------------------- */

/* A store that never happens. It is cheapest to shared memory, with an address that is in a register
 * anyway and never changes. */
#define KTRACE_PTX_FENCE_IF(predicate, value) \
    "@" predicate " st.volatile.shared.u32 [ktrace_limit], " value ";\n"

/* A warp that reaches a barrier runs on through arithmetic and readings of the clock, and stops only
 * at a memory instruction. This is one. */
#define KTRACE_PTX_FENCE KTRACE_PTX_FENCE_IF("ktrace_never", "0")

/* A fence that needs the site, %0. Fetching that would else come after the clock, inside the range. */
#define KTRACE_PTX_SITE_FENCE KTRACE_PTX_FENCE_IF("ktrace_never", "%0")

/* A fence that cannot issue before %0 has arrived. */
#define KTRACE_PTX_AWAIT \
    "{ .reg .pred p; setp.eq.and.u32 p, %0, 1, ktrace_never;\n" KTRACE_PTX_FENCE_IF("p", "0") "}\n"

/* Clears bit 0 of the tally in lanes that are here without lane 0. */
#define KTRACE_PTX_CHECK_LANES \
    "{ .reg .b32 active; activemask.b32 active; or.b32 active, active, ~" KTRACE_N(TALLY_COMPLETE) ";\n" \
    "and.b32 ktrace_tally, ktrace_tally, active; }\n"

/* Sets `clock` to the clock's low half, and `word` to its next four bits under those of `from`.
 * `table` is 0xe2 to take `from` as it is, and 0xd1 to invert it. */
#if defined(KTRACE_CLOCK32) && KTRACE_CLOCK32
#define KTRACE_CLOCK_STATUS KTRACE_STATUS_CLOCK32
#define KTRACE_PTX_WORD_0xe2 "mov.b32"
#define KTRACE_PTX_WORD_0xd1 "not.b32"
#define KTRACE_PTX_READ_CLOCK(clock, word, from, table) \
    "mov.u32 " clock ", %%clock; " KTRACE_PTX_WORD_##table " " word ", " from ";\n"
#else
#define KTRACE_CLOCK_STATUS 0
#define KTRACE_PTX_READ_CLOCK(clock, word, from, table) \
    "{ .reg .b64 now; .reg .b32 high;\n" \
    "mov.u64 now, %%clock64; mov.b64 {" clock ", high}, now;\n" \
    "lop3.b32 " word ", high, " KTRACE_N(WORD_CLOCK_MASK) ", " from ", " #table "; }\n"
#endif

/* Moves the cursor on by a cell, under a guard that may be "", and leaves its low half in `low`.
 * Only that half moves, since no slot crosses a multiple of 4 GiB. Moving before storing spares the
 * warp a wait for the store to have read the cursor. Uses `high` and `next`. */
#define KTRACE_PTX_ADVANCE(guard) \
    "mov.b64 {low, high}, " KTRACE_PTX_CURSOR "; add.u32 next, low, " KTRACE_N(CELL_SIZE) ";\n" \
    guard "min.u32 low, next, ktrace_limit; mov.b64 " KTRACE_PTX_CURSOR ", {low, high};\n"

#define KTRACE_PTX_STORE(cell) \
    "st.global.v4.u32 [" KTRACE_PTX_CURSOR "+" KTRACE_N(CELL_SIZE) "], {" cell "};\n"

/* Adds a cell that names no site, and so is kept out of the spare one. */
#define KTRACE_PTX_CELL_WITHOUT_SITE(guard, cell) \
    "{ .reg .b32 low, high, next; .reg .pred store;\n" KTRACE_PTX_ADVANCE(guard) \
    "mov.pred store, 0; " guard "setp.ne.and.u32 store, low, ktrace_limit, ktrace_stores;\n" \
    "@store " KTRACE_PTX_STORE(cell) "}\n"

/* Counts an event. */
#define KTRACE_PTX_TALLY "add.u32 ktrace_tally, ktrace_tally, 2;\n"

#define KTRACE_PTX_CLEAR_POP \
    "mov.b32 ktrace_pop_clock, 0; mov.b32 ktrace_pop_word, 0; mov.pred ktrace_popped, 0;\n"

/* Any event but a pop. %0: the low half of the site's address, or its offset in a table of sites. */
#define KTRACE_PTX_EVENT \
    "{ .reg .b32 clock, word, low, high, next;\n" \
    KTRACE_PTX_READ_CLOCK("clock", "word", "%0", 0xd1) KTRACE_PTX_ADVANCE("") \
    "@ktrace_stores " KTRACE_PTX_STORE("ktrace_pop_clock, ktrace_pop_word, clock, word") "}\n" \
    KTRACE_PTX_CLEAR_POP KTRACE_PTX_TALLY

/* The same, with its check of the lanes, in those lanes where the predicate %1 holds. Unlike a branch
 * around an event, it lets ptxas interleave the instructions that follow. */
#define KTRACE_PTX_GUARDED_EVENT \
    "{ .reg .b32 clock, word, low, high, next, active; .reg .pred store;\n" \
    KTRACE_PTX_READ_CLOCK("clock", "word", "%0", 0xd1) KTRACE_PTX_ADVANCE("@%1 ") \
    "and.pred store, %1, ktrace_stores;\n" \
    "@store " KTRACE_PTX_STORE("ktrace_pop_clock, ktrace_pop_word, clock, word") \
    "mov.b32 active, -1; @%1 activemask.b32 active;\n" \
    "or.b32 active, active, ~" KTRACE_N(TALLY_COMPLETE) "; and.b32 ktrace_tally, ktrace_tally, active; }\n" \
    "@%1 mov.b32 ktrace_pop_clock, 0; @%1 mov.b32 ktrace_pop_word, 0; @%1 mov.pred ktrace_popped, 0;\n" \
    "@%1 " KTRACE_PTX_TALLY

/* The cell after an event that has more to say. %0: a token, or 0; %1, %2: the payload's halves. */
#define KTRACE_PTX_EXTRA(timer) \
    "{ .reg .b32 timer; mov.u32 timer, " timer ";\n" \
    KTRACE_PTX_CELL_WITHOUT_SITE("", "%0, timer, %1, %2") "}\n"
#define KTRACE_PTX_ANCHORED_EXTRA KTRACE_PTX_EXTRA("%%globaltimer_lo")
#define KTRACE_PTX_PAYLOAD_EXTRA KTRACE_PTX_EXTRA("0")

/* Gives a pop that is waiting a cell of its own. */
#define KTRACE_PTX_STORE_POP \
    KTRACE_PTX_CELL_WITHOUT_SITE("@ktrace_popped ", "ktrace_pop_clock, ktrace_pop_word, 0, 0")

/* Before code that has no probes and may hang, lest the warp seem to be in the range that it left. */
#define KTRACE_PTX_FLUSH KTRACE_PTX_STORE_POP KTRACE_PTX_CLEAR_POP

#define KTRACE_PTX_POP_WITH(read) \
    KTRACE_PTX_STORE_POP read "mov.pred ktrace_popped, 1;\n" KTRACE_PTX_TALLY

/* For sm_90 alone, whose timer is known to keep its low five bits zero. */
#define KTRACE_PTX_POP_HOPPER KTRACE_PTX_POP_WITH( \
    "{ .reg .b32 timer; mov.u32 timer, %%globaltimer_lo;\n" \
    KTRACE_PTX_READ_CLOCK("ktrace_pop_clock", "ktrace_pop_word", "timer", 0xe2) "}\n")

/* Follows that pop on any other GPU, whose timer may set the bit that tells a site from a pop. */
#define KTRACE_PTX_MARK_AS_POP "and.b32 ktrace_pop_word, ktrace_pop_word, ~" KTRACE_N(WORD_SITE) ";\n"

#define KTRACE_PTX_POP KTRACE_PTX_POP_HOPPER KTRACE_PTX_MARK_AS_POP

/* KTRACE_PTX_POP_HOPPER for a wait that the PTX pass found. Reading the timer takes some 14 cycles,
 * which are no waiting, so the clock comes first. */
#define KTRACE_PTX_WAIT_POP_HOPPER KTRACE_PTX_POP_WITH( \
    "{ .reg .b64 now; .reg .b32 high, timer;\n" \
    "mov.u64 now, %%clock64; mov.b64 {ktrace_pop_clock, high}, now; mov.u32 timer, %%globaltimer_lo;\n" \
    "lop3.b32 ktrace_pop_word, high, " KTRACE_N(WORD_CLOCK_MASK) ", timer, 0xe2; }\n")

/* The pop of a site with KTRACE_SITE_UNTIMED. */
#define KTRACE_PTX_UNTIMED_POP KTRACE_PTX_POP_WITH( \
    "{ .reg .b64 now; mov.u64 now, %%clock64; mov.b64 {ktrace_pop_clock, ktrace_pop_word}, now; }\n")

/* Sets %0 to a number that is not zero, and that no other event of the warp gets. */
#define KTRACE_PTX_TOKEN "cvt.u32.u64 %0, " KTRACE_PTX_CURSOR "; or.b32 %0, %0, 1;\n"

/* What the ends of a warp and any-lane records share ---------------------------------------------- */

/* Sets `slot`, and `quarter` to a quarter of its size: that is how far the spare cell is aligned.
 * Leaves the high half of the address in b. Uses a and d. */
#define KTRACE_PTX_FIND_SLOT \
    "add.u32 d, ktrace_limit, " KTRACE_N(CELL_SIZE) "; neg.s32 quarter, d; and.b32 quarter, quarter, d;\n" \
    "mov.b64 {a, b}, " KTRACE_PTX_CURSOR "; mad.lo.u32 a, quarter, -3, d; mov.b64 slot, {a, b};\n"

/* Sets a, b and c to a stamp. Uses d and now. */
#define KTRACE_PTX_STAMP \
    "mov.u64 now, %%clock64; mov.b64 {a, c}, now;\n" \
    "mov.u64 now, %%globaltimer; mov.b64 {b, d}, now;\n" \
    "and.b32 c, c, " KTRACE_N(STAMP_CLOCK_MASK) ";\n" \
    "mad.lo.u32 c, d, 1 << " KTRACE_N(STAMP_TIMER_SHIFT) ", c;\n" \
    "mov.u32 d, %%smid; mad.lo.u32 c, d, 1 << " KTRACE_N(STAMP_SM_SHIFT) ", c;\n"

/* Sets p in the first of the lanes in the mask `active`. Uses d. */
#define KTRACE_PTX_FIRST_LANE \
    "mov.u32 d, %%lanemask_lt; and.b32 d, d, active; setp.eq.u32 p, d, 0;\n"

/* Any-lane records ------------------------------------------------------------------------------ */

#define KTRACE_PTX_ANY_LANE_CLOCK KTRACE_PTX_FENCE "mov.u64 %0, %%clock64;\n"

/* Sets a to the number of the first of so many records. Lanes do not share a cursor, so they count
 * these records in the slot's status. */
#define KTRACE_PTX_CLAIM(count) \
    "atom.global.add.u32 a, [slot+" KTRACE_N(SLOT_STATUS) "], " #count " << " KTRACE_N(STATUS_ANY_LANE_SHIFT) ";\n" \
    "shr.u32 a, a, " KTRACE_N(STATUS_ANY_LANE_SHIFT) ";\n"

/* %0: the site, as for an event. `choose` sets p in the lanes that make a record, and `claim` sets a
 * to its number. */
#define KTRACE_PTX_ANY_LANE_RECORD(choose, claim, clocks, payload) \
    "{ .reg .b64 slot, at; .reg .b32 a, b, d, quarter, active, timer; .reg .pred p;\n" \
    "mov.u32 timer, %%globaltimer_lo;\n" \
    choose \
    "setp.ne.and.u32 p, ktrace_limit, 0, p; @!p bra KTRACE_DONE;\n" \
    KTRACE_PTX_FIND_SLOT \
    claim \
    "mad.lo.u32 a, a, " KTRACE_N(ANY_LANE_SIZE) ", " KTRACE_N(SPARE_SIZE) ";\n" \
    "add.u32 d, a, " KTRACE_N(ANY_LANE_SIZE) "; setp.gt.u32 p, d, quarter; @p bra KTRACE_DONE;\n" \
    "add.u32 a, a, ktrace_limit; add.u32 a, a, " KTRACE_N(CELL_SIZE) "; mov.b64 at, {a, b};\n" \
    "st.global.v2.u64 [at], {" clocks "};\n" \
    "mov.b64 {a, b}, " payload "; st.global.v4.u32 [at+16], {a, b, %0, timer};\n" \
    "KTRACE_DONE: }\n"

/* One record for the lanes that are here. %1, %2: the first and last clock; %3: the payload. */
#define KTRACE_PTX_ANY_LANE \
    KTRACE_PTX_ANY_LANE_RECORD("activemask.b32 active;\n" KTRACE_PTX_FIRST_LANE, KTRACE_PTX_CLAIM(1), \
                               "%1, %2", "%3")

/* The prologue. %0 is the address of the control block ------------------------------------------- */

#define KTRACE_PTX_SETTING(to, name) "ld.const.u32 " to ", [%0+" KTRACE_N(CONTROL_##name) "];\n"

/* If `room` names a parameter, sets it to that. The driver lets a kernel read any of its own. */
#define KTRACE_PTX_FOLLOW(load_parameter) \
    "mov.b64 {a, b}, room; setp.eq.u32 p, a, " KTRACE_N(HANDOVER_PARAMETER) ";\n" \
    "@p " load_parameter ".u64 room, [b];\n"

/* %1: the address of the kernel's own word. */
#define KTRACE_PTX_OWN_HANDOVER(load_parameter) \
    "ld.const.u64 room, [%1];\n" KTRACE_PTX_FOLLOW(load_parameter)

#define KTRACE_PTX_MODULE_HANDOVER(load_parameter) \
    "setp.eq.u64 p, room, " KTRACE_N(HANDOVER_UNSET) ";\n" \
    "@p ld.const.u64 room, [%0+" KTRACE_N(CONTROL_HANDOVER) "];\n" KTRACE_PTX_FOLLOW(load_parameter)

/* Sets `index` and `first` as they are in a launch with KTRACE_HANDOVER_LINEAR. */
#define KTRACE_PTX_LINEAR_INDEX \
    "mov.u32 a, %%ctaid.x; mov.u32 b, %%ntid.x; mov.u32 c, %%tid.x;\n" \
    "mad.lo.u32 index, a, b, c; shr.u32 index, index, 5;\n" \
    "and.b32 c, c, 31; setp.eq.u32 first, c, 0;\n"

/* Sets `block`, `warp` within it, the `warps` of a block, and `first` in lane 0, for any shape. */
#define KTRACE_PTX_FIND_WARP \
    "mov.u32 c, %%tid.z; mov.u32 a, %%ntid.y; mov.u32 b, %%tid.y; mad.lo.u32 c, c, a, b;\n" \
    "mov.u32 d, %%ntid.x; mov.u32 b, %%tid.x; mad.lo.u32 c, c, d, b; shr.u32 warp, c, 5;\n" \
    "and.b32 c, c, 31; setp.eq.u32 first, c, 0;\n" \
    "mul.lo.u32 d, d, a; mov.u32 a, %%ntid.z; mad.lo.u32 d, d, a, 31; shr.u32 warps, d, 5;\n" \
    "mov.u32 c, %%ctaid.z; mov.u32 a, %%nctaid.y; mov.u32 b, %%ctaid.y; mad.lo.u32 c, c, a, b;\n" \
    "mov.u32 a, %%nctaid.x; mov.u32 b, %%ctaid.x; mad.lo.u32 block, c, a, b;\n"

/* Replaces `count` by the number of bits below it in the mask a. */
#define KTRACE_PTX_CHOSEN_BELOW(count) \
    "shl.b32 " count ", -1, " count "; not.b32 " count ", " count ";\n" \
    "and.b32 " count ", " count ", a; popc.b32 " count ", " count ";\n"

/* Leaves unless this warp is chosen, and numbers `block`, `warp` and `warps` among the chosen. */
#define KTRACE_PTX_SAMPLE \
    KTRACE_PTX_SETTING("a", BLOCK_FIRST) "sub.u32 b, block, a;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_SPAN) "setp.ge.u32 p, b, a;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_STEP) "div.u32 block, b, a;\n" \
    "mul.lo.u32 a, a, block; setp.ne.or.u32 p, a, b, p;\n" \
    KTRACE_PTX_SETTING("a", WARP_MASK) "shr.u32 b, a, warp; and.b32 b, b, 1; setp.eq.or.u32 p, b, 0, p;\n" \
    "@p bra KTRACE_UNPLACED;\n" \
    KTRACE_PTX_CHOSEN_BELOW("warp") KTRACE_PTX_CHOSEN_BELOW("warps")

/* Sets `room` from its ticket, or leaves. A launch from the device, whose grid id is negative, may see
 * its parent's ticket. In a loop of a graph, a warp counts its passes in a word before the room, and
 * has a slot for each. */
#define KTRACE_PTX_READ_TICKET \
    "ld.global.v4.u32 {a, b, warps, c}, [room+-" KTRACE_N(HANDOVER_TICKET) "]; mov.b64 room, {a, b};\n" \
    "setp.ge.u32 p, index, warps; mov.u64 now, %%gridid; setp.lt.or.s64 p, now, 0, p;\n" \
    "@p bra KTRACE_UNPLACED;\n" \
    "setp.eq.u32 p, c, 0; @p bra KTRACE_PLACED;\n" \
    "and.b64 now, room, ~" KTRACE_N(HANDOVER_FLAGS_MASK) "; mad.wide.s32 now, index, -4, now;\n" \
    "mov.b32 a, 0; @first atom.global.add.u32 a, [now+-4], 1; shfl.sync.idx.b32 a, a, 0, 31, -1;\n" \
    "setp.ge.u32 p, a, c; @p bra KTRACE_UNPLACED;\n" \
    "mad.lo.u32 index, a, warps, index; bra KTRACE_PLACED;\n"

/* Points the cursor at slot `index` of `room`, and stores the start. */
#define KTRACE_PTX_OPEN_SLOT \
    "cvt.u32.u64 a, room; shf.l.wrap.b32 d, 0, 1, a;\n" \
    "mad.wide.u32 room, index, d, room; mov.b64 {a, b}, room; and.b32 a, a, ~" KTRACE_N(HANDOVER_FLAGS_MASK) ";\n" \
    "setp.gt.and.u32 ktrace_stores, d, 1 << " KTRACE_N(MIN_SHIFT) ", first;\n" \
    "shr.u32 d, d, 2; mad.lo.u32 d, d, 3, a; sub.u32 ktrace_limit, d, " KTRACE_N(CELL_SIZE) ";\n" \
    "add.u32 a, a, " KTRACE_N(FIRST_CURSOR) "; mov.b64 " KTRACE_PTX_CURSOR ", {a, b};\n" KTRACE_PTX_STAMP \
    "@first " KTRACE_PTX_STORE("a, b, c, " KTRACE_N(STATUS_STARTED) " | " KTRACE_N(CLOCK_STATUS))

/* Follows KTRACE_PTX_DECLARE. `fetch` sets `room` to a handover, and `fetch_again` may replace one that
 * is not linear. Short warps are bound by the instructions on the first way to KTRACE_PLACED. */
#define KTRACE_PTX_PROLOGUE(fetch, fetch_again) \
    "{ .reg .b64 room, now; .reg .b32 a, b, c, d, block, warp, warps, index; .reg .pred p, first;\n" \
    fetch KTRACE_PTX_LINEAR_INDEX \
    "cvt.u32.u64 a, room; and.b32 a, a, " KTRACE_N(HANDOVER_LINEAR) "; setp.ne.u32 p, a, 0;\n" \
    "@p bra.uni KTRACE_PLACED;\n" \
    fetch_again \
    "setp.le.u64 p, room, " KTRACE_N(HANDOVER_NONE) "; @p bra.uni KTRACE_UNPLACED;\n" \
    KTRACE_PTX_FIND_WARP \
    KTRACE_PTX_SETTING("a", SAMPLED) "setp.ne.u32 p, a, " KTRACE_N(SAMPLED) "; @p bra.uni KTRACE_CHOSEN;\n" \
    KTRACE_PTX_SAMPLE \
    "KTRACE_CHOSEN: mad.lo.u32 index, block, warps, warp;\n" \
    "cvt.u32.u64 a, room; and.b32 a, a, " KTRACE_N(HANDOVER_KIND_MASK) ";\n" \
    "setp.ne.u32 p, a, " KTRACE_N(HANDOVER_TICKET) "; @p bra.uni KTRACE_PLACED;\n" \
    KTRACE_PTX_READ_TICKET \
    "KTRACE_UNPLACED: mov.b64 " KTRACE_PTX_CURSOR ", 0; mov.pred ktrace_stores, 0; mov.b32 ktrace_limit, 0;\n" \
    "bra KTRACE_DONE;\n" \
    "KTRACE_PLACED:\n" KTRACE_PTX_OPEN_SLOT \
    /* Tells ptxas that the lanes are together again, so that it goes on using uniform registers. */ \
    "KTRACE_DONE: bar.warp.sync -1; }\n" \
    "setp.eq.u32 ktrace_never, ktrace_limit, 1;\n" \
    KTRACE_PTX_CLEAR_POP "mov.b32 ktrace_tally, " KTRACE_N(TALLY_COMPLETE) ";\n"

/* The epilogue ---------------------------------------------------------------------------------- */

/* Memory must read a sector back to store half of it, so the last is filled up. This is also the
 * fence before the stamp. Sets `low` to the cursor. Uses a. */
#define KTRACE_PTX_FILL_SECTOR \
    "cvt.u32.u64 low, " KTRACE_PTX_CURSOR "; and.b32 a, low, " KTRACE_N(CELL_SIZE) ";\n" \
    "setp.ne.and.u32 p, a, 0, first;\n" \
    "@p st.global.v4.u32 [" KTRACE_PTX_CURSOR "+2*" KTRACE_N(CELL_SIZE) "], {0, 0, 0, 0};\n"

#define KTRACE_PTX_STORE_TOTALS \
    "@first st.global.v4.u32 [slot+" KTRACE_N(SLOT_TOTALS) "], {ktrace_pop_clock, ktrace_pop_word, low, ktrace_tally};\n"

/* A lane made an event without lane 0 if a check said so, or if lane 0 has ended with fewer. Uses d
 * and low. */
#define KTRACE_PTX_REPORT_MISSED \
    "ld.volatile.global.v2.u32 {low, d}, [slot+" KTRACE_N(SLOT_CURSOR) "]; setp.ne.u32 p, low, 0;\n" \
    "sub.u32 d, ktrace_tally, d; setp.ge.and.s32 p, d, 2, p;\n" \
    "and.b32 d, ktrace_tally, " KTRACE_N(TALLY_COMPLETE) "; setp.eq.or.u32 p, d, 0, p;\n" \
    "@p red.global.or.b32 [slot+" KTRACE_N(SLOT_STATUS) "], " KTRACE_N(STATUS_MISSED) ";\n"

/* Lanes may get here apart and must not wait for each other: those still at work can depend on these
 * having exited. Each group then stores its stamp and counts itself, and the last stamp stays. */
#define KTRACE_PTX_EPILOGUE \
    "{ .reg .b64 now, slot; .reg .b32 a, b, c, d, quarter, active, low, grid; .reg .pred p, first;\n" \
    "setp.eq.u32 p, ktrace_limit, 0; @p bra KTRACE_DONE;\n" \
    "mov.u32 d, %%laneid; setp.eq.u32 first, d, 0;\n" \
    KTRACE_PTX_FILL_SECTOR KTRACE_PTX_FIND_SLOT KTRACE_PTX_STAMP \
    "mov.u64 now, %%gridid; cvt.u32.u64 grid, now;\n" \
    KTRACE_PTX_STORE_TOTALS \
    "activemask.b32 active; or.b32 d, ktrace_tally, ~" KTRACE_N(TALLY_COMPLETE) "; and.b32 d, d, active;\n" \
    "setp.ne.u32 p, d, -1; vote.sync.any.pred p, p, active; @p bra KTRACE_APART;\n" \
    "or.b32 c, c, " KTRACE_N(STAMP_WHOLE_WARP) ";\n" \
    "@first st.global.v4.u32 [slot+" KTRACE_N(SLOT_END) "], {a, b, c, grid};\n" \
    "bra KTRACE_DONE;\n" \
    "KTRACE_APART:\n" KTRACE_PTX_REPORT_MISSED \
    KTRACE_PTX_FIRST_LANE \
    "@p st.volatile.global.v4.u32 [slot+" KTRACE_N(SLOT_END) "], {a, b, c, grid};\n" \
    "popc.b32 a, active; shl.b32 a, a, " KTRACE_N(STATUS_LANES_SHIFT) ";\n" \
    "@p red.global.add.u32 [slot+" KTRACE_N(SLOT_STATUS) "], a;\n" \
    "KTRACE_DONE: }\n"

/* clang-format on */

#endif
