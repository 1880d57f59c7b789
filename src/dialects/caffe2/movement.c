#include "ops/movement.h"
#include "dialects/caffe2/caffe2.h"
#include "ops/resize.h"

/* The reader has decoded the values. */
static void given_fill(planner *p)
{
    plan_output(p, 0, plan_stored(p, plan_declared_output(p, 0)));
}

static void constant_fill(planner *p)
{
    const value *declared = plan_declared_output(p, 0);
    if (!plan_supports(p, p->node->inputs.count == 0, "a shape from an input is not supported"))
        return;
    double number = dtype_is_float(declared->dtype) ? attribute_float(p, "value", 0)
                                                    : (double)attribute_int(p, "value", 0);
    plan_output(p, 0, plan_broadcast(p, plan_scalar(p, declared->dtype, number), &declared->shape));
}

static void copy(planner *p)
{
    plan_output(p, 0, plan_input(p, 0));
}

static void dropout(planner *p)
{
    const slot *x = plan_input(p, 0);
    caffe2_require_inference(p);
    plan_output(p, 0, x);
    if (plan_wants_output(p, 1))
        plan_output(p, 1, plan_broadcast(p, plan_scalar(p, DTYPE_BOOL, 1), &x->shape));
}

/* A 0 keeps the input's size. The second output is the old shape. */
static void reshape(planner *p)
{
    const slot *x = plan_input(p, 0), *given = plan_input(p, 1);
    shape wanted = plan_shape_of(p, given ? plan_peek_dims(p, given) : attribute_ints(p, "shape"));
    for (int i = 0; i < wanted.rank && i < x->shape.rank; i++)
        wanted.dims[i] = wanted.dims[i] == 0 ? x->shape.dims[i] : wanted.dims[i];
    wanted = plan_complete_shape(p, &x->shape, wanted);
    caffe2_finish_moved(p, plan_reshape(p, x, &wanted));
    dtype type = given ? given->dtype : DTYPE_INT64;
    plan_output(p, 1, plan_dims(p, type, SHAPE(x->shape.rank), x->shape.dims));
}

static void flatten(planner *p)
{
    caffe2_finish_moved(p, caffe2_as_matrix(p, plan_input(p, 0), "axis"));
}

static void squeeze(planner *p)
{
    const slot *x = plan_input(p, 0);
    bool chosen[MAX_RANK];
    plan_axis_set(p, attribute_ints(p, "dims"), x->shape.rank, chosen);
    plan_output(p, 0, plan_squeeze(p, x, chosen));
}

static void expand_dims(planner *p)
{
    const slot *x = plan_input(p, 0);
    int_list axes = attribute_ints(p, "dims");
    if (!plan_require(p, axes.count <= (size_t)(MAX_RANK - x->shape.rank),
                      "there are too many dims"))
        return;
    bool chosen[MAX_RANK];
    int rank = x->shape.rank + (int)axes.count;
    plan_axis_set(p, axes, rank, chosen);
    for (int axis = 0; axis < rank; axis++)
        if (chosen[axis])
            x = plan_unsqueeze(p, x, axis);
    plan_output(p, 0, x);
}

static void finish_transposed(planner *p, permutation order)
{
    p->traits.transpose = order;
    caffe2_finish_moved(p, plan_transpose(p, plan_input(p, 0), &order));
}

static void transpose(planner *p)
{
    int_list axes = attribute_ints(p, "axes");
    permutation reversed = {plan_input(p, 0)->shape.rank};
    for (int i = 0; i < reversed.rank; i++)
        reversed.axes[i] = reversed.rank - 1 - i;
    finish_transposed(p, axes.count > 0 ? plan_permutation_of(p, axes) : reversed);
}

/* The variant is the result's order. */
static void change_order(planner *p)
{
    int rank = plan_input(p, 0)->shape.rank;
    if (plan_require(p, rank >= 3, "the input needs 3 axes or more"))
        finish_transposed(p, p->variant == CHANNELS_LAST ? permutation_move(rank, 1, rank - 1)
                                                         : permutation_move(rank, rank - 1, 1));
}

static int joined_axis(planner *p, int rank)
{
    int64_t usual = caffe2_order(p) == CHANNELS_LAST || caffe2_is_int8(p) ? 3 : 1;
    return plan_axis(p, attribute_int(p, "axis", usual), rank);
}

/* The second output holds the parts' sizes. */
static void concat(planner *p)
{
    size_t count = p->node->inputs.count;
    bool stacks = attribute_int(p, "add_axis", 0);
    int axis = joined_axis(p, plan_input(p, 0)->shape.rank + stacks);
    const slot **parts = PLAN_NEW(p, const slot *, count);
    dim *sizes = PLAN_NEW(p, dim, count);
    if (!parts || !sizes)
        return;
    for (size_t i = 0; i < count; i++) {
        parts[i] = caffe2_real(p, i);
        if (stacks && plan_require(p, axis <= parts[i]->shape.rank, "the inputs' ranks differ"))
            parts[i] = plan_unsqueeze(p, parts[i], axis);
        sizes[i] = parts[i]->shape.dims[axis];
    }
    caffe2_finish(p, plan_concat(p, parts, count, axis));
    plan_output(p, 1, plan_dims(p, DTYPE_INT32, SHAPE((dim)count), sizes));
}

