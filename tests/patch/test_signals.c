/* The patcher's probes of edges, as far as they can be tried without a GPU. */
#include "capture/patch/signals.h"
#include "capture/spool/patched_cells.h"
#include "tests/support/toolkit.h"

#define SIGNALS "tests/patch/fixtures/signals.cu"
#define ZOO "tests/patch/fixtures/instructions.cu"
#define PIPELINES "tests/gpu/programs/pipelines.cu"
#define GEMM "kernels/examples/hopper_gemm.cu"
#define EDGES "--auto=edges --instrument sass"
/* An mbarrier at 0x408 in block 1, and the number 5. */
#define ARGUMENTS "0x1000408 5"

enum {
    ROOMY = 100,
    MOST_RECORDS = 200
};

/* Builds each once, and returns its path. `kind` is "cubin" or "ptx". */
static const char *build(const char *source, const char *kind)
{
    const char *path = scratch_path(text_of("%s.%s", basename(source), kind));
    run_ok(
        "test -e %s || %s -std=c++17 -O3 -I. -Icapture/include -arch=sm_90a -lineinfo -%s %s -o %s",
        path, need_tool("nvcc"), kind, source, path);
    return path;
}

static const char *run_script(const char *arguments)
{
    return run_ok("PATH=$(dirname %s):$PATH python3 -B tests/patch/%s", need_tool("nvdisasm"),
                  arguments)
        .out;
}

static const char *patched_signals(void)
{
    const char *path = scratch_path("patched.cubin");
    run_ok("test -e %s || $KTRACE instrument " EDGES " %s -o %s", path, build(SIGNALS, "cubin"),
           path);
    return path;
}

/* Each event as SYNC or SYNC(OBJECT,VALUE), with the object in hexadecimal; then the lost cells. */
static const char *describe(const struct kt_twin *twin, const struct kt_patched_cell *cells,
                            uint32_t count)
{
    static const char *const names[KT_SYNCS] = {
        "plain",      "init",      "arrive",         "expect",       "drop",
        "copy",       "defer",     "commit",         "wait",         "timeout",
        "bar_arrive", "bar_wait",  "cluster_arrive", "cluster_wait", "wgmma_commit",
        "wgmma_wait", "cp_commit", "cp_wait",        "bulk_commit",  "bulk_wait"};
    struct kt_record records[MOST_RECORDS];
    struct kt_cell_walk walk = {.twin = twin, .to = records};
    size_t most = kt_cells_most_records(twin, cells, count);
    assert_in_range(most, 0, MOST_RECORDS);
    kt_cells_walk(&walk, cells, count);
    assert_in_range(walk.records, 0, most);
    const char *text = "";
    uint32_t clock = 0;
    for (const struct kt_record *record = records; record < records + walk.records; record++) {
        assert_in_range(record->clock, clock, clock + 1000);
        clock = record->clock;
        if (!(record->word & KTRACE_WORD_SITE))
            continue;
        uint32_t type = twin->sites.items[~record->word / KTRACE_SITE_ALIGNMENT].type;
        text = text_of("%s %s", text, names[kt_site_type_sync(type)]);
        if (!kt_site_extra_records(type))
            continue;
        record++;
        text = text_of("%s(%x,%u)", text, record->clock, record->word);
    }
    if (walk.lost_cells)
        text = text_of("%s lost %u", text, (unsigned)walk.lost_cells);
    return *text ? text + 1 : text;
}

/* `taken` is what run_probes.py printed. */
static const char *events_of(const char *taken, const char *kernel)
{
    const char *label = text_of("\n%s:", kernel);
    char *at = strstr(text_of("\n%s", taken), label);
    assert_non_null(at);
    struct kt_patched_cell cells[ROOMY];
    uint32_t count = 0;
    for (at += strlen(label); *at == ' '; count++) {
        cells[count].first = (uint32_t)strtoul(at, &at, 16);
        cells[count].second = (uint32_t)strtoul(at, &at, 16);
    }

    struct kt_mapping cubin;
    kt_twins twins = {0};
    const char *events = NULL;
    assert_ok(kt_file_map(&cubin, patched_signals(), &error));
    assert_ok(kt_twins_read(&twins, cubin.bytes, cubin.size, &error));
    kt_array_each (twin, &twins)
        if (strcmp(twin->symbol, kernel) == 0)
            events = describe(twin, cells, count);
    kt_twins_free(&twins);
    kt_file_unmap(&cubin);
    assert_non_null(events);
    return events;
}

