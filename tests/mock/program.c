/* A program for the mock driver. It does what its arguments say, in order. A number launches a
 * kernel that marks it, and FIRST-LAST launches one for each. NAME=VALUE sets how, from then on. */
#include "base/array.h"
#include "base/clock.h"
#include "capture/agent/settings.h"
#include "capture/include/ktrace.h"
#include "capture/include/ktrace_probe.h"
#include "capture/include/ktrace_symbols.h"
#include "tests/mock/job.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    DEADLINE_SECONDS = 60
};

/* As much of annotated kernels as the agent looks for. "crowded" can take no further parameter. */
#define ENTRY(name, size)                                                                          \
    ".visible .entry " name "(.param .align 8 .b8 job[" size "]) {\n"                              \
    ".reg .b64 " KTRACE_PTX_CURSOR ";\n.reg .b32 " KTRACE_PTX_LIMIT ";\nret;\n}\n"
static const char ptx[] =
    MOCK_MODULE_TITLE ".version 8.0\n.target sm_90\n.address_size 64\n"
                      ".const .align 8 .b8 " KTRACE_CONTROL_SYMBOL "[40];\n" ENTRY("numbered", "40")
                          ENTRY("crowded", "4352");

struct launcher {
    const char *kernel;
    unsigned blocks, warps;
    CUstream stream;
    struct mock_job job;
};

static atomic_uint runs, launched_warps;
static atomic_bool flag, started;
static struct launcher next = {"numbered", 1, 1, .job.runs = &runs};
static CUmodule module;
static CUgraph graph; /* that is being built */
static CUgraph kept_graph;
static CUgraphExec executable;
static CUgraphNode first_node; /* of the graph that the executable was made from */
static unsigned replays = 1;

static void check(CUresult result)
{
    if (result == CUDA_SUCCESS)
        return;
    fprintf(stderr, "the driver gave error %d\n", (int)result);
    exit(1);
}

static void start_cuda(void)
{
    CUcontext context;
    check(cuInit(0));
    check(cuDevicePrimaryCtxRetain(&context, 0));
    check(cuCtxSetCurrent(context));
}

static void load_module(void)
{
    const char *other = getenv("MOCK_PTX");
    check(cuModuleLoadData(&module, other ? other : ptx));
}

