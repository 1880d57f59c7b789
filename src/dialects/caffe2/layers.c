/* Convolutions, matrix products and pooling. */
#include "dialects/caffe2/caffe2.h"
#include "dialects/transposed_conv.h"
#include "ops/pool.h"
#include "ops/quantize.h"

enum { DATA, WEIGHTS, BIAS };

static void describe_window(planner *p, const window *w)
{
    p->traits.window = *w;
    p->traits.channels = caffe2_order(p);
}

static void describe_layer(planner *p, const conv_params *conv)
{
    p->traits.layer = (layer_traits){
        true, DATA, WEIGHTS, plan_input(p, BIAS) ? BIAS : -1, conv->weight_order, conv->groups};
}

/* Gives the data's zero point, and puts that of the weights in `conv`. NULL for a float layer. */
static const slot *read_zero_points(planner *p, conv_params *conv)
{
    int64_t *kept = caffe2_is_int8(p) ? PLAN_NEW(p, int64_t, 1) : NULL;
    if (!kept)
        return NULL;
    *kept = caffe2_input_grid(p, WEIGHTS).zero;
    conv->weight_zero_points = kept;
    conv->weight_zero_point_count = 1;
    return plan_scalar(p, DTYPE_INT32, (double)caffe2_input_grid(p, DATA).zero);
}

static const slot *convolve(planner *p, conv_params conv, const slot *x, const slot *weights)
{
    const slot *bias = plan_input(p, BIAS), *zero_point = read_zero_points(p, &conv);
    return zero_point ? PLAN_STEP(p, &op_integer_conv, &conv, x, weights, bias, zero_point)
                      : PLAN_STEP(p, &op_conv, &conv, x, weights, bias);
}

/* Integer sums are rescaled as QNNPACK does it, which never reads the bias's own scale. */
static void finish_layer(planner *p, const slot *sums)
{
    double *factor = caffe2_is_int8(p) ? PLAN_NEW(p, double, 1) : NULL;
    if (!factor) {
        plan_output(p, 0, sums);
        return;
    }
    grid out = caffe2_output_grid(p);
    *factor = caffe2_input_grid(p, DATA).scale * caffe2_input_grid(p, WEIGHTS).scale / out.scale;
    requantize_params params = {.result = DTYPE_UINT8,
                                .rescaling = RESCALE_DOUBLE_ROUNDING,
                                .factors = factor,
                                .count = 1,
                                .output_zero_point = out.zero,
                                .low = caffe2_fuses_relu(p) ? max_int(out.zero, 0) : 0,
                                .high = UINT8_MAX};
    plan_output(p, 0, PLAN_STEP(p, &op_requantize, &params, sums));
}

/* Weights have the data's layout, with the output channels in place of the batch. */
static conv_params read_convolution(planner *p, const slot *x, const slot *weights)
{
    int rank = x->shape.rank;
    conv_params conv = {caffe2_order(p), .groups = attribute_int(p, "group", 1)};
    if (!plan_require(p, weights->shape.rank == rank,
                      "the weights have the shape %s, but the input has %s",
                      shape_format(&weights->shape).text, shape_format(&x->shape).text))
        return conv;
    conv.window = caffe2_window(p, x, weights->shape.dims + first_spatial_axis(conv.channels));
    if (plan_ok(p))
        conv.weight_order = permutation_move(rank, channel_axis(conv.channels, rank), rank - 1);
    return conv;
}

static void convolution(planner *p)
{
    const slot *x = plan_input(p, DATA), *weights = plan_input(p, WEIGHTS);
    conv_params conv = read_convolution(p, x, weights);
    caffe2_apply_legacy_padding(p, x, &conv.window);
    describe_window(p, &conv.window);
    describe_layer(p, &conv);
    finish_layer(p, convolve(p, conv, x, weights));
}

/* From [output of the group, window..., input] to [output, window..., input of the group]. */
static const slot *regroup(planner *p, const slot *weights, int64_t groups)
{
    shape filters = weights->shape;
    int last = filters.rank - 1;
    if (!plan_require(p, groups > 0 && groups <= MAX_ELEMENTS, "group is out of range"))
        return weights;
    filters.dims[last] = dim_divide(filters.dims[last], groups);
    weights = plan_reshape(p, weights,
                           SHAPE(shape_product(&filters, 0, last), groups, filters.dims[last]));
    filters.dims[0] = dim_multiply(filters.dims[0], groups);
    return plan_reshape(p, plan_move_axis(p, weights, 1, 0), &filters);
}

