#ifndef OPS_FOLD_H
#define OPS_FOLD_H

#include "ops/op.h"
#include "ops/window.h"

/* (x). The adjoint of sliding a window: each cell of x holds one window's values, as channels of
 * [channel, window...], and the windows are added up where they overlap. Cell i's window starts at
 * i * stride - pad_before, which may be negative; what falls outside the result is dropped. */
typedef struct fold_params {
    channel_order channels;
    window window;               /* `pad_after` is not used. */
    dim sizes[MAX_SPATIAL_RANK]; /* Of the result's spatial axes. */
} fold_params;
extern const core_op op_fold;

#endif
