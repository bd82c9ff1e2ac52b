#include "model/numbers.h"

#include "base/map.h"

#include <ctype.h>
#include <string.h>

static bool skip(const char **text, char wanted)
{
    *text += strspn(*text, " ");
    bool found = **text == wanted;
    *text += found;
    *text += strspn(*text, " ");
    return found;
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
    stride->step = 1;
    if (!take_number(text, &stride->first))
        return false;
    bool is_interval = skip(text, '-');
    stride->last = is_interval ? KT_NONE - 1 : stride->first;
    if (is_interval && isdigit((unsigned char)**text) && !take_number(text, &stride->last))
        return false;
    return (!skip(text, ':') || take_number(text, &stride->step)) && stride->step &&
           stride->first <= stride->last;
}

bool kt_numbers_parse(kt_numbers *list, const char *option, const char *text,
                      struct kt_error *error)
{
    const char *at = text;
    bool valid = true;
    for (bool more = text; valid && more; more = skip(&at, ',')) {
        struct kt_stride stride;
        valid = take_stride(&at, &stride);
        if (valid && !kt_array_push(list, stride))
            return kt_fail_memory(error);
    }
    return !text || (valid && !*at) ||
           kt_fail(error, "%s takes numbers such as 3, 0,4-7 or 0-:16, not '%s'", option, text);
}

bool kt_numbers_hold(const kt_numbers *list, size_t number)
{
    kt_array_each (stride, list)
        if (number >= stride->first && number <= stride->last &&
            (number - stride->first) % stride->step == 0)
            return true;
    return !list->count;
}
