#include "capture/agent/control.h"

#include "capture/agent/agent.h"

int ktrace_agent_change_mode(unsigned mask, unsigned bits)
{
    if (!kt_agent_is_configured())
        return -1;
    int before = (int)kt_agent.mode;
    kt_agent_set_mode(mask & bits, true);
    kt_agent_set_mode(mask & ~bits, false);
    return before;
}
