#include "ops/conv.h"

#include <string.h>

#include "kernels/conv_float.h"
#include "kernels/conv_integer.h"
#include "kernels/convert.h"
#include "ops/direct.h"
#include "ops/padded_image.h"
#include "ops/support.h"

enum { DATA, WEIGHTS, BIAS, ZERO_POINT };

#define DTYPES_NARROW DTYPE_RANGE(DTYPE_INT2, DTYPE_INT16)

/* [output channel, window..., input channel of the group] */
static shape filter_shape(const op_call *call)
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
    shape filters = filter_shape(call);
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

static nnprobe_status check_count(const op_call *call, size_t input, const char *what, dim wanted,
                                  nnprobe_error *err)
{
    const tensor *t = op_optional(call, input);
    if (t && dims_differ(shape_product(&t->shape, 0, t->shape.rank), wanted))
        return error_invalid(err, "the %s has the shape %s, but needs a size of %lld", what,
                             shape_format(&t->shape).text, (long long)wanted);
    return NNPROBE_OK;
}

static nnprobe_status infer_as(const op_call *call, dtype type, nnprobe_error *err)
{
    const conv_params *p = call->params;
    shape result;
    TRY(window_output_shape(&p->window, p->channels, false, &call->inputs[DATA].shape, &result,
                            err));
    TRY(check_filters(call, err));
    dim outputs = filter_shape(call).dims[0];
    TRY(check_count(call, BIAS, "bias", outputs, err));
    result.dims[channel_axis(p->channels, result.rank)] = outputs;
    return op_result(call, type, &result);
}

static dim conv_cost(const op_call *call)
{
    const shape *result = &call->outputs[0].shape;
    shape filters = filter_shape(call);
    return dim_multiply(shape_product(result, 0, result->rank),
                        shape_product(&filters, 1, filters.rank));
}

static filter_layout layout_of(const op_call *call)
{
    const conv_params *p = call->params;
    const window *w = &p->window;
    shape filters = filter_shape(call);
    bool is_dense = w->rank > 0 && p->groups == 1 && w->dilation[w->rank - 1] == 1;
    return (filter_layout){
        .groups = (size_t)p->groups,
        .inputs = (size_t)filters.dims[filters.rank - 1],
        .outputs = (size_t)(filters.dims[0] / p->groups),
        .taps = (size_t)shape_product(&filters, 1, filters.rank - 1),
        .adjacent_taps = is_dense ? (size_t)w->size[w->rank - 1] : 1,
    };
}

static nnprobe_status conv_infer(const op_call *call, nnprobe_error *err)
{
    TRY(op_check_same_types(call, 0, err));
    return infer_as(call, call->inputs[DATA].dtype, err);
}

/* Without spatial axes the two orders are the same, and rows make a better matrix product. */
static channel_order order_of(const conv_params *p)
{
    return p->window.rank > 0 ? p->channels : CHANNELS_LAST;
}

/* Weights that a format stores in its usual order need no copy. */
static nnprobe_status conv_pack(const op_call *call, tensor *out, nnprobe_error *err)
{
    const conv_params *p = call->params;
    filter_layout f = layout_of(call);
    int rank = p->weight_order.rank;
    permutation wanted = permutation_identity(rank), order = wanted;
    if (order_of(p) == CHANNELS_FIRST)
        wanted = permutation_move(rank, rank - 1, 1);
    else if (f.inputs == 1 && f.outputs == 1)
        wanted = permutation_move(rank, 0, rank - 1);
    for (int i = 0; i < rank; i++)
        order.axes[i] = p->weight_order.axes[wanted.axes[i]];
    tensor floats;
    TRY(tensor_cast(&call->inputs[WEIGHTS], DTYPE_FLOAT32, &floats, err));
    nnprobe_status status = tensor_transpose(&floats, &order, out, err);
    tensor_release(&floats);
    return status;
}

