#include "tui/viewer/filter_prompt.h"

#include <string.h>

/* "!word" hides the names that hold it. A filter that starts with a plain word starts from none. */
static bool choose_names(struct kt_typed_filter *typed, const char *word,
                         const struct kt_trace *trace, struct kt_error *error)
{
    bool hides = *word == '!';
    const char *part = hides ? word + 1 : word;
    if (!typed->shown) {
        typed->shown = calloc(trace->sites.count + 1, sizeof *typed->shown);
        if (!typed->shown)
            return kt_fail_memory(error);
        for (size_t i = 0; i < trace->sites.count; i++)
            typed->shown[i] = hides;
    }
    bool found = false;
    for (size_t i = 0; i < trace->sites.count; i++) {
        const struct kt_site *site = &trace->sites.items[i];
        if (site->kind != KT_SITE_ROLE && strcasestr(site->name, part)) {
            typed->shown[i] = !hides;
            found = true;
        }
    }
    if (!found)
        return kt_fail(error,
                       "no range or mark has '%s' in its name; other terms are role=, sm=, block=, "
                       "warp= and time=",
                       part);
    return true;
}

static bool has_key(const char *word, const char *key)
{
    return strncasecmp(word, key, strlen(key)) == 0;
}

static bool parse_word(struct kt_typed_filter *typed, const char *word,
                       const struct kt_trace *trace, struct kt_error *error)
{
    struct kt_filter *filter = &typed->events;
    const char *equals = strchr(word, '=');
    const char *value = equals ? equals + 1 : NULL;
    if (has_key(word, "sm="))
        return kt_numbers_parse(&filter->sms, "sm=", value, error);
    if (has_key(word, "warp="))
        return kt_numbers_parse(&filter->warps, "warp=", value, error);
    if (has_key(word, "block=")) {
        /* As with --blocks, the last one counts. */
        filter->blocks.count = 0;
        return kt_numbers_parse(&filter->blocks, "block=", value, error);
    }
    if (has_key(word, "time="))
        return kt_filter_parse_time(filter, "time=", value, error);
    if (has_key(word, "role=")) {
        filter->role = value;
        return true;
    }
    return choose_names(typed, word, trace, error);
}

bool kt_typed_filter_parse(struct kt_typed_filter *typed, const char *text,
                           const struct kt_trace *trace, struct kt_error *error)
{
    *typed = (struct kt_typed_filter){.words = strdup(text)};
    if (!typed->words)
        return kt_fail_memory(error);
    for (char *rest = typed->words; rest;) {
        const char *word = strsep(&rest, " ");
        if (*word && !parse_word(typed, word, trace, error))
            return false;
    }
    return true;
}

void kt_typed_filter_free(struct kt_typed_filter *typed)
{
    kt_filter_free(&typed->events);
    free(typed->shown);
    free(typed->words);
}