static void split(planner *p)
{
    const slot *x = plan_input(p, 0), *given = plan_input(p, 1);
    int axis = joined_axis(p, x->shape.rank);
    size_t count = p->node->outputs.count;
    plan_supports(p, !attribute_int(p, "add_axis", 0), "add_axis is not supported");
    int_list sizes = given ? plan_peek_dims(p, given) : attribute_ints(p, "split");
    dim *equal = sizes.count == 0 ? PLAN_NEW(p, dim, count) : NULL;
    for (size_t i = 0; equal && i < count; i++)
        equal[i] = dim_divide(x->shape.dims[axis], (dim)count);
    plan_split(p, x, axis, equal ? (int_list){equal, count} : sizes);
}

static void shuffle_channels(planner *p)
{
    const slot *x = plan_input(p, 0);
    const shape *s = &x->shape;
    int axis = caffe2_channel_axis(p, x);
    int64_t groups = attribute_int(p, "group", 1);
    if (!plan_require(p, groups > 0 && groups <= MAX_ELEMENTS, "group is out of range"))
        return;
    const slot *grouped =
        plan_reshape(p, x,
                     SHAPE(shape_product(s, 0, axis), groups, dim_divide(s->dims[axis], groups),
                           shape_product(s, axis + 1, s->rank)));
    caffe2_finish_moved(p, plan_reshape(p, plan_move_axis(p, grouped, 1, 2), s));
}

static void resize_nearest(planner *p)
{
    const slot *x = plan_input(p, 0);
    plan_supports(p, p->node->inputs.count == 1 && !attribute_present(p, "output_size"),
                  "only height_scale and width_scale are supported");
    if (!plan_require(p, x->shape.rank == 4, "the input needs 4 axes"))
        return;
    resize_params params = {x->shape, .grid = GRID_ASYMMETRIC, .nearest = NEAREST_FLOOR};
    int first = first_spatial_axis(caffe2_is_int8(p) ? CHANNELS_LAST : caffe2_order(p));
    for (int axis = first; axis < first + 2; axis++) {
        double factor = attribute_float(p, axis == first ? "height_scale" : "width_scale", 1);
        dim *size = &params.shape.dims[axis];
        if (!plan_require(p, factor > 0 && factor <= INT16_MAX, "a scale is out of range"))
            return;
        params.scales[axis] = factor;
        *size = dim_is_known(*size) ? (dim)((float)*size * (float)factor) : DIM_UNKNOWN;
    }
    caffe2_finish_moved(p, PLAN_STEP(p, &op_resize, &params, x));
}

static void pad_image(planner *p)
{
    static const pad_mode modes[] = {PAD_CONSTANT, PAD_REFLECT, PAD_EDGE};
    const slot *x = plan_input(p, 0);
    pad_params params = {modes[ATTRIBUTE_CHOICE(p, "mode", "constant", "reflect", "edge")]};
    window w = caffe2_window(p, x, NULL);
    int first = first_spatial_axis(caffe2_order(p));
    for (int i = 0; i < w.rank; i++) {
        params.before[first + i] = w.pad_before[i];
        params.after[first + i] = w.pad_after[i];
    }
    const slot *fill = plan_scalar(p, x->dtype, attribute_float(p, "value", 0));
    plan_output(p, 0, PLAN_STEP(p, &op_pad, &params, x, fill));
}

static const rule RULES[] = {
    {"Alias", copy, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"ChannelShuffle", shuffle_channels, 1},
    {"Concat", concat, 1},
    {"ConstantFill", constant_fill},
    {"Copy", copy, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"Dropout", dropout, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"ExpandDims", expand_dims, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"Flatten", flatten, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"GivenTensorFill", given_fill},
    {"GivenTensorInt64Fill", given_fill},
    {"GivenTensorIntFill", given_fill},
    {"Int8ChannelShuffle", shuffle_channels, 1},
    {"Int8Concat", concat, 1},
    {"Int8Flatten", flatten, 1, ROLE_VIEW},
    {"Int8GivenIntTensorFill", given_fill},
    {"Int8GivenTensorFill", given_fill},
    {"Int8Reshape", reshape, 1, ROLE_VIEW},
    {"Int8ResizeNearest", resize_nearest, 1},
    {"Int8Transpose", transpose, 1, ROLE_VIEW},
    {"NCHW2NHWC", change_order, 1, ROLE_VIEW, RULE_KEEPS_TYPES, CHANNELS_LAST},
    {"NHWC2NCHW", change_order, 1, ROLE_VIEW, RULE_KEEPS_TYPES, CHANNELS_FIRST},
    {"PadImage", pad_image, 1},
    {"Reshape", reshape, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"ResizeNearest", resize_nearest, 1},
    {"Split", split, 1},
    {"Squeeze", squeeze, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"StopGradient", copy, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"Transpose", transpose, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
};

const rule_family caffe2_movement = {RULES, COUNT_OF(RULES)};
