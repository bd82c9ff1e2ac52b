#include "capture/launcher/auto.h"

#include <string.h>

bool kt_auto_parse(const char *name, uint32_t *level, struct kt_error *error)
{
    if (!name || strcmp(name, "off") == 0)
        *level = KT_AUTO_OFF;
    else if (strcmp(name, "lifetimes") == 0)
        *level = KT_AUTO_LIFETIMES;
    else if (!*name || strcmp(name, "waits") == 0)
        *level = KT_AUTO_WAITS;
    else if (strcmp(name, "loops") == 0)
        *level = KT_AUTO_LOOPS;
    else
        return kt_fail(error, "--auto takes lifetimes, waits, loops or off, not '%s'", name);
    return true;
}
