#include "dialects/tflite/tables.h"

#include <math.h>

#include "ops/quantize.h"

typedef struct table_spec {
    unary_params f;
    affine in, out;
} table_spec;

/* The stored result, not yet clamped to its type, for the input x = stored value - zero point. */
typedef int64_t table_entry(const table_spec *t, int32_t x);

static int64_t rounded(float x)
{
    return isnan(x) ? 0 : (int64_t)fmaxf(fminf(roundf(x), 0x1p40F), -0x1p40F);
}

/* In float32 and in LiteRT's order, since a last bit can decide a rounding. */
static float float_function(const table_spec *t, float x)
{
    switch (t->f.function) {
    case UNARY_SIGMOID: return 1 / (1 + expf(-x));
    case UNARY_TANH: return tanhf(x);
    case UNARY_EXP: return expf(x);
    case UNARY_ELU: return x < 0 ? expm1f(x) : x;
    case UNARY_GELU: return 0.5F * x * erfcf(x * (float)-M_SQRT1_2);
    default: /* UNARY_GELU_TANH */
        return 0.5F * x *
               (1 + tanhf((float)GELU_TANH_SLOPE * (x + (float)GELU_TANH_CUBIC * x * x * x)));
    }
}

static int64_t sampled_entry(const table_spec *t, int32_t x)
{
    return t->out.zero + rounded(float_function(t, t->in.scale * (float)x) * (1 / t->out.scale));
}

static int64_t leaky_relu_entry(const table_spec *t, int32_t x)
{
    float slope = x < 0 ? t->in.scale * (float)t->f.alpha : t->in.scale;
    return (int64_t)t->out.zero + fixed_multiply(x, fixed_multiplier_of(slope / t->out.scale));
}

static table_entry *entry_function(const table_spec *t)
{
    bool is_byte = dtype_in(t->in.dtype, DTYPES_BYTE);
    switch (t->f.function) {
    case UNARY_LEAKY_RELU: return leaky_relu_entry;
    case UNARY_SIGMOID:
    case UNARY_TANH:
    case UNARY_EXP:
    case UNARY_ELU:
    case UNARY_GELU:
    case UNARY_GELU_TANH: return is_byte ? sampled_entry : NULL;
    default: return NULL;
    }
}

bool finish_by_table(planner *p, const unary_params *f)
{
    table_spec t = {*f, input_affine(p, 0), output_affine(p)};
    table_entry *entry = entry_function(&t);
    if (!entry || !dtype_in(t.in.dtype, DTYPES_BYTE | DTYPE_BIT(DTYPE_INT16)))
        return false;
    int32_t least = (int32_t)dtype_min(t.in.dtype), count = 1 << dtype_bits(t.in.dtype);
    int32_t *entries = PLAN_NEW(p, int32_t, (size_t)count);
    for (int32_t i = 0; entries && i < count; i++)
        entries[i] = (int32_t)clamp_int(entry(&t, least + i - t.in.zero), dtype_min(t.out.dtype),
                                        dtype_max(t.out.dtype));
    const slot *table =
        plan_cast(p, plan_literal(p, DTYPE_INT32, SHAPE(count), entries), t.out.dtype);
    finish(p, 0, PLAN_PLAIN_STEP(p, &op_lookup, plan_input(p, 0), table));
    return true;
}
