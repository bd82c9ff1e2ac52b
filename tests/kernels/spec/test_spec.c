/* Specs, their configurations, and the order in which a search tries those. */
#include "base/file.h"
#include "formats/tuning/trials.h"
#include "kernels/tuner/search.h"
#include "tests/support/support.h"

#include <math.h>

#define KERNEL "\"source\": \"k.cu\", \"entry\": \"k\", \"grid\": 1, \"block\": 1"
#define TENSOR "{\"name\": \"x\", \"type\": \"f32\", \"shape\": [4]"

static const struct kt_gpu gpu = {.sm_count = 132, .max_shared = 227 * 1024};
static struct kt_spec spec;

static bool parse(const char *text, const char *setting)
{
    struct kt_node tree;
    kt_spec_free(&spec);
    const char *settings[] = {setting, NULL};
    bool valid = kt_node_parse(&tree, "s.json", (const uint8_t *)text, strlen(text), &error);
    if (valid)
        valid = kt_spec_adopt(&spec, &tree, "s.json", "/specs", settings, &error);
    kt_node_free(&tree);
    return valid;
}

static void mistakes_have_a_place_and_a_remedy(void **state)
{
    static const char *const cases[][2] = {
        {"/* é, \"x\" */ \"sharred\": 1",
         "s.json:2:14: unknown key 'sharred'; the nearest is 'shared'"},
        {"\"arguments\": [{\"name\": \"x\",\n  \"shap\": [1]}]",
         "s.json:3:3: unknown key 'shap'; the nearest is 'shape'"},
        {"\"arguments\": [{\"name\": \"x\", \"type\": \"bf61\", \"shape\": []}]",
         "the nearest is 'bf16'"},
        {"\"arguments\": [" TENSOR "}], \"outputs\": [\"y\"]",
         "unknown argument 'y'; the nearest is 'x'"},
        {"\"arguments\": [" TENSOR ", \"supply\": \"unifrom\"}]", "the nearest is 'uniform'"},
        {"\"arguments\": [" TENSOR "}, " TENSOR "}]", "two arguments are called 'x'"},
        {"\"arguments\": [" TENSOR "}, {\"name\": \"m\", \"tensor\": \"x\", \"box\": [1, 1]}]",
         "the box needs a size for each"},
        {"\"arguments\": [" TENSOR "}], \"outputs\": [\"x\"], \"reference\": {\"files\": {}}",
         "needs the key 'x'"},
        {"\"sizes\": {\"ROWS\": 4}, \"shared\": \"ROW * 2\"",
         "s.json:2:23: in \"ROW * 2\": unknown name 'ROW'; the nearest is 'ROWS'"},
        {"\"sizes\": {\"N\": \"SM_COUNT\"}", "Only sizes can be used here"},
        {"\"sizes\": {\"N\": 1}, \"parameters\": {\"N\": [1]}", "the name 'N' is taken"},
        {"\"parameters\": {\"A\": [1, 1]}", "s.json:2:25: A has the value 1 twice"},
        {"\"parameters\": {\"A\": 4}", "A must be a list, not a number"},
        {"\"parameters\": {\"A\": [1]}, \"defaults\": {\"A\": 2}", "not among the values of A"},
        {"\"check\": {\"max_mismatched_ratio\": 5}", "must be from 0 to 1"},
        {"\"options\": [\"-I here\"]", "as one word"},
        {"\"sizes\": {\"N\": \"'half'\"}", "'half' is a string"},
        {"\"parameters\": {\"AB\": [1]}, \"reference\": {\"parameters\": {\"A\": 1}}",
         "the nearest is 'AB'"},
        {"\"target\": \"90\"", "such as sm_80"},
        {"\"grid\": 2", "'grid' is given twice"},
        {"\"seed\": 1,", "s.json:2:11: JSON allows no comma"},
        {"\"flops\": -Infinity", "s.json:2:10: JSON has no NaN or Infinity"},
        {"\"parameters\": {\"A\": [True]}", "s.json:2:22: JSON spells these true"},
        {"'seed': 1", "s.json:2:1: JSON takes only straight double quotes"},
        {"\"target\": “sm_90”", "s.json:2:11: JSON takes only straight double quotes"},
        {"\"seed\": 1 # fixed", "s.json:2:11: a comment starts with //"},
        {"\xc2\xa0\"seed\": 1", "s.json:2:1: this is a no-break space"},
        {"\"seed\": 1\n\"flops\": 2", "s.json:3:1: parse error"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        assert_false(parse(text_of("{" KERNEL ",\n%s}", cases[i][0]), NULL));
        assert_contains(error.message, cases[i][1]);
    }
    assert_false(parse("", NULL));
    assert_contains(error.message, "s.json:1:1: it is empty");
    assert_false(parse("{\"source\": \"k.cu\"}", NULL));
    assert_contains(error.message, "s.json:1:1: this object needs the key 'entry'");
    assert_false(parse("{" KERNEL ", \"sizes\": {\"ROWS\": 1}}", "ROW=2"));
    assert_contains(error.message,
                    "-D ROW=2: unknown size or parameter 'ROW'; the nearest is 'ROWS'");
}

static void a_spec_reads_as_editors_save_it(void **state)
{
    assert_ok(parse("\xef\xbb\xbf// a comment\r\n{" KERNEL
                    ",\r\n\t\"options\": [\"-Iinclude\"]}\r\n// the end",
                    NULL));
    assert_string_equal(spec.kernel.source, "/specs/k.cu");
    assert_string_equal(spec.kernel.options->children.items[0].text, "-I/specs/include");
}

static void too_many_combinations_are_refused(void **state)
{
    const char *parameters = "\"P\": [0, 1]";
    for (int i = 0; i < 20; i++)
        parameters = text_of("%s, \"P%d\": [0, 1]", parameters, i);
    assert_false(parse(text_of("{" KERNEL ", \"parameters\": {%s}}", parameters), NULL));
    assert_contains(error.message, "over 1,000,000 combinations");
}

static void settings_and_defaults_choose_a_configuration(void **state)
{
    const char *text =
        "{" KERNEL
        ", \"sizes\": {\"N\": 4, \"TWICE\": \"2 * N\"}, \"defines\": {\"W\": \"TWICE * A\"},"
        "\"parameters\": {\"A\": [1, 2], \"T\": [\"half\", \"float\"]}, \"defaults\": {\"A\": 2}}";
    const char *const cases[][2] = {
        {"N=5", "#define A 2\n#define T half\n#define W 20\n"},
        {"A=-3", "#define A -3\n#define T half\n#define W (-24)\n"},
        {"T=long long", "#define A 2\n#define T long long\n#define W 16\n"}};
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct kt_buffer source = {0};
        assert_ok(parse(text, cases[i][0]));
        assert_ok(kt_configuration_define(&spec, &spec.kernel, spec.default_configuration, &gpu,
                                          &source, &error));
        assert_string_equal(kt_buffer_text(&source), cases[i][1]);
        kt_buffer_free(&source);
    }
}

