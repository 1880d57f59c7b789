/* A window sliding over images that are already padded, so that no loop tests for borders.
 * Missing spatial axes are leading ones of size 1. */
#ifndef KERNELS_SLIDING_H
#define KERNELS_SLIDING_H

#include "kernels/loops.h"

typedef struct sliding_axis {
    size_t input, before, padded, output;
    size_t size, stride, dilation;
} sliding_axis;

enum { DEPTH, HEIGHT, WIDTH, SLIDING_AXES };

/* With channels first, each channel is an image of its own with one element per cell. */
typedef struct sliding {
    size_t images, channels;
    sliding_axis axes[SLIDING_AXES];
    size_t cells, positions, taps; /* Of one padded image, one result and one window. */
    size_t *tap_offsets;           /* In elements, from the window's first cell. */
} sliding;

/* Where the window at `position` starts, in elements. Positions run on from image to image. */
static inline size_t sliding_offset(const sliding *s, size_t position)
{
    size_t cell = 0, stride = 1;
    for (int i = WIDTH; i >= DEPTH; i--) {
        const sliding_axis *axis = &s->axes[i];
        cell += position % axis->output * axis->stride * stride;
        position /= axis->output;
        stride *= axis->padded;
    }
    return (position * s->cells + cell) * s->channels;
}

static inline window_row sliding_row(const sliding *s)
{
    const sliding_axis *x = &s->axes[WIDTH];
    return (window_row){x->output, x->stride * s->channels, s->channels, s->tap_offsets, s->taps};
}

/* Rows of results, over all images. */
static inline size_t sliding_row_count(const sliding *s)
{
    return s->images * s->axes[DEPTH].output * s->axes[HEIGHT].output;
}

/* Where the first window of a row of results starts in its image, in elements. */
static inline size_t sliding_row_offset(const sliding *s, size_t z, size_t y)
{
    const sliding_axis *h = &s->axes[HEIGHT];
    return (z * s->axes[DEPTH].stride * h->padded + y * h->stride) * s->axes[WIDTH].padded *
           s->channels;
}

#endif
