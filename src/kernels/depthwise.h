/* Depthwise convolution with channels last. The image is not padded: each tap is reached through a
 * pointer, and those outside point at zeros. */
#ifndef KERNELS_DEPTHWISE_H
#define KERNELS_DEPTHWISE_H

#include "base/thread_pool.h"
#include "kernels/sliding.h"
#include "kernels/sum_finish.h"

/* Integer loops work on whole panels of channels and pairs of taps. So their bias and weights are
 * filled up, and TILE_COLUMNS elements past the image's end must be readable. */
typedef struct depthwise_conv {
    depthwise_loop *loop;
    bool is_integer;
    const sliding *sliding;
    const void *image, *weights, *bias;
    size_t sum_size;
    float_bounds bounds;
    const sum_finish *finish; /* May be NULL. */
    void *out;
} depthwise_conv;

/* For a result that is not empty. */
nnprobe_status conv_depthwise(const depthwise_conv *c, thread_pool *pool, nnprobe_error *err);

#endif
