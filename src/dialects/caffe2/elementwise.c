#include "ops/elementwise.h"
#include "dialects/caffe2/caffe2.h"

static void unary(planner *p)
{
    unary_params params = {p->variant, .beta = 1};
    if (p->variant == UNARY_LEAKY_RELU || p->variant == UNARY_ELU)
        params.alpha = attribute_float(p, "alpha", p->variant == UNARY_ELU ? 1 : 0.01);
    p->traits.has_fixed_range = p->variant == UNARY_SIGMOID || p->variant == UNARY_TANH;
    caffe2_finish(p, PLAN_STEP(p, &op_unary, &params, caffe2_real(p, 0)));
}

static void finish_clamped(planner *p, double low, double high)
{
    p->traits.clamp_low = low;
    p->traits.clamp_high = high;
    caffe2_finish(p, plan_clamp(p, caffe2_real(p, 0), low, high));
}

static void relu(planner *p)
{
    finish_clamped(p, 0, INFINITY);
}

static void clip(planner *p)
{
    finish_clamped(p, attribute_float(p, "min", -INFINITY), attribute_float(p, "max", INFINITY));
}

static void parametric_relu(planner *p)
{
    const slot *x = plan_input(p, 0);
    const slot *slopes =
        plan_along_axis(p, plan_input(p, 1), caffe2_channel_axis(p, x), x->shape.rank);
    plan_output(p, 0, plan_binary(p, BINARY_PRELU, x, slopes));
}

static void scale(planner *p)
{
    plan_output(
        p, 0,
        plan_binary_number(p, BINARY_MULTIPLY, plan_input(p, 0), attribute_float(p, "scale", 1)));
}

/* With `broadcast`, b's axes line up with a's from `axis` on; otherwise as in NumPy. */
static const slot *lined_up(planner *p, const slot *a, const slot *b)
{
    int64_t axis = attribute_int(p, "axis", -1);
    plan_supports(p, !attribute_present(p, "axis_str"), "axis_str is not supported");
    if (!attribute_int(p, "broadcast", 0) || axis == -1 ||
        !plan_require(p, axis >= 0 && axis <= a->shape.rank - b->shape.rank,
                      "the shape %s does not fit %s from axis %lld", shape_format(&b->shape).text,
                      shape_format(&a->shape).text, (long long)axis))
        return b;
    shape wider = b->shape;
    while (wider.rank < a->shape.rank - axis)
        wider.dims[wider.rank++] = 1;
    return plan_reshape(p, b, &wider);
}

static void binary(planner *p)
{
    const slot *a = plan_input(p, 0);
    plan_output(p, 0, plan_binary(p, p->variant, a, lined_up(p, a, plan_input(p, 1))));
}

static void sum(planner *p)
{
    const slot *total = caffe2_real(p, 0);
    for (size_t i = 1; i < p->node->inputs.count; i++)
        total = plan_binary(p, BINARY_ADD, total, caffe2_real(p, i));
    caffe2_finish(p, total);
}

static void quantize(planner *p)
{
    caffe2_finish(p, caffe2_real(p, 0));
}

static void dequantize(planner *p)
{
    plan_output(p, 0, caffe2_real(p, 0));
}

static const rule RULES[] = {
    {"Abs", unary, 1, .variant = UNARY_ABS},
    {"Add", binary, 2, .variant = BINARY_ADD},
    {"Clip", clip, 1, ROLE_ACTIVATION},
    {"Div", binary, 2, .variant = BINARY_DIVIDE},
    {"EQ", binary, 2, .variant = BINARY_EQUAL},
    {"Elu", unary, 1, ROLE_ACTIVATION, .variant = UNARY_ELU},
    {"Exp", unary, 1, .variant = UNARY_EXP},
    {"Int8Add", sum, 2},
    {"Int8AddRelu", sum, 2},
    {"Int8Dequantize", dequantize, 1, ROLE_CONVERT},
    {"Int8LeakyRelu", unary, 1, ROLE_ACTIVATION, .variant = UNARY_LEAKY_RELU},
    {"Int8Quantize", quantize, 1, ROLE_CONVERT},
    {"Int8Relu", relu, 1, ROLE_ACTIVATION},
    {"Int8Sigmoid", unary, 1, ROLE_ACTIVATION, .variant = UNARY_SIGMOID},
    {"Int8Sum", sum, 1},
    {"Int8SumRelu", sum, 1},
    {"LeakyRelu", unary, 1, ROLE_ACTIVATION, .variant = UNARY_LEAKY_RELU},
    {"Log", unary, 1, .variant = UNARY_LOG},
    {"Mul", binary, 2, .variant = BINARY_MULTIPLY},
    {"Negative", unary, 1, .variant = UNARY_NEGATE},
    {"PRelu", parametric_relu, 2},
    {"Relu", relu, 1, ROLE_ACTIVATION},
    {"Scale", scale, 1},
    {"Sigmoid", unary, 1, ROLE_ACTIVATION, .variant = UNARY_SIGMOID},
    {"Sqrt", unary, 1, .variant = UNARY_SQRT},
    {"Sub", binary, 2, .variant = BINARY_SUBTRACT},
    {"Sum", sum, 1},
    {"Tanh", unary, 1, ROLE_ACTIVATION, .variant = UNARY_TANH},
};

const rule_family caffe2_elementwise = {RULES, COUNT_OF(RULES)};
