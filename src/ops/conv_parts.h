/* What the float and the integer convolution share. */
#ifndef OPS_CONV_PARTS_H
#define OPS_CONV_PARTS_H

#include "kernels/conv_integer.h"
#include "ops/conv.h"

enum { DATA, WEIGHTS, BIAS, ZERO_POINT };

/* [output channel, window..., input channel of the group] */
shape conv_filter_shape(const op_call *call);
filter_layout conv_layout(const op_call *call);
/* That an optional input has `wanted` elements. */
nnprobe_status conv_check_count(const op_call *call, size_t input, const char *what, dim wanted,
                                nnprobe_error *err);
nnprobe_status conv_infer_as(const op_call *call, dtype type, nnprobe_error *err);
dim conv_cost(const op_call *call);
/* With so few rows, packing would cost more than the product, and double the weights' memory. */
bool conv_uses_stored_weights(const op_call *call);
bool conv_packs_alike(const op_call *call, const op_call *other);
/* Filled up with zeros to a multiple of `multiple` channels. */
nnprobe_status conv_bias_or_zeros(const op_call *call, dtype type, size_t multiple, tensor *out,
                                  nnprobe_error *err);

#endif
