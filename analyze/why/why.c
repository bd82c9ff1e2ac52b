#include "analyze/why/why.h"

#include <math.h>
#include <string.h>

#define ADDRESS(name) &kt_##name##_cause,
static const struct kt_cause *const faults[] = {KT_FAULTS(ADDRESS)};
static const struct kt_cause *const limits[] = {KT_LIMITS_OF_HARDWARE(ADDRESS)};

/* Smaller gains are left to the account. Idle tensor cores are measured, while other losses are
 * estimates. */
static const double least_tensor_gain = 0.05, least_gain = 0.1;
static const double dominant_gain = 0.5;
static const double most_gain = 0.99; /* more would be shown as 100% */
static const double doubtful_overhead_percent = 25;

static void free_diagnosis(struct kt_diagnosis *diagnosis)
{
    kt_buffer_free(&diagnosis->where);
    kt_buffer_free(&diagnosis->evidence);
    kt_buffer_free(&diagnosis->advice);
}

static void bound_gain(struct kt_diagnosis *diagnosis, const struct kt_evidence *evidence)
{
    if (diagnosis->gain > most_gain)
        diagnosis->gain = most_gain;
    double headroom = kt_measured_headroom(evidence);
    if (!diagnosis->cause->fills_idle_time || diagnosis->gain <= headroom)
        return;
    struct kt_load busiest = kt_busiest_measured(evidence);
    diagnosis->gain = headroom;
    if (busiest.unit)
        kt_buffer_printf(&diagnosis->evidence, "; the gain is bounded by %s, at %.0f%% of the peak",
                         busiest.unit, 100 * busiest.share);
}

/* Keeps the cause's diagnosis unless its gain is known to be below `least`. */
static bool consider(struct kt_explanation *explanation, const struct kt_cause *cause, double least)
{
    struct kt_diagnosis diagnosis = {.cause = cause, .gain = NAN};
    bool applies = cause->judge(&explanation->evidence, &diagnosis);
    if (applies)
        bound_gain(&diagnosis, &explanation->evidence);
    bool is_kept = applies && !(diagnosis.gain < least);
    bool is_whole =
        !diagnosis.where.failed && !diagnosis.evidence.failed && !diagnosis.advice.failed;
    if (is_kept && is_whole && kt_array_push(&explanation->diagnoses, diagnosis))
        return true;
    free_diagnosis(&diagnosis);
    return !is_kept;
}

static bool can_judge(const struct kt_evidence *evidence, const struct kt_cause *cause)
{
    if (cause->yields_to && !(cause->yields_to & ~evidence->kinds))
        return false;
    return !(cause->reads & ~evidence->kinds);
}

static int gravest_first(const void *left, const void *right)
{
    const struct kt_diagnosis *a = left, *b = right;
    return KT_COMPARE(b->gain, a->gain);
}

/* Several kinds of evidence may name one cause. The diagnoses must be in order. */
static void drop_repeats(struct kt_explanation *explanation)
{
    struct kt_diagnosis *kept = explanation->diagnoses.items;
    size_t count = 0;
    kt_array_each (diagnosis, &explanation->diagnoses) {
        bool is_repeat = false;
        for (size_t i = 0; i < count; i++)
            is_repeat |= strcmp(kept[i].cause->name, diagnosis->cause->name) == 0;
        if (is_repeat)
            free_diagnosis(diagnosis);
        else
            kept[count++] = *diagnosis;
    }
    explanation->diagnoses.count = count;
}

/* A fault that takes most of the time also makes blocks uneven and loads late. So beside it, much
 * lesser ones are taken for its effects. The diagnoses must be in order. */
static void drop_effects(struct kt_explanation *explanation)
{
    struct kt_diagnosis *all = explanation->diagnoses.items;
    size_t *count = &explanation->diagnoses.count;
    if (!*count || !(all->gain > dominant_gain))
        return;
    while (all[*count - 1].gain < all->gain / 2)
        free_diagnosis(&all[--*count]);
}

/* Whether most of the time is in parts that no cause can read. */
static bool is_mostly_unexplained(const struct kt_explanation *explanation)
{
    const struct kt_account *account = &explanation->evidence.account;
    double explained = kt_account_share(account, KT_PART_MULTIPLYING);
    kt_array_each (diagnosis, &explanation->diagnoses)
        explained += diagnosis->gain;
    return explained < 1.0 / 3;
}

static bool diagnose(struct kt_explanation *explanation)
{
    const struct kt_evidence *evidence = &explanation->evidence;
    double least = evidence->account.is_of_tensor_cores ? least_tensor_gain : least_gain;
    for (size_t i = 0; i < KT_COUNT(faults); i++)
        if (can_judge(evidence, faults[i]) && !consider(explanation, faults[i], least))
            return false;
    kt_array_sort(&explanation->diagnoses, gravest_first);
    drop_repeats(explanation);
    drop_effects(explanation);
    size_t fault_count = explanation->diagnoses.count;
    if (fault_count && !is_mostly_unexplained(explanation))
        return true;
    for (size_t i = 0; i < KT_COUNT(limits); i++) {
        if (can_judge(evidence, limits[i]) && !consider(explanation, limits[i], 0))
            return false;
        if (explanation->diagnoses.count > fault_count)
            return true;
    }
    return consider(explanation, &kt_unknown_cause, 0);
}

