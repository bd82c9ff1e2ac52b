/* A heat map of the SMs: a tile for each, or a row of resident blocks over time. */
#include "analyze/schedule/schedule.h"
#include "tui/screen/scroll.h"
#include "tui/screen/theme.h"
#include "tui/viewer/view.h"

#include <math.h>
#include <string.h>

enum {
    NEXT_FIGURE = KT_REQUEST_OWN,
    OVER_TIME
};

enum {
    GUTTER = 8,
    TILE_WIDTH = 6,
    MAX_SMS = KT_NO_SM,
    MAX_STEPS = 2000,
    NOTABLE_IDLE_PERCENT = 40,
    TALLEST_CHART = 8
};

enum figure {
    IDLE,
    RANGE_LENGTH,
    FINISH,
    BLOCKS,
    RESIDENT,
    FIGURES
};

struct tile {
    const struct kt_schedule_sm *ran; /* NULL if it ran no traced block */
    double mean_ticks;                /* of the chosen name; NaN if it did not run there */
};

struct heat_map {
    const struct kt_viewer *viewer;
    struct kt_schedule schedule;
    KT_ARRAY(struct tile) tiles; /* by SM, from `first_sm` on */
    uint32_t first_sm;
    uint32_t site, cursor; /* the cursor is in `tiles` */
    enum figure figure;
    bool over_time;
    uint32_t per_line;
    struct kt_scroll lines;
    KT_ARRAY(double) totals; /* blocks resident on the GPU in each column of the chart */
};

/* SM by SM, since statistics of all at once would hold every SM's distribution. */
static bool measure_tile(const struct heat_map *map, struct tile *tile, const bool *chosen)
{
    const struct kt_viewer *viewer = map->viewer;
    struct kt_stats stats = {.options = {.chosen = chosen}};
    struct kt_events part = viewer->events; /* borrows all, and lists one block's warps */
    struct kt_loaded_launch loaded = {viewer->trace, kt_viewer_launch(viewer), &part};
    bool added = true;
    for (uint32_t i = 0; added && tile->ran && i < tile->ran->block_count; i++) {
        const struct kt_schedule_block *block =
            &map->schedule.blocks.items[tile->ran->first_block + i];
        part.warps.items = viewer->events.warps.items + block->first_warp;
        part.warps.count = block->warp_count;
        added = kt_stats_add(&stats, &loaded);
    }
    const struct kt_distribution *ticks = stats.rows.count ? &stats.rows.items[0].ticks : NULL;
    tile->mean_ticks = ticks && ticks->count ? (double)ticks->total / (double)ticks->count : NAN;
    kt_stats_free(&stats);
    return added;
}

/* Of the selected name, or else of the one that takes the most time. */
static bool measure_range(struct kt_viewer *viewer, struct heat_map *map, struct kt_error *error)
{
    const struct kt_stats *all = kt_viewer_stats(viewer, error);
    if (!all)
        return false;
    map->site = all->rows.count ? all->rows.items[0].site : KT_NONE;
    kt_array_each (row, &all->rows)
        if (kt_viewer_selects(viewer, row->site))
            map->site = row->site;

    bool *chosen = calloc(viewer->trace->sites.count + 1, sizeof *chosen);
    if (!chosen)
        return kt_fail_memory(error);
    for (uint32_t i = 0; map->site != KT_NONE && i < viewer->trace->sites.count; i++)
        chosen[i] = kt_viewer_site(viewer, i)->label == kt_viewer_site(viewer, map->site)->label;
    bool added = true;
    for (size_t i = 0; added && i < map->tiles.count; i++)
        added = measure_tile(map, &map->tiles.items[i], chosen);
    free(chosen);
    if (!added)
        return kt_fail_memory(error);
    return true;
}

/* Times that only place the blocks give no share of the launch. */
static bool is_known(const struct heat_map *map, enum figure figure)
{
    return map->schedule.rate.unit != KT_TICKS_CYCLES_ONLY || figure == RANGE_LENGTH ||
           figure == BLOCKS;
}

static void next_figure(struct heat_map *map)
{
    do
        map->figure = (map->figure + 1) % FIGURES;
    while (!is_known(map, map->figure));
}

