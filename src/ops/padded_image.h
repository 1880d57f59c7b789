/* An input made ready for the kernels that slide a window. */
#ifndef OPS_PADDED_IMAGE_H
#define OPS_PADDED_IMAGE_H

#include "graph/tensor.h"
#include "kernels/planes.h"
#include "ops/window.h"

typedef struct padded_image {
    sliding sliding;
    tensor elements, tap_offsets;
    padded_planes planes;
} padded_image;

/* It has no `tap_offsets`. */
sliding sliding_over(const shape *x, const window *w, channel_order order, const shape *result);
/* Pads `x` with the element `fill`, as far as the windows of a `result` that is not empty reach.
 * If there is nothing to add, the image shares x's storage; a copy has three spare elements at the
 * end. Release it even after a failure. */
nnprobe_status padded_image_make(const tensor *x, const window *w, channel_order order,
                                 const shape *result, const void *fill, padded_image *out,
                                 nnprobe_error *err);
/* Likewise for floats with channels first, to be padded through `planes`. That points into *out and
 * `x`. */
nnprobe_status padded_planes_make(const tensor *x, const window *w, const shape *result, float fill,
                                  size_t threads, padded_image *out, nnprobe_error *err);
/* For kernels that mind the borders themselves. */
padded_image image_without_padding(const tensor *x, const window *w, const shape *result);
void padded_image_release(padded_image *image);

#endif
