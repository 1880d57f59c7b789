/* A matrix of floats or of blocks, read where it lies in its file, so that it is never in memory as
 * a whole. */
#ifndef OPS_STORED_ROWS_H
#define OPS_STORED_ROWS_H

#include "ops/op.h"

typedef struct stored_matrix {
    const model *model;
    const uint8_t *data;
    dtype type;
    const block_format *blocks; /* Or NULL. */
    size_t rows, columns, row_size;
} stored_matrix;

/* False for a value that is no such matrix. */
bool stored_matrix_of(const model *m, const value *v, stored_matrix *out);
/* `first` and `count` must be whole blocks. */
void stored_matrix_read(const stored_matrix *w, size_t row, size_t first, size_t count, float *out);
/* So many rows are worth reading before stored_matrix_evict. */
size_t stored_matrix_slab(const stored_matrix *w);
/* Gives the pages of these rows back, if the model is large. */
void stored_matrix_evict(const stored_matrix *w, size_t first, size_t count);

/* The parameters of these three are a stored_matrix, and their second input is omitted.
 * (x as [rows, columns], -, optional bias), in float32, giving x times the transposed matrix. */
extern const core_op op_stored_product;
/* Likewise, giving x times the matrix, which has no blocks. */
extern const core_op op_stored_product_by_input;
/* (indices, -), giving those rows in float32. */
extern const core_op op_stored_lookup;

#endif