/* Makes a tile for each SM of the GPU, and keeps the cursor on its SM. */
static bool lay_tiles(struct heat_map *map)
{
    const struct kt_schedule *schedule = &map->schedule;
    uint32_t chosen_sm = map->tiles.count ? map->first_sm + map->cursor : KT_NONE;
    map->tiles.count = map->first_sm = map->cursor = 0;
    if (!schedule->sms.count)
        return true;
    uint32_t first_used = schedule->sms.items[0].sm;
    uint32_t last_used = schedule->sms.items[schedule->sms.count - 1].sm;
    /* Of an unknown GPU, nothing is known outside the SMs that ran a block. */
    if (!schedule->sm_count)
        map->first_sm = first_used;
    size_t count = KT_MAX(last_used + 1, KT_MIN(schedule->sm_count, MAX_SMS)) - map->first_sm;
    if (!kt_array_resize(&map->tiles, count))
        return false;
    kt_array_each (sm, &schedule->sms)
        map->tiles.items[sm->sm - map->first_sm].ran = sm;
    if (chosen_sm - map->first_sm >= count)
        chosen_sm = first_used;
    map->cursor = chosen_sm - map->first_sm;
    return true;
}

static bool prepare(struct kt_viewer *viewer, void *state, struct kt_error *error)
{
    struct heat_map *map = state;
    struct kt_loaded_launch loaded = kt_viewer_loaded(viewer);
    map->viewer = viewer;
    map->totals.count = 0;
    if (!kt_schedule_build(&map->schedule, &loaded))
        return kt_fail_memory(error);
    if (!lay_tiles(map))
        return kt_fail_memory(error);
    if (!is_known(map, map->figure))
        next_figure(map);
    if (map->figure == RANGE_LENGTH)
        return measure_range(viewer, map, error);
    return true;
}

static void follow(struct kt_viewer *viewer, void *state)
{
    struct heat_map *map = state;
    uint32_t warp = viewer->selection.warp;
    if (warp != KT_NONE && viewer->events.warps.items[warp].sm - map->first_sm < map->tiles.count)
        map->cursor = viewer->events.warps.items[warp].sm - map->first_sm;
}

/* An SM without a traced block is known to be idle only if every block was traced. */
static double figure_of_unused_sm(const struct heat_map *map, enum figure figure)
{
    if (!map->schedule.is_whole || figure == FINISH)
        return NAN;
    return figure == IDLE ? 100 : 0;
}

/* NaN if unknown. */
static double figure_of(const struct heat_map *map, const struct tile *tile, enum figure figure)
{
    const struct kt_schedule_sm *sm = tile->ran;
    double duration = map->schedule.end_ns - map->schedule.start_ns;
    if (figure == RANGE_LENGTH)
        return tile->mean_ticks;
    if (!sm)
        return figure_of_unused_sm(map, figure);
    if (figure == BLOCKS)
        return sm->block_count;
    if (figure == RESIDENT)
        return sm->block_ns / duration;
    if (figure == IDLE)
        return kt_percent(fmax(duration - sm->busy_ns, 0), duration);
    return kt_percent(sm->end_ns - map->schedule.start_ns, duration);
}

/* In five columns. */
static struct kt_label show(double value, enum figure figure)
{
    if (!isfinite(value))
        return kt_text_label("-");
    if (figure == IDLE || figure == FINISH)
        return kt_text_label("%.0f%%", value);
    if (figure == RESIDENT)
        return kt_text_label("%.2f", value);
    if (value < 99999.5)
        return kt_text_label("%.0f", value);
    const char *prefix = "kMGT";
    for (value /= 1000; value >= 9999.5 && prefix[1]; prefix++)
        value /= 1000;
    return kt_text_label("%.0f%c", value, *prefix);
}

static uint8_t heat_of(double value, double low, double high)
{
    double place = high > low ? (value - low) / (high - low) : 0.5;
    return (uint8_t)(KT_COLOUR_HEAT +
                     (int)fmin(fmax(place * KT_HEAT_LEVELS, 0), KT_HEAT_LEVELS - 1));
}

