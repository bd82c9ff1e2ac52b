/* The PTX of every probe, as inline-assembly templates: %0 is an operand and %% is a percent sign.
 * Not an interface; docs/architecture.md explains the scheme. */
#ifndef KTRACE_PROBE_H
#define KTRACE_PROBE_H

#include "ktrace_layout.h"

/* clang-format off */

#define KTRACE_QUOTE_(text) #text
#define KTRACE_QUOTE(text) KTRACE_QUOTE_(text)
#define KTRACE_N(name) KTRACE_QUOTE(KTRACE_##name)
#define KTRACE_PTX_SETTING(to, name) "ld.const.u32 " to ", [%0+" KTRACE_N(CONTROL_##name) "];\n"
#define KTRACE_PTX_ADDRESS(to, name) "ld.const.u64 " to ", [%0+" KTRACE_N(CONTROL_##name) "];\n"

#ifndef KTRACE_SITE_FORM
#define KTRACE_SITE_FORM 0
#endif

/* ptxas prints this name when a probe stands in a function that has no prologue. */
#define KTRACE_PTX_CURSOR \
    "KTRACE_needs_KTRACE_KERNEL_first_in_the_kernel_and___forceinline___on_annotated_functions"

/* A record waits in ktrace_clock and ktrace_word until the next probe stores it. That store comes
 * before the next reading of the clock, and keeps the reading from running ahead of a barrier. */
#define KTRACE_PTX_DECLARE \
    ".reg .b64 " KTRACE_PTX_CURSOR ";\n" \
    ".reg .b32 ktrace_clock, ktrace_word, ktrace_end, ktrace_header, ktrace_tally, ktrace_lag;\n" \
    ".reg .pred ktrace_room;\n"

/* The cursor keeps counting past the end, which gives the exact loss. ktrace_room never comes
 * back once false, so a cursor that wraps cannot write. */
#define KTRACE_PTX_MOVE(bytes, then) \
    "{ .reg .b32 low, high;\n" \
    "mov.b64 {low, high}, " KTRACE_PTX_CURSOR "; add.u32 low, low, " bytes ";\n" \
    "mov.b64 " KTRACE_PTX_CURSOR ", {low, high};\n" \
    then "setp.lt.and.u32 ktrace_room, low, ktrace_end, ktrace_room; }\n"

/* A push leaves the cursor one record behind, by ktrace_lag, and its pop moves it for both. Where
 * ptxas can see which came before, the lag costs nothing and a range is checked only once. */
#define KTRACE_PTX_CATCH_UP \
    "{ .reg .pred behind; setp.ne.u32 behind, ktrace_lag, 0;\n" \
    KTRACE_PTX_MOVE("ktrace_lag", "@behind ") "mov.u32 ktrace_lag, 0; }\n"

#define KTRACE_PTX_FLUSH \
    KTRACE_PTX_CATCH_UP \
    "@ktrace_room st.global.v2.u32 [" KTRACE_PTX_CURSOR "], {ktrace_clock, ktrace_word};\n"

/* The record after the last that fits may land on the word at ktrace_end, which is written later.
 * Moving before storing spares ptxas a copy of the cursor. */
#define KTRACE_PTX_ADVANCE \
    "{ .reg .b32 bytes; add.u32 bytes, ktrace_lag, " KTRACE_N(RECORD_SIZE) "; mov.u32 ktrace_lag, 0;\n" \
    KTRACE_PTX_MOVE("bytes", "@ktrace_room st.global.v2.u32 [" KTRACE_PTX_CURSOR "+-8], {ktrace_clock, ktrace_word};\n") \
    "}\n"

/* Sets the waiting record to the clock, and to its next four bits under the word that `set_word`
 * gives. `table` is 0xe2 to take that word as it is, and 0xd1 to invert it. */
#if defined(KTRACE_CLOCK32) && KTRACE_CLOCK32
#define KTRACE_CLOCK_FORM KTRACE_FORM_CLOCK32
#define KTRACE_PTX_WORD_0xe2 "mov.b32"
#define KTRACE_PTX_WORD_0xd1 "not.b32"
#define KTRACE_PTX_READ_CLOCK(set_word, table) \
    "{ .reg .b32 word;\n" set_word "mov.u32 ktrace_clock, %%clock;\n" \
    KTRACE_PTX_WORD_##table " ktrace_word, word; }\n"
#else
#define KTRACE_CLOCK_FORM 0
#define KTRACE_PTX_READ_CLOCK(set_word, table) \
    "{ .reg .b64 now; .reg .b32 high, word;\n" \
    set_word "mov.u64 now, %%clock64;\n" \
    "mov.b64 {ktrace_clock, high}, now;\n" \
    "lop3.b32 ktrace_word, high, " KTRACE_N(WORD_CLOCK_MASK) ", word, " #table "; }\n"
#endif

/* %0: the low half of the site's address, or its offset under KTRACE_FORM_SITE_OFFSETS.
 * Bit 0 of ktrace_tally stays set while lane 0 takes part; the others count extra records. */
#define KTRACE_PTX_EVENT \
    KTRACE_PTX_FLUSH "mov.u32 ktrace_lag, " KTRACE_N(RECORD_SIZE) ";\n" \
    "{ .reg .b32 active; activemask.b32 active; or.b32 active, active, ~1;\n" \
    "and.b32 ktrace_tally, ktrace_tally, active; }\n" \
    KTRACE_PTX_READ_CLOCK("mov.b32 word, %0;\n", 0xd1)

