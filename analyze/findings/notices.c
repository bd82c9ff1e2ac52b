#include "analyze/findings/notices.h"

#include "analyze/findings/capture_notices.h"

#include <string.h>

#define ADD(notices, ...) kt_strings_take(notices, kt_text_format(__VA_ARGS__))

static const struct {
    const char *noun, *fault;
} problem_words[KT_PROBLEM_KINDS] = {
    [KT_PROBLEM_NEVER_POPPED] = {"range", "pushed and never popped"},
    [KT_PROBLEM_EXTRA_POP] = {"pop", "without a push"},
    [KT_PROBLEM_NEVER_ENDED] = {"range", "started and never ended"},
    [KT_PROBLEM_BAD_TOKEN] = {"token", "ended when not open"},
    [KT_PROBLEM_WITHOUT_LANE_0] =
        {"warp", "ran annotations without lane 0, which were not recorded; in such "
                 "branches use KTRACE_SCOPE_ANY_LANE or KTRACE_MARK_ANY_LANE"},
    [KT_PROBLEM_CLOCK] = {"warp", "changed SM, or had no event for over 30 s (2 s with "
                                  "-DKTRACE_CLOCK32), and cannot be timed"},
    [KT_PROBLEM_DAMAGED] = {"warp", "left records that cannot be read, which count as lost"},
};

static bool add_problem(const struct kt_trace *trace, const struct kt_problem *problem,
                        kt_strings *notices)
{
    struct kt_label subject =
        kt_text_label("%s %s%s", kt_text_count(problem->count).text,
                      problem_words[problem->kind].noun, kt_text_plural(problem->count));
    const char *fault = problem_words[problem->kind].fault;
    if (problem->site == KT_NONE)
        return ADD(notices, "%s %s", subject.text, fault);
    const struct kt_site *site = &trace->sites.items[problem->site];
    struct kt_label place = kt_site_place(site);
    return ADD(notices, "%s %s:%s%s%s%s%s%s", subject.text, fault,
               problem->kind == KT_PROBLEM_EXTRA_POP ? " after" : "", *site->name ? " \"" : "",
               site->name, *site->name ? "\"" : "", *place.text ? " at " : "", place.text);
}

static bool add_launch_notices(const struct kt_trace *trace, kt_strings *notices)
{
    struct kt_launch sum = {0};
    bool added = true;
    kt_array_each (launch, &trace->launches) {
        sum.event_count += launch->event_count;
        sum.lost_events += launch->lost_events;
        sum.missing_warps += launch->missing_warps;
        kt_array_each (problem, &launch->problems)
            added = added && kt_launch_add_problem(&sum, *problem);
    }
    if (added && sum.lost_events)
        added = ADD(
            notices,
            "lost %s of %s events: warps ran out of room; raise --buffer-size or --events-per-warp",
            kt_text_count(sum.lost_events).text,
            kt_text_count(sum.lost_events + sum.event_count).text);
    if (added && sum.missing_warps)
        added = ADD(notices,
                    "missing %s warp%s that never reported an end: the kernel was cut short, or "
                    "left before KTRACE_KERNEL() or by an exit instruction",
                    kt_text_count(sum.missing_warps).text, kt_text_plural(sum.missing_warps));
    kt_array_each (problem, &sum.problems)
        added = added && add_problem(trace, problem, notices);
    kt_array_free(&sum.problems);
    return added;
}

static bool add_cancelled(const struct kt_trace *trace, kt_strings *notices)
{
    uint64_t warps = 0;
    kt_array_each (launch, &trace->launches)
        warps += launch->cancelled_warps;
    if (!warps)
        return true;
    return ADD(notices,
               "%s warp%s never started, in blocks that the kernel itself cancelled, as with "
               "clusterlaunchcontrol.try_cancel; that is no fault",
               kt_text_count(warps).text, kt_text_plural(warps));
}

static bool spans_gpus(const struct kt_trace *trace)
{
    const char *first = "";
    kt_array_each (launch, &trace->launches) {
        const char *uuid = trace->devices.items[launch->device].uuid;
        if (*first && *uuid && strcmp(first, uuid) != 0)
            return true;
        first = *uuid ? uuid : first;
    }
    return false;
}

static uint64_t identity_of(const struct kt_trace *trace, const struct kt_launch *launch)
{
    const int64_t fields[] = {(int64_t)launch->grid_id, launch->start_ns, launch->duration_ns};
    return kt_hash_text(trace->kernels.items[launch->kernel].symbol,
                        kt_hash(fields, sizeof fields, 0));
}

static bool may_be_one(const struct kt_process *a, const struct kt_process *b)
{
    return (a->pid == b->pid || a->pid == KT_UNKNOWN || b->pid == KT_UNKNOWN) &&
           strcmp(a->host, b->host) == 0;
}

/* A directory may hold a trace and a copy of it, which open as two processes. */
static bool add_repeats(const struct kt_trace *trace, kt_strings *notices)
{
    if (trace->processes.count < 2)
        return true;
    const struct kt_process *processes = trace->processes.items;
    struct kt_map owners = {0};
    uint64_t repeats = 0;
    bool added = true;
    kt_array_each (launch, &trace->launches) {
        if (!launch->duration_ns)
            continue;
        uint64_t identity = identity_of(trace, launch);
        uint32_t process = trace->devices.items[launch->device].process,
                 owner = kt_map_get(&owners, identity);
        if (owner == KT_NONE)
            added = added && kt_map_set(&owners, identity, process);
        else
            repeats += owner != process && may_be_one(&processes[owner], &processes[process]);
    }
    kt_map_free(&owners);
    return added && (!repeats || ADD(notices,
                                     "%s launch%s counted twice: a file of the trace is a copy of "
                                     "another; move it out of the directory",
                                     kt_text_count(repeats).text, repeats == 1 ? " is" : "es are"));
}

bool kt_notices(const struct kt_trace *trace, kt_strings *notices, struct kt_error *error)
{
    bool added = !trace->origin || ADD(notices, "%s", trace->origin);
    added = added && add_repeats(trace, notices) &&
            (!trace->passed_over || ADD(notices, "%s", trace->passed_over));
    kt_array_each (process, &trace->processes)
        if (added && *process->incomplete)
            added = ADD(notices, "incomplete (process %lld): %s", (long long)process->pid,
                        process->incomplete);
    added = added && kt_notice_drops(trace, notices);
    added = added && add_launch_notices(trace, notices);
    added = added && kt_notice_holds(trace, notices);
    kt_array_each (process, &trace->processes)
        for (const char *line = process->notes; added && *line;
             line += strcspn(line, "\n"), line += *line == '\n')
            added = ADD(notices, "%.*s", (int)strcspn(line, "\n"), line);
    if (added && spans_gpus(trace))
        added = ADD(notices, "each GPU has its own timer, and ktrace does not align them: compare "
                             "durations across GPUs, not instants");
    added = added && add_cancelled(trace, notices);
    added = added && kt_notice_overhead(trace, notices);
    const char *said = "";
    kt_array_each (process, &trace->processes) {
        if (added && *process->sampling && strcmp(process->sampling, said) != 0) {
            said = process->sampling;
            added = ADD(notices, KT_SAMPLED_WITH "%s", said);
        }
    }
    return added || kt_fail_memory(error);
}
