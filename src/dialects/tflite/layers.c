/* Convolutions, fully connected layers and pooling. */
#include "dialects/tflite/operands.h"
#include "ops/conv.h"
#include "ops/pool.h"

enum { DATA, WEIGHTS, BIAS };

/* Reads the strides and padding of a window over height and width. */
static window read_window(planner *p, const slot *x, dim height, dim width)
{
    window w = {.rank = 2,
                .size = {height, width},
                .stride = {attribute_int(p, "stride_h", 0), attribute_int(p, "stride_w", 0)},
                .dilation = {attribute_int(p, "dilation_h_factor", 1),
                             attribute_int(p, "dilation_w_factor", 1)}};
    bool is_same = ATTRIBUTE_CHOICE(p, "padding", "SAME", "VALID") == 0;
    for (int axis = 0; axis < w.rank && require_known(p, w.size[axis]) && is_same; axis++)
        plan_check(p, window_pad_same(&w, axis, x->shape.dims[axis + 1], true, plan_error(p)));
    p->traits.window = w;
    p->traits.channels = CHANNELS_LAST;
    return w;
}

static const quantization *weight_scales(planner *p, const conv_params *conv)
{
    const quantization *q = input_scales(p, WEIGHTS);
    int axis = conv->weight_order.axes[0];
    bool is_usable =
        q &&
        plan_supports(p, q->count == 1 || (q->axis == axis && q->block_size == 0),
                      "the weights' scales run along axis %d, but the output channels are axis %d",
                      q->axis, axis);
    return is_usable ? q : NULL;
}

static rescaling rescaling_of(planner *p, const conv_params *conv, const slot *sums)
{
    const slot *bias = plan_input(p, BIAS);
    if (conv->window.rank == 0)
        return RESCALE_FLOAT64;
    bool is_wide =
        sums->dtype == DTYPE_INT64 && (is_circle(p) || !bias || bias->dtype == DTYPE_INT64);
    return is_wide ? RESCALE_SHORT_MULTIPLIER : RESCALE_DOUBLE_ROUNDING;
}

static void finish_integer_layer(planner *p, conv_params *conv, const slot *x, const shape *result)
{
    affine in = input_affine(p, DATA), out = output_affine(p);
    const quantization *q = weight_scales(p, conv);
    double *factors = q ? PLAN_NEW(p, double, q->count) : NULL;
    if (!factors)
        return;
    const slot *weights = plan_input(p, WEIGHTS);
    /* LiteRT's signed convolutions take the weights' zero point to be 0 without looking. */
    if (weights->dtype == DTYPE_UINT8 || conv->window.rank == 0 || is_circle(p)) {
        conv->weight_zero_points = q->zero_points;
        conv->weight_zero_point_count = q->count;
    }
    const slot *sums = PLAN_STEP(p, &op_integer_conv, conv, x, weights, plan_input(p, BIAS),
                                 plan_scalar(p, DTYPE_INT32, in.zero));
    bool multiplies_floats = in.dtype == DTYPE_UINT8 && q->count == 1 && conv->window.rank > 0;
    for (size_t i = 0; i < q->count; i++)
        factors[i] =
            (multiplies_floats ? in.scale * q->scales[i] : (double)in.scale * q->scales[i]) /
            out.scale;
    finish_scaled(p, result ? plan_reshape(p, sums, result) : sums,
                  (output_scaling){rescaling_of(p, conv, sums), factors, q->count});
}

/* `result` is the output's shape, if that is not the convolution's. */
static void finish_layer(planner *p, conv_params *conv, const slot *x, const shape *result)
{
    const slot *weights = plan_input(p, WEIGHTS), *bias = plan_input(p, BIAS);
    p->traits.layer =
        (layer_traits){true, DATA, WEIGHTS, bias ? BIAS : -1, conv->weight_order, conv->groups};
    read_fused_activation(p);
    bool is_float = dtype_is_float(x->dtype);
    if (dtype_is_float(weights->dtype) != is_float ||
        (bias && dtype_is_float(bias->dtype) != is_float) ||
        dtype_is_float(plan_declared_output(p, 0)->dtype) != is_float) {
        refuse_types(p);
    } else if (is_float) {
        const slot *y = PLAN_STEP(p, &op_conv, conv, x, weights, bias);
        finish_real(p, result ? plan_reshape(p, y, result) : y);
    } else {
        finish_integer_layer(p, conv, x, result);
    }
}