static nnprobe_status conv_compute(const op_call *call, dtype original, nnprobe_error *err)
{
    (void)original;
    const conv_params *p = call->params;
    const tensor *x = &call->inputs[DATA], *bias = op_optional(call, BIAS),
                 *out = &call->outputs[0];
    filter_layout f = layout_of(call);
    padded_image image;
    nnprobe_status status =
        padded_image_make(x, &p->window, order_of(p), &out->shape, &(float){0}, &image, err);
    float_conv conv = {.sliding = &image.sliding,
                       .channels_first = order_of(p) == CHANNELS_FIRST,
                       .batch = (size_t)x->shape.dims[0],
                       .groups = f.groups,
                       .inputs = f.inputs,
                       .outputs = f.outputs,
                       .image = image.elements.data,
                       .weights = call->packed->data,
                       .bias = bias ? bias->data : NULL,
                       .out = out->data};
    if (status == NNPROBE_OK)
        status = conv_float(&conv, call->pool, err);
    padded_image_release(&image);
    return status;
}

static nnprobe_status conv_run(const op_call *call, nnprobe_error *err)
{
    return op_run_as(DTYPE_FLOAT32, conv_compute, call, err);
}

const core_op op_conv = {
    .name = "convolution",
    .inputs = {2, 3},
    .dtypes = DTYPES_HALF | DTYPE_BIT(DTYPE_FLOAT32),
    .infer = conv_infer,
    .pack = conv_pack,
    .packed_input = WEIGHTS,
    .run = conv_run,
    .cost = conv_cost,
};

/* What is left after subtracting the zero point must fit in int16. */
static nnprobe_status check_zero_point(int64_t zero, dtype type, nnprobe_error *err)
{
    if (type == DTYPE_INT16 && zero != 0)
        return error_unsupported(err, "int16 operands need the zero point 0, not %lld",
                                 (long long)zero);
    if (zero < INT8_MIN || zero > UINT8_MAX)
        return error_invalid(err, "the zero point %lld is outside the range of %s", (long long)zero,
                             dtype_name(type));
    return NNPROBE_OK;
}

static nnprobe_status integer_conv_infer(const op_call *call, nnprobe_error *err)
{
    const conv_params *p = call->params;
    dtype weights = call->inputs[WEIGHTS].dtype;
    for (size_t i = WEIGHTS; i < call->input_count; i++)
        if (op_optional(call, i) &&
            !dtype_in(call->inputs[i].dtype, i == WEIGHTS ? DTYPES_NARROW : DTYPES_INT))
            return error_unsupported(err,
                                     "integer convolution with an operand of %s is not supported",
                                     dtype_name(call->inputs[i].dtype));
    bool is_wide = call->inputs[DATA].dtype == DTYPE_INT16 || weights == DTYPE_INT16;
    TRY(infer_as(call, is_wide ? DTYPE_INT64 : DTYPE_INT32, err));
    size_t zeros = p->weight_zero_point_count;
    if (zeros > 1 && dims_differ((dim)zeros, filter_shape(call).dims[0]))
        return error_invalid(err, "the weights have %zu zero points for %lld output channels",
                             zeros, (long long)filter_shape(call).dims[0]);
    for (size_t i = 0; i < zeros; i++)
        TRY(check_zero_point(p->weight_zero_points[i], weights, err));
    return check_count(call, ZERO_POINT, "input's zero point", 1, err);
}

static void center(const loops *cpu, const tensor *t, size_t first, size_t count, int64_t zero,
                   int16_t *out)
{
    if (t->dtype == DTYPE_INT16)
        memcpy(out, tensor_at(t, first), count * sizeof *out);
    else
        cpu->center_bytes(tensor_at(t, first), dtype_min(t->dtype) < 0, (int)zero, out, count);
}

static nnprobe_status pack_filters(const op_call *call, const tensor *filters, tensor *scratch,
                                   tensor *out, nnprobe_error *err)
{
    const conv_params *p = call->params;
    const loops *cpu = loops_for_cpu();
    filter_layout f = layout_of(call);
    size_t size = f.taps * f.inputs, zeros = p->weight_zero_point_count;
    TRY(tensor_new(DTYPE_INT16, &(shape){1, {(dim)size}}, scratch, err));
    TRY(tensor_new(DTYPE_INT16, &(shape){1, {(dim)packed_filter_size(&f)}}, out, err));
    memset(out->data, 0, tensor_bytes(out));
    for (size_t o = 0; size > 0 && o < f.groups * f.outputs; o++) {
        center(cpu, filters, o * size, size, zeros ? p->weight_zero_points[o % zeros] : 0,
               scratch->data);
        pack_filter(&f, o, scratch->data, out->data);
    }
    return NNPROBE_OK;
}

