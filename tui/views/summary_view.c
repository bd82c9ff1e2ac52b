/* The first screen: what most likely slows a launch, and where its warps spend their time. */
#include "analyze/findings/findings.h"
#include "analyze/findings/overview.h"
#include "analyze/schedule/schedule.h"
#include "base/shorten.h"
#include "tui/screen/text_pane.h"
#include "tui/viewer/view.h"

#include <math.h>
#include <string.h>

enum {
    WIDEST_TEXT = 120,
    NAME_WIDTH = 16,
    WIDE_NAME_WIDTH = 28,
    WIDTH_FOR_LINES = 9, /* more, where names end in source lines */
    FIGURES_WIDTH = 44,
    RANGES_PER_ROLE = 6,
    GAPS_PER_ROLE = 4,
    ROLES_LISTED = 100,
    KERNELS_LISTED = 8
};

/* A line's tag is an index into the findings, the rows of the statistics, their gaps and the
 * launches, taken one after the other. */
struct summary {
    kt_findings findings;
    struct kt_stats stats; /* by role */
    struct kt_schedule schedule;
    bool *waits;
    struct kt_short_names names; /* of the ranges */
    struct kt_text_pane pane;
    int width; /* that the text was set for */
};

static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    struct summary *summary = state;
    const struct kt_wait_rules *rules = &viewer->subject.wait_rules;
    struct kt_loaded_launch loaded = kt_viewer_loaded(viewer);
    summary->width = 0;
    summary->pane.marks_cursor_only = true;
    summary->pane.scroll = (struct kt_scroll){0};
    kt_findings_free(&summary->findings);
    if (!summary->waits)
        summary->waits = kt_waits_assign(viewer->trace, rules, error);
    if (!summary->waits)
        return false;
    summary->stats.options.uncovered_rows = !viewer->shown;
    if (!kt_viewer_gather(viewer, &summary->stats, 1 << KT_BY_ROLE, error))
        return false;
    if (!kt_viewer_list_names(viewer, &summary->stats, &summary->names, error))
        return false;
    if (!kt_schedule_build(&summary->schedule, &loaded))
        return kt_fail_memory(error);
    return kt_findings_of_launch(&summary->findings, viewer->trace, viewer->launch, &viewer->events,
                                 rules, error);
}

static void add_heading(struct summary *summary, const char *heading, const char *remark)
{
    if (summary->pane.lines.count)
        kt_text_pane_line(&summary->pane, KT_NONE);
    kt_text_pane_line(&summary->pane, KT_NONE);
    kt_text_pane_add(&summary->pane, KT_STYLE(.foreground = KT_COLOUR_ACCENT, .bold = true), "%s",
                     heading);
    kt_text_pane_add(&summary->pane, KT_FAINT, "  %s", remark);
}

/* Only the first line is tagged. */
static void add_paragraph(struct summary *summary, uint32_t tag, const char *bullet,
                          struct kt_style style, const char *text)
{
    int indent = kt_text_width(bullet);
    for (; *text; tag = KT_NONE, bullet = "") {
        const char *end = kt_grid_line_end(text, summary->width - indent);
        kt_text_pane_line(&summary->pane, tag);
        kt_text_pane_add(&summary->pane, KT_BOLD, "%*s", indent, bullet);
        kt_text_pane_add(&summary->pane, style, "%.*s", (int)(end - text), text);
        text = end + strspn(end, " ");
    }
}

static void add_findings(struct summary *summary, const struct kt_viewer *viewer)
{
    add_heading(summary, "Findings",
                summary->findings.count ? "Enter shows the clearest case" : "");
    for (uint32_t i = 0; i < summary->findings.count; i++)
        add_paragraph(summary, i, kt_text_label(" %u. ", i + 1).text, KT_PLAIN,
                      summary->findings.items[i].sentence);
    if (!summary->findings.count)
        add_paragraph(summary, KT_NONE, " ", KT_PLAIN,
                      viewer->events.warps.count ? KT_NO_FINDINGS : "No warp is left to judge.");
    bool lacks_lifetime = false;
    kt_array_each (group, &summary->stats.groups)
        lacks_lifetime |= group->lacks_lifetime;
    if (lacks_lifetime)
        add_paragraph(summary, KT_NONE, " ", KT_WARNING, KT_RULES_NEED_LIFETIMES " this launch.");
}

