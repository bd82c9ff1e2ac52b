#include "base/tool.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/map.h"
#include "base/text.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    READ_SIZE = 64 << 10,
    QUOTED_SIZE = 800
};

static char *find_in(const char *directory, size_t length, const char *below, const char *name)
{
    char *path = length ? kt_text_format("%.*s%s/%s", (int)length, directory, below, name) : NULL;
    if (path && access(path, X_OK) == 0 && !kt_file_is_directory(path))
        return path;
    free(path);
    return NULL;
}

char *kt_tool_find(const char *name, struct kt_error *error)
{
    static const struct {
        const char *variable, *below;
    } places[] = {{"CUDA_HOME", "/bin"},
                  {"CUDA_PATH", "/bin"},
                  {"PATH", ""},
                  {NULL, ""},
                  {"XDG_CACHE_HOME", "/ktrace/sass-tools/bin"},
                  {"HOME", "/.cache/ktrace/sass-tools/bin"}};
    struct kt_label variable = kt_text_label("KTRACE_%s", name);
    for (char *at = variable.text; *at; at++)
        *at = isalnum((unsigned char)*at) ? (char)toupper(*at) : '_';
    const char *chosen = getenv(variable.text);
    if (chosen && *chosen) {
        char *path = access(chosen, X_OK) == 0 ? strdup(chosen) : NULL;
        if (!path)
            kt_error_set_errno(error, "cannot run %s: %s names %s", name, variable.text, chosen);
        return path;
    }
    for (size_t i = 0; i < KT_COUNT(places); i++) {
        const char *list = places[i].variable ? getenv(places[i].variable) : "/usr/local/cuda/bin";
        for (size_t length; list && *list; list += length + (list[length] == ':')) {
            length = strcspn(list, ":");
            char *path = find_in(list, length, places[i].below, name);
            if (path)
                return path;
        }
    }
    kt_error_set(error, "cannot find %s; it comes with the CUDA toolkit: set CUDA_HOME or %s", name,
                 variable.text);
    return NULL;
}

/* The agent is preloaded under the driver's name, from a directory that is made for one capture. */
static char *preload_without_agent(const char *list)
{
    struct kt_buffer kept = {0};
    for (size_t length; *list; list += length + (list[length] != 0)) {
        length = strcspn(list, ": ");
        if (length && !(memmem(list, length, "/ktrace-", 8) && memmem(list, length, "/libcuda", 8)))
            kt_buffer_printf(&kept, "%s%.*s", kept.size ? ":" : "", (int)length, list);
    }
    char *entry = kt_text_format("LD_PRELOAD=%s", kt_buffer_text(&kept));
    kt_buffer_free(&kept);
    return entry;
}

static bool copy_environment(kt_strings *copy)
{
    for (char **entry = environ; entry && *entry; entry++) {
        if (strncmp(*entry, "KTRACE_AGENT_DIRECTORY=", 23) == 0)
            continue;
        bool is_preload = strncmp(*entry, "LD_PRELOAD=", 11) == 0;
        if (!kt_strings_take(copy,
                             is_preload ? preload_without_agent(*entry + 11) : strdup(*entry)))
            return false;
    }
    return kt_array_push(copy, NULL);
}

/* The tool leads a process group, so that a time limit also ends what it started. */
static int spawn(pid_t *child, const char *path, const char *const *arguments, int out, int err)
{
    kt_strings environment = {0};
    posix_spawn_file_actions_t actions;
    posix_spawnattr_t attributes;
    sigset_t none, all;
    sigemptyset(&none);
    sigfillset(&all);
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, out, STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err, STDERR_FILENO);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF |
                                              POSIX_SPAWN_SETPGROUP);
    int failure = copy_environment(&environment)
                      ? posix_spawn(child, path, &actions, &attributes, (char *const *)arguments,
                                    environment.items)
                      : ENOMEM;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    kt_strings_free(&environment);
    return failure;
}

static void collect(int out, int err, double deadline, struct kt_tool_result *result)
{
    struct pollfd pipes[] = {{out, POLLIN, 0}, {err, POLLIN, 0}};
    struct kt_buffer *buffers[] = {&result->out, &result->err};
    while ((pipes[0].fd >= 0 || pipes[1].fd >= 0) && kt_now() < deadline) {
        if (poll(pipes, KT_COUNT(pipes), 50) <= 0)
            continue;
        for (size_t i = 0; i < KT_COUNT(pipes); i++) {
            if (!pipes[i].revents)
                continue;
            ssize_t got = kt_buffer_reserve(buffers[i], READ_SIZE)
                              ? read(pipes[i].fd, buffers[i]->bytes + buffers[i]->size, READ_SIZE)
                              : 0;
            if (got > 0)
                buffers[i]->size += (size_t)got;
            else if (!got || errno != EINTR)
                pipes[i].fd = -1;
        }
    }
}

