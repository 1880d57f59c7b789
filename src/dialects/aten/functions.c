/* Mathematical functions of single elements. */
#include <float.h>

#include "dialects/aten/rules.h"

static void plan_function(planner *p)
{
    aten_finish(p, plan_unary(p, p->variant, aten_self(p)));
}

static void plan_square(planner *p)
{
    const slot *x = aten_self(p);
    aten_finish(p, plan_binary(p, BINARY_MULTIPLY, x, x));
}

static void plan_exp2(planner *p)
{
    const slot *x = aten_self(p);
    aten_finish(p, plan_binary(p, BINARY_POWER, plan_scalar(p, x->dtype, 2), x));
}

static void plan_logical_not(planner *p)
{
    aten_finish(p, plan_unary(p, UNARY_NOT, plan_cast(p, plan_input(p, 0), DTYPE_BOOL)));
}

static const slot *real_input(planner *p)
{
    const slot *x = plan_input(p, 0);
    return dtype_is_float(x->dtype) ? x : plan_cast(p, x, DTYPE_FLOAT32);
}

static void plan_float_test(planner *p)
{
    aten_finish(p, plan_unary(p, p->variant, real_input(p)));
}

static void plan_is_finite(planner *p)
{
    const slot *size = plan_unary(p, UNARY_ABS, real_input(p));
    aten_finish(p, plan_binary_number(p, BINARY_LESS, size, INFINITY));
}

/* Unlike NumPy's, the sign of NaN is 0. */
static void plan_sign(planner *p)
{
    const slot *x = aten_self(p), *y = plan_unary(p, UNARY_SIGN, x);
    if (dtype_is_float(x->dtype))
        y = plan_select(p, plan_unary(p, UNARY_IS_NAN, x), plan_scalar(p, x->dtype, 0), y);
    aten_finish(p, y);
}

static double largest_finite(dtype type)
{
    switch (type) {
    case DTYPE_FLOAT16: return 0x1.ffcp15;
    case DTYPE_BFLOAT16: return 0x1.fep127;
    case DTYPE_FLOAT32: return FLT_MAX;
    default: return DBL_MAX;
    }
}

static void plan_nan_to_num(planner *p)
{
    const slot *x = aten_self(p), *y = x;
    double largest = largest_finite(aten_result_type(p));
    if (dtype_is_float(x->dtype)) {
        y = plan_select(p, plan_unary(p, UNARY_IS_NAN, x),
                        plan_scalar(p, x->dtype, arg_real(p, "nan", 0)), y);
        y = plan_select(p, plan_binary_number(p, BINARY_EQUAL, x, INFINITY),
                        plan_scalar(p, x->dtype, arg_real(p, "posinf", largest)), y);
        y = plan_select(p, plan_binary_number(p, BINARY_EQUAL, x, -INFINITY),
                        plan_scalar(p, x->dtype, arg_real(p, "neginf", -largest)), y);
    }
    aten_finish(p, y);
}

#define FUNCTION(name, function)                                         \
    {                                                                    \
        "aten." name ".default", plan_function, 1, .variant = (function) \
    }

static const rule RULES[] = {
    FUNCTION("abs", UNARY_ABS),
    FUNCTION("acos", UNARY_ACOS),
    FUNCTION("acosh", UNARY_ACOSH),
    FUNCTION("asin", UNARY_ASIN),
    FUNCTION("asinh", UNARY_ASINH),
    FUNCTION("atan", UNARY_ATAN),
    FUNCTION("atanh", UNARY_ATANH),
    FUNCTION("bitwise_not", UNARY_NOT),
    FUNCTION("ceil", UNARY_CEIL),
    FUNCTION("cos", UNARY_COS),
    FUNCTION("cosh", UNARY_COSH),
    FUNCTION("erf", UNARY_ERF),
    FUNCTION("exp", UNARY_EXP),
    FUNCTION("expm1", UNARY_EXPM1),
    FUNCTION("floor", UNARY_FLOOR),
    FUNCTION("log", UNARY_LOG),
    FUNCTION("log10", UNARY_LOG10),
    FUNCTION("log1p", UNARY_LOG1P),
    FUNCTION("log2", UNARY_LOG2),
    FUNCTION("neg", UNARY_NEGATE),
    FUNCTION("reciprocal", UNARY_RECIPROCAL),
    FUNCTION("round", UNARY_ROUND),
    FUNCTION("rsqrt", UNARY_RSQRT),
    FUNCTION("sin", UNARY_SIN),
    FUNCTION("sinh", UNARY_SINH),
    FUNCTION("sqrt", UNARY_SQRT),
    FUNCTION("tan", UNARY_TAN),
    FUNCTION("trunc", UNARY_TRUNCATE),
    {"aten.exp2.default", plan_exp2, 1},
    {"aten.isfinite.default", plan_is_finite, 1},
    {"aten.isinf.default", plan_float_test, 1, .variant = UNARY_IS_INFINITE},
    {"aten.isnan.default", plan_float_test, 1, .variant = UNARY_IS_NAN},
    {"aten.logical_not.default", plan_logical_not, 1},
    {"aten.nan_to_num.default", plan_nan_to_num, 1},
    {"aten.sign.default", plan_sign, 1},
    {"aten.square.default", plan_square, 1},
    {"_operator.neg", plan_function, 1, .variant = UNARY_NEGATE},
    {"torch.sym_not", plan_logical_not, 1},
};

const rule_family aten_functions = {RULES, COUNT_OF(RULES)};
