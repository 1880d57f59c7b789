/* A fully connected layer whose weights are fields of a few bits, with a scale for each block of
 * them. They never exist as floats all at once. */
#ifndef OPS_FIELD_PRODUCT_H
#define OPS_FIELD_PRODUCT_H

#include "ops/op.h"

/* The weights are [outputs, inputs]. A block takes whole bytes, and a row whole blocks. */
typedef struct field_product_params {
    int bits; /* As for op_split_bytes. */
    size_t outputs, inputs, block_size;
} field_product_params;

/* (x as [rows, inputs], uint8 fields, scales, zero points as uint8 or float32, optional bias),
 * giving x times the transposed weights, which are (field - zero point) * scale. */
extern const core_op op_field_product;

#endif