static void add_name(struct summary *summary, struct kt_style style, const char *name, int width)
{
    char *shorter = kt_text_width(name) > width ? kt_shorten(name, width) : NULL;
    name = shorter ? shorter : name;
    kt_text_pane_add(&summary->pane, style, "%s%*s", name, KT_MAX(width - kt_text_width(name), 0),
                     "");
    free(shorter);
}

static int name_width_of(const struct summary *summary)
{
    int width = summary->width >= 100 ? WIDE_NAME_WIDTH : NAME_WIDTH;
    return summary->stats.gaps.rows.count ? width + WIDTH_FOR_LINES : width;
}

static void add_bar(struct summary *summary, const char *name, uint8_t colour, double share)
{
    int name_width = name_width_of(summary);
    int width = KT_MAX(summary->width - name_width - FIGURES_WIDTH, 8);
    kt_text_pane_add(&summary->pane, KT_PLAIN, "   ");
    add_name(summary, colour == KT_COLOUR_IDLE ? KT_FAINT : KT_PLAIN, name, name_width);
    if (isnan(share)) {
        kt_text_pane_add(&summary->pane, KT_PLAIN, " %6s %*s", "-", width, "");
        return;
    }
    kt_text_pane_add(&summary->pane, KT_PLAIN, " %5.1f%% ", 100 * share);
    for (int i = 0; i < width; i++)
        kt_text_pane_add(&summary->pane, KT_INK(colour), "%s",
                         kt_text_encode(kt_grid_bar_cell(width, share, i)).text);
}

static void add_range(struct summary *summary, const struct kt_viewer *viewer, size_t index,
                      double whole)
{
    const struct kt_stats_row *row = &summary->stats.rows.items[index];
    struct kt_rate rate = kt_stats_rate(row);
    kt_text_pane_line(&summary->pane, (uint32_t)(summary->findings.count + index));
    const char *name = kt_short_names_get(&summary->names, kt_viewer_site(viewer, row->site)->name);
    add_bar(summary, name, kt_viewer_colour(viewer, row->site), (double)row->self_ticks / whole);
    kt_text_pane_add(&summary->pane, KT_PLAIN, " %10s x %-8s", kt_text_count(row->ticks.count).text,
                     kt_rate_show(&rate, (double)row->ticks.total / (double)row->ticks.count).text);
    kt_text_pane_add(&summary->pane, KT_FAINT, "%s", summary->waits[row->site] ? " a wait" : "");
}

static size_t first_gap_tag(const struct summary *summary)
{
    return summary->findings.count + summary->stats.rows.count;
}

static size_t first_launch_tag(const struct summary *summary)
{
    return first_gap_tag(summary) + summary->stats.gaps.rows.count;
}

/* The gaps of a role that are still to be listed. */
struct gap_list {
    size_t next, end;
    uint64_t ticks; /* of those so far */
};

static struct gap_list list_gaps(const struct summary *summary, uint32_t group)
{
    const struct kt_gap_stats *gaps = &summary->stats.gaps;
    struct gap_list list = {0};
    while (list.next < gaps->rows.count && gaps->rows.items[list.next].group < group)
        list.next++;
    list.end = list.next;
    while (list.end < gaps->rows.count && gaps->rows.items[list.end].group == group)
        list.end++;
    list.end = KT_MIN(list.end, list.next + GAPS_PER_ROLE);
    return list;
}

