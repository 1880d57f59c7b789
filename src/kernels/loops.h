/* The innermost loops, in one table per instruction set. Most are plain C from loops_body.h that
 * the compiler vectorises. All but those that use exp, tanh or erf give the same bits in every
 * table. */
#ifndef KERNELS_LOOPS_H
#define KERNELS_LOOPS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "graph/dtype.h"
#include "kernels/functions.h"

enum { TILE_ROWS = 6, TILE_COLUMNS = 16 };

/* TILE_ROWS dot products with each of TILE_COLUMNS filters. A row is read in runs, which start at
 * the same offsets in every row. Weights are laid out as [run][pair][column][2]. */
typedef struct integer_tile {
    const int16_t *rows[TILE_ROWS];
    const size_t *run_offsets;
    size_t runs, pairs;
    const int16_t *weights;
} integer_tile;

/* One row of window positions over an image whose cells each have `channels` elements. Position x
 * covers the elements from x * step + tap_offsets[t]. */
typedef struct window_row {
    size_t width, step, channels;
    const size_t *tap_offsets;
    size_t taps;
} window_row;

/* Operands of a binary loop: a step of 0 repeats one element. At most one step is 0. */
typedef struct operand_row {
    const void *a, *b;
    size_t a_step, b_step, count;
} operand_row;

/* out[c * out_stride + r] = in[r * in_stride + c]. */
typedef void transpose_loop(const void *in, size_t in_stride, void *out, size_t out_stride,
                            size_t rows, size_t columns);

typedef struct loops {
    /* `type` is an integer type of 8 or 16 bits. */
    void (*widen)(dtype type, const void *in, int32_t *out, size_t count);
    void (*narrow)(const int32_t *in, dtype type, void *out, size_t count);
    void (*int_to_float)(const int32_t *in, float *out, size_t count);
    void (*float_to_int)(const float *in, float low, float high, int32_t *out, size_t count);
    void (*half_to_float)(const uint16_t *in, float *out, size_t count);
    void (*float_to_half)(const float *in, uint16_t *out, size_t count);
    void (*center_bytes)(const uint8_t *in, bool is_signed, int zero, int16_t *out, size_t count);
    transpose_loop *transpose_bytes, *transpose_words;

    /* These three work in place, with one parameter per element. */
    void (*quantize)(float *x, const float *scales, const float *zeros, bool ties_away,
                     size_t count);
    void (*dequantize)(float *x, const float *scales, const float *zeros, size_t count);
    void (*rescale)(int32_t *x, const int32_t *mantissas, const int32_t *exponents, size_t count);
    void (*shift_and_clamp)(int32_t *x, int32_t offset, int32_t low, int32_t high, size_t count);

    /* These three compute only the commonest functions, and return false for the others. */
    bool (*unary)(const unary_params *f, const float *in, float *out, size_t count);
    bool (*binary)(binary_function f, const operand_row *row, float *out);
    bool (*binary_int32)(binary_function f, const operand_row *row, int32_t *out);
    void (*clamp)(const float *in, float low, float high, float *out, size_t count);
    void (*softmax)(const float *in, bool logarithm, float *out, size_t count);

    void (*window_maximum)(const window_row *row, const float *in, float *out);
    /* These two add to `out`. Weights are [tap][channel]. */
    void (*window_dot)(const window_row *row, const float *in, const float *weights, float *out);
    void (*window_dot_int16)(const window_row *row, const int16_t *in, const int16_t *weights,
                             int32_t *out);
    /* out[i] = in[i * step]. */
    void (*copy_stepped)(const float *in, size_t step, float *out, size_t count);
    /* Sums wrap. Rows from `rows` on are valid to read, but their results are not needed. */
    void (*integer_tile)(const integer_tile *tile, size_t rows,
                         int32_t out[TILE_ROWS][TILE_COLUMNS]);
} loops;

extern const loops loops_portable, loops_avx2;

/* The fastest table that may run. Ask once per tensor, not per row. */
const loops *loops_for_cpu(void);

#endif
