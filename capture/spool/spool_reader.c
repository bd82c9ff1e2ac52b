#include "capture/spool/spool_reader.h"

#include "base/progress.h"
#include "capture/spool/decoder.h"

#include <string.h>

/* A launch, and the stretch of the spool that its warps lie in. */
struct spooled_launch {
    struct kt_log_entry entry;
    uint32_t kernel;
    const uint8_t *from, *to;
};

struct spool {
    struct kt_trace *trace;
    struct kt_device_context context;
    uint32_t device;
    struct kt_map kernel_by_row, launch_by_number;
    KT_ARRAY(struct spooled_launch) launches;
    KT_ARRAY(struct kt_spool_drops) drops; /* the latest of each row */
    uint32_t modes, forms;                 /* of all launches together */
    const char *incomplete;
    const uint8_t *frame; /* the one being read */
};

static bool next_frame(struct kt_reader *frames, uint32_t *type, struct kt_reader *body)
{
    struct kt_frame_head head;
    if (!kt_reader_copy(frames, &head, sizeof head))
        return false;
    const uint8_t *bytes = kt_reader_take(frames, ((uint64_t)head.size + 7) / 8 * 8);
    if (!bytes)
        return false;
    *type = head.type;
    *body = (struct kt_reader){bytes, bytes + head.size, false};
    return true;
}

static const char *take_text(struct kt_reader *body)
{
    const char *text = (const char *)body->at;
    return kt_reader_take(body, strnlen(text, kt_reader_left(body)) + 1) ? text : "";
}

static bool read_context(struct spool *spool, struct kt_reader *body)
{
    struct kt_spool_context *facts = &spool->context.facts;
    if (!kt_reader_copy(body, facts, sizeof *facts) || facts->magic != KT_SPOOL_MAGIC ||
        facts->timer_step_ns <= 0)
        return false;
    struct kt_buffer uuid = {0};
    for (int i = 0; i < 16; i++)
        kt_buffer_printf(&uuid, "%s%02x",
                         !i                                ? "GPU-"
                         : i >= 4 && i <= 10 && i % 2 == 0 ? "-"
                                                           : "",
                         facts->uuid[i]);
    spool->device =
        kt_trace_add_device(spool->trace, (struct kt_device){
                                              .name = take_text(body),
                                              .uuid = kt_buffer_text(&uuid),
                                              .ordinal = facts->ordinal,
                                              .compute_capability = facts->compute_capability,
                                              .driver_version = facts->driver_version,
                                              .sm_count = facts->sm_count,
                                              .max_clock_khz = facts->max_clock_khz,
                                              .timer_step_ns = facts->timer_step_ns,
                                              .max_warps_per_sm = facts->max_threads_per_sm / 32,
                                              .max_blocks_per_sm = facts->max_blocks_per_sm,
                                              .registers_per_sm = facts->registers_per_sm,
                                              .shared_per_sm = facts->shared_per_sm,
                                          });
    kt_buffer_free(&uuid);
    struct kt_process process = {.command = take_text(body),
                                 .pid = facts->pid,
                                 .rank = facts->rank,
                                 .exit_status = KT_UNKNOWN};
    return spool->device != KT_NONE && (spool->trace->processes.count ||
                                        kt_trace_add_process(spool->trace, process) != KT_NONE);
}

static bool read_kernel(struct spool *spool, struct kt_reader *body)
{
    struct kt_spool_kernel facts;
    if (!kt_reader_copy(body, &facts, sizeof facts))
        return false;
    struct kt_label arch = kt_text_label("sm_%d", facts.binary_version);
    struct kt_kernel kernel = {.symbol = take_text(body),
                               .arch = facts.binary_version > 0 ? arch.text : "",
                               .resources = KT_RESOURCES_UNKNOWN};
    kernel.resources.registers = facts.registers;
    kernel.resources.static_shared = facts.static_shared;
    kernel.resources.local = facts.local;
    kernel.resources.constant = facts.constant;
    kernel.resources.max_threads = facts.max_threads;
    uint32_t index = kt_trace_add_kernel(spool->trace, kernel);
    return index != KT_NONE && kt_map_set(&spool->kernel_by_row, facts.row, index);
}

