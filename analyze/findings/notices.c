/* Each kind of notice is a function, which fails only without memory, and a row of `kinds`. */
#include "analyze/findings/notices.h"

#include "analyze/findings/capture_notices.h"
#include "analyze/findings/stuck_notices.h"
#include "analyze/findings/verdict_notices.h"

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
    [KT_PROBLEM_CLOCK] = {"warp",
                          "changed SM, or had no event for over 30 s (2 s with "
                          "-DKTRACE_CLOCK32; in patched code, 68 ms or so), and cannot be timed"},
    [KT_PROBLEM_DAMAGED] = {"warp", "left records that cannot be read, which count as lost"},
    [KT_PROBLEM_TOO_DEEP] =
        {"range",
         "nested deeper than 4,096 levels, where a range that holds another is not measured"},
};

static bool add_problem(const struct kt_trace *trace, const struct kt_problem *problem,
                        kt_strings *notices)
{
    struct kt_buffer text = {0};
    kt_buffer_printf(&text, "%s %s%s %s", kt_text_count(problem->count).text,
                     problem_words[problem->kind].noun, kt_text_plural(problem->count),
                     problem_words[problem->kind].fault);
    if (problem->site != KT_NONE) {
        const struct kt_site *site = &trace->sites.items[problem->site];
        struct kt_label place = kt_site_place(site);
        kt_buffer_printf(&text, problem->kind == KT_PROBLEM_EXTRA_POP ? ": after" : ":");
        if (*site->name)
            kt_buffer_printf(&text, " \"%s\"", site->name);
        if (*place.text)
            kt_buffer_printf(&text, " at %s", place.text);
    }
    char *notice = text.failed ? NULL : strdup(kt_buffer_text(&text));
    kt_buffer_free(&text);
    return kt_strings_take(notices, notice);
}

struct problem_sums {
    KT_ARRAY(struct kt_problem) problems;
    struct kt_map index; /* by kind and site */
};

static bool sum_problem(struct problem_sums *sums, const struct kt_problem *problem)
{
    uint64_t key = (uint64_t)problem->kind << 32 | problem->site;
    uint32_t at = kt_map_get(&sums->index, key);
    if (at < sums->problems.count) {
        sums->problems.items[at].count += problem->count;
        return true;
    }
    if (!kt_map_set(&sums->index, key, (uint32_t)sums->problems.count))
        return false;
    return kt_array_push(&sums->problems, *problem);
}

/* Equal problems of all launches make one notice. */
static bool add_problems(const struct kt_trace *trace, kt_strings *notices)
{
    struct problem_sums sums = {0};
    bool added = false;
    kt_array_each (launch, &trace->launches)
        kt_array_each (problem, &launch->problems)
            if (!sum_problem(&sums, problem))
                goto release;
    kt_array_each (problem, &sums.problems)
        if (!add_problem(trace, problem, notices))
            goto release;
    added = true;
release:
    kt_array_free(&sums.problems);
    kt_map_free(&sums.index);
    return added;
}

static bool add_lost_events(const struct kt_trace *trace, kt_strings *notices)
{
    uint64_t kept = 0, lost = 0;
    bool is_exact = true;
    kt_array_each (launch, &trace->launches) {
        kept += launch->event_count;
        lost += launch->lost_events;
        if (launch->lost_events && launch->unfinished)
            is_exact = false;
    }
    if (!lost)
        return true;
    if (!is_exact)
        return ADD(notices, "lost events, which an unfinished warp cannot count: warps ran out of "
                            "room; raise --buffer-size or --events-per-warp");
    return ADD(
        notices,
        "lost %s of %s events: warps ran out of room; raise --buffer-size or --events-per-warp",
        kt_text_count(lost).text, kt_text_count(lost + kept).text);
}