static void draw_title(const struct heat_map *map, struct kt_grid *grid, int y, const char *low,
                       const char *high)
{
    static const char *const titles[] = {[IDLE] = "Time without a traced block",
                                         [RANGE_LENGTH] = "Mean",
                                         [FINISH] = "End of the last block, within the launch",
                                         [BLOCKS] = "Blocks run",
                                         [RESIDENT] = "Blocks resident, on average"};
    int right = kt_grid_right(grid, grid->width - 1, y, KT_PLAIN, high) - 1;
    for (int level = KT_HEAT_LEVELS; level-- > 0;) {
        uint32_t swatch = grid->colours ? U'█' : U'▁' + (uint32_t)level;
        right--;
        kt_grid_put(grid, right, y, swatch, KT_INK((uint8_t)(KT_COLOUR_HEAT + level)));
    }
    right = kt_grid_right(grid, right - 1, y, KT_PLAIN, low) - 2;
    int x = kt_grid_text(grid, 1, y, right, KT_BOLD,
                         map->over_time ? "Blocks resident over time" : titles[map->figure]);
    if (!map->over_time && map->figure == RANGE_LENGTH && map->site != KT_NONE) {
        x = kt_grid_printf(grid, x, y, right - x, KT_BOLD, " %s of ",
                           map->schedule.rate.unit == KT_TICKS_NS ? "ns" : "cycles");
        kt_grid_name(grid, x, y, right - x, KT_BOLD, kt_viewer_site(map->viewer, map->site)->name);
    }
}

static void draw_tiles(const struct heat_map *map, struct kt_grid *grid, int title_y)
{
    double low = INFINITY, high = -INFINITY;
    kt_array_each (tile, &map->tiles) {
        low = fmin(low, figure_of(map, tile, map->figure));
        high = fmax(high, figure_of(map, tile, map->figure));
    }
    /* An even launch must look even. */
    if (map->figure == IDLE) {
        low = 0;
        high = fmax(high, NOTABLE_IDLE_PERCENT);
    }
    draw_title(map, grid, title_y, show(low, map->figure).text, show(high, map->figure).text);
    for (size_t sm = map->lines.top * map->per_line;
         sm < KT_MIN(map->lines.end * map->per_line, map->tiles.count); sm++) {
        double value = figure_of(map, &map->tiles.items[sm], map->figure);
        int x = GUTTER + (int)(sm % map->per_line) * TILE_WIDTH,
            y = kt_scroll_y(&map->lines, sm / map->per_line);
        uint8_t heat =
            isfinite(value) && grid->colours ? heat_of(value, low, high) : KT_COLOUR_DEFAULT;
        struct kt_style style =
            KT_STYLE(.foreground = heat ? kt_theme_ink_on(heat) : heat, .background = heat);
        if (sm == map->cursor) {
            style = KT_SELECTED;
            kt_grid_put(grid, x - 1, y, '>', KT_BOLD);
        }
        kt_grid_printf(grid, x, y, TILE_WIDTH - 1, style, "%5s", show(value, map->figure).text);
    }
}

static void sample_sm(const struct heat_map *map, size_t sm, double *resident, size_t count)
{
    const struct kt_schedule *schedule = &map->schedule;
    for (size_t i = 0; i < count; i++)
        resident[i] = 0;
    if (sm < map->tiles.count && map->tiles.items[sm].ran)
        kt_schedule_residency(schedule, map->tiles.items[sm].ran, schedule->start_ns,
                              schedule->end_ns, resident, count);
}

/* With colours, a line holds two SMs. */
static void draw_rows(const struct heat_map *map, struct kt_grid *grid, int title_y, size_t steps)
{
    double upper[MAX_STEPS], lower[MAX_STEPS], peak = 1;
    kt_array_each (sm, &map->schedule.sms)
        peak = fmax(peak, sm->peak_blocks);
    draw_title(map, grid, title_y, "0", show(peak, BLOCKS).text);
    for (size_t line = map->lines.top; line < map->lines.end; line++) {
        int y = kt_scroll_y(&map->lines, line);
        sample_sm(map, line * map->per_line, upper, steps);
        sample_sm(map, line * map->per_line + 1, lower, steps);
        for (size_t i = 0; i < steps; i++) {
            uint8_t above = upper[i] > 0 ? heat_of(upper[i], 0, peak) : KT_COLOUR_DEFAULT;
            uint8_t below = lower[i] > 0 ? heat_of(lower[i], 0, peak) : KT_COLOUR_DEFAULT;
            int x = GUTTER + (int)i;
            if (map->per_line == 1 && above)
                kt_grid_put(grid, x, y, U'▁' + above - KT_COLOUR_HEAT, KT_INK(above));
            else if (above)
                kt_grid_put(grid, x, y, U'▀', KT_STYLE(.foreground = above, .background = below));
            else if (map->per_line > 1 && below)
                kt_grid_put(grid, x, y, U'▄', KT_INK(below));
        }
        if (line == map->lines.cursor)
            kt_grid_put(grid, GUTTER - 1, y, '>', KT_BOLD);
    }
}

