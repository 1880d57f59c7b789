/* The sums from which every measure of agreement between two arrays follows. */
#ifndef KERNELS_ERROR_SUMS_H
#define KERNELS_ERROR_SUMS_H

#include <math.h>

#include "base/thread_pool.h"
#include "kernels/real_array.h"

/* NaN, an infinity, or a value that stands in for one, as in an attention mask. */
static inline bool is_extreme(double x)
{
    return !(fabs(x) < 1e30F);
}

/* Attention masks say "never" with -inf, the lowest float, or about -10000 added to a score. */
static inline bool is_masked(double x)
{
    return x <= -9e3;
}

/* A zeroed one is empty. Places where both sides are extreme in the same way are left out; where
 * only one side is, they count as `mismatches`. */
typedef struct error_sums {
    uint64_t count, mismatches;
    double signal, actual, error; /* Sums of squares: expected, actual, and their difference. */
    double peak_error;
    double low, high; /* Of the expected values. */
} error_sums;

void error_sums_add(error_sums *sums, const float *expected, const float *actual, size_t count);
void error_sums_add_reals(error_sums *sums, const float *expected, const real_array *actual,
                          size_t count);
/* For a large array. `pool` may be NULL. */
error_sums error_sums_of(const float *expected, const float *actual, size_t count,
                         thread_pool *pool);
void error_sums_merge(error_sums *sums, const error_sums *more);

/* Values beyond two bounds: how many, and the sum of the squares of their distances. */
typedef struct clipping {
    uint64_t count;
    double error;
} clipping;

void clipping_add(clipping *sums, const float *values, size_t count, float low, float high);

/* Short enough to stay in the first cache, and that sums in float keep six digits. */
enum { ERROR_PIECE = 4096 };

typedef struct piece_errors {
    error_sums sums;
    float actual_low, actual_high;
} piece_errors;

/* For 1 to ERROR_PIECE values; it also writes actual - expected. False if any is so large or small
 * that only the sums hold. */
bool measure_piece(const float *expected, const real_array *actual, size_t count,
                   float *differences, piece_errors *out);

/* The first values as floats: where they lie, or else dequantized into `room`. */
const float *real_array_floats(const real_array *r, size_t count, float *room);
/* Returns how many values were outside the bounds. NaN stays NaN. `in` may be `out`. */
size_t clamp_and_count(const float *in, size_t count, float low, float high, float *out);

#endif