static nnprobe_status integer_conv_pack(const op_call *call, tensor *out, nnprobe_error *err)
{
    const conv_params *p = call->params;
    tensor filters, scratch = {0};
    TRY(tensor_transpose(&call->inputs[WEIGHTS], &p->weight_order, &filters, err));
    nnprobe_status status = pack_filters(call, &filters, &scratch, out, err);
    tensor_release(&filters);
    tensor_release(&scratch);
    return status;
}

/* All with channels last. */
typedef struct integer_buffers {
    tensor input, centered, bias, result;
    padded_image image;
} integer_buffers;

static nnprobe_status center_input(const op_call *call, const permutation *to_last,
                                   integer_buffers *b, nnprobe_error *err)
{
    const loops *cpu = loops_for_cpu();
    const tensor *x = &call->inputs[DATA], *zero_point = op_optional(call, ZERO_POINT);
    int64_t zero = 0;
    if (zero_point)
        convert(cpu, zero_point->dtype, zero_point->data, DTYPE_INT64, &zero, 1);
    TRY(check_zero_point(zero, x->dtype, err));
    TRY(tensor_transpose(x, to_last, &b->input, err));
    size_t count = tensor_count(x);
    TRY(tensor_new(DTYPE_INT16, &(shape){1, {(dim)count + 1}}, &b->centered, err));
    center(cpu, &b->input, 0, count, zero, b->centered.data);
    ((int16_t *)b->centered.data)[count] = 0;
    b->centered.shape = b->input.shape;
    return NNPROBE_OK;
}

static nnprobe_status bias_or_zeros(const op_call *call, tensor *out, nnprobe_error *err)
{
    dtype type = call->outputs[0].dtype;
    if (op_optional(call, BIAS))
        return tensor_cast(&call->inputs[BIAS], type, out, err);
    TRY(tensor_new(type, &(shape){1, {filter_shape(call).dims[0]}}, out, err));
    memset(out->data, 0, tensor_bytes(out));
    return NNPROBE_OK;
}

static nnprobe_status integer_conv_compute(const op_call *call, integer_buffers *b,
                                           nnprobe_error *err)
{
    const conv_params *p = call->params;
    const tensor *out = &call->outputs[0];
    int rank = out->shape.rank;
    permutation to_last = permutation_move(rank, channel_axis(p->channels, rank), rank - 1);
    shape result = shape_permute(&out->shape, &to_last);
    bool is_last = permutation_keeps_order(&to_last, &out->shape);
    TRY(center_input(call, &to_last, b, err));
    TRY(padded_image_make(&b->centered, &p->window, CHANNELS_LAST, &result, &(int16_t){0},
                          &b->image, err));
    TRY(bias_or_zeros(call, &b->bias, err));
    if (!is_last)
        TRY(tensor_new(out->dtype, &result, &b->result, err));
    integer_conv conv = {.sliding = &b->image.sliding,
                         .filters = layout_of(call),
                         .image = b->image.elements.data,
                         .packed = call->packed->data,
                         .is_wide = out->dtype == DTYPE_INT64,
                         .bias = b->bias.data,
                         .out = is_last ? out->data : b->result.data};
    TRY(conv_integer(&conv, call->pool, err));
    permutation back = permutation_inverse(&to_last);
    if (!is_last)
        op_store_transposed(call, &b->result, &back);
    return NNPROBE_OK;
}

static nnprobe_status integer_conv_run(const op_call *call, nnprobe_error *err)
{
    if (tensor_count(&call->outputs[0]) == 0)
        return NNPROBE_OK;
    integer_buffers b = {0};
    nnprobe_status status = integer_conv_compute(call, &b, err);
    tensor_release(&b.input);
    tensor_release(&b.centered);
    tensor_release(&b.bias);
    tensor_release(&b.result);
    padded_image_release(&b.image);
    return status;
}

const core_op op_integer_conv = {
    .name = "integer convolution",
    .inputs = {2, 4},
    .dtypes = DTYPES_NARROW,
    .infer = integer_conv_infer,
    .pack = integer_conv_pack,
    .packed_input = WEIGHTS,
    .run = integer_conv_run,
    .cost = conv_cost,
};