/* Adds up the blocks resident on all SMs. Without memory there are no totals. */
static void sum_sms(struct heat_map *map, size_t steps)
{
    double resident[MAX_STEPS];
    map->totals.count = 0;
    if (!kt_array_resize(&map->totals, steps))
        return;
    for (size_t sm = 0; sm < map->tiles.count; sm++) {
        sample_sm(map, sm, resident, steps);
        for (size_t i = 0; i < steps; i++)
            map->totals.items[i] += resident[i];
    }
}

static void draw_chart(struct heat_map *map, struct kt_grid *grid, struct kt_area area,
                       size_t steps)
{
    if (map->totals.count != steps)
        sum_sms(map, steps);
    double peak = 0;
    kt_array_each (total, &map->totals)
        peak = fmax(peak, *total);
    int y = kt_area_take_bottom(&area, 1).y;
    for (size_t i = 0; i < map->totals.count; i++)
        kt_grid_column(grid, (struct kt_area){GUTTER + (int)i, area.y, 1, area.height},
                       KT_INK(KT_COLOUR_ACCENT), map->totals.items[i] / peak);
    kt_grid_right(grid, GUTTER - 1, area.y, KT_FAINT, show(peak, BLOCKS).text);
    kt_grid_text(grid, GUTTER, y, area.width, KT_FAINT, "blocks resident on the whole GPU");

    struct kt_label end = {"the end"};
    if (map->schedule.rate.unit != KT_TICKS_CYCLES_ONLY)
        end = kt_text_duration(map->schedule.end_ns - map->schedule.start_ns);
    kt_grid_right(grid, GUTTER + (int)steps, y, KT_FAINT, kt_text_label(" %s", end.text).text);
}

static void describe(const struct heat_map *map, struct kt_grid *grid, struct kt_area area)
{
    const struct tile *tile = &map->tiles.items[map->cursor];
    struct kt_buffer line = {0};
    int x =
        kt_grid_printf(grid, 1, area.y, area.width, KT_BOLD, "SM %u", map->first_sm + map->cursor);
    if (tile->ran && !is_known(map, IDLE))
        kt_grid_printf(grid, x, area.y, area.width, KT_PLAIN,
                       " ran %u traced block%s; its idle time is unknown", tile->ran->block_count,
                       kt_text_plural(tile->ran->block_count));
    else if (tile->ran)
        kt_grid_printf(grid, x, area.y, area.width, KT_PLAIN,
                       " ran %u traced block%s, %u at once; idle for %s of the launch, done at %s",
                       tile->ran->block_count, kt_text_plural(tile->ran->block_count),
                       tile->ran->peak_blocks, show(figure_of(map, tile, IDLE), IDLE).text,
                       show(figure_of(map, tile, FINISH), FINISH).text);
    else
        kt_grid_text(grid, x, area.y, area.width, KT_PLAIN, " ran no traced block");
    kt_schedule_describe(&map->schedule, &line);
    kt_grid_wrap(grid, (struct kt_area){1, area.y + 1, area.width - 2, area.height - 1}, KT_PLAIN,
                 kt_buffer_text(&line));
    kt_buffer_free(&line);
}

