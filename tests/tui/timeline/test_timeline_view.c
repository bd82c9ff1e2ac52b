#include "tests/support/screen.h"

static const char *after(const char *keys)
{
    return screen_of(build_sample(), text_of("2%s", keys));
}

static void it_draws_nested_and_crossing_ranges_marks_and_losses(void **state)
{
    const char *screen = after("");
    assert_contains(screen, "b0 w0  producer   ·······|in_flight_____________________A·······");
    assert_contains(screen, "tokens ·······················|in_flight____________________A···");
    assert_contains(screen, "b0 w1  consumer   tile -5_____");
    assert_contains(screen, "nested wait___________________C······|work____");
    assert_contains(screen, "◆done");
    assert_contains(line_with(screen, "!b1 w1"), "·╳╳╳╳╳╳╳╳");
    assert_contains(screen, "A in_flight  B tile  C wait  D work  ◆ done  ╳ lost  · no range");
    assert_contains(screen, "130 cycles/cell");
    assert_contains(after("G"), "on SM 1, lost 7 events");
}

static void keys_select_zoom_and_pan(void **state)
{
    assert_contains(after("jj"), "tile = -5  8,000 cycles (4.00 us)  synthetic.cu:4");
    assert_contains(after("jjj,"), "wait  3,000 cycles");
    assert_contains(after("jjj,."), "work  4,000 cycles");
    assert_contains(after("jjjj."), "done  9,000 cycles (4.50 us) into its warp");
    assert_contains(after("w"), "65 cycles/cell");
    assert_contains(after("wwddddddddd"), "▏4.6 us");
    assert_contains(after("jjj,f"), "65 cycles/cell");
    assert_string_equal(after("www0"), after(""));
}

static void a_span_is_measured_with_its_make_up(void **state)
{
    assert_contains(after("jjj,m."),
                    "span 4,000 cycles (2.00 us)  1 range: wait 75%  no range 25%");
    assert_lacks(after("jjj,m.<Esc>"), "span 4,000");
}

static void rows_fold_and_regroup(void **state)
{
    assert_contains(line_with(after("C"), "b0 w1"), "wait___________________Btile__|work");
    assert_lacks(after("C"), "nested");
    assert_lacks(after("CC"), "consumer");
    assert_contains(after("CC"), "2.0 warps running");
    assert_contains(after("CCEE"), "nested");
    assert_lacks(after("k<Enter>"), "b0 w0");
    assert_contains(after("o"), "▾ block 1 ──");
    assert_contains(after("oo"), "▾ consumer ──");
    assert_contains(after("jjj,oo"), "wait  3,000 cycles");
}

static void search_moves_from_warp_to_warp(void **state)
{
    assert_contains(after("/WAIT<Enter>"), "wait  3,000 cycles");
    assert_contains(after("/wait<Enter>n"), "wait  4,000 cycles");
    assert_contains(after("/wait<Enter>nN"), "wait  3,000 cycles");
    assert_contains(after("/SM 1<Enter>"), "SM 1: 2 warps");
    assert_contains(after("/nowhere<Enter>"), "Nothing here matches 'nowhere'.");
}

static void the_mouse_selects_folds_and_zooms(void **state)
{
    assert_contains(after("<Click:30,10>"), "wait  3,000 cycles");
    assert_lacks(after("<Click:3,6>"), "b0 w0");
    assert_contains(after("<WheelUp:50,8>"), "65 cycles/cell");
}

static void edges_fall_within_cells_and_crowds_are_shaded(void **state)
{
    build_trace();
    build_launch("k", 1, 32);
    build_warp(0, 0, 0, 0, 77 * 80, NULL);
    build_range("left", 0, 830);
    build_range("right", 830, 1590);
    for (uint64_t tick = 3200; tick < 4000; tick += 10)
        build_range(tick % 80 ? "right" : "left", tick, tick + 10);
    build_range("left", 5000, 5000);
    const char *path = build_done("edges"), *screen = screen_with(path, "2", "--colors 256");
    assert_contains(screen, "\033[0;38;5;110;48;5;214m▍");
    assert_contains(screen, "\033[0;38;5;214m▓▓▓▓▓▓▓▓▓");
    assert_contains(screen, "\033[0;38;5;110;48;5;239m░");
    assert_contains(screen_of(path, "2"), "bbbbbbbbb");
    assert_contains(screen_of(path, "2<Click:66,6>"), "8 ranges: right 8");
    assert_contains(screen_with(path, "2", "--colors 16"), "\033[0;30;43mbbbbbbbbb");
}

static void a_range_without_an_end_gives_no_length(void **state)
{
    build_trace();
    build_launch("k", 1, 32);
    build_warp(0, 0, 0, 0, 1000, NULL);
    build_range("open", 0, 1000)->flags = KT_SPAN_UNCLOSED;
    const char *screen = screen_of(build_done("unclosed"), "2");
    assert_contains(screen, "___?");
    assert_contains(screen, "open  length unknown: it never ended");
}

int main(void)
{
    return RUN_TESTS(TEST(it_draws_nested_and_crossing_ranges_marks_and_losses),
                     TEST(keys_select_zoom_and_pan), TEST(a_span_is_measured_with_its_make_up),
                     TEST(rows_fold_and_regroup), TEST(search_moves_from_warp_to_warp),
                     TEST(the_mouse_selects_folds_and_zooms),
                     TEST(edges_fall_within_cells_and_crowds_are_shaded),
                     TEST(a_range_without_an_end_gives_no_length));
}
