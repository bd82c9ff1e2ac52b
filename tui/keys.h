/* Keys, and the requests that they stand for. The help is made from the same table. */
#pragma once

#include "base/error.h"

#include <stddef.h>

enum kt_request {
    KT_REQUEST_NONE,
    KT_REQUEST_QUIT,
    KT_REQUEST_HELP,
    KT_REQUEST_NEXT_VIEW,
    KT_REQUEST_VIEW_BY_NUMBER,
    KT_REQUEST_UP,
    KT_REQUEST_DOWN,
    KT_REQUEST_PAGE_UP,
    KT_REQUEST_PAGE_DOWN,
    KT_REQUEST_FIRST,
    KT_REQUEST_LAST,
    KT_REQUEST_ZOOM_IN,
    KT_REQUEST_ZOOM_OUT,
    KT_REQUEST_PAN_LEFT,
    KT_REQUEST_PAN_RIGHT,
    KT_REQUEST_SELECT_PREVIOUS,
    KT_REQUEST_SELECT_NEXT,
    KT_REQUEST_FIT_SELECTION,
    KT_REQUEST_FIT_ALL,
    KT_REQUEST_PREVIOUS_LAUNCH,
    KT_REQUEST_NEXT_LAUNCH,
    KT_REQUEST_TOGGLE_LOG,
    KT_REQUESTS
};

/* A key is named as in --keys: a character, or a word in angle brackets. */
struct kt_binding {
    const char *keys; /* with spaces between */
    const char *help;
};

extern const struct kt_binding kt_bindings[KT_REQUESTS];

enum kt_request kt_keys_request(const char *key);
/* The length of the key that a script starts with. */
size_t kt_keys_length(const char *script);