bool kt_why_begin(struct kt_why *why, const struct kt_trace *trace, struct kt_error *error)
{
    *why = (struct kt_why){0};
    if (!kt_ranking_build(&why->ranking, trace))
        return kt_fail_memory(error);
    why->counters = calloc(why->ranking.rows.count + 1, sizeof *why->counters);
    if (!why->counters || !kt_counter_use_of_all(why->counters, trace, &why->ranking))
        return kt_fail_memory(error);
    return true;
}

bool kt_explanation_build(struct kt_explanation *explanation, const struct kt_trace *trace,
                          const struct kt_why *why, uint32_t row, struct kt_error *error)
{
    *explanation = (struct kt_explanation){0};
    if (!kt_evidence_gather(&explanation->evidence, trace, &why->ranking, row, &why->counters[row],
                            error))
        return false;
    if (!diagnose(explanation))
        return kt_fail_memory(error);
    return true;
}

void kt_explanation_free(struct kt_explanation *explanation)
{
    kt_array_each (diagnosis, &explanation->diagnoses)
        free_diagnosis(diagnosis);
    kt_array_free(&explanation->diagnoses);
    kt_evidence_free(&explanation->evidence);
}

static bool explain(struct kt_why *why, const struct kt_trace *trace, uint32_t row,
                    struct kt_error *error)
{
    if (!kt_array_push(&why->kernels, (struct kt_explanation){0}))
        return kt_fail_memory(error);
    return kt_explanation_build(&why->kernels.items[why->kernels.count - 1], trace, why, row,
                                error);
}

static bool lacks_evidence(const struct kt_explanation *explanation)
{
    return !explanation->evidence.kernel->recorded && !explanation->evidence.kinds;
}

bool kt_why_build(struct kt_why *why, const struct kt_trace *trace, size_t most,
                  size_t most_without_evidence, struct kt_error *error)
{
    if (!kt_why_begin(why, trace, error))
        return false;
    bool has_samples = trace->samples.windows.count || trace->samples.stalls.count;
    size_t without_evidence = 0;
    bool built = true;
    for (size_t i = 0; built && i < why->ranking.order.count && why->kernels.count < most; i++) {
        uint32_t row = why->ranking.order.items[i];
        bool may_have_evidence = why->ranking.rows.items[row].recorded || has_samples;
        if (!may_have_evidence && without_evidence >= most_without_evidence)
            continue;
        built = explain(why, trace, row, error);
        struct kt_explanation *added = built ? &why->kernels.items[why->kernels.count - 1] : NULL;
        if (added && lacks_evidence(added) && without_evidence++ >= most_without_evidence) {
            kt_explanation_free(added);
            why->kernels.count--;
        }
    }
    return built;
}

bool kt_explanation_is_doubtful(const struct kt_explanation *explanation)
{
    return explanation->evidence.overhead_percent > doubtful_overhead_percent;
}

static void add_words(struct kt_table *table, struct kt_buffer *words)
{
    kt_table_add_text(table, words->size ? kt_buffer_text(words) : NULL);
}

bool kt_why_table(struct kt_why *why, struct kt_table *table, struct kt_error *error)
{
    static const struct kt_column columns[] = {
        {"kernel", "kernel"},      {"cause", "cause"},
        {"gain_percent", "gain%"}, {"where", "where"},
        {"evidence", "evidence"},  {"advice", "advice"},
        {"gpu_percent", "GPU%"},   {"overhead_percent", "overhead%"},
        {"launch", "launch"},
    };
    *table = (struct kt_table){.columns = columns, .column_count = KT_COUNT(columns)};
    kt_array_each (explanation, &why->kernels) {
        const struct kt_evidence *evidence = &explanation->evidence;
        kt_array_each (diagnosis, &explanation->diagnoses) {
            kt_table_add_text(table, evidence->kernel->name);
            kt_table_add_text(table, diagnosis->cause->name);
            kt_table_add_real(table, 100 * diagnosis->gain, 1);
            add_words(table, &diagnosis->where);
            add_words(table, &diagnosis->evidence);
            add_words(table, &diagnosis->advice);
            kt_table_add_real(table, kt_percent(evidence->kernel->gpu_ns, why->ranking.gpu_ns), 1);
            kt_table_add_real(table, evidence->overhead_percent, 1);
            kt_table_add_index(table, kt_evidence_launch_number(evidence));
        }
    }
    return kt_table_check(table, error);
}

void kt_why_free(struct kt_why *why)
{
    kt_array_each (explanation, &why->kernels)
        kt_explanation_free(explanation);
    kt_array_free(&why->kernels);
    free(why->counters);
    why->counters = NULL;
    kt_ranking_free(&why->ranking);
}
