#include "capture/ptx/probes.h"

#include "base/text.h"
#include "capture/include/ktrace_probe.h"
#include "capture/include/ktrace_symbols.h"
#include "capture/ptx/parameters.h"
#include "capture/spool/records.h"

enum {
    HOPPER = 90
};

#define TWIN_VARIABLE "ktrace_%s%s"

void kt_ptx_write_template(struct kt_buffer *out, const char *template)
{
    for (const char *percent; (percent = strchr(template, '%')); template = percent + 2) {
        kt_buffer_append(out, template, (size_t)(percent - template));
        if (percent[1] != '%')
            kt_buffer_append(out, "ktrace_", strlen("ktrace_"));
        kt_buffer_append(out, percent + 1, 1);
    }
    kt_buffer_append(out, template, strlen(template));
}

char *kt_ptx_variable_symbol(const char *kernel, const char *suffix)
{
    const char *mangled = kernel;
    if (strstr(kernel, KT_LINKED_STATIC_PREFIX) == kernel && strstr(kernel, "__Z"))
        mangled = strstr(kernel, "__Z") + 1;
    if (strncmp(mangled, "_Z", 2) == 0)
        return kt_text_format(KTRACE_VARIABLE_PREFIX "%s%s", mangled + 2, suffix);
    return kt_text_format(KTRACE_VARIABLE_PREFIX "%zu%s%s", strlen(kernel), kernel, suffix);
}

char *kt_ptx_twin_variable_symbol(const char *kernel, const char *suffix)
{
    return kt_text_format(TWIN_VARIABLE, kernel, suffix);
}

static void write_bytes(struct kt_buffer *out, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        kt_buffer_printf(out, "%u,", ((const uint8_t *)bytes)[i]);
}

/* The GPU is little-endian. */
static void write_word(struct kt_buffer *out, uint32_t word)
{
    for (unsigned shift = 0; shift < 32; shift += 8)
        kt_buffer_printf(out, "%u,", word >> shift & 0xff);
}

static void write_zeroes(struct kt_buffer *out, size_t count)
{
    write_bytes(out, (uint8_t[KTRACE_SITE_ALIGNMENT]){0}, count);
}

/* Returns its offset in the table, which is a constant in the instruction, where an address would
 * have to be loaded. Copies of an unrolled loop share their site. */
static uint32_t add_site(struct kt_ptx_probes *probes, const struct kt_ptx_event *event)
{
    size_t name_size = strlen(event->name) + 1, path_length = strlen(event->source.path);
    uint32_t head[] = {KTRACE_SITE_MAGIC, event->type, event->source.line,
                       (uint32_t)(name_size + path_length + 1)};
    uint64_t key =
        kt_hash(head, sizeof head, kt_hash_text(event->name, kt_hash_text(event->source.path, 0)));
    uint32_t site = kt_map_get(&probes->site_by_content, key);
    if (site != KT_NONE)
        return site;

    struct kt_buffer *out = &probes->sites;
    uint32_t size = sizeof head + head[3], padding = -size % KTRACE_SITE_ALIGNMENT;
    while (event->type & KTRACE_SITE_PACKED && probes->sites_size % KTRACE_PACKED_ALIGNMENT) {
        write_zeroes(out, KTRACE_SITE_ALIGNMENT);
        probes->sites_size += KTRACE_SITE_ALIGNMENT;
    }
    site = probes->sites_size;
    probes->sites_size += size + padding;
    out->failed |= !kt_map_set(&probes->site_by_content, key, site);
    for (size_t i = 0; i < KT_COUNT(head); i++)
        write_word(out, head[i]);
    write_bytes(out, event->name, name_size);
    write_bytes(out, event->source.path, path_length);
    write_zeroes(out, padding + 1);
    kt_buffer_printf(out, " // ");
    for (const char *c = event->name; *c; c++) {
        bool fits_comment = *c >= ' ' && *c <= '~' && *c != '\\';
        kt_buffer_append(out, fits_comment ? c : "?", 1);
    }
    kt_buffer_printf(out, "\n");
    return site;
}

