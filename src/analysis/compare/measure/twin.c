#include "analysis/compare/measure/twin.h"

#include <math.h>

#include "analysis/compare/measure/layer_noise.h"
#include "analysis/compare/policy.h"
#include "analysis/edits/edit.h"
#include "analysis/outline/kernel_error.h"
#include "analysis/outline/weights.h"
#include "base/numbers.h"
#include "base/random.h"
#include "kernels/loops.h"
#include "ops/direct.h"

/* Variances of one element, in real units. */
typedef struct shake {
    double absolute, relative; /* The second is a share of the element's square. */
    layer_noise layer;
    int axis; /* Of the layer's channels. */
} shake;

static bool is_still(const shake *by)
{
    return by->absolute == 0 && by->relative == 0 && by->layer.channels == 0;
}

/* Each error has just the wanted size, so that a tensor of one element gets it too. */
static void add_errors(const tensor *real, const shake *by, bool is_whole, uint64_t *state,
                       float *out)
{
    channel_split split = split_at_axis(&real->shape, by->axis);
    double mean = 0, variances[NUDGED_AT_ONCE];
    for (size_t c = 0; c < by->layer.channels; c++)
        mean += by->layer.variances[c] / (double)by->layer.channels;
    bool goes_by_channel = split.channels == by->layer.channels;
    for (size_t i = 0; i < NUDGED_AT_ONCE; i++)
        variances[i] = by->absolute + mean;
    size_t total = tensor_count(real), channel = 0, inner = 0;
    for (size_t first = 0; first < total; first += NUDGED_AT_ONCE) {
        size_t count = min_size(NUDGED_AT_ONCE, total - first);
        for (size_t i = 0; goes_by_channel && i < count; i++) {
            variances[i] = by->absolute + by->layer.variances[channel];
            inner = inner + 1 < split.inner ? inner + 1 : 0;
            if (inner == 0)
                channel = channel + 1 < split.channels ? channel + 1 : 0;
        }
        loops_for_cpu()->nudge(tensor_at(real, first),
                               &(nudging){variances, by->relative, TWIN_EXCESS, random_next(state)},
                               out + first, count);
    }
    for (size_t i = 0; is_whole && i < total; i++)
        out[i] = rintf(out[i]);
}

static nnprobe_status shaken(const tensor *in, const quantization *q, const shake *by,
                             uint64_t *state, tensor *out, nnprobe_error *err)
{
    if (is_still(by) || in->dtype == DTYPE_FLOAT64 || !dtype_in(in->dtype, DTYPES_WRITABLE)) {
        *out = tensor_share(in);
        return NNPROBE_OK;
    }
    tensor real, moved = {0};
    TRY(tensor_to_real(in, q, &real, err));
    nnprobe_status status = tensor_new(DTYPE_FLOAT32, &in->shape, &moved, err);
    if (status == NNPROBE_OK) {
        add_errors(&real, by, !q && dtype_is_integer(in->dtype), state, moved.data);
        status = tensor_from_real(&moved, in->dtype, q, out, err);
    }
    tensor_release(&real);
    tensor_release(&moved);
    return status;
}

static nnprobe_status shake_held(const quantization *q, value_id id, const shake *by,
                                 uint64_t *state, run *on, nnprobe_error *err)
{
    tensor moved;
    if (is_still(by) || !run_peek(on, id))
        return NNPROBE_OK;
    TRY(shaken(run_peek(on, id), q, by, state, &moved, err));
    run_set(on, id, &moved);
    tensor_release(&moved);
    return NNPROBE_OK;
}

/* For float32 it also covers summing in another order, and another library's exp. */
static double float_variance(double precision)
{
    enum { FLOAT32_ROUNDINGS = 8 };
    return precision > 0
               ? square(fmax(precision, FLOAT32_ROUNDINGS * dtype_precision(DTYPE_FLOAT32))) / 2
               : 0;
}

static shake rounding_to(const quantization *grid, double precision)
{
    return (shake){grid ? step_variance(quantization_step(grid)) : 0,
                   grid ? 0 : float_variance(precision)};
}

