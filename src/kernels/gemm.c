#include "kernels/gemm.h"

#include <blis.h>
#include <string.h>

#include "base/numbers.h"

static void *element(const gemm_problem *p, const matrix *m, size_t row, size_t column)
{
    return (char *)m->data +
           (row * m->row_stride + column * m->column_stride) * dtype_size(p->dtype);
}

static void gemm_integers(const gemm_problem *p)
{
    for (size_t i = 0; i < p->rows; i++) {
        for (size_t j = 0; j < p->columns; j++) {
            const uint64_t *a = element(p, &p->a, i, 0), *b = element(p, &p->b, 0, j);
            uint64_t *c = element(p, &p->c, i, j), sum = p->accumulates ? *c : 0;
            for (size_t k = 0; k < p->depth; k++)
                sum += a[k * p->a.column_stride] * b[k * p->b.row_stride];
            *c = sum;
        }
    }
}

static void clear(const gemm_problem *p)
{
    for (size_t i = 0; i < p->rows; i++)
        for (size_t j = 0; j < p->columns; j++)
            memset(element(p, &p->c, i, j), 0, dtype_size(p->dtype));
}

#define BLIS_MATRIX(m) (m).data, (inc_t)(m).row_stride, (inc_t)(m).column_stride
#define BLIS_GEMM(function, real)                                                     \
    function(BLIS_NO_TRANSPOSE, BLIS_NO_TRANSPOSE, (dim_t)p->rows, (dim_t)p->columns, \
             (dim_t)p->depth, &(real){1}, BLIS_MATRIX(p->a), BLIS_MATRIX(p->b),       \
             &(real){p->accumulates}, BLIS_MATRIX(p->c))

/* out[count] (+)= m[count, depth] * vector[depth]. */
#define BLIS_GEMV(function, real)                                                             \
    function(BLIS_NO_TRANSPOSE, BLIS_NO_CONJUGATE, (dim_t)count, (dim_t)p->depth, &(real){1}, \
             BLIS_MATRIX(m), vector, 1, &(real){p->accumulates}, out, (inc_t)out_stride)

static void multiply_vector(const gemm_problem *p, matrix m, size_t count, void *vector, void *out,
                            size_t out_stride)
{
    if (p->dtype == DTYPE_FLOAT32)
        BLIS_GEMV(bli_sgemv, float);
    else
        BLIS_GEMV(bli_dgemv, double);
}

/* Where both operands run along the depth, BLIS 0.9 takes three rows or columns at a time, and for
 * a single one left over it reads a second, which may lie past the end of the memory. So that one
 * is multiplied here, and taken out of the problem. */
static void peel_leftovers(gemm_problem *p)
{
    if (p->a.column_stride != 1 || p->b.row_stride != 1)
        return;
    if (p->rows % 3 == 1) {
        p->rows--;
        multiply_vector(p, (matrix){p->b.data, p->b.column_stride, 1}, p->columns,
                        element(p, &p->a, p->rows, 0), element(p, &p->c, p->rows, 0),
                        p->c.column_stride);
    }
    if (p->columns % 3 == 1 && p->rows > 0) {
        p->columns--;
        multiply_vector(p, p->a, p->rows, element(p, &p->b, 0, p->columns),
                        element(p, &p->c, 0, p->columns), p->c.row_stride);
    }
}

static void gemm_floats(gemm_problem problem)
{
    const gemm_problem *p = &problem;
    peel_leftovers(&problem);
    if (p->rows == 0 || p->columns == 0)
        return;
    if (p->dtype == DTYPE_FLOAT32)
        BLIS_GEMM(bli_sgemm, float);
    else
        BLIS_GEMM(bli_dgemm, double);
}

void gemm(const gemm_problem *p)
{
    if (p->rows == 0 || p->columns == 0 || p->depth == 0) {
        if (!p->accumulates)
            clear(p);
    } else if (dtype_is_float(p->dtype)) {
        gemm_floats(*p);
    } else {
        gemm_integers(p);
    }
}

/* Each tile repacks its operands, so tiles are large. Both are multiples of BLIS's register
 * blocks. */
enum { TILE_HEIGHT = 768, TILE_WIDTH = 384 };

static size_t tiles_across(const gemm_problem *p)
{
    return round_up(p->columns, TILE_WIDTH) / TILE_WIDTH;
}

size_t gemm_tile_count(const gemm_problem *p)
{
    return round_up(p->rows, TILE_HEIGHT) / TILE_HEIGHT * tiles_across(p);
}

void gemm_tile(const gemm_problem *p, size_t index)
{
    size_t row = index / tiles_across(p) * TILE_HEIGHT;
    size_t column = index % tiles_across(p) * TILE_WIDTH;
    gemm_problem tile = *p;
    tile.rows = min_size(TILE_HEIGHT, p->rows - row);
    tile.columns = min_size(TILE_WIDTH, p->columns - column);
    tile.a.data = element(p, &p->a, row, 0);
    tile.b.data = element(p, &p->b, 0, column);
    tile.c.data = element(p, &p->c, row, column);
    gemm(&tile);
}
