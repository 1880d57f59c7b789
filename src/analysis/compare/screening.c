#include "analysis/compare/screening.h"

#include "base/numbers.h"

enum { LEAST_FULL_SAMPLES = 4, HEAVY_LAYER_MACS = 1 << 24 };
/* Where measuring in full takes little time, it goes on. */
static const double FULL_MACS = 0x1p31;
/* Enough to know to a percent or so how much of its source's rounding a layer passes on. */
static const double FULL_ELEMENTS = 0x1p16;

/* Without their scale, there is no telling how much of its source's rounding a layer passes on. */
static bool has_real_weights(const flow *f, const node *layer)
{
    return !flow_traits(f, layer)->lacks_scales && !f->constant_rounding[layer->index].lacks_scale;
}

size_t screening_start(const pairing *p, const pair *x, double model_macs)
{
    const node *layer = x->own.last_layer;
    if (!layer || x->own.layer_count != 1 || x->own.leaves.count != 1 ||
        x->shadow.leaves.count != 1 || !pairing_source(p, x->own.leaves.items[0]) ||
        rounding_is_reduced(p->reference, &x->shadow) || !has_real_weights(p->candidate, layer))
        return SIZE_MAX;
    if (p->candidate->facts.nodes[layer->serial].macs >= HEAVY_LAYER_MACS)
        return LEAST_FULL_SAMPLES;
    double elements = (double)shape_count(&flow_facts(p->candidate, x->own.target)->shape);
    double samples = fmax(FULL_MACS / fmax(model_macs, 1), FULL_ELEMENTS / fmax(elements, 1));
    return max_size(LEAST_FULL_SAMPLES, (size_t)ceil(samples));
}

double screening_source_loss(const pair_stats *source)
{
    return source->stored.count > 0 ? source->stored.error / (double)source->stored.count : 0;
}

nnprobe_status screen_sample(const pairing *p, const pair *x, const region_result *own,
                             const tensor *truth, const pair_stats *source, arena *a, pair_stats *s,
                             nnprobe_error *err)
{
    /* Clipping in the source is not independent noise. */
    if (source->stored.count == 0 || source->clipped.error > source->stored.error / 2)
        return NNPROBE_OK;
    const constant_rounding *weights = &p->candidate->constant_rounding[x->own.last_layer->index];
    double loss = screening_source_loss(source);
    region_result stand_in = {{*truth, float_array(truth->data)}, {.channels = weights->channels}};
    rounding_budget *allowed = &stand_in.budget;
    TRY_ALLOC(allowed->channel_variances = ARENA_NEW(a, double, weights->channels), err);
    for (size_t c = 0; c < weights->channels; c++) {
        allowed->channel_variances[c] = loss * weights->channel_energies[c];
        allowed->peak_variance = max_real(allowed->peak_variance, allowed->channel_variances[c]);
    }
    pair_stats trial;
    TRY(pair_stats_create(p, x, a, &trial, err));
    TRY(pair_stats_measure(p, x, own, &stand_in, &trial, err));
    if (pair_stats_excess(&trial) <= 1) {
        s->screened = trial.local;
        /* The largest error may be the source's, so only that of storing the result counts. */
        s->screened.peak_error = fmin(trial.local.peak_error, s->stored.peak_error);
        s->screened_samples = 1;
        s->screened_source_loss = loss;
    }
    return NNPROBE_OK;
}
