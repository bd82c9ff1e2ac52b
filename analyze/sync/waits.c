#include "analyze/sync/waits.h"

#include "model/pattern.h"

#include <ctype.h>
#include <string.h>

static const char *const wait_words[] = {"wait",    "waits",   "waiting", "await", "stall",
                                         "stalled", "blocked", "idle",    "sleep", "spin",
                                         "poll",    "acquire", NULL};
static const char *const barrier_words[] = {"barrier",     "mbarrier", "mbar",        "sync",
                                            "syncthreads", "syncwarp", "synchronize", NULL};
/* What is done to a barrier without waiting at it. */
static const char *const signal_words[] = {"arrive", "init", "expect", NULL};

/* A word ends before anything but a letter, and where the case rises: waitFull, TMAWait. */
static size_t word_length(const unsigned char *word)
{
    size_t length = 1;
    while (isalpha(word[length]) &&
           !(isupper(word[length]) && (islower(word[length - 1]) || islower(word[length + 1]))))
        length++;
    return length;
}

static bool has_word(const char *name, const char *const *words)
{
    for (size_t length; *name; name += length) {
        length = isalpha((unsigned char)*name) ? word_length((const unsigned char *)name) : 1;
        for (const char *const *word = words; *word; word++)
            if (strlen(*word) == length && strncasecmp(name, *word, length) == 0)
                return true;
    }
    return false;
}

static bool names_a_wait(const char *name)
{
    return has_word(name, wait_words) ||
           (has_word(name, barrier_words) && !has_word(name, signal_words));
}

bool kt_site_is_wait(const struct kt_site *site)
{
    return site->kind == KT_SITE_RANGE && (site->is_wait || names_a_wait(site->name));
}

bool kt_wait_rules_check(const struct kt_wait_rules *rules, struct kt_error *error)
{
    return kt_pattern_check("--wait", rules->also, error) &&
           kt_pattern_check("--not-wait", rules->never, error);
}

static bool override(bool *waits, bool value, const struct kt_trace *trace, const char *pattern,
                     struct kt_error *error)
{
    if (!pattern)
        return true;
    bool *matches = kt_pattern_sites(trace, pattern, error);
    if (!matches)
        return false;
    for (size_t i = 0; i < trace->sites.count; i++)
        if (matches[i] && trace->sites.items[i].kind == KT_SITE_RANGE)
            waits[i] = value;
    free(matches);
    return true;
}

bool *kt_waits_assign(const struct kt_trace *trace, const struct kt_wait_rules *rules,
                      struct kt_error *error)
{
    bool *waits = calloc(trace->sites.count + 1, sizeof *waits);
    if (!waits) {
        (void)kt_fail_memory(error);
        return NULL;
    }
    for (size_t i = 0; i < trace->sites.count; i++)
        waits[i] = kt_site_is_wait(&trace->sites.items[i]);
    if (!rules || (override(waits, true, trace, rules->also, error) &&
                   override(waits, false, trace, rules->never, error)))
        return waits;
    free(waits);
    return NULL;
}
