#include "kernels/parallel.h"

#include "base/numbers.h"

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

size_t parallel_part_count(size_t count)
{
    return min_size(parts_of(count, WORK_PER_RANGE), MOST_PARTS);
}

typedef struct part_job {
    part_task *task;
    void *context;
    size_t count, length;
} part_job;

static void run_part(void *context, size_t index, size_t worker)
{
    (void)worker;
    const part_job *job = context;
    job->task(job->context, index, min_size(index * job->length, job->count),
              min_size((index + 1) * job->length, job->count));
}

void parallel_parts(thread_pool *pool, size_t count, size_t unit, part_task *task, void *context)
{
    size_t parts = parallel_part_count(count);
    part_job job = {task, context, count, round_up(parts_of(count, parts), unit)};
    thread_pool_run(pool, parts, run_part, &job);
}
