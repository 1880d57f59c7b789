/* Operators that look along axes. */
#ifndef OPS_REDUCE_H
#define OPS_REDUCE_H

#include "kernels/functions.h"
#include "ops/op.h"

/* (x). */
typedef struct reduce_params {
    reduction reduction;
    bool reduced[MAX_RANK];
    bool keeps_axes;
} reduce_params;
extern const core_op op_reduce;

/* (x), giving the int64 position of the extreme. NaN counts as the extreme. */
typedef struct arg_extreme_params {
    int axis;
    bool smallest, last_of_equals, keeps_axis;
} arg_extreme_params;
extern const core_op op_arg_extreme;

/* (float x). */
typedef struct softmax_params {
    int axis;
    bool logarithm;
} softmax_params;
extern const core_op op_softmax;

#endif
