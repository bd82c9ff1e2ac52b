/* The ranking, and the explanations that have been worked out so far. */
#include "tui/why/why.h"

#include <string.h>

enum {
    /* So many events are explained before the first frame, to choose the view that opens. */
    EVENTS_AT_OPENING = 250000,
    MOST_EVENTS_UNASKED = 5000000
};

bool kt_why_list_kernels(struct kt_why_state *state, struct kt_error *error)
{
    const struct kt_trace *trace = state->viewer->trace;
    struct kt_ranking *ranking = &state->why.ranking;
    if (!kt_why_begin(&state->why, trace, error))
        return false;
    if (!kt_array_resize(&state->kernels, ranking->rows.count))
        return kt_fail_memory(error);
    kt_array_each (launch, &trace->launches) {
        struct kt_why_kernel *kernel = &state->kernels.items[launch->kernel];
        kernel->events = KT_MAX(kernel->events, launch->event_count);
    }
    kt_array_each (row, &ranking->order) {
        const char *name = ranking->rows.items[*row].name;
        state->widest_name = KT_MAX(state->widest_name, kt_text_width(name));
        if (!kt_short_names_add(&state->names, name))
            return kt_fail_memory(error);
    }
    kt_verdict_program(&state->program, &state->why, trace);
    return kt_buffer_check(&state->program, error);
}

static void forget_explanation(struct kt_why_kernel *kernel)
{
    if (kernel->explanation)
        kt_explanation_free(kernel->explanation);
    free(kernel->explanation);
    kernel->explanation = NULL;
}

void kt_why_free_kernels(struct kt_why_state *state)
{
    kt_array_each (kernel, &state->kernels) {
        forget_explanation(kernel);
        free(kernel->failure);
    }
    kt_array_free(&state->kernels);
    kt_short_names_free(&state->names);
    kt_buffer_free(&state->program);
    kt_why_free(&state->why);
}

bool kt_why_is_pending(const struct kt_why_kernel *kernel)
{
    return !kernel->has_failed && !kernel->explanation;
}

bool kt_why_is_huge(const struct kt_why_kernel *kernel)
{
    return kernel->events > MOST_EVENTS_UNASKED;
}

static bool build_explanation(struct kt_why_state *state, size_t place, struct kt_error *error)
{
    struct kt_why_kernel *kernel = kt_why_kernel_at(state, place);
    const struct kt_ranking *ranking = &state->why.ranking;
    kernel->explanation = calloc(1, sizeof *kernel->explanation);
    if (!kernel->explanation)
        return kt_fail_memory(error);
    return kt_explanation_build(kernel->explanation, state->viewer->trace, &state->why,
                                ranking->order.items[place], error);
}

void kt_why_explain(struct kt_why_state *state, size_t place)
{
    struct kt_why_kernel *kernel = kt_why_kernel_at(state, place);
    struct kt_error error;
    if (!kt_why_is_pending(kernel) || build_explanation(state, place, &error))
        return;
    forget_explanation(kernel);
    kernel->has_failed = true;
    kernel->failure = strdup(error.message);
}

static bool says_something(const struct kt_explanation *explanation)
{
    const struct kt_evidence *evidence = &explanation->evidence;
    if (explanation->diagnoses.items[0].cause != &kt_unknown_cause)
        return true;
    if (kt_loads_of(evidence).count)
        return true;
    return kt_evidence_has_account(evidence) &&
           kt_account_share(&evidence->account, KT_PART_UNSEEN) < 0.5;
}

bool kt_why_is_telling(struct kt_why_state *state)
{
    const struct kt_trace *trace = state->viewer->trace;
    bool has_durations = false;
    kt_array_each (launch, &trace->launches) {
        /* The summary tells of a hang. */
        if (launch->unfinished_warps)
            return false;
        has_durations |= kt_launch_has_duration(launch);
    }
    if (has_durations && kt_ranking_comes_first(trace))
        return true;
    uint64_t events = 0;
    for (size_t place = 0; place < KT_MIN(kt_why_count(state), KT_VERDICT_KERNELS); place++) {
        const struct kt_why_kernel *kernel = kt_why_kernel_at(state, place);
        events += kernel->events;
        /* The summary would have to load as much, before its first frame. */
        if (events > EVENTS_AT_OPENING)
            return has_durations;
        kt_why_explain(state, place);
        if (kernel->explanation && says_something(kernel->explanation))
            return true;
    }
    return false;
}
