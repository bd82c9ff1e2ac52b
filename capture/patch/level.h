/* How much the patcher's twins record. */
#pragma once

#include "capture/launcher/auto.h"

enum kt_patch_level {
    KT_PATCH_LIFETIMES,
    KT_PATCH_WAITS,
    KT_PATCH_EDGES
};

/* For a kt_auto_level. */
static inline enum kt_patch_level kt_patch_level_for(uint32_t level)
{
    if (level == KT_AUTO_EDGES)
        return KT_PATCH_EDGES;
    return level >= KT_AUTO_WAITS ? KT_PATCH_WAITS : KT_PATCH_LIFETIMES;
}
