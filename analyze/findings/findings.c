#include "analyze/findings/findings.h"

#include "analyze/findings/finding_rules.h"

#include <string.h>

/* The statistics must not yet hold the launch's kernel, so that what is added is its own. */
static bool gather_stats(struct kt_evidence *evidence, struct kt_stats *stats,
                         struct kt_error *error)
{
    const struct kt_loaded_launch *loaded = &evidence->loaded;
    size_t first_row = stats->rows.count, first_group = stats->groups.count;
    if (!kt_stats_add(stats, loaded->trace, loaded->launch, loaded->events, error))
        return false;
    for (size_t i = first_row; i < stats->rows.count; i++)
        kt_distribution_sort(&stats->rows.items[i].ticks);
    evidence->rows.count = stats->rows.count - first_row;
    evidence->rows.items = evidence->rows.count ? stats->rows.items + first_row : NULL;
    const struct kt_stats_group *group =
        first_group < stats->groups.count ? &stats->groups.items[first_group] : NULL;
    evidence->warps = group && !group->lacks_lifetime && group->lifetime ? group : NULL;
    return true;
}

static bool gather(struct kt_evidence *evidence, struct kt_stats *stats, struct kt_error *error)
{
    const struct kt_loaded_launch *loaded = &evidence->loaded;
    evidence->roles.waits = evidence->barriers.waits = evidence->waits;
    bool gathered =
        gather_stats(evidence, stats, error) &&
        kt_schedule_build(&evidence->grid, loaded->trace, loaded->launch, loaded->events, error) &&
        ((kt_role_stats_add(&evidence->roles, loaded) &&
          kt_roles_name(&evidence->roles.roles, loaded->trace) &&
          kt_barriers_add(&evidence->barriers, loaded)) ||
         kt_fail_memory(error));
    kt_barriers_finish(&evidence->barriers);
    return gathered;
}

static double share_of_kernel(const struct kt_trace *trace, uint32_t kernel)
{
    double own = 0, all = 0;
    kt_array_each (launch, &trace->launches) {
        all += (double)launch->duration_ns;
        own += launch->kernel == kernel ? (double)launch->duration_ns : 0;
    }
    return all > 0 ? own / all : 1;
}

static bool apply_rule(kt_findings *findings, const struct kt_evidence *evidence,
                       const struct kt_rule *rule)
{
    const struct kt_loaded_launch *loaded = &evidence->loaded;
    struct kt_finding finding = {.rule = rule->name, .site = KT_NONE};
    struct kt_buffer sentence = {0};
    bool kept = true;
    if (rule->judge(evidence, &finding, &sentence)) {
        finding.weight = finding.share * share_of_kernel(loaded->trace, loaded->launch->kernel);
        finding.sentence = sentence.failed ? NULL : strdup(kt_buffer_text(&sentence));
        kept = finding.sentence && kt_array_push(findings, finding);
        if (!kept)
            free(finding.sentence);
    }
    kt_buffer_free(&sentence);
    return kept;
}

static int compare_findings(const void *left, const void *right)
{
    const struct kt_finding *a = left, *b = right;
    if (a->weight != b->weight)
        return KT_COMPARE(b->weight, a->weight);
    return a->instance.launch != b->instance.launch
               ? KT_COMPARE(a->instance.launch, b->instance.launch)
               : strcmp(a->rule, b->rule);
}

static bool judge(kt_findings *findings, struct kt_stats *stats,
                  const struct kt_loaded_launch *loaded, const bool *waits, struct kt_error *error)
{
    struct kt_evidence evidence = {.loaded = *loaded, .waits = waits};
    bool judged = gather(&evidence, stats, error);
    for (const struct kt_rule *rule = kt_rules; judged && rule->name; rule++)
        judged = apply_rule(findings, &evidence, rule) || kt_fail_memory(error);
    kt_array_sort(findings, compare_findings);
    kt_schedule_free(&evidence.grid);
    kt_role_stats_free(&evidence.roles);
    kt_barriers_free(&evidence.barriers);
    return judged;
}

