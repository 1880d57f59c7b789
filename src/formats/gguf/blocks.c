#include "formats/gguf/blocks.h"

#include <math.h>

#include "base/numbers.h"
#include "formats/gguf/types.generated.h"

static inline float half_at(const uint8_t *place)
{
    return float_from_half((uint16_t)(place[0] | place[1] << 8));
}

/* Narrow fields are packed in groups of `run` bytes: first the low bits of each byte of the
 * group, then the next bits of each, and so on. */
static inline int field(const uint8_t *packed, size_t index, unsigned bits, size_t run)
{
    size_t per_group = run * 8 / bits, within = index % per_group;
    return packed[index / per_group * run + within % run] >> (within / run * bits) &
           ((1 << bits) - 1);
}

/* Each function below gives element `i` of the block at `b`. */
static float q4_0(const uint8_t *b, size_t i)
{
    return half_at(b) * (float)(field(b + 2, i, 4, 16) - 8);
}

static float q4_1(const uint8_t *b, size_t i)
{
    return half_at(b) * (float)field(b + 4, i, 4, 16) + half_at(b + 2);
}

static float q5_0(const uint8_t *b, size_t i)
{
    return half_at(b) * (float)((field(b + 6, i, 4, 16) | field(b + 2, i, 1, 1) << 4) - 16);
}

static float q5_1(const uint8_t *b, size_t i)
{
    return half_at(b) * (float)(field(b + 8, i, 4, 16) | field(b + 4, i, 1, 1) << 4) +
           half_at(b + 2);
}

static float q8_0(const uint8_t *b, size_t i)
{
    return half_at(b) * (float)(int8_t)b[2 + i];
}

static float q2_k(const uint8_t *b, size_t i)
{
    int scales = b[i / 16];
    return half_at(b + 80) * (float)(scales & 15) * (float)field(b + 16, i, 2, 32) -
           half_at(b + 82) * (float)(scales >> 4);
}

static float q3_k(const uint8_t *b, size_t i)
{
    int scale = (field(b + 96, i / 16, 4, 8) | field(b + 104, i / 16, 2, 4) << 4) - 32;
    int level = (field(b + 32, i, 2, 32) | field(b, i, 1, 32) << 2) - 4;
    return half_at(b + 108) * (float)scale * (float)level;
}

/* Q4_K and Q5_K have a 6-bit scale and offset for every 32 elements. The last four of each are
 * spread over the spare bits of the first four and four more bytes. */
static float scale_k_level(const uint8_t *b, size_t i, int level)
{
    const uint8_t *packed = b + 4 + i / 32 % 4;
    bool is_early = i < 128;
    int scale = is_early ? packed[0] & 63 : (packed[8] & 15) | packed[0] >> 6 << 4;
    int offset = is_early ? packed[4] & 63 : packed[8] >> 4 | packed[4] >> 6 << 4;
    return half_at(b) * (float)scale * (float)level - half_at(b + 2) * (float)offset;
}

static float q4_k(const uint8_t *b, size_t i)
{
    return scale_k_level(b, i, field(b + 16, i, 4, 32));
}

static float q5_k(const uint8_t *b, size_t i)
{
    return scale_k_level(b, i, field(b + 48, i, 4, 32) | field(b + 16, i, 1, 32) << 4);
}

static float q6_k(const uint8_t *b, size_t i)
{
    int level = (field(b, i, 4, 64) | field(b + 128, i, 2, 32) << 4) - 32;
    return half_at(b + 208) * (float)(int8_t)b[192 + i / 16] * (float)level;
}

static const float IQ4_LEVELS[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                   1,    13,   25,  38,  53,  69,  89,  113};

static float iq4_nl(const uint8_t *b, size_t i)
{
    return half_at(b) * IQ4_LEVELS[field(b + 2, i, 4, 16)];
}

