#include "capture/launcher/child.h"

#include "base/array.h"
#include "base/clock.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 5,
    TAIL_SIZE = 16 << 10,
    POLL_MS = 2
};

static const int ending_signals[] = {SIGINT, SIGTERM, SIGHUP, SIGQUIT};
static volatile sig_atomic_t caught_signal;

struct child {
    const struct kt_child_plan *plan;
    pid_t pid;
    bool has_terminal;
    struct pollfd outputs[2]; /* its stdout and stderr, when they pass through this process */
};

static void catch_signal(int number)
{
    caught_signal = number;
}

static bool owns_terminal(void)
{
    return tcgetpgrp(STDIN_FILENO) == getpgrp();
}

/* Only the foreground group may read the terminal. */
static void give_terminal(pid_t group)
{
    sigset_t quiet, before;
    sigemptyset(&quiet);
    sigaddset(&quiet, SIGTTOU);
    sigprocmask(SIG_BLOCK, &quiet, &before);
    tcsetpgrp(STDIN_FILENO, group);
    sigprocmask(SIG_SETMASK, &before, NULL);
}

/* Returns only on failure. */
static void become_program(const struct child *child, const int outputs[2])
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
    if (child->has_terminal)
        give_terminal(getpid());
    for (int i = 0; i < 2; i++)
        if (outputs[i] >= 0)
            dup2(outputs[i], STDOUT_FILENO + i);
    environ = (char **)child->plan->environment; /* so that its PATH is the one searched */
    if (!child->plan->directory || chdir(child->plan->directory) == 0)
        execvp(child->plan->command[0], child->plan->command);
}

static bool start(struct child *child, struct kt_child_result *result, struct kt_error *error)
{
    int report[2], outputs[2] = {-1, -1}, cause = 0;
    if (pipe2(report, O_CLOEXEC) != 0)
        return kt_fail_errno(error, "cannot start %s", child->plan->command[0]);
    for (int i = 0, ends[2]; i < 2 && child->plan->output_tail && pipe2(ends, O_CLOEXEC) == 0;
         i++) {
        child->outputs[i] = (struct pollfd){.fd = ends[0], .events = POLLIN};
        outputs[i] = ends[1];
    }
    fflush(NULL);
    if ((child->pid = fork()) == 0) {
        become_program(child, outputs);
        (void)!write(report[1], &errno, sizeof errno);
        _exit(127);
    }
    cause = child->pid < 0 ? errno : 0;
    close(report[1]);
    for (int i = 0; i < 2; i++)
        if (outputs[i] >= 0)
            close(outputs[i]);
    while (read(report[0], &cause, sizeof cause) < 0 && errno == EINTR) {
    }
    close(report[0]);
    if (!cause)
        return true;
    if (child->pid > 0)
        waitpid(child->pid, NULL, 0);
    result->status = cause == ENOENT ? 127 : 126;
    return kt_fail(error, "cannot run %s: %s", child->plan->command[0], strerror(cause));
}

/* Waits a moment at most, and returns whether there was any output. */
static bool pass_output(struct child *child, int wait_ms)
{
    struct kt_buffer *tail = child->plan->output_tail;
    if (poll(child->outputs, 2, wait_ms) <= 0)
        return false;
    for (int i = 0; i < 2; i++) {
        char bytes[TAIL_SIZE];
        ssize_t size =
            child->outputs[i].revents ? read(child->outputs[i].fd, bytes, sizeof bytes) : -1;
        if (size == 0) {
            close(child->outputs[i].fd);
            child->outputs[i].fd = -1;
        } else if (size > 0) {
            fwrite(bytes, 1, (size_t)size, i ? stderr : stdout);
            fflush(i ? stderr : stdout);
            kt_buffer_append(tail, bytes, (size_t)size);
        }
    }
    if (tail->size > TAIL_SIZE) {
        memmove(tail->bytes, tail->bytes + tail->size - TAIL_SIZE, TAIL_SIZE);
        tail->size = TAIL_SIZE;
    }
    return true;
}

/* Ctrl-Z stopped the program; stop too, so that the shell takes over. */
static void follow_stop(const struct child *child)
{
    give_terminal(getpgrp());
    kill(0, SIGTSTP);
    if (owns_terminal())
        give_terminal(child->pid);
    kill(-child->pid, SIGCONT);
}

static void end_group(struct child *child, double kill_at)
{
    kill(-child->pid, SIGTERM);
    while (kill(-child->pid, 0) == 0 && kt_now() < kill_at)
        pass_output(child, POLL_MS);
    kill(-child->pid, SIGKILL);
}

static void supervise(struct child *child, struct kt_child_result *result)
{
    double deadline = child->plan->timeout ? kt_now() + child->plan->timeout : INFINITY,
           kill_at = INFINITY;
    int status = 0;
    for (pid_t changed;
         (changed = waitpid(child->pid, &status, WNOHANG | WUNTRACED)) >= 0 || errno == EINTR;) {
        if (changed > 0 && !WIFSTOPPED(status))
            break;
        if (changed > 0 && child->has_terminal)
            follow_stop(child);
        if (isinf(kill_at) && (caught_signal || kt_now() >= deadline)) {
            result->interrupted = caught_signal;
            result->timed_out = !caught_signal;
            kill(-child->pid, caught_signal ? caught_signal : SIGTERM);
            kill_at = kt_now() + GRACE_SECONDS;
        }
        if (kt_now() >= kill_at)
            kill(-child->pid, SIGKILL);
        pass_output(child, POLL_MS);
    }
    result->signal = WIFSIGNALED(status) ? WTERMSIG(status) : 0;
    result->status = result->signal ? 128 + result->signal : WEXITSTATUS(status);
    /* Ctrl-C reaches only the program's group, and Python turns it into status 130. */
    if (!isinf(kill_at) || result->signal || result->status == 128 + SIGINT)
        end_group(child, fmin(kill_at, kt_now() + GRACE_SECONDS));
    for (int turn = 0; turn < 64 && pass_output(child, 0); turn++) {
    }
}

bool kt_child_run(const struct kt_child_plan *plan, struct kt_child_result *result,
                  struct kt_error *error)
{
    struct child child = {
        .plan = plan, .has_terminal = owns_terminal(), .outputs = {{.fd = -1}, {.fd = -1}}};
    struct sigaction before[KT_COUNT(ending_signals)], on_child;
    *result = (struct kt_child_result){.status = 126};
    caught_signal = 0;
    for (size_t i = 0; i < KT_COUNT(ending_signals); i++) {
        sigaction(ending_signals[i], NULL, &before[i]);
        if (before[i].sa_handler != SIG_IGN)
            sigaction(ending_signals[i], &(struct sigaction){.sa_handler = catch_signal}, NULL);
    }
    /* While SIGCHLD is ignored, a child's status is thrown away. */
    sigaction(SIGCHLD, NULL, &on_child);
    if (on_child.sa_handler == SIG_IGN)
        signal(SIGCHLD, SIG_DFL);
    bool started = start(&child, result, error);
    if (started) {
        result->pid = child.pid;
        supervise(&child, result);
    }
    if (child.has_terminal)
        give_terminal(getpgrp());
    for (int i = 0; i < 2; i++)
        if (child.outputs[i].fd >= 0)
            close(child.outputs[i].fd);
    for (size_t i = 0; i < KT_COUNT(ending_signals); i++)
        sigaction(ending_signals[i], &before[i], NULL);
    sigaction(SIGCHLD, &on_child, NULL);
    return started;
}
