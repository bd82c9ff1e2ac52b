/* Chooses the metrics that a chip can sample together. It needs no GPU. */
#pragma once

#include "capture/agent/sampling/counter_api.h"
#include "model/samples.h"

/* All zeroes is empty. */
struct kt_metric_set {
    size_t count;
    const char *names[KT_METRICS]; /* CUPTI's */
    enum kt_metric metrics[KT_METRICS];
    void *host;      /* that made the configuration */
    uint8_t *config; /* CUPTI goes on reading it while a sampler has it */
    size_t config_size;
};

/* Fills an empty set, whose first metric is then KT_METRIC_SM_ACTIVE. `availability` may be NULL.
 */
CUptiResult kt_metric_set_choose(struct kt_metric_set *set, const struct kt_pm_api *api,
                                 const char *chip, const uint8_t *availability);
void kt_metric_set_free(struct kt_metric_set *set, const struct kt_pm_api *api);
