/* What it costs to store an array with less precision. It takes one pass over the values, in which
 * a second array is held against them too. */
#ifndef KERNELS_STORING_H
#define KERNELS_STORING_H

#include "kernels/error_sums.h"

typedef struct storing {
    const float *expected;
    size_t count;
    real_array stored;
    bool quantizes;  /* Then the bytes of `stored` are written on the way, with ties to even. */
    bool has_bounds; /* Clipping is what lies beyond them. */
    float low, high;
    real_array other; /* Its `data` may be NULL. */
} storing;

typedef struct storing_sums {
    error_sums stored, other;
    clipping clipped;
} storing_sums;

/* `pool` may be NULL. */
storing_sums store_and_measure(const storing *given, thread_pool *pool);

#endif
