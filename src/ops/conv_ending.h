/* The steps that a convolution takes over from the operators after it, so that its sums never
 * leave the cache. */
#ifndef OPS_CONV_ENDING_H
#define OPS_CONV_ENDING_H

#include "kernels/sum_finish.h"
#include "ops/conv.h"

typedef struct conv_ending {
    float_bounds bounds; /* Of op_conv. */
    dtype result;        /* Of op_integer_conv, like the rest. */
    sum_finish finish;
    bool has_offsets;
} conv_ending;

/* A clamp. */
const void *conv_absorb(const op_call *call, const core_op *next, const op_call *next_call,
                        arena *a);
/* A requantization to bytes; or a dequantization, and then the addition of a bias. */
const void *integer_conv_absorb(const op_call *call, const core_op *next, const op_call *next_call,
                                arena *a);

#endif
