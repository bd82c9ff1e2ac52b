#include "model/numbers.h"

#include "base/map.h"

#include <ctype.h>
#include <string.h>

/* Moves past this character and the spaces around it, and returns whether it was there. */
static bool skip(const char **text, char wanted)
{
    *text += strspn(*text, " ");
    if (**text != wanted)
        return false;
    ++*text;
    *text += strspn(*text, " ");
    return true;
}

static bool take_number(const char **text, uint32_t *number)
{
    if (!isdigit((unsigned char)**text))
        return false;
    unsigned long long value = strtoull(*text, (char **)text, 10);
    *number = (uint32_t)value;
    return value < KT_NONE;
}

static bool take_stride(const char **text, struct kt_stride *stride)
{
    if (!take_number(text, &stride->first))
        return false;
    stride->last = stride->first;
    stride->step = 1;
    if (skip(text, '-')) {
        stride->last = KT_NONE - 1;
        if (isdigit((unsigned char)**text) && !take_number(text, &stride->last))
            return false;
    }
    if (skip(text, ':') && !take_number(text, &stride->step))
        return false;
    return stride->step != 0 && stride->first <= stride->last;
}

bool kt_numbers_parse(kt_numbers *list, const char *option, const char *text,
                      struct kt_error *error)
{
    if (!text)
        return true;
    const char *at = text;
    struct kt_stride stride;
    while (take_stride(&at, &stride)) {
        if (!kt_array_push(list, stride))
            return kt_fail_memory(error);
        if (skip(&at, ','))
            continue;
        if (!*at)
            return true;
        break;
    }
    return kt_fail(error, "%s takes numbers such as 3, 0,4-7 or 0-:16, not '%s'", option, text);
}

bool kt_numbers_hold(const kt_numbers *list, size_t number)
{
    kt_array_each (stride, list)
        if (number >= stride->first && number <= stride->last &&
            (number - stride->first) % stride->step == 0)
            return true;
    return !list->count;
}