/* Adds those that take at least so many ticks in all. */
static void add_gaps(struct summary *summary, struct gap_list *list, uint64_t least_ticks,
                     double whole)
{
    for (; list->next < list->end; list->next++) {
        const struct kt_gap_row *row = &summary->stats.gaps.rows.items[list->next];
        if (row->ticks.total < least_ticks)
            return;
        double total = (double)row->ticks.total;
        kt_text_pane_line(&summary->pane, (uint32_t)(first_gap_tag(summary) + list->next));
        add_bar(summary, row->code->name, KT_COLOUR_FAINT, total / whole);
        kt_text_pane_add(&summary->pane, KT_PLAIN, " %10s x %s",
                         kt_text_count(row->ticks.count).text,
                         kt_rate_show(&row->rate, total / (double)row->ticks.count).text);
        list->ticks += row->ticks.total;
    }
}

static int compare_self(const void *left, const void *right, void *context)
{
    const struct kt_stats_row *rows = context;
    return KT_COMPARE(rows[*(const size_t *)right].self_ticks,
                      rows[*(const size_t *)left].self_ticks);
}

/* What the shares of a role are of. Without its lives, that is the time in its ranges, which is NaN
 * unless all of them were measured. */
static double add_role_heading(struct summary *summary, uint32_t index, double recorded,
                               uint64_t unmeasured)
{
    const struct kt_stats *stats = &summary->stats;
    const struct kt_stats_group *group = &stats->groups.items[index];
    kt_text_pane_line(&summary->pane, KT_NONE);
    const char *name = stats->roles.roles.items[group->keys[KT_BY_ROLE]].name;
    kt_text_pane_add(&summary->pane, KT_BOLD, " ");
    add_name(summary, KT_BOLD, name, KT_MIN(kt_text_width(name), summary->width / 2));
    kt_text_pane_add(&summary->pane, KT_PLAIN, "  %s warp%s", kt_text_count(group->warps).text,
                     kt_text_plural(group->warps));
    if (!group->lacks_lifetime) {
        kt_text_pane_add(&summary->pane, KT_PLAIN, ", mean life %s",
                         kt_rate_show(&group->rate, group->rate.ticks / (double)group->warps).text);
        return fmax((double)group->lifetime, 1);
    }
    if (!unmeasured) {
        kt_text_pane_add(&summary->pane, KT_FAINT,
                         "  lives unknown: shares are of the time in ranges");
        return fmax(recorded, 1);
    }
    kt_text_pane_line(&summary->pane, KT_NONE);
    kt_text_pane_add(&summary->pane, KT_FAINT,
                     "   no shares: lives unknown, and %s range%s cut or unmeasured",
                     kt_text_count(unmeasured).text, kt_text_plural(unmeasured));
    return NAN;
}

/* The role's rows of the statistics are those from `first` to before `end`. */
static void add_role(struct summary *summary, const struct kt_viewer *viewer, uint32_t index,
                     size_t first, size_t end)
{
    const struct kt_stats *stats = &summary->stats;
    const struct kt_stats_group *group = &stats->groups.items[index];
    KT_ARRAY(size_t) ranges = {0};
    double recorded = 0;
    uint64_t unmeasured = 0;
    for (size_t i = first; i < end; i++) {
        const struct kt_stats_row *row = &stats->rows.items[i];
        unmeasured += row->unmeasured;
        if (!row->ticks.count || kt_viewer_site(viewer, row->site)->kind != KT_SITE_RANGE)
            continue;
        if (kt_array_push(&ranges, i))
            recorded += (double)row->self_ticks;
    }
    double whole = add_role_heading(summary, index, recorded, unmeasured);
    if (ranges.count)
        qsort_r(ranges.items, ranges.count, sizeof *ranges.items, compare_self, stats->rows.items);
    struct gap_list gaps = list_gaps(summary, index);
    for (size_t i = 0; i < KT_MIN(ranges.count, RANGES_PER_ROLE); i++) {
        add_gaps(summary, &gaps, stats->rows.items[ranges.items[i]].self_ticks, whole);
        add_range(summary, viewer, ranges.items[i], whole);
    }
    add_gaps(summary, &gaps, 0, whole);
    if (ranges.count > RANGES_PER_ROLE) {
        kt_text_pane_line(&summary->pane, KT_NONE);
        kt_text_pane_add(&summary->pane, KT_FAINT, "   and %zu more in the stats",
                         ranges.count - RANGES_PER_ROLE);
    }
    if (ranges.count && !group->lacks_lifetime && group->uncovered > gaps.ticks) {
        kt_text_pane_line(&summary->pane, KT_NONE);
        add_bar(summary, gaps.ticks ? KT_STATS_OTHER_CODE : "no range", KT_COLOUR_IDLE,
                (double)(group->uncovered - gaps.ticks) / whole);
    }
    kt_array_free(&ranges);
}

