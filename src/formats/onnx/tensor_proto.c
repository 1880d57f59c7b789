#include "formats/onnx/tensor_proto.h"

#include "base/numbers.h"
#include "formats/onnx/schema.generated.h"

static const dtype DTYPES[] = {
    [ONNX_DTYPE_FLOAT] = DTYPE_FLOAT32,
    [ONNX_DTYPE_UINT8] = DTYPE_UINT8,
    [ONNX_DTYPE_INT8] = DTYPE_INT8,
    [ONNX_DTYPE_UINT16] = DTYPE_UINT16,
    [ONNX_DTYPE_INT16] = DTYPE_INT16,
    [ONNX_DTYPE_INT32] = DTYPE_INT32,
    [ONNX_DTYPE_INT64] = DTYPE_INT64,
    [ONNX_DTYPE_STRING] = DTYPE_STRING,
    [ONNX_DTYPE_BOOL] = DTYPE_BOOL,
    [ONNX_DTYPE_FLOAT16] = DTYPE_FLOAT16,
    [ONNX_DTYPE_DOUBLE] = DTYPE_FLOAT64,
    [ONNX_DTYPE_UINT32] = DTYPE_UINT32,
    [ONNX_DTYPE_UINT64] = DTYPE_UINT64,
    [ONNX_DTYPE_COMPLEX64] = DTYPE_COMPLEX64,
    [ONNX_DTYPE_COMPLEX128] = DTYPE_COMPLEX128,
    [ONNX_DTYPE_BFLOAT16] = DTYPE_BFLOAT16,
    [ONNX_DTYPE_FLOAT8E4M3FN] = DTYPE_FLOAT8_E4M3FN,
    [ONNX_DTYPE_FLOAT8E4M3FNUZ] = DTYPE_FLOAT8_E4M3FNUZ,
    [ONNX_DTYPE_FLOAT8E5M2] = DTYPE_FLOAT8_E5M2,
    [ONNX_DTYPE_FLOAT8E5M2FNUZ] = DTYPE_FLOAT8_E5M2FNUZ,
    [ONNX_DTYPE_UINT4] = DTYPE_UINT4,
    [ONNX_DTYPE_INT4] = DTYPE_INT4,
    [ONNX_DTYPE_FLOAT4E2M1] = DTYPE_FLOAT4_E2M1FN,
    [ONNX_DTYPE_FLOAT8E8M0] = DTYPE_FLOAT8_E8M0FNU,
    [ONNX_DTYPE_UINT2] = DTYPE_UINT2,
    [ONNX_DTYPE_INT2] = DTYPE_INT2,
};

dtype onnx_dtype(uint64_t number)
{
    return number < COUNT_OF(DTYPES) ? DTYPES[number] : DTYPE_UNKNOWN;
}

/* The field that holds a type's elements when they are not in raw_data. */
typedef struct typed_field {
    uint32_t number;
    pb_wire_type wire;
    size_t width; /* The bytes of raw data that one entry stands for. */
} typed_field;

static typed_field typed_field_of(dtype type)
{
    switch (type) {
    case DTYPE_FLOAT32:
    case DTYPE_COMPLEX64: return (typed_field){ONNX_TENSOR_FLOAT_DATA, PB_FIXED32, 4};
    case DTYPE_FLOAT64:
    case DTYPE_COMPLEX128: return (typed_field){ONNX_TENSOR_DOUBLE_DATA, PB_FIXED64, 8};
    case DTYPE_INT64: return (typed_field){ONNX_TENSOR_INT64_DATA, PB_VARINT, 8};
    case DTYPE_UINT32:
    case DTYPE_UINT64: return (typed_field){ONNX_TENSOR_UINT64_DATA, PB_VARINT, dtype_size(type)};
    case DTYPE_STRING: return (typed_field){ONNX_TENSOR_STRING_DATA, PB_BYTES, 0};
    default: return (typed_field){ONNX_TENSOR_INT32_DATA, PB_VARINT, dtype_size(type)};
    }
}

static nnprobe_status copy_entries(pb_numbers numbers, size_t width, tensor *raw,
                                   nnprobe_error *err)
{
    for (size_t offset = 0, size = tensor_bytes(raw); offset < size; offset += width) {
        uint64_t bits = 0;
        bool found;
        TRY(pb_numbers_next(&numbers, &bits, &found, err));
        memcpy((char *)raw->data + offset, &bits, width);
    }
    return NNPROBE_OK;
}

static nnprobe_status decode_typed(const constant *self, dtype type, const shape *s, tensor *out,
                                   nnprobe_error *err)
{
    typed_field field = typed_field_of(type);
    if (field.width == 0)
        return error_unsupported(err, "values of type %s are not supported", dtype_name(type));
    pb_numbers numbers = {self->stored, field.number, field.wire};
    uint64_t size = stored_size(type, shape_count(s));
    size_t count;
    TRY(pb_numbers_count(numbers, &count, err));
    if (count != size / field.width)
        return error_invalid(err, "%s %s needs %llu stored numbers, but there are %zu",
                             dtype_name(type), shape_format(s).text,
                             (unsigned long long)(size / field.width), count);
    /* For types narrower than a byte, each entry is one packed byte. */
    bool is_packed = dtype_bits(type) < 8;
    tensor raw;
    TRY(is_packed ? tensor_new(DTYPE_UINT8, &(shape){1, {(dim)size}}, &raw, err)
                  : tensor_new(type, s, &raw, err));
    nnprobe_status status = copy_entries(numbers, field.width, &raw, err);
    if (status == NNPROBE_OK && is_packed)
        status = tensor_from_bytes(type, s, (bytes){raw.data, size, 0}, out, err);
    else if (status == NNPROBE_OK)
        *out = tensor_share(&raw);
    tensor_release(&raw);
    return status;
}

