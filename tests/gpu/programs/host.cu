// Programs whose host side is what matters: processes, libktrace, NVTX and CUPTI.
#include "scenario.cuh"
#include <dlfcn.h>
#include <ktrace.h>
#include <nvtx3/nvToolsExt.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

extern "C" {
#include "base/toolkit.h"
}

__global__ void numbered(int number)
{
    KTRACE_KERNEL();
    KTRACE_MARK("number", number);
    spin_cycles(100000);
}

__global__ void bare()
{
}

static void launch(int number)
{
    numbered<<<4, 64>>>(number);
}

static void rank()
{
    const char *number = getenv("RANK") ? getenv("RANK") : getenv("OMPI_COMM_WORLD_RANK");
    launch(number ? atoi(number) : 9);
}

// One child is forked before CUDA starts, one is another program, and one only exits.
static void family()
{
    ktrace_enable();
    if (!fork()) {
        launch(1);
        return;
    }
    launch(0);
    REQUIRE(system("RANK=2 /proc/$PPID/exe rank") == 0);
    if (!fork())
        _exit(0);
    for (int status; wait(&status) > 0;)
        REQUIRE(status == 0);
}

static void brackets()
{
    ktrace_disable();
    launch(0);
    ktrace_enable();
    ktrace_enable();
    launch(1);
    ktrace_disable();
    launch(2);
    ktrace_disable();
    launch(3);
    ktrace_session_options options = {sizeof options, KTRACE_OFF};
    ktrace_session *session = ktrace_session_begin(&options);
    launch(4);
    ktrace_session_end(session);
    launch(5);
    ktrace_enable();
    launch(6);
}

static void timeline()
{
    int *values = to_device(std::vector<int>(1000));
    for (int number = 0; number < 5; number++) {
        nvtxRangePushA("step");
        bare<<<1, 1>>>();
        launch(number);
        CHECK(cudaDeviceSynchronize());
        nvtxRangePop();
        usleep(20000);
    }
    to_host(values, 500);
}

static void claim_cupti()
{
    void *claim, *cupti = kt_toolkit_open_any("libcupti");
    REQUIRE(cupti);
    auto subscribe = (int (*)(void **, void (*)(), void *))dlsym(cupti, "cuptiSubscribe");
    REQUIRE(subscribe(
                &claim, [] {}, nullptr) == 0);
}

static void cupti_first()
{
    claim_cupti();
    launch(0);
}

static void cupti_later()
{
    launch(0);
    claim_cupti();
    launch(1);
}

__global__ void busy()
{
    KTRACE_KERNEL();
    for (int turn = 0; turn < 128; turn++) {
        KTRACE_SCOPE("turn");
    }
}

static long peak_kilobytes()
{
    rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return usage.ru_maxrss;
}

// About 1 MB of records a launch. Prints by how many kilobytes the process grew after the 50th.
static void long_run()
{
    long early = 0;
    for (int number = 0; number < 400; number++) {
        busy<<<64, 256>>>();
        CHECK(cudaDeviceSynchronize());
        early = number == 50 ? peak_kilobytes() : early;
    }
    printf("%ld\n", peak_kilobytes() - early);
}

int main(int count, char **words)
{
    return run_scenario(count, words,
                        {SCENARIO(rank), SCENARIO(family), SCENARIO(brackets), SCENARIO(timeline),
                         SCENARIO(cupti_first), SCENARIO(cupti_later), SCENARIO(long_run)});
}