static shake rounding_of_result(const flow *f, const node *n, value_id id)
{
    const node_traits *traits = flow_traits(f, n);
    const flow_value *made = &f->values[id];
    value_id from = flow_data_input(f, n);
    bool computes = (traits->work & ~(unsigned)(WORK_JOINS | WORK_CLAMPS)) != 0;
    if (made->is_code)
        return (shake){!traits->layer.present && from != NO_VALUE &&
                               !(f->values[from].is_code && !computes)
                           ? step_variance(1)
                           : 0};
    bool is_recoded = from != NO_VALUE && (!quantization_equal(made->grid, f->values[from].grid) ||
                                           made->precision > f->values[from].precision);
    if (made->is_parameter || (!computes && !is_recoded))
        return (shake){0};
    return rounding_to(flow_own_grid(f, id), dtype_precision(flow_facts(f, id)->dtype));
}

/* A float tensor that meets integer weights in one node is quantized on the fly, to 8 bits. */
static bool is_hybrid(const flow *f, const node *n)
{
    for (size_t i = 0; i < n->inputs.count && (flow_traits(f, n)->work & WORK_PRODUCT); i++) {
        value_id id = n->inputs.items[i];
        if (flow_is_constant(f, id) && dtype_is_integer(flow_facts(f, id)->dtype) &&
            (flow_own_grid(f, id) || weights_are_bare_bytes(f, n, id)))
            return !flow_traits(f, n)->layer.packed_scales;
    }
    return false;
}

static shake rounding_of_operand(const flow *f, const node *n, size_t position, const run *on)
{
    value_id id = n->inputs.items[position];
    const tensor *held = run_peek(on, id);
    if (f->values[id].carries_data) {
        error_sums range = {0};
        if (held && held->dtype == DTYPE_FLOAT32 && is_hybrid(f, n))
            error_sums_add(&range, held->data, held->data, tensor_count(held));
        return (shake){step_variance(fmax(-range.low, range.high) / INT8_MAX)};
    }
    /* A layer's constants have a closed form, and shaking them would have them packed anew. */
    if (flow_is_layer(f, n) || flow_passes_through(f, n) || flow_traits(f, n)->weight_bits > 0 ||
        f->constants[n->index].is_lookup)
        return (shake){0};
    if (weights_are_bare_bytes(f, n, id))
        return (shake){step_variance(1)};
    stored_precision stored = weights_precision(f, id);
    return stored.grid || is_narrow(stored.precision) ? rounding_to(stored.grid, stored.precision)
                                                      : (shake){0};
}

/* An exponent of 2 is no rounded number. */
static bool is_whole_number(const tensor *t)
{
    tensor real;
    nnprobe_error ignored;
    if (tensor_count(t) != 1 || !dtype_is_float(t->dtype) ||
        tensor_to_real(t, NULL, &real, &ignored) != NNPROBE_OK)
        return false;
    float number = *(const float *)real.data;
    tensor_release(&real);
    return number == rintf(number);
}

static nnprobe_status run_shaken(const flow *f, const node *n, tensor *operands, uint64_t *state,
                                 run *on, nnprobe_error *err)
{
    bool has_other_constants = false;
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        shake by = id == NO_VALUE ? (shake){0} : rounding_of_operand(f, n, i, on);
        if (is_still(&by))
            continue;
        if (run_peek(on, id)) {
            TRY(shake_held(flow_facts(f, id)->quantization, id, &by, state, on, err));
            continue;
        }
        tensor given;
        TRY(run_get(on, id, &given, err));
        nnprobe_status status =
            is_whole_number(&given)
                ? NNPROBE_OK
                : shaken(&given, flow_facts(f, id)->quantization, &by, state, &operands[i], err);
        tensor_release(&given);
        TRY(status);
        has_other_constants |= operands[i].data != NULL;
    }
    return has_other_constants ? run_with_operands(n, operands, on, err) : run_node(on, n, err);
}

/* The levels of a block span about eight of its standard deviations. */
static nnprobe_status rounding_of_unpacked(int bits, const tensor *result, double *out,
                                           nnprobe_error *err)
{
    enum { DEVIATIONS = 8 };
    tensor real;
    error_sums sums = {0};
    TRY(tensor_to_real(result, NULL, &real, err));
    error_sums_add(&sums, real.data, real.data, tensor_count(&real));
    tensor_release(&real);
    *out += step_variance(ldexp(DEVIATIONS, -bits)) * sums.signal / fmax((double)sums.count, 1);
    return NNPROBE_OK;
}