nnprobe_status onnx_read_dims(const pb_index *fields, uint32_t number, shape *out,
                              nnprobe_error *err)
{
    *out = (shape){0};
    for (pb_numbers dims = pb_numbers_of(fields, number, PB_VARINT);;) {
        uint64_t size;
        bool found;
        TRY(pb_numbers_next(&dims, &size, &found, err));
        if (!found)
            return shape_check(out, err);
        if (size > INT64_MAX)
            return error_invalid(err, "a dimension is negative: %lld", (long long)size);
        TRY(shape_append(out, (dim)size, err));
    }
}

bool onnx_tensor_is_external(const pb_index *fields)
{
    return fields->at[ONNX_TENSOR_DATA_LOCATION].bits == ONNX_LOCATION_EXTERNAL;
}

nnprobe_status onnx_tensor_describe(const pb_index *fields, value *v, constant *c,
                                    nnprobe_error *err)
{
    v->dtype = onnx_dtype(fields->at[ONNX_TENSOR_DATA_TYPE].bits);
    v->constant = c;
    TRY(onnx_read_dims(fields, ONNX_TENSOR_DIMS, &v->shape, err));
    if (onnx_tensor_is_external(fields))
        return NNPROBE_OK;
    typed_field field = typed_field_of(v->dtype);
    const pb_entry *typed = &fields->at[field.number], *raw = &fields->at[ONNX_TENSOR_RAW_DATA];
    if (raw->payload.size > 0 || typed->count == 0)
        c->stored = raw->payload;
    else if ((field.wire == PB_FIXED32 || field.wire == PB_FIXED64) && typed->count == 1 &&
             typed->payload.size > 0)
        c->stored = typed->payload; /* Packed floats are the same bytes as raw data. */
    else
        *c = (constant){.stored = typed->span, .decode = decode_typed};
    return NNPROBE_OK;
}

bool onnx_tensor_detect(bytes file)
{
    nnprobe_error unused;
    pb_index fields;
    return pb_index_message(file, &fields, &unused) == NNPROBE_OK &&
           onnx_dtype(fields.at[ONNX_TENSOR_DATA_TYPE].bits) != DTYPE_UNKNOWN;
}

nnprobe_status onnx_tensor_open(bytes message, bytes *name, value *v, constant *c,
                                nnprobe_error *err)
{
    pb_index fields;
    TRY_AT(pb_index_message(message, &fields, err), err, "not an ONNX tensor");
    if (onnx_dtype(fields.at[ONNX_TENSOR_DATA_TYPE].bits) == DTYPE_UNKNOWN)
        return error_invalid(err, "not an ONNX tensor: it has no known element type");
    if (onnx_tensor_is_external(&fields))
        return error_unsupported(err, "the tensor's data is in another file");
    *name = fields.at[ONNX_TENSOR_NAME].payload;
    return onnx_tensor_describe(&fields, v, c, err);
}

/* The earlier element goes in the lower bits. */
static void write_packed(const tensor *t, text *out)
{
    unsigned bits = dtype_bits(t->dtype);
    const uint8_t *elements = t->data;
    for (size_t i = 0, count = tensor_count(t); i < count;) {
        unsigned packed = 0;
        for (unsigned shift = 0; shift < 8 && i < count; shift += bits)
            packed |= (elements[i++] & ((1U << bits) - 1)) << shift;
        text_append(out, &(char){(char)packed}, 1);
    }
}

nnprobe_status onnx_tensor_write_head(const char *name, const tensor *t, text *out,
                                      nnprobe_error *err)
{
    size_t number = 0;
    while (number < COUNT_OF(DTYPES) && DTYPES[number] != t->dtype)
        number++;
    if (number == COUNT_OF(DTYPES) || dtype_size(t->dtype) == 0)
        return error_unsupported(err, "a %s tensor cannot be written", dtype_name(t->dtype));
    for (int i = 0; i < t->shape.rank; i++)
        pb_write_varint(out, ONNX_TENSOR_DIMS, (uint64_t)t->shape.dims[i]);
    pb_write_varint(out, ONNX_TENSOR_DATA_TYPE, number);
    pb_write_length(out, ONNX_TENSOR_NAME, strlen(name));
    text_append(out, name, strlen(name));
    pb_write_length(out, ONNX_TENSOR_RAW_DATA, stored_size(t->dtype, tensor_count(t)));
    return out->failed ? error_no_memory(err) : NNPROBE_OK;
}

nnprobe_status onnx_tensor_write(const char *name, const tensor *t, text *out, nnprobe_error *err)
{
    TRY(onnx_tensor_write_head(name, t, out, err));
    if (dtype_bits(t->dtype) < 8)
        write_packed(t, out);
    else
        text_append(out, t->data, tensor_bytes(t));
    return out->failed ? error_no_memory(err) : NNPROBE_OK;
}