static const char *run_probes(unsigned cells)
{
    return run_script(text_of("run_probes.py %s %u " ARGUMENTS, patched_signals(), cells));
}

static void the_probes_record_what_the_source_says(void **state)
{
    static const char *const cases[][2] = {
        {"init", "init(1000410,5)"},
        {"init_by_lanes", "init(1000408,128) init(1000410,128) init(1000418,128)"},
        {"arrive", "arrive(1000408,32) arrive(1000400,3) arrive(1000408,15)"},
        {"expect", "expect(1000408,3)"},
        {"drop", "drop(1000408,3) drop(1000408,15) drop(1000408,3)"},
        {"arrive_remotely", "arrive(1000408,1) arrive(8000408,1) arrive(f000408,1)"},
        {"spin", "bar_wait wait(1000408,3) wait(1000418,2)"},
        {"try_once", "wait(1000408,3) timeout wait(1000408,3)"},
        {"arrive_after_copies", "defer(1000408,3) defer(1000410,0)"},
        {"bulk_copy", "copy(1000408,0) copy(1000410,5) copy(1000418,0) copy(1000420,0)"},
        {"tensor_copy", "copy(1000408,0) copy(1000410,5) copy(1000418,0)"},
        {"store_remotely", "copy(1000408,0) copy(2000408,0) copy(1000408,0)"},
        {"barriers", "bar_wait bar_wait(2,0) bar_wait(3,64) bar_wait(5,96) bar_wait(4,160) "
                     "bar_arrive(5,160) bar_arrive(f,1024)"},
        {"cluster", "cluster_arrive cluster_wait"},
        {"groups", "cp_commit cp_wait"},
        {"bulk_groups", "plain bulk_commit bulk_wait"},
        {"guarded", "bar_wait init(1000410,2)"},
        /* Signals that no event can stand for end the warp's record. */
        {"arrive_apart", "bar_wait lost 2"},
        {"arrive_unevenly", "lost 1"},
        {"arrive_with_own_counts", "lost 1"},
        {"unknown", "plain"},
    };
    const char *taken = run_probes(ROOMY);
    for (size_t i = 0; i < KT_COUNT(cases); i++)
        assert_string_equal(events_of(taken, cases[i][0]), cases[i][1]);
}

static void the_probes_stay_within_a_full_slot(void **state)
{
    assert_string_equal(events_of(run_probes(6), "init_by_lanes"),
                        "init(1000408,128) init(1000410,128) init(1000418,128)");
    const char *taken = run_probes(4);
    assert_string_equal(events_of(taken, "init_by_lanes"), "init(1000408,128)");
    assert_string_equal(events_of(taken, "arrive"), "arrive(1000408,32)");
}

static void a_kernel_that_is_not_understood_gets_its_waits_and_the_reason(void **state)
{
    struct outcome outcome =
        run_ok("$KTRACE instrument --list " EDGES " %s", build(SIGNALS, "cubin"));
    assert_contains(outcome.out, "unknown\tblock_barrier");
    assert_contains(outcome.err, "unknown: its waits get no edges, since its signal at 0x");
    assert_contains(outcome.out, "spin_at_once\tmbarrier_wait");
    assert_contains(outcome.err, "begins before its operands are known");
}

static void nvdisasm_finds_the_code_intact_between_these_probes(void **state)
{
    const char *totals =
        run_script(text_of("check_cubins.py $KTRACE --edges %s %s %s %s", build(SIGNALS, "cubin"),
                           build(ZOO, "cubin"), build(PIPELINES, "cubin"), build(GEMM, "cubin")));
    assert_contains(totals, "34 kernels patched");
    assert_contains(totals, "\n1 without edges: its signal");
    assert_contains(totals, "\n1 without edges: its wait");
}

static void both_instrumenters_list_the_same_signals(void **state)
{
    static const char *const sources[] = {GEMM, PIPELINES};
    const char *list =
        "$KTRACE instrument --list --auto=edges --instrument %s %s | cut -f 1-3 | sort -u";
    for (size_t i = 0; i < KT_COUNT(sources); i++) {
        const char *compiled = run_ok(list, "ptx", build(sources[i], "ptx")).out;
        assert_contains(compiled, "mbarrier_arrive ");
        assert_string_equal(run_ok(list, "sass", build(sources[i], "cubin")).out, compiled);
    }
}

