#include "base/pool.h"
#include "tests/support/support.h"

#include <stdatomic.h>
#include <sys/resource.h>

enum {
    JOBS = 3000,
    THREADS = 7
};

struct record {
    size_t squares[JOBS];
    size_t failing_work, failing_delivery; /* the first job that does */
    atomic_size_t delivered;
    atomic_bool ran_too_far;
};

static bool square(void *self, size_t thread, size_t job, struct kt_error *failure)
{
    struct record *record = self;
    if (job - record->delivered >= (size_t)KT_POOL_BACKLOG * THREADS)
        record->ran_too_far = true;
    if (job >= record->failing_work)
        return kt_fail(failure, "work %zu", job);
    record->squares[job] = job * job;
    return true;
}

static bool take(void *self, size_t job, struct kt_error *failure)
{
    struct record *record = self;
    if (job != record->delivered || record->squares[job] != job * job)
        return kt_fail(failure, "job %zu came early", job);
    if (job == record->failing_delivery)
        return kt_fail(failure, "delivery %zu", job);
    record->delivered++;
    return true;
}

/* Returns the error, or "". */
static const char *run_jobs(size_t threads, size_t failing_work, size_t failing_delivery)
{
    struct record record = {.failing_work = failing_work, .failing_delivery = failing_delivery};
    struct kt_pool_plan plan = {JOBS, threads, square, take, &record};
    bool ran = kt_pool_run(&plan, &error);
    assert_int_equal(record.delivered, KT_MIN(failing_work, failing_delivery));
    assert_false(record.ran_too_far);
    return ran ? "" : error.message;
}

static void jobs_are_delivered_in_order_with_a_bounded_backlog(void **state)
{
    assert_string_equal(run_jobs(1, JOBS, JOBS), "");
    assert_string_equal(run_jobs(THREADS, JOBS, JOBS), "");
}

static void the_first_failure_is_the_one_reported(void **state)
{
    for (size_t threads = 1; threads <= THREADS; threads++) {
        assert_string_equal(run_jobs(threads, 0, JOBS), "work 0");
        assert_string_equal(run_jobs(threads, 100, JOBS), "work 100");
        assert_string_equal(run_jobs(threads, 100, 99), "delivery 99");
        assert_string_equal(run_jobs(threads, JOBS, JOBS - 1), "delivery 2999");
    }
}

static void threads_fit_the_jobs_and_the_memory(void **state)
{
    assert_int_equal(kt_pool_threads(0, 1), 1);
    assert_int_equal(kt_pool_threads(1, 1), 1);
    assert_int_equal(kt_pool_threads(100, UINT64_C(1) << 40), 1);
    struct rlimit before;
    assert_int_equal(getrlimit(RLIMIT_DATA, &before), 0);
    assert_int_equal(setrlimit(RLIMIT_DATA, &(struct rlimit){100 << 20, before.rlim_max}), 0);
    size_t threads = kt_pool_threads(100, 30 << 20);
    assert_int_equal(setrlimit(RLIMIT_DATA, &before), 0);
    assert_int_equal(threads, 1);
}

int main(void)
{
    return RUN_TESTS(TEST(jobs_are_delivered_in_order_with_a_bounded_backlog),
                     TEST(the_first_failure_is_the_one_reported),
                     TEST(threads_fit_the_jobs_and_the_memory));
}
