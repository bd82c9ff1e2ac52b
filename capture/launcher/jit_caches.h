/* Makes the usual JIT compilers build afresh, and leaves their own caches untouched. */
#pragma once

#include "base/file.h"

/* Those that must have a cache get an empty one inside `directory`. Fails only without memory. */
bool kt_jit_caches_disable(kt_strings *environment, const char *directory);
