#include "base/progress.h"

#include "base/clock.h"

#include <math.h>
#include <stdio.h>
#include <unistd.h>

enum {
    BAR_WIDTH = 24
};

struct kt_progress kt_progress_begin(const char *activity, uint64_t total)
{
    double first_draw = isatty(STDERR_FILENO) && total ? kt_now() + 0.3 : INFINITY;
    return (struct kt_progress){.activity = activity, .total = total, .next_draw = first_draw};
}

void kt_progress_update(struct kt_progress *progress, uint64_t done)
{
    double now = kt_now();
    if (now < progress->next_draw)
        return;
    double share = fmin(1, (double)done / (double)progress->total);
    fprintf(stderr, "\r%s [%-*.*s] %3.0f%%", progress->activity, BAR_WIDTH,
            (int)(share * BAR_WIDTH), "########################", share * 100);
    progress->next_draw = now + 0.1;
    progress->drawn = true;
}

void kt_progress_end(struct kt_progress *progress)
{
    if (progress->drawn)
        fputs("\r\033[K", stderr);
    progress->drawn = false;
}
