#include "kernels/functions.h"

#include <math.h>

static double clamp_to_unit(double x)
{
    return x < 0 ? 0 : x > 1 ? 1 : x;
}

double unary_of_real(const unary_params *f, double x)
{
    switch (f->function) {
    case UNARY_ABS: return fabs(x);
    case UNARY_NEGATE: return -x;
    case UNARY_SIGN: return isnan(x) ? x : (x > 0) - (x < 0);
    case UNARY_FLOOR: return floor(x);
    case UNARY_CEIL: return ceil(x);
    case UNARY_TRUNCATE: return trunc(x);
    case UNARY_ROUND: return rint(x);
    case UNARY_RECIPROCAL: return 1 / x;
    case UNARY_SQRT: return sqrt(x);
    case UNARY_RSQRT: return 1 / sqrt(x);
    case UNARY_EXP: return exp(x);
    case UNARY_EXPM1: return expm1(x);
    case UNARY_LOG: return log(x);
    case UNARY_LOG1P: return log1p(x);
    case UNARY_LOG2: return log2(x);
    case UNARY_LOG10: return log10(x);
    case UNARY_ERF: return erf(x);
    case UNARY_SIN: return sin(x);
    case UNARY_COS: return cos(x);
    case UNARY_TAN: return tan(x);
    case UNARY_ASIN: return asin(x);
    case UNARY_ACOS: return acos(x);
    case UNARY_ATAN: return atan(x);
    case UNARY_SINH: return sinh(x);
    case UNARY_COSH: return cosh(x);
    case UNARY_TANH: return tanh(x);
    case UNARY_ASINH: return asinh(x);
    case UNARY_ACOSH: return acosh(x);
    case UNARY_ATANH: return atanh(x);
    case UNARY_SIGMOID: return 1 / (1 + exp(-x));
    case UNARY_SOFTPLUS: return (x > 0 ? x : 0) + log1p(exp(-fabs(x)));
    case UNARY_GELU: return x / 2 * erfc(-x * M_SQRT1_2);
    case UNARY_GELU_TANH:
        return x / 2 * (1 + tanh(GELU_TANH_SLOPE * x * (1 + GELU_TANH_CUBIC * x * x)));
    case UNARY_LEAKY_RELU: return x < 0 ? f->alpha * x : x;
    case UNARY_ELU: return f->beta * (x < 0 ? f->alpha * expm1(x) : x);
    case UNARY_HARD_SIGMOID: return clamp_to_unit(f->alpha * x + f->beta);
    case UNARY_HARD_SWISH: return x * clamp_to_unit(x / 6 + 0.5);
    case UNARY_IS_NAN: return isnan(x) != 0;
    case UNARY_IS_INFINITE: return isinf(x) != 0;
    default: return NAN;
    }
}

static bool is_less(dtype type, int64_t a, int64_t b)
{
    return type == DTYPE_UINT64 ? (uint64_t)a < (uint64_t)b : a < b;
}

static int64_t negate(int64_t x)
{
    return (int64_t)(0 - (uint64_t)x);
}

int64_t unary_of_integer(unary_function f, dtype type, int64_t x)
{
    switch (f) {
    case UNARY_ABS: return is_less(type, x, 0) ? negate(x) : x;
    case UNARY_NEGATE: return negate(x);
    case UNARY_SIGN: return is_less(type, x, 0) ? -1 : x != 0;
    case UNARY_NOT: return type == DTYPE_BOOL ? !x : ~x;
    default: return x;
    }
}

static double real_modulo(double a, double b)
{
    double rest = fmod(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

double binary_of_reals(binary_function f, double a, double b)
{
    switch (f) {
    case BINARY_ADD: return a + b;
    case BINARY_SUBTRACT: return a - b;
    case BINARY_MULTIPLY: return a * b;
    case BINARY_DIVIDE: return a / b;
    case BINARY_FLOOR_DIVIDE: return floor(a / b);
    case BINARY_REMAINDER: return fmod(a, b);
    case BINARY_MODULO: return real_modulo(a, b);
    case BINARY_POWER: return b == 2 ? a * a : pow(a, b);
    case BINARY_MINIMUM: return b < a || isnan(b) ? b : a;
    case BINARY_MAXIMUM: return b > a || isnan(b) ? b : a;
    case BINARY_PRELU: return a < 0 ? a * b : a;
    case BINARY_ATAN2: return atan2(a, b);
    case BINARY_EQUAL: return a == b;
    case BINARY_NOT_EQUAL: return a != b;
    case BINARY_LESS: return a < b;
    case BINARY_LESS_EQUAL: return a <= b;
    case BINARY_GREATER: return a > b;
    case BINARY_GREATER_EQUAL: return a >= b;
    default: return NAN;
    }
}

static int64_t integer_division(binary_function f, dtype type, int64_t a, int64_t b)
{
    bool wants_quotient = f == BINARY_DIVIDE || f == BINARY_FLOOR_DIVIDE;
    if (b == 0)
        return 0;
    if (type == DTYPE_UINT64)
        return (int64_t)(wants_quotient ? (uint64_t)a / (uint64_t)b : (uint64_t)a % (uint64_t)b);
    if (b == -1)
        return wants_quotient ? negate(a) : 0;
    bool floors = f == BINARY_FLOOR_DIVIDE || f == BINARY_MODULO;
    bool steps_down = floors && a % b != 0 && (a < 0) != (b < 0);
    return wants_quotient ? a / b - steps_down : a % b + (steps_down ? b : 0);
}

static int64_t integer_power(dtype type, int64_t base, int64_t exponent)
{
    if (is_less(type, exponent, 0) && base != 1 && base != -1)
        return 0;
    uint64_t result = 1, factor = (uint64_t)base;
    for (uint64_t rest = (uint64_t)exponent; rest > 0; rest >>= 1, factor *= factor)
        result *= rest & 1 ? factor : 1;
    return (int64_t)result;
}

static int64_t shift_right(dtype type, int64_t a, uint64_t count)
{
    if (is_less(type, a, 0))
        return count < 64 ? a >> count : -1;
    return count < 64 ? (int64_t)((uint64_t)a >> count) : 0;
}

int64_t binary_of_integers(binary_function f, dtype type, int64_t a, int64_t b)
{
    uint64_t left = (uint64_t)a, right = (uint64_t)b;
    switch (f) {
    case BINARY_ADD: return (int64_t)(left + right);
    case BINARY_SUBTRACT: return (int64_t)(left - right);
    case BINARY_MULTIPLY: return (int64_t)(left * right);
    case BINARY_POWER: return integer_power(type, a, b);
    case BINARY_MINIMUM: return is_less(type, b, a) ? b : a;
    case BINARY_MAXIMUM: return is_less(type, a, b) ? b : a;
    case BINARY_PRELU: return is_less(type, a, 0) ? (int64_t)(left * right) : a;
    case BINARY_AND: return a & b;
    case BINARY_OR: return a | b;
    case BINARY_XOR: return a ^ b;
    case BINARY_SHIFT_LEFT: return right < 64 ? (int64_t)(left << right) : 0;
    case BINARY_SHIFT_RIGHT: return shift_right(type, a, right);
    case BINARY_EQUAL: return a == b;
    case BINARY_NOT_EQUAL: return a != b;
    case BINARY_LESS: return is_less(type, a, b);
    case BINARY_LESS_EQUAL: return !is_less(type, b, a);
    case BINARY_GREATER: return is_less(type, b, a);
    case BINARY_GREATER_EQUAL: return !is_less(type, a, b);
    default: return integer_division(f, type, a, b);
    }
}