/* For sm_90 alone, whose timer is known to keep its low five bits zero. */
#define KTRACE_PTX_POP_HOPPER \
    KTRACE_PTX_ADVANCE KTRACE_PTX_READ_CLOCK("mov.u32 word, %%globaltimer_lo;\n", 0xe2)

#define KTRACE_PTX_POP \
    KTRACE_PTX_POP_HOPPER "and.b32 ktrace_word, ktrace_word, ~" KTRACE_N(WORD_SITE) ";\n"

/* Adds a record that belongs to the event before it. */
#define KTRACE_PTX_EXTRA(low, high) \
    KTRACE_PTX_ADVANCE \
    "add.u32 ktrace_tally, ktrace_tally, 2;\n" \
    "mov.b32 ktrace_clock, " low "; mov.b32 ktrace_word, " high ";\n"

/* %0: a token, or 0. */
#define KTRACE_PTX_ANCHOR \
    "{ .reg .b32 timer; mov.u32 timer, %%globaltimer_lo;\n" KTRACE_PTX_EXTRA("%0", "timer") "}\n"

/* %0, %1: the low and high halves of the value. */
#define KTRACE_PTX_PAYLOAD KTRACE_PTX_EXTRA("%0", "%1")

/* Sets %0 to a number that is not zero and that no other event of the warp gets. */
#define KTRACE_PTX_TOKEN KTRACE_PTX_CATCH_UP "cvt.u32.u64 %0, " KTRACE_PTX_CURSOR "; or.b32 %0, %0, 1;\n"

/* A store of %0 cannot issue before the value has arrived. The next record overwrites it. */
#define KTRACE_PTX_AWAIT \
    KTRACE_PTX_CATCH_UP "@ktrace_room st.volatile.global.u32 [" KTRACE_PTX_CURSOR "], %0;\n"

/* Sets `header` to the address of this warp's header. Uses a and b. */
#define KTRACE_PTX_FIND_HEADER \
    KTRACE_PTX_ADDRESS("header", HEADERS) \
    KTRACE_PTX_SETTING("a", HEADER_MASK) \
    "and.b32 a, a, ktrace_header;\n" \
    "mad.wide.u32 header, a, " KTRACE_N(HEADER_SIZE) ", header;\n"

/* Sets a, b and c to a stamp. Uses d and now. */
#define KTRACE_PTX_STAMP \
    "mov.u64 now, %%clock64; mov.b64 {a, c}, now;\n" \
    "mov.u64 now, %%globaltimer; mov.b64 {b, d}, now;\n" \
    "and.b32 c, c, " KTRACE_N(STAMP_CLOCK_MASK) ";\n" \
    "mad.lo.u32 c, d, 1 << " KTRACE_N(STAMP_TIMER_SHIFT) ", c;\n" \
    "mov.u32 d, %%smid; mad.lo.u32 c, d, 1 << " KTRACE_N(STAMP_SM_SHIFT) ", c;\n" \
    KTRACE_PTX_SETTING("d", HEADER_SHIFT) \
    "shr.u32 d, ktrace_header, d;\n" \
    "lop3.b32 b, d, " KTRACE_N(LAP_MASK) ", b, 0xe2;\n"

/* Sets p in the first of the lanes in the mask `active`. Uses d. */
#define KTRACE_PTX_FIRST_LANE \
    "mov.u32 d, %%lanemask_lt; and.b32 d, d, active; setp.eq.u32 p, d, 0;\n"

#define KTRACE_PTX_ANY_LANE_CLOCK KTRACE_PTX_FLUSH "mov.u64 %0, %%clock64;\n"

/* %0: control block; %1: low half of the site's address; %2, %3: first and last clock; %4: payload.
 * Lanes do not share a cursor, so they count these records in the header. */
#define KTRACE_PTX_ANY_LANE \
    "{ .reg .b64 header, at; .reg .b32 a, b, d, active, timer; .reg .pred p;\n" \
    "mov.u32 timer, %%globaltimer_lo;\n" \
    "activemask.b32 active;\n" KTRACE_PTX_FIRST_LANE \
    "setp.ne.and.u32 p, ktrace_end, 0, p; @!p bra KTRACE_DONE;\n" \
    KTRACE_PTX_FIND_HEADER \
    "atom.global.add.u32 a, [header+12], 1 << " KTRACE_N(STATUS_ANY_LANE_SHIFT) ";\n" \
    "shr.u32 a, a, " KTRACE_N(STATUS_ANY_LANE_SHIFT) "; mul.lo.u32 a, a, " KTRACE_N(ANY_LANE_SIZE) ";\n" \
    /* The last quarter of a slot is as long as its address is aligned. */ \
    "add.u32 b, ktrace_end, " KTRACE_N(RECORD_SIZE) "; neg.s32 d, b; and.b32 d, d, b;\n" \
    "setp.ge.u32 p, a, d; @p bra KTRACE_DONE;\n" \
    "add.u32 a, a, b; mov.b64 {b, d}, " KTRACE_PTX_CURSOR "; mov.b64 at, {a, d};\n" \
    "st.global.v2.u64 [at], {%2, %3};\n" \
    "mov.b64 {a, b}, %4; st.global.v4.u32 [at+16], {a, b, %1, timer};\n" \
    "KTRACE_DONE: }\n"

