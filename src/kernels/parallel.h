#ifndef KERNELS_PARALLEL_H
#define KERNELS_PARALLEL_H

#include "base/thread_pool.h"

/* About as many elements are worth handing to another thread. */
enum { WORK_PER_RANGE = 1 << 15 };

typedef void range_task(const void *context, size_t first, size_t end);

/* Covers [0, count) with ranges of that much work. `work` is roughly the number of elements that
 * one index stands for. */
void parallel_ranges(thread_pool *pool, size_t count, size_t work, range_task *task,
                     const void *context);

/* For sums, which depend on where they are cut: a few parts that ignore the number of threads. */
enum { MOST_PARTS = 16 };

typedef void part_task(void *context, size_t part, size_t first, size_t end);

/* How many parts `count` elements make. */
size_t parallel_part_count(size_t count);
/* Each part starts at a multiple of `unit`, and may be empty. */
void parallel_parts(thread_pool *pool, size_t count, size_t unit, part_task *task, void *context);

#endif
