/* Expressions, element types, supplies, comparisons, .npy files and statistics. */
#include "base/file.h"
#include "kernels/harness/timing.h"
#include "kernels/spec/comparison.h"
#include "kernels/spec/expression.h"
#include "kernels/spec/npy.h"
#include "kernels/spec/supply.h"
#include "tests/support/support.h"

#include <math.h>

static bool evaluate(const char *text, struct kt_value *value)
{
    const struct kt_value values[] = {
        {.number = 100}, {.number = 0}, kt_value_of_string("half", 4)};
    return kt_expression_evaluate(
        text,
        &(struct kt_scope){.names = (const char *[]){"TILE", "order", "T", NULL}, .values = values},
        value, &error);
}

static void expressions_follow_c(void **state)
{
    static const struct {
        const char *text;
        long double value;
    } cases[] = {
        {"1 + 2 * 3 - 4", 3},
        {"(TILE + 63) / 64", 2},
        {"TILE / 8.0", 12.5},
        {"-7 / 2", -3},
        {"-7 // 2", -4},
        {"cdiv(TILE, 64) * min(3, max(1, 2))", 4},
        {"1 << 2 + 1", 8},
        {"0x10 % 5", 1},
        {"8 - 2 - 1", 5},
        {"order && 1 / order", 0},
        {"not order == 1 and true", 1},
        {"order or !TILE", 0},
        {"order ? 1 / order : TILE > 99 ? 5 : 6", 5},
        {"T == 'half' && T != 'float'", 1},
        {"T == 'hal' || T == 0 || '-0x10' != -16", 0},
        {"'64' / 5 + '.5'", 12.5},
        {"2e3", 2000},
        {"(1 << 63) + 1", 0x1p63L + 1},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct kt_value value;
        assert_ok(evaluate(cases[i].text, &value));
        if (value.number != cases[i].value)
            fail_test("%s is %Lg", cases[i].text, value.number);
    }
}

static void bad_expressions_are_explained(void **state)
{
    char deep[1000] = "";
    memset(deep, '(', sizeof deep - 1);
    const char *const cases[][2] = {
        {"tile", "the nearest is 'TILE'"},   {"1 +", "a number or a name at the end"},
        {"1 / order", "divides by zero"},    {"ceil(1, 2)", "the nearest is 'cdiv'"},
        {"1 < TILE < 3", "do not chain"},    {"2 ^ 3", "an operator at '^ 3'"},
        {deep, "nests too deeply"},          {"T * 2", "'half' is a string"},
        {"4 < T", "'half' is a string"},     {"!T", "'half' is a string"},
        {"T ? 1 : 2", "'half' is a string"}, {"max('1f', 2)", "'1f' is a string"},
    };
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        assert_false(evaluate(cases[i][0], &(struct kt_value){0}));
        assert_contains(error.message, cases[i][1]);
    }
}

static uint64_t bits_of(enum kt_type type, long double number)
{
    uint64_t bits = 0;
    kt_type_store(type, &bits, number);
    return bits;
}

static void numbers_round_to_the_nearest_element(void **state)
{
    assert_int_equal(bits_of(KT_F16, 1 + 0x1p-11), 0x3c00);
    assert_int_equal(bits_of(KT_F16, 1 + 0x3p-11), 0x3c02);
    assert_int_equal(bits_of(KT_F16, 0x1p-24), 1);
    assert_int_equal(bits_of(KT_F16, -65520), 0xfc00);
    assert_int_equal(bits_of(KT_BF16, M_PI), 0x4049);
    assert_int_equal(bits_of(KT_F8_E4M3, 448), 0x7e);
    assert_int_equal(bits_of(KT_F8_E4M3, 1e9), 0x7e);
    assert_int_equal(bits_of(KT_F8_E5M2, -1.5), 0xbe);
    assert_int_equal(bits_of(KT_I8, -200), 0x80);
    assert_int_equal(bits_of(KT_U64, UINT64_MAX - 1), UINT64_MAX - 1);
    for (enum kt_type type = KT_F8_E4M3; type <= KT_BF16; type++)
        for (uint32_t bits = 0; bits < 1U << 8 * kt_type_size(type); bits++)
            if (isfinite(kt_type_load(type, &(uint16_t){bits})))
                assert_int_equal(bits_of(type, kt_type_load(type, &(uint16_t){bits})), bits);
    for (enum kt_type type = KT_F8_E4M3; type <= KT_F64; type++)
        assert_true(isnan(kt_type_load(type, &(uint64_t){UINT64_MAX})));
}