/* Those of a launch that was saved as it ran had not started, which its own notice says. */
static bool add_missing_warps(const struct kt_trace *trace, kt_strings *notices)
{
    uint64_t warps = 0;
    kt_array_each (launch, &trace->launches)
        if (!launch->unfinished_warps)
            warps += launch->missing_warps;
    if (!warps)
        return true;
    return ADD(notices,
               "missing %s warp%s that never reported an end: the kernel was cut short, or "
               "left before KTRACE_KERNEL() or by an exit instruction",
               kt_text_count(warps).text, kt_text_plural(warps));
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

static bool add_counted(const struct kt_trace *trace, kt_strings *notices)
{
    uint64_t launches = 0;
    kt_array_each (launch, &trace->launches)
        launches += kt_launch_is_counted(launch);
    if (!launches)
        return true;
    return ADD(
        notices,
        "%s launch%s no times, since probes that count accesses are slow; any timeline "
        "and idle share are of the slowed run; 'ktrace stats --report memory' has the counts",
        kt_text_count(launches).text, launches == 1 ? " has" : "es have");
}

static bool add_uncounted(const struct kt_trace *trace, kt_strings *notices)
{
    uint64_t counted = 0, uncounted = 0;
    kt_array_each (launch, &trace->launches) {
        counted += launch->counted_warps;
        uncounted += launch->uncounted_warps;
    }
    if (!uncounted)
        return true;
    return ADD(
        notices,
        "lost the counts of %s of %s warps, which ran out of room, did not end, or overflowed "
        "a counter; for room, raise --buffer-size or choose --blocks",
        kt_text_count(uncounted).text, kt_text_count(counted + uncounted).text);
}

static bool spans_gpus(const struct kt_trace *trace)
{
    const char *first = "";
    kt_array_each (launch, &trace->launches) {
        const char *uuid = trace->devices.items[launch->device].uuid;
        if (*first && *uuid && strcmp(first, uuid) != 0)
            return true;
        if (*uuid)
            first = uuid;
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
    kt_array_each (launch, &trace->launches) {
        if (!launch->duration_ns)
            continue;
        uint64_t identity = identity_of(trace, launch);
        uint32_t process = trace->devices.items[launch->device].process;
        uint32_t owner = kt_map_get(&owners, identity);
        if (owner != KT_NONE) {
            if (owner != process && may_be_one(&processes[owner], &processes[process]))
                repeats++;
        } else if (!kt_map_set(&owners, identity, process)) {
            kt_map_free(&owners);
            return false;
        }
    }
    kt_map_free(&owners);
    if (!repeats)
        return true;
    return ADD(notices,
               "%s launch%s counted twice: a file of the trace is a copy of "
               "another; move it out of the directory",
               kt_text_count(repeats).text, repeats == 1 ? " is" : "es are");
}

static bool add_origin(const struct kt_trace *trace, kt_strings *notices)
{
    if (!trace->origin)
        return true;
    return ADD(notices, "%s", trace->origin);
}

static bool add_passed_over(const struct kt_trace *trace, kt_strings *notices)
{
    kt_array_each (notice, &trace->opening_notices)
        if (!ADD(notices, "%s", *notice))
            return false;
    return true;
}

static bool add_incomplete(const struct kt_trace *trace, kt_strings *notices)
{
    kt_array_each (process, &trace->processes) {
        if (!*process->incomplete)
            continue;
        if (!ADD(notices, "incomplete (process %lld): %s", (long long)process->pid,
                 process->incomplete))
            return false;
    }
    return true;
}

static bool add_notes(const struct kt_trace *trace, kt_strings *notices)
{
    kt_array_each (process, &trace->processes) {
        for (const char *line = process->notes; *line;) {
            size_t length = strcspn(line, "\n");
            if (!ADD(notices, "%.*s", (int)length, line))
                return false;
            line += length;
            if (*line)
                line++;
        }
    }
    return true;
}

static bool add_separate_timers(const struct kt_trace *trace, kt_strings *notices)
{
    if (!spans_gpus(trace))
        return true;
    return ADD(notices, "each GPU has its own timer, and ktrace does not align them: compare "
                        "durations across GPUs, not instants");
}

static bool add_sampling(const struct kt_trace *trace, kt_strings *notices)
{
    const char *said = "";
    kt_array_each (process, &trace->processes) {
        if (!*process->sampling || strcmp(process->sampling, said) == 0)
            continue;
        said = process->sampling;
        if (!ADD(notices, KT_SAMPLED_WITH "%s", said))
            return false;
    }
    return true;
}

/* In the order in which they are shown. The viewer has room for the first few, so those that say
 * what is missing lead. */
static const struct {
    bool (*add)(const struct kt_trace *trace, kt_strings *notices);
    enum kt_notice_topic topic;
} kinds[] = {
    {add_origin, KT_NOTICES_OF_FAULTS},      {add_repeats, KT_NOTICES_OF_FAULTS},
    {add_passed_over, KT_NOTICES_OF_FAULTS}, {kt_notice_stuck, KT_NOTICES_OF_FAULTS},
    {add_incomplete, KT_NOTICES_OF_FAULTS},  {kt_notice_drops, KT_NOTICES_OF_FAULTS},
    {add_lost_events, KT_NOTICES_OF_FAULTS}, {add_missing_warps, KT_NOTICES_OF_FAULTS},
    {add_uncounted, KT_NOTICES_OF_FAULTS},   {add_counted, KT_NOTICES_OF_METHOD},
    {add_problems, KT_NOTICES_OF_FAULTS},    {add_sampling, KT_NOTICES_OF_METHOD},
    {kt_notice_holds, KT_NOTICES_OF_METHOD}, {kt_notice_verdicts, KT_NOTICES_OF_FAULTS},
    {add_notes, KT_NOTICES_OF_FAULTS},       {add_separate_timers, KT_NOTICES_OF_FAULTS},
    {add_cancelled, KT_NOTICES_OF_FAULTS},   {kt_notice_overhead, KT_NOTICES_OF_OVERHEAD},
};

bool kt_notices_on(const struct kt_trace *trace, unsigned topics, kt_strings *notices,
                   struct kt_error *error)
{
    for (size_t i = 0; i < KT_COUNT(kinds); i++)
        if (kinds[i].topic & topics && !kinds[i].add(trace, notices))
            return kt_fail_memory(error);
    return true;
}

bool kt_notices(const struct kt_trace *trace, kt_strings *notices, struct kt_error *error)
{
    return kt_notices_on(trace, KT_ALL_NOTICES, notices, error);
}
