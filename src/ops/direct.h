/* Core operators applied to tensors at hand, for code outside plans. Where nothing has to change,
 * the result shares the input's storage. */
#ifndef OPS_DIRECT_H
#define OPS_DIRECT_H

#include "kernels/real_array.h"

nnprobe_status tensor_cast(const tensor *in, dtype type, tensor *out, nnprobe_error *err);
nnprobe_status tensor_transpose(const tensor *in, const permutation *order, tensor *out,
                                nnprobe_error *err);
/* The real values as float32: integers dequantized by `q`, or anything cast if `q` is NULL. */
nnprobe_status tensor_to_real(const tensor *in, const quantization *q, tensor *out,
                              nnprobe_error *err);

/* Real values, left as bytes where kernels can read those. */
typedef struct real_tensor {
    tensor tensor; /* It owns them. */
    real_array values;
} real_tensor;

nnprobe_status real_tensor_of(const tensor *in, const quantization *q, real_tensor *out,
                              nnprobe_error *err);
/* Makes its tensor float32. */
nnprobe_status real_tensor_expand(real_tensor *r, nnprobe_error *err);

/* From float32: quantized by `q` (ties to even) into q->storage, or cast to `type` if it is NULL.
 */
nnprobe_status tensor_from_real(const tensor *in, dtype type, const quantization *q, tensor *out,
                                nnprobe_error *err);

#endif