static void strings_are_text_unless_they_spell_a_number(void **state)
{
    struct kt_buffer source = {0};
    struct kt_plan plan;
    assert_ok(parse("{" KERNEL
                    ", \"parameters\": {\"A\": [\"64\"], \"T\": [\"half\"]}, \"shared\": \"T\","
                    "\"defines\": {\"W\": \"A / 2\", \"SUM\": \"T == 'half' ? 'float' : T\"}}",
                    NULL));
    assert_ok(kt_configuration_define(&spec, &spec.kernel, 0, &gpu, &source, &error));
    assert_contains(kt_buffer_text(&source), "#define W 32\n#define SUM float\n");
    assert_false(kt_plan_make(&plan, &spec, &spec.kernel, 0, &gpu, &error));
    assert_contains(error.message, "in \"T\": 'half' is a string");
    kt_buffer_free(&source);
}

/* A tool that respells numbers or sorts the keys of a result must not change which configuration it
 * means. */
static void configurations_are_stored_by_value(void **state)
{
    struct kt_node object;
    uint32_t configuration;
    const char *text = "{\"T\": \"half\", \"A\": 2.0}";
    assert_ok(kt_node_parse(&object, "", (const uint8_t *)text, strlen(text), &error));
    assert_ok(
        parse("{" KERNEL ", \"parameters\": {\"A\": [1, 2], \"T\": [\"half\", \"float\"]}}", NULL));
    assert_true(kt_configuration_read_json(&spec.space, &object, &configuration));
    assert_int_equal(configuration, 2);
    assert_ok(parse("{" KERNEL ", \"parameters\": {\"A\": [1, 3]}}", NULL));
    assert_false(kt_configuration_read_json(&spec.space, &object, &configuration));
    kt_node_free(&object);
}

