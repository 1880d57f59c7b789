/* Operators on pairs and triples of elements, of tensors or of Python's numbers. */
#include "dialects/aten/rules.h"

static const char *first_name(const planner *p)
{
    return arg_given(p, "a") ? "a" : "self";
}

static const char *second_name(const planner *p)
{
    return arg_given(p, "b") ? "b" : arg_given(p, "exponent") ? "exponent" : "other";
}

static const slot *operand(planner *p, const char *name)
{
    return arg_operand(p, name, aten_work_type(p));
}

static const slot *scaled_by(planner *p, const slot *x, const char *factor)
{
    return arg_given(p, factor) ? plan_binary(p, BINARY_MULTIPLY, x, operand(p, factor)) : x;
}

/* Only addition and subtraction have an alpha. */
static const slot *combine(planner *p, binary_function function, dtype type)
{
    const slot *a = arg_operand(p, first_name(p), type), *b = arg_operand(p, second_name(p), type);
    return plan_binary(p, function, a, scaled_by(p, b, "alpha"));
}

static void plan_arithmetic(planner *p)
{
    aten_finish(p, combine(p, p->variant, aten_work_type(p)));
}

static void plan_comparison(planner *p)
{
    aten_finish(p, combine(p, p->variant, arg_common_type(p, first_name(p), second_name(p))));
}

static void plan_logic(planner *p)
{
    aten_finish(p, combine(p, p->variant, DTYPE_BOOL));
}

static void plan_reversed_subtraction(planner *p)
{
    const slot *x = scaled_by(p, operand(p, "self"), "alpha");
    aten_finish(p, plan_binary(p, BINARY_SUBTRACT, operand(p, "other"), x));
}

static void plan_rounded_division(planner *p)
{
    enum { EXACT, TRUNCATED, FLOORED };
    int mode = ARG_CHOICE(p, "rounding_mode", "", "trunc", "floor");
    const slot *y =
        combine(p, mode == FLOORED ? BINARY_FLOOR_DIVIDE : BINARY_DIVIDE, aten_work_type(p));
    aten_finish(p, mode == TRUNCATED ? plan_unary(p, UNARY_TRUNCATE, y) : y);
}

/* PyTorch has exact, and much faster, forms for the common exponents. */
static void plan_power(planner *p)
{
    const slot *x = aten_self(p);
    double exponent = arg_literal(p, "exponent") ? arg_real(p, "exponent", 1) : 1;
    if (exponent == 2 || exponent == 3) {
        const slot *y = plan_binary(p, BINARY_MULTIPLY, x, x);
        aten_finish(p, exponent == 2 ? y : plan_binary(p, BINARY_MULTIPLY, y, x));
    } else if (fabs(exponent) == 0.5) {
        aten_finish(p, plan_unary(p, exponent > 0 ? UNARY_SQRT : UNARY_RSQRT, x));
    } else {
        aten_finish(p, combine(p, BINARY_POWER, x->dtype));
    }
}

static void plan_added_product(planner *p)
{
    const slot *first = scaled_by(p, operand(p, "tensor1"), "value");
    const slot *term = plan_binary(p, p->variant, first, operand(p, "tensor2"));
    aten_finish(p, plan_binary(p, BINARY_ADD, aten_self(p), term));
}

static void plan_lerp(planner *p)
{
    const slot *start = aten_self(p);
    const slot *way = plan_binary(p, BINARY_SUBTRACT, operand(p, "end"), start);
    aten_finish(p, plan_binary(p, BINARY_ADD, start, scaled_by(p, way, "weight")));
}

static void plan_where(planner *p)
{
    const slot *condition = arg_operand(p, "condition", DTYPE_BOOL);
    aten_finish(p, plan_select(p, condition, operand(p, "self"), operand(p, "other")));
}

static void plan_masked_fill(planner *p)
{
    const slot *mask = arg_operand(p, "mask", DTYPE_BOOL);
    aten_finish(p, plan_select(p, mask, operand(p, "value"), aten_self(p)));
}

#define WITH_SCALAR(name, plan, function, rule_flags)                                 \
    {"aten." name ".Tensor", plan, 1, .flags = (rule_flags), .variant = (function)},  \
    {                                                                                 \
        "aten." name ".Scalar", plan, 1, .flags = (rule_flags), .variant = (function) \
    }
#define ARITHMETIC(name, function) WITH_SCALAR(name, plan_arithmetic, function, 0)
#define COMPARISON(name, function)                                  \
    WITH_SCALAR(name, plan_comparison, function, RULE_KEEPS_TYPES), \
    {                                                               \
        "_operator." name, plan_comparison, .variant = (function)   \
    }