enum { ORDINARY, DEPTHWISE };

/* Weights are [output, height, width, input], or [1, height, width, output] if depthwise. */
static void plan_conv_2d(planner *p)
{
    const slot *x = plan_input(p, DATA), *weights = plan_input(p, WEIGHTS);
    if (!require_rank(p, x, 4, "input") || !require_rank(p, weights, 4, "weights"))
        return;
    const dim *sizes = weights->shape.dims;
    dim channels = x->shape.dims[3], per_group = p->variant == DEPTHWISE ? 1 : sizes[3];
    conv_params conv = {
        .channels = CHANNELS_LAST,
        .window = read_window(p, x, sizes[1], sizes[2]),
        .weight_order =
            p->variant == DEPTHWISE ? *PERMUTATION(3, 1, 2, 0) : permutation_identity(4),
        .groups = dim_divide(channels, per_group),
    };
    if (per_group == 0 || conv.groups == 0)
        conv.groups = 1;
    if (require_known(p, conv.groups))
        finish_layer(p, &conv, x, NULL);
}

static void plan_fully_connected(planner *p)
{
    const slot *x = plan_input(p, DATA), *weights = plan_input(p, WEIGHTS);
    ATTRIBUTE_CHOICE(p, "weights_format", "DEFAULT");
    if (!require_rank(p, weights, 2, "weights"))
        return;
    dim outputs = weights->shape.dims[0], inputs = weights->shape.dims[1];
    shape rows = plan_complete_shape(p, &x->shape, *SHAPE(-1, inputs)), result = rows;
    if (attribute_int(p, "keep_num_dims", 0) && x->shape.rank > 0) {
        result = x->shape;
        plan_require(p, !dims_differ(result.dims[result.rank - 1], inputs),
                     "an input of %s does not fit weights of %s", shape_format(&x->shape).text,
                     shape_format(&weights->shape).text);
    }
    result.dims[result.rank - 1] = outputs;
    conv_params conv = {
        .channels = CHANNELS_LAST, .groups = 1, .weight_order = permutation_identity(2)};
    finish_layer(p, &conv, plan_reshape(p, x, &rows), &result);
}

enum { L2_POOL = POOL_AVERAGE_PADDED + 1 };

static const slot *plan_pool_step(planner *p, pool_kind kind, const slot *x)
{
    pool_params params = {kind, CHANNELS_LAST, p->traits.window};
    return PLAN_STEP(p, &op_pool, &params, x);
}

static void plan_pool_2d(planner *p)
{
    const slot *x = plan_input(p, 0);
    if (!require_rank(p, x, 4, "input") || !require_one_type(p, 1))
        return;
    read_window(p, x, attribute_int(p, "filter_height", 0), attribute_int(p, "filter_width", 0));
    read_fused_activation(p);
    bool rescales = is_circle(p) &&
                    !quantization_equal(x->quantization, plan_declared_output(p, 0)->quantization);
    if (p->variant == L2_POOL) {
        x = real_input(p, 0);
        x = plan_pool_step(p, POOL_AVERAGE, plan_binary(p, BINARY_MULTIPLY, x, x));
        finish_real(p, plan_unary(p, UNARY_SQRT, x));
    } else if (!is_quantized(x) || rescales) {
        finish_real(p, plan_pool_step(p, p->variant, real_input(p, 0)));
    } else {
        int64_t low, high;
        stored_bounds(p, output_affine(p), &low, &high);
        x = plan_pool_step(p, p->variant, x);
        bool clamps = low > dtype_min(x->dtype) || high < dtype_max(x->dtype);
        finish(p, 0, clamps ? plan_clamp(p, x, (double)low, (double)high) : x);
    }
}

static const rule RULES[] = {
    {"AVERAGE_POOL_2D", plan_pool_2d, 1, .variant = POOL_AVERAGE},
    {"CONV_2D", plan_conv_2d, 2, .variant = ORDINARY},
    {"DEPTHWISE_CONV_2D", plan_conv_2d, 2, .variant = DEPTHWISE},
    {"FULLY_CONNECTED", plan_fully_connected, 2},
    {"L2_POOL_2D", plan_pool_2d, 1, .variant = L2_POOL},
    {"MAX_POOL_2D", plan_pool_2d, 1, .variant = POOL_MAXIMUM},
};

const rule_family tflite_layers = {RULES, COUNT_OF(RULES)};
