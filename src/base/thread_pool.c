#include "base/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>

#include "base/clock.h"
#include "base/host_settings.h"
#include "base/shortage.h"
#include "base/system.h"

struct worker {
    thread_pool *pool;
    pthread_t thread;
};

/* Where threads wait for a change to the pool. The lock guards only going to sleep. */
typedef struct waiting_room {
    pthread_cond_t changed;
    atomic_size_t sleepers;
} waiting_room;

struct thread_pool {
    pthread_mutex_t lock;
    waiting_room for_job, for_end;
    size_t size;
    size_t started; /* Threads start on first use, so that small jobs start at once. */
    int64_t patience, shared_time;

    unsigned long job_count;
    atomic_ulong open_job; /* The number of the job that workers may join, or 0. */
    atomic_size_t busy;
    atomic_bool stopping;
    atomic_bool had_shortage; /* On a worker, in the current job. */

    bool is_running;
    thread_task *task;
    void *context;
    size_t count;
    atomic_size_t next;

    struct worker workers[];
};

typedef bool pool_test(thread_pool *pool, unsigned long last_job);

/* A model's next operator mostly comes sooner than a sleeping thread would wake. */
static void wait_until(thread_pool *pool, waiting_room *room, pool_test *holds,
                       unsigned long last_job)
{
    for (int64_t start = clock_nanoseconds(); clock_nanoseconds() - start < pool->patience;) {
        if (holds(pool, last_job))
            return;
        sched_yield();
    }
    pthread_mutex_lock(&pool->lock);
    room->sleepers++;
    while (!holds(pool, last_job))
        pthread_cond_wait(&room->changed, &pool->lock);
    room->sleepers--;
    pthread_mutex_unlock(&pool->lock);
}

static void wake(thread_pool *pool, waiting_room *room)
{
    if (room->sleepers == 0)
        return;
    pthread_mutex_lock(&pool->lock);
    pthread_cond_broadcast(&room->changed);
    pthread_mutex_unlock(&pool->lock);
}

static bool has_news(thread_pool *pool, unsigned long last_job)
{
    unsigned long job = pool->open_job;
    return pool->stopping || (job != 0 && job != last_job);
}

static bool is_idle(thread_pool *pool, unsigned long last_job)
{
    (void)last_job;
    return pool->busy == 0;
}

static void drain(thread_pool *pool, size_t worker)
{
    for (size_t i; (i = atomic_fetch_add(&pool->next, 1)) < pool->count;)
        pool->task(pool->context, i, worker);
}

static void *work(void *argument)
{
    SUSPEND_HOST_SETTINGS();
    struct worker *self = argument;
    thread_pool *pool = self->pool;
    for (unsigned long last_job = 0; !pool->stopping;) {
        wait_until(pool, &pool->for_job, has_news, last_job);
        /* Once it counts as busy, a job that is still open stays as it is. */
        pool->busy++;
        unsigned long job = pool->open_job;
        if (job != 0) {
            last_job = job;
            drain(pool, (size_t)(self - pool->workers) + 1);
        }
        if (shortage_take())
            pool->had_shortage = true;
        if (--pool->busy == 0)
            wake(pool, &pool->for_end);
    }
    return NULL;
}

nnprobe_status thread_pool_create(size_t threads, thread_pool **out, nnprobe_error *err)
{
    enum { PATIENCE_NANOSECONDS = 200 * 1000 };
    size_t processors = threads == 1 ? 1 : system_processor_count(),
           size = threads ? threads : processors;
    thread_pool *pool = calloc(1, sizeof *pool + size * sizeof pool->workers[0]);
    TRY_ALLOC(pool, err);
    pool->size = size;
    pool->patience = size <= processors ? PATIENCE_NANOSECONDS : 0;
    pthread_mutex_init(&pool->lock, NULL);
    pthread_cond_init(&pool->for_job.changed, NULL);
    pthread_cond_init(&pool->for_end.changed, NULL);
    *out = pool;
    return NNPROBE_OK;
}

void thread_pool_destroy(thread_pool *pool)
{
    if (!pool)
        return;
    pool->stopping = true;
    wake(pool, &pool->for_job);
    for (size_t i = 0; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_cond_destroy(&pool->for_job.changed);
    pthread_cond_destroy(&pool->for_end.changed);
    pthread_mutex_destroy(&pool->lock);
    free(pool);
}

size_t thread_pool_size(const thread_pool *pool)
{
    return pool ? pool->size : 1;
}

/* A thread that cannot start is no error: the others do its share. */
static void start_workers(thread_pool *pool, size_t tasks)
{
    /* The usual 8 MB a thread would count against a limit on memory. */
    enum { STACK_SIZE = 2 << 20 };
    size_t wanted = (pool->size < tasks ? pool->size : tasks) - 1;
    pthread_attr_t attributes;
    if (pool->started >= wanted || pthread_attr_init(&attributes) != 0)
        return;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    for (; pool->started < wanted; pool->started++) {
        struct worker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        if (pthread_create(&worker->thread, &attributes, work, worker) != 0)
            break;
    }
    pthread_attr_destroy(&attributes);
}

void thread_pool_run(thread_pool *pool, size_t count, thread_task *task, void *context)
{
    if (!pool || pool->size == 1 || count <= 1 || pool->is_running) {
        for (size_t i = 0; i < count; i++)
            task(context, i, 0);
        return;
    }
    start_workers(pool, count);
    int64_t start = clock_nanoseconds();
    pool->is_running = true;
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->next = 0;
    pool->open_job = ++pool->job_count;
    wake(pool, &pool->for_job);

    drain(pool, 0);

    /* Wait only for threads that took part: a sleeping one can take long to wake. */
    pool->open_job = 0;
    wait_until(pool, &pool->for_end, is_idle, 0);
    pool->is_running = false;
    if (atomic_exchange(&pool->had_shortage, false))
        shortage_note();
    pool->shared_time += clock_nanoseconds() - start;
}

double thread_pool_shared_seconds(const thread_pool *pool)
{
    return pool ? (double)pool->shared_time / 1e9 : 0;
}
