/* Operators that make a tensor from attributes and shapes. */
#include "dialects/onnx/onnx.h"

static const slot *from_attribute(planner *p, const attribute *a)
{
    shape s = {a->is_list, {(dim)a->count}};
    if (a->kind == ATTRIBUTE_TENSOR)
        return plan_stored(p, a->tensor);
    if (a->kind == ATTRIBUTE_INTS)
        return plan_literal(p, DTYPE_INT64, &s, a->ints);
    if (!plan_supports(p, a->kind == ATTRIBUTE_FLOATS, "%s is not supported", a->name))
        return NULL;
    return plan_cast(p, plan_literal(p, DTYPE_FLOAT64, &s, a->floats), DTYPE_FLOAT32);
}

static void constant_value(planner *p)
{
    if (plan_require(p, p->node->attributes.count == 1, "there must be exactly one value"))
        plan_output(p, 0, from_attribute(p, &p->node->attributes.items[0]));
}

static void constant_of_shape(planner *p)
{
    const attribute *given = attribute_of_kind(p, "value", ATTRIBUTE_TENSOR);
    const slot *fill = given ? plan_stored(p, given->tensor) : plan_scalar(p, DTYPE_FLOAT32, 0);
    shape wanted = plan_shape_of(p, plan_peek_dims(p, plan_input(p, 0)));
    plan_output(p, 0, plan_broadcast(p, plan_reshape(p, fill, &(shape){0}), &wanted));
}

static void shape_of(planner *p)
{
    const shape *s = &plan_input(p, 0)->shape;
    if (s->rank == RANK_UNKNOWN) {
        plan_output(p, 0, plan_placeholder(p, DTYPE_INT64, SHAPE(DIM_UNKNOWN)));
        return;
    }
    axis_range axes = plan_python_range(p, s->rank, attribute_int(p, "start", 0),
                                        attribute_int(p, "end", s->rank), 1);
    plan_output(p, 0, plan_dims(p, DTYPE_INT64, SHAPE(axes.count), s->dims + axes.start));
}

static void size_of(planner *p)
{
    const shape *s = &plan_input(p, 0)->shape;
    dim count = s->rank == RANK_UNKNOWN ? DIM_UNKNOWN : shape_product(s, 0, s->rank);
    plan_output(p, 0, plan_dims(p, DTYPE_INT64, &(shape){0}, &count));
}

/* clang-format off */
RULE_TABLE(onnx_constant_rules, "",
    {"Constant", constant_value, 0, ROLE_COMPUTE, RULE_KEEPS_TYPES},
    {"ConstantOfShape", constant_of_shape, 1, ROLE_COMPUTE, RULE_KEEPS_TYPES},
    {"Shape", shape_of, 1, ROLE_SHAPE, RULE_KEEPS_TYPES | RULE_ANY_RANK},
    {"Size", size_of, 1, ROLE_SHAPE, RULE_KEEPS_TYPES | RULE_ANY_RANK});
