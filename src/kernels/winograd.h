/* Convolution by Winograd's F(2x2, 3x3), which takes 16 products where the definition takes 36.
 * Making four times each result keeps every step whole, so integer results are exact. A
 * float result depends on its own window alone, and is as accurate as a plain sum; larger patches
 * would have neither property. */
#ifndef KERNELS_WINOGRAD_H
#define KERNELS_WINOGRAD_H

#include "base/thread_pool.h"
#include "kernels/sliding.h"
#include "kernels/sum_finish.h"

typedef struct winograd_layer {
    const sliding *sliding; /* With channels last, whatever the image has. */
    bool is_float;          /* Or else int16, without zero points. */
    bool takes_channels_first;
    const void *image;  /* Not padded. */
    const void *panels; /* As conv_float and conv_integer take them. */
    const void *bias;
    float_bounds bounds;
    layer_result result;
} winograd_layer;

/* For a layer of one group: whether the method applies and is worth using. */
bool winograd_suits(const sliding *s, size_t outputs);
/* `largest_product` bounds an input times a weight, neither of which is beyond 1,000. */
bool winograd_is_exact(size_t inputs, int64_t largest_product);
/* The method subtracts values from each other, which makes NaN of infinities. So float results only
 * count if `is_finite` comes back true. */
nnprobe_status winograd_convolve(const winograd_layer *layer, thread_pool *pool, bool *is_finite,
                                 nnprobe_error *err);

#endif
