#include "tests/support/screen.h"

const char *screen_with(const char *path, const char *keys, const char *options)
{
    return run_ok("LC_ALL=C.UTF-8 $KTRACE view %s --keys '%s' --dump 100x24 %s", path, keys,
                  options)
        .out;
}

const char *line_with(const char *screen, const char *part)
{
    assert_contains(screen, part);
    const char *start = strstr(screen, part);
    while (start > screen && start[-1] != '\n')
        start--;
    return text_of("%.*s", (int)strcspn(start, "\n"), start);
}
