#include "analysis/fix/improve/losses.h"

#include "analysis/compare/measure/float_layers.h"
#include "analysis/outline/weights.h"
#include "analysis/sensitivity/mix_series.h"
#include "base/numbers.h"

/* Mix 0 rounds nothing. Then each tensor has a mix, and each of the `layers` two: both with its
 * inputs and result rounded, and the second with all that it rounds inside. */
typedef struct experiment {
    const pairing *pairing;
    const losses *losses;
    pair_list layers;
} experiment;

static nnprobe_status plan_mix(void *context, size_t mix, mix_step *steps, nnprobe_error *err)
{
    (void)err;
    const experiment *e = context;
    const pairing *p = e->pairing;
    for (size_t i = 0; i < p->pairs.count; i++)
        steps[i] = (mix_step){.runs_theirs = true,
                              .is_unrounded = !pair_is_discrete(p, p->pairs.items[i])};
    size_t tensors = e->losses->tensors.count;
    if (mix > tensors) {
        size_t place = mix - tensors - 1;
        const pair *x = e->layers.items[place / 2];
        bool is_between_roundings = pair_is_rounded(p, x);
        for (size_t k = 0; k < pair_source_count(x); k++)
            is_between_roundings |= x->sources[k] && pair_is_rounded(p, x->sources[k]);
        if (place % 2 == 1 || is_between_roundings)
            steps[x->index] = (mix_step){.runs_theirs = place % 2 == 0, .rounds_sources = true};
    } else if (mix > 0) {
        const pair_list *pairs = &e->losses->tensors.items[mix - 1].pairs;
        for (size_t i = 0; i < pairs->count; i++)
            steps[pairs->items[i]->index].is_unrounded = false;
    }
    return NNPROBE_OK;
}

/* A mix that loses all of the output has lost no more than that. */
static double added_loss(double without_db, double with_db)
{
    return fmax(pow(10, -fmax(with_db, 0) / 10) - pow(10, -fmax(without_db, 0) / 10), 0);
}

/* The floats that a layer reads although it multiplies integers; or NULL. */
static const pair *quantized_on_the_fly(const pairing *p, const pair *x)
{
    const flow *f = p->flows[CANDIDATE];
    const node *layer = pair_own(x)->last_layer;
    if (!layer || !f->constants[layer->index].variances || pair_source_count(x) == 0)
        return NULL;
    const layer_traits *traits = &flow_traits(f, layer)->layer;
    const pair *source = NULL;
    for (size_t k = 0; k < pair_source_count(x) && !source; k++)
        source = x->sources[k];
    return source && !pair_grid(p, source, CANDIDATE) && !traits->packed_scales &&
                   dtype_is_integer(flow_facts(f, node_input(layer, traits->weight_input))->dtype)
               ? source
               : NULL;
}

/* No mix can round only the weights of such a layer, so the loss is shared by how coarsely each
 * operand is rounded. */
static nnprobe_status split_loss(const study *s, const pair *x, double loss, losses *out,
                                 nnprobe_error *err)
{
    const flow *f = s->pairing.flows[CANDIDATE];
    const pair *source = quantized_on_the_fly(&s->pairing, x);
    out->of_weights[x->index] = loss;
    if (!source)
        return NNPROBE_OK;
    const constant_rounding *stored = &f->constants[pair_own(x)->last_layer->index];
    const error_sums *read = &s->measured.pairs[source->index].stored;
    tensor weights;
    TRY(weights_of_layer(f, pair_own(x)->last_layer, &weights, err));
    double of_weights = 0;
    for (size_t c = 0; c < stored->channels; c++) {
        error_sums row = {0};
        const float *values = tensor_at(&weights, c * stored->depth);
        error_sums_add(&row, values, values, stored->depth);
        of_weights +=
            row.signal > 0 ? stored->variances[c] * (double)stored->depth / row.signal : 0;
    }
    tensor_release(&weights);
    of_weights /= (double)stored->channels;
    double of_input = step_variance((fmax(read->high, 0) - fmin(read->low, 0)) / UINT8_MAX) *
                      (double)read->count / read->signal;
    out->of_inputs[x->index] = of_input > 0 ? loss / (1 + of_weights / of_input) : 0;
    out->of_weights[x->index] -= out->of_inputs[x->index];
    return NNPROBE_OK;
}

/* The mixes take about as long as this many runs on all samples. */
static size_t affordable_samples(const study *s, size_t mixes, size_t all)
{
    enum { RUNS = 6, LEAST = 2, MOST = 64 };
    /* Below this much work, a sample's time does not count. */
    const double small_macs = 4e9;
    double by_work = small_macs / ((double)mixes * (s->sides[CANDIDATE].flow.macs + 1));
    size_t by_runs = 2 * RUNS * all / mixes;
    return min_size(min_size(all, MOST), max_size(max_size(by_runs, (size_t)by_work), LEAST));
}

nnprobe_status losses_measure(const study *s, const sample_list *fit, arena *a, losses *out,
                              nnprobe_error *err)
{
    const pairing *p = &s->pairing;
    experiment e = {p, out};
    *out = (losses){.of_weights = ARENA_NEW(a, double, p->pairs.count),
                    .of_inputs = ARENA_NEW(a, double, p->pairs.count)};
    TRY_ALLOC(out->of_weights && out->of_inputs, err);
    TRY(rounded_tensors_find(p, a, &out->tensors, err));
    for (size_t i = 0; i < p->pairs.count; i++) {
        const pair *x = p->pairs.items[i];
        if (can_stay_float(p, x) && has_reduced_constants(p->flows[CANDIDATE], pair_own(x)))
            TRY_ALLOC(LIST_PUSH(a, &e.layers, x), err);
    }
    size_t tensors = out->tensors.count, mixes = 1 + tensors + 2 * e.layers.count;
    sample_list few = {fit->items, affordable_samples(s, mixes, fit->count)};
    double *sqnr_db = ARENA_NEW(a, double, mixes);
    out->of_tensors = ARENA_NEW(a, double, tensors);
    TRY_ALLOC(sqnr_db && out->of_tensors, err);
    TRY(mix_series_measure(
        s,
        &(mix_series){
            .count = mixes, .base_count = 1, .plan = plan_mix, .context = &e, .samples = &few},
        sqnr_db, err));
    for (size_t i = 0; i < tensors; i++)
        out->of_tensors[i] = added_loss(sqnr_db[0], sqnr_db[1 + i]);
    for (size_t i = 0; i < e.layers.count; i++)
        TRY(split_loss(s, e.layers.items[i],
                       added_loss(sqnr_db[1 + tensors + 2 * i], sqnr_db[2 + tensors + 2 * i]), out,
                       err));
    return NNPROBE_OK;
}
