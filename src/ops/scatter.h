/* Addressing single elements or rows. Indices are turned into positions first, so that one gather
 * and one scatter serve every way of writing them. Negative indices count from the end. */
#ifndef OPS_SCATTER_H
#define OPS_SCATTER_H

#include "kernels/functions.h"
#include "ops/op.h"

typedef struct positions_params {
    shape shape; /* Of what is indexed. */
    int axis;
} positions_params;

/* (int64 indices of the same rank), giving flat positions. Each index replaces its own coordinate
 * along `axis`. */
extern const core_op op_element_positions;

/* (int64 indices), whose last axis holds k coordinates. The first `axis` axes are common to the
 * indices and the data. It gives positions among the data's first axis + k axes, flattened. */
extern const core_op op_tuple_positions;

/* (x [rows, width], int64 positions [count], updates [count, width]), applied in order. */
typedef struct scatter_params {
    bool combines;            /* Otherwise an update replaces the row. */
    binary_function function; /* Add, multiply, minimum or maximum. */
} scatter_params;
extern const core_op op_scatter;

#endif