static struct kt_tensor vector(enum kt_type type, void *elements, size_t count)
{
    return (struct kt_tensor){type, {1, count, {(int64_t)count}}, elements, NULL};
}

static void supplies_have_their_distributions(void **state)
{
    static const struct {
        struct kt_supply supply;
        enum kt_type type;
        double mean, variance;
    } cases[] = {
        {{.kind = KT_SUPPLY_AUTO}, KT_BF16, 0, 1.0 / 3},
        {{.kind = KT_SUPPLY_AUTO}, KT_I32, 0, 2},
        {{.kind = KT_SUPPLY_AUTO}, KT_BOOL, 0.5, 0.25},
        {{.kind = KT_SUPPLY_UNIFORM}, KT_U8, 1, 2.0 / 3},
        {{.kind = KT_SUPPLY_INTEGER}, KT_F8_E4M3, 0, 2},
        {{.kind = KT_SUPPLY_RANDN}, KT_F64, 0, 1},
        {{.kind = KT_SUPPLY_NORMAL, .mean = 3, .deviation = 0.5}, KT_F32, 3, 0.25},
        {{.kind = KT_SUPPLY_UNIFORM, .has_range = true, .low = 1, .high = 4}, KT_F16, 2.5, 0.75},
        {{.kind = KT_SUPPLY_ZERO}, KT_I64, 0, 0},
        {{.kind = KT_SUPPLY_ONE}, KT_F8_E5M2, 1, 0},
    };
    static uint64_t elements[20000], again[20000];
    for (size_t i = 0; i < KT_COUNT(cases); i++) {
        struct kt_tensor tensor = vector(cases[i].type, elements, 20000),
                         other = vector(cases[i].type, again, 20000);
        double sum = 0, squares = 0;
        kt_supply_fill(&cases[i].supply, 7, &tensor);
        kt_supply_fill(&cases[i].supply, 7, &other);
        assert_memory_equal(elements, again, kt_tensor_size(&tensor));
        for (size_t at = 0; at < 20000; at++) {
            sum += (double)kt_tensor_at(&tensor, at);
            squares += pow((double)kt_tensor_at(&tensor, at) - cases[i].mean, 2);
        }
        assert_near(sum / 20000, cases[i].mean, 0.03);
        assert_near(squares / 20000, cases[i].variance, 0.04);
    }
}

static void mismatches_are_counted_against_the_ratio(void **state)
{
    float values[200];
    double wanted[200];
    for (size_t i = 0; i < 200; i++)
        wanted[i] = values[i] = 100;
    struct kt_tensor output = vector(KT_F32, values, 200), expected = vector(KT_F64, wanted, 200);
    struct kt_tolerance tolerance = {0.01, 0.01, 0.01};
    values[3] = 101;
    values[5] = 102;
    values[9] = INFINITY;
    wanted[20] = NAN;
    values[20] = NAN;
    wanted[21] = -INFINITY;
    values[21] = -INFINITY;
    struct kt_comparison two = kt_compare(&output, &expected, &tolerance);
    assert_true(two.passed);
    assert_true(two.mismatched == 2);
    assert_true(two.allowed == 2);
    assert_true(two.first_bad == 5);
    assert_near(two.max_absolute, 2, 0);
    assert_near(two.max_relative, 0.02, 1e-12);
    values[30] = 0;
    assert_false(kt_compare(&output, &expected, &tolerance).passed);

    values[30] = NAN;
    struct kt_comparison nan = kt_compare(&output, &expected, &(struct kt_tolerance){1e9, 1, 1});
    assert_true(!nan.passed);
    assert_true(nan.nans == 1);
}

