#include "kernels/convert.h"

#include <math.h>
#include <string.h>

#include "base/bytes.h"
#include "base/numbers.h"
#include "kernels/small_float.h"

#define DTYPES_SHORT DTYPE_RANGE(DTYPE_INT8, DTYPE_UINT16)
#define DTYPES_FAST (DTYPES_SHORT | DTYPE_BIT(DTYPE_INT32) | DTYPE_BIT(DTYPE_FLOAT32))

#define COPY(out_type, in_type)                                    \
    for (size_t i = 0; i < count; i++)                             \
        ((out_type *)out)[i] = (out_type)((const in_type *)in)[i]; \
    break

static void load_integers(dtype type, const void *in, int64_t *out, size_t count)
{
    switch (type) {
    case DTYPE_INT2:
    case DTYPE_INT4:
    case DTYPE_INT8: COPY(int64_t, int8_t);
    case DTYPE_INT16: COPY(int64_t, int16_t);
    case DTYPE_UINT16: COPY(int64_t, uint16_t);
    case DTYPE_INT32: COPY(int64_t, int32_t);
    case DTYPE_UINT32: COPY(int64_t, uint32_t);
    case DTYPE_INT64:
    case DTYPE_UINT64: COPY(int64_t, int64_t);
    case DTYPE_BOOL:
        for (size_t i = 0; i < count; i++)
            out[i] = ((const uint8_t *)in)[i] != 0;
        break;
    default: COPY(int64_t, uint8_t);
    }
}

static void store_narrow(const int64_t *in, dtype type, int8_t *out, size_t count)
{
    int64_t least = type == DTYPE_BOOL ? 0 : dtype_min(type), mask = (1 << dtype_bits(type)) - 1;
    for (size_t i = 0; i < count; i++)
        out[i] =
            (int8_t)(type == DTYPE_BOOL ? in[i] != 0 : (((in[i] & mask) - least) & mask) + least);
}

static void store_integers(const int64_t *in, dtype type, void *out, size_t count)
{
    switch (type == DTYPE_BOOL ? 1 : dtype_bits(type)) {
    case 8: COPY(uint8_t, int64_t);
    case 16: COPY(uint16_t, int64_t);
    case 32: COPY(uint32_t, int64_t);
    case 64: COPY(int64_t, int64_t);
    default: store_narrow(in, type, out, count);
    }
}

static void load_reals(dtype type, const void *in, double *out, size_t count)
{
    int64_t integers[BLOCK];
    switch (type) {
    case DTYPE_FLOAT32: COPY(double, float);
    case DTYPE_FLOAT64: COPY(double, double);
    case DTYPE_UINT64: COPY(double, uint64_t);
    default:
        if (dtype_is_float(type)) {
            bool is_half = dtype_in(type, DTYPES_HALF);
            for (size_t i = 0; i < count; i++)
                out[i] = small_float_decode(type, is_half ? ((const uint16_t *)in)[i]
                                                          : ((const uint8_t *)in)[i]);
        } else {
            load_integers(type, in, integers, count);
            for (size_t i = 0; i < count; i++)
                out[i] = (double)integers[i];
        }
    }
}

static void truncate_reals(const double *in, dtype type, int64_t *out, size_t count)
{
    int64_t least = dtype_min(type), most = dtype_max(type);
    for (size_t i = 0; i < count; i++) {
        double x = in[i];
        if (type == DTYPE_BOOL)
            out[i] = x != 0;
        else if (type == DTYPE_UINT64 && x >= 0x1p63)
            out[i] = x < 0x1p64 ? (int64_t)(uint64_t)x : -1;
        else
            out[i] = isnan(x)             ? 0
                     : x <= (double)least ? least
                     : x >= (double)most  ? most
                                          : (int64_t)x;
    }
}

static void store_reals(const double *in, dtype type, void *out, size_t count)
{
    int64_t integers[BLOCK];
    switch (type) {
    case DTYPE_FLOAT32: COPY(float, double);
    case DTYPE_FLOAT64: COPY(double, double);
    case DTYPE_FLOAT16:
    case DTYPE_BFLOAT16:
        for (size_t i = 0; i < count; i++)
            ((uint16_t *)out)[i] = small_float_encode(type, in[i], false);
        break;
    default:
        if (dtype_is_float(type)) {
            for (size_t i = 0; i < count; i++)
                ((uint8_t *)out)[i] = (uint8_t)small_float_encode(type, in[i], true);
        } else {
            truncate_reals(in, type, integers, count);
            store_integers(integers, type, out, count);
        }
    }
}

static void convert_through_int32(const loops *cpu, dtype from, const void *in, dtype to, void *out,
                                  size_t count)
{
    int32_t staged[BLOCK];
    int32_t *words = to == DTYPE_INT32 ? out : staged;
    if (from == DTYPE_FLOAT32)
        cpu->float_to_int(in, (float)dtype_min(to), (float)dtype_max(to), words, count);
    else if (from != DTYPE_INT32)
        cpu->widen(from, in, words, count);
    const int32_t *source = from == DTYPE_INT32 ? in : words;
    if (to == DTYPE_FLOAT32)
        cpu->int_to_float(source, out, count);
    else if (to != DTYPE_INT32)
        cpu->narrow(source, to, out, count);
}

static void convert_block(const loops *cpu, dtype from, const void *in, dtype to, void *out,
                          size_t count)
{
    /* A float cannot hold the upper limit of int32, so that pair takes the slow way. */
    bool is_fast = dtype_in(from, DTYPES_FAST) && dtype_in(to, DTYPES_FAST) &&
                   !(from == DTYPE_FLOAT32 && to == DTYPE_INT32);
    if (is_fast) {
        convert_through_int32(cpu, from, in, to, out, count);
    } else if (dtype_is_float(from) || dtype_is_float(to)) {
        double reals[BLOCK];
        load_reals(from, in, reals, count);
        store_reals(reals, to, out, count);
    } else {
        int64_t integers[BLOCK];
        load_integers(from, in, integers, count);
        store_integers(integers, to, out, count);
    }
}

static void bfloat_to_float(const uint16_t *in, float *out, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[i] = float_from_bits((uint32_t)in[i] << 16);
}

void convert(const loops *cpu, dtype from, const void *in, dtype to, void *out, size_t count)
{
    size_t in_size = dtype_size(from), out_size = dtype_size(to);
    if (from == to)
        memcpy(out, in, count * in_size);
    else if (from == DTYPE_FLOAT16 && to == DTYPE_FLOAT32)
        cpu->half_to_float(in, out, count);
    else if (from == DTYPE_FLOAT32 && to == DTYPE_FLOAT16)
        cpu->float_to_half(in, out, count);
    else if (from == DTYPE_BFLOAT16 && to == DTYPE_FLOAT32)
        bfloat_to_float(in, out, count);
    else
        for (size_t at = 0; at < count; at += BLOCK)
            convert_block(cpu, from, (const char *)in + at * in_size, to,
                          (char *)out + at * out_size, min_size(BLOCK, count - at));
}
