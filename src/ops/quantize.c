#include "ops/quantize.h"

#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "kernels/copy.h"

#include "kernels/quantize.h"
#include "ops/direct.h"
#include "ops/support.h"

enum { DATA, SCALES, ZERO_POINTS };

static nnprobe_status conversion_of(const op_call *call, const quantization *q, conversion *out,
                                    nnprobe_error *err)
{
    const tensor *x = &call->inputs[DATA], *result = &call->outputs[0];
    *out = (conversion){.from = x->dtype,
                        .to = result->dtype,
                        .in = x->data,
                        .out = result->data,
                        .pool = call->pool};
    return quantization_layout_of(q, &x->shape, &out->layout, err);
}

static nnprobe_status scaled_conversion(const op_call *call, conversion *out, nnprobe_error *err)
{
    const quantize_params *p = call->params;
    quantization q = {
        .count = tensor_count(&call->inputs[SCALES]), .axis = p->axis, .block_size = p->block_size};
    return conversion_of(call, &q, out, err);
}

static nnprobe_status check_result(dtype type, dtype_set allowed, nnprobe_error *err)
{
    if (!dtype_in(type, allowed))
        return error_unsupported(err, "a result of type %s is not supported here",
                                 dtype_name(type));
    return NNPROBE_OK;
}

static nnprobe_status scaled_infer(const op_call *call, dtype_set results, nnprobe_error *err)
{
    dtype result = ((const quantize_params *)call->params)->result;
    const tensor *scales = &call->inputs[SCALES], *zeros = op_optional(call, ZERO_POINTS);
    TRY(check_result(result, results, err));
    if (!dtype_is_float(scales->dtype))
        return error_invalid(err, "the scales are %s, not floats", dtype_name(scales->dtype));
    if (zeros && dims_differ(shape_product(&zeros->shape, 0, zeros->shape.rank),
                             shape_product(&scales->shape, 0, scales->shape.rank)))
        return error_invalid(err, "the scales have the shape %s, but the zero points %s",
                             shape_format(&scales->shape).text, shape_format(&zeros->shape).text);
    conversion unused;
    if (shape_is_known(&call->inputs[DATA].shape) && shape_is_known(&scales->shape))
        TRY(scaled_conversion(call, &unused, err));
    return op_result(call, result, &call->inputs[DATA].shape);
}

static nnprobe_status float_parameters(const op_call *call, tensor *scales, tensor *zeros,
                                       nnprobe_error *err)
{
    TRY(tensor_cast(&call->inputs[SCALES], DTYPE_FLOAT32, scales, err));
    if (op_optional(call, ZERO_POINTS))
        return tensor_cast(&call->inputs[ZERO_POINTS], DTYPE_FLOAT32, zeros, err);
    TRY(tensor_new(DTYPE_FLOAT32, &scales->shape, zeros, err));
    memset(zeros->data, 0, tensor_bytes(zeros));
    return NNPROBE_OK;
}

static nnprobe_status scaled_run(const op_call *call, nnprobe_error *err)
{
    const quantize_params *p = call->params;
    conversion c;
    TRY(scaled_conversion(call, &c, err));
    tensor scales = {0}, zeros = {0};
    nnprobe_status status = float_parameters(call, &scales, &zeros, err);
    if (status == NNPROBE_OK && dtype_is_integer(p->result))
        quantize_elements(&c, scales.data, zeros.data, p->rounding);
    else if (status == NNPROBE_OK)
        dequantize_elements(&c, scales.data, zeros.data);
    tensor_release(&scales);
    tensor_release(&zeros);
    return status;
}

static nnprobe_status quantize_infer(const op_call *call, nnprobe_error *err)
{
    return scaled_infer(call, DTYPES_INT, err);
}

const core_op op_quantize = {
    .name = "quantization",
    .inputs = {2, 3},
    .dtypes = DTYPES_NUMBER,
    .effect = OP_CONVERTS,
    .infer = quantize_infer,
    .run = scaled_run,
};

static nnprobe_status dequantize_infer(const op_call *call, nnprobe_error *err)
{
    return scaled_infer(call, DTYPES_FLOAT, err);
}

const core_op op_dequantize = {
    .name = "dequantization",
    .inputs = {2, 3},
    .dtypes = DTYPES_NUMBER,
    .effect = OP_CONVERTS,
    .infer = dequantize_infer,
    .run = scaled_run,
};

static nnprobe_status rescaled_conversion(const op_call *call, conversion *out, nnprobe_error *err)
{
    const requantize_params *p = call->params;
    return conversion_of(call, &(quantization){.count = p->count, .axis = p->axis}, out, err);
}

