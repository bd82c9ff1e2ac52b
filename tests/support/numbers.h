/* For test programs in which every launch marks its number. */
#pragma once

#include "tests/support/inspect.h"

/* Of the open trace: "0 1x3" for one launch of 0 and three of 1. */
const char *launch_numbers(void);
