#include "analysis/trace/leeway.h"

#include "base/random.h"
#include "ops/direct.h"

/* float32 kernels differ by far more than one rounding: in their order of summing, by Winograd's
 * transform and in their approximations of exp. */
static const double FLOAT32_TOLERANCE = 1e-4, FLOAT32_SHAKE = 2e-6, FUNCTION_FLOOR = 1e-6;
/* Each runtime has its own way to bring a float input to 8 bits for integer weights. */
static const double HYBRID_PRECISION = 1.0 / 64;
/* 16-bit functions come from interpolated tables, which differ between kernels. */
enum { ROUNDINGS_PER_NODE = 4, STEPS_OF_WIDE_TABLES = 16 };

static double largest_step(const quantization *q)
{
    double step = 0;
    for (size_t i = 0; i < q->count; i++)
        step = fmax(step, fabs((double)q->scales[i]));
    return step;
}

static bool reads_floats(const facts *f, const node *n, size_t input)
{
    value_id id = node_input(n, input);
    return id != NO_VALUE && dtype_is_float(f->values[id].dtype);
}

static bool is_hybrid_layer(const facts *f, const node *n)
{
    const layer_traits *layer = &f->nodes[n->serial].traits->layer;
    value_id weights = layer->present ? node_input(n, layer->weight_input) : NO_VALUE;
    return weights != NO_VALUE && f->values[weights].quantization &&
           reads_floats(f, n, layer->data_input);
}

leeway leeway_of(const facts *f, const node *n, value_id id, dtype type)
{
    const value_facts *known = &f->values[id];
    const quantization *grid = known->quantization ? known->quantization : known->rounded_to;
    leeway l = {grid ? largest_step(grid) : 0, dtype_precision(type)};
    if (!n)
        return l;
    const node_traits *traits = f->nodes[n->serial].traits;
    bool is_function = traits->role == ROLE_ACTIVATION || traits->has_fixed_range;
    bool is_widening =
        traits->role == ROLE_CONVERT && !grid && l.precision <= dtype_precision(DTYPE_FLOAT32);
    value_id source = node_input(n, 0);
    bool keeps_grid =
        source != NO_VALUE && quantization_equal(grid, f->values[source].quantization);
    l.is_exact = is_widening || (traits->role == ROLE_VIEW && keeps_grid);
    if (l.is_exact)
        l.step = 0;
    else if (grid && is_function && dtype_bits(type) == 16)
        l.step *= STEPS_OF_WIDE_TABLES;
    else if (!grid && dtype_in(type, DTYPES_BYTE) && reads_floats(f, n, 0))
        l.step = 1; /* It quantizes by a scale that only the run knows. */
    else if (!grid && is_hybrid_layer(f, n))
        l.precision = HYBRID_PRECISION;
    l.floor = is_function && l.precision > 0 ? FUNCTION_FLOOR : 0;
    return l;
}

tolerance leeway_tolerance(const leeway *l, double typical)
{
    const double step_margin = 1.02; /* Real values were rounded to float32 on both sides. */
    double relative =
        l->precision > 0 ? fmax(ROUNDINGS_PER_NODE * l->precision, FLOAT32_TOLERANCE) : 0;
    return (tolerance){step_margin * l->step + l->floor + relative * typical, relative};
}

/* One in eight is about as noisy as rounding anew. The extremes stay: they are mostly clamped. */
static void shake_steps(const float *in, size_t count, float step, uint64_t *random, float *out)
{
    error_sums range = {0};
    error_sums_add(&range, in, in, count);
    for (size_t i = 0; i < count; i++) {
        uint64_t draw = random_next(random) % 16;
        bool moves = draw < 2 && in[i] > range.low && in[i] < range.high;
        out[i] = moves ? in[i] + (draw ? step : -step) : in[i];
    }
}

/* Whole numbers stay: they are zeros, masks and sizes. */
static void shake_floats(const float *in, size_t count, float size, uint64_t *random, float *out)
{
    for (size_t i = 0; i < count; i++) {
        float error = size * (float)(2 * random_uniform(random) - 1);
        out[i] = in[i] == truncf(in[i]) ? in[i] : in[i] + in[i] * error;
    }
}

nnprobe_status leeway_shake(const tensor *t, const value_facts *known, double precision,
                            uint64_t *random, tensor *out, nnprobe_error *err)
{
    const quantization *grid = known->quantization ? known->quantization : known->rounded_to;
    tensor real, shaken;
    TRY(tensor_to_real(t, known->quantization, &real, err));
    nnprobe_status status = tensor_new(DTYPE_FLOAT32, &t->shape, &shaken, err);
    if (status == NNPROBE_OK) {
        if (grid)
            shake_steps(real.data, tensor_count(t), (float)quantization_step(grid), random,
                        shaken.data);
        else
            shake_floats(real.data, tensor_count(t), (float)fmax(2 * precision, FLOAT32_SHAKE),
                         random, shaken.data);
        status = tensor_from_real(&shaken, t->dtype, known->quantization, out, err);
        tensor_release(&shaken);
    }
    tensor_release(&real);
    return status;
}
