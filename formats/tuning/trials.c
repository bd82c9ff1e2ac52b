#include "formats/tuning/trials.h"

#include <ctype.h>
#include <math.h>
#include <string.h>

void kt_configuration_put_json(const struct kt_search_space *space, uint32_t configuration,
                               struct kt_json_writer *json, const char *key)
{
    kt_json_open_object(json, key);
    for (size_t i = 0; i < space->parameter_count; i++) {
        const struct kt_node *value = kt_configuration_value(space, configuration, i);
        kt_node_put_json(value, json, space->parameters[i].values->key);
    }
    kt_json_close_object(json);
}

bool kt_configuration_read_json(const struct kt_search_space *space, const struct kt_node *object,
                                uint32_t *configuration)
{
    *configuration = 0;
    for (size_t i = 0; i < space->parameter_count; i++) {
        const struct kt_node *list = space->parameters[i].values;
        size_t index = kt_parameter_find_value(list, kt_node_get(object, list->key));
        if (index == list->children.count)
            return false;
        *configuration += (uint32_t)(index * space->parameters[i].stride);
    }
    return object != NULL;
}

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

static bool read_status(const struct kt_node *line, enum kt_status *status)
{
    const char *name = kt_node_string(line, "status");
    if (!name)
        return false;
    for (size_t i = 0; kt_status_names[i]; i++) {
        if (strcmp(name, kt_status_names[i]) == 0) {
            *status = (enum kt_status)i;
            return true;
        }
    }
    return false;
}

/* Reads all but the reason. Returns whether the line is a whole trial. */
static bool read_trial(const struct kt_node *line, const struct kt_search_space *space,
                       struct kt_trial *trial)
{
    enum kt_status status;
    uint32_t configuration;
    if (!read_status(line, &status))
        return false;
    if (!kt_configuration_read_json(space, kt_node_get(line, "config"), &configuration))
        return false;
    *trial = (struct kt_trial){
        .configuration = configuration,
        .status = status,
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

/* Returns false only when memory runs out. */
static bool store_line(struct kt_trials *trials, const struct kt_search_space *space,
                       const struct kt_node *line, size_t *damaged)
{
    double reference_latency = kt_node_number(line, "ref_latency");
    if (reference_latency > 0) {
        trials->reference_latency = reference_latency;
        return true;
    }
    struct kt_trial trial;
    if (!read_trial(line, space, &trial)) {
        ++*damaged;
        return true;
    }
    const char *reason = kt_node_string(line, "reason");
    if (reason) {
        trial.reason = strdup(reason);
        if (!trial.reason)
            return false;
    }
    if (!kt_array_push(&trials->list, trial)) {
        free(trial.reason);
        return false;
    }
    return true;
}

static bool is_blank(const uint8_t *line, size_t length)
{
    while (length && isspace(line[length - 1]))
        length--;
    return !length;
}

/* Returns false only when memory runs out. */
static bool parse_line(struct kt_trials *trials, const struct kt_search_space *space,
                       const uint8_t *text, size_t length, size_t *damaged)
{
    struct kt_node line = {0};
    struct kt_error ignored;
    bool stored = true;
    if (kt_node_parse(&line, "", text, length, &ignored))
        stored = store_line(trials, space, &line, damaged);
    else if (!is_blank(text, length))
        ++*damaged;
    kt_node_free(&line);
    return stored;
}

bool kt_trials_parse(struct kt_trials *trials, const struct kt_search_space *space,
                     const uint8_t *bytes, size_t size, size_t *damaged, struct kt_error *error)
{
    /* Each crash may leave a damaged line. */
    size_t most_lines = 2 * (size_t)space->combinations + 10000;
    size_t lines = 0;
    size_t at = 0;
    *damaged = 0;
    while (at < size) {
        if (++lines > most_lines)
            return kt_fail(error, "it has over %s lines, for a spec of %s combinations",
                           kt_text_count(most_lines).text, kt_text_count(space->combinations).text);
        const uint8_t *end = memchr(bytes + at, '\n', size - at);
        size_t length = end ? (size_t)(end - bytes) - at : size - at;
        if (!parse_line(trials, space, bytes + at, length, damaged))
            return kt_fail_memory(error);
        at += length + 1;
    }
    return true;
}

/* A negative figure is one that is unknown. */
static void put_figure(struct kt_json_writer *json, const char *key, double figure)
{
    kt_json_put_real(json, key, figure >= 0 ? figure : NAN, KT_TRIAL_DIGITS);
}

bool kt_trial_write(const struct kt_trial *trial, const struct kt_search_space *space, FILE *out,
                    struct kt_error *error)
{
    struct kt_json_writer json;
    kt_json_begin(&json, out, KT_JSON_SPACED);
    kt_json_open_object(&json, NULL);
    kt_configuration_put_json(space, trial->configuration, &json, "config");
    kt_json_put_string(&json, "status", kt_status_names[trial->status]);
    kt_json_put_boolean(&json, "throttled", trial->throttled);
    kt_json_put_boolean(&json, "stopped_early", trial->stopped_early);
    put_figure(&json, "latency", trial->latency);
    put_figure(&json, "noise", trial->noise);
    put_figure(&json, "samples", (double)trial->samples);
    put_figure(&json, "registers", (double)trial->registers);
    put_figure(&json, "spill_stores", (double)trial->spill_stores);
    put_figure(&json, "spill_loads", (double)trial->spill_loads);
    put_figure(&json, "smem", (double)trial->shared);
    put_figure(&json, "seconds", trial->seconds);
    if (trial->reason)
        kt_json_put_string(&json, "reason", trial->reason);
    kt_json_close_object(&json);
    return kt_json_end_line(&json, error);
}

bool kt_trials_write_reference(double latency, FILE *out, struct kt_error *error)
{
    struct kt_json_writer json;
    kt_json_begin(&json, out, KT_JSON_SPACED);
    kt_json_open_object(&json, NULL);
    kt_json_put_real(&json, "ref_latency", latency, KT_TRIAL_DIGITS);
    kt_json_close_object(&json);
    return kt_json_end_line(&json, error);
}
