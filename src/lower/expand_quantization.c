/* The operators of integer models, in terms of plain arithmetic. */
#include "lower/quantization.h"
#include "ops/fixed_rows.h"

/* The scales or zero points as float32, ready to combine with the data. */
static const term *spread(lowering *l, const core_step *s, const term *parameters)
{
    const quantize_params *p = s->params;
    parameters = lower_cast(l, parameters, DTYPE_FLOAT32);
    if (term_count(parameters) == 1)
        return lower_reshape(l, parameters, &(shape){0});
    if (p->block_size == 0)
        return lower_along_axis(l, parameters, p->axis, s->shape.rank);
    shape blocks = s->shape;
    blocks.dims[p->axis] = divide_up(blocks.dims[p->axis], p->block_size);
    const term *indices = lower_number(
        l, BINARY_DIVIDE, lower_iota(l, SHAPE(s->shape.dims[p->axis])), (double)p->block_size);
    return lower_gather(l, lower_reshape(l, parameters, &blocks), indices, p->axis);
}

/* Adding the float just below 1/2 carries a tie over, and nothing less. */
static const term *round_ties_away(lowering *l, const term *x)
{
    double half = x->dtype == DTYPE_FLOAT64 ? nextafter(0.5, 0) : nextafterf(0.5F, 0);
    return lower_select(l, lower_number(l, BINARY_LESS, x, 0),
                        lower_unary(l, UNARY_CEIL, lower_number(l, BINARY_SUBTRACT, x, half)),
                        lower_unary(l, UNARY_FLOOR, lower_number(l, BINARY_ADD, x, half)));
}

const term *expand_quantize(lowering *l, const core_step *s)
{
    const quantize_params *p = s->params;
    const term *y = lower_binary(l, BINARY_DIVIDE, lower_cast(l, s->inputs[0], DTYPE_FLOAT32),
                                 spread(l, s, s->inputs[1]));
    y = p->rounding == ROUND_TIES_AWAY ? round_ties_away(l, y) : lower_unary(l, UNARY_ROUND, y);
    if (step_input(s, 2))
        y = lower_add(l, y, spread(l, s, s->inputs[2]));
    /* The upper limit of a wide type is not a float32, and must not round up. */
    float high = (float)dtype_max(s->dtype);
    high = dtype_bits(s->dtype) < 32 ? high : nextafterf(high, 0);
    return lower_cast(l, lower_clamp(l, y, (double)dtype_min(s->dtype), high), s->dtype);
}

static const term *expand_dequantize(lowering *l, const core_step *s)
{
    const term *y = lower_cast(l, s->inputs[0], DTYPE_FLOAT32);
    if (step_input(s, 2))
        y = lower_subtract(l, y, spread(l, s, s->inputs[2]));
    return lower_cast(l, lower_multiply(l, y, spread(l, s, s->inputs[1])), s->dtype);
}

scaled_integer requantize_multiplier(const requantize_params *p, size_t channel)
{
    fixed_multiplier m = fixed_multiplier_at(p, channel);
    if (p->rescaling != RESCALE_SHORT_MULTIPLIER)
        return (scaled_integer){m.mantissa, 31 - m.exponent};
    return (scaled_integer){min_int(((int64_t)m.mantissa + (1 << 15)) >> 16, INT16_MAX),
                            max_int(15 - m.exponent, 1)};
}

static const term *per_channel(lowering *l, const core_step *s, const int64_t *numbers)
{
    const requantize_params *p = s->params;
    return lower_along_axis(l, term_integers(l, DTYPE_INT64, numbers, p->count), p->axis,
                            p->count > 1 ? s->shape.rank : 0);
}