static void every_element_loads_alike_in_bulk(void **state)
{
    static uint64_t elements[65536];
    static double numbers[65536];
    for (enum kt_type type = KT_BOOL; type <= KT_F64; type++) {
        struct kt_tensor tensor = vector(type, elements, 65536);
        size_t width = kt_type_size(type);
        for (uint64_t i = 0; i < 65536; i++)
            memcpy(tensor.bytes + i * width, &(uint64_t){i * 0x0001000100010001}, width);
        bool loaded = kt_tensor_load(&tensor, 1, 65535, numbers + 1);
        assert_int_equal(loaded, type != KT_I64 && type != KT_U64);
        for (size_t i = 1; loaded && i < 65536; i++)
            assert_true(isnan(numbers[i]) ? isnan(kt_tensor_at(&tensor, i))
                                          : numbers[i] == kt_tensor_at(&tensor, i));
    }
}

static void a_fault_is_found_at_any_place(void **state)
{
    static float values[1100], wanted[1100];
    struct kt_tensor output = vector(KT_F32, values, 1100), expected = vector(KT_F32, wanted, 1100);
    for (size_t i = 0; i < 1100; i++) {
        wanted[i] = 100;
        values[i] = i == 600 ? 101 : 100;
    }
    for (size_t place = 0; place < 1100; place++) {
        if (place == 600)
            continue;
        wanted[place] = (float[]){INFINITY, NAN, 100.5F, 104}[place % 4];
        struct kt_comparison one =
            kt_compare(&output, &expected, &(struct kt_tolerance){1, 0.01, 0});
        assert_int_equal(one.mismatched, place % 4 != 2);
        assert_int_equal(one.first_bad, one.mismatched ? place : 0);
        assert_int_equal(one.compared, 1100 - (place % 4 == 1));
        assert_near(one.max_absolute, place % 4 == 3 ? 4 : 1, 0);
        wanted[place] = 100;
    }
}

static void large_integers_compare_exactly(void **state)
{
    struct kt_tensor output = vector(KT_I64, &(int64_t){INT64_MAX - 1}, 1),
                     expected = vector(KT_I64, &(int64_t){INT64_MAX}, 1);
    assert_int_equal(kt_compare(&output, &expected, &(struct kt_tolerance){0}).mismatched, 1);
}

static void an_integer_is_unwritten_only_under_both_poisons(void **state)
{
    uint8_t values[] = {0xa5, 0xa5, 0x5a}, wanted[] = {0xa5, 0x5a, 0x5a};
    struct kt_tensor output = vector(KT_U8, values, 3), expected = vector(KT_U8, wanted, 3);
    assert_ok(kt_poison_find(&output, false, &error));
    values[1] = kt_poison(KT_U8, true);
    assert_ok(kt_poison_find(&output, true, &error));
    struct kt_comparison comparison =
        kt_compare(&output, &expected, &(struct kt_tolerance){0, 0, 1});
    assert_true(!comparison.passed);
    assert_true(comparison.unwritten == 1);
    assert_true(comparison.first_bad == 1);
    free(output.unwritten);
}

static bool parse_npy(struct kt_tensor *tensor, const char *dict, const void *data, size_t size)
{
    uint8_t file[256] = "\x93NUMPY\x01";
    file[8] = (uint8_t)sprintf((char *)file + 10, "%s", dict);
    memcpy(file + 10 + file[8], data, size);
    kt_tensor_free(tensor);
    *tensor = (struct kt_tensor){.type = KT_BF16, .shape = {2, 6, {2, 3}}};
    return kt_npy_parse(tensor, file, 10 + file[8] + size, &error);
}

