/* Switches recording on and off from inside the traced program. The mode itself lives in the agent,
 * which is there only under ktrace capture; without it these functions do nothing. */
#include "capture/agent/control.h"
#include "capture/include/ktrace.h"
#include "library/options.h"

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

/* Sets the bits of the mode that `mask` selects. Returns the mode from before, or -1 without an
 * agent. */
static int change_mode(unsigned mask, unsigned bits)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_agent);
    if (!agent)
        return -1;
    return agent(mask, bits);
}

static int read_mode(void)
{
    return change_mode(0, 0);
}

void ktrace_enable(void)
{
    pthread_mutex_lock(&lock);
    depth++;
    change_mode(KT_MODE_PAUSED, 0);
    pthread_mutex_unlock(&lock);
}

void ktrace_disable(void)
{
    pthread_mutex_lock(&lock);
    if (depth > 0)
        depth--;
    if (!depth)
        change_mode(KT_MODE_PAUSED, KT_MODE_PAUSED);
    pthread_mutex_unlock(&lock);
}

bool ktrace_is_enabled(void)
{
    int mode = read_mode();
    return mode >= 0 && !(mode & KT_MODE_PAUSED);
}

static bool read_options(struct ktrace_session_options *known,
                         const struct ktrace_session_options *given)
{
    struct kt_error ignored;
    if (!kt_options_copy(known, sizeof *known, given, &ignored))
        return false;
    return known->payloads <= KTRACE_OFF && known->recording <= KTRACE_OFF;
}

struct ktrace_session *ktrace_session_begin(const struct ktrace_session_options *options)
{
    struct ktrace_session_options known;
    if (!read_options(&known, options)) {
        errno = EINVAL;
        return NULL;
    }
    if (read_mode() < 0)
        return NULL;
    struct ktrace_session *session = malloc(sizeof *session);
    if (!session)
        return NULL;

    /* A session always decides whether to record, and about payloads only if it says so. */
    unsigned mask = KT_MODE_PAUSED;
    unsigned bits = 0;
    if (known.recording == KTRACE_OFF)
        bits |= KT_MODE_PAUSED;
    if (known.payloads)
        mask |= KT_MODE_NO_PAYLOADS;
    if (known.payloads == KTRACE_OFF)
        bits |= KT_MODE_NO_PAYLOADS;

    pthread_mutex_lock(&lock);
    session->mode = (unsigned)change_mode(mask, bits);
    session->depth = depth;
    depth = known.recording == KTRACE_OFF ? 0 : depth + 1;
    pthread_mutex_unlock(&lock);
    return session;
}

void ktrace_session_end(struct ktrace_session *session)
{
    if (!session)
        return;
    pthread_mutex_lock(&lock);
    change_mode(KT_MODE_PAUSED | KT_MODE_NO_PAYLOADS, session->mode);
    depth = session->depth;
    pthread_mutex_unlock(&lock);
    free(session);
}
