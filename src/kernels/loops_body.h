/* The loops that are written once and compiled once per instruction set. The including file first
 * defines LOOPS_NAME and the functions that it writes by hand: exp_floats, tanh_floats, erf_floats,
 * half_to_float, float_to_half, transpose_bytes, transpose_words, quantize_to_bytes and rescale. */
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/lane_math.h"
#include "kernels/loops.h"

#define EACH(statement)                    \
    do {                                   \
        for (size_t i = 0; i < count; i++) \
            (statement);                   \
    } while (0)

/* It keeps NaN. */
static inline float larger(float a, float b)
{
    float result = b > a ? b : a;
    return isnan(b) ? b : result;
}

#include "kernels/loops_convert.h"
#include "kernels/loops_elementwise.h"
#include "kernels/loops_window.h"

const loops LOOPS_NAME = {
    .widen = widen,
    .narrow = narrow,
    .int_to_float = int_to_float,
    .float_to_int = float_to_int,
    .half_to_float = half_to_float,
    .float_to_half = float_to_half,
    .center_bytes = center_bytes,
    .shift_bytes = shift_bytes,
    .transpose_bytes = transpose_bytes,
    .transpose_words = transpose_words,
    .copy_rows = copy_rows,
    .quantize = quantize,
    .dequantize = dequantize,
    .rescale = rescale,
    .quantize_to_bytes = quantize_to_bytes,
    .dequantize_run = dequantize_run,
    .unary = unary,
    .binary = binary,
    .binary_int32 = binary_int32,
    .clamp = clamp,
    .nudge = nudge,
    .softmax = softmax,
    .extreme = extreme,
    .total = total,
    .add_to_totals = add_to_totals,
    .window_maximum = window_maximum,
};
