#include "kernels/parallel.h"

#include "base/numbers.h"

enum { WORK_PER_RANGE = 1 << 17 };

typedef struct range_job {
    range_task *task;
    const void *context;
    size_t count, length;
} range_job;

static void run_range(void *context, size_t index, size_t worker)
{
    (void)worker;
    const range_job *job = context;
    size_t first = index * job->length;
    job->task(job->context, first, min_size(first + job->length, job->count));
}

void parallel_ranges(thread_pool *pool, size_t count, size_t work, range_task *task,
                     const void *context)
{
    range_job job = {task, context, count, max_size(WORK_PER_RANGE / max_size(work, 1), 1)};
    thread_pool_run(pool, round_up(count, job.length) / job.length, run_range, &job);
}
