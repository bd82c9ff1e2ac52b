#include "capture/agent/sites.h"

#include <string.h>

enum {
    MAX_SITE_TEXT = 1 << 24
};

bool kt_sites_read(struct kt_sites *sites, CUdeviceptr address, struct kt_site_head *head)
{
    struct kt_buffer *text = &sites->text;
    struct kt_error ignored;
    text->size = 0;
    if (!kt_device_read(head, address, sizeof *head, sites->stream, &ignored))
        return false;
    if (head->magic != KTRACE_SITE_MAGIC || head->text_size < 2 || head->text_size > MAX_SITE_TEXT)
        return false;
    if (!kt_buffer_reserve(text, head->text_size))
        return false;
    if (!kt_device_read(text->bytes, address + sizeof *head, head->text_size, sites->stream,
                        &ignored))
        return false;
    text->size = head->text_size;
    return !text->bytes[text->size - 1] && strlen((const char *)text->bytes) + 1 < text->size;
}

uint32_t kt_sites_look_up(struct kt_sites *sites, CUdeviceptr address)
{
    uint32_t type = kt_map_get(&sites->type_by_address, address);
    if (type != KT_NONE)
        return type;
    struct kt_site_head head;
    type = KT_NOT_A_SITE;
    if (kt_sites_read(sites, address, &head)) {
        type = head.type % KT_NOT_A_SITE;
        struct kt_spool_site site = {address, type, head.line};
        kt_spool_begin(sites->spool, KT_FRAME_SITE, &site, sizeof site);
        kt_buffer_append(&sites->spool->pending, sites->text.bytes, sites->text.size);
        kt_spool_end(sites->spool);
    }
    sites->spool->pending.failed |= !kt_map_set(&sites->type_by_address, address, type);
    return type;
}

void kt_sites_free(struct kt_sites *sites)
{
    kt_map_free(&sites->type_by_address);
    kt_buffer_free(&sites->text);
}
