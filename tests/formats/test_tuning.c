/* Reading a tuning result's directory. The trials here are synthetic. */
#include "formats/tuning/result.h"
#include "tests/support/support.h"

static struct kt_tuning_result result;

static bool read_result(const char *spec, const char *trials)
{
    const char *params = text_of("{\"gpu\": \"a GPU\", \"spec\":\n%s}", spec);
    run_ok("mkdir -p $SCRATCH/result");
    write_file(scratch_path("result/params.json"), params, strlen(params));
    write_file(scratch_path("result/trials.jsonl"), trials, strlen(trials));
    kt_tuning_result_free(&result);
    return kt_result_read(&result, scratch_path("result"), &error);
}

static void trials_come_fastest_first_and_damage_is_counted(void **state)
{
    assert_ok(read_result("{\"entry\": \"k\", \"parameters\": {\"TILE\": [16, 32, 64]}}",
                          "{\"config\": {\"TILE\": 16}, \"status\": \"fault\"}\n"
                          "{\"config\": {\"TILE\": 32}, \"status\": \"ok\", \"latency\": 2}\n"
                          "{\"config\": {\"TILE\": 48}, \"status\": \"ok\", \"latency\": 0.5}\n"
                          "{\"config\": {\"TILE\": 64}, \"status\": \"ok\", \"latency\": 1}\n"
                          "{\"config\": {\"TI"));
    assert_string_equal(result.title, "k: 3 trials on a GPU; 2 damaged and left out");
    static const char *const tiles[] = {"64", "32", "16"};
    assert_int_equal(kt_table_rows(&result.table), KT_COUNT(tiles));
    for (size_t row = 0; row < KT_COUNT(tiles); row++) {
        struct kt_label scratch;
        assert_string_equal(kt_table_show(&result.table, row, 0, &scratch), tiles[row]);
    }
}

static void a_damaged_spec_is_refused_with_its_place(void **state)
{
    static const char *const cases[][2] = {
        {"{}", "needs the key 'entry'"},
        {"{\"entry\": \"k\", \"parameters\": [1]}", "params.json:2:16: parameters must be"},
        {"{\"entry\": \"k\", \"parameters\": {\"A\": 1}}", "params.json:2:31: A needs from 1 to"},
        {"{\"entry\": \"k\", \"parameters\": {\"A\": [1, 1]}}", "A has the value 1 twice"},
        {"{\"entry\": \"k\", \"parameters\": {\"A\": [[1]]}}", "a value is a number"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        assert_false(read_result(cases[i][0], ""));
        assert_contains(error.message, cases[i][1]);
    }

    struct kt_buffer many = {0};
    for (int i = 0; i < KT_MAX_PARAMETERS; i++)
        kt_buffer_printf(&many, "\"P%d\": [0], ", i);
    const char *spec =
        text_of("{\"entry\": \"k\", \"parameters\": {%s\"LAST\": [0]}}", kt_buffer_text(&many));
    kt_buffer_free(&many);
    assert_false(read_result(spec, ""));
    assert_contains(error.message, "up to 64 parameters");
}

int main(void)
{
    return RUN_TESTS(TEST(trials_come_fastest_first_and_damage_is_counted),
                     TEST(a_damaged_spec_is_refused_with_its_place));
}
