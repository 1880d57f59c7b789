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

#endif
