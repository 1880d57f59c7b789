/* The inner loops of error_sums.c. Each keeps a fixed number of partial sums, so that the portable
 * and the vectorised build add in the same order and give the same result. */
#ifndef KERNELS_ERROR_LOOPS_H
#define KERNELS_ERROR_LOOPS_H

#include "kernels/error_sums.h"

enum { ERROR_LANES = 8 };

typedef struct error_loops {
    /* `count` is a multiple of ERROR_LANES. The sums are not finite if any value is extreme. */
    error_sums (*sum_block)(const float *expected, const float *actual, size_t count);
    size_t (*clamp)(const float *in, size_t count, float low, float high, float *out);
    void (*channel_energy)(const float *a, const float *b, channel_split split, double *energies);
} error_loops;

extern const error_loops error_loops_portable, error_loops_avx2;

#endif
