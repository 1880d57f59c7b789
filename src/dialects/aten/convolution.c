#include "dialects/aten/rules.h"
#include "dialects/aten/windows.h"
#include "dialects/transposed_conv.h"

enum { ORDINARY, TRANSPOSED, DEPTHWISE };

/* Stored weights are [output, input, window...], or [input, output, window...] if transposed.
 * TICO's are [output, window..., input], or [1, window..., output] if depthwise. */
static permutation weight_order(const planner *p, int rank, bool is_transposed)
{
    if (aten_channels(p) == CHANNELS_FIRST)
        return permutation_move(rank, is_transposed ? 0 : 1, rank - 1);
    permutation order = permutation_identity(rank);
    if (p->variant == DEPTHWISE) {
        order.axes[0] = rank - 1;
        order.axes[rank - 1] = 0;
    }
    return order;
}

/* From [input, output of the group, window...] to [input of the group, output, window...]. */
static const slot *regrouped(planner *p, const slot *weights, int64_t groups)
{
    shape s = weights->shape;
    dim inputs = dim_divide(s.dims[0], groups);
    weights = plan_reshape(p, weights, SHAPE(groups, inputs, shape_product(&s, 1, s.rank)));
    s.dims[0] = inputs;
    s.dims[1] = dim_multiply(s.dims[1], groups);
    return plan_reshape(p, plan_move_axis(p, weights, 0, 1), &s);
}

static const slot *spread_out(planner *p, const conv_params *conv, const slot *x,
                              const slot *weights, const slot *bias)
{
    const window *w = &conv->window;
    dim sizes[MAX_SPATIAL_RANK] = {0};
    arg_per_axis(p, "output_padding", w->rank, sizes);
    for (int axis = 0; axis < w->rank; axis++) {
        dim steps = dim_subtract(x->shape.dims[first_spatial_axis(conv->channels) + axis], 1);
        dim margin = dim_add(sizes[axis], window_extent(w, axis) - 2 * w->pad_before[axis]);
        sizes[axis] = dim_add(dim_multiply(steps, w->stride[axis]), margin);
    }
    if (conv->groups != 1) {
        plan_require(p, conv->groups > 1 && conv->channels == CHANNELS_FIRST,
                     "it cannot have %lld groups", (long long)conv->groups);
        weights = regrouped(p, weights, conv->groups);
        /* No permutation of the stored weights gives the filters. */
        p->traits.layer.present = false;
    }
    return plan_transposed_conv(p, conv, sizes, x, weights, bias, NULL);
}

static void plan_convolution(planner *p)
{
    const char *data = p->node->input_names[0];
    const slot *weights = aten_layer_input(p, "weight"), *bias = aten_layer_input(p, "bias");
    if (!aten_needs_rank(p, arg_tensor(p, "weight"), 3, 2 + MAX_SPATIAL_RANK))
        return;
    int rank = weights->shape.rank;
    bool is_transposed = p->variant == TRANSPOSED || arg_int(p, "transposed", 0);
    conv_params conv = {aten_channels(p),
                        {rank - 2, .stride = {1, 1, 1}, .dilation = {1, 1, 1}},
                        arg_int(p, "groups", 1),
                        weight_order(p, rank, is_transposed)};
    for (int axis = 0; axis < conv.window.rank; axis++) {
        conv.window.size[axis] = weights->shape.dims[conv.weight_order.axes[axis + 1]];
        aten_needs_number(p, conv.window.size[axis]);
    }
    aten_read_window(p, &conv.window);
    aten_describe_layer(p, data, "weight", "bias", &conv);
    const slot *x = aten_batched(p, aten_layer_input(p, data), rank - 2);
    if (!plan_ok(p))
        return;
    const slot *y = is_transposed ? spread_out(p, &conv, x, weights, bias)
                                  : PLAN_STEP(p, &op_conv, &conv, x, weights, bias);
    aten_finish(p, aten_unbatched(p, y));
}

static const rule RULES[] = {
    {"aten.conv1d.default", plan_convolution, 2},
    {"aten.conv1d.padding", plan_convolution, 2},
    {"aten.conv2d.default", plan_convolution, 2},
    {"aten.conv2d.padding", plan_convolution, 2},
    {"aten.conv3d.default", plan_convolution, 2},
    {"aten.conv3d.padding", plan_convolution, 2},
    {"aten.conv_transpose1d.default", plan_convolution, 2, .variant = TRANSPOSED},
    {"aten.conv_transpose2d.input", plan_convolution, 2, .variant = TRANSPOSED},
    {"aten.conv_transpose3d.input", plan_convolution, 2, .variant = TRANSPOSED},
    {"aten.convolution.default", plan_convolution, 2},
    {"circle_custom.conv2d.default", plan_convolution, 2},
    {"circle_custom.conv2d.padding", plan_convolution, 2},
    {"circle_custom.depthwise_conv2d.default", plan_convolution, 2, .variant = DEPTHWISE},
    {"circle_custom.depthwise_conv2d.padding", plan_convolution, 2, .variant = DEPTHWISE},
    {"circle_custom.transpose_conv.default", plan_convolution, 2, .variant = TRANSPOSED},
};

const rule_family aten_convolution = {RULES, COUNT_OF(RULES)};
