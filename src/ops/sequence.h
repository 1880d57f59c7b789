/* Lists of tensors of one type. A list travels as a scalar of DTYPE_OPAQUE, whose storage holds
 * copies of its items. Positions are one integer; negative ones count from the end. */
#ifndef OPS_SEQUENCE_H
#define OPS_SEQUENCE_H

#include "ops/op.h"

/* (items...). No parameters, like the next four. */
extern const core_op op_sequence_make;
/* (list, item, optional position, else the end). */
extern const core_op op_sequence_insert;
/* (list, optional position, else the last). */
extern const core_op op_sequence_erase;
/* (list, position). Only a run can tell the result's type and shape. */
extern const core_op op_sequence_item;
/* (list), giving an int64. */
extern const core_op op_sequence_length;

/* (list), giving the items joined along an axis, which may be negative. */
typedef struct join_params {
    int64_t axis;
    bool is_new_axis;
} join_params;
extern const core_op op_sequence_join;

#endif
