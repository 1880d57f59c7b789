#include "dialects/onnx/onnx.h"

static const slot *per_channel(planner *p, size_t input)
{
    const slot *x = plan_input(p, 0), *given = plan_cast(p, plan_input(p, input), x->dtype);
    /* Before opset 9, spatial=0 gives one value per element of a sample. */
    if (given->shape.rank > 1)
        return given;
    plan_require(p, x->shape.rank < 2 || !dims_differ(given->shape.dims[0], x->shape.dims[1]),
                 "input %zu has the shape %s, but the data has %s", input,
                 shape_format(&given->shape).text, shape_format(&x->shape).text);
    return plan_along_axis(p, given, 1, x->shape.rank);
}

static void batch_normalization(planner *p)
{
    plan_supports(p, !attribute_int(p, "training_mode", 0), "training_mode is not supported");
    const slot *variance =
        plan_binary_number(p, BINARY_ADD, per_channel(p, 4), attribute_float(p, "epsilon", 1e-5));
    const slot *factor =
        plan_binary(p, BINARY_DIVIDE, per_channel(p, 1), plan_unary(p, UNARY_SQRT, variance));
    const slot *offset = plan_binary(p, BINARY_SUBTRACT, per_channel(p, 2),
                                     plan_binary(p, BINARY_MULTIPLY, per_channel(p, 3), factor));
    const slot *scaled = plan_binary(p, BINARY_MULTIPLY, plan_input(p, 0), factor);
    plan_output(p, 0, plan_binary(p, BINARY_ADD, scaled, offset));
}

/* clang-format off */
RULE_TABLE(onnx_normalization_rules, "",
    {"BatchNormalization", batch_normalization, 5});
