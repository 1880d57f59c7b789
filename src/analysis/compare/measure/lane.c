#include "analysis/compare/measure/lane.h"

#include "analysis/compare/measure/stretches.h"
#include "base/numbers.h"
#include "kernels/storing.h"

nnprobe_status measurements_create(const course *c, arena *a, measurements *out, nnprobe_error *err)
{
    const pairing *p = c->schedule.pairing;
    *out = (measurements){ARENA_NEW(a, pair_stats, p->pairs.count), .worst_stray_db = INFINITY,
                          .worst_other_db = INFINITY};
    TRY_ALLOC(out->pairs && gauges_create(c->binding, a, &out->gauges), err);
    for (size_t i = 0; i < p->pairs.count; i++) {
        const pair *x = p->pairs.items[i];
        const shape *s = flow_shape(p->flows[CANDIDATE], pair_tensor(x, CANDIDATE));
        TRY_ALLOC(residual_create(pair_split(p, x, s).channels, a, &out->pairs[i].residual), err);
        TRY(breakdown_create(p, x, c->with_details, a, &out->pairs[i].parts, err));
    }
    return NNPROBE_OK;
}

static void merge_pair(pair_stats *s, const pair_stats *more)
{
    residual_merge(&s->residual, &more->residual);
    error_sums_merge(&s->cumulative, &more->cumulative);
    error_sums_merge(&s->inherited, &more->inherited);
    error_sums_merge(&s->stored, &more->stored);
    if (more->worst_inherited > s->worst_inherited) {
        s->worst_inherited = more->worst_inherited;
        s->worst_inherited_sample = more->worst_inherited_sample;
    }
    s->clipped.error += more->clipped.error;
    s->clipped.count += more->clipped.count;
    s->lowest_unmasked = fmin(s->lowest_unmasked, more->lowest_unmasked);
    s->largest_flushed = fmax(s->largest_flushed, more->largest_flushed);
    breakdown_merge(&s->parts, &more->parts);
}

void measurements_merge(const course *c, measurements *total, const measurements *more)
{
    for (size_t i = 0; i < c->schedule.pairing->pairs.count && more->strays == 0; i++)
        merge_pair(&total->pairs[i], &more->pairs[i]);
    for (size_t i = 0; i < c->binding->bonds.count; i++)
        gauge_merge(&total->gauges[i], &more->gauges[i]);
    total->padded_positions += more->padded_positions;
    total->strays += more->strays;
    total->worst_other_db = fmin(total->worst_other_db, more->worst_other_db);
    if (more->worst_stray_db < total->worst_stray_db) {
        total->worst_stray_db = more->worst_stray_db;
        total->worst_stray = more->worst_stray;
    }
}

nnprobe_status lane_create(const course *c, thread_pool *pool, arena *a, lane *out,
                           nnprobe_error *err)
{
    const pairing *p = c->schedule.pairing;
    *out = (lane){c};
    TRY(measurements_create(c, a, &out->last, err));
    TRY(stage_create(p, c->schedule.wanted, pool, &out->stage, err));
    TRY_ALLOC(out->stage.stored = ARENA_NEW(a, tensor, p->pairs.count), err);
    return rig_create(p, pool, &out->rig, err);
}

void lane_free(lane *l)
{
    if (l->stage.stored)
        tensors_release(l->stage.stored, l->course->schedule.pairing->pairs.count);
    stage_free(&l->stage);
    rig_free(&l->rig);
}

/* One pair's tensors as real values in the candidate's layout, without padding. */
typedef struct real_views {
    tensor truth;
    real_tensor cumulative, stored;
    size_t width; /* For padding_remove. */
} real_views;

