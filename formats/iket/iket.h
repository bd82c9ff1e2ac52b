/* The JSON of NVIDIA's run-iket; docs/exports.md lists what ktrace adds to it. */
#pragma once

#include "model/trace.h"

enum {
    KT_IKET_TOKEN_RANGE = 1,
    KT_IKET_PUSHED_RANGE = 2,
    KT_IKET_POP_EVENT = 31
};

enum kt_iket_payload_type {
    KT_IKET_I8 = 1,
    KT_IKET_U8,
    KT_IKET_I16,
    KT_IKET_U16,
    KT_IKET_I32,
    KT_IKET_U32,
    KT_IKET_I64,
    KT_IKET_F32 = 13,
    KT_IKET_F64,
    KT_IKET_U64 = 16
};

bool kt_iket_write(const struct kt_trace *trace, FILE *out, struct kt_error *error);
