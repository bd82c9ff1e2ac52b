/* A kernel as release 1 built it, which finds its own room. It is one warp that marks its number,
 * at made-up times. It never reuses room, which the few launches of a test do not need. */
#include "tests/mock/mock.h"

#include "capture/agent/release1/arena.h"

#include <string.h>

/* NOLINTBEGIN(performance-no-int-to-ptr) */

struct kt_control mock_release1_control;

static void write_warp(const struct kt_log_entry *entry, uint32_t number)
{
    const struct kt_control *control = &mock_release1_control;
    uint64_t slot = control->slots + kt_log_slot_offset(entry, 0);
    struct kt_record *records = (struct kt_record *)slot;
    uint32_t timer = entry->timer_low | entry->first_header >> control->header_shift;
    records[1] = (struct kt_record){1100, ~entry->site_low & ~KTRACE_WORD_CLOCK_MASK};
    records[2] = (struct kt_record){number, 0};
    ((struct kt_warp_header *)control->headers)[entry->first_header & control->header_mask] =
        (struct kt_warp_header){.start = {1000, timer, 0},
                                .end = {2024, timer + 512, KTRACE_STAMP_WHOLE_WARP},
                                .cursor = (uint32_t)slot + 2 * KTRACE_RECORD_SIZE};
}

static void write_log(const struct kt_log_entry *entry, uint32_t place)
{
    uint32_t *logged =
        (uint32_t *)(mock_release1_control.log + (uint64_t)(place - 1) * KT_R1_LOG_ENTRY_SIZE);
    for (size_t word = 0; word < sizeof *entry / 4; word += 4) {
        memcpy(logged + word, (const char *)entry + 4 * word, 12);
        __atomic_store_n(logged + word + 3, place, __ATOMIC_RELEASE);
    }
}

static void record(uint32_t row, uint32_t number)
{
    uint64_t state = mock_release1_control.state;
    if (!state || row == KT_R1_KERNEL_IGNORED)
        return;
    struct kt_ring_marks *heads = (struct kt_ring_marks *)(state + KT_R1_STATE_HEADS);
    uint32_t mode = ((struct kt_kernel_row *)(state + KT_R1_STATE_KERNELS))[row].mode;
    if (mode & KT_MODE_PAUSED)
        return;
    uint32_t place = ++heads->log_entries;
    struct kt_log_entry entry = {.first_header = heads->headers++,
                                 .placement = heads->slot_units++ << 5 | KT_R1_UNIT_SHIFT,
                                 .timer_low = place * 1024,
                                 .warps = 1,
                                 .grid_id_low = place,
                                 .kernel_row = row,
                                 .site_low = (uint32_t)(uintptr_t)mock_number_site,
                                 .site_high = (uint32_t)((uintptr_t)mock_number_site >> 32),
                                 .mode = mode,
                                 .grid = {1, 1, 1},
                                 .block = 32 | 1 << 11 | 1 << 22};
    write_warp(&entry, number);
    write_log(&entry, place);
}

enum mock_progress mock_run_release1(void *work)
{
    const struct mock_launch *launch = work;
    record((uint32_t)launch->kernel->word, launch->parameters.job.number);
    mock_finish_job(&launch->parameters.job);
    return MOCK_DONE;
}

/* NOLINTEND(performance-no-int-to-ptr) */