static nnprobe_status view_of(const lane *l, const tensor *t, const quantization *q, size_t width,
                              real_tensor *out, nnprobe_error *err)
{
    tensor kept;
    bool is_per_axis = q && q->count > 1;
    if (is_per_axis)
        TRY(tensor_to_real(t, q, &kept, err));
    else
        kept = tensor_share(t);
    nnprobe_status status = padding_remove(&l->stage.sample->padding, width, &kept, err);
    status =
        status == NNPROBE_OK ? real_tensor_of(&kept, is_per_axis ? NULL : q, out, err) : status;
    tensor_release(&kept);
    return status;
}

static void note_extremes(const real_views *v, bool is_narrow_float, pair_stats *s)
{
    const float *truth = v->truth.data;
    bool has_masks = is_masked(s->stored.low) || s->stored.count < tensor_count(&v->truth);
    for (size_t i = 0; (has_masks || is_narrow_float) && i < tensor_count(&v->truth); i++) {
        if (has_masks && !is_masked(truth[i]) && truth[i] < s->lowest_unmasked)
            s->lowest_unmasked = truth[i];
        if (is_narrow_float && real_array_at(&v->stored.values, i) == 0)
            s->largest_flushed = max_real(s->largest_flushed, fabsf(truth[i]));
    }
}

/* What it costs to store the reference's tensor as the candidate does, which later pairs get;
 * and, in the same pass, the cumulative error. */
static nnprobe_status measure_storing(lane *l, const pair *x, const tensor *truth, const shape *own,
                                      real_views *v, pair_stats *s, nnprobe_error *err)
{
    const pairing *p = l->stage.pairing;
    tensor_form form = pair_form(p, x, own);
    tensor *stored = &l->stage.stored[x->index];
    const quantization *grid = form.quantization ? form.quantization : form.rounded_to;
    double low = -INFINITY, high = INFINITY, margin = grid ? quantization_step(grid) / 2 : 0;
    if (grid)
        quantization_range(grid, &low, &high);
    /* Up to half a step beyond the range is rounding. */
    storing job = {v->truth.data, tensor_count(&v->truth), .has_bounds = grid != NULL,
                   .low = (float)(low - margin), .high = (float)(high + margin)};
    if (v->cumulative.tensor.data && tensor_count(&v->cumulative.tensor) == job.count)
        job.other = v->cumulative.values;
    /* From floats to bytes, which is the common case, one pass does it all. */
    job.quantizes = form.quantization && dtype_is_float(truth->dtype) &&
                    job.count == shape_count(own) && form.quantization->storage == form.dtype &&
                    real_array_of(&(tensor){form.dtype}, form.quantization, &job.stored);
    TRY(job.quantizes ? tensor_new(form.dtype, &form.shape, stored, err)
                      : pair_to_candidate(p, x, truth, &form, stored, err));
    TRY(view_of(l, stored, form.quantization, v->width, &v->stored, err));
    job.stored = v->stored.values;
    storing_sums found = store_and_measure(&job, l->rig.pool);
    s->stored = found.stored;
    s->cumulative = found.other;
    s->clipped = found.clipped;
    note_extremes(v, is_narrow(dtype_precision(form.dtype)), s);
    return NNPROBE_OK;
}

static nnprobe_status measure_untouched(lane *l, const pair *x, real_views *v, pair_stats *s,
                                        nnprobe_error *err)
{
    const pairing *p = l->stage.pairing;
    const tensor *truth, *made;
    shape own;
    TRY(tape_get(&l->stage.tapes[REFERENCE], pair_tensor(x, REFERENCE), &truth, err));
    TRY(tape_get(&l->stage.tapes[CANDIDATE], pair_tensor(x, CANDIDATE), &made, err));
    TRY(stage_own_shape(&l->stage, x, &truth->shape, &own, err));
    tensor_form real = real_form(&own);
    if (l->stage.sample->padding.excluded > 0)
        v->width = padded_width(p->flows[CANDIDATE], pair_tensor(x, CANDIDATE));
    /* A link along an axis whose size varies does not fit every sample. */
    nnprobe_status status = pair_to_candidate(p, x, truth, &real, &v->truth, err);
    if (status != NNPROBE_OK)
        return error_is_no_memory(status, err) ? status : NNPROBE_OK;
    TRY(padding_remove(&l->stage.sample->padding, v->width, &v->truth, err));
    if (tensor_count(made) == shape_count(&own))
        TRY(view_of(l, made, pair_quantization(p, x, CANDIDATE), v->width, &v->cumulative, err));
    return measure_storing(l, x, truth, &own, v, s, err);
}