static float iq4_xs(const uint8_t *b, size_t i)
{
    int scale = (field(b + 4, i / 32, 4, 1) | field(b + 2, i / 32, 2, 1) << 4) - 32;
    return half_at(b) * (float)scale * IQ4_LEVELS[field(b + 8, i, 4, 16)];
}

static float mxfp4(const uint8_t *b, size_t i)
{
    static const float E2M1[] = {0, 0.5F, 1, 1.5F, 2, 3, 4, 6, 0, -0.5F, -1, -1.5F, -2, -3, -4, -6};
    return ldexpf(E2M1[field(b + 1, i, 4, 16)], b[0] - 127);
}

static const struct decoder {
    const char *name;
    dtype plain;
    float (*element)(const uint8_t *block, size_t index);
} DECODERS[] = {
    {"F32", DTYPE_FLOAT32},
    {"F16", DTYPE_FLOAT16},
    {"BF16", DTYPE_BFLOAT16},
    {"F64", DTYPE_FLOAT64},
    {"I8", DTYPE_INT8},
    {"I16", DTYPE_INT16},
    {"I32", DTYPE_INT32},
    {"I64", DTYPE_INT64},
    {"Q4_0", .element = q4_0},
    {"Q4_1", .element = q4_1},
    {"Q5_0", .element = q5_0},
    {"Q5_1", .element = q5_1},
    {"Q8_0", .element = q8_0},
    {"Q2_K", .element = q2_k},
    {"Q3_K", .element = q3_k},
    {"Q4_K", .element = q4_k},
    {"Q5_K", .element = q5_k},
    {"Q6_K", .element = q6_k},
    {"IQ4_NL", .element = iq4_nl},
    {"IQ4_XS", .element = iq4_xs},
    {"MXFP4", .element = mxfp4},
};

static const struct decoder *decoder_of(const ggml_type *type)
{
    for (size_t i = 0; i < COUNT_OF(DECODERS); i++)
        if (strcmp(DECODERS[i].name, type->name) == 0)
            return &DECODERS[i];
    return NULL;
}

const ggml_type *ggml_type_of(uint32_t number)
{
    for (size_t i = 0; i < COUNT_OF(ggml_types); i++)
        if (ggml_types[i].number == number)
            return &ggml_types[i];
    return NULL;
}

const ggml_type *ggml_type_named(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(ggml_types); i++)
        if (strcmp(ggml_types[i].name, name) == 0)
            return &ggml_types[i];
    return NULL;
}

dtype ggml_dtype(const ggml_type *type)
{
    const struct decoder *decoder = decoder_of(type);
    return decoder && !decoder->element ? decoder->plain : DTYPE_FLOAT32;
}

static nnprobe_status decode_blocks(const constant *self, dtype result, const shape *s, tensor *out,
                                    nnprobe_error *err)
{
    const ggml_type *type = self->detail;
    const struct decoder *decoder = decoder_of(type);
    if (!decoder)
        return error_unsupported(err, "values stored as %s are not supported", type->name);
    TRY(tensor_new(result, s, out, err));
    float *next = out->data;
    for (size_t offset = 0; offset < self->stored.size; offset += type->block_size)
        for (size_t i = 0; i < type->block_length; i++)
            *next++ = decoder->element(self->stored.data + offset, i);
    return NNPROBE_OK;
}

nnprobe_status ggml_prepare(const ggml_type *type, const shape *s, constant *c, nnprobe_error *err)
{
    size_t row = s->rank > 0 ? (size_t)s->dims[s->rank - 1] : 1;
    if (row % type->block_length != 0)
        return error_invalid(err, "rows of %zu elements are no whole number of %s blocks", row,
                             type->name);
    if (type->block_length > 1) {
        c->decode = decode_blocks;
        c->detail = type;
        c->decodes_rows = s->rank > 1;
    }
    size_t size = shape_count(s) / type->block_length * type->block_size;
    return bytes_range(c->stored, 0, size, &c->stored, err);
}