static void add_roles(struct summary *summary, const struct kt_viewer *viewer)
{
    const struct kt_stats *stats = &summary->stats;
    /* Without memory, add_name shortens each name alone. */
    (void)kt_short_names_fit(&summary->names, name_width_of(summary));
    size_t end = 0;
    for (uint32_t group = 0; group < KT_MIN(stats->groups.count, ROLES_LISTED); group++) {
        size_t first = end;
        while (end < stats->rows.count && stats->rows.items[end].group == group)
            end++;
        add_role(summary, viewer, group, first, end);
    }
    if (stats->groups.count > ROLES_LISTED) {
        kt_text_pane_line(&summary->pane, KT_NONE);
        kt_text_pane_add(&summary->pane, KT_FAINT, " and %s more in the stats, split by role",
                         kt_text_count(stats->groups.count - ROLES_LISTED).text);
    }
}

struct kernel_total {
    double ns;
    size_t launches, last;
    const char *name;
};

static int compare_totals(const void *a, const void *b)
{
    return KT_COMPARE(((const struct kernel_total *)b)->ns, ((const struct kernel_total *)a)->ns);
}

static void add_kernels(struct summary *summary, const struct kt_viewer *viewer)
{
    const struct kt_trace *trace = viewer->trace;
    KT_ARRAY(struct kernel_total) totals = {0};
    double all_ns = 0;
    if (trace->kernels.count < 2)
        return;
    if (!kt_array_resize(&totals, trace->kernels.count))
        return;
    kt_array_each (launch, &trace->launches) {
        if (kt_launch_is_counted(launch))
            continue;
        struct kernel_total *total = &totals.items[launch->kernel];
        double ns = launch->unit == KT_TICKS_CYCLES_ONLY ? 0 : (double)launch->duration_ns;
        total->ns += ns;
        total->launches++;
        total->name = trace->kernels.items[launch->kernel].name;
        total->last = (size_t)(launch - trace->launches.items);
        all_ns += ns;
    }
    kt_array_sort(&totals, compare_totals);
    if (all_ns > 0)
        add_heading(summary, "The longest kernels",
                    "by their recorded warps; Enter sums up a last launch");
    struct kt_short_names names = {0};
    size_t listed = 0;
    for (; listed < KT_MIN(totals.count, KERNELS_LISTED) && totals.items[listed].ns > 0; listed++)
        (void)kt_short_names_add(&names, totals.items[listed].name);
    (void)kt_short_names_fit(&names, name_width_of(summary));
    for (size_t i = 0; i < listed; i++) {
        const struct kernel_total *total = &totals.items[i];
        kt_text_pane_line(&summary->pane, (uint32_t)(first_launch_tag(summary) + total->last));
        add_bar(summary, kt_short_names_get(&names, total->name), KT_COLOUR_ACCENT,
                total->ns / all_ns);
        kt_text_pane_add(&summary->pane, KT_PLAIN, " %10s x %s",
                         kt_text_count(total->launches).text,
                         kt_text_duration(total->ns / (double)total->launches).text);
    }
    kt_short_names_free(&names);
    kt_array_free(&totals);
}