static void measure_inherited(const lane *l, const real_views *v, pair_stats *s)
{
    const tensor *expected = &l->rig.results.expected;
    if (!l->rig.holds_both || !expected->data)
        return;
    if (tensor_count(expected) != tensor_count(&v->truth))
        s->inherited.mismatches++;
    else if (!is_masked(s->stored.low) && s->stored.count == tensor_count(expected))
        s->inherited =
            error_sums_of(v->truth.data, expected->data, tensor_count(expected), l->rig.pool);
    s->worst_inherited =
        s->inherited.mismatches ? INFINITY : s->inherited.error / s->inherited.signal;
    s->worst_inherited_sample = l->stage.sample->number;
}

/* A segment that cannot run on the shared inputs of a sample says nothing of that sample. */
static nnprobe_status measure_segment(lane *l, const pair *x, const real_views *v, arena *a,
                                      pair_stats *s, nnprobe_error *err)
{
    scene on;
    residual found;
    nnprobe_status status = scene_load(&l->stage, x, NULL, true, &on, err);
    status = status == NNPROBE_OK ? rig_measure(&l->rig, &on, NULL, a, &found, err) : status;
    scene_free(&on);
    if (status != NNPROBE_OK)
        return error_is_no_memory(status, err) ? status : NNPROBE_OK;
    residual_merge(&s->residual, &found);
    measure_inherited(l, v, s);
    return NNPROBE_OK;
}

static nnprobe_status break_down(lane *l, const pair *x, real_views *v, breakdown *parts,
                                 nnprobe_error *err)
{
    results *local = &l->rig.results;
    if ((parts->slice_count == 0 && !parts->histogram) ||
        tensor_count(&v->cumulative.tensor) != tensor_count(&v->truth) ||
        !v->cumulative.tensor.data)
        return NNPROBE_OK;
    TRY(real_tensor_expand(&v->stored, err));
    TRY(real_tensor_expand(&v->cumulative, err));
    TRY(real_tensor_expand(&local->actual, err));
    bool has_local =
        local->expected.data && tensor_count(&local->expected) == tensor_count(&v->truth);
    const tensor none = {0};
    breakdown_add(
        parts, &(breakdown_sample){&v->truth, &v->stored.tensor, &v->cumulative.tensor,
                                   pair_is_input(x) ? &v->truth
                                   : has_local      ? &local->expected
                                                    : &none,
                                   pair_is_input(x) ? &v->stored.tensor : &local->actual.tensor});
    return NNPROBE_OK;
}

static nnprobe_status measure_pair(lane *l, const pair *x, pair_stats *s, nnprobe_error *err)
{
    real_views v = {0};
    arena scratch = {0};
    *s = (pair_stats){s->residual, .parts = s->parts};
    residual_clear(&s->residual);
    breakdown_clear(&s->parts);
    nnprobe_status status = measure_untouched(l, x, &v, s, err);
    if (status == NNPROBE_OK && v.truth.data && !pair_is_input(x))
        status = measure_segment(l, x, &v, &scratch, s, err);
    status = status == NNPROBE_OK ? break_down(l, x, &v, &s->parts, err) : status;
    tensor views[] = {v.truth, v.cumulative.tensor, v.stored.tensor};
    tensors_release(views, COUNT_OF(views));
    rig_clear(&l->rig);
    arena_free(&scratch);
    return status;
}

