/* Operators that keep every element, or its value. */
#include "dialects/onnx/onnx.h"
#include "ops/recode.h"

static void identity(planner *p)
{
    plan_output(p, 0, plan_input(p, 0));
}

/* From opset 18, a plain tensor counts as an optional that holds it. */
static void optional_has_element(planner *p)
{
    plan_output(p, 0, plan_scalar(p, DTYPE_BOOL, plan_input(p, 0) != NULL));
}

static void dropout(planner *p)
{
    const slot *x = plan_input(p, 0);
    bool trains = plan_peek_number(p, plan_input(p, 2), 0) != 0;
    plan_supports(p, !trains || plan_peek_number(p, plan_input(p, 1), 0.5) == 0,
                  "training_mode draws random numbers, which is not supported");
    plan_output(p, 0, x);
    const slot *kept = plan_scalar(p, onnx_opset(p) < 10 ? x->dtype : DTYPE_BOOL, 1);
    plan_output(p, 1, plan_broadcast(p, kept, &x->shape));
}

static void reshape(planner *p)
{
    const slot *x = plan_input(p, 0);
    plan_require(p, plan_input(p, 1) || attribute_present(p, "shape"), "the shape is missing");
    if (plan_input(p, 1) && plan_input(p, 1)->dtype == DTYPE_UNKNOWN)
        plan_defer(p);
    shape wanted = plan_shape_of(p, onnx_list(p, "shape", 1));
    bool is_ranked = x->shape.rank != RANK_UNKNOWN, copies = !attribute_int(p, "allowzero", 0);
    for (int i = 0; i < wanted.rank; i++)
        if (wanted.dims[i] == 0 && copies &&
            plan_require(p, !is_ranked || i < x->shape.rank,
                         "the new shape copies axis %d, which the shape %s lacks", i,
                         shape_format(&x->shape).text))
            wanted.dims[i] = is_ranked ? x->shape.dims[i] : DIM_UNKNOWN;
    wanted = plan_complete_shape(p, &x->shape, wanted);
    plan_output(p, 0,
                is_ranked && x->dtype != DTYPE_UNKNOWN ? plan_reshape(p, x, &wanted)
                                                       : plan_placeholder(p, x->dtype, &wanted));
}

const slot *onnx_as_matrix(planner *p, const slot *x, int axis)
{
    const shape *s = &x->shape;
    return plan_reshape(p, x, SHAPE(shape_product(s, 0, axis), shape_product(s, axis, s->rank)));
}

static void flatten(planner *p)
{
    const slot *x = plan_input(p, 0);
    int rank = x->shape.rank;
    int axis = attribute_int(p, "axis", 1) == rank ? rank : onnx_axis(p, 1, rank);
    plan_output(p, 0, onnx_as_matrix(p, x, axis));
}

static void squeeze(planner *p)
{
    const slot *x = plan_input(p, 0);
    int_list axes = onnx_known_list(p, "axes", 1);
    bool chosen[MAX_RANK];
    plan_axis_set(p, axes, x->shape.rank, chosen);
    if (axes.count == 0 && !shape_is_known(&x->shape))
        plan_defer(p);
    for (int i = 0; axes.count == 0 && i < x->shape.rank; i++)
        chosen[i] = x->shape.dims[i] == 1;
    plan_output(p, 0, plan_squeeze(p, x, chosen));
}

static void unsqueeze(planner *p)
{
    const slot *x = plan_input(p, 0);
    int_list axes = onnx_known_list(p, "axes", 1);
    shape wider = x->shape;
    for (size_t i = 0; i < axes.count && plan_ok(p); i++)
        plan_check(p, shape_append(&wider, 1, plan_error(p)));
    bool added[MAX_RANK];
    plan_axis_set(p, axes, wider.rank, added);
    for (int i = 0, next = 0; i < wider.rank; i++)
        wider.dims[i] = added[i] ? 1 : x->shape.dims[next++];
    plan_output(p, 0, plan_reshape(p, x, &wider));
}

static void transpose(planner *p)
{
    const slot *x = plan_input(p, 0);
    permutation order = {.rank = x->shape.rank};
    for (int i = 0; i < order.rank; i++)
        order.axes[i] = order.rank - 1 - i;
    if (attribute_present(p, "perm"))
        order = plan_permutation_of(p, attribute_ints(p, "perm"));
    p->traits.transpose = order;
    plan_output(p, 0, plan_transpose(p, x, &order));
}

const slot *onnx_cast(planner *p, const slot *x, dtype type)
{
    if (type == DTYPE_FLOAT8_E8M0FNU)
        ATTRIBUTE_CHOICE(p, "round_mode", "up");
    if (dtype_is_float(type) && dtype_bits(type) == 8 && !attribute_int(p, "saturate", 1))
        return PLAN_STEP(p, &op_overflowing_cast, &type, plan_cast(p, x, DTYPE_FLOAT32));
    /* Out of range, the narrowest integers keep the low bits. */
    if (dtype_is_float(x->dtype) && dtype_is_integer(type) && dtype_bits(type) < 8)
        x = plan_cast(p, x, DTYPE_INT32);
    return plan_cast(p, x, type);
}

static void bit_cast(planner *p)
{
    dtype type = onnx_type_attribute(p, "to", DTYPE_UNKNOWN);
    plan_output(p, 0, PLAN_STEP(p, &op_bit_cast, &type, plan_input(p, 0)));
}

static void convert(planner *p, dtype type)
{
    const slot *x = plan_input(p, 0);
    if (dtype_is_float(x->dtype) && dtype_is_float(type))
        p->traits.role = ROLE_CONVERT;
    plan_supports(p, dtype_in(type, DTYPES_NUMBER), "a cast to %s is not supported",
                  dtype_name(type));
    plan_output(p, 0, onnx_cast(p, x, type));
}

static void cast(planner *p)
{
    convert(p, onnx_type_attribute(p, "to", DTYPE_UNKNOWN));
}

static void cast_like(planner *p)
{
    convert(p, plan_input(p, 1)->dtype);
}

/* clang-format off */
RULE_TABLE(onnx_view_rules, "",
    {"BitCast", bit_cast, 1, ROLE_COMPUTE, RULE_KEEPS_TYPES},
    {"Cast", cast, 1, ROLE_COMPUTE, RULE_KEEPS_TYPES},
    {"CastLike", cast_like, 2, ROLE_COMPUTE, RULE_KEEPS_TYPES},
    {"Dropout", dropout, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"Flatten", flatten, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"Identity", identity, 1, ROLE_VIEW, RULE_KEEPS_TYPES | RULE_ANY_RANK | RULE_TAKES_SEQUENCES},
    {"OptionalGetElement", identity, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"OptionalHasElement", optional_has_element, 0, ROLE_SHAPE, RULE_KEEPS_TYPES},
    {"Reshape", reshape, 1, ROLE_VIEW, RULE_KEEPS_TYPES | RULE_ANY_RANK},
    {"Squeeze", squeeze, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"Transpose", transpose, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"Unsqueeze", unsqueeze, 1, ROLE_VIEW, RULE_KEEPS_TYPES});
