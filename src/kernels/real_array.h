/* Real values as they are stored, so that loops need no dequantized copy. */
#ifndef KERNELS_REAL_ARRAY_H
#define KERNELS_REAL_ARRAY_H

#include "graph/quantization.h"
#include "graph/tensor.h"

/* float32, or int8 or uint8 with one scale and a zero point within the type. */
typedef struct real_array {
    const void *data;
    dtype type;
    float scale;
    int32_t zero;
} real_array;

static inline real_array float_array(const float *data)
{
    return (real_array){data, DTYPE_FLOAT32};
}

/* False if the tensor is stored in any other way. `q` may be NULL. */
static inline bool real_array_of(const tensor *t, const quantization *q, real_array *out)
{
    *out = float_array(t->data);
    if (!q || q->count != 1 || !dtype_in(t->dtype, DTYPES_BYTE) ||
        q->zero_points[0] < dtype_min(t->dtype) || q->zero_points[0] > dtype_max(t->dtype))
        return !q && t->dtype == DTYPE_FLOAT32;
    *out = (real_array){t->data, t->dtype, q->scales[0], (int32_t)q->zero_points[0]};
    return true;
}

static inline real_array real_array_from(const real_array *r, size_t first)
{
    real_array rest = *r;
    rest.data = (const char *)r->data + first * (r->type == DTYPE_FLOAT32 ? sizeof(float) : 1);
    return rest;
}

static inline float real_array_at(const real_array *r, size_t index)
{
    if (r->type == DTYPE_FLOAT32)
        return ((const float *)r->data)[index];
    int32_t stored = r->type == DTYPE_INT8 ? (int32_t)((const int8_t *)r->data)[index]
                                           : ((const uint8_t *)r->data)[index];
    return (float)(stored - r->zero) * r->scale;
}

#endif
