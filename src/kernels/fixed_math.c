#include "kernels/fixed_math.h"

#include <math.h>

#include "base/numbers.h"

static int32_t to_fixed(double x, int integer_bits)
{
    return (int32_t)llround(ldexp(x, 31 - integer_bits));
}

static int32_t saturating_shift_left(int32_t x, int shift)
{
    return (int32_t)clamp_int((int64_t)x * (INT64_C(1) << shift), INT32_MIN, INT32_MAX);
}

/* For x in [-1/4, 0), by the Taylor series of degree 4 around -1/8. */
static int32_t exp_near_zero(int32_t x)
{
    int32_t at_center = to_fixed(exp(-0.125), 0), d = x + (1 << 28);
    int32_t d2 = fixed_high_product(d, d), d3 = fixed_high_product(d2, d);
    int32_t d4 = fixed_high_product(d2, d2);
    int32_t cubic = fixed_high_product(fixed_shift_right(d4, 2) + d3, to_fixed(1.0 / 3, 0));
    return wrapping_add(at_center,
                        fixed_high_product(at_center, d + fixed_shift_right(cubic + d2, 1)));
}

int32_t fixed_exp(int32_t x, int integer_bits)
{
    if (x == 0)
        return INT32_MAX;
    int quarter_bit = 29 - integer_bits;
    int32_t quarter = 1 << quarter_bit, fraction = (x & (quarter - 1)) - quarter;
    int32_t result = exp_near_zero(saturating_shift_left(fraction, integer_bits));
    /* Each bit of the whole quarters that remain is one more factor. */
    int64_t quarters = ((int64_t)fraction - x) >> quarter_bit;
    for (int bit = 0; bit < integer_bits + 2; bit++)
        if (quarters >> bit & 1)
            result = fixed_high_product(result, to_fixed(exp(-ldexp(0.25, bit)), 0));
    return result;
}

/* Three Newton steps in Q2 towards the reciprocal of (1 + x) / 2. */
int32_t fixed_reciprocal_of_one_plus(int32_t x)
{
    int32_t half = (int32_t)(((int64_t)x + INT32_MAX + 1) / 2);
    int32_t estimate = to_fixed(48.0 / 17, 2) + fixed_high_product(half, to_fixed(-32.0 / 17, 2));
    for (int i = 0; i < 3; i++) {
        int32_t error = (1 << 29) - fixed_high_product(half, estimate);
        estimate += saturating_shift_left(fixed_high_product(estimate, error), 2);
    }
    return saturating_shift_left(estimate, 1);
}

enum { DIFFERENCE_BITS = 5, SUM_BITS = 12 };

void fixed_softmax_table(double scale, int32_t table[256])
{
    double factor = fmin(ldexp(scale, 31 - DIFFERENCE_BITS), INT32_MAX);
    int exponent;
    fixed_multiplier m = fixed_multiplier_of(frexp(factor, &exponent));
    m.exponent = (int)max_int(m.exponent + exponent, -31);
    double radius = floor(ldexp((1 << DIFFERENCE_BITS) - 1, 31 - DIFFERENCE_BITS - m.exponent));
    for (int d = 0; d < 256; d++)
        table[d] = d <= radius ? fixed_exp(fixed_multiply(-d, m), DIFFERENCE_BITS) : 0;
}

void fixed_softmax_row(const int32_t table[256], int bits, int32_t *x, size_t count)
{
    int64_t peak = INT32_MIN, sum = 0;
    for (size_t i = 0; i < count; i++)
        peak = max_int(peak, x[i]);
    for (size_t i = 0; i < count; i++) {
        x[i] = table[peak - x[i]];
        sum += fixed_shift_right(x[i], SUM_BITS);
    }
    /* The sum is 2^magnitude * (1 + fraction). */
    int zeros = __builtin_clzll((uint64_t)sum | 1), magnitude = 63 - zeros - (31 - SUM_BITS);
    int32_t fraction = (int32_t)((uint64_t)sum << zeros >> 32 & INT32_MAX);
    int32_t reciprocal = fixed_reciprocal_of_one_plus(fraction);
    int shift = magnitude + 31 - bits;
    for (size_t i = 0; i < count; i++)
        x[i] = shift > 31 ? 0 : fixed_shift_right(fixed_high_product(reciprocal, x[i]), shift);
}
