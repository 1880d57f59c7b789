#include "analysis/compare/rounding.h"

#include <math.h>

#include "analysis/compare/weights.h"
#include "base/numbers.h"
#include "ops/direct.h"

/* The nodes after a hidden rounding may amplify it; there is no telling by how much. */
static const double HIDDEN_GAIN = 4;
/* However coarse the hidden tensors are, they do not excuse any error at all. */
static const double MOST_HIDDEN_NOISE = 0.02;

double float_variance(double precision)
{
    enum { FLOAT32_ROUNDINGS = 64 };
    return square(fmax(precision, FLOAT32_ROUNDINGS * dtype_precision(DTYPE_FLOAT32)));
}

channel_split split_at_axis(const shape *s, int axis)
{
    if (axis < 0 || axis >= s->rank)
        return (channel_split){1, 1, shape_count(s)};
    return (channel_split){(size_t)shape_product(s, 0, axis), (size_t)s->dims[axis],
                           (size_t)shape_product(s, axis + 1, s->rank)};
}

static bool is_reduced(const quantization *grid, double precision)
{
    return grid || precision > dtype_precision(DTYPE_FLOAT32);
}

bool rounding_is_reduced(const flow *f, const region *r)
{
    bool found = is_reduced(f->values[r->target].grid, f->values[r->target].precision);
    for (size_t i = 0; i < r->nodes.count; i++) {
        const node *n = r->nodes.items[i];
        value_id made = n->outputs.items[0];
        found |= f->constant_rounding[n->index].is_reduced ||
                 (made != NO_VALUE && is_reduced(f->values[made].grid, f->values[made].precision));
    }
    return found;
}

static error_sums sums_of(const tensor *real)
{
    error_sums sums = {0};
    error_sums_add(&sums, real->data, real->data, tensor_count(real));
    return sums;
}

static double mean_square(const error_sums *sums)
{
    return sums->count ? sums->signal / (double)sums->count : 0;
}

static nnprobe_status sums_of_value(const flow *f, value_id id, const tensor *t, error_sums *out,
                                    nnprobe_error *err)
{
    real_tensor real;
    TRY(real_tensor_of(t, flow_facts(f, id)->quantization, &real, err));
    *out = channel_energy_of_reals(&real.values, split_at_axis(&t->shape, -1), &(double){0});
    tensor_release(&real.tensor);
    return NNPROBE_OK;
}

/* Replaces each channel's energy by the variance of its coarsest block: a language model's few huge
 * inputs tend to meet its largest weights. */
static nnprobe_status study_packed_steps(const flow *f, const node *n, constant_rounding *out,
                                         double *variances, nnprobe_error *err)
{
    tensor scales;
    TRY(weights_load(f, node_input(n, flow_traits(f, n)->layer.packed_scales), &scales, err));
    size_t blocks = tensor_count(&scales) / out->channels;
    for (size_t c = 0; c < out->channels; c++) {
        out->weight_energy += variances[c] / (double)(out->depth * out->channels);
        const float *steps = tensor_at(&scales, c * blocks);
        variances[c] = 0;
        for (size_t i = 0; i < blocks; i++)
            variances[c] = fmax(variances[c], step_variance(steps[i]));
    }
    out->is_reduced = true;
    tensor_release(&scales);
    return NNPROBE_OK;
}

