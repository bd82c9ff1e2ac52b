/* For tests that compile or disassemble. */
#pragma once

#include "base/tool.h"
#include "tests/support/support.h"

#define PRESSURE_SOURCE "tests/formats/fixtures/pressure.cu"

/* Returns the tool's path, or skips the test. */
static inline const char *need_tool(const char *name)
{
    char *found = kt_tool_find(name, &error);
    const char *path = text_of("%s", found ? found : "");
    free(found);
    if (!*path)
        skip_because(text_of("%s is not installed", name));
    return path;
}