/* Does nothing, but ptxas moves no instruction past it. Left alone, it would overlap the steps of
 * code that runs once a launch, and charge the whole kernel for the registers. */
#define KTRACE_PTX_STEP "pmevent.mask 0;\n"

/* Sets d to the warps in a block. */
#define KTRACE_PTX_WARPS_PER_BLOCK \
    "mov.u32 d, %%ntid.x; mov.u32 a, %%ntid.y; mul.lo.u32 d, d, a;\n" \
    "mov.u32 a, %%ntid.z; mad.lo.u32 d, d, a, 31; shr.u32 d, d, 5;\n"

/* Replaces `count` by the number of chosen warps below it. Uses a. */
#define KTRACE_PTX_CHOSEN_BELOW(count) \
    "shl.b32 " count ", -1, " count ";\n" KTRACE_PTX_SETTING("a", WARP_MASK) \
    "not.b32 " count ", " count "; and.b32 " count ", " count ", a; popc.b32 " count ", " count ";\n"

/* Sets `index` to this warp's place among the recorded warps of its launch, or leaves. */
#define KTRACE_PTX_FIND_INDEX \
    "mov.u32 c, %%tid.z; mov.u32 a, %%ntid.y; mov.u32 b, %%tid.y; mad.lo.u32 c, c, a, b;\n" \
    "mov.u32 a, %%ntid.x; mov.u32 b, %%tid.x; mad.lo.u32 c, c, a, b; shr.u32 c, c, 5;\n" \
    "mov.u32 index, %%ctaid.z; mov.u32 a, %%nctaid.y; mov.u32 b, %%ctaid.y; mad.lo.u32 index, index, a, b;\n" \
    "mov.u32 a, %%nctaid.x; mov.u32 b, %%ctaid.x; mad.lo.u32 index, index, a, b;\n" \
    KTRACE_PTX_WARPS_PER_BLOCK \
    KTRACE_PTX_SETTING("a", SAMPLED) "setp.eq.u32 p, a, 0; @p bra.uni KTRACE_CHOSEN;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_FIRST) "sub.u32 b, index, a;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_SPAN) "setp.ge.u32 p, b, a;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_STEP) "div.u32 index, b, a;\n" \
    "mul.lo.u32 a, a, index; setp.ne.or.u32 p, a, b, p;\n" \
    KTRACE_PTX_SETTING("a", WARP_MASK) "shr.u32 a, a, c; and.b32 a, a, 1; setp.eq.or.u32 p, a, 0, p;\n" \
    "@p bra KTRACE_UNPLACED;\n" \
    KTRACE_PTX_CHOSEN_BELOW("c") KTRACE_PTX_CHOSEN_BELOW("d") \
    "KTRACE_CHOSEN: mad.lo.u32 index, index, d, c;\n"

/* Sets `warps` to the recorded warps of the launch, or to 2^30 if they are more. */
#define KTRACE_PTX_COUNT_WARPS \
    "mov.u32 a, %%nctaid.y; mov.u32 b, %%nctaid.z; mul.lo.u32 a, a, b;\n" \
    "mov.u32 b, %%nctaid.x; mul.wide.u32 at, a, b; min.u64 at, at, 0xffffffff; cvt.u32.u64 b, at;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_FIRST) "sub.u32 b, b, a;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_SPAN) "min.u32 b, b, a; sub.u32 b, b, 1;\n" \
    KTRACE_PTX_SETTING("a", BLOCK_STEP) "div.u32 b, b, a; add.u32 b, b, 1;\n" \
    KTRACE_PTX_WARPS_PER_BLOCK KTRACE_PTX_CHOSEN_BELOW("d") \
    "mul.wide.u32 at, b, d; min.u64 at, at, 1 << 30; cvt.u32.u64 warps, at;\n"

/* Sets `to` to the shift of the largest slots that `units` (a float) can give every warp. */
#define KTRACE_PTX_SHIFT_FOR(to, units) \
    "cvt.rn.f32.u32 " to ", warps; div.approx.ftz.f32 " to ", " units ", " to ";\n" \
    "shr.u32 " to ", " to ", 23; sub.s32 " to ", " to ", 127 - " KTRACE_N(UNIT_SHIFT) ";\n"

#define KTRACE_PTX_KERNEL_ROW "mad.wide.u32 at, %1, " KTRACE_N(ROW_SIZE) ", state;\n"
#define KTRACE_PTX_ROW(field) "[at+" KTRACE_N(STATE_KERNELS) "+" KTRACE_N(ROW_##field) "]"
#define KTRACE_PTX_STATE(field) "[state+" KTRACE_N(STATE_##field) "]"

/* Sets `place` to a shift, from the free units in c and the kernel's hint in d. A launch may take
 * a quarter of an empty arena, and much less as it fills, but never less than the kernel is known
 * to need: it is better dropped whole than cut short. An unknown need counts as that quarter, up to
 * 16 KiB a warp. A steady kernel gets little more than its need, since each launch would otherwise
 * write to a page of its own and miss the TLB. */
