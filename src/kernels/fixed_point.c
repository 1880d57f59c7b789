#include "kernels/fixed_point.h"

#include <math.h>

#include "base/numbers.h"

fixed_multiplier fixed_multiplier_of(double factor)
{
    int exponent = 0;
    int64_t mantissa = isfinite(factor) ? llround(frexp(factor, &exponent) * 0x1p31) : 0;
    if (mantissa > INT32_MAX || mantissa <= INT32_MIN) {
        mantissa /= 2;
        exponent++;
    }
    if (exponent < -31)
        return (fixed_multiplier){0, 0};
    if (exponent > 30)
        return (fixed_multiplier){factor < 0 ? -INT32_MAX : INT32_MAX, 30};
    return (fixed_multiplier){(int32_t)mantissa, exponent};
}

static int64_t multiply_and_shift(int64_t x, int64_t multiplier, int shift)
{
    shift = shift < 1 ? 1 : shift;
    return (int64_t)((uint64_t)x * (uint64_t)multiplier + (UINT64_C(1) << (shift - 1))) >> shift;
}

static int64_t saturate(double x)
{
    return (int64_t)fmax(fmin(x, 0x1p61), -0x1p61);
}

int64_t rescale_integer(int64_t x, rescaling how, double factor, fixed_multiplier m)
{
    switch (how) {
    case RESCALE_DOUBLE_ROUNDING: return fixed_multiply((int32_t)x, m);
    case RESCALE_SINGLE_ROUNDING: return multiply_and_shift(x, m.mantissa, 31 - m.exponent);
    case RESCALE_SHORT_MULTIPLIER:
        return multiply_and_shift(x, min_int(((int64_t)m.mantissa + (1 << 15)) >> 16, INT16_MAX),
                                  15 - m.exponent);
    case RESCALE_FLOAT64: return saturate(round((double)x * factor));
    default: return saturate(rintf((float)x * (float)factor));
    }
}
