#include "tui/keys.h"

#include <string.h>

const struct kt_binding kt_bindings[KT_REQUESTS] = {
    [KT_REQUEST_QUIT] = {"q Q", "leave"},
    [KT_REQUEST_HELP] = {"h ? <F1>", "this help"},
    [KT_REQUEST_NEXT_VIEW] = {"<Tab>", "next view"},
    [KT_REQUEST_VIEW_BY_NUMBER] = {"1 2 3", "that view"},
    [KT_REQUEST_UP] = {"k <Up>", "row above"},
    [KT_REQUEST_DOWN] = {"j <Down>", "row below"},
    [KT_REQUEST_PAGE_UP] = {"b <PgUp>", "page up"},
    [KT_REQUEST_PAGE_DOWN] = {"<Space> <PgDn>", "page down"},
    [KT_REQUEST_FIRST] = {"g <Home>", "first row"},
    [KT_REQUEST_LAST] = {"G <End>", "last row"},
    [KT_REQUEST_ZOOM_IN] = {"w +", "zoom in"},
    [KT_REQUEST_ZOOM_OUT] = {"s -", "zoom out"},
    [KT_REQUEST_PAN_LEFT] = {"a <Left>", "pan left"},
    [KT_REQUEST_PAN_RIGHT] = {"d <Right>", "pan right"},
    [KT_REQUEST_SELECT_PREVIOUS] = {",", "select the range or mark before"},
    [KT_REQUEST_SELECT_NEXT] = {".", "select the range or mark after"},
    [KT_REQUEST_FIT_SELECTION] = {"f", "zoom to the selection"},
    [KT_REQUEST_FIT_ALL] = {"0", "show the whole launch"},
    [KT_REQUEST_PREVIOUS_LAUNCH] = {"[", "launch before"},
    [KT_REQUEST_NEXT_LAUNCH] = {"]", "launch after"},
    [KT_REQUEST_TOGGLE_LOG] = {"l", "linear or logarithmic bins"},
};

enum kt_request kt_keys_request(const char *key)
{
    size_t length = strlen(key);
    for (enum kt_request request = KT_REQUEST_NONE + 1; request < KT_REQUESTS; request++)
        for (const char *at = kt_bindings[request].keys; *at;
             at += strcspn(at, " "), at += *at == ' ')
            if (strcspn(at, " ") == length && strncmp(at, key, length) == 0)
                return request;
    return KT_REQUEST_NONE;
}

size_t kt_keys_length(const char *script)
{
    const char *close = *script == '<' ? strchr(script, '>') : NULL;
    return close && close > script + 1 ? (size_t)(close - script) + 1 : 1;
}
