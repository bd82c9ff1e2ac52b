/* What a site does: the operation that its maker declared, or else a guess from its name. */
#pragma once

#include "model/trace.h"

/* The declared operation, if there is one. Otherwise a range whose name has a word such as "wait"
 * or "sync" is taken for a wait or a barrier, and any other site is KT_OPERATION_UNKNOWN. This is
 * the only place that reads a meaning into a name; docs/analysis.md lists the words. */
enum kt_operation kt_site_operation(const struct kt_site *site);

/* Whether a warp is blocked during this operation. */
static inline bool kt_operation_blocks(enum kt_operation operation)
{
    return operation == KT_OPERATION_WAIT || operation == KT_OPERATION_BARRIER;
}

/* Whether the site is a range in which its warp is blocked, by declaration or by guess. */
bool kt_site_is_wait(const struct kt_site *site);