static nnprobe_status study_layer(flow *f, const node *n, constant_rounding *out,
                                  nnprobe_error *err)
{
    const layer_traits *layer = &flow_traits(f, n)->layer;
    value_id id = node_input(n, layer->weight_input);
    size_t channels = layer_output_channels(f, n);
    if (channels == 0 || shape_count(&flow_facts(f, id)->shape) == 0)
        return NNPROBE_OK;
    double *variances = ARENA_NEW(&f->arena, double, channels);
    TRY_ALLOC(variances, err);
    tensor weights;
    TRY(layer->packed_scales ? weights_of_layer(f, n, &weights, err)
                             : weights_load(f, id, &weights, err));
    int axis = channels > 1 ? layer->weight_order.axes[0] : -1;
    channel_energy_add(weights.data, NULL, split_at_axis(&weights.shape, axis), variances);
    out->channels = channels;
    out->depth = tensor_count(&weights) / channels;
    out->weight_variances = variances;
    tensor_release(&weights);
    model_evict(f->model, model_value(f->model, id));
    out->channel_energies = arena_copy(&f->arena, variances, channels, sizeof *variances);
    TRY_ALLOC(out->channel_energies, err);
    if (layer->packed_scales)
        return study_packed_steps(f, n, out, variances, err);

    stored_precision stored = weights_precision(f, id);
    out->is_reduced |= stored.precision == 0 || is_reduced(stored.grid, stored.precision);
    bool is_per_channel = stored.grid && stored.grid->count == channels && stored.axis == axis;
    /* Integers whose scale is applied later, as after ONNX's MatMulInteger, have a step of 1. */
    out->lacks_scale = !stored.grid && stored.precision == 0;
    double step = stored.grid ? quantization_step(stored.grid) : out->lacks_scale;
    for (size_t c = 0; c < channels; c++) {
        double energy = variances[c] / (double)out->depth;
        out->weight_energy += energy / (double)channels;
        variances[c] = step_variance(is_per_channel ? stored.grid->scales[c] : step) +
                       energy * float_variance(stored.precision);
    }
    return NNPROBE_OK;
}

/* Where a mask's value is added, the result is left out of the comparison. */
static double energy_without_masks(const tensor *real)
{
    error_sums sums = sums_of(real);
    if (sums.low > HIGHEST_MASK)
        return mean_square(&sums);
    double total = 0;
    for (const float *x = real->data, *end = x + tensor_count(real); x < end; x++)
        total += *x > HIGHEST_MASK && *x < -HIGHEST_MASK ? square(*x) : 0;
    return total / (double)tensor_count(real);
}

static nnprobe_status study_operand(const flow *f, value_id id, bool is_bias,
                                    constant_rounding *out, nnprobe_error *err)
{
    stored_precision stored = weights_precision(f, id);
    if (!is_reduced(stored.grid, stored.precision))
        return NNPROBE_OK;
    out->is_reduced = true;
    /* An operand made from shapes, such as position embeddings, has no values yet. */
    double energy = 1;
    if (session_is_constant(f->session, id)) {
        tensor real;
        TRY(weights_load(f, id, &real, err));
        energy = energy_without_masks(&real);
        tensor_release(&real);
    }
    double variance = energy * float_variance(stored.precision) +
                      (stored.grid ? step_variance(quantization_step(stored.grid)) : 0);
    out->added += variance;
    if (!is_bias && energy > 0)
        out->multiplied += fmin(variance / energy, MOST_HIDDEN_NOISE);
    return NNPROBE_OK;
}

static nnprobe_status study_node(flow *f, const node *n, nnprobe_error *err)
{
    constant_rounding *out = &f->constant_rounding[n->index];
    const layer_traits *layer = &flow_traits(f, n)->layer;
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        if (id == NO_VALUE || f->values[id].carries_data)
            continue;
        if (flow_is_layer(f, n) && i == layer->weight_input)
            TRY(study_layer(f, n, out, err));
        else
            TRY(study_operand(f, id, layer->present && (int)i == layer->bias_input, out, err));
    }
    return NNPROBE_OK;
}

nnprobe_status rounding_study_constants(flow *f, nnprobe_error *err)
{
    f->constant_rounding = ARENA_NEW(&f->arena, constant_rounding, f->model->main->node_count);
    TRY_ALLOC(f->constant_rounding, err);
    for (size_t i = 0; i < f->order->count; i++) {
        const node *n = f->order->items[i];
        value_id result = n->outputs.count ? n->outputs.items[0] : NO_VALUE;
        if (result != NO_VALUE && f->values[result].carries_data && !flow_passes_through(f, n))
            TRY_AT(study_node(f, n, err), err, "node %s", node_label(n).text);
    }
    return NNPROBE_OK;
}

