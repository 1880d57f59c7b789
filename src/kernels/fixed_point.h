/* Multiplying integers by real factors, in the ways that runtimes do. */
#ifndef KERNELS_FIXED_POINT_H
#define KERNELS_FIXED_POINT_H

#include <stdint.h>

typedef enum rounding { ROUND_TIES_EVEN, ROUND_TIES_AWAY } rounding;

typedef enum rescaling {
    /* By a fixed_multiplier, rounding the product and then the shift: LiteRT's reference. */
    RESCALE_DOUBLE_ROUNDING,
    /* By a fixed_multiplier, rounding once, ties upward. */
    RESCALE_SINGLE_ROUNDING,
    /* Likewise, with the multiplier cut to 16 bits: LiteRT's way for 64-bit sums. */
    RESCALE_SHORT_MULTIPLIER,
    /* In float64, ties away from zero. */
    RESCALE_FLOAT64,
    /* In float32, ties to even: the way of XNNPACK and onnxruntime. */
    RESCALE_FLOAT32
} rescaling;

/* The factor mantissa * 2^(exponent - 31). */
typedef struct fixed_multiplier {
    int32_t mantissa;
    int exponent;
} fixed_multiplier;

/* For a finite factor. The exponent is kept between -31 and 30. */
fixed_multiplier fixed_multiplier_of(double factor);

static inline int32_t wrapping_add(int32_t a, int32_t b)
{
    return (int32_t)((uint32_t)a + (uint32_t)b);
}

/* a * b / 2^31, ties upward. At least one factor must be above INT32_MIN. */
static inline int32_t fixed_high_product(int32_t a, int32_t b)
{
    return (int32_t)((uint64_t)((int64_t)a * b + (1 << 30)) >> 31);
}

/* x / 2^shift for a shift of 0 to 31, ties away from zero. */
static inline int32_t fixed_shift_right(int32_t x, int shift)
{
    int32_t mask = (int32_t)((1U << shift) - 1);
    return (x >> shift) + ((x & mask) > (mask >> 1) + (x < 0));
}

/* With RESCALE_DOUBLE_ROUNDING. */
static inline int32_t fixed_multiply(int32_t x, fixed_multiplier m)
{
    int left = m.exponent > 0 ? m.exponent : 0;
    int32_t product = fixed_high_product((int32_t)((uint32_t)x << left), m.mantissa);
    return fixed_shift_right(product, left - m.exponent);
}

/* `m` is fixed_multiplier_of(factor). Results beyond int32 are not meaningful, but they are safe.
 */
int64_t rescale_integer(int64_t x, rescaling how, double factor, fixed_multiplier m);

#endif
