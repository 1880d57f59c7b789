/* 0.80 stores a float attribute as the bytes of a float32; 1.x stores CLAMP's limits as the bytes
 * of the operand's own type. */
#include "formats/tosa/parts.h"

static double float_value(dtype type, uint64_t bits)
{
    if (type == DTYPE_FLOAT16)
        return float_from_half((uint16_t)bits);
    return float_from_bits((uint32_t)(type == DTYPE_BFLOAT16 ? bits << 16 : bits));
}

static dtype stored_type(const tosa_reader *r, const node *n, const char *name)
{
    if (strstr(name, "_fp"))
        return DTYPE_FLOAT32;
    if (!strstr(name, "_val") || n->inputs.count == 0)
        return DTYPE_UNKNOWN;
    return model_value(r->model, n->inputs.items[0])->dtype;
}

nnprobe_status tosa_decode_limits(tosa_reader *r, node *n)
{
    const dtype_set decodable = DTYPE_BIT(DTYPE_INT8) | DTYPE_BIT(DTYPE_INT16) |
                                DTYPE_BIT(DTYPE_INT32) | DTYPES_HALF | DTYPE_BIT(DTYPE_FLOAT32);
    for (size_t i = 0; i < n->attributes.count; i++) {
        attribute *a = &n->attributes.items[i];
        dtype type = stored_type(r, n, a->name);
        if (a->kind != ATTRIBUTE_BYTES || !dtype_in(type, decodable) || a->count < dtype_size(type))
            continue;
        uint64_t bits = 0;
        memcpy(&bits, a->bytes, dtype_size(type));
        *a = (attribute){a->name, dtype_is_float(type) ? ATTRIBUTE_FLOATS : ATTRIBUTE_INTS,
                         .count = 1};
        if (a->kind == ATTRIBUTE_FLOATS) {
            double real = float_value(type, bits);
            TRY_ALLOC(a->floats = arena_copy(&r->model->arena, &real, 1, sizeof real), r->fb.err);
        } else {
            int64_t whole = sign_extend(bits, dtype_bits(type));
            TRY_ALLOC(a->ints = arena_copy(&r->model->arena, &whole, 1, sizeof whole), r->fb.err);
        }
    }
    return NNPROBE_OK;
}
