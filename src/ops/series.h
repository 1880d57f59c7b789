/* Operators whose results run along an axis. */
#ifndef OPS_SERIES_H
#define OPS_SERIES_H

#include "ops/op.h"

/* (), giving the int64 vector 0, 1, 2, ... The parameters are its length, a `dim`. */
extern const core_op op_iota;

/* (x). Running sums or products. */
typedef struct cumulate_params {
    int axis;
    bool multiplies, excludes_own, reverses;
} cumulate_params;
extern const core_op op_cumulate;

#endif