static const rule RULES[] = {
    ARITHMETIC("add", BINARY_ADD),
    ARITHMETIC("sub", BINARY_SUBTRACT),
    ARITHMETIC("mul", BINARY_MULTIPLY),
    ARITHMETIC("div", BINARY_DIVIDE),
    ARITHMETIC("true_divide", BINARY_DIVIDE),
    ARITHMETIC("fmod", BINARY_REMAINDER),
    ARITHMETIC("remainder", BINARY_MODULO),
    ARITHMETIC("bitwise_and", BINARY_AND),
    ARITHMETIC("bitwise_or", BINARY_OR),
    ARITHMETIC("bitwise_xor", BINARY_XOR),
    ARITHMETIC("__and__", BINARY_AND),
    ARITHMETIC("__or__", BINARY_OR),
    ARITHMETIC("__xor__", BINARY_XOR),
    ARITHMETIC("__lshift__", BINARY_SHIFT_LEFT),
    ARITHMETIC("__rshift__", BINARY_SHIFT_RIGHT),
    COMPARISON("eq", BINARY_EQUAL),
    COMPARISON("ne", BINARY_NOT_EQUAL),
    COMPARISON("lt", BINARY_LESS),
    COMPARISON("le", BINARY_LESS_EQUAL),
    COMPARISON("gt", BINARY_GREATER),
    COMPARISON("ge", BINARY_GREATER_EQUAL),
    WITH_SCALAR("rsub", plan_reversed_subtraction, 0, 0),
    WITH_SCALAR("lerp", plan_lerp, 0, 0),
    WITH_SCALAR("masked_fill", plan_masked_fill, 0, 0),
    {"aten.addcdiv.default", plan_added_product, 3, .variant = BINARY_DIVIDE},
    {"aten.addcmul.default", plan_added_product, 3, .variant = BINARY_MULTIPLY},
    {"aten.atan2.default", plan_arithmetic, 2, .variant = BINARY_ATAN2},
    {"aten.div.Scalar_mode", plan_rounded_division, 1},
    {"aten.div.Tensor_mode", plan_rounded_division, 1},
    {"aten.floor_divide.default", plan_arithmetic, 1, .variant = BINARY_FLOOR_DIVIDE},
    {"aten.logical_and.default", plan_logic, 2, .variant = BINARY_AND},
    {"aten.logical_or.default", plan_logic, 2, .variant = BINARY_OR},
    {"aten.logical_xor.default", plan_logic, 2, .variant = BINARY_XOR},
    {"aten.max.other", plan_arithmetic, 2, .variant = BINARY_MAXIMUM},
    {"aten.maximum.default", plan_arithmetic, 2, .variant = BINARY_MAXIMUM},
    {"aten.min.other", plan_arithmetic, 2, .variant = BINARY_MINIMUM},
    {"aten.minimum.default", plan_arithmetic, 2, .variant = BINARY_MINIMUM},
    {"aten.pow.Scalar", plan_arithmetic, 1, .variant = BINARY_POWER},
    {"aten.pow.Tensor_Scalar", plan_power, 1},
    {"aten.pow.Tensor_Tensor", plan_arithmetic, 2, .variant = BINARY_POWER},
    {"aten.where.Scalar", plan_where, 1},
    {"aten.where.ScalarOther", plan_where, 2},
    {"aten.where.ScalarSelf", plan_where, 2},
    {"aten.where.self", plan_where, 3},
    {"_operator.add", plan_arithmetic, .variant = BINARY_ADD},
    {"_operator.and_", plan_arithmetic, .variant = BINARY_AND},
    {"_operator.floordiv", plan_arithmetic, .variant = BINARY_FLOOR_DIVIDE},
    {"_operator.mod", plan_arithmetic, .variant = BINARY_MODULO},
    {"_operator.mul", plan_arithmetic, .variant = BINARY_MULTIPLY},
    {"_operator.or_", plan_arithmetic, .variant = BINARY_OR},
    {"_operator.pow", plan_arithmetic, .variant = BINARY_POWER},
    {"_operator.sub", plan_arithmetic, .variant = BINARY_SUBTRACT},
    {"_operator.truediv", plan_arithmetic, .variant = BINARY_DIVIDE},
    {"torch.sym_max", plan_arithmetic, .variant = BINARY_MAXIMUM},
    {"torch.sym_min", plan_arithmetic, .variant = BINARY_MINIMUM},
};

const rule_family aten_arithmetic = {RULES, COUNT_OF(RULES)};
