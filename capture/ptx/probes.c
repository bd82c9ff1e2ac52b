#include "capture/ptx/probes.h"

/* An offset is a constant in the instruction, where an address would have to be loaded. */
#define KTRACE_SITE_FORM KTRACE_FORM_SITE_OFFSETS

#include "base/text.h"
#include "capture/include/ktrace_probe.h"
#include "capture/include/ktrace_symbols.h"

enum {
    HOPPER = 90
};

/* The name of a kernel's sites, of which its own is the first. */
#define SITES "ktrace_sites_%016llx"

/* Operands are always the registers ktrace_0 and so on, which no probe declares for itself. */
static void expand(struct kt_buffer *out, const char *template)
{
    for (const char *percent; (percent = strchr(template, '%')); template = percent + 2) {
        kt_buffer_append(out, template, (size_t)(percent - template));
        if (percent[1] != '%')
            kt_buffer_append(out, "ktrace_", strlen("ktrace_"));
        kt_buffer_append(out, percent + 1, 1);
    }
    kt_buffer_append(out, template, strlen(template));
}

static void write_bytes(struct kt_buffer *out, const void *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++)
        kt_buffer_printf(out, "%u,", ((const uint8_t *)bytes)[i]);
}

static unsigned long long kernel_key(const struct kt_ptx_probes *probes)
{
    return kt_hash_text(probes->kernel, 0);
}

/* Returns its offset. Copies of an unrolled loop share their site. */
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
    site = probes->sites_size;
    probes->sites_size += size + padding;
    out->failed |= !kt_map_set(&probes->site_by_content, key, site);
    for (size_t i = 0; i < sizeof head; i++)
        kt_buffer_printf(out, "%u,", head[i / 4] >> 8 * (i % 4) & 0xff);
    write_bytes(out, event->name, name_size);
    write_bytes(out, event->source.path, path_length);
    write_bytes(out, (uint8_t[KTRACE_SITE_ALIGNMENT]){0}, padding + 1);
    kt_buffer_printf(out, " // ");
    for (const char *c = event->name; *c; c++)
        kt_buffer_append(out, *c >= ' ' && *c <= '~' && *c != '\\' ? c : "?", 1);
    kt_buffer_printf(out, "\n");
    return site;
}

void kt_ptx_write_control_block(struct kt_buffer *out)
{
    kt_buffer_printf(out, ".weak .const .align 8 .b8 " KTRACE_CONTROL_SYMBOL "[%d];\n",
                     KTRACE_CONTROL_SIZE);
}

char *kt_ptx_row_symbol(const char *kernel)
{
    const char *mangled = strncmp(kernel, "__nv_static_", 12) == 0 ? strstr(kernel, "__Z") : NULL;
    mangled = mangled ? mangled + 1 : kernel;
    return strncmp(mangled, "_Z", 2) == 0
               ? kt_text_format(KTRACE_ROW_PREFIX "%s" KTRACE_ROW_SUFFIX, mangled + 2)
               : kt_text_format(KTRACE_ROW_PREFIX "%zu%s" KTRACE_ROW_SUFFIX, strlen(kernel),
                                kernel);
}

void kt_ptx_write_prologue(struct kt_ptx_probes *probes, struct kt_buffer *out,
                           struct kt_ptx_source source)
{
    if (!(probes->row = kt_ptx_row_symbol(probes->kernel))) {
        out->failed = true;
        return;
    }
    add_site(probes,
             &(struct kt_ptx_event){.type = KTRACE_SITE_KERNEL, .name = "", .source = source});
    expand(out, "\n" KTRACE_PTX_DECLARE);
    kt_buffer_printf(out,
                     "{ .reg .b64 ktrace_0, ktrace_2; .reg .b32 ktrace_1;\n"
                     "mov.u64 ktrace_0, " KTRACE_CONTROL_SYMBOL ";\n"
                     "ld.const.u32 ktrace_1, [%s];\n"
                     "mov.u64 ktrace_2, " SITES ";\n",
                     probes->row, kernel_key(probes));
    expand(out, probes->architecture >= HOPPER ? KTRACE_PTX_PROLOGUE(KTRACE_PTX_CLUSTERS) "}\n"
                                               : KTRACE_PTX_PROLOGUE(KTRACE_PTX_NO_CLUSTERS) "}\n");
}

