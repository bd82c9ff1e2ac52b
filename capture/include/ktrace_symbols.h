/* The symbols by which the agent finds what ktrace.cuh declares. Not an interface. */
#ifndef KTRACE_SYMBOLS_H
#define KTRACE_SYMBOLS_H

#include "ktrace_layout.h"

#define KTRACE_SYMBOL_QUOTE_(name) #name
#define KTRACE_SYMBOL_QUOTE(name) KTRACE_SYMBOL_QUOTE_(name)

#define KTRACE_CONTROL_SYMBOL "_ZZN6ktrace7controlEvE17" KTRACE_SYMBOL_QUOTE(KTRACE_CONTROL_NAME)

/* Between these stands the kernel's mangled name without its "_Z", or its length and plain name. */
#define KTRACE_ROW_PREFIX "_ZZZ"
#define KTRACE_ROW_SUFFIX "EN13ktrace_kernel3rowEvE3row"

#endif
