/* Convolution over 0 to 3 spatial axes. With none, the input is [rows, channels] and the operator
 * is a fully connected layer. The result has the input's channel order. */
#ifndef OPS_CONV_H
#define OPS_CONV_H

#include "ops/op.h"
#include "ops/window.h"

typedef struct conv_params {
    channel_order channels;
    window window; /* Its size must be that of the weights. */
    int64_t groups;
    /* Turns the stored weights into [output channel, window..., input channel of the group]. */
    permutation weight_order;
    /* For op_integer_conv: none, one for all, or one per output channel. */
    const int64_t *weight_zero_points;
    size_t weight_zero_point_count;
    const struct conv_ending *ending; /* Only `absorb` sets it. */
} conv_params;

/* With no more rows, a fully connected layer reads float32 weights where they lie. */
enum { THIN_LAYER_ROWS = 2 };

/* (x, weights, optional bias), all of one float type. The weights may be unaligned. */
extern const core_op op_conv;

/* (x, weights, optional integer bias, optional zero point of x: one integer), giving the exact
 * bias + sum((x - zero point) * (weight - its zero point)). Padding adds nothing to the sum. Inputs
 * of up to 8 bits give int32, which wraps; if either is int16 the result is int64. */
extern const core_op op_integer_conv;

#endif
