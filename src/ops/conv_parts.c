#include "ops/conv_parts.h"

#include <string.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "ops/direct.h"
#include "ops/support.h"

shape conv_filter_shape(const op_call *call)
{
    const conv_params *p = call->params;
    return shape_permute(&call->inputs[WEIGHTS].shape, &p->weight_order);
}

static nnprobe_status check_filters(const op_call *call, nnprobe_error *err)
{
    const conv_params *p = call->params;
    const shape *x = &call->inputs[DATA].shape, *stored = &call->inputs[WEIGHTS].shape;
    if (stored->rank != x->rank || p->weight_order.rank != x->rank ||
        !permutation_is_valid(&p->weight_order))
        return error_invalid(err, "the weights have the shape %s, but need %d axes",
                             shape_format(stored).text, x->rank);
    shape filters = conv_filter_shape(call);
    for (int axis = 0; axis < p->window.rank; axis++)
        if (dims_differ(filters.dims[axis + 1], p->window.size[axis]))
            return error_invalid(err, "weights of %s do not fit a window of size %lld",
                                 shape_format(stored).text, (long long)p->window.size[axis]);
    if (p->groups < 1 || p->groups > MAX_ELEMENTS ||
        (dim_is_known(filters.dims[0]) && filters.dims[0] % p->groups != 0))
        return error_invalid(err, "weights of %s cannot be split into %lld groups",
                             shape_format(stored).text, (long long)p->groups);
    dim channels = x->dims[channel_axis(p->channels, x->rank)], each = filters.dims[x->rank - 1];
    if (dim_is_known(channels) && dim_is_known(each) && dim_multiply(each, p->groups) != channels)
        return error_invalid(
            err, "the input has %lld channels, but weights of %s take %lld per group, in %lld",
            (long long)channels, shape_format(stored).text, (long long)each, (long long)p->groups);
    return NNPROBE_OK;
}

nnprobe_status conv_check_count(const op_call *call, size_t input, const char *what, dim wanted,
                                nnprobe_error *err)
{
    const tensor *t = op_optional(call, input);
    if (t && dims_differ(shape_product(&t->shape, 0, t->shape.rank), wanted))
        return error_invalid(err, "the %s has the shape %s, but needs a size of %lld", what,
                             shape_format(&t->shape).text, (long long)wanted);
    return NNPROBE_OK;
}

nnprobe_status conv_infer_as(const op_call *call, dtype type, nnprobe_error *err)
{
    const conv_params *p = call->params;
    shape result;
    TRY(window_output_shape(&p->window, p->channels, false, &call->inputs[DATA].shape, &result,
                            err));
    TRY(check_filters(call, err));
    dim outputs = conv_filter_shape(call).dims[0];
    TRY(conv_check_count(call, BIAS, "bias", outputs, err));
    result.dims[channel_axis(p->channels, result.rank)] = outputs;
    return op_result(call, type, &result);
}

dim conv_cost(const op_call *call)
{
    const shape *result = &call->outputs[0].shape;
    shape filters = conv_filter_shape(call);
    return dim_multiply(shape_product(result, 0, result->rank),
                        shape_product(&filters, 1, filters.rank));
}

filter_layout conv_layout(const op_call *call)
{
    const conv_params *p = call->params;
    const window *w = &p->window;
    shape filters = conv_filter_shape(call);
    bool is_dense = w->rank > 0 && p->groups == 1 && w->dilation[w->rank - 1] == 1;
    return (filter_layout){
        .groups = (size_t)p->groups,
        .inputs = (size_t)filters.dims[filters.rank - 1],
        .outputs = (size_t)(filters.dims[0] / p->groups),
        .taps = (size_t)shape_product(&filters, 1, filters.rank - 1),
        .adjacent_taps = is_dense ? (size_t)w->size[w->rank - 1] : 1,
    };
}

bool conv_uses_stored_weights(const op_call *call)
{
    const conv_params *p = call->params;
    return p->window.rank == 0 && p->groups == 1 &&
           call->inputs[DATA].shape.dims[0] <= THIN_LAYER_ROWS;
}

bool conv_packs_alike(const op_call *call, const op_call *other)
{
    const conv_params *p = call->params, *q = other->params;
    bool is_alike = p->channels == q->channels && p->groups == q->groups &&
                    p->weight_zero_point_count == q->weight_zero_point_count &&
                    call->inputs[DATA].dtype == other->inputs[DATA].dtype &&
                    conv_layout(call).adjacent_taps == conv_layout(other).adjacent_taps &&
                    conv_uses_stored_weights(call) == conv_uses_stored_weights(other);
    for (int axis = 0; axis < p->weight_order.rank && is_alike; axis++)
        is_alike = p->weight_order.axes[axis] == q->weight_order.axes[axis];
    for (size_t i = 0; i < p->weight_zero_point_count && is_alike; i++)
        is_alike = p->weight_zero_points[i] == q->weight_zero_points[i];
    return is_alike;
}

nnprobe_status conv_bias_or_zeros(const op_call *call, dtype type, size_t multiple, tensor *out,
                                  nnprobe_error *err)
{
    const tensor *bias = op_optional(call, BIAS);
    size_t count = (size_t)conv_filter_shape(call).dims[0];
    if (bias && count % multiple == 0)
        return tensor_cast(bias, type, out, err);
    TRY(tensor_new(type, &(shape){1, {(dim)round_up(count, multiple)}}, out, err));
    memset(out->data, 0, tensor_bytes(out));
    if (bias)
        convert(loops_for_cpu(), bias->dtype, bias->data, type, out->data, count);
    return NNPROBE_OK;
}
