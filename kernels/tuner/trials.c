#include "kernels/tuner/trials.h"

#include "kernels/spec/spelling.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

static int64_t read_count(const struct kt_node *line, const char *key)
{
    double number = kt_node_number(line, key);
    return number >= 0 && number <= UINT32_MAX ? (int64_t)number : KT_UNKNOWN;
}

static bool read_flag(const struct kt_node *line, const char *key)
{
    const struct kt_node *flag = kt_node_get(line, key);
    return flag && flag->text && *flag->text == 't';
}

/* Leaves the reason in the line. */
static bool read_trial(const struct kt_node *line, const struct kt_spec *spec,
                       struct kt_trial *trial)
{
    const char *name = kt_node_string(line, "status");
    uint32_t configuration;
    size_t status;
    if (!name || !kt_spelling_find(name, kt_status_names, "", &status, &(struct kt_error){""}) ||
        !kt_configuration_read_json(spec, kt_node_get(line, "config"), &configuration))
        return false;
    *trial = (struct kt_trial){
        .configuration = configuration,
        .status = (enum kt_status)status,
        .latency = status == KT_STATUS_OK ? kt_node_number(line, "latency") : NAN,
        .noise = kt_node_number(line, "noise"),
        .throttled = read_flag(line, "throttled"),
        .stopped_early = read_flag(line, "stopped_early"),
        .samples = read_count(line, "samples"),
        .registers = read_count(line, "registers"),
        .spill_stores = read_count(line, "spill_stores"),
        .spill_loads = read_count(line, "spill_loads"),
        .shared = read_count(line, "smem"),
        .seconds = fmax(kt_node_number(line, "seconds"), 0),
    };
    return status != KT_STATUS_OK || trial->latency >= 0;
}

static bool read_line(struct kt_trials *trials, const struct kt_spec *spec,
                      const struct kt_node *line, size_t *damaged)
{
    struct kt_trial trial;
    if (kt_node_number(line, "ref_latency") > 0) {
        trials->reference_latency = kt_node_number(line, "ref_latency");
        return true;
    }
    if (!read_trial(line, spec, &trial))
        return ++*damaged;
    const char *reason = kt_node_string(line, "reason");
    if (!kt_array_push(&trials->list, trial))
        return false;
    return !reason || (trials->list.items[trials->list.count - 1].reason = strdup(reason));
}

static bool is_blank(const uint8_t *line, size_t length)
{
    while (length && isspace(line[length - 1]))
        length--;
    return !length;
}

bool kt_trials_parse(struct kt_trials *trials, const struct kt_spec *spec, const uint8_t *bytes,
                     size_t size, size_t *damaged, struct kt_error *error)
{
    bool stored = true;
    /* Each crash may leave a damaged line. */
    size_t most_lines = 2 * (size_t)spec->combinations + 10000;
    *damaged = 0;
    for (size_t at = 0, length, lines = 0; stored && at < size; at += length + 1) {
        if (++lines > most_lines)
            return kt_fail(error, "it has over %s lines, for a spec of %s combinations",
                           kt_text_count(most_lines).text, kt_text_count(spec->combinations).text);
        const uint8_t *end = memchr(bytes + at, '\n', size - at);
        struct kt_node line = {0};
        length = end ? (size_t)(end - bytes) - at : size - at;
        if (kt_node_parse(&line, "", bytes + at, length, &(struct kt_error){""}))
            stored = read_line(trials, spec, &line, damaged);
        else
            *damaged += !is_blank(bytes + at, length);
        kt_node_free(&line);
    }
    return stored || kt_fail_memory(error);
}

static void write_number(FILE *out, const char *key, double number)
{
    fprintf(out, ", \"%s\": %s", key,
            number >= 0 && isfinite(number) ? kt_text_label("%.9g", number).text : "null");
}

