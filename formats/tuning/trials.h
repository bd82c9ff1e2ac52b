/* Trials as JSON Lines: the trials.jsonl of a result, and the cache of a search. */
#pragma once

#include "model/trials.h"

/* The significant digits with which a figure is stored. */
#define KT_TRIAL_DIGITS 9

/* Appends the trials in `bytes`. A line that is damaged, as by a crash, is counted and left out. */
bool kt_trials_parse(struct kt_trials *trials, const struct kt_search_space *space,
                     const uint8_t *bytes, size_t size, size_t *damaged, struct kt_error *error);
/* Writes one line. */
bool kt_trial_write(const struct kt_trial *trial, const struct kt_search_space *space, FILE *out,
                    struct kt_error *error);
/* Writes the line that holds the reference's time, in milliseconds. */
bool kt_trials_write_reference(double latency, FILE *out, struct kt_error *error);

/* Writes an object with the value of each parameter. */
void kt_configuration_put_json(const struct kt_search_space *space, uint32_t configuration,
                               struct kt_json_writer *json, const char *key);
/* The reverse of that. Returns false unless the object has a listed value for each parameter. */
bool kt_configuration_read_json(const struct kt_search_space *space, const struct kt_node *object,
                                uint32_t *configuration);