static void the_shipped_specs_are_valid(void **state)
{
    kt_strings paths = {0};
    struct kt_plan plan;
    assert_ok(kt_file_list(&paths, "kernels/specs", ".json", &error));
    assert_ok(kt_file_list(&paths, "kernels/specs/faults", ".json", &error));
    assert_true(paths.count >= 15);
    kt_array_each (path, &paths) {
        kt_spec_free(&spec);
        assert_ok(kt_spec_read(&spec, *path, NULL, &error));
        assert_ok(kt_plan_make(&plan, &spec, &spec.kernel, 0, &gpu, &error));
        assert_ok(kt_plan_fits(&plan, NULL, &gpu, &error));
        if (!strstr(*path, "hopper_gemm"))
            continue;
        assert_memory_equal(spec.kernel.passed, ((size_t[]){2, 3, 4, 5}), 4 * sizeof(size_t));
        assert_memory_equal(spec.reference.passed, ((size_t[]){0, 1, 4, 5}), 4 * sizeof(size_t));
        assert_true(plan.grid[0] == 132);
        assert_true(plan.arguments[3].box[0] == 64);
        assert_true(plan.arguments[3].swizzle == 3);
    }
    kt_strings_free(&paths);
}

static void what_cannot_launch_is_pruned(void **state)
{
    static const struct {
        uint32_t threads, shared, cluster;
        struct kt_resources resources;
        const char *reason;
    } cases[] = {
        {384, 226 * 1024, 2, {.registers = 168, .static_shared = 1024}, NULL},
        {384, 0, 1, {.registers = 169}, "384 threads of 169 registers"},
        {1025, 0, 1, {0}, "a block of 1025 threads"},
        {256, 0, 1, {.max_threads = 128}, "the launch bounds allow 128"},
        {32, 226 * 1024, 1, {.static_shared = 1025}, "232449 bytes of shared memory"},
        {32, 0, 4, {0}, "does not divide"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct kt_plan plan = {.grid = {6, 1, 1},
                               .block = {cases[i].threads, 1, 1},
                               .cluster = {cases[i].cluster, 1, 1},
                               .shared = cases[i].shared};
        assert_int_equal(kt_plan_fits(&plan, &cases[i].resources, &gpu, &error), !cases[i].reason);
        if (cases[i].reason)
            assert_contains(error.message, cases[i].reason);
    }
}

/* Searches a bowl whose bottom is 73, four at a time. Returns how many it tried. */
static size_t walk(enum kt_strategy strategy, uint64_t seed, bool restarts, uint32_t tried[100])
{
    struct kt_search search;
    size_t count = 0, reported = 0;
    bool seen[100] = {false};
    assert_ok(parse(
        "{" KERNEL ", \"restrictions\": \"A != B\", \"defaults\": {\"B\": 5}, \"parameters\": "
        "{\"A\": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], \"B\": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}}",
        NULL));
    assert_ok(kt_search_begin(&search, &spec, &gpu, strategy, seed, &error));
    search.restarts = restarts;
    do {
        if (reported < count) {
            div_t place = div((int)tried[reported], 10);
            bool fails = place.quot == 1;
            double latency = fails ? NAN : hypot(place.quot - 7, place.rem - 3);
            kt_search_report(&search, tried[reported], latency);
            reported++;
        }
        while (count < reported + 4) {
            uint32_t next = kt_search_next(&search);
            if (next == KT_NONE)
                break;
            assert_true(next % 11);
            assert_true(!seen[next]);
            seen[next] = true;
            tried[count++] = next;
        }
    } while (reported < count);
    assert_true(tried[0] == 5);
    assert_true(seen[73]);
    kt_search_free(&search);
    return count;
}

static void each_strategy_finds_the_bottom(void **state)
{
    uint32_t first[100] = {0}, second[100] = {0};
    assert_int_equal(walk(KT_STRATEGY_EXHAUSTIVE, 0, false, first), 90);
    assert_int_equal(walk(KT_STRATEGY_RANDOM, 1, false, first), 90);
    walk(KT_STRATEGY_RANDOM, 1, false, second);
    assert_memory_equal(first, second, sizeof first);
    walk(KT_STRATEGY_RANDOM, 2, false, second);
    assert_memory_not_equal(first, second, sizeof first);
    assert_in_range(walk(KT_STRATEGY_LOCAL, 0, false, first), 17, 40);
    assert_int_equal(walk(KT_STRATEGY_LOCAL, 0, true, first), 90);
}

int main(void)
{
    return RUN_TESTS(TEST(mistakes_have_a_place_and_a_remedy),
                     TEST(a_spec_reads_as_editors_save_it), TEST(too_many_combinations_are_refused),
                     TEST(settings_and_defaults_choose_a_configuration),
                     TEST(strings_are_text_unless_they_spell_a_number),
                     TEST(configurations_are_stored_by_value), TEST(the_shipped_specs_are_valid),
                     TEST(what_cannot_launch_is_pruned), TEST(each_strategy_finds_the_bottom));
}
