/* File bytes are reached only through this checked view. */
#ifndef BASE_BYTES_H
#define BASE_BYTES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "base/error.h"

#if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__
#error "Weights are used in place, which needs a little-endian machine."
#endif

typedef struct bytes {
    const uint8_t *data; /* Borrowed; possibly unaligned. */
    size_t size;
    uint64_t origin; /* File offset of data[0], for messages. */
} bytes;

/* Leaves *out untouched when the range does not fit. */
static inline bool bytes_slice(bytes in, uint64_t offset, uint64_t length, bytes *out)
{
    /* Subtract, because offset + length can wrap. */
    if (offset > in.size || length > in.size - offset)
        return false;
    *out = (bytes){offset ? in.data + offset : in.data, (size_t)length, in.origin + offset};
    return true;
}

/* Like bytes_slice, with a message that gives the bytes needed and left. */
static inline nnprobe_status bytes_range(bytes in, uint64_t offset, uint64_t length, bytes *out,
                                         nnprobe_error *err)
{
    if (bytes_slice(in, offset, length, out))
        return NNPROBE_OK;
    return error_invalid(err, "%llu bytes needed at offset %llu, %llu left",
                         (unsigned long long)length, (unsigned long long)(in.origin + offset),
                         (unsigned long long)(offset < in.size ? in.size - offset : 0));
}

/* Splits the first `length` bytes off *rest. */
static inline nnprobe_status bytes_take(bytes *rest, uint64_t length, bytes *out,
                                        nnprobe_error *err)
{
    TRY(bytes_range(*rest, 0, length, out, err));
    bytes_slice(*rest, length, rest->size - length, rest);
    return NNPROBE_OK;
}

/* A little-endian unsigned number of `width` bytes, at most 8. */
static inline nnprobe_status bytes_uint(bytes in, uint64_t offset, size_t width, uint64_t *out,
                                        nnprobe_error *err)
{
    bytes field;
    TRY(bytes_range(in, offset, width, &field, err));
    *out = 0;
    memcpy(out, field.data, width);
    return NNPROBE_OK;
}

/* Splits such a number off *rest. */
static inline nnprobe_status bytes_take_uint(bytes *rest, size_t width, uint64_t *out,
                                             nnprobe_error *err)
{
    bytes field;
    TRY(bytes_take(rest, width, &field, err));
    return bytes_uint(field, 0, width, out, err);
}

static inline bool bytes_has(bytes in, uint64_t offset, const char *text)
{
    bytes field;
    return bytes_slice(in, offset, strlen(text), &field) &&
           (field.size == 0 || memcmp(field.data, text, field.size) == 0);
}

static inline bool bytes_equal(bytes in, const char *text)
{
    return in.size == strlen(text) && bytes_has(in, 0, text);
}

static inline int64_t sign_extend(uint64_t value, unsigned bits)
{
    uint64_t sign = UINT64_C(1) << (bits - 1);
    return (int64_t)(((value & (sign - 1 + sign)) ^ sign) - sign);
}

static inline float float_from_bits(uint32_t bits)
{
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline uint32_t float_to_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_half(uint16_t bits)
{
    uint32_t sign = (uint32_t)(bits & 0x8000) << 16, magnitude = (uint32_t)(bits & 0x7FFF) << 13;
    if ((bits & 0x7C00) == 0x7C00)
        return float_from_bits(sign | 0x7F800000 | magnitude);
    /* The factor makes up the difference of the exponents' biases, for subnormals too. */
    return float_from_bits(sign | magnitude) * 0x1p112F;
}

static inline double double_from_bits(uint64_t bits)
{
    double value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

#endif
