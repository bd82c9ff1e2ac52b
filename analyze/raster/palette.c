#include "analyze/raster/palette.h"

const struct kt_hue kt_palette[KT_PALETTE_SIZE] = {
    {110, 6, "#87afd7", false}, {214, 3, "#ffaf00", false}, {79, 2, "#5fd7af", false},
    {166, 1, "#d75f00", false}, {25, 4, "#005faf", true},   {227, 7, "#ffff5f", false},
    {132, 5, "#af5f87", false},
};

/* Gives the names of one kind the places from `next` on, and returns the place after them. */
static uint32_t place_names(const struct kt_trace *trace, enum kt_site_kind kind, uint32_t *places,
                            uint32_t next)
{
    for (size_t i = 0; i < trace->sites.count; i++) {
        const struct kt_site *site = &trace->sites.items[i];
        if (site->kind != kind || !*site->name)
            continue;
        if (site->label == i)
            places[i] = next++;
        else
            places[i] = places[site->label];
    }
    return next;
}

uint32_t *kt_palette_assign(const struct kt_trace *trace)
{
    uint32_t *places = calloc(trace->sites.count + 1, sizeof *places);
    if (!places)
        return NULL;
    /* Ranges fill most of the screen, so they choose first. */
    uint32_t next = place_names(trace, KT_SITE_RANGE, places, 0);
    place_names(trace, KT_SITE_MARK, places, next);
    return places;
}
