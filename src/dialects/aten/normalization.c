#include <float.h>

#include "dialects/aten/rules.h"
#include "dialects/aten/windows.h"
#include "dialects/normalize.h"

static double epsilon(planner *p)
{
    return arg_real(p, "eps", 1e-5);
}

/* NULL if it is not given. */
static const slot *per_channel(planner *p, const char *name, const slot *x)
{
    if (!arg_given(p, name))
        return NULL;
    const slot *vector = arg_operand(p, name, x->dtype);
    int axis = channel_axis(aten_channels(p), x->shape.rank);
    if (aten_needs_rank(p, x, 2, MAX_RANK))
        plan_require(
            p, vector->shape.rank == 1 && !dims_differ(vector->shape.dims[0], x->shape.dims[axis]),
            "\"%s\" has the shape %s, but the input has %s", name,
            shape_format(&vector->shape).text, shape_format(&x->shape).text);
    return plan_along_axis(p, vector, axis, x->shape.rank);
}

static void finish_channels(planner *p, const slot *y)
{
    aten_finish(p,
                plan_scale_and_shift(p, y, per_channel(p, "weight", y), per_channel(p, "bias", y)));
}

/* The further outputs serve training, and are empty here. */
static void finish_with_stored(planner *p, const slot *x)
{
    batch_statistics stored = {per_channel(p, "running_mean", x), per_channel(p, "running_var", x),
                               per_channel(p, "weight", x), per_channel(p, "bias", x), epsilon(p)};
    if (!plan_require(p, stored.mean && stored.variance, "the running statistics are missing"))
        return;
    aten_finish(p, plan_batch_normalize(p, x, stored));
    for (size_t i = 1; i < p->node->outputs.count; i++)
        aten_output(p, i, plan_broadcast(p, plan_scalar(p, x->dtype, 0), SHAPE(0)));
}

static void output_statistics(planner *p, const standardized *made, const shape *s)
{
    aten_output(p, 1, plan_reshape(p, made->mean, s));
    aten_output(p, 2, plan_reshape(p, made->inverse_deviation, s));
}

/* Over all axes from `first` on, but that of the channels. */
static void finish_with_own(planner *p, const slot *x, int first)
{
    plan_supports(p, !arg_given(p, "running_mean"),
                  "it updates its running statistics; call eval() before exporting");
    if (!aten_needs_rank(p, x, 2, MAX_RANK))
        return;
    bool reduced[MAX_RANK] = {0};
    int channels = channel_axis(aten_channels(p), x->shape.rank);
    for (int axis = first; axis < x->shape.rank; axis++)
        reduced[axis] = axis != channels;
    standardized made = plan_standardize(p, x, reduced, epsilon(p));
    finish_channels(p, made.result);
    if (first == 0)
        output_statistics(p, &made, SHAPE(x->shape.dims[channels]));
}

static void plan_batch_norm(planner *p)
{
    if (arg_int(p, "training", 0))
        finish_with_own(p, aten_self(p), 0);
    else
        finish_with_stored(p, aten_self(p));
}

static void plan_instance_norm(planner *p)
{
    if (arg_int(p, "use_input_stats", 0) || aten_channels(p) == CHANNELS_LAST)
        finish_with_own(p, aten_self(p), 1);
    else
        finish_with_stored(p, aten_self(p));
}

static void plan_group_norm(planner *p)
{
    const slot *x = aten_self(p);
    dim groups = arg_dim(p, arg_given(p, "group") ? "group" : "num_groups", 0);
    standardized made = plan_standardize_groups(p, x, groups, epsilon(p));
    finish_channels(p, made.result);
    output_statistics(p, &made, SHAPE(x->shape.dims[0], groups));
}

static int first_normalized_axis(planner *p, const slot *x)
{
    size_t count = arg_given(p, "normalized_shape") ? arg_dims(p, "normalized_shape").count : 1;
    return plan_axis(p, -(int64_t)count, x->shape.rank);
}

static void plan_layer_norm(planner *p)
{
    const slot *x = aten_self(p);
    standardized made =
        plan_standardize_range(p, x, first_normalized_axis(p, x), x->shape.rank, epsilon(p));
    aten_finish(p, plan_scale_and_shift(p, made.result, arg_optional(p, "weight"),
                                        arg_optional(p, "bias")));
    output_statistics(p, &made, &made.mean->shape);
}

enum { PYTORCH, TICO };

static void plan_rms_norm(planner *p)
{
    const slot *x = aten_self(p);
    double least = x->dtype == DTYPE_FLOAT64 ? DBL_EPSILON : FLT_EPSILON;
    const slot *y = plan_rms_normalize(p, x, first_normalized_axis(p, x),
                                       arg_real(p, "eps", p->variant == TICO ? 1e-6 : least));
    aten_finish(p, plan_scale_and_shift(p, y, arg_optional(p, "weight"), NULL));
}

static const rule RULES[] = {
    {"aten._native_batch_norm_legit.no_stats", plan_batch_norm, 1},
    {"aten._native_batch_norm_legit_no_training.default", plan_batch_norm, 3},
    {"aten.batch_norm.default", plan_batch_norm, 1},
    {"aten.group_norm.default", plan_group_norm, 1},
    {"aten.instance_norm.default", plan_instance_norm, 1},
    {"aten.layer_norm.default", plan_layer_norm, 1},
    {"aten.native_group_norm.default", plan_group_norm, 1},
    {"aten.native_layer_norm.default", plan_layer_norm, 1},
    {"aten.rms_norm.default", plan_rms_norm, 1, .variant = PYTORCH},
    {"circle_custom.instance_norm.default", plan_instance_norm, 1},
    {"circle_custom.rms_norm.default", plan_rms_norm, 2, .variant = TICO},
};

const rule_family aten_normalization = {RULES, COUNT_OF(RULES)};
