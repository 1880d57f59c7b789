#ifndef BASE_THREAD_POOL_H
#define BASE_THREAD_POOL_H

#include <stddef.h>

#include "base/error.h"

typedef struct thread_pool thread_pool;

/* `worker` is below thread_pool_size, and no two tasks that run at once share it. */
typedef void thread_task(void *context, size_t index, size_t worker);

/* `threads` counts the caller; 0 means one per processor that this process may use. */
nnprobe_status thread_pool_create(size_t threads, thread_pool **out, nnprobe_error *err);
void thread_pool_destroy(thread_pool *pool);

/* A null pool is valid below: it has one thread, the caller. */
size_t thread_pool_size(const thread_pool *pool);
/* Calls `task` for each index below `count`, and returns when all have. A call from within a task
 * runs on that thread alone, as worker 0. Callers cut work into pieces that ignore the pool's size,
 * so that results do too. */
void thread_pool_run(thread_pool *pool, size_t count, thread_task *task, void *context);
/* How long those calls have taken that had tasks for several threads. */
double thread_pool_shared_seconds(const thread_pool *pool);

#endif