void kt_ptx_write_variables(const struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    out->failed |= probes->sites.failed;
    if (!probes->row)
        return;
    kt_buffer_printf(
        out, ".weak .const .align 4 .u32 %s;\n.global .align %d .b8 " SITES "[%u] = {\n",
        probes->row, KTRACE_SITE_ALIGNMENT, kernel_key(probes), probes->sites_size + 1);
    kt_buffer_append(out, probes->sites.bytes, probes->sites.size);
    kt_buffer_printf(out, "0};\n");
}

/* Puts the payload's 64 bits in ktrace_value, as the header packs them. */
static void write_payload_value(struct kt_buffer *out, uint32_t type, struct kt_ptx_text payload)
{
    static const char *const moves[] = {[KTRACE_PAYLOAD_I32] = "cvt.s64.s32 ktrace_value",
                                        [KTRACE_PAYLOAD_U32] = "cvt.u64.u32 ktrace_value",
                                        [KTRACE_PAYLOAD_I64] = "mov.b64 ktrace_value",
                                        [KTRACE_PAYLOAD_U64] = "mov.b64 ktrace_value",
                                        [KTRACE_PAYLOAD_F32] = "mov.f32 ktrace_1",
                                        [KTRACE_PAYLOAD_F64] = "mov.f64 ktrace_value",
                                        [KTRACE_PAYLOAD_POINTER] = "mov.b64 ktrace_value"};
    kt_buffer_printf(out, "%s, %.*s;\n", moves[type], KT_PTX_SHOW(payload));
    if (type == KTRACE_PAYLOAD_F32)
        kt_buffer_printf(out, "cvt.u64.u32 ktrace_value, ktrace_1;\n");
}

void kt_ptx_write_event(struct kt_ptx_probes *probes, struct kt_buffer *out,
                        const struct kt_ptx_event *event)
{
    uint32_t payload_type = event->type >> KTRACE_SITE_PAYLOAD_SHIFT;
    kt_buffer_printf(out,
                     "\n{ .reg .b64 ktrace_value; .reg .b32 ktrace_0, ktrace_1;\n"
                     "mov.u32 ktrace_0, %u;\n",
                     add_site(probes, event));
    expand(out, KTRACE_PTX_EVENT);
    if (event->type & KTRACE_SITE_ANCHORED)
        expand(out, "mov.b32 %0, 0;\n" KTRACE_PTX_ANCHOR);
    if (payload_type != KTRACE_PAYLOAD_NONE) {
        write_payload_value(out, payload_type, event->payload);
        expand(out, "mov.b64 {%0, %1}, ktrace_value;\n" KTRACE_PTX_PAYLOAD);
    }
    expand(out, "}\n");
}

void kt_ptx_write_catch_up(struct kt_buffer *out)
{
    expand(out, KTRACE_PTX_CATCH_UP);
}

void kt_ptx_write_await(struct kt_buffer *out, struct kt_ptx_text predicate)
{
    kt_buffer_printf(out, "\n{ .reg .b32 ktrace_0; selp.b32 ktrace_0, 1, 0, %.*s;\n",
                     KT_PTX_SHOW(predicate));
    expand(out, KTRACE_PTX_AWAIT "}\n");
}

void kt_ptx_write_pop(const struct kt_ptx_probes *probes, struct kt_buffer *out)
{
    expand(out, probes->architecture == HOPPER ? "\n" KTRACE_PTX_POP_HOPPER : "\n" KTRACE_PTX_POP);
}

void kt_ptx_write_epilogue(struct kt_buffer *out)
{
    expand(out,
           "\n{ .reg .b64 %0; mov.u64 %0, " KTRACE_CONTROL_SYMBOL ";\n" KTRACE_PTX_EPILOGUE "}\n");
}

void kt_ptx_probes_free(struct kt_ptx_probes *probes)
{
    free(probes->row);
    kt_buffer_free(&probes->sites);
    kt_map_free(&probes->site_by_content);
}
