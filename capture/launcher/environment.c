#include "capture/launcher/environment.h"

#include "base/text.h"

#include <string.h>
#include <unistd.h>

static char **find(const kt_strings *environment, const char *name, size_t length)
{
    kt_array_each (entry, environment)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return entry;
    return NULL;
}

/* Takes over `assignment`, and fails if that is NULL. */
static bool take(kt_strings *environment, char *assignment)
{
    if (!assignment)
        return false;
    char **entry = find(environment, assignment, strcspn(assignment, "="));
    if (!entry)
        return kt_strings_take(environment, assignment);
    free(*entry);
    *entry = assignment;
    return true;
}

bool kt_environment_copy(kt_strings *environment)
{
    for (char **entry = environ; *entry; entry++)
        if (!kt_strings_take(environment, strdup(*entry)))
            return false;
    return true;
}

bool kt_environment_put(kt_strings *environment, const char *assignment)
{
    return take(environment, strdup(assignment));
}

bool kt_environment_set(kt_strings *environment, const char *name, const char *value)
{
    return take(environment, kt_text_format("%s=%s", name, value));
}

bool kt_environment_extend(kt_strings *environment, const char *name, const char *item,
                           bool in_front)
{
    const char *list = kt_environment_get(environment, name);
    if (!list || !*list)
        return kt_environment_set(environment, name, item);
    if (in_front)
        return take(environment, kt_text_format("%s=%s:%s", name, item, list));
    return take(environment, kt_text_format("%s=%s:%s", name, list, item));
}

const char *kt_environment_get(const kt_strings *environment, const char *name)
{
    char **entry = find(environment, name, strlen(name));
    return entry ? *entry + strlen(name) + 1 : NULL;
}

char *const *kt_environment_list(kt_strings *environment)
{
    if (!kt_array_push(environment, NULL))
        return NULL;
    environment->count--;
    return environment->items;
}
