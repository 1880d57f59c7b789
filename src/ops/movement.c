/* Reshape, transpose, strided copy and concatenation. */
#include "ops/movement.h"

#include "kernels/copy.h"
#include "ops/support.h"

static nnprobe_status reshape_infer(const op_call *call, nnprobe_error *err)
{
    const shape *from = &call->inputs[0].shape, *to = call->params;
    TRY(shape_check(to, err));
    if (to->rank != RANK_UNKNOWN &&
        dims_differ(shape_product(from, 0, from->rank), shape_product(to, 0, to->rank)))
        return error_invalid(err, "the shape %s cannot be reshaped to %s", shape_format(from).text,
                             shape_format(to).text);
    return op_result(call, call->inputs[0].dtype, to);
}

static nnprobe_status share_with_shape(const op_call *call, const shape *s)
{
    call->outputs[0] = tensor_share(&call->inputs[0]);
    return op_result(call, call->inputs[0].dtype, s);
}

static nnprobe_status reshape_run(const op_call *call, nnprobe_error *err)
{
    if (!shape_is_known(call->params))
        return error_invalid(err, "the shape %s is not fully known",
                             shape_format(call->params).text);
    return share_with_shape(call, call->params);
}

const core_op op_reshape = {
    .name = "reshape",
    .inputs = {1, 1},
    .dtypes = DTYPES_ANY,
    .effect = OP_REARRANGES,
    .infer = reshape_infer,
    .run = reshape_run,
    .makes_outputs = true,
};

static nnprobe_status transpose_infer(const op_call *call, nnprobe_error *err)
{
    const tensor *x = &call->inputs[0];
    const permutation *order = call->params;
    if (order->rank != x->shape.rank || !permutation_is_valid(order))
        return error_invalid(err, "%s is not an order of the axes of the shape %s",
                             permutation_format(order).text, shape_format(&x->shape).text);
    shape result = shape_permute(&x->shape, order);
    return op_result(call, x->dtype, &result);
}

static nnprobe_status transpose_run(const op_call *call, nnprobe_error *err)
{
    const tensor *x = &call->inputs[0];
    shape result = shape_permute(&x->shape, call->params);
    if (permutation_keeps_order(call->params, &x->shape))
        return share_with_shape(call, &result);
    TRY(tensor_new(x->dtype, &result, &call->outputs[0], err));
    op_store_transposed(call, x, call->params);
    return NNPROBE_OK;
}

const core_op op_transpose = {
    .name = "transpose",
    .inputs = {1, 1},
    .dtypes = DTYPES_ANY,
    .effect = OP_REARRANGES,
    .infer = transpose_infer,
    .run = transpose_run,
    .makes_outputs = true,
};

static shape with_leading_axes(const shape *s, int rank)
{
    shape result = {.rank = rank};
    for (int i = 0, missing = rank - s->rank; i < rank; i++)
        result.dims[i] = i < missing ? 1 : s->dims[i - missing];
    return result;
}

static bool reads_in_range(const strided_copy_params *p, int axis, int64_t size)
{
    int64_t first = p->start[axis], last;
    if (__builtin_mul_overflow(p->shape.dims[axis] - 1, p->step[axis], &last) ||
        __builtin_add_overflow(last, first, &last))
        return false;
    return p->wraps ? size > 0 : first >= 0 && first < size && last >= 0 && last < size;
}

static nnprobe_status strided_copy_infer(const op_call *call, nnprobe_error *err)
{
    const strided_copy_params *p = call->params;
    const tensor *x = &call->inputs[0];
    TRY(shape_check(&p->shape, err));
    bool fits = x->shape.rank <= p->shape.rank;
    shape from = fits ? with_leading_axes(&x->shape, p->shape.rank) : x->shape;
    if (fits && shape_is_known(&from) && shape_is_known(&p->shape) && shape_count(&p->shape) > 0)
        for (int axis = 0; axis < from.rank; axis++)
            fits = fits && reads_in_range(p, axis, from.dims[axis]);
    if (!fits)
        return error_invalid(err, "a result of %s would reach outside the shape %s",
                             shape_format(&p->shape).text, shape_format(&x->shape).text);
    return op_result(call, x->dtype, &p->shape);
}

