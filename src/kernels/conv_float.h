#ifndef KERNELS_CONV_FLOAT_H
#define KERNELS_CONV_FLOAT_H

#include "base/thread_pool.h"
#include "kernels/layer_loops.h"
#include "kernels/planes.h"

/* Weights are the panels of a panel_product, whose steps go by [input, tap] with channels first and
 * by [tap, input] with channels last. A depthwise convolution's are [channel, tap] and
 * [tap, channel], and its image is not padded. */
typedef struct float_conv {
    const sliding *sliding;
    bool channels_first;
    size_t batch, groups;
    size_t inputs, outputs; /* Channels per group. */
    const float *image, *weights, *bias;
    const padded_planes *planes; /* Of a depthwise convolution with channels first. */
    float_bounds bounds;
    float *out;
} float_conv;

/* For a result that is not empty. */
nnprobe_status conv_float(const float_conv *c, thread_pool *pool, nnprobe_error *err);

/* A fully connected layer of so few rows that its weights are read as they are stored: as
 * [output, input] or the reverse, and perhaps unaligned. */
typedef struct thin_layer {
    size_t rows, inputs, outputs;
    bool outputs_first;
    const float *in, *bias;
    const void *weights;
    float *out;
} thin_layer;

void apply_thin_layer(const thin_layer *layer, thread_pool *pool);

#endif
