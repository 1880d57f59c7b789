/* Caffe2 has no initializers. Weights are the arguments of fill operators. */
#include "base/numbers.h"
#include "formats/caffe2/parts.h"

typedef struct given_fill {
    const char *op;
    dtype type;
    uint32_t bytes_field; /* Where `values` is a string of bytes: the field that holds it. */
} given_fill;

static const given_fill GIVEN_FILLS[] = {
    {"GivenTensorFill", DTYPE_FLOAT32},
    {"GivenTensorDoubleFill", DTYPE_FLOAT64},
    {"GivenTensorBoolFill", DTYPE_BOOL},
    {"GivenTensorInt16Fill", DTYPE_INT16},
    {"GivenTensorIntFill", DTYPE_INT32},
    {"GivenTensorInt64Fill", DTYPE_INT64},
    {"GivenTensorStringFill", DTYPE_STRING},
    {"GivenTensorByteStringToUInt8Fill", DTYPE_UINT8, CAFFE2_ARGUMENT_STRINGS},
    {"Int8GivenTensorFill", DTYPE_UINT8, CAFFE2_ARGUMENT_S},
    {"Int8GivenIntTensorFill", DTYPE_INT32},
};
static const char *const FLOAT_FILLS[] = {"ConstantFill", "GaussianFill", "MSRAFill", "UniformFill",
                                          "XavierFill"};

/* What an operator's arguments say of its output. An absent one has a count of 0. */
typedef struct declaration {
    bytes type;
    bool has_inputs;
    pb_entry dtype, scale, zero_point;
    pb_numbers shape;
    pb_index values, value;
} declaration;

static nnprobe_status read_declaration(const pb_index *op, declaration *d, nnprobe_error *err)
{
    *d = (declaration){op->at[CAFFE2_OPERATOR_TYPE].payload, op->at[CAFFE2_OPERATOR_INPUT].count};
    for (pb_items items = pb_items_of(op, CAFFE2_OPERATOR_ARG); pb_items_next(&items);) {
        pb_index argument;
        TRY(pb_index_message(items.payload, &argument, err));
        bytes name = argument.at[CAFFE2_ARGUMENT_NAME].payload;
        if (bytes_equal(name, "values"))
            d->values = argument;
        else if (bytes_equal(name, "value"))
            d->value = argument;
        else if (bytes_equal(name, "shape"))
            d->shape = pb_numbers_of(&argument, CAFFE2_ARGUMENT_INTS, PB_VARINT);
        else if (bytes_equal(name, "dtype"))
            d->dtype = argument.at[CAFFE2_ARGUMENT_I];
        else if (bytes_equal(name, "Y_scale"))
            d->scale = argument.at[CAFFE2_ARGUMENT_F];
        else if (bytes_equal(name, "Y_zero_point"))
            d->zero_point = argument.at[CAFFE2_ARGUMENT_I];
    }
    return NNPROBE_OK;
}

/* The field of an Argument that holds a list, or one number, for a tensor of this type. */
static uint32_t number_field(dtype type, bool is_list)
{
    if (dtype_is_float(type))
        return is_list ? CAFFE2_ARGUMENT_FLOATS : CAFFE2_ARGUMENT_F;
    return is_list ? CAFFE2_ARGUMENT_INTS : CAFFE2_ARGUMENT_I;
}

/* Floats are stored as float32 and integers as int64, whatever the type of the tensor. */
static void set_element(tensor *t, size_t index, uint64_t bits)
{
    if (t->dtype == DTYPE_FLOAT64)
        ((double *)t->data)[index] = float_from_bits((uint32_t)bits);
    else if (t->dtype == DTYPE_BOOL)
        ((uint8_t *)t->data)[index] = bits != 0;
    else
        memcpy(tensor_at(t, index), &bits, dtype_size(t->dtype));
}

static nnprobe_status decode_values(const constant *self, dtype type, const shape *s, tensor *out,
                                    nnprobe_error *err)
{
    pb_numbers numbers = {self->stored, number_field(type, true),
                          dtype_is_float(type) ? PB_FIXED32 : PB_VARINT};
    size_t count;
    TRY(pb_numbers_count(numbers, &count, err));
    if (shape_is_known(s) && count != shape_count(s))
        return error_invalid(err, "the shape %s needs %zu values, but %zu are given",
                             shape_format(s).text, shape_count(s), count);
    TRY(tensor_new(type, s, out, err));
    for (size_t i = 0; i < count; i++) {
        uint64_t bits = 0;
        bool found;
        pb_numbers_next(&numbers, &bits, &found, err); /* Counting has checked them. */
        set_element(out, i, bits);
    }
    return NNPROBE_OK;
}

