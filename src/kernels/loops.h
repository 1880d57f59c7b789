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

/* Adding this away from zero and truncating rounds as roundf does. */
#define ALMOST_HALF 0x1.fffffep-2F

/* The zero point lies within the type. */
typedef struct byte_grid {
    float scale;
    int32_t zero;
    bool is_signed, ties_away;
} byte_grid;

typedef struct rescale_row {
    const int32_t *mantissas, *exponents; /* One fixed_multiplier per element. */
    int32_t input_zero, output_zero, low, high;
} rescale_row;

enum { NUDGED_AT_ONCE = 64 };

/* Moves each value by the root of factor * (variances[i] + relative * its square), if that is
 * finite: upward where bit i of `signs` is set. */
typedef struct nudging {
    const double *variances;
    double relative, factor;
    uint64_t signs;
} nudging;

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
    void (*shift_bytes)(const uint8_t *in, uint8_t shift, uint8_t *out, size_t count); /* Wraps. */
    transpose_loop *transpose_bytes, *transpose_words;
    /* For rows so short that calling memcpy would take longer. */
    void (*copy_rows)(const float *in, size_t in_stride, float *out, size_t out_stride, size_t rows,
                      size_t columns);

    /* These two work in place, with one parameter per element. */
    void (*quantize)(float *x, const float *scales, const float *zeros, bool ties_away,
                     size_t count);
    void (*dequantize)(float *x, const float *scales, const float *zeros, size_t count);
    /* The same in one pass, with one parameter for all. `type` is int8, uint8 or int32. */
    void (*quantize_to_bytes)(const float *in, const byte_grid *grid, uint8_t *out, size_t count);
    void (*dequantize_run)(dtype type, const void *in, float scale, float zero, float *out,
                           size_t count);
    /* With RESCALE_DOUBLE_ROUNDING. `in` may be `out`. */
    void (*rescale)(const int32_t *in, const rescale_row *row, int32_t *out, size_t count);

    /* These three compute only the commonest functions, and return false for the others. */
    bool (*unary)(const unary_params *f, const float *in, float *out, size_t count);
    bool (*binary)(binary_function f, const operand_row *row, float *out);
    bool (*binary_int32)(binary_function f, const operand_row *row, int32_t *out);
    void (*clamp)(const float *in, float low, float high, float *out, size_t count);
    void (*nudge)(const float *in, const nudging *by, float *out, size_t count);
    void (*softmax)(const float *in, bool logarithm, float *out, size_t count);
    float (*extreme)(const float *in, size_t count, bool is_least); /* It keeps NaN. */
    /* Sums in float64: of all, or of each with its own total. */
    double (*total)(const float *in, size_t count);
    void (*add_to_totals)(const float *in, double *totals, size_t count);

    void (*window_maximum)(const window_row *row, const float *in, float *out);
} loops;

extern const loops loops_portable, loops_avx2;

/* The fastest table that may run. */
const loops *loops_for_cpu(void);

#endif
