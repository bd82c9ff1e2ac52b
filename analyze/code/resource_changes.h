/* Orders kernels by what they use, and compares two builds of them. */
#pragma once

#include "analyze/code/resources.h"

/* The greediest come first; equals keep their order. With no rows it only checks the key. */
bool kt_resource_rows_sort(kt_resource_rows *rows, const char *key, struct kt_error *error);

/* A row for each kernel of either build. For people it has only those that changed, with figures
 * such as "32 -> 40", and *unchanged counts the rest; else each figure has two columns. */
bool kt_resource_changes_table(const kt_resource_rows *before, const kt_resource_rows *after,
                               bool for_people, struct kt_table *table, size_t *unchanged,
                               struct kt_error *error);
