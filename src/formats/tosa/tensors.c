#include "base/numbers.h"
#include "formats/tosa/parts.h"

enum { INT48_SIZE = 6 };

/* By name, since the numbers depend on the version. */
static const struct {
    const char *name;
    dtype type;
} TYPES[] = {
    {"BOOL", DTYPE_BOOL},
    {"INT4", DTYPE_INT4},
    {"INT8", DTYPE_INT8},
    {"UINT8", DTYPE_UINT8},
    {"INT16", DTYPE_INT16},
    {"UINT16", DTYPE_UINT16},
    {"INT32", DTYPE_INT32},
    {"INT48", DTYPE_INT64},
    {"INT64", DTYPE_INT64},
    {"SHAPE", DTYPE_INT64},
    {"FP4E2M1", DTYPE_FLOAT4_E2M1FN},
    {"FP8E4M3", DTYPE_FLOAT8_E4M3FN},
    {"FP8E5M2", DTYPE_FLOAT8_E5M2},
    {"FP8UE8M0", DTYPE_FLOAT8_E8M0FNU},
    {"FP16", DTYPE_FLOAT16},
    {"BF16", DTYPE_BFLOAT16},
    {"FP32", DTYPE_FLOAT32},
};

static nnprobe_status check_width(const constant *c, const shape *s, size_t width,
                                  nnprobe_error *err)
{
    bytes all;
    return bytes_range(c->stored, 0, shape_is_known(s) ? shape_count(s) * width : 0, &all, err);
}

static nnprobe_status decode_int48(const constant *self, dtype type, const shape *s, tensor *out,
                                   nnprobe_error *err)
{
    TRY(check_width(self, s, INT48_SIZE, err));
    TRY(tensor_new(type, s, out, err));
    for (size_t i = 0, count = tensor_count(out); i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, self->stored.data + i * INT48_SIZE, INT48_SIZE);
        ((int64_t *)out->data)[i] = sign_extend(bits, 8 * INT48_SIZE);
    }
    return NNPROBE_OK;
}

/* 0.80 stores bfloat16 as float32, whose upper half it is. */
static nnprobe_status decode_wide_bfloat16(const constant *self, dtype type, const shape *s,
                                           tensor *out, nnprobe_error *err)
{
    TRY(check_width(self, s, sizeof(float), err));
    TRY(tensor_new(type, s, out, err));
    for (size_t i = 0, count = tensor_count(out); i < count; i++)
        memcpy(tensor_at(out, i), self->stored.data + i * sizeof(float) + 2, 2);
    return NNPROBE_OK;
}

static nnprobe_status read_dims(tosa_reader *r, fb_table stored, shape *out)
{
    if (fb_integer(&r->fb, stored, TOSA_TENSOR_IS_UNRANKED, SCHEMA_BOOL, false))
        return NNPROBE_OK;
    fb_vector dims = fb_list(&r->fb, stored, TOSA_TENSOR_SHAPE, SCHEMA_INT32);
    *out = (shape){0};
    for (size_t i = 0; i < dims.count; i++) {
        int64_t size = fb_integer_at(dims, i);
        TRY(shape_append(out, size < 0 ? DIM_UNKNOWN : size, r->fb.err));
    }
    return shape_check(out, r->fb.err);
}

/* For the fields whose slot depends on the version. */
static uint32_t slot_of(const tosa_reader *r, const char *name)
{
    return schema_field_named(r->tensor_schema, name)->number;
}

/* Large models keep their data after the flatbuffer. */
static nnprobe_status find_data(tosa_reader *r, fb_table stored, bytes *out)
{
    *out = fb_blob(&r->fb, stored, slot_of(r, "data"));
    uint64_t offset = (uint64_t)fb_integer(&r->fb, stored, TOSA_TENSOR_OFFSET, SCHEMA_UINT64, 0);
    uint64_t size = (uint64_t)fb_integer(&r->fb, stored, TOSA_TENSOR_SIZE, SCHEMA_UINT64, 0);
    TRY(r->fb.status);
    return offset > 1 ? bytes_range(r->fb.buffer, offset, size, out, r->fb.err) : NNPROBE_OK;
}

static nnprobe_status read_data(tosa_reader *r, fb_table stored, const char *type, value *v)
{
    bytes data;
    constant *c;
    TRY(find_data(r, stored, &data));
    if (data.size == 0)
        return NNPROBE_OK;
    TRY(value_add_constant(r->model, v, data, &c, r->fb.err));
    bool is_old = r->schema != tosa_1_schema;
    if (strcmp(type, "INT48") == 0 || (is_old && strcmp(type, "SHAPE") == 0))
        c->decode = decode_int48;
    else if (is_old && v->dtype == DTYPE_BFLOAT16)
        c->decode = decode_wide_bfloat16;
    if (fb_integer(&r->fb, stored, TOSA_TENSOR_SCALE_TYPE, SCHEMA_UINT32, 0) != 0)
        c->problem = "block-scaled values are not supported";
    return r->fb.status;
}

static nnprobe_status add_note(tosa_reader *r, value *v, const char *key, bytes content)
{
    return model_add_property(r->model, &v->metadata, bytes_of(key), content, r->fb.err);
}

nnprobe_status tosa_read_tensor(tosa_reader *r, fb_table stored, value *v)
{
    int64_t number = fb_integer(&r->fb, stored, TOSA_TENSOR_TYPE, SCHEMA_UINT32, 0);
    const schema_constant *known =
        schema_constant_of(schema_field_of(r->tensor_schema, TOSA_TENSOR_TYPE)->names, number);
    const char *type = known ? known->name : "UNKNOWN";
    for (size_t i = 0; i < COUNT_OF(TYPES); i++)
        if (strcmp(TYPES[i].name, type) == 0)
            v->dtype = TYPES[i].type;
    /* The dtype alone would not tell these apart. */
    if (v->dtype == DTYPE_UNKNOWN || v->dtype == DTYPE_INT64)
        TRY(add_note(r, v, "type", bytes_of(type)));
    v->is_state = fb_integer(&r->fb, stored, slot_of(r, "variable"), SCHEMA_BOOL, false);
    bytes variable = fb_string(&r->fb, stored, TOSA_TENSOR_VARIABLE_NAME);
    if (variable.size > 0)
        TRY(add_note(r, v, "variable", variable));
    TRY(read_dims(r, stored, &v->shape));
    return read_data(r, stored, type, v);
}

nnprobe_status tosa_read_shape(tosa_reader *r, fb_table stored, value *v)
{
    v->dtype = DTYPE_INT64;
    v->shape = (shape){1, {fb_integer(&r->fb, stored, TOSA_SHAPE_RANK, SCHEMA_UINT32, 0)}};
    bytes data = fb_blob(&r->fb, stored, TOSA_SHAPE_DATA);
    TRY(r->fb.status);
    constant *c;
    if (data.size > 0 || v->shape.dims[0] == 0)
        TRY(value_add_constant(r->model, v, data, &c, r->fb.err));
    return add_note(r, v, "type", bytes_of("SHAPE"));
}
