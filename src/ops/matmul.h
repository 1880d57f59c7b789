#ifndef OPS_MATMUL_H
#define OPS_MATMUL_H

#include "ops/op.h"

/* (a, b) of one type, float or integer, and of rank 2 or more. Leading axes are broadcast. The
 * flags swap an operand's last two axes. For 8-bit layers, op_integer_conv is far faster. */
typedef struct matmul_params {
    bool transpose_a, transpose_b;
} matmul_params;
extern const core_op op_matmul;

#endif
