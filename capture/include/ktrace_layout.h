/* What device code and the host agree on. Plain numbers only: they are pasted into PTX.
 * Not an interface; docs/architecture.md explains the scheme. */
#ifndef KTRACE_LAYOUT_H
#define KTRACE_LAYOUT_H

/* The symbol of a module's control block. It changes whenever this layout does, so that an agent
 * never binds code that was built against another one. */
#define KTRACE_CONTROL_NAME ktrace_control_v1

/* The control block: constant memory, one per module, all zeroes until the agent fills it. */
#define KTRACE_CONTROL_STATE 0 /* 64-bit addresses */
#define KTRACE_CONTROL_HEADERS 8
#define KTRACE_CONTROL_SLOTS 16
#define KTRACE_CONTROL_LOG 24
#define KTRACE_CONTROL_HEADER_MASK 32 /* 32-bit values */
#define KTRACE_CONTROL_HEADER_SHIFT 36
#define KTRACE_CONTROL_SAMPLED 40
#define KTRACE_CONTROL_RECORD_EVENTS 44
#define KTRACE_CONTROL_BLOCK_FIRST 48
#define KTRACE_CONTROL_BLOCK_SPAN 52
#define KTRACE_CONTROL_BLOCK_STEP 56
#define KTRACE_CONTROL_WARP_MASK 60
#define KTRACE_CONTROL_SLOT_UNITS 64
#define KTRACE_CONTROL_MIN_SHIFT 68
#define KTRACE_CONTROL_MAX_SHIFT 72
#define KTRACE_CONTROL_SKIP 76
#define KTRACE_CONTROL_COUNT 80
#define KTRACE_CONTROL_BOUND 84 /* all ones */
#define KTRACE_CONTROL_SIZE 96

/* Each kernel also has one constant word: its row in the kernel table. Row 0 is "not bound". */
#define KTRACE_KERNEL_IGNORED 0xffffffff

/* The state: global memory, one per context. Heads and tails only ever grow, modulo 2^32. */
#define KTRACE_STATE_LOCK 0
#define KTRACE_STATE_ORDINAL 4
#define KTRACE_STATE_HEADS 16   /* slot units, headers, log entries, next free slot unit */
#define KTRACE_STATE_TAILS 32   /* slot units, headers, log entries: written by the host */
#define KTRACE_STATE_REPLAYS 44 /* not zero once a graph was launched, as grid ids then repeat */
#define KTRACE_STATE_KERNELS 128
#define KTRACE_STATE_MAILBOXES 2097152
#define KTRACE_STATE_SIZE 6291456

/* A row of the kernel table. */
#define KTRACE_MAX_KERNELS 65536
#define KTRACE_ROW_MODE 0
#define KTRACE_ROW_SHIFT_HINT 4
#define KTRACE_ROW_DROPPED_BUSY 8
#define KTRACE_ROW_DROPPED_LARGE 12
#define KTRACE_ROW_SIZE 16
#define KTRACE_HINT_STEADY 32 /* many launches have not needed more */
#define KTRACE_STEADY_SPARE_SHIFT 8
#define KTRACE_MODE_PAUSED 1
#define KTRACE_MODE_NO_PAYLOADS 2 /* only passed on, in the launch log */

/* A mailbox tells the warps of a launch where they write: key, first header, placement, and warps
 * yet to arrive. It is copied, so that no one address is fought over. If warps are not counted, the
 * last word is -1; or, if all are recorded, whole and along x, the units of a slot, inverted. */
#define KTRACE_MAILBOX_MASK 16383
#define KTRACE_MAILBOX_COPIES_SHIFT 4
#define KTRACE_MAILBOX_COPIES 16
#define KTRACE_MAILBOX_COPY_SIZE 262144

/* A warp's slot is 2^shift bytes. A placement is (first slot, in units) << 5 | shift; 0 is none. */
#define KTRACE_UNIT_SHIFT 7
#define KTRACE_MAX_SHIFT 25

/* The launch log: pinned host memory. An entry is six quads of three values and its number. */
#define KTRACE_LOG_MASK 65535
#define KTRACE_LOG_ENTRY_SIZE 128
#define KTRACE_FORM_CLOCK32 1      /* the words of its records hold no bits of the clock */
#define KTRACE_FORM_SITE_OFFSETS 2 /* its records name sites by offset from the kernel's */

/* A warp's header: a stamp and a status word from its start, a stamp and its cursor from its end.
 * A stamp is the clock, the timer with the lap of the header ring in its low bits, and a word of
 * high bits. */
#define KTRACE_HEADER_SIZE 32
#define KTRACE_LAP_MASK 31
#define KTRACE_STAMP_CLOCK_MASK 2047
#define KTRACE_STAMP_SM_SHIFT 11
#define KTRACE_STAMP_WHOLE_WARP 1048576 /* all 32 lanes ended together */
#define KTRACE_STAMP_TIMER_SHIFT 21
#define KTRACE_STATUS_MISSED 1 /* an annotation ran without lane 0 */
#define KTRACE_STATUS_LANES_SHIFT 1
#define KTRACE_STATUS_ANY_LANE_SHIFT 7
#define KTRACE_CURSOR_OVERFLOWED 1

/* A record is the clock and a word. The word holds four more bits of the clock and either the low
 * half of a site's address, inverted, or, for a pop, the timer. Records fill three quarters of a
 * slot; any-lane records have the rest. */
#define KTRACE_RECORD_SIZE 8
#define KTRACE_WORD_CLOCK_MASK 15
#define KTRACE_WORD_SITE 16 /* set in an inverted address, since sites are aligned */
#define KTRACE_ANY_LANE_SIZE 32

/* A site describes one annotation: magic, type, line, size of the text, then "name\0file\0". */
#define KTRACE_SITE_ALIGNMENT 32
#define KTRACE_SITE_MAGIC 0x4b545331
#define KTRACE_SITE_KIND_MASK 15
#define KTRACE_SITE_KERNEL 0
#define KTRACE_SITE_PUSH 1
#define KTRACE_SITE_MARK 2
#define KTRACE_SITE_START 3
#define KTRACE_SITE_END 4
#define KTRACE_SITE_ROLE 5
#define KTRACE_SITE_ANY_LANE_MARK 6
#define KTRACE_SITE_ANY_LANE_RANGE 7
#define KTRACE_SITE_ANCHORED 16 /* a record of token and timer follows the event's own */
#define KTRACE_SITE_WAIT 32     /* the range is known to be a wait */
/* Unless the payload's type is NONE, a record of the value comes last. */
#define KTRACE_SITE_PAYLOAD_SHIFT 8

#define KTRACE_PAYLOAD_NONE 0
#define KTRACE_PAYLOAD_I32 1
#define KTRACE_PAYLOAD_U32 2
#define KTRACE_PAYLOAD_I64 3
#define KTRACE_PAYLOAD_U64 4
#define KTRACE_PAYLOAD_F32 5
#define KTRACE_PAYLOAD_F64 6
#define KTRACE_PAYLOAD_POINTER 7

#endif