#define KTRACE_PTX_CHOOSE_SHIFT \
    KTRACE_PTX_SETTING("a", SLOT_UNITS) "cvt.rn.f32.u32 a, a; cvt.rn.f32.u32 c, c;\n" \
    "div.approx.ftz.f32 b, c, a; setp.lt.f32 p, b, 0.7;\n" \
    "mul.f32 c, c, b; mul.f32 c, c, b; mul.f32 c, c, 0.25;\n" \
    KTRACE_PTX_SHIFT_FOR("place", "c") \
    "setp.ne.and.u32 p, d, 0, p; @p sub.s32 place, place, 6;\n" \
    "setp.ge.u32 p, d, " KTRACE_N(HINT_STEADY) "; and.b32 d, d, 31;\n" \
    "add.u32 b, d, " KTRACE_N(STEADY_SPARE_SHIFT) "; @p min.s32 place, place, b;\n" \
    "mul.f32 c, a, 0.25;\n" KTRACE_PTX_SHIFT_FOR("b", "c") "setp.eq.u32 p, d, 0; @p min.s32 d, b, 14;\n" \
    "max.s32 place, place, d;\n" \
    KTRACE_PTX_SETTING("b", MIN_SHIFT) "max.s32 place, place, b;\n" \
    KTRACE_PTX_SETTING("b", MAX_SHIFT) "min.s32 place, place, b;\n" \
    "mul.f32 a, a, 0.49;\n" KTRACE_PTX_SHIFT_FOR("b", "a") "min.s32 place, place, b;\n"

#define KTRACE_PTX_LOG(offset, values) \
    "st.relaxed.sys.global.v4.u32 [at+" #offset "], {" values ", d};\n" KTRACE_PTX_STEP

/* Reads all at once: the waiting warps keep emptying the L1 cache, so each load goes to L2. */
#define KTRACE_PTX_READ_STATE \
    "ld.relaxed.gpu.global.v4.u32 {units, headers, number, next}, " KTRACE_PTX_STATE(HEADS) ";\n" \
    "ld.relaxed.gpu.global.v4.u32 {free_units, free_headers, free_entries, replays}, " KTRACE_PTX_STATE(TAILS) ";\n" \
    "ld.relaxed.gpu.global.u32 ordinal, " KTRACE_PTX_STATE(ORDINAL) ";\n" \
    KTRACE_PTX_KERNEL_ROW "ld.relaxed.gpu.global.v2.u32 {mode, hint}, " KTRACE_PTX_ROW(MODE) ";\n"

/* Takes room for the launch, or counts it as dropped. Sets `place`, `first` and `number`. */
#define KTRACE_PTX_RESERVE \
    KTRACE_PTX_SETTING("a", SLOT_UNITS) "sub.u32 free_units, free_units, units; add.u32 free_units, free_units, a;\n" \
    KTRACE_PTX_SETTING("a", HEADER_MASK) "sub.u32 free_headers, free_headers, headers; add.u32 a, a, 1;\n" \
    "add.u32 free_headers, free_headers, a; setp.gt.u32 q, warps, free_headers;\n" \
    "sub.u32 a, number, free_entries; setp.ge.or.u32 q, a, " KTRACE_N(LOG_MASK) ", q;\n" \
    "and.b32 a, mode, " KTRACE_N(MODE_PAUSED) "; setp.ne.u32 p, a, 0; @p bra KTRACE_DECLINE;\n" \
    "add.u32 a, ordinal, 1; st.relaxed.gpu.global.u32 " KTRACE_PTX_STATE(ORDINAL) ", a;\n" \
    KTRACE_PTX_SETTING("a", SKIP) "setp.lt.u32 p, ordinal, a; sub.u32 b, ordinal, a;\n" \
    KTRACE_PTX_SETTING("a", COUNT) "setp.ge.or.u32 p, b, a, p; @p bra KTRACE_DECLINE;\n" \
    KTRACE_PTX_STEP "mov.b32 c, free_units; mov.b32 d, hint;\n" KTRACE_PTX_CHOOSE_SHIFT KTRACE_PTX_STEP \
    KTRACE_PTX_SETTING("a", HEADER_MASK) "add.u32 a, a, 1; setp.gt.u32 p, warps, a;\n" \
    "setp.lt.or.s32 p, place, " KTRACE_N(UNIT_SHIFT) ", p;\n" \
    "@p red.global.add.u32 " KTRACE_PTX_ROW(DROPPED_LARGE) ", 1; @p bra KTRACE_DECLINE;\n" \
    /* Slots are aligned to their size, so none crosses a multiple of 4 GiB. d: where they end. */ \
    "sub.u32 first, place, " KTRACE_N(UNIT_SHIFT) ";\n" \
    "neg.s32 d, next; shr.s32 d, d, first; sub.u32 d, warps, d; shl.b32 d, d, first;\n" \
    "shl.b32 first, warps, first; neg.s32 c, next;\n" \
    KTRACE_PTX_SETTING("b", SLOT_UNITS) "setp.gt.u32 p, d, b; @p add.u32 c, c, b; @p mov.b32 d, first;\n" \
    "add.u32 c, c, d; sub.u32 first, d, first; mad.lo.u32 place, first, 32, place;\n" \
    "setp.gt.or.u32 q, c, free_units, q;\n" \
    "@q red.global.add.u32 " KTRACE_PTX_ROW(DROPPED_BUSY) ", 1; @q bra KTRACE_DECLINE;\n" \
    "mov.b32 first, headers; add.u32 units, units, c; add.u32 headers, headers, warps; add.u32 number, number, 1;\n" \
    "st.relaxed.gpu.global.v4.u32 " KTRACE_PTX_STATE(HEADS) ", {units, headers, number, d};\n" \
    "bra KTRACE_PUBLISH;\n" \
    "KTRACE_DECLINE: mov.u32 place, 0; mov.u32 first, 0;\n"