nnprobe_status bond_tensors(const binding *b, const bond *at, const sample *s, stage *on,
                            tensor out[SIDES], nnprobe_error *err)
{
    for (int which = 0; which < SIDES; which++) {
        const tensor *made = &(tensor){0};
        if (s->flights[which].outputs)
            made = port_in_flight(&s->flights[which], at->ports[which]);
        else if (!at->is_unknown)
            TRY(tape_get(&on->tapes[which], port_flat_value(&b->sides[which], at->ports[which]),
                         &made, err));
        out[which] = *made;
    }
    return NNPROBE_OK;
}

static nnprobe_status gauge_outputs(lane *l, nnprobe_error *err)
{
    const binding *b = l->course->binding;
    for (size_t i = 0; i < b->bonds.count; i++) {
        tensor made[SIDES];
        TRY(bond_tensors(b, &b->bonds.items[i], l->stage.sample, &l->stage, made, err));
        TRY(gauge_add(&l->last.gauges[i], b, &b->bonds.items[i], made, l->stage.sample, err));
    }
    return NNPROBE_OK;
}

static nnprobe_status add_stretches(lane *l, stretches *all, arena *a, nnprobe_error *err)
{
    const pair *x = all->pair;
    pair_stats *total = &l->last.pairs[x->index], more = {0};
    gauge *g = l->course->binding->bonds.count > 0 ? l->last.gauges : &(gauge){0};
    TRY_ALLOC(residual_create(total->residual.channels, a, &more.residual), err);
    TRY(breakdown_create(l->stage.pairing, x, l->course->with_details, a, &more.parts, err));
    for (size_t first = 0; first < all->positions; first += all->length) {
        double worst_excess = g->tally.worst.excess;
        TRY(stretches_load(all, first, &l->stage, &l->rig, err));
        TRY(measure_pair(l, x, first == 0 ? total : &more, err));
        if (first > 0)
            merge_pair(total, &more);
        TRY(gauge_outputs(l, err));
        g->tally.worst.index +=
            g->tally.worst.excess > worst_excess ? first * g->tally.channel_count : 0;
    }
    g->samples = 1;
    return NNPROBE_OK;
}

/* For the last pair, together with the output that it makes. */
static nnprobe_status measure_in_stretches(lane *l, const pair *x, nnprobe_error *err)
{
    stretches all;
    arena scratch = {0};
    nnprobe_status status = stretches_open(&l->stage, x, &all, err);
    status = status == NNPROBE_OK ? add_stretches(l, &all, &scratch, err) : status;
    stretches_close(&all, &l->stage);
    arena_free(&scratch);
    return status;
}

nnprobe_status lane_measure(lane *l, const sample *s, nnprobe_error *err)
{
    const course *c = l->course;
    const pairing *p = c->schedule.pairing;
    measurements *m = &l->last;
    *m = (measurements){
        m->pairs, m->gauges, s->padding.excluded, !samples_share_path(c->probe, s), s->number,
        INFINITY, INFINITY};
    bool is_gauged = false;
    for (size_t i = 0; i < c->binding->bonds.count; i++)
        gauge_clear(&m->gauges[i]);
    stage_start(&l->stage, s);
    for (size_t i = 0; i < p->pairs.count && m->strays == 0; i++) {
        const pair *x = p->pairs.items[i];
        is_gauged = stretches_apply(&l->stage, x);
        TRY_AT(is_gauged ? measure_in_stretches(l, x, err) : measure_pair(l, x, &m->pairs[i], err),
               err, "comparing \"%s\"", flow_name(p->flows[CANDIDATE], pair_tensor(x, CANDIDATE)));
        schedule_drop_after(&c->schedule, x, &l->stage);
    }
    if (!is_gauged)
        TRY(gauge_outputs(l, err));
    double *worst = m->strays ? &m->worst_stray_db : &m->worst_other_db;
    for (size_t i = 0; i < c->binding->bonds.count; i++)
        *worst = gauge_agrees(&m->gauges[i]) ? *worst : fmin(*worst, m->gauges[i].worst_db);
    return NNPROBE_OK;
}
