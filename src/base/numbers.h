/* Small arithmetic helpers. */
#ifndef BASE_NUMBERS_H
#define BASE_NUMBERS_H

#include <stddef.h>
#include <stdint.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static inline size_t min_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t max_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline int64_t min_int(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t max_int(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* Faster than fmax, which is a call. Like it, it passes over a NaN in `b`. */
static inline double max_real(double a, double b)
{
    return b > a ? b : a;
}

static inline int64_t clamp_int(int64_t x, int64_t low, int64_t high)
{
    return min_int(max_int(x, low), high);
}

/* For a >= 0 and b > 0. */
static inline int64_t divide_up(int64_t a, int64_t b)
{
    return a / b + (a % b != 0);
}

static inline size_t round_up(size_t size, size_t multiple)
{
    return (size + multiple - 1) / multiple * multiple;
}

/* How many parts of up to `most` hold `total`; at least one. */
static inline size_t parts_of(size_t total, size_t most)
{
    return max_size(round_up(total, most) / most, 1);
}

static inline double square(double x)
{
    return x * x;
}

#endif
