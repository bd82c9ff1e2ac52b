/* ktrace-worker SPEC        does the jobs that arrive on its socket
 * ktrace-worker SPEC JOB    does the run that a file describes, so that it can be captured */
#include "base/file.h"
#include "kernels/worker/checker.h"
#include "kernels/worker/compiler.h"
#include "kernels/worker/timer.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

static bool is_serving;

static void renew_timeout(void)
{
    if (is_serving)
        send(KT_WORKER_SOCKET, "", KT_WORKER_ALIVE_SIZE, MSG_NOSIGNAL);
}

/* Timing starts from what one run on fresh inputs leaves. */
static bool run_first(struct kt_rig *rig, struct kt_loaded *kernel, const struct kt_job *job,
                      struct kt_answer *answer)
{
    struct kt_error *error = &answer->reason;
    if (job->checks || !job->times)
        return kt_checker_run(rig, kernel, job, answer);
    return kt_rig_reset(rig, false, error) && kt_rig_launch(rig, kernel, error) &&
           kt_rig_finish(rig, error);
}

static void run(struct kt_rig *rig, const struct kt_job *job, struct kt_answer *answer)
{
    struct kt_loaded kernel;
    struct kt_error *error = &answer->reason;
    if (!kt_rig_supply(rig, error) || (job->times && !kt_timer_prepare(&job->timing, error))) {
        answer->status = KT_STATUS_BROKEN;
        return;
    }
    bool ran =
        kt_rig_load(rig, &job->binary, &kernel, error) && run_first(rig, &kernel, job, answer);
    bool done = ran && (!job->times || answer->status != KT_STATUS_OK ||
                        kt_timer_run(rig, &kernel, &job->timing, &answer->timing, error));
    /* A fault spoils the context for good; a launch that was refused does not. What else stops a
     * kernel that has run is the timer's failure, and must not be cached as the kernel's. */
    if (!done)
        answer->status = kt_cuda.cuCtxSynchronize() != CUDA_SUCCESS ? KT_STATUS_FAULT
                         : ran                                      ? KT_STATUS_BROKEN
                                                                    : KT_STATUS_CANNOT_LAUNCH;
    kt_rig_unload(&kernel);
}

static void do_job(struct kt_rig *rig, const struct kt_job *job, struct kt_answer *answer)
{
    struct kt_error *error = &answer->reason;
    *answer = (struct kt_answer){0};
    if (job->kind == KT_JOB_NAME_COMPILERS) {
        kt_compiler_name(rig->spec, answer);
    } else if (job->kind == KT_JOB_COMPILE) {
        /* The worker that measures must not wait for a core. */
        setpriority(PRIO_PROCESS, 0, 5);
        kt_compiler_build(rig->spec, job, answer);
    } else if (job->kind == KT_JOB_RUN) {
        run(rig, job, answer);
    } else if (job->kind == KT_JOB_OPEN_GPU
                   ? !kt_rig_open(rig, error)
                   : !kt_rig_supply(rig, error) ||
                         (job->checks && !kt_checker_prepare(rig, &job->binary, error))) {
        answer->status = KT_STATUS_BROKEN;
    }
    answer->gpu = rig->gpu;
}

static bool serve(struct kt_rig *rig, struct kt_error *error)
{
    struct kt_job job;
    struct kt_answer answer;
    ssize_t size;
    /* A kernel that never ends must not outlive ktrace. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    signal(SIGTTOU, SIG_IGN);
    is_serving = true;
    while ((size = recv(KT_WORKER_SOCKET, &job, sizeof job, MSG_TRUNC)) == sizeof job) {
        do_job(rig, &job, &answer);
        fflush(stdout);
        send(KT_WORKER_SOCKET, &answer, sizeof answer, MSG_NOSIGNAL);
    }
    return size == 0 ||
           kt_fail(error, "only the ktrace that was built with it can use this program");
}

static bool do_stored_job(struct kt_rig *rig, const char *path, struct kt_error *error)
{
    struct kt_mapping file;
    struct kt_answer answer;
    if (!kt_file_map(&file, path, error))
        return false;
    if (file.size != sizeof(struct kt_job))
        return kt_fail(error, "%s is no job", path);
    do_job(rig, (const struct kt_job *)file.bytes, &answer);
    return answer.status == KT_STATUS_OK || answer.status == KT_STATUS_WRONG ||
           kt_fail(error, "%s", answer.reason.message);
}

int main(int count, char **words)
{
    static struct kt_spec spec;
    static struct kt_rig rig = {.spec = &spec, .renew_timeout = renew_timeout};
    struct kt_error error = {"ktrace check, bench and tune start this program"};
    if (count >= 2 && kt_spec_read(&spec, words[1], NULL, &error) &&
        (count == 2 ? serve(&rig, &error) : do_stored_job(&rig, words[2], &error)))
        return 0;
    fprintf(stderr, KT_WORKER_PROGRAM ": %s\n", error.message);
    return 1;
}