/* A float tensor that meets integer weights in one node is quantized on the fly, to 8 bits. */
static double on_the_fly_variance(const flow *f, const node *n, const error_sums *input)
{
    const layer_traits *layer = &flow_traits(f, n)->layer;
    if (layer->packed_scales ||
        !dtype_is_float(flow_facts(f, node_input(n, layer->data_input))->dtype) ||
        dtype_is_float(flow_facts(f, node_input(n, layer->weight_input))->dtype))
        return 0;
    return step_variance(fmax(-input->low, input->high) / INT8_MAX);
}

/* Each output sums `depth` products, and each product carries its weight's rounding error. */
static nnprobe_status spread_weight_rounding(const flow *f, const node *n, const real_tensor *input,
                                             arena *a, rounding_budget *out, nnprobe_error *err)
{
    const node_traits *traits = flow_traits(f, n);
    const constant_rounding *weights = &f->constant_rounding[n->index];
    const shape *s = &input->tensor.shape;
    size_t groups = (size_t)max_int(traits->layer.groups, 1);
    channel_split split = split_at_axis(s, traits->channels == CHANNELS_FIRST ? 1 : s->rank - 1);
    if (split.channels % groups != 0 || weights->channels % groups != 0)
        groups = 1;
    split = (channel_split){split.outer, groups, split.inner * (split.channels / groups)};
    double *group_energies = ARENA_NEW(a, double, groups);
    TRY_ALLOC(out->channel_variances = ARENA_NEW(a, double, weights->channels), err);
    TRY_ALLOC(group_energies, err);
    error_sums sums = channel_energy_of_reals(&input->values, split, group_energies);

    double depth = (double)weights->depth, per_group = (double)sums.count / (double)groups;
    double from_input = on_the_fly_variance(f, n, &sums) * weights->weight_energy;
    double peak_energy = square(fmax(-sums.low, sums.high));
    out->channels = weights->channels;
    size_t group_size = out->channels / groups;
    for (size_t group = 0, c = 0; group < groups && sums.count > 0; group++) {
        double energy = group_energies[group] / per_group;
        for (size_t end = c + group_size; c < end; c++) {
            double variance = weights->weight_variances[c];
            out->channel_variances[c] = depth * (energy * variance + from_input);
            out->peak_variance =
                max_real(out->peak_variance, depth * (peak_energy * variance + from_input));
        }
    }
    return NNPROBE_OK;
}

static nnprobe_status rounding_of_layer(const flow *f, const node *n, const run *on, arena *a,
                                        rounding_budget *out, nnprobe_error *err)
{
    value_id id = node_input(n, flow_traits(f, n)->layer.data_input);
    if (f->constant_rounding[n->index].channels == 0 || !run_peek(on, id))
        return NNPROBE_OK;
    real_tensor input;
    TRY(real_tensor_of(run_peek(on, id), flow_facts(f, id)->quantization, &input, err));
    nnprobe_status status = spread_weight_rounding(f, n, &input, a, out, err);
    tensor_release(&input.tensor);
    return status;
}

/* Later nodes may rescale an inner layer's result, so its noise carries over as a ratio. */
static nnprobe_status add_inner_layer(const flow *f, const node *n, const run *on, arena *a,
                                      rounding_budget *budget, nnprobe_error *err)
{
    rounding_budget own = {0};
    error_sums result;
    value_id id = n->outputs.items[0];
    TRY(rounding_of_layer(f, n, on, a, &own, err));
    TRY(sums_of_value(f, id, run_peek(on, id), &result, err));
    /* An accumulator without a scale counts in steps of the layer's input. */
    const quantization *input =
        flow_facts(f, node_input(n, flow_traits(f, n)->layer.data_input))->quantization;
    double unit = flow_traits(f, n)->lacks_scales && input ? quantization_step(input) : 1;
    double energy = mean_square(&result) * square(unit);
    for (size_t c = 0; c < own.channels && energy > 0; c++)
        budget->relative += HIDDEN_GAIN * own.channel_variances[c] / (double)own.channels / energy;
    return NNPROBE_OK;
}

