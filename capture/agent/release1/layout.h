/* What device code built with release 1 and the host agree on. These numbers can never change.
 *
 * Such a kernel finds its own room. Its first warp takes a lock, reserves a header and a slot for
 * every warp from two rings, logs the launch to pinned host memory, and tells the other warps
 * through a mailbox. The host follows the log, and moves the tails of the rings. Records, stamps
 * and sites are as ktrace_layout.h has them. */
#pragma once

/* A module's control block, in constant memory; and the word in which a kernel finds its row. */
#define KT_R1_CONTROL_SYMBOL "_ZZN6ktrace7controlEvE17ktrace_control_v1"
#define KT_R1_ROW_SUFFIX "EN13ktrace_kernel3rowEvE3row"
#define KT_R1_CONTROL_LOG 24
#define KT_R1_CONTROL_RECORD_EVENTS 44
#define KT_R1_CONTROL_WARP_MASK 60
#define KT_R1_CONTROL_BOUND 84
#define KT_R1_CONTROL_SIZE 96

/* Row 0 is "not bound". */
#define KT_R1_KERNEL_IGNORED 0xffffffff

/* The state: global memory, one per context. Heads and tails only ever grow, modulo 2^32. */
#define KT_R1_STATE_HEADS 16   /* slot units, headers, log entries, next free slot unit */
#define KT_R1_STATE_TAILS 32   /* slot units, headers, log entries: written by the host */
#define KT_R1_STATE_REPLAYS 44 /* not zero once a graph was launched, as grid ids then repeat */
#define KT_R1_STATE_KERNELS 128
#define KT_R1_STATE_SIZE 6291456

/* A row of the kernel table. Its mode is of KT_MODE_*. */
#define KT_R1_MAX_KERNELS 65536
#define KT_R1_ROW_SHIFT_HINT 4
#define KT_R1_ROW_SIZE 16
#define KT_R1_HINT_STEADY 32 /* many launches have not needed more */

/* A warp's slot is 2^shift bytes. A placement is (first slot, in units) << 5 | shift; 0 is none.
 * Records fill three quarters of a slot, after a blank one; any-lane records have the rest. */
#define KT_R1_UNIT_SHIFT 7
#define KT_R1_MAX_SHIFT 25

/* The launch log. An entry is six quads of three values and its number. */
#define KT_R1_LOG_MASK 65535
#define KT_R1_LOG_ENTRY_SIZE 128
#define KT_R1_FORM_CLOCK32 1
#define KT_R1_FORM_SITE_OFFSETS 2

/* A warp's header: a stamp and a status word from its start, a stamp and its cursor from its end.
 * The low bits of a stamp's timer hold the lap of the ring of headers. */
#define KT_R1_HEADER_SIZE 32
#define KT_R1_LAP_MASK 31
#define KT_R1_STATUS_MISSED 1
#define KT_R1_STATUS_LANES_SHIFT 1 /* the lanes that have yet to end */
#define KT_R1_STATUS_ANY_LANE_SHIFT 7
#define KT_R1_CURSOR_OVERFLOWED 1
