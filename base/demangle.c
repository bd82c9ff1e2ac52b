#include "base/demangle.h"

#include <stdlib.h>
#include <string.h>

/* NOLINTNEXTLINE(bugprone-reserved-identifier): the C++ ABI's name, which has no C header */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *size, int *status);

char *kt_demangle(const char *symbol)
{
    /* Under -rdc, nvcc puts a prefix before the names of static kernels. */
    const char *mangled = strncmp(symbol, "__nv_static_", 12) == 0 ? strstr(symbol, "__Z") : NULL;
    mangled = mangled ? mangled + 1 : symbol;
    char *name = strncmp(mangled, "_Z", 2) == 0 ? __cxa_demangle(mangled, NULL, NULL, NULL) : NULL;
    return name ? name : strdup(symbol);
}

static void remove_all(char *name, const char *unwanted)
{
    size_t length = strlen(unwanted);
    for (char *at = name; (at = strstr(at, unwanted));)
        memmove(at, at + length, strlen(at + length) + 1);
}

char *kt_demangle_short(const char *symbol)
{
    char *name = kt_demangle(symbol);
    if (!name || strcmp(name, symbol) == 0)
        return name;
    remove_all(name, "(anonymous namespace)::");
    if (strncmp(name, "void ", 5) == 0)
        memmove(name, name + 5, strlen(name + 5) + 1);
    size_t at = strlen(name);
    if (!at || name[at - 1] != ')')
        return name;
    for (int depth = 0; at-- > 1;) {
        depth += (name[at] == ')') - (name[at] == '(');
        if (!depth) {
            name[at] = 0;
            break;
        }
    }
    return name;
}
