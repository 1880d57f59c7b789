#ifndef KERNELS_PARALLEL_H
#define KERNELS_PARALLEL_H

#include "base/thread_pool.h"

typedef void range_task(const void *context, size_t first, size_t end);

/* Covers [0, count) with ranges long enough to be worth waking a thread for. `work` is roughly the
 * number of elements that one index stands for. */
void parallel_ranges(thread_pool *pool, size_t count, size_t work, range_task *task,
                     const void *context);

#endif