static void add_trace(struct summary *summary, const struct kt_viewer *viewer)
{
    struct kt_buffer line = {0};
    add_heading(summary, "This trace", "");
    kt_overview_of_trace(viewer->trace, &line);
    if (viewer->trace->launches.count > 1)
        kt_buffer_printf(&line, ". Press [ or ] for another launch");
    kt_buffer_printf(&line, ".");
    add_paragraph(summary, KT_NONE, " ", KT_PLAIN, kt_buffer_text(&line));
    kt_buffer_free(&line);
    kt_array_each (notice, &viewer->notices)
        add_paragraph(summary, KT_NONE, " ! ", KT_WARNING, *notice);
}

static void set_text(struct summary *summary, const struct kt_viewer *viewer, int width)
{
    bool first = !summary->width;
    struct kt_buffer line = {0};
    summary->width = width;
    kt_text_pane_clear(&summary->pane);
    add_findings(summary, viewer);
    add_heading(summary, "Where warps spend their life",
                "outside nested ranges; count x mean length");
    add_roles(summary, viewer);
    kt_schedule_describe(&summary->schedule, &line);
    if (line.size)
        add_heading(summary, "The grid", "");
    add_paragraph(summary, KT_NONE, " ", KT_PLAIN, kt_buffer_text(&line));
    kt_buffer_free(&line);
    add_kernels(summary, viewer);
    add_trace(summary, viewer);
    if (first)
        kt_text_pane_step(&summary->pane, 1);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    struct summary *summary = state;
    int width = KT_MIN(area.width - 3, WIDEST_TEXT);
    kt_area_take_top(&area, area.height > 24);
    if (summary->width != width)
        set_text(summary, viewer, width);
    kt_text_pane_draw(&summary->pane, grid, area);
}

/* Up and down go from one line with a tag to the next, as long as there is one. */
static bool move(struct kt_text_pane *pane, const struct kt_user_input *input)
{
    if (input->request == KT_REQUEST_DOWN || input->request == KT_REQUEST_UP) {
        if (kt_text_pane_step(pane, input->request == KT_REQUEST_DOWN ? 1 : -1))
            return true;
    }
    return kt_text_pane_handle(pane, input);
}

static bool handle(struct kt_viewer *viewer, void *state, const struct kt_user_input *input)
{
    struct summary *summary = state;
    bool opens = input->request == KT_REQUEST_OPEN;
    if (!opens && !move(&summary->pane, input))
        return false;
    uint32_t tag = kt_text_pane_tag(&summary->pane);
    size_t first_launch = first_launch_tag(summary);
    if (tag < summary->findings.count) {
        const struct kt_finding *finding = &summary->findings.items[tag];
        viewer->selection.site = finding->site;
        if (opens)
            kt_viewer_show(viewer, finding->instance);
    } else if (tag < first_gap_tag(summary)) {
        viewer->selection.site = summary->stats.rows.items[tag - summary->findings.count].site;
        if (opens)
            kt_viewer_jump(viewer, "histogram");
    } else if (tag < first_launch) {
        if (opens)
            kt_viewer_show(viewer,
                           summary->stats.gaps.rows.items[tag - first_gap_tag(summary)].longest);
    } else if (tag != KT_NONE && opens) {
        kt_viewer_set_launch(viewer, tag - first_launch);
        kt_viewer_jump(viewer, "summary");
    }
    return true;
}

static void release(void *state)
{
    struct summary *summary = state;
    kt_findings_free(&summary->findings);
    kt_stats_free(&summary->stats);
    kt_schedule_free(&summary->schedule);
    kt_text_pane_free(&summary->pane);
    kt_short_names_free(&summary->names);
    free(summary->waits);
}

static const struct kt_binding bindings[] = {
    {"j <Down>", KT_REQUEST_DOWN, "next finding or range", "next"},
    {"<Enter>", KT_REQUEST_OPEN, "show it", "show"},
    {0},
};

const struct kt_view kt_summary_view = {
    .name = "summary",
    .bindings = bindings,
    .state_size = sizeof(struct summary),
    .topics = KT_TOPIC_EVENTS | KT_TOPIC_FILTER,
    .prepare = prepare,
    .draw = draw,
    .handle = handle,
    .release = release,
};
