/* Reads the sites that records name from the GPU, and spools each once. */
#pragma once

#include "capture/agent/spool_writer.h"

#define KT_NOT_A_SITE (UINT32_C(1) << 30)

/* All zeroes, with the first two fields set, is ready for use. */
struct kt_sites {
    struct kt_spool_writer *spool;
    CUstream stream;
    struct kt_map type_by_address;
    struct kt_buffer text; /* "name\0file\0" of the site that was read last */
    struct kt_recent_site {
        CUdeviceptr address;
        uint32_t type;
    } recent[256];
};

/* Fails if there is no site at the address. */
bool kt_sites_read(struct kt_sites *sites, CUdeviceptr address, struct kt_site_head *head);
uint32_t kt_sites_look_up(struct kt_sites *sites, CUdeviceptr address);
void kt_sites_free(struct kt_sites *sites);

/* Returns the site's type, or KT_NOT_A_SITE. It may add a frame, so none may be open in the spool.
 */
static inline uint32_t kt_sites_meet(struct kt_sites *sites, CUdeviceptr address)
{
    struct kt_recent_site *recent =
        &sites->recent[address / KTRACE_SITE_ALIGNMENT % KT_COUNT(sites->recent)];
    if (recent->address != address || !address)
        *recent = (struct kt_recent_site){address, kt_sites_look_up(sites, address)};
    return recent->type;
}