static CUfunction find_kernel(const char *name)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    CUfunction kernel;
    start_cuda();
    pthread_once(&once, load_module);
    check(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

static void launch(struct launcher *how, const char *kernel, unsigned number)
{
    how->job.number = number;
    check(cuLaunchKernel(find_kernel(kernel), how->blocks, 1, 1, 32 * how->warps, 1, 1, 0,
                         how->stream, (void *[]){&how->job}, NULL));
    how->job.awaits = how->job.signals = NULL;
    if (strcmp(kernel, "bare") != 0)
        launched_warps += how->blocks * how->warps;
}

static CUDA_KERNEL_NODE_PARAMS describe_node(unsigned number)
{
    static void *arguments[] = {&next.job};
    next.job.number = number;
    return mock_node_of(find_kernel(next.kernel), next.blocks, 32 * next.warps, arguments);
}

static void add_node(unsigned number)
{
    CUgraphNode node;
    CUDA_KERNEL_NODE_PARAMS description = describe_node(number);
    check(cuGraphAddKernelNode(&node, graph, NULL, 0, &description));
    if (!first_node)
        first_node = node;
}

/* The executable's first node gets the number after the last one that was used. */
static void renumber_first_node(void)
{
    CUDA_KERNEL_NODE_PARAMS description = describe_node(next.job.number + 1);
    check(cuGraphExecKernelNodeSetParams(executable, first_node, &description));
}

/* Until the next replay, numbers become its nodes. */
static void begin_graph(void)
{
    start_cuda();
    check(cuGraphCreate(&graph, 0));
}

/* The graph that is being built is never destroyed, so that its nodes can be named. */
static void keep_graph(void)
{
    kept_graph = graph;
}

/* The first graph is instantiated, and later ones update that executable. */
static void end_graph(void)
{
    CUgraphExecUpdateResultInfo outcome;
    if (executable)
        check(cuGraphExecUpdate(executable, graph, &outcome));
    else
        check(cuGraphInstantiate(&executable, graph, 0));
    if (graph != kept_graph)
        check(cuGraphDestroy(graph));
    graph = NULL;
}

static void replay(void)
{
    if (graph)
        end_graph();
    for (unsigned i = 0; i < replays; i++)
        check(cuGraphLaunch(executable, next.stream));
}

static void launch_numbers(const char *word)
{
    char *rest;
    unsigned first = (unsigned)strtoul(word, &rest, 10);
    unsigned last = *rest == '-' ? (unsigned)strtoul(rest + 1, NULL, 10) : first;
    for (unsigned number = first; number <= last; number++) {
        if (graph)
            add_node(number);
        else
            launch(&next, next.kernel, number);
    }
}

static void launch_bare(void)
{
    launch(&next, "bare", 0);
}

static void *launch_fifty(void *launcher)
{
    struct launcher *how = launcher;
    unsigned first = how->job.number;
    for (unsigned i = 0; i < 50; i++) {
        ktrace_enable();
        launch(how, i % 10 ? how->kernel : "bare", first + i);
        ktrace_disable();
    }
    return NULL;
}

/* Half of them share a stream, and the others have one each. */
static void launch_from_threads(void)
{
    pthread_t threads[8];
    struct launcher launchers[KT_COUNT(threads)];
    for (unsigned i = 0; i < KT_COUNT(threads); i++) {
        launchers[i] = next;
        launchers[i].job.number = 50 * i;
        if (i % 2)
            check(cuStreamCreate(&launchers[i].stream, CU_STREAM_NON_BLOCKING));
        pthread_create(&threads[i], NULL, launch_fifty, &launchers[i]);
    }
    for (size_t i = 0; i < KT_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

static void use_new_stream(void)
{
    start_cuda();
    check(cuStreamCreate(&next.stream, CU_STREAM_NON_BLOCKING));
}

static void next_awaits_flag(void)
{
    next.job.awaits = &flag;
    next.job.started = &started;
}

static void next_sets_flag(void)
{
    next.job.signals = &flag;
}

static void set_flag(void)
{
    flag = true;
}

static void tell_runs(void)
{
    check(cuCtxSynchronize());
    printf("%u ran\n", runs);
}

static unsigned count_spooled_warps(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%d-0" KT_SPOOL_SUFFIX, getenv(KT_DIRECTORY_VARIABLE),
             (int)getpid());
    FILE *spool = fopen(path, "re");
    if (!spool)
        return 0;
    unsigned count = 0;
    struct kt_frame_head head;
    while (fread(&head, sizeof head, 1, spool)) {
        size_t size = ((size_t)head.size + 7) / 8 * 8;
        struct kt_spool_warps *body = malloc(size);
        if (body && fread(body, size, 1, spool) && head.type == KT_FRAME_WARPS)
            count += body->count;
        free(body);
    }
    fclose(spool);
    return count;
}

static bool is_recording(void)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/" KT_ALL_RECORDING_FILE, getenv(KT_DIRECTORY_VARIABLE));
    return access(path, F_OK) == 0;
}

/* For a program that is about to die: waits until all that it launched is on the disk, or until an
 * agent has given up. */
static void await_spool(void)
{
    double deadline = kt_now() + DEADLINE_SECONDS;
    while (count_spooled_warps() < launched_warps && is_recording()) {
        if (kt_now() > deadline)
            check(CUDA_ERROR_TIMEOUT);
        kt_sleep(1e-3);
    }
}

/* The child goes on with the arguments, and then the parent does. */
static void fork_and_wait(void)
{
    if (fork())
        wait(NULL);
}

static void unload_module(void)
{
    check(cuModuleUnload(module));
}

/* The module is refused, but only after it has been compiled. */
static void compile_ptx(void)
{
    CUmodule other;
    cuModuleLoadData(&other, ".version 8.0\n.target sm_90\n");
}

static void load_profiler(void)
{
    dlopen("libprofiler.so", RTLD_NOW | RTLD_LOCAL);
}

static void kill_self(void)
{
    raise(SIGKILL);
}

static void hang(void)
{
    puts("hanging");
    fflush(stdout);
    kt_sleep(DEADLINE_SECONDS);
}

/* The kernel that awaits the flag is then in its first block. Its warps will not be spooled. */
static void await_start(void)
{
    while (!started)
        kt_sleep(1e-3);
    launched_warps -= next.blocks * next.warps;
}

/* It waits for the default stream, and lets no other copy start meanwhile. */
static void copy_to_host(void)
{
    unsigned number;
    check(cuMemcpyDtoH(&number, (CUdeviceptr)&replays, sizeof number));
}

static void interrupt_self(void)
{
    raise(SIGINT);
}

static struct sigaction earlier_action;

/* As libraries do, it passes the signal on to a handler that was there before it. */
static void note_interrupt(int number)
{
    (void)!write(STDOUT_FILENO, "caught\n", strlen("caught\n"));
    if (earlier_action.sa_handler != SIG_DFL && earlier_action.sa_handler != SIG_IGN)
        earlier_action.sa_handler(number);
}

static void catch_interrupts(void)
{
    sigaction(SIGINT, &(struct sigaction){.sa_handler = note_interrupt}, &earlier_action);
}

static void exit_at_once(int number)
{
    _exit(number);
}

static void exit_on_termination(void)
{
    signal(SIGTERM, exit_at_once);
}

static void fail(void)
{
    exit(3);
}

static void tell_state(void)
{
    putchar(ktrace_is_enabled() ? '+' : '-');
}

static struct ktrace_session *session;

static void begin_session(void)
{
    struct ktrace_session_options options = {.size = sizeof options, .payloads = KTRACE_OFF};
    session = ktrace_session_begin(&options);
}

static void end_session(void)
{
    ktrace_session_end(session);
}

static void apply_setting(const char *word)
{
    const struct {
        const char *prefix;
        unsigned *value;
    } numbers[] = {{"blocks=", &next.blocks},
                   {"replays=", &replays},
                   {"warps=", &next.warps},
                   {"ranges=", &next.job.ranges}};
    size_t length = strcspn(word, "=") + 1;
    if (strncmp(word, "kernel=", length) == 0)
        next.kernel = word + length;
    for (size_t i = 0; i < KT_COUNT(numbers); i++)
        if (strncmp(word, numbers[i].prefix, length) == 0)
            *numbers[i].value = (unsigned)strtoul(word + length, NULL, 10);
}

static int follow_arguments(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {{"start", start_cuda},
                 {"bare", launch_bare},
                 {"threads", launch_from_threads},
                 {"fork", fork_and_wait},
                 {"stream", use_new_stream},
                 {"graph", begin_graph},
                 {"keep", keep_graph},
                 {"renumber", renumber_first_node},
                 {"replay", replay},
                 {"awaits", next_awaits_flag},
                 {"signals", next_sets_flag},
                 {"signal", set_flag},
                 {"runs", tell_runs},
                 {"spooled", await_spool},
                 {"kill", kill_self},
                 {"hang", hang},
                 {"started", await_start},
                 {"interrupt", interrupt_self},
                 {"copy", copy_to_host},
                 {"catch", catch_interrupts},
                 {"hasty", exit_on_termination},
                 {"fail", fail},
                 {"state", tell_state},
                 {"enable", ktrace_enable},
                 {"disable", ktrace_disable},
                 {"session", begin_session},
                 {"end", end_session},
                 {"unload", unload_module},
                 {"compile", compile_ptx},
                 {"profiler", load_profiler}};
    for (int word = 1; word < count; word++) {
        if (*words[word] >= '0' && *words[word] <= '9')
            launch_numbers(words[word]);
        apply_setting(words[word]);
        for (size_t i = 0; i < KT_COUNT(steps); i++)
            if (strcmp(words[word], steps[i].name) == 0)
                steps[i].run();
    }
    return 0;
}

/* "rerun DIRECTORY ..." captures itself, and prints the bundle's path or the error. */
int main(int count, char **words)
{
    if (count < 3 || strcmp(words[1], "rerun") != 0)
        return follow_arguments(count, words);
    struct ktrace_options options = {.size = sizeof options, .output = words[2]};
    struct ktrace_result *result = ktrace_run(follow_arguments, count, words, &options);
    puts(result->error ? result->error : ktrace_result_path(result, "bundle"));
    ktrace_result_free(result);
    return 0;
}
