#include "ops/conv_ending.h"

#include "kernels/panel_product.h"
#include "ops/conv_parts.h"
#include "ops/elementwise.h"
#include "ops/quantize.h"
#include "ops/support.h"

static const void *with_ending(const op_call *call, conv_ending ending, arena *a)
{
    conv_params params = *(const conv_params *)call->params;
    params.ending = arena_copy(a, &ending, 1, sizeof ending);
    return params.ending ? arena_copy(a, &params, 1, sizeof params) : NULL;
}

const void *conv_absorb(const op_call *call, const core_op *next, const op_call *next_call,
                        arena *a)
{
    const conv_params *p = call->params;
    if (next != &op_clamp || p->ending || call->outputs[0].dtype != DTYPE_FLOAT32 ||
        conv_uses_stored_weights(call))
        return NULL;
    const clamp_params *clamp = next_call->params;
    return with_ending(call, (conv_ending){{(float)clamp->low, (float)clamp->high}}, a);
}

static int result_axis(const op_call *call)
{
    return channel_axis(((const conv_params *)call->params)->channels, call->outputs[0].shape.rank);
}

static size_t channel_count(const op_call *call)
{
    return (size_t)call->outputs[0].shape.dims[result_axis(call)];
}

static bool goes_by_channel(const op_call *call, size_t count, int axis)
{
    return count == 1 || (count == channel_count(call) && axis == result_axis(call));
}

static const void *absorb_requantizing(const op_call *call, const requantize_params *r, arena *a)
{
    filter_layout f = conv_layout(call);
    if (!dtype_in(r->result, DTYPES_BYTE) || r->input_zero_point != 0 ||
        !goes_by_channel(call, r->count, r->axis) ||
        result_axis(call) != call->outputs[0].shape.rank - 1 ||
        (f.groups > 1 && !filters_are_depthwise(&f)) || r->low > r->high ||
        min_int(r->low, r->output_zero_point) < INT8_MIN ||
        max_int(r->high, r->output_zero_point) > UINT8_MAX)
        return NULL;
    rescale_panel *panels = ARENA_NEW(a, rescale_panel, panels_for(channel_count(call)));
    for (size_t c = 0; c < channel_count(call); c++) {
        fixed_multiplier m = fixed_multiplier_at(r, c % r->count);
        if (!panels || !rescale_panels_set(panels, c, r->rescaling, m))
            return NULL;
    }
    /* After a ReLU, it does not matter which way a negative sum rounds. */
    bool ties_away = r->rescaling == RESCALE_DOUBLE_ROUNDING && r->low < r->output_zero_point;
    byte_rescaling how = {panels, ties_away, (int32_t)r->output_zero_point, (int32_t)r->low,
                          (int32_t)r->high};
    return with_ending(call, (conv_ending){.result = r->result, .finish.bytes = how}, a);
}

/* One float per channel, from one for all or one each. */
static const float *spread(const op_call *call, const float *values, size_t count, arena *a)
{
    float *each = ARENA_NEW(a, float, channel_count(call));
    for (size_t c = 0; each && c < channel_count(call); c++)
        each[c] = values[c % count];
    return each;
}

static bool is_float_constant(const tensor *t)
{
    return t->data && t->dtype == DTYPE_FLOAT32;
}

static const void *absorb_dequantizing(const op_call *call, const op_call *next, arena *a)
{
    const quantize_params *q = next->params;
    const tensor *scales = &next->inputs[1];
    if (q->result != DTYPE_FLOAT32 || q->block_size != 0 || op_optional(next, 2) ||
        !is_float_constant(scales) || !goes_by_channel(call, tensor_count(scales), q->axis))
        return NULL;
    /* Adding -0 changes no number, not even 0. */
    sum_finish finish = {.scales = spread(call, scales->data, tensor_count(scales), a),
                         .offsets = spread(call, &(float){-0.0F}, 1, a)};
    if (!finish.scales || !finish.offsets)
        return NULL;
    return with_ending(call, (conv_ending){.result = DTYPE_FLOAT32, .finish = finish}, a);
}

static const void *absorb_bias(const op_call *call, const op_call *next, conv_ending ending,
                               arena *a)
{
    const tensor *bias = &next->inputs[1];
    int axis = result_axis(call) - (call->outputs[0].shape.rank - bias->shape.rank);
    if (*(const binary_function *)next->params != BINARY_ADD || !is_float_constant(bias) ||
        axis < 0 || tensor_count(bias) != channel_count(call) ||
        bias->shape.dims[axis] != (dim)channel_count(call))
        return NULL;
    ending.has_offsets = true;
    ending.finish.offsets = spread(call, bias->data, tensor_count(bias), a);
    return ending.finish.offsets ? with_ending(call, ending, a) : NULL;
}

const void *integer_conv_absorb(const op_call *call, const core_op *next, const op_call *next_call,
                                arena *a)
{
    const conv_ending *so_far = ((const conv_params *)call->params)->ending;
    if (so_far)
        return next == &op_binary && so_far->finish.scales && !so_far->has_offsets
                   ? absorb_bias(call, next_call, *so_far, a)
                   : NULL;
    if (call->outputs[0].dtype != DTYPE_INT32)
        return NULL;
    if (next == &op_requantize)
        return absorb_requantizing(call, next_call->params, a);
    return next == &op_dequantize ? absorb_dequantizing(call, next_call, a) : NULL;
}