void kt_trial_write(const struct kt_trial *trial, const struct kt_spec *spec, FILE *out)
{
    fputs("{\"config\": ", out);
    kt_configuration_write_json(spec, trial->configuration, out);
    fprintf(out, ", \"status\": \"%s\", \"throttled\": %s, \"stopped_early\": %s",
            kt_status_names[trial->status], trial->throttled ? "true" : "false",
            trial->stopped_early ? "true" : "false");
    write_number(out, "latency", trial->latency);
    write_number(out, "noise", trial->noise);
    write_number(out, "samples", (double)trial->samples);
    write_number(out, "registers", (double)trial->registers);
    write_number(out, "spill_stores", (double)trial->spill_stores);
    write_number(out, "spill_loads", (double)trial->spill_loads);
    write_number(out, "smem", (double)trial->shared);
    write_number(out, "seconds", trial->seconds);
    if (trial->reason) {
        fputs(", \"reason\": ", out);
        kt_text_write_json(out, trial->reason);
    }
    fputs("}\n", out);
}

static int compare_trials(const void *first, const void *second)
{
    const struct kt_trial *a = first, *b = second;
    int order = a->status != b->status ? KT_COMPARE(a->status, b->status)
                                       : KT_COMPARE(a->latency, b->latency);
    return order ? order : KT_COMPARE(a->configuration, b->configuration);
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
    return trial->reason          ? trial->reason
           : trial->stopped_early ? "stopped early: clearly slower"
           : trial->throttled     ? "the clock was throttled"
                                  : NULL;
}

/* A parameter must not take the key of a column that programs look for. */
static const char *key_of(struct kt_trials *trials, const char *name, const struct kt_column *fixed,
                          size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (strcmp(name, fixed[i].key) == 0)
            return (trials->renamed[i] = kt_text_label("parameter.%s", name)),
                   trials->renamed[i].text;
    return name;
}

static void add_row(struct kt_table *table, const struct kt_spec *spec,
                    const struct kt_trial *trial, const struct kt_trial *best)
{
    for (size_t i = 0; i < spec->parameter_count; i++)
        kt_trials_add_value(table, kt_configuration_value(spec, trial->configuration, i));
    kt_table_add_text(table, kt_status_names[trial->status]);
    kt_table_add_real(table, trial->latency, 5);
    kt_table_add_real(table, best ? trial->latency / best->latency : NAN, 2);
    kt_table_add_real(table, 100 * trial->noise, 1);
    kt_table_add_count(table, trial->registers);
    kt_table_add_count(table, trial->spill_stores);
    kt_table_add_count(table, trial->spill_loads);
    kt_table_add_count(table, trial->shared);
    kt_table_add_count(table, trial->samples);
    char reason[sizeof(struct kt_error)];
    const char *text = kt_trial_remark(trial);
    snprintf(reason, sizeof reason, "%.*s", text ? (int)strcspn(text, "\n") : 0, text ? text : "");
    kt_table_add_text(table, text ? reason : NULL);
}

bool kt_trials_table(struct kt_trials *trials, const struct kt_spec *spec, struct kt_table *table,
                     struct kt_error *error)
{
    static const struct kt_column fixed[] = {
        {"status", "status"},        {"latency_ms", "ms"},  {"relative", "x best"},
        {"noise_percent", "noise%"}, {"registers", "regs"}, {"spill_stores", "spill st"},
        {"spill_loads", "spill ld"}, {"smem", "smem"},      {"samples", "samples"},
        {"reason", "reason"}};
    for (size_t i = 0; i < spec->parameter_count; i++) {
        const char *name = spec->parameters[i].values->key;
        trials->columns[i] = (struct kt_column){key_of(trials, name, fixed, KT_COUNT(fixed)), name};
    }
    memcpy(trials->columns + spec->parameter_count, fixed, sizeof fixed);
    *table = (struct kt_table){.columns = trials->columns,
                               .column_count = spec->parameter_count + KT_COUNT(fixed)};
    kt_array_sort(&trials->list, compare_trials);
    const struct kt_trial *best = kt_trials_best(trials);
    kt_array_each (trial, &trials->list)
        add_row(table, spec, trial, best);
    return kt_table_check(table, error);
}

void kt_trials_free(struct kt_trials *trials)
{
    kt_array_each (trial, &trials->list)
        free(trial->reason);
    kt_array_free(&trials->list);
}
