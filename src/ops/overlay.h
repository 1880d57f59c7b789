#ifndef OPS_OVERLAY_H
#define OPS_OVERLAY_H

#include "ops/op.h"

/* (x, written), two views of one storage. Gives x as it is after the other has been written. */
typedef struct overlay_params {
    storage_view x, written;
} overlay_params;
extern const core_op op_overlay;

#endif
