/* Integers with the operands that give them their meaning. */
#ifndef DIALECTS_ONNX_QUANTIZATION_H
#define DIALECTS_ONNX_QUANTIZATION_H

#include "dialects/onnx/onnx.h"

typedef struct quantized {
    const slot *integers, *scale, *zero_point; /* The zero point may be NULL. */
    int axis;
    int64_t block_size;
} quantized;

static inline bool slot_is_one_number(const slot *s)
{
    return shape_product(&s->shape, 0, s->shape.rank) == 1;
}

/* The node's inputs from `first` on: integers, their scale and their zero point. */
quantized onnx_quantized_input(planner *p, size_t first);
/* To uint8, with the range of the data itself. */
quantized onnx_quantize_dynamically(planner *p, const slot *x);
/* For the analyses. NULL in a real run, and unless the parameters are constant. */
const quantization *onnx_describe(planner *p, const quantized *q, dtype storage);

/* `q->integers` is not read. */
const slot *onnx_quantize(planner *p, const slot *x, const quantized *q, dtype type);
const slot *onnx_dequantize(planner *p, const quantized *q);

/* If a layer's input is 8-bit data, per tensor, that a DequantizeLinear has just made real, gives
 * the integers back. */
bool onnx_recover_data(planner *p, size_t input, quantized *out);
/* If a layer's input is constant integers of up to 8 bits behind a DequantizeLinear, per tensor or
 * per index along `channel_axis`, gives them. */
bool onnx_recover_weights(planner *p, size_t input, int channel_axis, quantized *out);

#endif
