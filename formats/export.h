/* The formats that a trace can be written in. A new one is a row in export.c. */
#pragma once

#include "analyze/trace.h"

struct kt_exporter {
    const char *name;      /* the option that chooses it, without dashes */
    const char *file_name; /* when the user gives none */
    bool (*write)(const struct kt_trace *trace, FILE *out, struct kt_error *error);
};

/* Ends with a row of zeroes. */
extern const struct kt_exporter kt_exporters[];

/* The file appears only once it is whole. */
bool kt_export(const struct kt_exporter *exporter, const struct kt_trace *trace, const char *path,
               struct kt_error *error);
