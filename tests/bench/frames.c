/* Times the timeline's frames on one trace, for tests/bench/viewer.py. A frame is a key and a
 * drawing at 200x50. Prints a line for each arrangement of rows: its name, then the CPU seconds to
 * reach it, of the mean frame and of the slowest. */
#include "formats/open.h"
#include "tui/viewer/viewer.h"
#include "tui/views/views.h"

#include <math.h>
#include <time.h>

enum {
    LEVELS = 16,
    ROUNDS = 3
};

/* At each zoom: pan, page down and back, move the cursor, and zoom in. */
static const char *const steps[] = {"d", "<Space>", "b", "j", "<Right>", "a", "k", "w"};

static struct kt_viewer viewer;
static struct kt_grid grid = {.colours = 256};
static struct kt_error error;

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* NaN if a drawing failed. */
static double play(const char *script)
{
    double start = cpu_seconds();
    while (*script)
        if (!kt_viewer_press(&viewer, kt_keys_take(&script).text) ||
            !kt_viewer_draw(&viewer, &grid, 200, 50, &error))
            return NAN;
    return cpu_seconds() - start;
}

/* Each frame counts with the least of its rounds. */
static void measure(const char *name, const char *arrange)
{
    double least[LEVELS * KT_COUNT(steps)], opening = play(arrange), total = 0, slowest = 0;
    size_t count = KT_COUNT(least);
    for (int round = 0; round < ROUNDS; round++) {
        play("0g");
        for (size_t i = 0; i < count; i++) {
            double seconds = play(steps[i % KT_COUNT(steps)]);
            least[i] = round && least[i] < seconds ? least[i] : seconds;
        }
    }
    for (size_t i = 0; i < count; i++) {
        total += least[i];
        slowest = fmax(slowest, least[i]);
    }
    printf("%s\t%g\t%g\t%g\n", name, opening, total / (double)count, slowest);
}

int main(int argc, char **argv)
{
    struct kt_trace trace;
    struct kt_subject subject = {
        .views = kt_trace_views, .trace = &trace, .first_view = "timeline"};
    if (argc != 2 || !kt_trace_open(&trace, argv[1], &error) ||
        !kt_viewer_open(&viewer, &subject, &error)) {
        fprintf(stderr, "usage: %s TRACE\n%s\n", argv[0], error.message);
        return 1;
    }
    measure("folded SMs", "<Ctrl-L>");
    measure("a row a warp", "E");
    measure("a row a lane", "E");
    measure("folded roles", "ooCC");
    return 0;
}
