#include "base/demangle.h"
#include "tests/support/support.h"

static const char *written(void (*write)(FILE *, const char *), const char *text)
{
    char bytes[256] = "";
    FILE *out = fmemopen(bytes, sizeof bytes, "w");
    write(out, text);
    fclose(out);
    return text_of("%s", bytes);
}

static void terminals_get_no_control_characters(void **state)
{
    assert_string_equal(written(kt_text_write, "a\033[2J\xc2\x9b\xe2\x80\xa8\xff\xc0\xaf\xe2\x82"),
                        "a\uFFFD[2J\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD\uFFFD");
    assert_string_equal(written(kt_text_write, "größe 等待 😀"), "größe 等待 😀");
}

static void json_cannot_leave_its_string_or_script(void **state)
{
    assert_string_equal(written(kt_text_write_json, "\"\\\n</script>\xed\xa0\x80"),
                        "\"\\\"\\\\\\u000a\\u003c/script>\uFFFD\uFFFD\uFFFD\"");
}

static void csv_holds_no_formula(void **state)
{
    assert_string_equal(written(kt_table_write_csv_text, "=1+1"), "\"'=1+1\"");
    assert_string_equal(written(kt_table_write_csv_text, "a,\"b\""), "\"a,\"\"b\"\"\"");
    assert_string_equal(written(kt_table_write_csv_text, "plain"), "plain");
}

static void numbers_are_short(void **state)
{
    assert_string_equal(kt_text_count(1002003).text, "1,002,003");
    assert_string_equal(kt_text_duration(999.4).text, "999 ns");
    assert_string_equal(kt_text_duration(999.6).text, "1.00 us");
    assert_string_equal(kt_text_duration(12345678).text, "12.3 ms");
    assert_string_equal(kt_text_bytes(3 << 19).text, "1.5 MiB");
}

static void kernels_get_short_names(void **state)
{
    static const char *const names[][2] = {
        {"_Z4gemmILi128EfEvPT0_", "gemm<128, float>"},
        {"_ZN12_GLOBAL__N_11kEPFviE", "k"},
        {"f", "f"},
        {"_Zbad", "_Zbad"},
        {"__nv_static_22__33f0ddb1_4_t_cu_chain__Z2stPf", "st"},
    };
    for (size_t i = 0; i < KT_COUNT(names); i++) {
        char *name = kt_demangle_short(names[i][0]);
        assert_string_equal(name, names[i][1]);
        free(name);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(terminals_get_no_control_characters),
                     TEST(json_cannot_leave_its_string_or_script), TEST(csv_holds_no_formula),
                     TEST(numbers_are_short), TEST(kernels_get_short_names));
}
