/* Checks whether this machine can capture. */
#pragma once

#include "base/table.h"

enum kt_health {
    KT_HEALTH_OK,
    KT_HEALTH_WARNING, /* some of ktrace will not work, or not well */
    KT_HEALTH_FAILED   /* nothing can be captured */
};

struct kt_diagnosis {
    const char *check;
    enum kt_health health;
    char found[400];
    const char *remedy; /* "" if all is well */
};

struct kt_diagnoses {
    KT_ARRAY(struct kt_diagnosis) list;
    bool failed; /* memory ran out */
};

/* Appends a diagnosis. `check` and `remedy` must outlive it; a healthy one keeps no remedy. */
void kt_diagnose(struct kt_diagnoses *diagnoses, const char *check, enum kt_health health,
                 const char *remedy, const char *format, ...) KT_PRINTF(5);
/* The driver, each GPU, and its timer, which a small kernel measures. */
void kt_doctor_check_gpus(struct kt_diagnoses *diagnoses);
/* The toolkit, the agent, and tools that are in its way. */
void kt_doctor_check_software(struct kt_diagnoses *diagnoses);
