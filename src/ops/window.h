/* The geometry that convolution and pooling share. */
#ifndef OPS_WINDOW_H
#define OPS_WINDOW_H

#include "graph/shape.h"

typedef enum channel_order { CHANNELS_UNKNOWN, CHANNELS_FIRST, CHANNELS_LAST } channel_order;

enum { MAX_SPATIAL_RANK = 3 };

/* A convolution's or pooling's window, with the padding worked out. */
typedef struct window {
    int rank; /* Spatial axes; 0 when there is no window. */
    int64_t size[MAX_SPATIAL_RANK], stride[MAX_SPATIAL_RANK], dilation[MAX_SPATIAL_RANK];
    int64_t pad_before[MAX_SPATIAL_RANK], pad_after[MAX_SPATIAL_RANK];
} window;

static inline int channel_axis(channel_order order, int rank)
{
    return order == CHANNELS_FIRST ? 1 : rank - 1;
}

static inline int first_spatial_axis(channel_order order)
{
    return order == CHANNELS_FIRST ? 2 : 1;
}

/* The cells from the first tap to the last, for a window that passed window_check. */
static inline int64_t window_extent(const window *w, int axis)
{
    return (w->size[axis] - 1) * w->dilation[axis] + 1;
}

/* Refuses sizes, strides and dilations below 1, negative padding, and any of them that is huge. */
nnprobe_status window_check(const window *w, nnprobe_error *err);
/* Pads one axis so that it gives `length` / stride results, rounded up. An odd cell goes at the
 * end, or else at the start. If the length is not known, the padding suits a stride multiple. */
nnprobe_status window_pad_same(window *w, int axis, dim length, bool odd_at_end,
                               nnprobe_error *err);
/* The input's shape with each spatial axis replaced by the number of window positions. With
 * `ceil_mode`, a last window that overhangs counts too, unless it starts in the padding. */
nnprobe_status window_output_shape(const window *w, channel_order order, bool ceil_mode,
                                   const shape *in, shape *out, nnprobe_error *err);

#endif