/* This spin is CUTLASS's: IMAD.U32 R3, RZ, RZ, UR9; and then a try of [R3+0x342f8] with R0. */
static void a_spin_that_begins_with_a_copy_is_read_from_its_source(void **state)
{
    struct kt_code_line lines[] = {{.instruction = {0x9ff037e24, 0xf8e00ff}},
                                   {.instruction = {0x342f800030075a7, 0x800017f}}};
    struct kt_code code = {.architecture = &kt_sm90, .lines = {.items = lines, .count = 2}};
    struct kt_operand object = kt_signal_on_entry(&code, 0).cells[KT_CELL_OBJECT].wide;
    assert_int_equal(object.vector, kt_sm90.zero_vector);
    assert_int_equal(object.uniform, 9);
    assert_int_equal(object.constant, 0x342f8);
    kt_instruction_set(&lines[1].instruction, KT_SOURCE_C, 0x44); /* [R3+UR4+0x342f8] */
    assert_null(kt_signal_on_entry(&code, 0).form);
}

/* The cells are made up. Lanes that have parted share the cursor, so a wait's cell may stay open.
 */
static void a_wait_that_never_ends_in_its_cell_leaves_the_rest_in_doubt(void **state)
{
    struct kt_twin_site sites[] = {
        {.type = KTRACE_SITE_PUSH | KT_SYNC_BARRIER_WAIT << KTRACE_SITE_SYNC_SHIFT},
        {.type = KTRACE_SITE_MARK | KT_SYNC_CLUSTER_ARRIVE << KTRACE_SITE_SYNC_SHIFT},
        {.type = KTRACE_SITE_PUSH | KT_SYNC_CLUSTER_WAIT << KTRACE_SITE_SYNC_SHIFT}};
    struct kt_twin twin = {
        .bits = {2, 0}, .sites = {.items = sites, .count = 3}, .has_edges = true};
    const struct kt_patched_cell joined[] = {{10 << 2 | 1, 0}, {20 << 2 | 2, 0}, {30 << 2 | 1, 40}};
    const struct kt_patched_cell crossed[] = {
        {5 << 2 | 2, 0}, {10 << 2 | 1, 0}, {20 << 2 | 3, 30}, {40 << 2 | 2, 0}};
    assert_string_equal(describe(&twin, joined, KT_COUNT(joined)), "cluster_arrive bar_wait");
    assert_string_equal(describe(&twin, crossed, KT_COUNT(crossed)), "cluster_arrive lost 3");
}

/* The cells are made up: a wait's object and phase, and then its own cell, which has no end. */
static void a_hang_keeps_what_its_wait_is_on(void **state)
{
    struct kt_twin_site site = {.type = KTRACE_SITE_PUSH |
                                        KT_SYNC_MBARRIER_WAIT << KTRACE_SITE_SYNC_SHIFT |
                                        KTRACE_PAYLOAD_U64 << KTRACE_SITE_PAYLOAD_SHIFT};
    struct kt_twin twin = {
        .bits = {2, 0}, .sites = {.items = &site, .count = 1}, .has_edges = true};
    const struct kt_patched_cell cells[] = {{1 << KT_OPERAND_SHIFT | KT_OPERAND_TAG, 0x408},
                                            {10 << 2 | 1, 0}};
    struct kt_record records[MOST_RECORDS];
    struct kt_cell_walk walk = {.twin = &twin, .to = records, .ends_in_open_wait = true};
    kt_cells_walk(&walk, cells, KT_COUNT(cells));
    assert_int_equal(walk.lost_cells, 0);
    assert_int_equal(walk.records, 2);
    assert_int_equal(kt_cells_most_records(&twin, cells, KT_COUNT(cells)), 2);
    assert_int_equal(records[0].clock, 10);
    assert_int_equal(records[1].clock, 0x408);
    assert_int_equal(records[1].word, 1);
}

int main(void)
{
    return RUN_TESTS(TEST(the_probes_record_what_the_source_says),
                     TEST(the_probes_stay_within_a_full_slot),
                     TEST(a_kernel_that_is_not_understood_gets_its_waits_and_the_reason),
                     TEST(nvdisasm_finds_the_code_intact_between_these_probes),
                     TEST(both_instrumenters_list_the_same_signals),
                     TEST(a_spin_that_begins_with_a_copy_is_read_from_its_source),
                     TEST(a_hang_keeps_what_its_wait_is_on),
                     TEST(a_wait_that_never_ends_in_its_cell_leaves_the_rest_in_doubt));
}
