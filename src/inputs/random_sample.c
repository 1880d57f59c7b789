#include "inputs/random_sample.h"

#include "base/random.h"
#include "ops/direct.h"

typedef struct distribution {
    enum { NORMAL, UNIFORM, WHOLE } kind;
    double low, high;
} distribution;

static distribution distribution_of(const input_slot *slot)
{
    if (dtype_is_float(slot->dtype))
        return (distribution){slot->low < slot->high ? UNIFORM : NORMAL, slot->low, slot->high};
    if (slot->quantization || dtype_bits(slot->dtype) <= 8)
        return (distribution){WHOLE, (double)dtype_min(slot->dtype),
                              (double)dtype_max(slot->dtype)};
    /* Wide integers are token numbers, masks or indices, for all of which 0 and 1 are valid. */
    return (distribution){WHOLE, 0, 1};
}

nnprobe_status random_sample_prepare(input_slot *slot, notebook *notes, nnprobe_error *err)
{
    shape *s = &slot->shape;
    const shape *suggested = slot->default_shape;
    bool was_open = !shape_is_known(s);
    if (s->rank == RANK_UNKNOWN && suggested)
        *s = *suggested;
    if (s->rank == RANK_UNKNOWN)
        return error_argument(err, "the input \"%s\" has no shape; give it with --shape %s=1x2x3",
                              slot->name, slot->name);
    for (int i = 0; i < s->rank; i++)
        if (!dim_is_known(s->dims[i]))
            s->dims[i] = suggested && suggested->rank == s->rank ? suggested->dims[i] : 1;
    distribution d = distribution_of(slot);
    const char *hint = was_open ? "; --shape sets its open dimensions" : "";
    if (d.kind == NORMAL)
        note(notes, "\"%s\": random %s, standard normal%s.", slot->name, shape_format(s).text,
             hint);
    else
        note(notes, "\"%s\": random %s, %s in [%.5g, %.5g]%s.", slot->name, shape_format(s).text,
             d.kind == WHOLE ? "whole numbers" : "uniform", d.low, d.high, hint);
    return NNPROBE_OK;
}

static double draw(const distribution *d, uint64_t *state)
{
    if (d->kind == NORMAL)
        return random_normal(state);
    double place = random_uniform(state), span = d->high - d->low;
    return d->low + (d->kind == WHOLE ? floor(place * (span + 1)) : place * span);
}

nnprobe_status random_sample(const input_slot *slot, uint64_t *state, tensor *out,
                             nnprobe_error *err)
{
    distribution d = distribution_of(slot);
    tensor drawn;
    TRY(tensor_new(DTYPE_FLOAT64, &slot->shape, &drawn, err));
    double *values = drawn.data;
    for (size_t i = 0, count = tensor_count(&drawn); i < count; i++)
        values[i] = draw(&d, state);
    nnprobe_status status = tensor_cast(&drawn, slot->dtype, out, err);
    tensor_release(&drawn);
    return status;
}
