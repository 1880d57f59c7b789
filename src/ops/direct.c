#include "ops/direct.h"

#include "ops/elementwise.h"
#include "ops/movement.h"
#include "ops/quantize.h"

static nnprobe_status apply(const core_op *op, const void *params, const tensor *inputs,
                            size_t count, tensor *out, nnprobe_error *err)
{
    tensor result;
    op_call call = {params, inputs, count, &result, 1};
    TRY(op_apply(op, &call, err));
    *out = result;
    return NNPROBE_OK;
}

nnprobe_status tensor_cast(const tensor *in, dtype type, tensor *out, nnprobe_error *err)
{
    if (in->dtype != type)
        return apply(&op_cast, &type, in, 1, out, err);
    *out = tensor_share(in);
    return NNPROBE_OK;
}

nnprobe_status tensor_transpose(const tensor *in, const permutation *order, tensor *out,
                                nnprobe_error *err)
{
    return apply(&op_transpose, order, in, 1, out, err);
}

static nnprobe_status apply_quantization(const core_op *op, const tensor *in, const quantization *q,
                                         dtype result, tensor *out, nnprobe_error *err)
{
    shape each = {1, {(dim)q->count}};
    tensor inputs[] = {
        *in, {DTYPE_FLOAT32, each, (void *)q->scales}, {DTYPE_INT64, each, (void *)q->zero_points}};
    quantize_params params = {result, q->axis, q->block_size, ROUND_TIES_EVEN};
    return apply(op, &params, inputs, 3, out, err);
}

nnprobe_status tensor_to_real(const tensor *in, const quantization *q, tensor *out,
                              nnprobe_error *err)
{
    if (!q)
        return tensor_cast(in, DTYPE_FLOAT32, out, err);
    return apply_quantization(&op_dequantize, in, q, DTYPE_FLOAT32, out, err);
}

nnprobe_status real_tensor_of(const tensor *in, const quantization *q, real_tensor *out,
                              nnprobe_error *err)
{
    if (real_array_of(in, q, &out->values)) {
        out->tensor = tensor_share(in);
        return NNPROBE_OK;
    }
    TRY(tensor_to_real(in, q, &out->tensor, err));
    out->values = float_array(out->tensor.data);
    return NNPROBE_OK;
}

nnprobe_status real_tensor_expand(real_tensor *r, nnprobe_error *err)
{
    if (!r->tensor.data || r->tensor.dtype == DTYPE_FLOAT32)
        return NNPROBE_OK;
    tensor floats;
    quantization q = {r->tensor.dtype, 1, &r->values.scale, &(int64_t){r->values.zero}};
    TRY(tensor_to_real(&r->tensor, &q, &floats, err));
    tensor_replace(&r->tensor, floats);
    r->values = float_array(floats.data);
    return NNPROBE_OK;
}

nnprobe_status tensor_from_real(const tensor *in, dtype type, const quantization *q, tensor *out,
                                nnprobe_error *err)
{
    if (!q)
        return tensor_cast(in, type, out, err);
    return apply_quantization(&op_quantize, in, q, q->storage, out, err);
}
