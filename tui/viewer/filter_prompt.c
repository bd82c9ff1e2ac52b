#include "tui/viewer/filter_prompt.h"

#include "model/roles.h"

#include <string.h>

/* "!word" hides the names that hold it. A filter that starts with a plain word starts from none. */
static bool choose_names(struct kt_live_filter *filter, const char *word,
                         const struct kt_trace *trace, struct kt_error *error)
{
    bool hides = *word == '!', first = !filter->shown, found = false;
    if (first && !(filter->shown = calloc(trace->sites.count + 1, sizeof *filter->shown)))
        return kt_fail_memory(error);
    for (size_t i = 0; i < trace->sites.count; i++) {
        const struct kt_site *site = &trace->sites.items[i];
        bool matches = site->kind != KT_SITE_ROLE && strcasestr(site->name, word + hides);
        if (matches || first)
            filter->shown[i] = matches != hides;
        found |= matches;
    }
    return found || kt_fail(error,
                            "no range or mark has '%s' in its name; other terms are role=, "
                            "sm=, block=, warp= and time=",
                            word + hides);
}

static const char *value_of(const char *word, const char *key)
{
    return strncasecmp(word, key, strlen(key)) == 0 ? word + strlen(key) : NULL;
}

static bool check_events(const struct kt_live_filter *filter, struct kt_error *error)
{
    if (kt_filter_check(&filter->events, error))
        return true;
    /* The message names the command's option, which is not what was typed. */
    struct kt_error original = *error;
    const char *rest = strchr(original.message, ' ');
    return kt_fail(error, "%s%s",
                   value_of(original.message, "--time") ? "time=" : "block=", rest ? rest : "");
}

static bool parse_word(struct kt_live_filter *filter, const char *word,
                       const struct kt_trace *trace, struct kt_error *error)
{
    if (value_of(word, "sm="))
        return kt_numbers_parse(&filter->sms, "sm=", value_of(word, "sm="), error);
    if (value_of(word, "warp="))
        return kt_numbers_parse(&filter->warps, "warp=", value_of(word, "warp="), error);
    if (value_of(word, "role="))
        filter->role = value_of(word, "role=");
    else if (value_of(word, "block="))
        filter->events.blocks = value_of(word, "block=");
    else if (value_of(word, "time="))
        filter->events.time = value_of(word, "time=");
    else
        return choose_names(filter, word, trace, error);
    return check_events(filter, error);
}

bool kt_live_filter_parse(struct kt_live_filter *filter, const char *text,
                          const struct kt_trace *trace, struct kt_error *error)
{
    *filter = (struct kt_live_filter){.words = strdup(text)};
    if (!filter->words)
        return kt_fail_memory(error);
    for (char *rest = filter->words; rest;) {
        const char *word = strsep(&rest, " ");
        if (*word && !parse_word(filter, word, trace, error))
            return false;
    }
    return true;
}

static bool choose_warps(const struct kt_live_filter *filter, const struct kt_trace *trace,
                         uint32_t kernel, const struct kt_events *events, bool *chosen)
{
    struct kt_roles roles = {0};
    bool named = true;
    kt_array_each (warp, &events->warps)
        named = named &&
                (!filter->role || kt_roles_of_warp(&roles, trace, kernel, events, warp) != KT_NONE);
    named = named && kt_roles_name(&roles, trace);
    for (size_t i = 0; named && i < events->warps.count; i++) {
        const struct kt_warp *warp = &events->warps.items[i];
        chosen[i] = (!filter->sms.count ||
                     (warp->sm != KT_NO_SM && kt_numbers_hold(&filter->sms, warp->sm))) &&
                    kt_numbers_hold(&filter->warps, warp->index);
        uint32_t role =
            filter->role ? kt_roles_of_warp(&roles, trace, kernel, events, warp) : KT_NONE;
        if (role != KT_NONE && !strcasestr(roles.roles.items[role].name, filter->role))
            chosen[i] = false;
    }
    kt_roles_free(&roles);
    return named;
}

static void keep_warps(struct kt_events *events, const bool *chosen)
{
    size_t warps = 0, spans = 0;
    for (size_t i = 0; i < events->warps.count; i++) {
        struct kt_warp warp = events->warps.items[i];
        if (!chosen[i])
            continue;
        for (size_t from = warp.first_span; from < warp.first_span + warp.span_count;
             from++, spans++) {
            events->spans.items[spans] = events->spans.items[from];
            if (spans < events->payloads.count)
                events->payloads.items[spans] = kt_events_payload(events, from);
        }
        warp.first_span = (uint32_t)spans - warp.span_count;
        events->warps.items[warps++] = warp;
    }
    events->warps.count = warps;
    events->spans.count = spans;
    events->payloads.count = KT_MIN(events->payloads.count, spans);
}

bool kt_live_filter_apply(const struct kt_live_filter *filter, const struct kt_trace *trace,
                          size_t launch, struct kt_events *events, struct kt_error *error)
{
    if (filter->role || filter->sms.count || filter->warps.count) {
        bool *chosen = calloc(events->warps.count + 1, sizeof *chosen);
        bool known = chosen && choose_warps(filter, trace, trace->launches.items[launch].kernel,
                                            events, chosen);
        if (known)
            keep_warps(events, chosen);
        free(chosen);
        if (!known)
            return kt_fail_memory(error);
    }
    return (!filter->events.blocks && !filter->events.time) ||
           kt_filter_events(&filter->events, events, error);
}

void kt_live_filter_free(struct kt_live_filter *filter)
{
    free(filter->words);
    free(filter->shown);
    kt_array_free(&filter->sms);
    kt_array_free(&filter->warps);
}
