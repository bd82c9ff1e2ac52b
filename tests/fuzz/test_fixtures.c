/* Replays the fuzzers' seeds, and every input that has ever broken a parser. */
#include "base/file.h"
#include "tests/fuzz/targets.h"
#include "tests/support/support.h"

static void replay(const struct fuzz_target *target, const char *path)
{
    struct kt_mapping file;
    assert_ok(kt_file_map(&file, path, &error));
    /* Unlike a mapping, this ends where AddressSanitizer can see it. */
    uint8_t *bytes = malloc(file.size);
    assert_non_null(bytes);
    print_message("%s\n", path);
    target->run(memcpy(bytes, file.bytes, file.size), file.size);
    free(bytes);
    kt_file_unmap(&file);
}

static void no_kept_input_breaks_its_parser(void **state)
{
    for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
        kt_strings paths = {0};
        assert_ok(
            kt_file_list(&paths, text_of("tests/fuzz/fixtures/%s", target->name), "", &error));
        assert_true(paths.count > 0);
        kt_array_each (path, &paths)
            replay(target, *path);
        kt_strings_free(&paths);
    }
}

int main(void)
{
    return RUN_TESTS(TEST(no_kept_input_breaks_its_parser));
}
