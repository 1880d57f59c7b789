/* QuantizeLinear and DequantizeLinear. */
#include "dialects/onnx/quantization.h"

#include "dialects/indexing.h"
#include "ops/quantize.h"

#define DTYPES_UP_TO_8_BITS DTYPE_RANGE(DTYPE_INT2, DTYPE_UINT8)

const slot *onnx_quantize(planner *p, const slot *x, const quantized *q, dtype type)
{
    quantize_params params = {type, q->axis, q->block_size, ROUND_TIES_EVEN};
    return PLAN_STEP(p, &op_quantize, &params, plan_cast(p, x, DTYPE_FLOAT32),
                     plan_cast(p, q->scale, DTYPE_FLOAT32), q->zero_point);
}

const slot *onnx_dequantize(planner *p, const quantized *q)
{
    quantize_params params = {DTYPE_FLOAT32, q->axis, q->block_size};
    return PLAN_STEP(p, &op_dequantize, &params, q->integers, plan_cast(p, q->scale, DTYPE_FLOAT32),
                     q->zero_point);
}

const quantization *onnx_describe(planner *p, const quantized *q, dtype storage)
{
    if (!plan_is_abstract(p) || !dtype_is_integer(storage) || !q->scale->is_constant ||
        (q->zero_point && !q->zero_point->is_constant))
        return NULL;
    const tensor *scales = plan_peek(p, q->scale, DTYPE_FLOAT32);
    const tensor *zeros = plan_peek(p, q->zero_point, DTYPE_INT64);
    size_t count = scales ? tensor_count(scales) : 0;
    const int64_t *zero_points = zeros ? zeros->data : PLAN_NEW(p, int64_t, count);
    quantization *made = PLAN_NEW(p, quantization, 1);
    if (!made || !scales || count == 0 || (zeros && tensor_count(zeros) != count))
        return NULL;
    *made = (quantization){storage, count, scales->data, zero_points, q->axis, q->block_size};
    return made;
}

quantized onnx_quantized_input(planner *p, size_t first)
{
    quantized q = {plan_input(p, first), plan_input(p, first + 1), plan_input(p, first + 2)};
    if (!q.integers || !q.scale) {
        plan_invalid(p, "input %zu or its scale is missing", first);
        q.integers = q.scale = plan_scalar(p, DTYPE_FLOAT32, 1);
    }
    return q;
}

quantized onnx_quantize_dynamically(planner *p, const slot *x)
{
    const slot *flat = plan_flatten(p, x);
    const slot *low = plan_clamp(
        p, plan_reduce(p, REDUCE_MINIMUM, flat, (bool[MAX_RANK]){true}, false), -INFINITY, 0);
    const slot *high = plan_clamp(
        p, plan_reduce(p, REDUCE_MAXIMUM, flat, (bool[MAX_RANK]){true}, false), 0, INFINITY);
    const slot *step =
        plan_binary_number(p, BINARY_DIVIDE, plan_binary(p, BINARY_SUBTRACT, high, low), UINT8_MAX);
    quantized q = {.scale = plan_select(p, plan_binary(p, BINARY_EQUAL, low, high),
                                        plan_scalar(p, x->dtype, 1), step)};
    q.zero_point = onnx_quantize(p, plan_unary(p, UNARY_NEGATE, low), &q, DTYPE_UINT8);
    q.integers = onnx_quantize(p, x, &q, DTYPE_UINT8);
    return q;
}

static void dynamic_quantize_linear(planner *p)
{
    quantized q = onnx_quantize_dynamically(p, plan_input(p, 0));
    plan_output(p, 0, q.integers);
    plan_output(p, 1, q.scale);
    plan_output(p, 2, q.zero_point);
}

static const slot *quantize_to_float(planner *p, const quantized *q, dtype type)
{
    const slot *x = plan_cast(p, q->integers, DTYPE_FLOAT32);
    plan_supports(p, q->block_size == 0, "blocks of %s values are not supported", dtype_name(type));
    const slot *scale =
        plan_along_axis(p, plan_cast(p, q->scale, x->dtype), q->axis, x->shape.rank);
    const slot *y = plan_binary(p, BINARY_DIVIDE, x, scale);
    if (q->zero_point)
        y = plan_binary(p, BINARY_ADD, y,
                        plan_reshape(p, plan_cast(p, q->zero_point, x->dtype), &scale->shape));
    return onnx_cast(p, plan_reshape(p, y, &x->shape), type);
}

