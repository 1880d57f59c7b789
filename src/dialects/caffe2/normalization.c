#include "dialects/caffe2/caffe2.h"
#include "dialects/local_response.h"
#include "dialects/normalize.h"

static const slot *per_channel(planner *p, size_t index)
{
    const slot *x = plan_input(p, 0);
    return plan_along_axis(p, plan_input(p, index), caffe2_channel_axis(p, x), x->shape.rank);
}

static void batch_normalization(planner *p)
{
    caffe2_require_inference(p);
    batch_statistics stored = {per_channel(p, 3), per_channel(p, 4), per_channel(p, 1),
                               per_channel(p, 2), attribute_float(p, "epsilon", 1e-5)};
    plan_output(p, 0, plan_batch_normalize(p, plan_input(p, 0), stored));
}

static void finish_affine(planner *p, const slot *x)
{
    plan_output(p, 0, plan_scale_and_shift(p, x, per_channel(p, 1), per_channel(p, 2)));
}

static void affine_channel(planner *p)
{
    finish_affine(p, plan_input(p, 0));
}

static void instance_normalization(planner *p)
{
    const slot *x = plan_input(p, 0);
    int first = first_spatial_axis(caffe2_order(p));
    double epsilon = attribute_float(p, "epsilon", 1e-5);
    finish_affine(p,
                  plan_standardize_range(p, x, first, first + x->shape.rank - 2, epsilon).result);
}

static void local_response(planner *p)
{
    const slot *x = plan_input(p, 0);
    int64_t size = attribute_int(p, "size", 0);
    plan_require(p, size % 2 == 1, "size must be odd and positive");
    const slot *energy =
        plan_local_energy(p, x, caffe2_channel_axis(p, x), size, attribute_float(p, "alpha", 0),
                          attribute_float(p, "bias", 1));
    const slot *divisor =
        plan_binary_number(p, BINARY_POWER, energy, attribute_float(p, "beta", 0));
    plan_output(p, 0, plan_binary(p, BINARY_DIVIDE, x, divisor));
    plan_output(p, 1, energy);
}

static void softmax(planner *p)
{
    const slot *x = caffe2_real(p, 0);
    p->traits.has_fixed_range = true;
    const slot *rows = plan_softmax(p, caffe2_as_matrix(p, x, "axis"), 1, false);
    caffe2_finish(p, plan_reshape(p, rows, &x->shape));
}

static const rule RULES[] = {
    {"AffineChannel", affine_channel, 3},
    {"InstanceNorm", instance_normalization, 3},
    {"Int8Softmax", softmax, 1},
    {"LRN", local_response, 1},
    {"Softmax", softmax, 1},
    {"SpatialBN", batch_normalization, 5},
};

const rule_family caffe2_normalization = {RULES, COUNT_OF(RULES)};
