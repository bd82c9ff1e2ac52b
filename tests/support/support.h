/* What every test includes. Tests run from the top of the tree. */
#pragma once

#include "model/trace.h"

#include <setjmp.h>
#include <stdarg.h>
#include <string.h>

#include <cmocka.h>

/* The error that assert_ok shows; pass it to the call. */
extern struct kt_error error;

#define assert_ok(call)                                                                            \
    do {                                                                                           \
        if (!(call))                                                                               \
            fail_test("%s: %s", #call, error.message);                                             \
    } while (0)
#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
#define assert_near(value, expected, tolerance)                                                    \
    check_near((double)(value), (double)(expected), (double)(tolerance), __FILE__, __LINE__)
/* As cmocka's fail_msg, but known not to return. */
#define fail_test(...) (print_error(__VA_ARGS__), print_error("\n"), fail(), abort())
#define skip_because(reason) (print_message("skipped: %s\n", reason), skip())
#define RUN_TESTS(...)                                                                             \
    cmocka_run_group_tests_name(__FILE__, ((const struct CMUnitTest[]){__VA_ARGS__}), NULL, NULL)
#define TEST(name) cmocka_unit_test(name)

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);
void check_near(double value, double expected, double tolerance, const char *file, int line);

/* Strings that these return live until the program ends. */
const char *text_of(const char *format, ...) KT_PRINTF(1);
/* A path in a directory of this program's own, which is removed at its end. */
const char *scratch_path(const char *name);
const char *read_file(const char *path);
void write_file(const char *path, const void *bytes, size_t size);

struct outcome {
    int status;
    const char *out, *err;
};

/* Shell that caps the memory and CPU time of what follows. */
#ifdef __SANITIZE_ADDRESS__ /* which needs terabytes of address space */
#define CAPS "ulimit -t 20; export ASAN_OPTIONS=$ASAN_OPTIONS:max_allocation_size_mb=256"
#else
#define CAPS "ulimit -t 5; ulimit -v 262144"
#endif

/* Runs a line of shell, in which $KTRACE is the program, $BUILD its directory and $SCRATCH the
 * scratch directory. */
struct outcome run(const char *format, ...) KT_PRINTF(1);
/* The same, but fails the test unless the status is 0. */
struct outcome run_ok(const char *format, ...) KT_PRINTF(1);

/* The field under `column` in the first row of a TSV table whose `key_column` is `key`. */
const char *tsv_field(const char *table, const char *key_column, const char *key,
                      const char *column);
