/* Exact integer convolution with channels last. Image and weights are int16 with their zero points
 * subtracted, so padding is 0 and the sums need no correction. Where the processor sums products of
 * bytes, weights that fit one stay bytes, and so may the image, whose zero point is then padding.
 */
#ifndef KERNELS_CONV_INTEGER_H
#define KERNELS_CONV_INTEGER_H

#include "base/thread_pool.h"
#include "kernels/sliding.h"
#include "kernels/sum_finish.h"

typedef struct filter_layout {
    size_t groups;
    size_t inputs, outputs; /* Channels per group. */
    size_t taps;
    size_t adjacent_taps; /* How many taps in a row lie end to end in the image. */
    bool uses_bytes;      /* Not for depthwise filters. */
} filter_layout;

static inline bool filters_are_depthwise(const filter_layout *f)
{
    return f->inputs == 1 && f->outputs == 1;
}

/* All packed filters take as much room as this many int16. What no filter fills must be zeroed. */
size_t packed_filter_size(const filter_layout *f);
/* Adds one output channel's filter, given as [tap, input]. */
void pack_filter(const filter_layout *f, size_t channel, const int16_t *filter, int16_t *packed);

typedef struct integer_conv {
    const sliding *sliding;
    filter_layout filters;
    /* Padded, with three more elements readable past its end. For depthwise filters and for
     * Winograd's method it is not padded, and TILE_COLUMNS more are. */
    const void *image;
    bool uses_winograd; /* Not with filters of bytes. */
    /* Only with filters of bytes: the image is as `byte_strip` takes it, with this zero point. */
    bool has_byte_image;
    int32_t zero;
    const int16_t *packed;
    bool is_wide;             /* Whether `bias` and the sums are int64 rather than int32. */
    const void *bias;         /* One per output channel, filled up to a multiple of TILE_COLUMNS. */
    const sum_finish *finish; /* As in a layer_result. */
    bool gives_channels_first; /* Not for depthwise filters. */
    void *out;
} integer_conv;

/* For a result that is not empty. */
nnprobe_status conv_integer(const integer_conv *c, thread_pool *pool, nnprobe_error *err);

#endif
