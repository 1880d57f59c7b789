/* An untouched run of one model on one sample. It advances only as far as it is asked to, and
 * keeps the wanted tensors until they are dropped. */
#ifndef ANALYSIS_COMPARE_MEASURE_TAPE_H
#define ANALYSIS_COMPARE_MEASURE_TAPE_H

#include <pthread.h>

#include "analysis/outline/flow.h"
#include "exec/run.h"

typedef struct tape {
    const flow *flow;
    run *run;
    const bool *wanted; /* By value. Borrowed. */
    tensor *held;
    const tensor *inputs; /* Borrowed until the next start. */
    bool has_replayed;
    pthread_mutex_t *lock; /* If it is set, several threads may call tape_get at once. */
} tape;

/* The caller frees the tape even on failure. */
nnprobe_status tape_create(const flow *f, const bool *wanted, thread_pool *pool, tape *out,
                           nnprobe_error *err);
void tape_free(tape *t);
void tape_start(tape *t, const tensor *inputs);
/* The tape keeps owning the tensor. If the run has passed it, the run starts over. */
nnprobe_status tape_get(tape *t, value_id id, const tensor **out, nnprobe_error *err);
void tape_drop(tape *t, value_id id);
/* Drops what no node from `position` on reads, unless the run has once had to start over. */
void tape_forget_before(tape *t, size_t position);

#endif