/* Rounding twice equals rounding once with the half moved by 2^30, away from zero. */
static const term *multiply_in_fixed_point(lowering *l, const core_step *s, const term *x)
{
    const requantize_params *p = s->params;
    int64_t *mantissas = LOWER_NEW(l, int64_t, 4 * p->count);
    if (!mantissas)
        return x;
    int64_t *units = mantissas + p->count, *above = units + p->count, *below = above + p->count;
    for (size_t i = 0; i < p->count; i++) {
        scaled_integer m = requantize_multiplier(p, i);
        int64_t nudge = p->rescaling == RESCALE_DOUBLE_ROUNDING && m.shift > 31 ? 1 << 30 : 0;
        mantissas[i] = m.mantissa;
        units[i] = INT64_C(1) << m.shift;
        above[i] = units[i] / 2 + nudge;
        below[i] = units[i] / 2 - nudge;
    }
    const term *product = lower_multiply(l, x, per_channel(l, s, mantissas));
    const term *half = per_channel(l, s, above);
    if (p->rescaling == RESCALE_DOUBLE_ROUNDING)
        half = lower_select(l, lower_number(l, BINARY_LESS, product, 0), per_channel(l, s, below),
                            half);
    product = lower_add(l, product, half);
    return lower_cast(l, lower_binary(l, BINARY_FLOOR_DIVIDE, product, per_channel(l, s, units)),
                      DTYPE_INT32);
}

static const term *multiply_in_floats(lowering *l, const core_step *s, const term *x)
{
    const requantize_params *p = s->params;
    dtype type = p->rescaling == RESCALE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
    const term *factors = term_literal(l, type, SHAPE((dim)p->count), DTYPE_FLOAT64, p->factors);
    x = lower_multiply(l, lower_cast(l, x, type),
                       lower_along_axis(l, factors, p->axis, p->count > 1 ? s->shape.rank : 0));
    return type == DTYPE_FLOAT64 ? round_ties_away(l, x) : lower_unary(l, UNARY_ROUND, x);
}

static const term *expand_requantize(lowering *l, const core_step *s)
{
    const requantize_params *p = s->params;
    const term *y = lower_number(l, BINARY_SUBTRACT, lower_cast(l, s->inputs[0], DTYPE_INT64),
                                 (double)p->input_zero_point);
    bool uses_floats = p->rescaling == RESCALE_FLOAT64 || p->rescaling == RESCALE_FLOAT32;
    y = uses_floats ? multiply_in_floats(l, s, y) : multiply_in_fixed_point(l, s, y);
    y = lower_number(l, BINARY_ADD, y, (double)p->output_zero_point);
    return lower_cast(l, lower_clamp(l, y, (double)p->low, (double)p->high), s->dtype);
}

static const term *quantize_nearly(lowering *l, const term *x, dtype type, double step, double zero)
{
    quantize_params params = {type};
    return with_caveat(LOWER_STEP(l, &op_quantize, &params, x, term_scalar(l, DTYPE_FLOAT32, step),
                                  term_scalar(l, DTYPE_INT32, zero)),
                       "it is computed in floats, and not with the rounding of fixed point");
}

static const term *expand_fixed_softmax(lowering *l, const core_step *s)
{
    const fixed_softmax_params *p = s->params;
    const term *x = lower_cast(l, s->inputs[0], DTYPE_FLOAT32);
    softmax_params params = {s->shape.rank - 1};
    x = LOWER_STEP(l, &op_softmax, &params, lower_number(l, BINARY_MULTIPLY, x, p->input_scale));
    if (s->inputs[0]->dtype == DTYPE_INT16)
        return quantize_nearly(l, x, s->dtype, 0x1p-15, 0);
    return quantize_nearly(l, x, s->dtype, ldexp(1, -(int)dtype_bits(s->dtype)),
                           (double)dtype_min(s->dtype));
}

static const term *expand_fixed_l2(lowering *l, const core_step *s)
{
    const term *x = lower_number(l, BINARY_SUBTRACT, lower_cast(l, s->inputs[0], DTYPE_FLOAT32),
                                 *(const int32_t *)s->params);
    const term *energy =
        lower_reduce_axis(l, REDUCE_SUM, lower_multiply(l, x, x), s->shape.rank - 1);
    x = lower_multiply(l, x, lower_unary(l, UNARY_RSQRT, lower_clamp(l, energy, 1, INFINITY)));
    return quantize_nearly(l, x, s->dtype, 0x1p-7, (double)dtype_min(s->dtype) + 128);
}

const step_rule quantization_expansions[] = {
    {&op_dequantize, expand_dequantize},       {&op_fixed_l2_normalize, expand_fixed_l2},
    {&op_fixed_softmax, expand_fixed_softmax}, {&op_quantize, expand_quantize},
    {&op_requantize, expand_requantize},       {NULL},
};