static void draw(struct kt_viewer *viewer, void *state, struct kt_grid *grid, struct kt_area area)
{
    struct heat_map *map = state;
    if (!map->tiles.count) {
        kt_viewer_draw_nothing(viewer, grid, area, "blocks on a known SM");
        return;
    }
    size_t steps = (size_t)KT_MIN(area.width - GUTTER - 1, MAX_STEPS);
    if (map->over_time)
        map->per_line = grid->colours && !grid->ascii ? 2 : 1;
    else
        map->per_line = (uint32_t)(area.width - GUTTER) / TILE_WIDTH / 2 * 2;
    size_t lines = (map->tiles.count + map->per_line - 1) / map->per_line;
    int title_y = kt_area_take_top(&area, 1).y;
    describe(map, grid, kt_area_take_bottom(&area, area.height > 8 ? 3 : 1));
    int spare = area.height - (int)lines - 1;
    if (spare >= 2)
        draw_chart(map, grid,
                   (struct kt_area){0, area.y + (int)lines + 1, area.width,
                                    KT_MIN(spare, TALLEST_CHART + 1)},
                   steps);
    map->lines.cursor = map->cursor / map->per_line;
    kt_scroll_show(&map->lines, lines, area);
    for (size_t line = map->lines.top; line < map->lines.end; line++)
        kt_grid_printf(grid, 1, kt_scroll_y(&map->lines, line), GUTTER - 1, KT_FAINT, "SM %zu",
                       map->first_sm + line * map->per_line);
    if (map->over_time)
        draw_rows(map, grid, title_y, steps);
    else
        draw_tiles(map, grid, title_y);
    kt_scroll_draw_bar(&map->lines, grid);
}

static bool move(struct heat_map *map, const struct kt_user_input *input)
{
    size_t sm = map->cursor, column = sm % map->per_line;
    const char *digits = strpbrk(input->text, "0123456789");
    if (input->request == KT_REQUEST_CLICK && !map->over_time)
        column = KT_MIN((uint32_t)KT_MAX(input->x - GUTTER, 0) / TILE_WIDTH, map->per_line - 1);
    if (input->request == KT_REQUEST_LEFT)
        sm = KT_MAX(sm, 1) - 1;
    else if (input->request == KT_REQUEST_RIGHT)
        sm++;
    else if (kt_user_input_finds(input) && digits)
        sm = KT_MAX(strtoul(digits, NULL, 10), map->first_sm) - map->first_sm;
    else if (kt_scroll_handle(&map->lines, input))
        sm = map->lines.cursor * map->per_line + column;
    else
        return false;
    map->cursor = (uint32_t)KT_MIN(sm, map->tiles.count - 1);
    return true;
}

static bool handle(struct kt_viewer *viewer, void *state, const struct kt_user_input *input)
{
    struct heat_map *map = state;
    if (input->request == NEXT_FIGURE || input->request == OVER_TIME) {
        if (input->request == NEXT_FIGURE && !map->over_time)
            next_figure(map);
        map->over_time = input->request == OVER_TIME && !map->over_time;
        if (map->figure == RANGE_LENGTH)
            kt_viewer_refresh(viewer);
        return true;
    }
    if (!map->tiles.count)
        return false;
    if (input->request != KT_REQUEST_OPEN && !move(map, input))
        return false;
    const struct kt_schedule_sm *sm = map->tiles.items[map->cursor].ran;
    if (sm) {
        viewer->selection.warp =
            map->schedule.blocks.items[sm->first_block + sm->block_count - 1].last_warp;
        viewer->selection.span = KT_NONE;
    }
    if (sm && input->request == KT_REQUEST_OPEN)
        kt_viewer_jump(viewer, "timeline");
    return true;
}

static void release(void *state)
{
    struct heat_map *map = state;
    kt_schedule_free(&map->schedule);

    kt_array_free(&map->tiles);
    kt_array_free(&map->totals);
}

static const struct kt_binding bindings[] = {
    {"o", NEXT_FIGURE, "colour by another figure", "figure"},
    {"t", OVER_TIME, "tiles, or rows over time", "over time"},
    {"<Enter>", KT_REQUEST_OPEN, "the SM in the timeline", "show"},
    {0},
};

const struct kt_view kt_sm_view = {
    .name = "SMs",
    .bindings = bindings,
    .state_size = sizeof(struct heat_map),
    .topics = KT_TOPIC_EVENTS | KT_TOPIC_FILTER | KT_TOPIC_ARRIVAL,
    .prepare = prepare,
    .follow = follow,
    .draw = draw,
    .handle = handle,
    .release = release,
};