static nnprobe_status requantize_infer(const op_call *call, nnprobe_error *err)
{
    const requantize_params *p = call->params;
    TRY(check_result(p->result, DTYPE_RANGE(DTYPE_INT2, DTYPE_INT32), err));
    for (size_t i = 0; i < p->count; i++)
        if (!isfinite(p->factors[i]))
            return error_invalid(err, "the scales give a rescaling factor of %g", p->factors[i]);
    if (min_int(p->input_zero_point, p->output_zero_point) <= INT32_MIN ||
        max_int(p->input_zero_point, p->output_zero_point) > INT32_MAX)
        return error_invalid(err, "a zero point is outside the range of int32");
    conversion unused;
    if (shape_is_known(&call->inputs[DATA].shape))
        TRY(rescaled_conversion(call, &unused, err));
    return op_result(call, p->result, &call->inputs[DATA].shape);
}

static nnprobe_status requantize_run(const op_call *call, nnprobe_error *err)
{
    const requantize_params *p = call->params;
    conversion c;
    tensor multipliers;
    TRY(rescaled_conversion(call, &c, err));
    TRY(tensor_new(DTYPE_INT32, &(shape){2, {2, (dim)p->count}}, &multipliers, err));
    int32_t *mantissas = multipliers.data, *exponents = mantissas + p->count;
    for (size_t i = 0; i < p->count; i++) {
        fixed_multiplier m = fixed_multiplier_at(p, i);
        mantissas[i] = m.mantissa;
        exponents[i] = m.exponent;
    }
    requantize_elements(&c, &(requantization){p->rescaling, p->factors, mantissas, exponents,
                                              (int32_t)p->input_zero_point,
                                              (int32_t)p->output_zero_point, (int32_t)p->low,
                                              (int32_t)p->high});
    tensor_release(&multipliers);
    return NNPROBE_OK;
}

const core_op op_requantize = {
    .name = "requantization",
    .inputs = {1, 1},
    .dtypes = DTYPES_INT,
    .infer = requantize_infer,
    .run = requantize_run,
};

static nnprobe_status split_bytes_infer(const op_call *call, nnprobe_error *err)
{
    int bits = *(const int *)call->params;
    if (bits != 2 && bits != 4 && bits != 8)
        return error_unsupported(err, "fields of %d bits are not supported", bits);
    shape result = call->inputs[0].shape;
    TRY(shape_append(&result, 8 / bits, err));
    return op_result(call, DTYPE_UINT8, &result);
}

static nnprobe_status split_bytes_run(const op_call *call, nnprobe_error *err)
{
    (void)err;
    const tensor *x = &call->inputs[0];
    split_bytes(x->data, *(const int *)call->params, call->outputs[0].data, tensor_count(x));
    return NNPROBE_OK;
}

const core_op op_split_bytes = {
    .name = "splitting bytes",
    .inputs = {1, 1},
    .dtypes = DTYPE_BIT(DTYPE_UINT8),
    .infer = split_bytes_infer,
    .run = split_bytes_run,
};

static nnprobe_status lookup_infer(const op_call *call, nnprobe_error *err)
{
    const tensor *x = &call->inputs[0], *table = &call->inputs[1];
    dim entries = INT64_C(1) << dtype_bits(x->dtype);
    if (dims_differ(shape_product(&table->shape, 0, table->shape.rank), entries))
        return error_invalid(err, "the table has the shape %s, but needs %lld entries",
                             shape_format(&table->shape).text, (long long)entries);
    return op_result(call, table->dtype, &x->shape);
}

static nnprobe_status lookup_run(const op_call *call, nnprobe_error *err)
{
    (void)err;
    const tensor *x = &call->inputs[0], *table = &call->inputs[1], *out = &call->outputs[0];
    const loops *cpu = loops_for_cpu();
    int64_t indices[BLOCK], least = dtype_min(x->dtype);
    for (size_t at = 0, total = tensor_count(x); at < total; at += BLOCK) {
        size_t count = min_size(BLOCK, total - at);
        convert(cpu, x->dtype, tensor_at(x, at), DTYPE_INT64, indices, count);
        for (size_t i = 0; i < count; i++)
            indices[i] -= least;
        copy_indexed(table->data, indices, NULL, dtype_size(out->dtype), tensor_at(out, at), count);
    }
    return NNPROBE_OK;
}

const core_op op_lookup = {
    .name = "table lookup",
    .inputs = {2, 2},
    .dtypes = DTYPE_RANGE(DTYPE_INT8, DTYPE_UINT16),
    .infer = lookup_infer,
    .run = lookup_run,
};
