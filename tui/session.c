#include "tui/session.h"

#include "tui/terminal.h"
#include "tui/viewer.h"

static struct kt_label take_key(const char **script)
{
    size_t length = kt_keys_length(*script);
    *script += length;
    return kt_text_label("%.*s", (int)length, *script - length);
}

bool kt_session_check(const struct kt_session_options *options, struct kt_error *error)
{
    for (const char *script = options->keys; script && *script;) {
        struct kt_label key = take_key(&script);
        if (key.text[1] && kt_keys_request(key.text) == KT_REQUEST_NONE)
            return kt_fail(error, "--keys: no key is called %s; the viewer's help lists them",
                           key.text);
    }
    return true;
}

static bool play(struct kt_viewer *viewer, struct kt_grid *grid,
                 const struct kt_session_options *options, struct kt_error *error)
{
    const char *script = options->keys ? options->keys : "";
    int width = options->dump_width, height = options->dump_height;
    while (!viewer->finished) {
        if (!options->dump_width)
            kt_terminal_size(&width, &height);
        if (!kt_viewer_draw(viewer, grid, width, height, error))
            return false;
        struct kt_label key;
        if (*script) {
            key = take_key(&script);
        } else if (options->dump_width) {
            break;
        } else {
            kt_terminal_show(grid);
            if (!kt_terminal_read_key(&key))
                break;
        }
        if (*key.text)
            kt_viewer_press(viewer, key.text);
    }
    return true;
}

bool kt_session_run(const struct kt_trace *trace, const struct kt_session_options *options,
                    struct kt_error *error)
{
    struct kt_viewer viewer;
    struct kt_grid grid = {0};
    bool ran =
        kt_viewer_open(&viewer, trace, error) && (options->dump_width || kt_terminal_open(error));
    if (ran) {
        ran = play(&viewer, &grid, options, error);
        if (!options->dump_width)
            kt_terminal_close();
        else if (ran)
            kt_grid_dump(&grid, stdout);
    }
    kt_grid_free(&grid);
    kt_viewer_free(&viewer);
    return ran;
}
