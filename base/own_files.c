#include "base/own_files.h"

#include "base/text.h"

#include <dlfcn.h>
#include <libgen.h>
#include <link.h>
#include <stdlib.h>

/* The real path of the program or library that holds this code: a string to free, or NULL. */
static char *find_own_path(void)
{
    Dl_info info;
    struct link_map *holder = NULL;
    dladdr1((void *)find_own_path, &info, (void **)&holder, RTLD_DL_LINKMAP);
    bool is_library = holder && *holder->l_name;
    return realpath(is_library ? holder->l_name : "/proc/self/exe", NULL);
}

char *kt_own_file_find(const char *const *places, const char *name)
{
    char *own_path = find_own_path();
    if (!own_path)
        return NULL;
    const char *home = dirname(own_path);
    char *found = NULL;
    for (; !found && *places; places++) {
        char *path = kt_text_format("%s/%s/%s", home, *places, name);
        if (path)
            found = realpath(path, NULL);
        free(path);
    }
    free(own_path);
    return found;
}

char *kt_own_binary_find(const char *name)
{
    /* In the build tree, beside an installed library, and beside an installed program. */
    return kt_own_file_find((const char *[]){".", "ktrace", "../lib/ktrace", NULL}, name);
}