nnprobe_status rounding_add_hidden(const flow *f, const region *r, value_id id, const tensor *t,
                                   rounding_budget *budget, nnprobe_error *err)
{
    const flow_value *v = &f->values[id];
    if (!is_reduced(v->grid, v->precision) && v->precision > 0)
        return NNPROBE_OK;
    error_sums sums;
    TRY(sums_of_value(f, id, t, &sums, err));
    double energy = mean_square(&sums), variance = energy * float_variance(v->precision);
    if (v->grid)
        variance += step_variance(quantization_step(v->grid));
    if (!v->grid && v->precision == 0) {
        /* Bytes with a scale that is worked out while running, and so with any zero point. */
        variance = step_variance(1);
        energy = square((sums.high - sums.low) / 16);
    }
    if (energy > 0)
        budget->relative += HIDDEN_GAIN * variance / energy;
    /* A difference can be far smaller than its terms, yet keeps their errors. */
    if (r->layer_count == 0 && (v->grid || v->precision > 0))
        budget->absolute += variance;
    return NNPROBE_OK;
}

static bool is_rounded_anew(const flow *f, const node *n, value_id id)
{
    const flow_value *v = &f->values[id];
    if (!v->carries_data)
        return false;
    if (!v->is_site)
        return !v->grid && dtype_in(flow_facts(f, id)->dtype, DTYPES_BYTE) &&
               !flow_passes_through(f, n);
    /* Padding, slicing and the like keep their input's quantization, and round nothing. */
    value_id input = node_input(n, 0);
    return !v->grid || flow_traits(f, n)->window.rank > 0 || input == NO_VALUE ||
           !quantization_equal(v->grid, f->values[input].grid);
}

/* 16-bit kernels interpolate curved functions in tables that are far coarser than a step. */
static void add_table_error(const flow *f, const node *n, rounding_budget *budget)
{
    const double relative = 1e-6, steps = 4;
    const node_traits *traits = flow_traits(f, n);
    value_id made = n->outputs.items[0];
    const quantization *q = made == NO_VALUE ? NULL : flow_facts(f, made)->quantization;
    bool is_curved = traits->has_fixed_range ||
                     (traits->role == ROLE_ACTIVATION && !isfinite(traits->clamp_low));
    if (is_curved && q && dtype_bits(q->storage) == 16) {
        budget->relative += relative;
        budget->absolute += square(steps * quantization_step(q));
    }
}

nnprobe_status rounding_of_region(const flow *f, const region *r, const run *on, arena *a,
                                  rounding_budget *out, nnprobe_error *err)
{
    *out = (rounding_budget){0};
    for (size_t i = 0; i < r->nodes.count; i++) {
        const node *n = r->nodes.items[i];
        out->absolute += f->constant_rounding[n->index].added;
        out->relative += f->constant_rounding[n->index].multiplied;
        add_table_error(f, n, out);
        if (n == r->last_layer && !flow_traits(f, n)->lacks_scales)
            TRY(rounding_of_layer(f, n, on, a, out, err));
        else if (flow_is_layer(f, n))
            TRY(add_inner_layer(f, n, on, a, out, err));
        for (size_t j = 0; j < n->outputs.count; j++) {
            value_id id = n->outputs.items[j];
            if (id != NO_VALUE && id != r->target && is_rounded_anew(f, n, id))
                TRY(rounding_add_hidden(f, r, id, run_peek(on, id), out, err));
        }
    }
    return NNPROBE_OK;
}
