/* What is past a limit of docs/tuning.md gets an error, within 256 MiB and 5 s of CPU. */
#include "base/buffer.h"
#include "tests/kernels/mocked.h"

#define KERNEL "\"source\": \"scale.cu\", \"entry\": \"scale\", \"grid\": 1, \"block\": 1"
#define TENSOR "\"arguments\": [{\"name\": \"x\", \"type\": \"f32\", \"shape\": ["

static void assert_refused(const char *arguments, const char *cause)
{
    struct outcome outcome = run(CAPS "; $KTRACE %s", arguments);
    assert_contains(outcome.err, cause);
    assert_int_equal(outcome.status, 1);
}

/* A # in `piece` becomes its number. */
static void write_spec(const char *before, const char *piece, int count, const char *after)
{
    struct kt_buffer text = {0};
    const char *mark = strchr(piece, '#');
    kt_buffer_printf(&text, "{" KERNEL ", %s", before);
    for (int i = 0; i < count; i++)
        if (mark)
            kt_buffer_printf(&text, "%.*s%d%s", (int)(mark - piece), piece, i, mark + 1);
        else
            kt_buffer_printf(&text, "%s", piece);
    kt_buffer_printf(&text, "%s}", after);
    write_file(scratch_path("big.json"), text.bytes, text.size);
    kt_buffer_free(&text);
}

static void a_spec_past_a_limit_is_refused(void **state)
{
    static const struct {
        const char *before, *piece;
        int count;
        const char *after, *cause;
    } cases[] = {
        {"\"seed\": ", " ", 4 << 20, "1", "big.json is over 4.0 MiB"},
        {"\"options\": [", "[0],", 1000000, "0]", "over 100,000 values"},
        {"\"options\": ", "[", 1000000, "", "over 32 levels"},
        {"\"arguments\": [", "{},", 64, "{}]", "up to 64 arguments"},
        {"\"sizes\": {", "\"N#\": 1,", 90000, "\"N\": 1}", "up to 64 keys"},
        {"\"sizes\": {", "\"N#\": 1,", 63, "\"N\": 1}, \"parameters\": {\"P\": [1]}",
         "up to 64 sizes and parameters"},
        {"\"parameters\": {\"P\": [", "#,", 4096, "-1]}", "from 1 to 4,096 values"},
        {"\"parameters\": {", "\"P#\": [0, 1],", 63, "\"P\": [1]}", "over 1,000,000 combinations"},
        {"\"restrictions\": [", "1,", 256, "1]", "up to 256 items"},
        {"\"shared\": \"", "1+", 500, "1\"", "up to 1,000 characters"},
        {"\"shared\": \"", "(", 100, "1\"", "nests too deeply"},
        {"\"shared\": \"", "-", 100, "1\"", "nests too deeply"},
        {"\"shared\": \"", "0?0:", 101, "1\"", "nests too deeply"},
        {TENSOR, "1,", 8, "1]}]", "up to 8 sizes"},
        {TENSOR, "4294967296,", 3, "1]}]", "up to 2^40 elements"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        write_spec(cases[i].before, cases[i].piece, cases[i].count, cases[i].after);
        assert_refused("tune $SCRATCH/big.json --dry-run", cases[i].cause);
    }
    run_ok("truncate -s 100G $SCRATCH/big.json");
    assert_refused("check $SCRATCH/big.json", "big.json is over 4.0 MiB");
}

static void a_result_past_a_limit_is_refused(void **state)
{
    run_ok("mkdir $SCRATCH/long && cd $SCRATCH/long && truncate -s 1G best_config.json");
    assert_refused("view $SCRATCH/long", "best_config.json is over 4.0 MiB");
    run_ok("cd $SCRATCH/long && echo '{\"spec\": {" KERNEL "}}' >params.json && "
           "yes '{\"config\": {}, \"status\": \"fault\"}' | head -n 2000000 >trials.jsonl");
    assert_refused("view $SCRATCH/long", "trials.jsonl: it has over 10,002 lines");
}

/* A result needs no compiler, which would not load under the cap. */
static void tensors_that_do_not_fit_are_refused(void **state)
{
    static const char long_header[] = "\x93NUMPY\2\0\xff\xff\xff\xff";
    static const char vast_shape[] =
        "\x93NUMPY\1\0\x2b\0{'descr': '<f4', 'shape': (1099511627776,)}";
    run_ok("$KTRACE tune %s --max-trials 1 -o $SCRATCH/result && "
           "sed -i 's|\"shape\": \\[\"COUNT\"\\]|&, \"file\": \"../x.npy\"|' "
           "$SCRATCH/result/params.json",
           use_mock_gpu());
    write_file(scratch_path("x.npy"), long_header, sizeof long_header - 1);
    assert_refused("check $SCRATCH/result", "x.npy: its header is over 64 KiB");
    write_file(scratch_path("x.npy"), vast_shape, sizeof vast_shape - 1);
    assert_refused("check $SCRATCH/result",
                   "its shape is [1099511627776], and the spec's is [1000]");
    run_ok("sed -i 's|\"COUNT\": 1000|\"COUNT\": \"1 << 40\"|' $SCRATCH/result/params.json");
    assert_refused("check $SCRATCH/result", "x, of 4096.0 GiB");
}

int main(void)
{
    return RUN_TESTS(TEST(a_spec_past_a_limit_is_refused), TEST(a_result_past_a_limit_is_refused),
                     TEST(tensors_that_do_not_fit_are_refused));
}