static quantized read_operands(planner *p)
{
    quantized q = onnx_quantized_input(p, 0);
    if (!slot_is_one_number(q.scale)) {
        q.axis = q.integers->shape.rank == 1 ? 0 : onnx_axis(p, 1, q.integers->shape.rank);
        q.block_size = attribute_int(p, "block_size", 0);
    }
    return q;
}

static void quantize_linear(planner *p)
{
    quantized q = read_operands(p);
    dtype type =
        q.zero_point ? q.zero_point->dtype : onnx_type_attribute(p, "output_dtype", DTYPE_UINT8);
    plan_supports(p, onnx_type_attribute(p, "precision", DTYPE_FLOAT32) == DTYPE_FLOAT32,
                  "a precision other than float32 is not supported");
    plan_output(p, 0,
                dtype_is_float(type) ? quantize_to_float(p, &q, type)
                                     : onnx_quantize(p, plan_input(p, 0), &q, type));
    p->traits.output_quantization = onnx_describe(p, &q, type);
}

static void dequantize_linear(planner *p)
{
    quantized q = read_operands(p);
    dtype type = onnx_type_attribute(p, "output_dtype", q.scale->dtype);
    plan_output(p, 0, plan_cast(p, onnx_dequantize(p, &q), type));
    p->traits.input_quantization = onnx_describe(p, &q, q.integers->dtype);
}

static int64_t int_attribute_of(const node *n, const char *name, int64_t fallback)
{
    const attribute *given = node_attribute(n, name);
    return given && given->kind == ATTRIBUTE_INTS && given->count > 0 ? given->ints[0] : fallback;
}

/* The DequantizeLinear that made a float32 input, if its parameters are constant. */
static const node *find_dequantizer(planner *p, size_t input, quantized *out)
{
    const node *n = plan_producer(p, input);
    if (!n || n->function || strcmp(n->op, "DequantizeLinear") != 0 ||
        (n->domain[0] && strcmp(n->domain, "com.microsoft") != 0) ||
        int_attribute_of(n, "output_dtype", 0) != 0 || int_attribute_of(n, "block_size", 0) != 0)
        return NULL;
    *out =
        (quantized){NULL, plan_constant(p, node_input(n, 1)), plan_constant(p, node_input(n, 2))};
    bool is_usable = out->scale && out->scale->dtype == DTYPE_FLOAT32 &&
                     out->scale->shape.rank <= 1 &&
                     (out->zero_point || node_input(n, 2) == NO_VALUE);
    return is_usable ? n : NULL;
}

bool onnx_recover_data(planner *p, size_t input, quantized *out)
{
    const node *n = plan_is_abstract(p) ? NULL : find_dequantizer(p, input, out);
    if (!n || !slot_is_one_number(out->scale))
        return false;
    dtype type =
        out->zero_point ? out->zero_point->dtype : model_value(p->model, node_input(n, 0))->dtype;
    /* In this range no step underflows or overflows, so quantizing undoes dequantizing exactly. */
    double scale = plan_peek_number(p, out->scale, 0);
    if (!dtype_in(type, DTYPES_BYTE) || !(scale > 1e-18 && scale < 1e18) ||
        (!out->zero_point && model_value(p->model, node_input(n, 0))->producer))
        return false;
    out->integers = onnx_quantize(p, plan_input(p, input), out, type);
    return true;
}

bool onnx_recover_weights(planner *p, size_t input, int channel_axis, quantized *out)
{
    const node *n = plan_input(p, input)->is_constant ? find_dequantizer(p, input, out) : NULL;
    if (!n || !(out->integers = plan_constant(p, node_input(n, 0))) ||
        !dtype_in(out->integers->dtype, DTYPES_UP_TO_8_BITS))
        return false;
    int64_t axis = int_attribute_of(n, "axis", 1);
    return slot_is_one_number(out->scale) || axis == channel_axis ||
           axis == channel_axis - out->integers->shape.rank;
}

/* clang-format off */
RULE_TABLE(onnx_quantization_rules, "",
    {"DequantizeLinear", dequantize_linear, 2, ROLE_CONVERT, RULE_KEEPS_TYPES},
    {"DynamicQuantizeLinear", dynamic_quantize_linear, 1},
    {"QuantizeLinear", quantize_linear, 2, ROLE_CONVERT, RULE_KEEPS_TYPES});

RULE_TABLE(microsoft_quantization_rules, "com.microsoft",
    {"DequantizeLinear", dequantize_linear, 2, ROLE_CONVERT, RULE_KEEPS_TYPES},
    {"QuantizeLinear", quantize_linear, 2, ROLE_CONVERT, RULE_KEEPS_TYPES});
