#ifndef OPS_POOL_H
#define OPS_POOL_H

#include "ops/op.h"
#include "ops/window.h"

typedef enum pool_kind {
    POOL_MAXIMUM,
    POOL_AVERAGE,       /* Over the cells inside the input. */
    POOL_AVERAGE_PADDED /* Padding counts as zeros; the overhang of `ceil_mode` does not count. */
} pool_kind;

/* (x), float or integer. Integer averages round ties away from zero. */
typedef struct pool_params {
    pool_kind kind;
    channel_order channels;
    window window;
    bool ceil_mode;
} pool_params;
extern const core_op op_pool;

#endif
