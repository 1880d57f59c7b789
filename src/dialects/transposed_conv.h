#ifndef DIALECTS_TRANSPOSED_CONV_H
#define DIALECTS_TRANSPOSED_CONV_H

#include "dialects/planner.h"
#include "ops/conv.h"

/* A transposed convolution, as a pointwise convolution whose results op_fold spreads out.
 * `conv` is as for op_conv, or for op_integer_conv if x is an integer tensor; its `pad_before`
 * crops the result, and may be negative. `sizes` are those of the result's spatial axes. `bias` and
 * `zero_point` may be NULL. */
const slot *plan_transposed_conv(planner *p, const conv_params *conv, const dim *sizes,
                                 const slot *x, const slot *weights, const slot *bias,
                                 const slot *zero_point);

#endif
