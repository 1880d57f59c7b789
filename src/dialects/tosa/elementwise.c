#include <float.h>

#include "dialects/tosa/tosa.h"

static void unary(planner *p)
{
    p->traits.has_fixed_range = p->variant == UNARY_SIGMOID || p->variant == UNARY_TANH;
    tosa_finish(p, plan_unary(p, p->variant, plan_input(p, 0)));
}

static void binary(planner *p)
{
    tosa_finish(p, plan_binary(p, p->variant, plan_input(p, 0), plan_input(p, 1)));
}

static const slot *replace_nan(planner *p, const slot *x, const slot *replacement)
{
    return plan_select(p, plan_unary(p, UNARY_IS_NAN, x), replacement, x);
}

static void extreme(planner *p)
{
    const slot *a = plan_input(p, 0), *b = plan_input(p, 1);
    if (tosa_ignores_nan(p, a)) {
        a = replace_nan(p, a, b);
        b = replace_nan(p, b, a);
    }
    tosa_finish(p, plan_binary(p, p->variant, a, b));
}

/* `names` are those of 1.x, of 0.80 for floats and of 0.80 for integers. */
static double clamp_limit(planner *p, bool is_float, const char *const names[3])
{
    const char *name = attribute_present(p, names[0]) ? names[0] : names[is_float ? 1 : 2];
    plan_require(p, attribute_present(p, name), "a limit is missing");
    return is_float ? attribute_float(p, name, 0) : (double)attribute_int(p, name, 0);
}

static void clamp(planner *p)
{
    static const char *const lower[] = {"min_val", "min_fp", "min_int"};
    static const char *const upper[] = {"max_val", "max_fp", "max_int"};
    const slot *x = plan_input(p, 0);
    bool is_float = dtype_is_float(x->dtype);
    double low = clamp_limit(p, is_float, lower), high = clamp_limit(p, is_float, upper);
    plan_require(p, low <= high, "the limits %g and %g are not in order", low, high);
    if (is_float) {
        /* Converters write a ReLU's open end as the largest float32. */
        p->traits.clamp_low = low > -FLT_MAX ? low : -INFINITY;
        p->traits.clamp_high = high < FLT_MAX ? high : INFINITY;
    }
    if (tosa_ignores_nan(p, x))
        x = replace_nan(p, x, plan_scalar(p, x->dtype, low));
    tosa_finish(p, plan_clamp(p, x, low, high));
}

static void negate(planner *p)
{
    const slot *x = plan_input(p, 0);
    if (dtype_is_float(x->dtype) || dtype_bits(x->dtype) > 32) {
        tosa_finish(p, plan_unary(p, UNARY_NEGATE, x));
        return;
    }
    int64_t offset = tosa_integer(p, "input1_zp", 1) + tosa_integer(p, "output_zp", 2);
    const slot *y = plan_binary(p, BINARY_SUBTRACT, plan_scalar(p, DTYPE_INT64, (double)offset),
                                plan_cast(p, x, DTYPE_INT64));
    tosa_finish(p, tosa_saturate(p, y, x->dtype));
}

/* Adds the last bit shifted out, if there is one. */
static const slot *rounding_shift(planner *p, const slot *x, const slot *count)
{
    const slot *one_less = plan_binary_number(p, BINARY_SUBTRACT, count, 1);
    const slot *carry = plan_binary(p, BINARY_AND, plan_binary(p, BINARY_SHIFT_RIGHT, x, one_less),
                                    plan_binary_number(p, BINARY_MINIMUM, count, 1));
    return plan_binary(p, BINARY_ADD, plan_binary(p, BINARY_SHIFT_RIGHT, x, count), carry);
}

static void multiply(planner *p)
{
    const slot *a = plan_input(p, 0), *b = plan_input(p, 1);
    int64_t shift = tosa_integer(p, "shift", 2);
    plan_require(p, shift == 0 || (a->dtype == DTYPE_INT32 && shift > 0 && shift < 64),
                 "a product of %s cannot be shifted by %lld", dtype_name(a->dtype),
                 (long long)shift);
    dtype type = dtype_is_float(a->dtype) ? a->dtype : tosa_result_type(p);
    dtype wide = shift ? DTYPE_INT64 : type;
    const slot *y = plan_binary(p, BINARY_MULTIPLY, plan_cast(p, a, wide), plan_cast(p, b, wide));
    if (shift)
        y = rounding_shift(p, y, plan_scalar(p, wide, (double)shift));
    tosa_finish(p, plan_cast(p, y, type));
}