static bool read_site(struct spool *spool, struct kt_reader *body)
{
    struct kt_spool_site facts;
    if (!kt_reader_copy(body, &facts, sizeof facts) ||
        facts.type >> KTRACE_SITE_PAYLOAD_SHIFT >= KT_PAYLOAD_TYPES)
        return false;
    uint32_t kind = facts.type & KTRACE_SITE_KIND_MASK;
    struct kt_site site = {.name = take_text(body), .line = facts.line};
    site.operation = facts.type & KTRACE_SITE_WAIT ? KT_OPERATION_WAIT : KT_OPERATION_UNKNOWN;
    site.file = take_text(body);
    site.kind = kind == KTRACE_SITE_ROLE                                        ? KT_SITE_ROLE
                : kind == KTRACE_SITE_MARK || kind == KTRACE_SITE_ANY_LANE_MARK ? KT_SITE_MARK
                                                                                : KT_SITE_RANGE;
    site.payload_type = facts.type >> KTRACE_SITE_PAYLOAD_SHIFT;
    struct kt_device_site known = {facts.type, kt_trace_add_site(spool->trace, site), KT_NONE};
    return kind <= KTRACE_SITE_ANY_LANE_RANGE && known.index != KT_NONE &&
           kt_array_push(&spool->context.sites, known) &&
           kt_map_set(&spool->context.site_by_address, facts.address,
                      (uint32_t)spool->context.sites.count - 1);
}

static bool read_launch(struct spool *spool, struct kt_reader *body)
{
    struct spooled_launch launch = {0};
    kt_reader_copy(body, &launch.entry, sizeof launch.entry);
    launch.kernel = kt_map_get(&spool->kernel_by_row, launch.entry.kernel_row);
    spool->modes |= launch.entry.mode;
    spool->forms |= launch.entry.form;
    return launch.kernel != KT_NONE && kt_array_push(&spool->launches, launch) &&
           kt_map_set(&spool->launch_by_number, launch.entry.number0,
                      (uint32_t)spool->launches.count - 1);
}

static bool read_warp(struct spool *spool, struct kt_reader *body)
{
    const struct kt_spool_warp *warp = (const void *)kt_reader_take(body, sizeof *warp);
    uint32_t at = warp ? kt_map_get(&spool->launch_by_number, warp->launch_number) : KT_NONE;
    if (at >= spool->launches.count)
        return false;
    struct spooled_launch *launch = &spool->launches.items[at];
    launch->from = launch->from ? launch->from : spool->frame;
    launch->to = body->end;
    return true;
}

static bool read_drops(struct spool *spool, struct kt_reader *body)
{
    struct kt_spool_drops drops;
    if (!kt_reader_copy(body, &drops, sizeof drops) || drops.row >= KTRACE_MAX_KERNELS ||
        kt_map_get(&spool->kernel_by_row, drops.row) == KT_NONE)
        return false;
    if (drops.row >= spool->drops.count && !kt_array_resize(&spool->drops, (size_t)drops.row + 1))
        return false;
    spool->drops.items[drops.row] = drops;
    return true;
}

/* It is measured after the last launch, and holds only for probes that read the long clock. */
static bool read_probe_cost(struct spool *spool, struct kt_reader *body)
{
    uint32_t cycles = 0;
    kt_reader_copy(body, &cycles, sizeof cycles);
    if (!(spool->forms & KTRACE_FORM_CLOCK32))
        spool->trace->devices.items[spool->device].probe_cycles = cycles;
    return true;
}

static bool read_end(struct spool *spool, struct kt_reader *body)
{
    spool->incomplete = take_text(body);
    return true;
}

static bool index_frames(struct spool *spool, struct kt_reader frames, struct kt_error *error)
{
    static bool (*const readers[])(struct spool *, struct kt_reader *) = {
        [KT_FRAME_CONTEXT] = read_context, [KT_FRAME_KERNEL] = read_kernel,
        [KT_FRAME_SITE] = read_site,       [KT_FRAME_LAUNCH] = read_launch,
        [KT_FRAME_WARP] = read_warp,       [KT_FRAME_DROPS] = read_drops,
        [KT_FRAME_END] = read_end,         [KT_FRAME_PROBE_COST] = read_probe_cost,
    };
    const uint8_t *start = spool->frame = frames.at;
    struct kt_reader body;
    for (uint32_t type; next_frame(&frames, &type, &body); spool->frame = frames.at) {
        bool expected = type && type < KT_COUNT(readers) &&
                        (type == KT_FRAME_CONTEXT) == (spool->frame == start);
        if (!expected || !readers[type](spool, &body) || body.failed)
            return kt_fail(error, "cannot take in the frame at byte %td", spool->frame - start);
    }
    return spool->frame != start || kt_fail(error, "it is empty");
}

