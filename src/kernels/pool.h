#ifndef KERNELS_POOL_H
#define KERNELS_POOL_H

#include "base/thread_pool.h"
#include "kernels/planes.h"

/* The cells along one axis of the padded image that an average counts. */
typedef struct counted_cells {
    size_t first, end;
} counted_cells;

typedef struct pooling {
    const sliding *sliding;
    dtype dtype; /* float32 or float64. */
    bool averages, rounds;
    counted_cells counted[SLIDING_AXES];
    const void *image; /* Padded with 0 for an average, else with minus infinity. */
    void *out;
} pooling;

void pool_windows(const pooling *p, thread_pool *pool);
void pool_largest_in_planes(const padded_planes *planes, float *out, thread_pool *pool);

#endif
