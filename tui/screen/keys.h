/* Keys, and the requests that they stand for. The help and the hint bar come from the same tables.
 */
#pragma once

#include "base/text.h"

enum kt_request {
    KT_REQUEST_NONE,
    /* The frame answers these. */
    KT_REQUEST_CLOSE,
    KT_REQUEST_QUIT,
    KT_REQUEST_HELP,
    KT_REQUEST_NEXT_VIEW,
    KT_REQUEST_PREVIOUS_VIEW,
    KT_REQUEST_VIEW_BY_NUMBER,
    KT_REQUEST_BACK,
    KT_REQUEST_PREVIOUS_LAUNCH,
    KT_REQUEST_NEXT_LAUNCH,
    KT_REQUEST_SEARCH,
    KT_REQUEST_FILTER,
    KT_REQUEST_REDRAW,
    /* The view answers these, mostly by passing them to a pane. */
    KT_REQUEST_UP,
    KT_REQUEST_DOWN,
    KT_REQUEST_HALF_PAGE_UP,
    KT_REQUEST_HALF_PAGE_DOWN,
    KT_REQUEST_PAGE_UP,
    KT_REQUEST_PAGE_DOWN,
    KT_REQUEST_FIRST,
    KT_REQUEST_LAST,
    KT_REQUEST_LEFT,
    KT_REQUEST_RIGHT,
    KT_REQUEST_OPEN,
    KT_REQUEST_CANCEL,
    KT_REQUEST_FIND_NEXT,
    KT_REQUEST_FIND_PREVIOUS,
    KT_REQUEST_SORT_PREVIOUS,
    KT_REQUEST_SORT_NEXT,
    KT_REQUEST_SORT_INVERT,
    KT_REQUEST_CLICK,
    KT_REQUEST_WHEEL_UP,
    KT_REQUEST_WHEEL_DOWN,
    /* A view numbers its own requests from here. */
    KT_REQUEST_OWN
};

/* A key is named as in --keys: a character, or a word in angle brackets such as <Enter> or
 * <Click:12,3>. A table of bindings ends with a row of zeroes. */
struct kt_binding {
    const char *keys; /* with spaces between */
    int request;
    const char *help;
    const char *hint; /* a word for the hint bar, or NULL */
};

/* For the bindings of a view with a table pane. */
#define KT_SORT_BINDINGS                                                                           \
    {"<", KT_REQUEST_SORT_PREVIOUS, "sort by the column before", NULL},                            \
        {">", KT_REQUEST_SORT_NEXT, "sort by the next column", "sort"},                            \
    {                                                                                              \
        "I", KT_REQUEST_SORT_INVERT, "invert the order", NULL                                      \
    }

/* A request, with what it refers to. */
struct kt_user_input {
    int request;
    int x, y;         /* on the screen, of a click or the wheel */
    const char *text; /* what to find */
};

/* In force wherever a view does not bind the same key. */
extern const struct kt_binding kt_common_bindings[];

/* What a key asks for. A view's `own` bindings, which may be NULL, come before the common ones. */
struct kt_user_input kt_keys_input(const struct kt_binding *own, const char *key);
/* Takes the key that a script starts with. */
struct kt_label kt_keys_take(const char **script);
/* Whether it is a character, or the name of a key that the viewer has. */
bool kt_keys_is_known(const char *key);
/* A list of keys as people read it: "j Down". */
struct kt_label kt_keys_show(const char *keys);
