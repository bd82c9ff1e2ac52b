/* ktrace.profile and ktrace.run, under the mock driver. */
#include "tests/support/mock.h"

static struct outcome run_script(const char *script)
{
    use_mock_driver();
    write_file(scratch_path("script.py"), script, strlen(script));
    return run("export PYTHONPATH=$PWD/capture/python PYTHONDONTWRITEBYTECODE=1; cd $SCRATCH; "
               "python3 script.py 'a b'");
}

static void profile_gives_a_capture(void **state)
{
    struct outcome outcome = run_script("import ktrace, os\n"
                                        "capture = ktrace.profile([os.environ['MOCK'], '1', '2'])\n"
                                        "row, = capture.stats()\n"
                                        "print(capture.directory, row['name'], row['count'])\n"
                                        "ktrace.profile([os.environ['MOCK'], 'fail'], 'other')\n");
    assert_string_equal(outcome.out, "out number 2\n");
    assert_contains(outcome.err, "CaptureError: ktrace capture ended with status 3");
}

static void run_calls_main_once_under_a_capture(void **state)
{
    struct outcome outcome = run_script("import ktrace, os, subprocess, sys\n"
                                        "def main():\n"
                                        "    print(ktrace.is_capturing(), sys.argv[1:])\n"
                                        "    subprocess.run([os.environ['MOCK'], '7'])\n"
                                        "    return 4\n"
                                        "sys.exit(ktrace.run(main))\n");
    assert_string_equal(outcome.out, "True ['a b']\n");
    assert_int_equal(outcome.status, 4);
    assert_contains(outcome.err, "recorded 1 launch");
}

int main(void)
{
    return RUN_TESTS(TEST(profile_gives_a_capture), TEST(run_calls_main_once_under_a_capture));
}