static void count_cells(struct kt_ptx_probes *probes, uint32_t cells)
{
    if (probes->may_repeat || probes->facts.most_cells == KT_NONE)
        probes->facts.most_cells = KT_NONE;
    else
        probes->facts.most_cells += cells;
}

void kt_ptx_write_control_block(struct kt_buffer *out)
{
    kt_buffer_printf(out, ".weak .const .align 8 .b8 " KTRACE_CONTROL_SYMBOL "[%d];\n",
                     KTRACE_CONTROL_SIZE);
}

void kt_ptx_write_prologue(struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    probes->sites_size = KTRACE_SITE_ALIGNMENT;
    kt_ptx_write_template(out, "\n" KTRACE_PTX_DECLARE);
    kt_buffer_printf(out, "{ .reg .b64 ktrace_0, ktrace_1;\n"
                          "mov.u64 ktrace_0, " KTRACE_CONTROL_SYMBOL ";\n");
    if (probes->facts.takes_parameter)
        kt_buffer_printf(out, "ld.param.u64 ktrace_1, [" KT_PTX_ROOM_PARAMETER "];\n");
    else
        kt_buffer_printf(out, "ld.const.u64 ktrace_1, [" TWIN_VARIABLE "];\n", probes->kernel,
                         KTRACE_HANDOVER_SUFFIX);
    kt_ptx_write_template(out, KTRACE_PTX_PROLOGUE("mov.b64 room, %1;\n", "") "}\n");
}

void kt_ptx_write_variables(const struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    if (!probes->facts.takes_parameter)
        kt_buffer_printf(out, ".weak .const .align 8 .u64 " TWIN_VARIABLE ";\n", probes->kernel,
                         KTRACE_HANDOVER_SUFFIX);
    kt_buffer_printf(out, ".weak .global .align %d .b8 " TWIN_VARIABLE "[%u] = {\n",
                     KTRACE_SITE_ALIGNMENT, probes->kernel, KTRACE_SITES_SUFFIX,
                     probes->sites_size + 1);
    write_bytes(out, &probes->facts, sizeof probes->facts);
    write_zeroes(out, KTRACE_SITE_ALIGNMENT - sizeof probes->facts);
    kt_buffer_printf(out, " // \n");
    kt_buffer_append(out, probes->sites.bytes, probes->sites.size);
    kt_buffer_printf(out, "0};\n");
    out->failed |= probes->sites.failed;
}

/* Puts the payload's 64 bits in ktrace_bits, as the header packs them. */
static void write_payload(struct kt_buffer *out, const struct kt_ptx_event *event)
{
    static const char *const moves[] = {[KTRACE_PAYLOAD_I32] = "cvt.s64.s32 ktrace_bits",
                                        [KTRACE_PAYLOAD_U32] = "cvt.u64.u32 ktrace_bits",
                                        [KTRACE_PAYLOAD_I64] = "mov.b64 ktrace_bits",
                                        [KTRACE_PAYLOAD_U64] = "mov.b64 ktrace_bits",
                                        [KTRACE_PAYLOAD_F32] = "mov.f32 ktrace_1",
                                        [KTRACE_PAYLOAD_F64] = "mov.f64 ktrace_bits",
                                        [KTRACE_PAYLOAD_POINTER] = "mov.b64 ktrace_bits"};
    uint32_t type = kt_site_type_payload(event->type);
    if (event->is_from_header) {
        kt_buffer_printf(out, "mov.b64 ktrace_bits, ktrace_value;\n");
    } else if (type == KTRACE_PAYLOAD_NONE) {
        kt_buffer_printf(out, "mov.b64 ktrace_bits, 0;\n");
    } else {
        kt_buffer_printf(out, "%s, %.*s;\n", moves[type], KT_PTX_SHOW(event->payload));
        if (type == KTRACE_PAYLOAD_F32)
            kt_buffer_printf(out, "cvt.u64.u32 ktrace_bits, ktrace_1;\n");
    }
}

