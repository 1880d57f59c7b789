/* Convolution by Winograd's F(2x2, 3x3), which takes 16 products where the definition takes 36.
 * Making four times each result keeps every step whole, so integer results are exact. A
 * float result depends on its own window alone, which larger patches would not ensure. */
#ifndef KERNELS_WINOGRAD_H
#define KERNELS_WINOGRAD_H

#include "base/thread_pool.h"
#include "kernels/sliding.h"
#include "kernels/sum_finish.h"
#include "kernels/winograd_choice.h"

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

/* The method subtracts values from each other, which makes NaN of infinities. So float results only
 * count if `is_finite` comes back true. */
nnprobe_status winograd_convolve(const winograd_layer *layer, thread_pool *pool, bool *is_finite,
                                 nnprobe_error *err);

#endif
