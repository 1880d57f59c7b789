/* What convolution and pooling share. */
#ifndef DIALECTS_ATEN_WINDOWS_H
#define DIALECTS_ATEN_WINDOWS_H

#include "dialects/planner.h"

/* The operators that TICO adds on the way to Circle keep the channels last. */
channel_order aten_channels(const planner *p);
/* `x` with a batch axis, which PyTorch lets the caller leave out. */
const slot *aten_batched(planner *p, const slot *x, int spatial_rank);
/* Undoes that for a result. */
const slot *aten_unbatched(planner *p, const slot *y);
/* Reads the stride, dilation and padding into a window that holds their defaults. */
void aten_read_window(planner *p, window *w);

#endif
