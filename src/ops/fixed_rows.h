/* LiteRT's integer operators along the last axis. Their results have prescribed scales. */
#ifndef OPS_FIXED_ROWS_H
#define OPS_FIXED_ROWS_H

#include "ops/op.h"

/* (x of 8 or 16 bits). From bytes, [0, 1) spreads over the whole range of the result's type; from
 * int16, over its upper half. */
typedef struct fixed_softmax_params {
    dtype result;
    double input_scale; /* Times beta. */
} fixed_softmax_params;
extern const core_op op_fixed_softmax;

/* (8-bit x), over the root of its sum of squares. [-1, 1) spreads over the type's whole range. The
 * parameters are x's zero point, an int32_t. */
extern const core_op op_fixed_l2_normalize;

#endif
