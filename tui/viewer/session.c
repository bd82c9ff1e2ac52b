#include "tui/viewer/session.h"

#include "tui/screen/terminal.h"
#include "tui/screen/theme.h"
#include "tui/viewer/viewer.h"

#include <langinfo.h>
#include <string.h>

bool kt_session_check(const struct kt_session_options *options, struct kt_error *error)
{
    for (const char *script = options->keys; script && *script;) {
        struct kt_label key = kt_keys_take(&script);
        if (!kt_keys_is_known(key.text))
            return kt_fail(error, "--keys: no key is called %s; the viewer's help lists them",
                           key.text);
    }
    return true;
}

static bool read_key(const struct kt_grid *grid, struct kt_label *key)
{
    kt_terminal_set_busy(false);
    /* A held key must not queue up repaints on a slow link. */
    if (!kt_terminal_has_key())
        kt_terminal_show(grid);
    if (!kt_terminal_read_key(key))
        return false;
    if (kt_keys_input(NULL, key->text).request == KT_REQUEST_REDRAW)
        kt_terminal_forget();
    kt_terminal_set_busy(true);
    return true;
}

static bool play(struct kt_viewer *viewer, struct kt_grid *grid,
                 const struct kt_session_options *options, struct kt_error *error)
{
    const char *script = options->keys ? options->keys : "";
    int width = options->dump_width, height = options->dump_height;
    struct kt_label key;
    do {
        if (!options->dump_width)
            kt_terminal_size(&width, &height);
        if (!kt_viewer_draw(viewer, grid, width, height, error))
            return false;
        if (*script)
            key = kt_keys_take(&script);
        else if (options->dump_width || !read_key(grid, &key))
            break;
    } while (!*key.text || kt_viewer_press(viewer, key.text));
    return true;
}

static bool run_on_terminal(struct kt_viewer *viewer, struct kt_grid *grid,
                            const struct kt_session_options *options, struct kt_error *error)
{
    if (!kt_terminal_open(!options->no_mouse, error))
        return false;
    const char *no_colour = getenv("NO_COLOR");
    int wanted = options->colours >= 0 ? options->colours : no_colour && *no_colour ? 0 : 256;
    grid->colours = KT_MIN(wanted, kt_terminal_colours());
    grid->ascii |= strcmp(nl_langinfo(CODESET), "UTF-8") != 0;
    kt_terminal_show(grid);
    kt_terminal_set_busy(true);
    bool played = play(viewer, grid, options, error);
    kt_terminal_set_busy(false);
    kt_terminal_close();
    return played;
}

bool kt_session_run(const struct kt_subject *subject, const struct kt_session_options *options,
                    struct kt_error *error)
{
    struct kt_viewer viewer;
    struct kt_grid grid = {.colours = KT_MAX(options->colours, 0), .ascii = options->ascii};
    bool ran = kt_viewer_open(&viewer, subject, error) &&
               (options->dump_width ? play : run_on_terminal)(&viewer, &grid, options, error);
    if (ran && options->dump_width)
        kt_theme_print(&grid, stdout);
    kt_grid_free(&grid);
    kt_viewer_free(&viewer);
    return ran;
}
