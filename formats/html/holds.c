/* The page draws one launch at a time, and holds lie between launches. So each GPU that had any
 * gets a strip of its whole run, in a fixed number of cells. script/holds.js draws it. */
#include "formats/html/page.h"

#include <math.h>

enum {
    CELLS = 1000
};

struct axis {
    int64_t start_ns, end_ns;
};

static void widen(struct axis *axis, int64_t start_ns, int64_t end_ns)
{
    axis->start_ns = KT_MIN(axis->start_ns, start_ns);
    axis->end_ns = KT_MAX(axis->end_ns, end_ns);
}

/* Adds to each cell the share of it that a stretch covers. However brief, it leaves a trace. */
static void cover(double shares[CELLS], const struct axis *axis, int64_t start_ns, int64_t end_ns)
{
    double cell_ns = fmax((double)(axis->end_ns - axis->start_ns), 1) / CELLS;
    double from = (double)(start_ns - axis->start_ns) / cell_ns;
    double to = (double)(end_ns - axis->start_ns) / cell_ns;
    int last = (int)fmin(to, CELLS - 1);
    for (int cell = (int)fmin(from, last); cell <= last; cell++)
        shares[cell] += fmax(fmin(to, cell + 1) - fmax(from, cell), 1e-9);
}

/* A digit a cell: 0 if it is empty, and 9 if it is full. */
static void put_row(struct kt_json_writer *json, const char *name, const double shares[CELLS])
{
    char digits[CELLS + 1] = "";
    for (int cell = 0; cell < CELLS; cell++)
        digits[cell] = (char)('0' + (int)ceil(9 * fmin(shares[cell], 1)));
    kt_json_put_string(json, name, digits);
}

static bool is_hold_on(const struct kt_activity *activity, uint32_t device)
{
    return activity->kind == KT_ACTIVITY_HOLD && activity->device == device;
}

/* Writes nothing for a device without holds. */
static void put_strip(struct kt_json_writer *json, const struct kt_trace *trace, uint32_t device)
{
    struct axis axis = {INT64_MAX, INT64_MIN};
    kt_array_each (activity, &trace->activities)
        if (is_hold_on(activity, device))
            widen(&axis, activity->start_ns, activity->end_ns);
    if (axis.start_ns > axis.end_ns)
        return;
    kt_array_each (launch, &trace->launches)
        if (launch->device == device)
            widen(&axis, launch->start_ns, launch->start_ns + launch->duration_ns);

    double launches[CELLS] = {0};
    double holds[CELLS] = {0};
    kt_array_each (launch, &trace->launches)
        if (launch->device == device)
            cover(launches, &axis, launch->start_ns, launch->start_ns + launch->duration_ns);
    kt_array_each (activity, &trace->activities)
        if (is_hold_on(activity, device))
            cover(holds, &axis, activity->start_ns, activity->end_ns);

    const struct kt_device *gpu = &trace->devices.items[device];
    kt_json_open_object(json, NULL);
    put_row(json, "launches", launches);
    put_row(json, "holds", holds);
    kt_json_put_integer(json, "gpu", gpu->ordinal);
    kt_json_put_integer(json, "pid", trace->processes.items[gpu->process].pid);
    kt_json_put_integer(json, "ns", axis.end_ns - axis.start_ns);
    kt_json_close_object(json);
}

void kt_html_put_holds(struct kt_json_writer *json, const struct kt_trace *trace)
{
    kt_json_put_string(json, "holdName", KT_HOLD_NAME);
    kt_json_open_array(json, "holdStrips");
    for (uint32_t device = 0; device < trace->devices.count; device++)
        put_strip(json, trace, device);
    kt_json_close_array(json);
}
