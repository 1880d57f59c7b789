/* Operators of integer models. */
#ifndef OPS_QUANTIZE_H
#define OPS_QUANTIZE_H

#include "kernels/fixed_point.h"
#include "ops/op.h"

/* Both take (x, float scales, optional integer zero points, as many as scales). The scales apply as
 * in a `quantization`: one for all, one per index along `axis`, or one per block. */
typedef struct quantize_params {
    dtype result;
    int axis;
    int64_t block_size;
    rounding rounding; /* Of op_quantize. */
} quantize_params;
/* round(x / scale) + zero point, divided in float32 and saturated. NaN gives the zero point. */
extern const core_op op_quantize;
/* (x - zero point) * scale. */
extern const core_op op_dequantize;

/* (integer x), giving round((x - input_zero_point) * factor) + output_zero_point, clamped. */
typedef struct requantize_params {
    dtype result;
    rescaling rescaling;
    const double *factors;
    size_t count; /* 1, or one per index along `axis`. */
    int axis;
    int64_t input_zero_point, output_zero_point;
    int64_t low, high; /* Within the result's type. */
    /* The factors in fixed point, where a format prescribes the mantissas; otherwise NULL. */
    const fixed_multiplier *multipliers;
} requantize_params;
extern const core_op op_requantize;

static inline fixed_multiplier fixed_multiplier_at(const requantize_params *p, size_t index)
{
    return p->multipliers ? p->multipliers[index] : fixed_multiplier_of(p->factors[index]);
}

/* (uint8 x), giving each byte's fields, the lowest first, along a new last axis. The parameter is
 * an int, the bits of a field: 2, 4 or 8. */
extern const core_op op_split_bytes;

/* (x of 8 or 16 bits, table), giving table[x - the least value of x's type]. No parameters. */
extern const core_op op_lookup;

#endif