bool kt_findings_of_launch(kt_findings *findings, const struct kt_trace *trace, size_t launch,
                           const struct kt_events *events, const struct kt_wait_rules *rules,
                           struct kt_error *error)
{
    struct kt_loaded_launch loaded = {trace, &trace->launches.items[launch], events};
    bool *waits = kt_waits_assign(trace, rules, error);
    struct kt_stats stats = {0};
    bool judged = waits && judge(findings, &stats, &loaded, waits, error);
    kt_stats_free(&stats);
    free(waits);
    return judged;
}

/* Fills `last` with each kernel's last launch, and judges those in order. */
static bool judge_last_launches(kt_findings *findings, struct kt_stats *stats,
                                const struct kt_trace *trace, const struct kt_wait_rules *rules,
                                struct kt_map *last, struct kt_error *error)
{
    for (uint32_t i = 0; i < trace->launches.count; i++)
        if (!kt_map_set(last, trace->launches.items[i].kernel, i))
            return kt_fail_memory(error);
    struct kt_events events = {0};
    bool *waits = kt_waits_assign(trace, rules, error);
    bool judged = waits;
    for (uint32_t i = 0; judged && i < trace->launches.count; i++) {
        struct kt_loaded_launch loaded = {trace, &trace->launches.items[i], &events};
        judged = kt_map_get(last, loaded.launch->kernel) != i ||
                 (kt_trace_load(trace, i, &events, error) &&
                  judge(findings, stats, &loaded, waits, error));
    }
    free(waits);
    kt_events_free(&events);
    return judged;
}

bool kt_findings_of_last_launches(kt_findings *findings, struct kt_stats *stats,
                                  const struct kt_trace *trace, const struct kt_wait_rules *rules,
                                  struct kt_error *error)
{
    struct kt_map last = {0};
    bool judged = judge_last_launches(findings, stats, trace, rules, &last, error);
    kt_map_free(&last);
    return judged;
}

void kt_findings_describe_unjudged(const struct kt_stats *stats, struct kt_buffer *text)
{
    size_t count = 0;
    kt_array_each (group, &stats->groups)
        count += group->lacks_lifetime;
    if (count)
        kt_buffer_printf(text, KT_RULES_NEED_LIFETIMES " %zu kernel%s.", count,
                         kt_text_plural(count));
}

bool kt_findings_with_stats(kt_findings *findings, struct kt_stats *stats,
                            const struct kt_trace *trace, const struct kt_wait_rules *rules,
                            struct kt_error *error)
{
    struct kt_events events = {0};
    struct kt_map last = {0};
    bool added = judge_last_launches(findings, stats, trace, rules, &last, error);
    for (uint32_t i = 0; added && i < trace->launches.count; i++) {
        const struct kt_launch *launch = &trace->launches.items[i];
        added = kt_map_get(&last, launch->kernel) == i ||
                (kt_trace_load(trace, i, &events, error) &&
                 kt_stats_add(stats, trace, launch, &events, error));
    }
    kt_stats_finish(stats);
    kt_map_free(&last);
    kt_events_free(&events);
    return added;
}

static const struct kt_column columns[] = {
    {"rank", "rank"},        {"kernel", "kernel"}, {"launch", "launch"},   {"rule", NULL},
    {"share_percent", NULL}, {"source", NULL},     {"finding", "finding"},
};

bool kt_findings_table(const kt_findings *findings, const struct kt_trace *trace,
                       struct kt_table *table, struct kt_error *error)
{
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    kt_array_each (finding, findings) {
        const struct kt_launch *launch = &trace->launches.items[finding->instance.launch];
        kt_table_add_count(table, finding - findings->items + 1);
        kt_table_add_text(table, trace->kernels.items[launch->kernel].name);
        kt_table_add_count(table, (int64_t)kt_launch_number(trace, finding->instance.launch));
        kt_table_add_text(table, finding->rule);
        kt_table_add_real(table, 100 * finding->share, 1);
        kt_table_add_place(table, trace, finding->site);
        kt_table_add_text(table, finding->sentence);
    }
    return kt_table_check(table, error);
}

void kt_findings_free(kt_findings *findings)
{
    kt_array_each (finding, findings)
        free(finding->sentence);
    kt_array_free(findings);
}
