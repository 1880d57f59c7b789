/* Operators on single elements. All keep NaN, and integers wrap on overflow. Here and in the
 * other families, float16 and bfloat16 are computed in float32 and rounded once per operator. */
#ifndef OPS_ELEMENTWISE_H
#define OPS_ELEMENTWISE_H

#include "kernels/functions.h"
#include "ops/op.h"

/* (x). The parameters are the result's `dtype`. Floats become integers by truncation, saturating,
 * with NaN as 0; integers wrap. Floats of 8 bits and fewer saturate. */
extern const core_op op_cast;

/* (x). The parameters are a `unary_params`. */
extern const core_op op_unary;

/* (a, b) of one type, broadcast. The parameters are a `binary_function`. */
extern const core_op op_binary;

/* (x). Infinite bounds do nothing. If low > high, every result is `high`. */
typedef struct clamp_params {
    double low, high;
} clamp_params;
extern const core_op op_clamp;

#endif