static void write_extra_cell(struct kt_buffer *out, const struct kt_ptx_event *event)
{
    kt_buffer_printf(out, "{ .reg .b64 ktrace_bits; .reg .b32 ktrace_0, ktrace_1, ktrace_2;\n");
    write_payload(out, event);
    kt_buffer_printf(out, "mov.b64 {ktrace_1, ktrace_2}, ktrace_bits;\n");
    if (event->is_from_header)
        kt_buffer_printf(out, "cvt.u32.u64 ktrace_0, ktrace_first;\n");
    else if (event->token.start)
        kt_buffer_printf(out, "mov.b32 ktrace_0, %.*s;\n", KT_PTX_SHOW(event->token));
    else
        kt_buffer_printf(out, "mov.b32 ktrace_0, 0;\n");
    if (event->type & KTRACE_SITE_ANCHORED)
        kt_ptx_write_template(out, KTRACE_PTX_ANCHORED_EXTRA "}\n");
    else
        kt_ptx_write_template(out, KTRACE_PTX_PAYLOAD_EXTRA "}\n");
}

static void write_any_lane_record(struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    probes->facts.most_cells = KT_NONE;
    kt_ptx_write_template(out, ".reg .b64 %1, %2, %3; mov.b64 %1, ktrace_first;\n"
                               "mov.b64 %2, ktrace_last; mov.b64 %3, ktrace_value;\n");
    kt_ptx_write_template(out, KTRACE_PTX_ANY_LANE);
}

static void write_cells(struct kt_ptx_probes *probes, struct kt_buffer *out,
                        const struct kt_ptx_event *event)
{
    bool has_extra = event->type & KTRACE_SITE_ANCHORED || kt_site_type_payload(event->type);
    if (!probes->has_lane_0)
        kt_ptx_write_template(out, KTRACE_PTX_CHECK_LANES);
    probes->has_lane_0 = true;
    kt_ptx_write_template(out, KTRACE_PTX_EVENT);
    if (has_extra && !event->defers_payload)
        write_extra_cell(out, event);
    count_cells(probes, 1 + has_extra);
}

static void write_guarded_cell(struct kt_ptx_probes *probes, struct kt_buffer *out,
                               const struct kt_ptx_statement *guarded)
{
    kt_buffer_printf(out, ".reg .pred ktrace_1; %s.pred ktrace_1, %.*s;\n",
                     guarded->negated ? "not" : "mov", KT_PTX_SHOW(guarded->guard));
    kt_ptx_write_template(out, KTRACE_PTX_GUARDED_EVENT);
    count_cells(probes, 1);
}

static enum kt_site_kind site_kind_of(uint32_t kind)
{
    if (kind == KTRACE_SITE_ROLE)
        return KT_SITE_ROLE;
    if (kind == KTRACE_SITE_MARK || kind == KTRACE_SITE_ANY_LANE_MARK || kind == KTRACE_SITE_COUNT)
        return KT_SITE_MARK;
    return KT_SITE_RANGE;
}

/* A spin or a loop has a probe on each way into it, and is still one place. */
static bool list_place(struct kt_ptx_probes *probes, const struct kt_ptx_event *event)
{
    uint32_t kind = event->type & KTRACE_SITE_KIND_MASK;
    uint64_t offset = (uint64_t)(event->at - probes->ptx);
    uint64_t key = offset << 32 | kt_site_type_sync(event->type) << 8 | (event->type & 0xff);
    if (kind == KTRACE_SITE_END || kt_map_get(&probes->listed_places, key) != KT_NONE)
        return true;
    if (!kt_map_set(&probes->listed_places, key, 0))
        return false;
    struct kt_site site = {.name = event->name,
                           .file = event->source.path,
                           .line = event->source.line,
                           .kind = site_kind_of(kind),
                           .payload_type = kt_site_type_payload(event->type)};
    return kt_places_add(probes->places, probes->kernel, &site, offset);
}

