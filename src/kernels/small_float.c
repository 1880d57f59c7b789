#include "kernels/small_float.h"

#include <math.h>

#include "base/bytes.h"

/* `largest`, `overflow` and `nan` are bit patterns. */
typedef struct float_format {
    int mantissa_bits, bias;
    uint16_t sign, largest, overflow, nan;
} float_format;

/* The FNUZ types use the pattern of negative zero for NaN. Float4 has neither infinity nor NaN. */
static const float_format FORMATS[DTYPE_COUNT] = {
    [DTYPE_FLOAT4_E2M1FN] = {1, 1, 0x8, 0x7, 0x7, 0x8},
    [DTYPE_FLOAT8_E4M3FN] = {3, 7, 0x80, 0x7E, 0x7F, 0x7F},
    [DTYPE_FLOAT8_E4M3FNUZ] = {3, 8, 0x80, 0x7F, 0x80, 0x80},
    [DTYPE_FLOAT8_E5M2] = {2, 15, 0x80, 0x7B, 0x7C, 0x7E},
    [DTYPE_FLOAT8_E5M2FNUZ] = {2, 16, 0x80, 0x7F, 0x80, 0x80},
    [DTYPE_FLOAT16] = {10, 15, 0x8000, 0x7BFF, 0x7C00, 0x7E00},
    [DTYPE_BFLOAT16] = {7, 127, 0x8000, 0x7F7F, 0x7F80, 0x7FC0},
};

static bool lacks_negative_zero(const float_format *f)
{
    return f->overflow == f->sign;
}

static double power_of_two(int exponent)
{
    return double_from_bits((uint64_t)(exponent + 1023) << 52);
}

double small_float_decode(dtype type, uint16_t bits)
{
    if (type == DTYPE_FLOAT8_E8M0FNU)
        return bits == 0xFF ? NAN : power_of_two(bits - 127);
    const float_format *f = &FORMATS[type];
    int magnitude = bits & (f->sign - 1), unit = 1 << f->mantissa_bits;
    if (bits == f->sign && lacks_negative_zero(f))
        return NAN;
    int exponent = magnitude >> f->mantissa_bits;
    int mantissa = (magnitude & (unit - 1)) + (exponent ? unit : 0);
    double value = mantissa * power_of_two((exponent ? exponent : 1) - f->bias - f->mantissa_bits);
    if (magnitude > f->largest)
        value = magnitude == f->overflow && f->overflow != f->nan ? INFINITY : NAN;
    return bits & f->sign ? -value : value;
}

static uint16_t encode_power_of_two(double x, bool saturates)
{
    if (isnan(x) || (!saturates && fabs(x) > 0x1p127))
        return 0xFF;
    int exponent;
    double fraction = frexp(fmin(fmax(fabs(x), 0x1p-127), 0x1p127), &exponent);
    return (uint16_t)(exponent + 127 - (fraction == 0.5));
}

uint16_t small_float_encode(dtype type, double x, bool saturates)
{
    if (type == DTYPE_FLOAT8_E8M0FNU)
        return encode_power_of_two(x, saturates);
    const float_format *f = &FORMATS[type];
    uint16_t sign = signbit(x) ? f->sign : 0;
    if (isnan(x))
        return f->nan | sign;
    double size = fabs(x) < 0x1p200 ? fabs(x) : 0x1p200, least_normal = power_of_two(1 - f->bias);
    int exponent = size < least_normal ? 1 - f->bias : ilogb(size);
    /* A mantissa that rounds up to 2 carries into the exponent field by itself. */
    int magnitude = ((exponent + f->bias - 1) << f->mantissa_bits) +
                    (int)rint(size * power_of_two(f->mantissa_bits - exponent));
    if (magnitude > f->largest)
        return (saturates ? f->largest : f->overflow) | sign;
    return magnitude == 0 && lacks_negative_zero(f) ? 0 : (uint16_t)(magnitude | sign);
}
