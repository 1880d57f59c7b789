#include "dialects/transposed_conv.h"

#include "dialects/steps.h"
#include "ops/fold.h"

/* Every tap of an output channel becomes a channel of its own, with the same zero point. */
static void repeat_zero_points(planner *p, conv_params *conv, dim channels, dim taps)
{
    size_t count = conv->weight_zero_point_count;
    if (count <= 1 || !plan_require(p, (dim)count == channels && dim_is_known(taps),
                                    "the weights' %zu zero points do not fit their shape", count))
        return;
    int64_t *repeated = PLAN_NEW(p, int64_t, count * (size_t)taps);
    for (size_t i = 0; repeated && i < count * (size_t)taps; i++)
        repeated[i] = conv->weight_zero_points[i / (size_t)taps];
    conv->weight_zero_points = repeated;
    conv->weight_zero_point_count = count * (size_t)taps;
}

const slot *plan_transposed_conv(planner *p, const conv_params *conv, const dim *sizes,
                                 const slot *x, const slot *weights, const slot *bias,
                                 const slot *zero_point)
{
    int rank = conv->window.rank + 2;
    weights = plan_transpose(p, weights, &conv->weight_order);
    if (!plan_require(p, weights->shape.rank == rank,
                      "the weights have the shape %s, but need %d axes",
                      shape_format(&weights->shape).text, rank))
        return x;
    fold_params fold = {conv->channels, conv->window};
    conv_params pointwise = *conv;
    pointwise.window = (window){conv->window.rank, {1, 1, 1}, {1, 1, 1}, {1, 1, 1}};
    pointwise.weight_order = permutation_identity(rank);
    shape filters = weights->shape;
    repeat_zero_points(p, &pointwise, filters.dims[0], shape_product(&filters, 1, rank - 1));
    filters.dims[0] = shape_product(&filters, 0, rank - 1);
    for (int axis = 0; axis < conv->window.rank; axis++) {
        plan_require(p, !dims_differ(filters.dims[axis + 1], conv->window.size[axis]),
                     "weights of %s do not fit the window", shape_format(&weights->shape).text);
        filters.dims[axis + 1] = 1;
        fold.sizes[axis] = sizes[axis];
    }
    weights = plan_reshape(p, weights, &filters);
    const slot *y = dtype_is_float(x->dtype)
                        ? PLAN_STEP(p, &op_conv, &pointwise, x, weights)
                        : PLAN_STEP(p, &op_integer_conv, &pointwise, x, weights, NULL, zero_point);
    y = PLAN_STEP(p, &op_fold, &fold, y);
    if (!bias)
        return y;
    bias =
        plan_along_axis(p, plan_cast(p, bias, y->dtype), channel_axis(conv->channels, rank), rank);
    return plan_binary(p, BINARY_ADD, y, bias);
}