uint32_t kt_ptx_add_site(struct kt_ptx_probes *probes, struct kt_buffer *out,
                         const struct kt_ptx_event *event)
{
    if (probes->places && !list_place(probes, event))
        out->failed = true;
    return add_site(probes, event);
}

static uint32_t packed_word(uint32_t site)
{
    uint32_t number = site / KTRACE_PACKED_ALIGNMENT, half = KTRACE_PACKED_SITES / 2;
    uint32_t word = KTRACE_PACKED_FLAG | number % half << KTRACE_PACKED_SITE_SHIFT;
    return number < half ? word : word | KTRACE_PACKED_HIGH_SITE;
}

void kt_ptx_write_event(struct kt_ptx_probes *probes, struct kt_buffer *out,
                        const struct kt_ptx_event *event)
{
    uint32_t site = kt_ptx_add_site(probes, out, event);
    if (event->type & KTRACE_SITE_PACKED)
        kt_buffer_printf(out, "\n{ .reg .b32 ktrace_0; or.b32 ktrace_0, ktrace_packed, %#x;\n",
                         packed_word(site));
    else
        kt_buffer_printf(out, "\n{ .reg .b32 ktrace_0; mov.u32 ktrace_0, %u;\n", site);
    if (event->is_for_any_lane ||
        (event->type & KTRACE_SITE_KIND_MASK) >= KTRACE_SITE_ANY_LANE_MARK)
        write_any_lane_record(probes, out);
    else if (event->guarded_as && event->guarded_as->guard.start)
        write_guarded_cell(probes, out, event->guarded_as);
    else
        write_cells(probes, out, event);
    kt_buffer_printf(out, "}\n");
}

static void write_timed_pop(const struct kt_ptx_probes *probes, struct kt_buffer *out,
                            const char *hopper_template)
{
    kt_ptx_write_template(out, hopper_template);
    if (probes->architecture != HOPPER)
        kt_ptx_write_template(out, KTRACE_PTX_MARK_AS_POP);
}

void kt_ptx_write_wait_end(const struct kt_ptx_probes *probes, struct kt_buffer *out, uint32_t type)
{
    if (type & KTRACE_SITE_UNTIMED)
        kt_ptx_write_template(out, "\n" KTRACE_PTX_UNTIMED_POP);
    else
        write_timed_pop(probes, out, "\n" KTRACE_PTX_WAIT_POP_HOPPER);
}

void kt_ptx_write_spin_end(struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    write_timed_pop(probes, out, "\n" KTRACE_PTX_WAIT_POP_HOPPER);
    count_cells(probes, 1);
}

void kt_ptx_write_pop(struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    write_timed_pop(probes, out, "\n" KTRACE_PTX_POP_HOPPER);
    count_cells(probes, 1);
}

void kt_ptx_write_flush(struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    kt_ptx_write_template(out, "\n" KTRACE_PTX_FLUSH);
    count_cells(probes, 1);
}

void kt_ptx_write_fence(struct kt_buffer *out)
{
    kt_ptx_write_template(out, "\n" KTRACE_PTX_FENCE);
}

void kt_ptx_write_await(struct kt_buffer *out, struct kt_ptx_text predicate)
{
    kt_buffer_printf(out, "\n{ .reg .b32 ktrace_0; selp.b32 ktrace_0, 1, 0, %.*s;\n",
                     KT_PTX_SHOW(predicate));
    kt_ptx_write_template(out, KTRACE_PTX_AWAIT "}\n");
}

void kt_ptx_write_epilogue(struct kt_buffer *out)
{
    kt_ptx_write_template(out, "\n" KTRACE_PTX_EPILOGUE);
}

void kt_ptx_probes_free(struct kt_ptx_probes *probes)
{
    kt_buffer_free(&probes->sites);
    kt_map_free(&probes->site_by_content);
    kt_map_free(&probes->row_by_site);
    kt_map_free(&probes->listed_places);
}