static nnprobe_status shake_results(const flow *f, const node *n, value_id target, uint64_t *state,
                                    run *on, arena *a, nnprobe_error *err)
{
    for (size_t i = 0; i < n->outputs.count; i++) {
        value_id id = n->outputs.items[i];
        if (id == NO_VALUE)
            continue;
        shake by = id == target ? (shake){0} : rounding_of_result(f, n, id);
        kernel_error kernel = kernel_error_of(flow_traits(f, n), flow_own_grid(f, id));
        by.absolute += kernel.variance;
        by.relative += kernel.relative_variance;
        by.axis = flow_channel_axis(f, id);
        const constant_rounding *stored = &f->constants[n->index];
        int bits = stored->is_lookup ? stored->table_bits : flow_traits(f, n)->weight_bits;
        by.relative += stored->is_lookup ? float_variance(stored->precision) : 0;
        if (bits > 0 && run_peek(on, id))
            TRY(rounding_of_unpacked(bits, run_peek(on, id), &by.absolute, err));
        if (i == 0 && flow_is_layer(f, n))
            TRY(layer_noise_of(f, n, on, a, &by.layer, err));
        TRY(shake_held(flow_facts(f, id)->quantization, id, &by, state, on, err));
    }
    return NNPROBE_OK;
}

nnprobe_status twin_shake_results(const flow *f, const node *n, uint64_t *state, run *on,
                                  nnprobe_error *err)
{
    arena scratch = {0};
    nnprobe_status status = shake_results(f, n, NO_VALUE, state, on, &scratch, err);
    arena_free(&scratch);
    return status;
}

/* The rounding of a source that the other region does not get as this one does. */
static shake rounding_of_source(const pairing *p, const pair *x, const pair *source, int which)
{
    const flow_value *stored = &p->flows[which]->values[pair_tensor(source, which)];
    const flow_value *other = &p->flows[!which]->values[pair_tensor(source, !which)];
    const quantization *grid = pair_grid(p, source, which);
    bool is_shared =
        which == CANDIDATE
            ? id_list_has(&pair_shadow(x)->leaves, pair_tensor(source, REFERENCE))
            : quantization_equal(grid, pair_grid(p, source, CANDIDATE)) &&
                  stored->precision <= fmax(other->precision, dtype_precision(DTYPE_FLOAT32));
    /* Float rounding within the first node follows the size of its inputs, not of its result. */
    shake by = rounding_to(is_shared ? NULL : grid, grid ? 0 : stored->precision);
    if (which == CANDIDATE)
        by.relative += source->link.doubt + (source->fitted ? FITTED_SCALE_DOUBT : 0);
    return by;
}

bool twin_is_needed(const pairing *p, const pair *x, int which)
{
    for (size_t i = 0; i < pair_source_count(x) && which == REFERENCE; i++)
        if (x->sources[i] && flow_is_reduced(p->flows[which], pair_tensor(x->sources[i], which)))
            return true;
    return which == CANDIDATE || pair_shadow(x)->is_reduced;
}

nnprobe_status twin_run(const pairing *p, const scene *s, int which, uint64_t seed, run *on,
                        nnprobe_error *err)
{
    const pair *x = s->pair;
    const flow *f = p->flows[which];
    const region *r = &x->regions[which];
    scene_set(s, which, on);
    for (size_t i = 0; i < pair_source_count(x); i++) {
        const pair *source = x->sources[i];
        shake by = source ? rounding_of_source(p, x, source, which) : (shake){0};
        if (source)
            TRY(shake_held(pair_quantization(p, source, which), pair_tensor(source, which), &by,
                           &seed, on, err));
    }
    for (size_t i = 0; i < r->nodes.count; i++) {
        const node *n = r->nodes.items[i];
        arena scratch = {0};
        tensor *operands = ARENA_NEW(&scratch, tensor, n->inputs.count);
        nnprobe_status status =
            operands ? run_shaken(f, n, operands, &seed, on, err) : error_no_memory(err);
        if (status == NNPROBE_OK)
            status = shake_results(f, n, r->target, &seed, on, &scratch, err);
        if (operands)
            tensors_release(operands, n->inputs.count);
        arena_free(&scratch);
        TRY(status);
    }
    return NNPROBE_OK;
}