static int64_t wrapped_index(const op_call *call, const shape *from, int axis, int64_t index)
{
    const strided_copy_params *p = call->params;
    int64_t rest = (p->start[axis] + index * p->step[axis]) % from->dims[axis];
    return rest < 0 ? rest + from->dims[axis] : rest;
}

static nnprobe_status strided_copy_run(const op_call *call, nnprobe_error *err)
{
    const strided_copy_params *p = call->params;
    const tensor *x = &call->inputs[0], *out = &call->outputs[0];
    shape from = with_leading_axes(&x->shape, p->shape.rank);
    if (p->wraps || tensor_count(out) == 0)
        return op_copy_mapped(call, &from, wrapped_index, NULL, err);
    int64_t in_strides[MAX_RANK], out_strides[MAX_RANK], first = 0;
    shape_strides(&from, in_strides);
    shape_strides(&out->shape, out_strides);
    for (int axis = 0; axis < from.rank; axis++) {
        first += p->start[axis] * in_strides[axis];
        in_strides[axis] *= out->shape.dims[axis] > 1 ? p->step[axis] : 0;
    }
    copy_strided_on(call->pool, &out->shape, dtype_size(x->dtype), tensor_at(x, (size_t)first),
                    in_strides, out->data, out_strides);
    return NNPROBE_OK;
}

const core_op op_strided_copy = {
    .name = "strided copy",
    .inputs = {1, 1},
    .dtypes = DTYPES_ANY,
    .infer = strided_copy_infer,
    .run = strided_copy_run,
};

static nnprobe_status concat_infer(const op_call *call, nnprobe_error *err)
{
    int axis = ((const concat_params *)call->params)->axis;
    shape result = call->inputs[0].shape;
    TRY(op_check_axis(axis, &result, err));
    TRY(op_check_same_types(call, 0, err));
    for (size_t i = 1; i < call->input_count; i++) {
        const shape *part = &call->inputs[i].shape;
        bool fits = op_optional(call, i) && part->rank == result.rank;
        for (int k = 0; fits && k < result.rank; k++) {
            fits = k == axis || !dims_differ(result.dims[k], part->dims[k]);
            result.dims[k] = (k == axis ? dim_add : dim_merge)(result.dims[k], part->dims[k]);
        }
        if (!fits)
            return error_invalid(err, "the shapes %s and %s cannot be joined along axis %d",
                                 shape_format(&call->inputs[0].shape).text, shape_format(part).text,
                                 axis);
    }
    return op_result(call, call->inputs[0].dtype, &result);
}

static nnprobe_status concat_run(const op_call *call, nnprobe_error *err)
{
    (void)err;
    int axis = ((const concat_params *)call->params)->axis;
    const tensor *out = &call->outputs[0];
    int64_t in_strides[MAX_RANK], out_strides[MAX_RANK], at = 0;
    shape_strides(&out->shape, out_strides);
    for (size_t i = 0; i < call->input_count && tensor_count(out) > 0; i++) {
        const tensor *part = &call->inputs[i];
        shape_strides(&part->shape, in_strides);
        copy_strided_on(call->pool, &part->shape, dtype_size(out->dtype), part->data, in_strides,
                        tensor_at(out, (size_t)at), out_strides);
        at += part->shape.dims[axis] * out_strides[axis];
    }
    return NNPROBE_OK;
}

const core_op op_concat = {
    .name = "concatenation",
    .inputs = {1, SIZE_MAX},
    .dtypes = DTYPES_ANY,
    .infer = concat_infer,
    .run = concat_run,
};