#define KTRACE_PTX_SLOT_UNITS(to) \
    "and.b32 " to ", place, 31; sub.u32 " to ", " to ", " KTRACE_N(UNIT_SHIFT) "; shl.b32 " to ", 1, " to ";\n"

/* Sets d to what a mailbox holds in place of a count: see ktrace_layout.h. */
#define KTRACE_PTX_UNCOUNTED \
    "mov.u32 a, %%nctaid.x; mov.u32 b, %%ntid.x; mul.lo.u32 a, a, b; mad.lo.u32 a, warps, -32, a;\n" \
    KTRACE_PTX_SETTING("b", SAMPLED) "or.b32 a, a, b; setp.eq.u32 q, a, 0;\n" \
    "setp.lt.and.u32 q, warps, 1 << 27, q; setp.ne.and.u32 q, place, 0, q;\n" \
    KTRACE_PTX_SLOT_UNITS("d") "not.b32 d, d; selp.b32 d, d, -1, q;\n"

#define KTRACE_PTX_FILL_COPY(copy) \
    "st.relaxed.gpu.global.v4.u32 [at+" KTRACE_N(STATE_MAILBOXES) "+(" copy ")*" KTRACE_N(MAILBOX_COPY_SIZE) "], {key, first, place, d};\n" KTRACE_PTX_STEP
