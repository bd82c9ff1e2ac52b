#include "base/own_files.h"

#include "base/text.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stdlib.h>

char *kt_own_file_find(const char *const *places, const char *name)
{
    Dl_info info;
    struct link_map *holder = NULL;
    dladdr1((void *)kt_own_file_find, &info, (void **)&holder, RTLD_DL_LINKMAP);
    char *own = realpath(holder && *holder->l_name ? holder->l_name : "/proc/self/exe", NULL);
    const char *home = own ? dirname(own) : NULL;
    char *found = NULL;
    for (; home && !found && *places; places++) {
        char *path = kt_text_format("%s/%s/%s", home, *places, name);
        found = path ? realpath(path, NULL) : NULL;
        free(path);
    }
    free(own);
    return found;
}

char *kt_own_binary_find(const char *name)
{
    /* In the build tree, beside an installed library, and beside an installed program. */
    return kt_own_file_find((const char *[]){".", "ktrace", "../lib/ktrace", NULL}, name);
}
