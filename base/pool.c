#include "base/pool.h"

#include "base/array.h"

#include <pthread.h>
#include <sched.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    STACK_SIZE = 1 << 20,   /* the default of 8 MiB would count against `ulimit -d` */
    ARENA_SIZE = 128 << 20, /* the addresses that malloc may reserve for a thread */
    MEMORY_SHARE = 8        /* of the machine's */
};

#define MOST_MEMORY (UINT64_C(4) << 30)

struct pool {
    const struct kt_pool_plan *plan;
    pthread_mutex_t lock; /* guards all below */
    pthread_cond_t job_done, job_delivered;
    size_t begun, delivered;
    size_t end; /* no job from here on is wanted: the first that failed, or else their number */
    struct kt_error error; /* of that job */
    size_t backlog;
    bool *is_done; /* by job, modulo the backlog */
};

struct worker {
    struct pool *pool;
    size_t number;
    pthread_t thread;
};

/* The other half of a limit is left to the rest of the process. */
static uint64_t half_of_limit(int resource)
{
    struct rlimit limit;
    if (getrlimit(resource, &limit) != 0)
        return UINT64_MAX;
    return limit.rlim_cur / 2;
}

size_t kt_pool_threads(size_t jobs, uint64_t bytes_each)
{
    cpu_set_t cores;
    uint64_t threads = (uint64_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (sched_getaffinity(0, sizeof cores, &cores) == 0)
        threads = (uint64_t)CPU_COUNT(&cores);
    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t memory = KT_MIN(machine / MEMORY_SHARE, MOST_MEMORY);
    uint64_t data_limit = half_of_limit(RLIMIT_DATA);
    uint64_t address_limit = half_of_limit(RLIMIT_AS);
    uint64_t each = bytes_each + STACK_SIZE;
    threads = KT_MIN(threads, jobs);
    threads = KT_MIN(threads, memory / each);
    threads = KT_MIN(threads, data_limit / each);
    threads = KT_MIN(threads, address_limit / (each + ARENA_SIZE));
    return KT_MAX(threads, 1);
}

/* Waits for room in the backlog. Returns false when no job is left. */
static bool take_job(struct pool *pool, size_t *job)
{
    pthread_mutex_lock(&pool->lock);
    while (pool->begun < pool->end && pool->begun - pool->delivered == pool->backlog)
        pthread_cond_wait(&pool->job_delivered, &pool->lock);
    bool taken = pool->begun < pool->end;
    if (taken)
        *job = pool->begun++;
    pthread_mutex_unlock(&pool->lock);
    return taken;
}

/* Needs the lock. */
static void fail_job(struct pool *pool, size_t job, const struct kt_error *error)
{
    if (job >= pool->end)
        return;
    pool->end = job;
    pool->error = *error;
    pthread_cond_broadcast(&pool->job_delivered);
}

static void *work(void *self)
{
    const struct worker *worker = self;
    struct pool *pool = worker->pool;
    size_t job;
    while (take_job(pool, &job)) {
        struct kt_error error;
        bool done = pool->plan->work(pool->plan->self, worker->number, job, &error);
        pthread_mutex_lock(&pool->lock);
        if (done)
            pool->is_done[job % pool->backlog] = true;
        else
            fail_job(pool, job, &error);
        pthread_cond_signal(&pool->job_done);
        pthread_mutex_unlock(&pool->lock);
    }
    return NULL;
}

/* Returns false if the job is not wanted. */
static bool await_job(struct pool *pool, size_t job)
{
    pthread_mutex_lock(&pool->lock);
    while (job < pool->end && !pool->is_done[job % pool->backlog])
        pthread_cond_wait(&pool->job_done, &pool->lock);
    bool is_wanted = job < pool->end;
    pthread_mutex_unlock(&pool->lock);
    return is_wanted;
}

static bool deliver(const struct kt_pool_plan *plan, size_t job, struct kt_error *error)
{
    return !plan->deliver || plan->deliver(plan->self, job, error);
}

static void deliver_jobs(struct pool *pool)
{
    for (size_t job = 0; await_job(pool, job); job++) {
        struct kt_error error;
        bool delivered = deliver(pool->plan, job, &error);
        pthread_mutex_lock(&pool->lock);
        if (!delivered)
            fail_job(pool, job, &error);
        pool->is_done[job % pool->backlog] = false;
        pool->delivered++;
        pthread_cond_broadcast(&pool->job_delivered);
        pthread_mutex_unlock(&pool->lock);
    }
}

/* Returns how many were started. */
static size_t start_workers(struct pool *pool, struct worker *workers)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    size_t started = 0;
    for (; started < pool->plan->threads; started++) {
        struct worker *worker = &workers[started];
        *worker = (struct worker){.pool = pool, .number = started};
        if (pthread_create(&worker->thread, &attributes, work, worker) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
    return started;
}

static bool run_alone(const struct kt_pool_plan *plan, struct kt_error *error)
{
    for (size_t job = 0; job < plan->jobs; job++) {
        if (!plan->work(plan->self, 0, job, error))
            return false;
        if (!deliver(plan, job, error))
            return false;
    }
    return true;
}

bool kt_pool_run(const struct kt_pool_plan *plan, struct kt_error *error)
{
    struct pool pool = {
        .plan = plan,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .job_done = PTHREAD_COND_INITIALIZER,
        .job_delivered = PTHREAD_COND_INITIALIZER,
        .end = plan->jobs,
        .backlog = KT_POOL_BACKLOG * plan->threads,
    };
    pool.is_done = calloc(pool.backlog, sizeof *pool.is_done);
    struct worker *workers = calloc(plan->threads, sizeof *workers);
    size_t started = 0;
    if (plan->threads > 1 && pool.is_done && workers)
        started = start_workers(&pool, workers);
    if (started)
        deliver_jobs(&pool);
    for (size_t i = 0; i < started; i++)
        pthread_join(workers[i].thread, NULL);
    free(workers);
    free(pool.is_done);
    if (!started)
        return run_alone(plan, error);
    if (pool.end == plan->jobs)
        return true;
    *error = pool.error;
    return false;
}