#define KTRACE_PTX_FILL_COPIES(from) \
    KTRACE_PTX_FILL_COPY(#from) KTRACE_PTX_FILL_COPY(#from "+1") KTRACE_PTX_FILL_COPY(#from "+2") KTRACE_PTX_FILL_COPY(#from "+3")

/* Fills the launch's mailboxes. Copy i serves the warps whose index is i modulo the copies.
 * Sets p if warps are to count themselves in. The loop waits for each store, so it is the last resort. */
#define KTRACE_PTX_PUBLISH \
    KTRACE_PTX_UNCOUNTED KTRACE_PTX_FIND_KEY KTRACE_PTX_FIRST_MAILBOX \
    "setp.ne.u32 p, replays, 0; add.u32 c, warps, " KTRACE_N(MAILBOX_COPIES) " - 1;\n" \
    "setp.eq.or.u32 q, warps, 1, p; @q bra KTRACE_COPY;\n" \
    KTRACE_PTX_FILL_COPIES(0) KTRACE_PTX_FILL_COPIES(4) KTRACE_PTX_FILL_COPIES(8) KTRACE_PTX_FILL_COPIES(12) \
    "bra KTRACE_FILLED;\n" \
    "KTRACE_COPY: .pragma \"nounroll\";\n" \
    "@p shr.u32 d, c, " KTRACE_N(MAILBOX_COPIES_SHIFT) ";\n" KTRACE_PTX_FILL_COPY("0") \
    "add.u64 at, at, " KTRACE_N(MAILBOX_COPY_SIZE) "; sub.u32 c, c, 1;\n" \
    "max.u32 a, warps, " KTRACE_N(MAILBOX_COPIES) "; setp.ge.u32 q, c, a; @q bra KTRACE_COPY;\n" \
    "KTRACE_FILLED:\n"

/* `number` is that of the reservation. */
#define KTRACE_PTX_LOG_LAUNCH(cluster_shape) \
    "mov.b32 d, number;\n" \
    "sub.u32 a, d, 1; and.b32 a, a, " KTRACE_N(LOG_MASK) ";\n" \
    KTRACE_PTX_ADDRESS("at", LOG) "mad.wide.u32 at, a, " KTRACE_N(LOG_ENTRY_SIZE) ", at;\n" \
    KTRACE_PTX_LOG(0, "first, place, " KTRACE_N(CLOCK_FORM) " | " KTRACE_N(SITE_FORM)) \
    "mov.u64 now, %%globaltimer; mov.b64 {a, b}, now;\n" KTRACE_PTX_LOG(16, "a, b, warps") \
    "mov.u64 now, %%gridid; mov.b64 {a, b}, now;\n" KTRACE_PTX_LOG(32, "a, b, %1") \
    "mov.b64 {a, b}, %2;\n" KTRACE_PTX_LOG(48, "a, b, mode") \
    "mov.u32 a, %%nctaid.x; mov.u32 b, %%nctaid.y; mov.u32 c, %%nctaid.z;\n" KTRACE_PTX_LOG(64, "a, b, c") \
    "mov.u32 a, %%ntid.z; mov.u32 c, %%ntid.y; mad.lo.u32 a, a, 2048, c;\n" \
    "mov.u32 c, %%ntid.x; mad.lo.u32 a, a, 2048, c;\n" \
    cluster_shape \
    "mov.u32 c, %%dynamic_smem_size;\n" KTRACE_PTX_LOG(80, "a, b, c")

/* The two choices for `cluster_shape`, which sets b. Clusters exist from sm_90 on. */
#define KTRACE_PTX_NO_CLUSTERS "mov.u32 b, 1 + 2048 + 2048 * 2048;\n"
#define KTRACE_PTX_CLUSTERS \
    "mov.u32 b, %%cluster_nctaid.z; mov.u32 c, %%cluster_nctaid.y; mad.lo.u32 b, b, 2048, c;\n" \
    "mov.u32 c, %%cluster_nctaid.x; mad.lo.u32 b, b, 2048, c;\n"

/* Sets `key`, which tells this launch from those that run beside it. */
#define KTRACE_PTX_FIND_KEY \
    "mov.u64 now, %%gridid; mov.b64 {key, a}, now; mad.lo.u32 key, a, 0x9e3779b1, key;\n"

/* Sets `at` to the first copy of the launch's mailbox. */
#define KTRACE_PTX_FIRST_MAILBOX \
    "and.b32 a, key, " KTRACE_N(MAILBOX_MASK) "; mad.wide.u32 at, a, 16, state;\n"

#define KTRACE_PTX_PEEK "ld.global.ca.v4.u32 {a, first, place, d}, [at+" KTRACE_N(STATE_MAILBOXES) "];\n"

/* Sets `at` to this warp's copy. */
#define KTRACE_PTX_FIND_MAILBOX \
    "and.b32 a, key, " KTRACE_N(MAILBOX_MASK) "; and.b32 b, index, " KTRACE_N(MAILBOX_COPIES) " - 1;\n" \
    "mad.lo.u32 a, b, " KTRACE_N(MAILBOX_MASK) " + 1, a; mad.wide.u32 at, a, 16, state;\n"

/* Sets p if the mailbox is this launch's. One that all its warps have reached is an old replay's. */
#define KTRACE_PTX_CHECK_MAILBOX "setp.eq.u32 p, a, key; setp.ne.and.u32 p, d, 0, p;\n"

/* Lane 0 waits for the mailbox. The first warp fills it; any other that has waited long may, since
 * blocks can start in any order. A warp that waits in vain runs on, unrecorded. The filling stands
 * outside the loop, or ptxas would hoist its constants into the kernel's registers. Acquiring loads
 * drop the empty mailbox from L1, where later warps look first. */
#define KTRACE_PTX_AWAIT_MAILBOX(cluster_shape) \
    KTRACE_PTX_COUNT_WARPS KTRACE_PTX_FIND_MAILBOX \
    "setp.eq.u32 p, index, 0; selp.b32 b, 0, 1, p; selp.b32 c, 0, 63, p;\n" \
    "KTRACE_TRY: .pragma \"nounroll\";\n" \
    "and.b32 a, b, c; setp.ne.u32 p, a, 0; @p bra KTRACE_POLL;\n" \
    "atom.acquire.gpu.global.exch.b32 a, " KTRACE_PTX_STATE(LOCK) ", 1;\n" \
    "setp.eq.u32 p, a, 0; @p bra KTRACE_LOCKED;\n" \
    "KTRACE_POLL: ld.acquire.gpu.global.v4.u32 {a, first, place, d}, [at+" KTRACE_N(STATE_MAILBOXES) "];\n" \
    KTRACE_PTX_CHECK_MAILBOX "@p bra KTRACE_SHARE;\n" \
    "add.u32 b, b, 1; setp.lt.u32 p, b, 1 << 24; @p bra KTRACE_TRY;\n" \
    "bra KTRACE_GIVE_UP;\n" \
    "KTRACE_LOCKED: { .reg .b32 units, headers, number, next, ordinal, mode, hint;\n" \
    ".reg .b32 free_units, free_headers, free_entries, replays;\n" \
    "ld.relaxed.gpu.global.v4.u32 {a, first, place, d}, [at+" KTRACE_N(STATE_MAILBOXES) "];\n" \
    KTRACE_PTX_READ_STATE KTRACE_PTX_CHECK_MAILBOX \
    "@p st.relaxed.gpu.global.u32 " KTRACE_PTX_STATE(LOCK) ", 0; @p bra KTRACE_SHARE;\n" \
    KTRACE_PTX_RESERVE \
    "KTRACE_PUBLISH:\n" KTRACE_PTX_STEP KTRACE_PTX_PUBLISH KTRACE_PTX_STEP \
    /* The heads share a sector with the lock. The mailboxes do not, if another warp may want them. */ \
    "setp.gt.u32 q, warps, 1; @q fence.acq_rel.gpu;\n" \
    "st.relaxed.gpu.global.u32 " KTRACE_PTX_STATE(LOCK) ", 0;\n" \
    "setp.eq.u32 q, place, 0; @q bra KTRACE_LOGGED;\n" \
    KTRACE_PTX_LOG_LAUNCH(cluster_shape) \
    "KTRACE_LOGGED: selp.b32 d, 1, -1, p; bra KTRACE_SHARE; }\n" \
    "KTRACE_GIVE_UP: mov.u32 place, 0; mov.u32 d, 0;\n"

/* For the warps that the short way does not serve. Sets `index`, `first` and `place`, or leaves.
 * p says that the first mailbox is this launch's, and `leads` that it was not looked at. */
#define KTRACE_PTX_FIND_PLACE(cluster_shape) \
    "setp.lt.and.s32 known, d, 0, p; setp.eq.and.u32 q, place, 0, known; @q bra KTRACE_UNPLACED;\n" \
    "or.pred worth, p, leads;\n" \
    KTRACE_PTX_FIND_INDEX \
    "@known bra KTRACE_KNOWN;\n" \
    KTRACE_PTX_FIND_KEY KTRACE_PTX_FIND_MAILBOX \
    "setp.ne.u32 q, index, 0; and.pred worth, worth, q; @worth " KTRACE_PTX_PEEK \
    "setp.eq.and.u32 p, a, key, worth; setp.ne.and.u32 p, d, 0, p; @p bra KTRACE_FOUND;\n" \
    /* The first warp will fill the mailbox, and fetches all that it needs at once. */ \
    KTRACE_PTX_STEP "mad.wide.u32 now, %1, " KTRACE_N(ROW_SIZE) ", state;\n" \
    "@!q prefetch.global.L2 [at+" KTRACE_N(STATE_MAILBOXES) "]; @!q prefetch.global.L2 " KTRACE_PTX_STATE(TAILS) ";\n" \
    "@!q prefetch.global.L2 [now+" KTRACE_N(STATE_KERNELS) "];\n" \
    "activemask.b32 a; and.b32 a, a, 1; setp.eq.u32 p, a, 0; @p bra KTRACE_UNPLACED;\n" \
    "mov.u32 a, %%laneid; setp.ne.u32 p, a, 0; @p bra KTRACE_SHARE;\n" \
    KTRACE_PTX_AWAIT_MAILBOX(cluster_shape) \
    "KTRACE_SHARE:\n" \
    "shfl.sync.idx.b32 first, first, 0, 31, -1; shfl.sync.idx.b32 place, place, 0, 31, -1;\n" \
    "KTRACE_FOUND:\n" \
    "mov.u32 a, %%laneid; setp.eq.u32 p, a, 0; setp.gt.and.s32 p, d, 0, p;\n" \
    KTRACE_PTX_FIND_KEY KTRACE_PTX_FIND_MAILBOX \
    "@p red.relaxed.gpu.global.add.s32 [at+" KTRACE_N(STATE_MAILBOXES) "+12], -1;\n" \
    "setp.eq.u32 p, place, 0; @p bra KTRACE_UNPLACED;\n" \
    "KTRACE_KNOWN:\n"

/* %0: the control block's address in constant memory; %1: the kernel's row; %2: its site's address.
 * Follows KTRACE_PTX_DECLARE. ktrace_end is 0 in a warp that does not record. */
#define KTRACE_PTX_PROLOGUE(cluster_shape) \
    "{ .reg .b64 state, at, now, header; .reg .pred p, q, leads, known, worth;\n" \
    ".reg .b32 a, b, c, d, index, key, first, place, warps;\n" \
    KTRACE_PTX_SETTING("a", BOUND) "not.b32 b, %1; and.b32 a, a, b; setp.eq.u32 p, a, 0;\n" \
    "@p bra.uni KTRACE_UNPLACED;\n" \
    /* The short way, for a launch along x alone whose room is known. */ \
    "mov.u32 a, %%ctaid.x; mov.u32 b, %%ntid.x; mov.u32 c, %%tid.x; mad.lo.u32 index, a, b, c;\n" \
    "shr.u32 index, index, 5; setp.eq.u32 leads, index, 0;\n" \
    /* In other shapes, the lanes of a warp may differ on that. */ \
    "vote.sync.all.pred leads, leads, -1;\n" \
    KTRACE_PTX_ADDRESS("state", STATE) KTRACE_PTX_FIND_KEY KTRACE_PTX_FIRST_MAILBOX \
    "mov.pred p, 0; @leads bra KTRACE_LONG_WAY;\n" KTRACE_PTX_PEEK \
    "setp.eq.u32 p, a, key; setp.lt.and.s32 q, d, -1, p;\n" \
    "not.b32 b, d; mov.u32 warps, 32 << " KTRACE_N(STATUS_LANES_SHIFT) "; @q bra KTRACE_PLACED;\n" \
    "KTRACE_LONG_WAY:\n" KTRACE_PTX_FIND_PLACE(cluster_shape) KTRACE_PTX_SLOT_UNITS("b") \
    "activemask.b32 warps; popc.b32 warps, warps; shl.b32 warps, warps, " KTRACE_N(STATUS_LANES_SHIFT) ";\n" \
    "bra KTRACE_PLACED;\n" \
    "KTRACE_UNPLACED: mov.b64 " KTRACE_PTX_CURSOR ", 0; mov.pred ktrace_room, 0;\n" \
    "mov.b32 ktrace_end, 0; mov.b32 ktrace_header, 0; bra KTRACE_DONE;\n" \
    /* b is the units of a slot, and `warps` the status. */ \
    "KTRACE_PLACED:\n" \
    "add.u32 ktrace_header, first, index; shr.u32 a, place, 5; mad.lo.u32 a, index, b, a;\n" \
    KTRACE_PTX_ADDRESS("at", SLOTS) "mad.wide.u32 " KTRACE_PTX_CURSOR ", a, 1 << " KTRACE_N(UNIT_SHIFT) ", at;\n" \
    "cvt.u32.u64 a, " KTRACE_PTX_CURSOR "; mad.lo.u32 a, b, 3 << (" KTRACE_N(UNIT_SHIFT) " - 2), a;\n" \
    "sub.u32 ktrace_end, a, " KTRACE_N(RECORD_SIZE) ";\n" \
    "mov.u32 a, %%laneid; setp.eq.u32 q, a, 0;\n" \
    KTRACE_PTX_SETTING("a", RECORD_EVENTS) "setp.ne.and.u32 ktrace_room, a, 0, q;\n" \
    KTRACE_PTX_FIND_HEADER \
    KTRACE_PTX_STAMP \
    "@q st.global.v4.u32 [header], {a, b, c, warps};\n" \
    /* Tells ptxas that the lanes are together again, so that it goes on using uniform registers. */ \
    "KTRACE_DONE: bar.warp.sync -1; }\n" \
    "mov.b32 ktrace_clock, 0; mov.b32 ktrace_word, 0;\n" \
    "mov.b32 ktrace_tally, 1; mov.b32 ktrace_lag, 0;\n"

/* Stores the waiting record, unless it is still the blank one, and sets `low` to where it belongs.
 * Memory must read a sector back to store a part of it, so the sector is filled up. Short warps are
 * bound by the number of their stores, so the record shares one with the filling. */
#define KTRACE_PTX_CLOSE_SLOT \
    KTRACE_PTX_CATCH_UP "cvt.u32.u64 low, " KTRACE_PTX_CURSOR ";\n" \
    "and.b32 a, ktrace_tally, ~1; or.b32 a, a, ktrace_clock; or.b32 a, a, ktrace_word;\n" \
    "setp.ne.and.u32 q, a, 0, ktrace_room;\n" \
    "and.b32 a, low, 8; setp.ne.and.u32 p, a, 0, q;\n" \
    "@p st.global.v2.u32 [" KTRACE_PTX_CURSOR "], {ktrace_clock, ktrace_word};\n" \
    "setp.eq.and.u32 p, a, 0, q;\n" \
    "@p st.global.v4.u32 [" KTRACE_PTX_CURSOR "], {ktrace_clock, ktrace_word, 0, 0};\n" \
    "and.b32 a, low, 16; setp.eq.and.u32 p, a, 0, q; and.b64 now, " KTRACE_PTX_CURSOR ", -32;\n" \
    "@p st.global.v4.u32 [now+16], {0, 0, 0, 0};\n"

/* %0: the control block. Lanes may get here apart and must not wait for each other: those still
 * at work can depend on these having exited. */
#define KTRACE_PTX_EPILOGUE \
    "{ .reg .b64 now, header; .reg .b32 a, b, c, d, active, low; .reg .pred p, q, full;\n" \
    "setp.eq.u32 p, ktrace_end, 0; @p bra KTRACE_DONE;\n" \
    KTRACE_PTX_CLOSE_SLOT \
    "mov.u32 a, %%laneid; setp.eq.u32 q, a, 0;\n" \
    KTRACE_PTX_SETTING("a", RECORD_EVENTS) "setp.ne.and.u32 full, a, 0, !ktrace_room; and.pred full, full, q;\n" \
    KTRACE_PTX_FIND_HEADER \
    KTRACE_PTX_STAMP \
    "activemask.b32 active; or.b32 d, ktrace_tally, ~1; and.b32 d, d, active;\n" \
    "setp.ne.or.u32 p, d, -1, full; vote.sync.any.pred p, p, active; @p bra KTRACE_UNUSUAL;\n" \
    "or.b32 c, c, " KTRACE_N(STAMP_WHOLE_WARP) "; @q st.global.v4.u32 [header+16], {a, b, c, low};\n" \
    "bra KTRACE_DONE;\n" \
    "KTRACE_UNUSUAL:\n" KTRACE_PTX_STEP \
    "{ .reg .b32 high; mov.b64 {d, high}, " KTRACE_PTX_CURSOR "; mov.b64 now, {ktrace_end, high}; }\n" \
    "shr.u32 d, ktrace_tally, 1; @full st.global.u32 [now], d;\n" \
    "@full or.b32 low, low, " KTRACE_N(CURSOR_OVERFLOWED) ";\n" \
    "and.b32 d, ktrace_tally, 1; setp.eq.u32 p, d, 0; @p red.global.or.b32 [header+12], " KTRACE_N(STATUS_MISSED) ";\n" \
    "setp.ne.u32 p, active, -1; @p bra KTRACE_APART;\n" \
    "or.b32 c, c, " KTRACE_N(STAMP_WHOLE_WARP) "; @q st.global.v4.u32 [header+16], {a, b, c, low};\n" \
    "bra KTRACE_DONE;\n" \
    "KTRACE_APART: @q st.global.u32 [header+28], low;\n" \
    KTRACE_PTX_FIRST_LANE \
    /* The lap comes last, so that the agent never sees it beside an older warp's flags. */ \
    "@p st.volatile.global.u32 [header+24], c; @p st.volatile.global.v2.u32 [header+16], {a, b};\n" \
    "popc.b32 a, active; mul.lo.s32 a, a, -(1 << " KTRACE_N(STATUS_LANES_SHIFT) ");\n" \
    "@p red.global.add.u32 [header+12], a;\n" \
    "KTRACE_DONE: }\n"

/* clang-format on */

#endif
