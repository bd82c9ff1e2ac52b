#include "tests/support/mock.h"

void use_mock_driver(void)
{
    struct outcome found =
        run("rm -rf $SCRATCH/out; test -x $BUILD/mock/program && printf %%s $BUILD/mock");
    if (found.status)
        skip_because("the agent and the mock driver need the CUDA toolkit");
    setenv("LD_LIBRARY_PATH", found.out, 1);
    setenv("MOCK", text_of("%s/program", found.out), 1);
}