/* The weights' two channel axes are swapped, compared with a convolution's. */
static void transposed_convolution(planner *p)
{
    const slot *x = plan_input(p, DATA), *weights = plan_input(p, WEIGHTS);
    conv_params conv = read_convolution(p, x, weights);
    window *w = &conv.window;
    int64_t extra[MAX_SPATIAL_RANK] = {0};
    caffe2_per_axis(p, "adj", w->rank, extra);
    plan_supports(p, !attribute_int(p, "legacy_pad", 0), "legacy_pad is not supported");
    if (!plan_check(p, window_check(w, plan_error(p))))
        return;
    dim sizes[MAX_SPATIAL_RANK];
    for (int i = 0; i < w->rank; i++) {
        plan_supports(p, w->dilation[i] == 1, "dilation is not supported");
        dim length = x->shape.dims[first_spatial_axis(conv.channels) + i];
        sizes[i] = dim_add(dim_multiply(dim_subtract(length, 1), w->stride[i]),
                           w->size[i] + extra[i] - w->pad_before[i] - w->pad_after[i]);
    }
    conv.weight_order.axes[0] = conv.weight_order.axes[w->rank + 1];
    conv.weight_order.axes[w->rank + 1] = 0;
    describe_window(p, w);
    if (conv.groups == 1) {
        describe_layer(p, &conv);
    } else {
        weights = regroup(p, plan_transpose(p, weights, &conv.weight_order), conv.groups);
        conv.weight_order = permutation_identity(w->rank + 2);
    }
    const slot *zero_point = read_zero_points(p, &conv);
    finish_layer(
        p, plan_transposed_conv(p, &conv, sizes, x, weights, plan_input(p, BIAS), zero_point));
}

static void fully_connected(planner *p)
{
    const slot *x = plan_input(p, DATA), *stored = plan_input(p, WEIGHTS);
    const slot *weights = caffe2_as_matrix(p, stored, "axis_w");
    shape result = x->shape;
    int axis = plan_axis(p, attribute_int(p, "axis", 1), result.rank);
    result.rank = axis + 1;
    result.dims[axis] = weights->shape.dims[0];
    conv_params conv = {CHANNELS_LAST, .groups = 1, .weight_order = permutation_identity(2)};
    describe_layer(p, &conv);
    p->traits.layer.weight_order = permutation_identity(stored->shape.rank);
    const slot *sums = convolve(p, conv, caffe2_as_matrix(p, x, "axis"), weights);
    finish_layer(p, plan_reshape(p, sums, &result));
}

enum { FLATTENS, BATCHES };

static void matmul(planner *p)
{
    const slot *a = plan_input(p, DATA), *b = plan_input(p, WEIGHTS);
    bool transposes_b = attribute_int(p, "trans_b", 0);
    int rank = b->shape.rank;
    if (rank == 2 || (rank > 2 && p->variant == BATCHES))
        describe_layer(p, &(conv_params){.groups = 1,
                                         .weight_order = permutation_move(
                                             rank, rank - 1, rank - (transposes_b ? 1 : 2))});
    if (p->variant == FLATTENS) {
        a = caffe2_as_matrix(p, a, "axis_a");
        b = caffe2_as_matrix(p, b, "axis_b");
    }
    plan_output(p, 0, plan_matmul(p, a, b, attribute_int(p, "trans_a", 0), transposes_b));
}

/* QNNPACK's average counts the padding. An `engine` argument selects other code. */
static pool_kind average_kind(planner *p, const window *w)
{
    if (!caffe2_is_int8(p))
        return attribute_int(p, "count_include_pad", 0) ? POOL_AVERAGE_PADDED : POOL_AVERAGE;
    const char *engine = property_find(&p->node->metadata, "engine");
    for (int i = 0; engine && i < w->rank; i++)
        plan_supports(p, w->pad_before[i] + w->pad_after[i] == 0,
                      "padding is not supported with the engine %s", engine);
    return POOL_AVERAGE_PADDED;
}

/* The variant is the `reduction`. */
static void pooling(planner *p)
{
    const slot *x = caffe2_real(p, DATA);
    pool_params pool = {POOL_MAXIMUM, caffe2_order(p)};
    if (attribute_int(p, "global_pooling", 0)) {
        int first = first_spatial_axis(pool.channels);
        caffe2_channel_axis(p, x);
        caffe2_finish(p, plan_reduce_range(p, p->variant, x, first, first + x->shape.rank - 2));
        return;
    }
    pool.window = caffe2_window(p, x, NULL);
    for (int i = 0; i < pool.window.rank; i++)
        plan_require(p, pool.window.dilation[i] == 1, "pooling cannot be dilated");
    caffe2_apply_legacy_padding(p, x, &pool.window);
    if (p->variant == REDUCE_MEAN)
        pool.kind = average_kind(p, &pool.window);
    describe_window(p, &pool.window);
    caffe2_finish(p, PLAN_STEP(p, &op_pool, &pool, x));
}

static const rule RULES[] = {
    {"AveragePool", pooling, 1, .variant = REDUCE_MEAN},
    {"BatchMatMul", matmul, 2, .variant = BATCHES},
    {"Conv", convolution, 2},
    {"ConvTranspose", transposed_convolution, 2},
    {"FC", fully_connected, 2},
    {"Int8AveragePool", pooling, 1, .variant = REDUCE_MEAN},
    {"Int8AveragePoolRelu", pooling, 1, .variant = REDUCE_MEAN},
    {"Int8Conv", convolution, 2},
    {"Int8ConvRelu", convolution, 2},
    {"Int8ConvTranspose", transposed_convolution, 2},
    {"Int8FC", fully_connected, 2},
    {"Int8MaxPool", pooling, 1, .variant = REDUCE_MAXIMUM},
    {"Int8MaxPoolRelu", pooling, 1, .variant = REDUCE_MAXIMUM},
    {"MatMul", matmul, 2, .variant = FLATTENS},
    {"MaxPool", pooling, 1, .variant = REDUCE_MAXIMUM},
};

const rule_family caffe2_layers = {RULES, COUNT_OF(RULES)};
