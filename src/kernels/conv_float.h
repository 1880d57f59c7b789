#ifndef KERNELS_CONV_FLOAT_H
#define KERNELS_CONV_FLOAT_H

#include "base/thread_pool.h"
#include "kernels/sliding.h"

/* Weights are [output, input, tap] with channels first, and [output, tap, input] with channels
 * last; but [tap, channel] for a depthwise convolution with channels last. */
typedef struct float_conv {
    const sliding *sliding;
    bool channels_first;
    size_t batch, groups;
    size_t inputs, outputs; /* Channels per group. */
    const float *image, *weights;
    const float *bias; /* May be NULL. */
    float *out;
} float_conv;

/* For a result that is not empty. */
nnprobe_status conv_float(const float_conv *c, thread_pool *pool, nnprobe_error *err);

#endif
