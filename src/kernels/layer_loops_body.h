/* Compiled once per instruction set. The including file first defines LAYER_LOOPS and the functions
 * that it writes by hand: add_pair_products, interleave_taps, order_channels and sums_to_bytes. */
#include <string.h>

#include "base/numbers.h"
#include "kernels/bounded_lanes.h"

#include "kernels/layer_loops_depthwise.h"
#ifdef __wasm_simd128__
#include "kernels/layer_loops_strip_wasm.h"
#else
#include "kernels/layer_loops_strip.h"
#endif
#include "kernels/layer_loops_thin.h"
#include "kernels/layer_loops_winograd.h"

static void sums_to_floats(const sum_rows *block, const float *scales, const float *offsets)
{
    const sum_rows b = *block;
    for (size_t r = 0; r < b.rows; r++) {
        const int32_t *sums = b.sums + r * b.stride;
        float *out = (float *)b.out + r * b.out_stride;
        size_t c = 0;
        for (; c + LANES <= b.columns; c += LANES)
            *(float_lanes *)(out + c) =
                __builtin_convertvector(*(const signed_lanes *)(sums + c), float_lanes) *
                    *(const float_lanes *)(scales + c) +
                *(const float_lanes *)(offsets + c);
        for (; c < b.columns; c++) {
            float real = (float)sums[c] * scales[c] + offsets[c];
            memcpy(out + c, &real, sizeof real);
        }
    }
}

const layer_loops LAYER_LOOPS = {
    .float_strip = float_strip,
    .integer_strip = integer_strip,
#ifdef ADD_BYTE_PRODUCTS
    .byte_strip = byte_strip,
    .needs_small_weights = true,
#endif
    .depthwise_floats = depthwise_floats,
    .depthwise_integers = depthwise_integers,
    .depthwise_plane = depthwise_plane,
    .sums_to_bytes = sums_to_bytes,
    .sums_to_floats = sums_to_floats,
    .winograd_floats = {transform_float_patch, transform_float_filters, restore_float_patches},
    .winograd_integers = {transform_integer_patch, transform_integer_filters,
                          restore_integer_patches},
    .dot = dot,
    .add_weighted_rows = add_weighted_rows,
};