/* A host that reaps every child takes the status with it; the tool's output then has to tell. */
static void reap(pid_t child, double deadline, struct kt_tool_result *result)
{
    int status = 0;
    while (waitpid(child, &status, WNOHANG) == 0) {
        if (!result->timed_out && kt_now() >= deadline) {
            result->timed_out = true;
            kill(-child, SIGKILL);
        }
        kt_sleep(0.001);
    }
    result->status = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

static bool execute(const char *path, const char *const *arguments, double seconds,
                    struct kt_tool_result *result, struct kt_error *error)
{
    int out[2] = {-1, -1}, err[2] = {-1, -1};
    pid_t child = 0;
    int failure = pipe2(out, O_CLOEXEC) != 0 || pipe2(err, O_CLOEXEC) != 0
                      ? errno
                      : spawn(&child, path, arguments, out[1], err[1]);
    close(out[1]);
    close(err[1]);
    double deadline = kt_now() + seconds;
    if (!failure) {
        collect(out[0], err[0], deadline, result);
        reap(child, deadline, result);
    }
    close(out[0]);
    close(err[0]);
    return !failure || kt_fail(error, "cannot run %s: %s", path, strerror(failure));
}

static bool judge(const char *name, double seconds, struct kt_tool_result *result,
                  struct kt_error *error)
{
    if (result->timed_out)
        return kt_fail(error, "%s was stopped at its time limit of %g s", name, seconds);
    if (result->out.failed || result->err.failed)
        return kt_fail_memory(error);
    if (!result->status)
        return true;
    const char *words = kt_buffer_text(result->err.size ? &result->err : &result->out);
    /* Warnings may come first, and fill the message. */
    const char *first_error = strlen(words) > QUOTED_SIZE ? strstr(words, "error") : NULL;
    while (first_error && first_error > words && first_error[-1] != '\n')
        first_error--;
    words = first_error ? first_error : words;
    int length = (int)strnlen(words, QUOTED_SIZE);
    while (length && isspace((unsigned char)words[length - 1]))
        length--;
    return kt_fail(error, "%s failed with status %d%s%.*s", name, result->status,
                   length ? ": " : "", length, words);
}

bool kt_tool_run(const char *const *arguments, double seconds, struct kt_tool_result *result,
                 struct kt_error *error)
{
    result->status = -1;
    result->timed_out = false;
    const char *slash = strrchr(arguments[0], '/');
    char *found = slash ? NULL : kt_tool_find(arguments[0], error);
    if (!slash && !found)
        return false;
    /* nvcc finds its toolkit from its first argument. */
    KT_ARRAY(const char *) words = {0};
    bool listed = kt_array_push(&words, slash ? arguments[0] : found);
    for (size_t i = 0; listed && arguments[i]; i++)
        listed = kt_array_push(&words, arguments[i + 1]);
    bool ran = listed ? execute(words.items[0], words.items, seconds, result, error)
                      : kt_fail_memory(error);
    kt_array_free(&words);
    free(found);
    return ran && judge(slash ? slash + 1 : arguments[0], seconds, result, error);
}

void kt_tool_result_free(struct kt_tool_result *result)
{
    kt_buffer_free(&result->out);
    kt_buffer_free(&result->err);
}

/* "ktrace-ID-", where ID is the same for processes that can see each other's ids, or "". */
static struct kt_label scratch_prefix(void)
{
    char boot[40];
    struct stat space;
    int file = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
    ssize_t size = read(file, boot, sizeof boot);
    close(file);
    if (size <= 0 || stat("/proc/self/ns/pid", &space) != 0)
        return (struct kt_label){""};
    return kt_text_label("ktrace-%016" PRIx64 "-", kt_hash(boot, (size_t)size, space.st_ino));
}

/* A process that is killed cannot remove its own. */
static void remove_abandoned_scratch(const char *parent, const char *prefix)
{
    DIR *entries = opendir(parent);
    for (struct dirent *entry; entries && (entry = readdir(entries));) {
        if (strncmp(entry->d_name, prefix, strlen(prefix)) != 0)
            continue;
        struct stat status;
        pid_t owner = (pid_t)strtol(entry->d_name + strlen(prefix), NULL, 10);
        char *path = kt_text_format("%s/%s", parent, entry->d_name);
        if (path && owner > 0 && kill(owner, 0) != 0 && errno == ESRCH &&
            lstat(path, &status) == 0 && S_ISDIR(status.st_mode) && status.st_uid == geteuid())
            kt_file_remove_tree(path);
        free(path);
    }
    if (entries)
        closedir(entries);
}

char *kt_tool_make_scratch(struct kt_error *error)
{
    /* The loader's lists cannot quote a space or a colon, and nvcc hands paths to a shell. */
    const char *parent = getenv("TMPDIR");
    if (!parent || *parent != '/' || strpbrk(parent, " :;$`\"\\\n") ||
        !kt_file_is_directory(parent))
        parent = "/tmp";
    struct kt_label prefix = scratch_prefix();
    if (*prefix.text)
        remove_abandoned_scratch(parent, prefix.text);
    char *directory = kt_text_format("%s/%s%d-XXXXXX", parent,
                                     *prefix.text ? prefix.text : "ktrace-", (int)getpid());
    if (directory && mkdtemp(directory))
        return directory;
    kt_error_set_errno(error, "cannot create a directory in %s", parent);
    free(directory);
    return NULL;
}

void kt_tool_remove_scratch(char *directory)
{
    if (directory)
        kt_file_remove_tree(directory);
    free(directory);
}

char *kt_tool_write_input(const char *directory, const char *name, const void *bytes, size_t size,
                          struct kt_error *error)
{
    char *path = kt_text_format("%s/%s", directory, name);
    if (path ? kt_file_write(path, bytes, size, error) : kt_fail_memory(error))
        return path;
    free(path);
    return NULL;
}
