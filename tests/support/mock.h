/* Captures under the mock driver of tests/mock. */
#pragma once

#include "tests/support/numbers.h"

/* Makes it the driver of all that is started from here on, with its program in $MOCK; or skips the
 * test if it is not built. Removes $SCRATCH/out. */
void use_mock_driver(void);