static void npy_files_read_in_any_order(void **state)
{
    static const uint8_t data[] = {0, 0, 0, 3, 0, 1, 0, 4, 0, 2, 0, 5};
    struct kt_tensor tensor = {0};
    assert_ok(
        parse_npy(&tensor, "{'descr': '>i2', 'fortran_order': True, 'shape': (2, 3), }", data, 12));
    for (size_t i = 0; i < 6; i++)
        assert_near(kt_tensor_at(&tensor, i), i, 0);
    assert_ok(parse_npy(&tensor, "{'descr': '|V2', 'fortran_order': False, 'shape': (2, 3), }",
                        data, 12));
    assert_int_equal(tensor.type, KT_BF16);
    assert_false(parse_npy(&tensor, "{'descr': '<i2', 'fortran_order': False, 'shape': (3, 2), }",
                           data, 12));
    assert_contains(error.message, "its shape is [3, 2], and the spec's is [2, 3]");
    assert_false(parse_npy(&tensor, "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }",
                           data, 12));
    assert_contains(error.message, "cut short: 12 of 24 bytes");
    assert_false(
        parse_npy(&tensor, "{'descr': '|O', 'fortran_order': False, 'shape': (2, 3), }", data, 12));
    assert_contains(error.message, "its elements are 'O'");
}

static void npy_files_are_written_and_converted(void **state)
{
    struct kt_tensor written = vector(KT_BF16, (uint16_t[]){0x3f80, 0xc020}, 2),
                     back = vector(KT_F16, NULL, 2);
    struct kt_mapping file;
    assert_ok(kt_npy_write(&written, scratch_path("x.npy"), &error));
    assert_ok(kt_file_map(&file, scratch_path("x.npy"), &error));
    assert_int_equal((file.size - 8) % 64, 0);
    assert_contains((const char *)file.bytes + 10,
                    "{'descr': '<f4', 'fortran_order': False, 'shape': (2, )}");
    kt_file_unmap(&file);
    assert_ok(kt_npy_read(&back, scratch_path("x.npy"), true, &error));
    assert_true(back.type == KT_F16);
    assert_true(kt_tensor_at(&back, 1) == -2.5);
    back.type = KT_I16;
    assert_false(kt_npy_read(&back, scratch_path("x.npy"), true, &error));
    assert_contains(error.message, "element [1] is -2.5, which is no i16");
    kt_tensor_free(&back);
}

static void samples_are_summarised(void **state)
{
    struct kt_timing timing;
    kt_timing_summarise(&timing, (double[]){4, 1, 11, 2}, 4, &kt_timing_defaults);
    assert_true(timing.min == 1);
    assert_true(timing.max == 11);
    assert_true(timing.median == 3);
    assert_true(timing.mean == 4.5);
    assert_near(timing.quantiles[0], 1.6, 1e-9);
    assert_near(timing.quantiles[1], 6.8, 1e-9);
    assert_near(timing.noise, sqrt(61.0 / 3) / 4.5, 1e-9);
    assert_memory_equal(timing.bins, ((uint32_t[]){1, 1, 0, 1, 0, 0, 0, 0, 0, 1}),
                        sizeof timing.bins);
    assert_int_equal(kt_timing_count(100, 0), 100000);
    assert_int_equal(kt_timing_count(100, 500), 1);
}

int main(void)
{
    return RUN_TESTS(
        TEST(expressions_follow_c), TEST(bad_expressions_are_explained),
        TEST(numbers_round_to_the_nearest_element), TEST(supplies_have_their_distributions),
        TEST(mismatches_are_counted_against_the_ratio), TEST(every_element_loads_alike_in_bulk),
        TEST(a_fault_is_found_at_any_place), TEST(large_integers_compare_exactly),
        TEST(an_integer_is_unwritten_only_under_both_poisons), TEST(npy_files_read_in_any_order),
        TEST(npy_files_are_written_and_converted), TEST(samples_are_summarised));
}
