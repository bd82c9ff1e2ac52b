#pragma once

#include "tests/support/support.h"

/* Without importing it, which may be slow. */
static inline bool has_python_module(const char *name)
{
    return !run("python3 -c 'import importlib.util as u; exit(not u.find_spec(\"%s\"))'", name)
                .status;
}
