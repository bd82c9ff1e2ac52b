/* libFuzzer's entry point. $FUZZ_TARGET names the target. */
#include "tests/fuzz/targets.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *bytes, size_t size)
{
    static const struct fuzz_target *chosen;
    for (const struct fuzz_target *target = fuzz_targets; !chosen && target->name; target++) {
        const char *name = getenv("FUZZ_TARGET");
        if (name && strcmp(name, target->name) == 0)
            chosen = target;
    }
    fuzz_require(chosen);
    chosen->run(bytes, size);
    return 0;
}
