/* Tells which instructions of a twin are probes. They have no source of their own, and bear the
 * line of whatever stands before them. */
#pragma once

#include "formats/sass/listing.h"

/* Marks the SASS that came from PTX which the twin has and its kernel lacks. The listing's PTX must
 * not yet be cut into lines. Fails only without memory. */
bool kt_listing_mark_twin_probes(struct kt_listing *listing, const char *kernel, const char *twin);