static void arithmetic_right_shift(planner *p)
{
    const slot *x = plan_input(p, 0), *count = plan_input(p, 1);
    tosa_finish(p, attribute_int(p, "round", 0) ? rounding_shift(p, x, count)
                                                : plan_binary(p, BINARY_SHIFT_RIGHT, x, count));
}

static void logical_right_shift(planner *p)
{
    const slot *x = plan_input(p, 0);
    const slot *y = plan_binary(p, BINARY_SHIFT_RIGHT, tosa_as_unsigned(p, x),
                                tosa_as_unsigned(p, plan_input(p, 1)));
    tosa_finish(p, plan_cast(p, y, x->dtype));
}

/* A binary search for the highest bit that is set. */
static void count_leading_zeros(planner *p)
{
    const slot *x = plan_input(p, 0), *rest = tosa_as_unsigned(p, x);
    dtype type = rest->dtype;
    const slot *zeros = plan_scalar(p, type, dtype_bits(type));
    for (unsigned width = dtype_bits(type) / 2; width > 0; width /= 2) {
        const slot *is_higher = plan_binary_number(p, BINARY_GREATER_EQUAL, rest, exp2(width));
        const slot *step =
            plan_binary_number(p, BINARY_MULTIPLY, plan_cast(p, is_higher, type), width);
        rest = plan_binary(p, BINARY_SHIFT_RIGHT, rest, step);
        zeros = plan_binary(p, BINARY_SUBTRACT, zeros, step);
    }
    tosa_finish(p, plan_cast(p, plan_binary(p, BINARY_SUBTRACT, zeros, rest), x->dtype));
}

static void choose(planner *p)
{
    tosa_finish(p, plan_select(p, plan_input(p, 0), plan_input(p, 1), plan_input(p, 2)));
}

static const rule RULES[] = {
    {"ABS", unary, 1, .variant = UNARY_ABS},
    {"ADD", binary, 2, .variant = BINARY_ADD},
    {"ARITHMETIC_RIGHT_SHIFT", arithmetic_right_shift, 2},
    {"BITWISE_AND", binary, 2, .variant = BINARY_AND},
    {"BITWISE_NOT", unary, 1, .variant = UNARY_NOT},
    {"BITWISE_OR", binary, 2, .variant = BINARY_OR},
    {"BITWISE_XOR", binary, 2, .variant = BINARY_XOR},
    {"CEIL", unary, 1, .variant = UNARY_CEIL},
    {"CLAMP", clamp, 1, ROLE_ACTIVATION},
    {"CLZ", count_leading_zeros, 1},
    {"COS", unary, 1, .variant = UNARY_COS},
    {"EQUAL", binary, 2, .variant = BINARY_EQUAL},
    {"ERF", unary, 1, .variant = UNARY_ERF},
    {"EXP", unary, 1, .variant = UNARY_EXP},
    {"FLOOR", unary, 1, .variant = UNARY_FLOOR},
    {"GREATER", binary, 2, .variant = BINARY_GREATER},
    {"GREATER_EQUAL", binary, 2, .variant = BINARY_GREATER_EQUAL},
    {"INTDIV", binary, 2, .variant = BINARY_DIVIDE},
    {"LOG", unary, 1, .variant = UNARY_LOG},
    {"LOGICAL_AND", binary, 2, .variant = BINARY_AND},
    {"LOGICAL_LEFT_SHIFT", binary, 2, .variant = BINARY_SHIFT_LEFT},
    {"LOGICAL_NOT", unary, 1, .variant = UNARY_NOT},
    {"LOGICAL_OR", binary, 2, .variant = BINARY_OR},
    {"LOGICAL_RIGHT_SHIFT", logical_right_shift, 2},
    {"LOGICAL_XOR", binary, 2, .variant = BINARY_XOR},
    {"MAXIMUM", extreme, 2, .variant = BINARY_MAXIMUM},
    {"MINIMUM", extreme, 2, .variant = BINARY_MINIMUM},
    {"MUL", multiply, 2},
    {"NEGATE", negate, 1},
    {"POW", binary, 2, .variant = BINARY_POWER},
    {"RECIPROCAL", unary, 1, .variant = UNARY_RECIPROCAL},
    {"RSQRT", unary, 1, .variant = UNARY_RSQRT},
    {"SELECT", choose, 3, .flags = RULE_KEEPS_TYPES},
    {"SIGMOID", unary, 1, ROLE_ACTIVATION, .variant = UNARY_SIGMOID},
    {"SIN", unary, 1, .variant = UNARY_SIN},
    {"SUB", binary, 2, .variant = BINARY_SUBTRACT},
    {"TANH", unary, 1, ROLE_ACTIVATION, .variant = UNARY_TANH},
};

const rule_family tosa_elementwise = {RULES, COUNT_OF(RULES)};