static nnprobe_status decode_one_value(const constant *self, dtype type, const shape *s,
                                       tensor *out, nnprobe_error *err)
{
    pb_field number;
    TRY(pb_find(self->stored, number_field(type, false), &number, err));
    TRY(tensor_new(type, s, out, err));
    for (size_t i = 0, count = tensor_count(out); i < count; i++)
        set_element(out, i, number.bits);
    return NNPROBE_OK;
}

/* Some fills let a `dtype` argument replace their usual type. */
static nnprobe_status declare_fill(const declaration *d, dtype usual, value *out,
                                   nnprobe_error *err)
{
    out->dtype = d->dtype.count && usual == DTYPE_FLOAT32 ? caffe2_dtype(d->dtype.bits) : usual;
    if (!d->has_inputs)
        TRY_AT(caffe2_shape(d->shape, &out->shape, err), err, "shape");
    return NNPROBE_OK;
}

static nnprobe_status declare_given(model *m, const declaration *d, const given_fill *fill,
                                    value *out, nnprobe_error *err)
{
    constant *c;
    TRY(declare_fill(d, fill->type, out, err));
    if (fill->bytes_field)
        return value_add_constant(m, out, d->values.at[fill->bytes_field].payload, &c, err);
    TRY(value_add_constant(m, out, d->values.at[number_field(out->dtype, true)].span, &c, err));
    c->decode = decode_values;
    if (out->dtype == DTYPE_FLOAT16 || out->dtype == DTYPE_STRING)
        c->problem = "a fill of this type is not supported";
    return NNPROBE_OK;
}

static nnprobe_status declare_quantization(model *m, const declaration *d, value *out,
                                           nnprobe_error *err)
{
    if (!d->scale.count || !bytes_has(d->type, 0, "Int8") || bytes_equal(d->type, "Int8Dequantize"))
        return NNPROBE_OK;
    if (out->dtype == DTYPE_UNKNOWN)
        out->dtype = DTYPE_UINT8;
    float scale = float_from_bits((uint32_t)d->scale.bits);
    int64_t zero_point = (int64_t)d->zero_point.bits;
    quantization q = {out->dtype, 1, &scale, &zero_point};
    TRY_ALLOC(out->quantization = quantization_copy(&m->arena, &q), err);
    return NNPROBE_OK;
}

static nnprobe_status declare(model *m, const declaration *d, value *out, nnprobe_error *err)
{
    for (size_t i = 0; i < COUNT_OF(GIVEN_FILLS); i++)
        if (bytes_equal(d->type, GIVEN_FILLS[i].op))
            TRY(declare_given(m, d, &GIVEN_FILLS[i], out, err));
    for (size_t i = 0; i < COUNT_OF(FLOAT_FILLS); i++)
        if (bytes_equal(d->type, FLOAT_FILLS[i]))
            TRY(declare_fill(d, DTYPE_FLOAT32, out, err));
    return declare_quantization(m, d, out, err);
}

nnprobe_status caffe2_declare_output(model *m, const pb_index *op, value *out, nnprobe_error *err)
{
    declaration d;
    TRY(read_declaration(op, &d, err));
    return declare(m, &d, out, err);
}

nnprobe_status caffe2_declare_weight(model *m, const pb_index *op, value *out, nnprobe_error *err)
{
    declaration d;
    TRY(read_declaration(op, &d, err));
    TRY(declare(m, &d, out, err));
    if (out->constant)
        return NNPROBE_OK;
    constant *c;
    TRY(value_add_constant(m, out, d.value.at[number_field(out->dtype, false)].span, &c, err));
    if (bytes_equal(d.type, "ConstantFill") && !d.has_inputs && out->dtype != DTYPE_FLOAT16) {
        c->decode = decode_one_value;
        return NNPROBE_OK;
    }
    const char *maker;
    TRY(model_string(m, d.type, &maker, err));
    error_format(err, "its values are not stored: the weights net makes them with %s", maker);
    return constant_keep_problem(m, c, NNPROBE_ERROR_UNSUPPORTED, err);
}