static bool gather_warps(const struct spooled_launch *launch, kt_raw_warps *warps)
{
    struct kt_reader frames = {launch->from, launch->to, false}, body;
    warps->count = 0;
    for (uint32_t type; next_frame(&frames, &type, &body);)
        if (type == KT_FRAME_WARP &&
            ((const struct kt_spool_warp *)body.at)->launch_number == launch->entry.number0 &&
            !kt_array_push(warps, body))
            return false;
    return true;
}

static bool decode_launches(struct spool *spool, const struct kt_launch_sink *sink,
                            struct kt_error *error)
{
    struct kt_trace *trace = spool->trace;
    struct kt_decoder *decoder = kt_decoder_new();
    struct kt_events events = {0};
    kt_raw_warps warps = {0};
    struct kt_progress progress = kt_progress_begin("ktrace: packing", spool->launches.count);
    bool decoded = decoder || kt_fail_memory(error);
    for (size_t i = 0; decoded && i < spool->launches.count; i++) {
        const struct spooled_launch *spooled = &spool->launches.items[i];
        struct kt_launch launch = {.kernel = spooled->kernel, .device = spool->device};
        decoded =
            ((gather_warps(spooled, &warps) && kt_array_push(&trace->launches, launch)) ||
             kt_fail_memory(error)) &&
            kt_decoder_run(decoder, &spool->context, &trace->devices.items[spool->device],
                           &spooled->entry, &warps,
                           &trace->launches.items[trace->launches.count - 1], &events, error) &&
            sink->take(sink->self, trace, &events, error);
        kt_progress_update(&progress, i);
    }
    kt_progress_end(&progress);
    kt_array_free(&warps);
    kt_events_free(&events);
    kt_decoder_free(decoder);
    return decoded;
}

static bool add_sites_without_payloads(struct spool *spool)
{
    if (!(spool->modes & KTRACE_MODE_NO_PAYLOADS))
        return true;
    kt_array_each (known, &spool->context.sites) {
        struct kt_site site = spool->trace->sites.items[known->index];
        site.payload_type = KT_PAYLOAD_NONE;
        if ((known->index_without_payload = kt_trace_add_site(spool->trace, site)) == KT_NONE)
            return false;
    }
    return true;
}

static bool record_losses(const struct spool *spool)
{
    kt_array_each (drops, &spool->drops) {
        if (drops->busy || drops->large) {
            struct kt_kernel *kernel =
                &spool->trace->kernels.items[kt_map_get(&spool->kernel_by_row, drops->row)];
            kernel->dropped_busy += drops->busy;
            kernel->dropped_large += drops->large;
        }
    }
    struct kt_process *process = &spool->trace->processes.items[0];
    const char *reason =
        *spool->incomplete ? kt_trace_keep(spool->trace, spool->incomplete) : process->incomplete;
    process->incomplete = reason ? reason : "";
    return reason != NULL;
}

bool kt_spool_read(struct kt_trace *trace, const uint8_t *bytes, size_t size,
                   const struct kt_launch_sink *sink, struct kt_error *error)
{
    struct spool spool = {.trace = trace,
                          .incomplete = "it ended before its last launches were saved"};
    bool read =
        index_frames(&spool, (struct kt_reader){bytes, bytes + size, false}, error) &&
        ((add_sites_without_payloads(&spool) && record_losses(&spool)) || kt_fail_memory(error)) &&
        decode_launches(&spool, sink, error);
    kt_array_free(&spool.context.sites);
    kt_map_free(&spool.context.site_by_address);
    kt_map_free(&spool.kernel_by_row);
    kt_map_free(&spool.launch_by_number);
    kt_array_free(&spool.launches);
    kt_array_free(&spool.drops);
    return read;
}
