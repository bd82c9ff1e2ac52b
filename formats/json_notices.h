/* Every JSON export says what its trace lacks. */
#pragma once

#include "base/json_writer.h"
#include "model/trace.h"

/* Adds the member "notices", an array of sentences, to the object that is open. */
bool kt_json_put_notices(struct kt_json_writer *json, const struct kt_trace *trace,
                         struct kt_error *error);
