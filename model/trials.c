#include "model/trials.h"

#include <math.h>
#include <string.h>

const char *const kt_status_names[] = {"ok",    "compiled", "compile_error", "cannot_launch",
                                       "wrong", "fault",    "timeout",       "broken",
                                       NULL};

static const struct kt_column trial_columns[KT_TRIAL_COLUMNS] = {
    {"status", "status"},        {"latency_ms", "ms"},  {"relative", "x best"},
    {"noise_percent", "noise%"}, {"registers", "regs"}, {"spill_stores", "spill st"},
    {"spill_loads", "spill ld"}, {"smem", "smem"},      {"samples", "samples"},
    {"reason", "reason"}};

static int compare_trials(const void *first, const void *second)
{
    const struct kt_trial *a = first;
    const struct kt_trial *b = second;
    if (a->status != b->status)
        return KT_COMPARE(a->status, b->status);
    int order = KT_COMPARE(a->latency, b->latency);
    if (order)
        return order;
    return KT_COMPARE(a->configuration, b->configuration);
}

const struct kt_trial *kt_trials_best(const struct kt_trials *trials)
{
    const struct kt_trial *best = NULL;
    kt_array_each (trial, &trials->list)
        if (trial->status == KT_STATUS_OK && (!best || compare_trials(trial, best) < 0))
            best = trial;
    return best;
}

const struct kt_trial *kt_trials_find(const struct kt_trials *trials, uint32_t configuration)
{
    kt_array_each (trial, &trials->list)
        if (trial->configuration == configuration)
            return trial;
    return NULL;
}

void kt_trials_add_value(struct kt_table *table, const struct kt_node *value)
{
    const char *text = value->text ? value->text : "...";
    const char *point = strchr(text, '.');
    if (value->type != KT_NODE_NUMBER || strpbrk(text, "eE") || strlen(text) > 15)
        kt_table_add_text(table, text);
    else
        kt_table_add_real(table, strtod(text, NULL), point ? (int)strlen(point + 1) : 0);
}

const char *kt_trial_remark(const struct kt_trial *trial)
{
    if (trial->reason)
        return trial->reason;
    if (trial->stopped_early)
        return "stopped early: clearly slower";
    if (trial->throttled)
        return "the clock was throttled";
    return NULL;
}

/* A parameter must not take the key of a column that programs look for. */
static const char *column_key(struct kt_trials *trials, const char *parameter)
{
    for (size_t i = 0; i < KT_TRIAL_COLUMNS; i++) {
        if (strcmp(parameter, trial_columns[i].key) == 0) {
            trials->renamed[i] = kt_text_label("parameter.%s", parameter);
            return trials->renamed[i].text;
        }
    }
    return parameter;
}

/* `text` may be NULL. */
static void add_first_line(struct kt_table *table, const char *text)
{
    if (!text) {
        kt_table_add_text(table, NULL);
        return;
    }
    char line[sizeof(struct kt_error)];
    snprintf(line, sizeof line, "%.*s", (int)strcspn(text, "\n"), text);
    kt_table_add_text(table, line);
}

static void add_row(struct kt_table *table, const struct kt_search_space *space,
                    const struct kt_trial *trial, const struct kt_trial *best)
{
    for (size_t i = 0; i < space->parameter_count; i++)
        kt_trials_add_value(table, kt_configuration_value(space, trial->configuration, i));
    kt_table_add_text(table, kt_status_names[trial->status]);
    kt_table_add_real(table, trial->latency, 5);
    kt_table_add_real(table, best ? trial->latency / best->latency : NAN, 2);
    kt_table_add_real(table, 100 * trial->noise, 1);
    kt_table_add_count(table, trial->registers);
    kt_table_add_count(table, trial->spill_stores);
    kt_table_add_count(table, trial->spill_loads);
    kt_table_add_count(table, trial->shared);
    kt_table_add_count(table, trial->samples);
    add_first_line(table, kt_trial_remark(trial));
}

bool kt_trials_table(struct kt_trials *trials, const struct kt_search_space *space,
                     struct kt_table *table, struct kt_error *error)
{
    for (size_t i = 0; i < space->parameter_count; i++) {
        const char *name = space->parameters[i].values->key;
        trials->columns[i] = (struct kt_column){column_key(trials, name), name};
    }
    memcpy(trials->columns + space->parameter_count, trial_columns, sizeof trial_columns);
    *table = (struct kt_table){.columns = trials->columns,
                               .column_count = space->parameter_count + KT_TRIAL_COLUMNS};
    kt_array_sort(&trials->list, compare_trials);
    const struct kt_trial *best = kt_trials_best(trials);
    kt_array_each (trial, &trials->list)
        add_row(table, space, trial, best);
    return kt_table_check(table, error);
}

void kt_trials_free(struct kt_trials *trials)
{
    kt_array_each (trial, &trials->list)
        free(trial->reason);
    kt_array_free(&trials->list);
}

void kt_tuning_result_free(struct kt_tuning_result *result)
{
    kt_table_free(&result->table);
    kt_trials_free(&result->trials);
    kt_node_free(&result->tree);
}
