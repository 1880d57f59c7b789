/* The functions that the elementwise and reducing kernels compute. */
#ifndef KERNELS_FUNCTIONS_H
#define KERNELS_FUNCTIONS_H

#include "graph/dtype.h"

#define GELU_TANH_SLOPE 0.7978845608028654 /* The root of 2 / pi. */
#define GELU_TANH_CUBIC 0.044715

typedef enum unary_function {
    /* For integers too. */
    UNARY_ABS,
    UNARY_NEGATE,
    UNARY_SIGN,
    UNARY_FLOOR,
    UNARY_CEIL,
    UNARY_TRUNCATE,
    UNARY_ROUND, /* Ties to even. */
    /* For integers and bool only: bitwise, or logical. */
    UNARY_NOT,
    /* For floats only. */
    UNARY_RECIPROCAL,
    UNARY_SQRT,
    UNARY_RSQRT,
    UNARY_EXP,
    UNARY_EXPM1,
    UNARY_LOG,
    UNARY_LOG1P,
    UNARY_LOG2,
    UNARY_LOG10,
    UNARY_ERF,
    UNARY_SIN,
    UNARY_COS,
    UNARY_TAN,
    UNARY_ASIN,
    UNARY_ACOS,
    UNARY_ATAN,
    UNARY_SINH,
    UNARY_COSH,
    UNARY_TANH,
    UNARY_ASINH,
    UNARY_ACOSH,
    UNARY_ATANH,
    UNARY_SIGMOID,
    UNARY_SOFTPLUS,
    UNARY_GELU,
    UNARY_GELU_TANH,
    UNARY_LEAKY_RELU,   /* x < 0 ? alpha * x : x */
    UNARY_ELU,          /* beta * (x < 0 ? alpha * (exp(x) - 1) : x) */
    UNARY_HARD_SIGMOID, /* alpha * x + beta, clamped to [0, 1] */
    UNARY_HARD_SWISH,   /* x * clamp(x / 6 + 1 / 2, 0, 1) */
    /* For floats only, giving bool. */
    UNARY_IS_NAN,
    UNARY_IS_INFINITE
} unary_function;

typedef struct unary_params {
    unary_function function;
    double alpha, beta;
} unary_params;

/* Integer division and remainders by zero give 0. */
typedef enum binary_function {
    BINARY_ADD,
    BINARY_SUBTRACT,
    BINARY_MULTIPLY,
    BINARY_DIVIDE, /* Integers truncate. */
    BINARY_FLOOR_DIVIDE,
    BINARY_REMAINDER, /* With the sign of a, as C's fmod. */
    BINARY_MODULO,    /* With the sign of b, as Python's %. */
    BINARY_POWER,
    BINARY_MINIMUM,
    BINARY_MAXIMUM,
    BINARY_PRELU, /* a < 0 ? a * b : a */
    /* For floats only. */
    BINARY_ATAN2,
    /* For integers and bool only. */
    BINARY_AND,
    BINARY_OR,
    BINARY_XOR,
    BINARY_SHIFT_LEFT,
    BINARY_SHIFT_RIGHT,
    /* Giving bool. */
    BINARY_EQUAL,
    BINARY_NOT_EQUAL,
    BINARY_LESS,
    BINARY_LESS_EQUAL,
    BINARY_GREATER,
    BINARY_GREATER_EQUAL
} binary_function;

/* On bool, the minimum is "all" and the maximum "any". */
typedef enum reduction {
    REDUCE_SUM,
    REDUCE_MEAN, /* Integers truncate. */
    REDUCE_PRODUCT,
    REDUCE_MINIMUM,
    REDUCE_MAXIMUM
} reduction;

/* One element in the widest types. Truth is 1 or 0. `type` is the integers' own type. */
double unary_of_real(const unary_params *f, double x);
int64_t unary_of_integer(unary_function f, dtype type, int64_t x);
double binary_of_reals(binary_function f, double a, double b);
int64_t binary_of_integers(binary_function f, dtype type, int64_t a, int64_t b);

#endif
