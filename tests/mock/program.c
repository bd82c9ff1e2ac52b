/* A program for the mock driver. It does what its arguments say, in order; a number launches the
 * annotated kernel. */
#include "base/array.h"
#include "base/clock.h"
#include "capture/include/ktrace.h"

#include <cuda.h>
#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

static void start_cuda(void)
{
    CUcontext context;
    cuInit(0);
    cuDevicePrimaryCtxRetain(&context, 0);
    cuCtxSetCurrent(context);
}

static void launch(const char *name, int number)
{
    CUfunction kernel;
    start_cuda();
    cuModuleGetFunction(&kernel, NULL, name);
    cuLaunchKernel(kernel, 1, 1, 1, 32, 1, 1, 0, NULL, (void *[]){&number}, NULL);
}

static void launch_bare(void)
{
    launch("bare", 0);
}

static void *launch_fifty(void *first)
{
    for (int i = 0; i < 50; i++) {
        ktrace_enable();
        launch(i % 10 ? "numbered" : "bare", *(int *)first + i);
        ktrace_disable();
        kt_sleep(1e-4);
    }
    return NULL;
}

static void launch_from_threads(void)
{
    pthread_t threads[8];
    int firsts[KT_COUNT(threads)];
    for (size_t i = 0; i < KT_COUNT(threads); i++) {
        firsts[i] = 50 * (int)i;
        pthread_create(&threads[i], NULL, launch_fifty, &firsts[i]);
    }
    for (size_t i = 0; i < KT_COUNT(threads); i++)
        pthread_join(threads[i], NULL);
}

/* The child goes on with the arguments, and then the parent does. */
static void fork_and_wait(void)
{
    if (fork())
        wait(NULL);
}

static void load_profiler(void)
{
    dlopen("libprofiler.so", RTLD_NOW | RTLD_LOCAL);
}

static void let_drain(void)
{
    kt_sleep(0.3);
}

static void kill_self(void)
{
    raise(SIGKILL);
}

static void hang(void)
{
    puts("hanging");
    fflush(stdout);
    kt_sleep(60);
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

static int follow_arguments(int count, char **words)
{
    static const struct {
        const char *name;
        void (*run)(void);
    } steps[] = {{"start", start_cuda},
                 {"bare", launch_bare},
                 {"threads", launch_from_threads},
                 {"fork", fork_and_wait},
                 {"drain", let_drain},
                 {"kill", kill_self},
                 {"hang", hang},
                 {"fail", fail},
                 {"state", tell_state},
                 {"enable", ktrace_enable},
                 {"disable", ktrace_disable},
                 {"session", begin_session},
                 {"end", end_session},
                 {"profiler", load_profiler}};
    for (int word = 1; word < count; word++) {
        if (*words[word] >= '0' && *words[word] <= '9')
            launch("numbered", (int)strtol(words[word], NULL, 10));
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
