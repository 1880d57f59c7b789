#include "kernels/fixed_math.h"

#include <math.h>

#include "base/numbers.h"

static int32_t saturate(int64_t x, int bits)
{
    int64_t most = (INT64_C(1) << (bits - 1)) - 1;
    return (int32_t)clamp_int(x, -most - 1, most);
}

/* Constants are rounded to 32 bits first. */
static int32_t constant(double x, int integer_bits, int bits)
{
    return fixed_shift_right(saturate(llround(ldexp(x, 31 - integer_bits)), 32), 32 - bits);
}

static int32_t one(int bits)
{
    return saturate(INT64_MAX, bits);
}

static int32_t product(int32_t a, int32_t b, int bits)
{
    return saturate(((int64_t)a * b + (1 << (bits - 2))) >> (bits - 1), bits);
}

static int32_t shift_left(int32_t x, int shift, int bits)
{
    return saturate(x * (INT64_C(1) << shift), bits);
}

/* For x in [-1/4, 0), by the Taylor series of degree 4 around -1/8. */
static int32_t exp_near_zero(int32_t x, int bits)
{
    int32_t at_center = constant(exp(-0.125), 0, bits), d = x + constant(0.125, 0, bits);
    int32_t d2 = product(d, d, bits), d3 = product(d2, d, bits), d4 = product(d2, d2, bits);
    int32_t cubic = product(fixed_shift_right(d4, 2) + d3, constant(1.0 / 3, 0, bits), bits);
    int32_t rest = product(at_center, d + fixed_shift_right(cubic + d2, 1), bits);
    return saturate((int64_t)at_center + rest, bits);
}

int32_t fixed_exp(int32_t x, int integer_bits, int bits)
{
    int quarter_bit = bits - 3 - integer_bits;
    int32_t quarter = 1 << quarter_bit, fraction = (x & (quarter - 1)) - quarter;
    if (x == 0 || x < -128 * (int64_t)quarter)
        return x == 0 ? one(bits) : 0;
    int32_t result = exp_near_zero(shift_left(fraction, integer_bits, bits), bits);
    /* Each bit of the whole quarters that remain is one more factor. */
    int64_t quarters = ((int64_t)fraction - x) >> quarter_bit;
    for (int bit = 0; quarters >> bit > 0; bit++)
        if (quarters >> bit & 1)
            result = product(result, constant(exp(-ldexp(0.25, bit)), 0, bits), bits);
    return result;
}

/* 2 / (1 + x) in Q2, by three Newton steps. */
static int32_t twice_reciprocal(int32_t x, int bits)
{
    int32_t half = (int32_t)(((int64_t)x + one(bits) + 1) / 2);
    int32_t estimate =
        constant(48.0 / 17, 2, bits) + product(half, constant(-32.0 / 17, 2, bits), bits);
    for (int i = 0; i < 3; i++) {
        int32_t error = constant(1, 2, bits) - product(half, estimate, bits);
        estimate += shift_left(product(estimate, error, bits), 2, bits);
    }
    return estimate;
}

int32_t fixed_reciprocal_of_one_plus(int32_t x, int bits)
{
    return shift_left(twice_reciprocal(x, bits), 1, bits);
}

int32_t fixed_sigmoid(int32_t x, int integer_bits, int bits)
{
    int32_t above =
        fixed_reciprocal_of_one_plus(fixed_exp(x > 0 ? -x : x, integer_bits, bits), bits);
    return x == 0 ? constant(0.5, 0, bits) : x > 0 ? above : one(bits) - above;
}

int32_t fixed_tanh(int32_t x, int integer_bits, int bits)
{
    int32_t e = fixed_exp(x > 0 ? -x : x, integer_bits + 1, bits);
    int32_t size = shift_left(twice_reciprocal(e, bits) - constant(1, 2, bits), 2, bits);
    return x == 0 ? 0 : x > 0 ? size : -size;
}

/* Five Newton steps in Q3, after scaling x by a power of 4. */
fixed_multiplier fixed_inverse_root(int32_t x)
{
    if (x <= 1)
        return (fixed_multiplier){INT32_MAX, 0};
    int exponent = -11;
    for (; x >= 1 << 29; x /= 4)
        exponent--;
    for (; x < 1 << 27; x *= 4)
        exponent++;
    int32_t half = fixed_shift_right(x >> 1, 1), estimate = constant(1, 3, 32);
    for (int i = 0; i < 5; i++) {
        int32_t cube = shift_left(product(product(estimate, estimate, 32), estimate, 32), 6, 32);
        estimate = shift_left(product(constant(1.5, 3, 32), estimate, 32) - product(half, cube, 32),
                              3, 32);
    }
    estimate = product(estimate, constant(M_SQRT1_2, 0, 32), 32);
    return exponent > 0 ? (fixed_multiplier){shift_left(estimate, exponent, 32), 0}
                        : (fixed_multiplier){estimate, exponent};
}
