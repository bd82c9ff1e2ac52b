#include "capture/agent/control.h"
#include "capture/include/ktrace.h"
#include "capture/include/ktrace_layout.h"
#include "library/sized.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>

struct ktrace_session {
    unsigned mode, depth; /* when it began */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static unsigned depth; /* enables that are not matched yet */
static __typeof__(ktrace_agent_change_mode) *agent;

static void find_agent(void)
{
    agent = (__typeof__(agent))dlsym(RTLD_DEFAULT, "ktrace_agent_change_mode");
}

static int change_mode(unsigned mask, unsigned bits)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_agent);
    return agent ? agent(mask, bits) : -1;
}

void ktrace_enable(void)
{
    pthread_mutex_lock(&lock);
    depth++;
    change_mode(KTRACE_MODE_PAUSED, 0);
    pthread_mutex_unlock(&lock);
}

void ktrace_disable(void)
{
    pthread_mutex_lock(&lock);
    depth -= depth > 0;
    if (!depth)
        change_mode(KTRACE_MODE_PAUSED, KTRACE_MODE_PAUSED);
    pthread_mutex_unlock(&lock);
}

bool ktrace_is_enabled(void)
{
    int mode = change_mode(0, 0);
    return mode >= 0 && !(mode & KTRACE_MODE_PAUSED);
}

struct ktrace_session *ktrace_session_begin(const struct ktrace_session_options *options)
{
    struct ktrace_session_options known;
    struct kt_error ignored;
    if (!kt_sized_copy(&known, sizeof known, options, &ignored) || known.payloads > KTRACE_OFF ||
        known.recording > KTRACE_OFF) {
        errno = EINVAL;
        return NULL;
    }
    struct ktrace_session *session = change_mode(0, 0) < 0 ? NULL : malloc(sizeof *session);
    if (!session)
        return NULL;
    unsigned mask = KTRACE_MODE_PAUSED | (known.payloads ? KTRACE_MODE_NO_PAYLOADS : 0);
    unsigned bits = (known.recording == KTRACE_OFF ? KTRACE_MODE_PAUSED : 0) |
                    (known.payloads == KTRACE_OFF ? KTRACE_MODE_NO_PAYLOADS : 0);
    pthread_mutex_lock(&lock);
    *session = (struct ktrace_session){(unsigned)change_mode(mask, bits), depth};
    depth = known.recording == KTRACE_OFF ? 0 : depth + 1;
    pthread_mutex_unlock(&lock);
    return session;
}

void ktrace_session_end(struct ktrace_session *session)
{
    if (!session)
        return;
    pthread_mutex_lock(&lock);
    change_mode(KTRACE_MODE_PAUSED | KTRACE_MODE_NO_PAYLOADS, session->mode);
    depth = session->depth;
    pthread_mutex_unlock(&lock);
    free(session);
}
