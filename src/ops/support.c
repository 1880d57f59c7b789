#include "ops/support.h"

#include "kernels/convert.h"
#include "kernels/copy.h"
#include "ops/direct.h"

nnprobe_status op_check_axis(int axis, const shape *s, nnprobe_error *err)
{
    if (axis < 0 || axis >= s->rank)
        return error_invalid(err, "axis %d does not exist in the shape %s", axis,
                             shape_format(s).text);
    return NNPROBE_OK;
}

nnprobe_status op_check_same_types(const op_call *call, size_t first, nnprobe_error *err)
{
    dtype type = call->inputs[first].dtype;
    for (size_t i = first + 1; i < call->input_count; i++)
        if (op_optional(call, i) && call->inputs[i].dtype != type)
            return error_invalid(err, "the operands mix the types %s and %s", dtype_name(type),
                                 dtype_name(call->inputs[i].dtype));
    return NNPROBE_OK;
}

dtype compute_type(dtype type)
{
    if (!dtype_is_float(type))
        return DTYPE_INT64;
    return type == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
}

enum { MAX_CAST_INPUTS = 3 };

/* `owned` has room for the inputs and then the result. */
static nnprobe_status cast_and_run(dtype type, typed_run *run, const op_call *call, tensor *owned,
                                   nnprobe_error *err)
{
    for (size_t i = 0; i < call->input_count; i++)
        if (op_optional(call, i) && call->inputs[i].data)
            TRY(tensor_cast(&call->inputs[i], type, &owned[i], err));
        else
            owned[i] = tensor_share(&call->inputs[i]);
    const tensor *out = &call->outputs[0];
    tensor *result = &owned[MAX_CAST_INPUTS];
    if (out->dtype == type)
        *result = tensor_share(out);
    else
        TRY(tensor_new(type, &out->shape, result, err));
    op_call cast = *call;
    cast.inputs = owned;
    cast.outputs = result;
    TRY(run(&cast, call->inputs[0].dtype, err));
    if (out->dtype != type)
        convert(loops_for_cpu(), type, result->data, out->dtype, out->data, tensor_count(out));
    return NNPROBE_OK;
}

nnprobe_status op_run_as(dtype type, typed_run *run, const op_call *call, nnprobe_error *err)
{
    if (tensor_count(&call->outputs[0]) == 0)
        return NNPROBE_OK;
    tensor owned[MAX_CAST_INPUTS + 1] = {0};
    nnprobe_status status = cast_and_run(type, run, call, owned, err);
    tensors_release(owned, MAX_CAST_INPUTS + 1);
    return status;
}

void op_store_transposed(const op_call *call, const tensor *result, const permutation *order)
{
    const tensor *out = &call->outputs[0];
    int64_t dense[MAX_RANK], in_strides[MAX_RANK], out_strides[MAX_RANK];
    shape_strides(&result->shape, dense);
    shape_strides(&out->shape, out_strides);
    for (int i = 0; i < order->rank; i++)
        in_strides[i] = dense[order->axes[i]];
    copy_strided_on(call->pool, &out->shape, dtype_size(out->dtype), result->data, in_strides,
                    out->data, out_strides);
}

nnprobe_status op_copy_mapped(const op_call *call, const shape *from, index_source *source,
                              const void *fill, nnprobe_error *err)
{
    const tensor *out = &call->outputs[0];
    if (tensor_count(out) == 0)
        return NNPROBE_OK;
    shape all = {1, {0}};
    for (int axis = 0; axis < from->rank; axis++)
        all.dims[0] += out->shape.dims[axis];
    tensor maps;
    TRY(tensor_new(DTYPE_INT64, &all, &maps, err));
    mapped_copy copy = {from, &out->shape, .size = dtype_size(out->dtype), .fill = fill};
    int64_t *next = maps.data;
    for (int axis = 0; axis < from->rank; axis++) {
        copy.maps[axis] = next;
        for (int64_t i = 0; i < out->shape.dims[axis]; i++)
            *next++ = source(call, from, axis, i);
    }
    copy_mapped(&copy, call->inputs[0].data, out->data);
    tensor_release(&maps);
    return NNPROBE_OK;
}
