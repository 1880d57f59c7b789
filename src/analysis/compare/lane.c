#include "analysis/compare/lane.h"

#include <math.h>

#include "analysis/compare/misplaced.h"
#include "analysis/compare/screening.h"
#include "base/numbers.h"

typedef void value_visitor(void *context, bool is_reference, value_id id, size_t pair_index);

/* Every tensor that measuring a pair reads. */
static void visit_reads(const pairing *p, size_t index, value_visitor *visit, void *context)
{
    const pair *x = p->pairs.items[index];
    visit(context, false, x->own.target, index);
    visit(context, true, x->shadow.target, index);
    for (size_t i = 0; i < x->shadow.leaves.count; i++)
        visit(context, true, x->shadow.leaves.items[i], index);
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const pair *source = pairing_source(p, x->own.leaves.items[i]);
        visit(context, false, x->own.leaves.items[i], index);
        if (source)
            visit(context, true, source->shadow.target, index);
    }
}

static void note_read(void *context, bool is_reference, value_id id, size_t pair_index)
{
    schedule *s = context;
    lifetimes *side = is_reference ? &s->reference : &s->candidate;
    side->wanted[id] = true;
    side->last_pair[id] = pair_index;
}

static bool lifetimes_create(const flow *f, arena *a, lifetimes *out)
{
    out->wanted = ARENA_NEW(a, bool, f->model->values.count);
    out->last_pair = ARENA_NEW(a, size_t, f->model->values.count);
    return out->wanted && out->last_pair;
}

static double flow_macs(const flow *f)
{
    double total = 0;
    for (size_t i = 0; i < f->order->count; i++) {
        dim macs = f->facts.nodes[f->order->items[i]->serial].macs;
        total += dim_is_known(macs) ? (double)macs : 0;
    }
    return total;
}

nnprobe_status schedule_create(const pairing *p, arena *a, schedule *out, nnprobe_error *err)
{
    out->pairing = p;
    TRY_ALLOC(lifetimes_create(p->reference, a, &out->reference) &&
                  lifetimes_create(p->candidate, a, &out->candidate),
              err);
    TRY_ALLOC(out->first_screened = ARENA_NEW(a, size_t, p->pairs.count), err);
    double macs = flow_macs(p->candidate);
    for (size_t i = 0; i < p->pairs.count; i++) {
        visit_reads(p, i, note_read, out);
        out->first_screened[i] =
            out->depth.reruns_all ? SIZE_MAX : screening_start(p, p->pairs.items[i], macs);
    }
    return NNPROBE_OK;
}

nnprobe_status schedule_new_stats(const schedule *s, arena *a, pair_stats **out, nnprobe_error *err)
{
    const pairing *p = s->pairing;
    TRY_ALLOC(*out = ARENA_NEW(a, pair_stats, p->pairs.count), err);
    for (size_t i = 0; i < p->pairs.count; i++) {
        TRY(pair_stats_create(p, p->pairs.items[i], a, &(*out)[i], err));
        TRY(breakdown_create(p, p->pairs.items[i], s->depth.with_details, a, &(*out)[i].parts,
                             err));
    }
    return NNPROBE_OK;
}

static void drop_if_last_read(void *context, bool is_reference, value_id id, size_t pair_index)
{
    lane *l = context;
    if (is_reference && l->schedule->reference.last_pair[id] == pair_index)
        tape_drop(&l->tapes.reference, id);
    if (!is_reference && l->schedule->candidate.last_pair[id] == pair_index) {
        tape_drop(&l->tapes.candidate, id);
        tensor_release(&l->tapes.injected[id]);
    }
}

nnprobe_status lane_create(const schedule *s, thread_pool *pool, arena *a, lane *out,
                           nnprobe_error *err)
{
    const pairing *p = s->pairing;
    *out = (lane){.schedule = s};
    out->tapes.injected = ARENA_NEW(a, tensor, p->candidate->model->values.count);
    TRY_ALLOC(out->tapes.injected, err);
    TRY(schedule_new_stats(s, a, &out->stats, err));
    TRY(tape_create(p->reference, s->reference.wanted, pool, &out->tapes.reference, err));
    TRY(tape_create(p->candidate, s->candidate.wanted, pool, &out->tapes.candidate, err));
    return local_run_create(p, pool, &out->local, err);
}

void lane_free(lane *l)
{
    if (l->tapes.injected)
        tensors_release(l->tapes.injected, l->schedule->pairing->candidate->model->values.count);
    tape_free(&l->tapes.reference);
    tape_free(&l->tapes.candidate);
    local_run_free(&l->local);
}

static size_t place_of_largest(const float *row, size_t length)
{
    size_t best = 0;
    for (size_t i = 1; i < length; i++)
        if (row[i] > row[best])
            best = i;
    return best;
}

/* Scores run along the last axis of a vector, a batch or a sequence. An image has none. */
static void count_top1(const tensor *expected, const tensor *actual, pair_stats *s)
{
    shape bare = shape_squeeze(&actual->shape);
    if (bare.rank == 0 || (bare.rank > 1 && actual->shape.rank > 3) ||
        (bare.rank == 1 && actual->shape.rank == 2 && actual->shape.dims[1] == 1))
        return;
    size_t length = (size_t)bare.dims[bare.rank - 1];
    for (size_t first = 0; first < tensor_count(actual); first += length) {
        s->top1_rows++;
        s->top1_agreeing += place_of_largest(tensor_at(expected, first), length) ==
                            place_of_largest(tensor_at(actual, first), length);
    }
}

/* One pair's tensors as real values in the candidate's layout. */
typedef struct real_views {
    tensor truth;
    real_tensor cumulative, stored;
    region_result own, shadow;
} real_views;

static void release_views(real_views *v)
{
    tensor views[] = {v->truth, v->cumulative.tensor, v->stored.tensor, v->own.real.tensor,
                      v->shadow.real.tensor};
    tensors_release(views, COUNT_OF(views));
}

/* Up to half a step beyond the range is rounding. */
static void find_clipping_bounds(const quantization *grid, storing *job)
{
    double low = -INFINITY, high = INFINITY, margin = grid ? quantization_step(grid) / 2 : 0;
    if (grid)
        quantization_range(grid, &low, &high);
    job->low = (float)(low - margin);
    job->high = (float)(high + margin);
}

/* What it costs to store the reference's tensor as the candidate does, which later pairs get. */
static nnprobe_status measure_storing(lane *l, const pair *x, const tensor *truth, real_views *v,
                                      pair_stats *s, nnprobe_error *err)
{
    const pairing *p = l->schedule->pairing;
    tensor_form form = form_of(p->candidate, x->own.target, &v->truth.shape);
    tensor *injected = &l->tapes.injected[x->own.target];
    const quantization *grid = flow_own_grid(p->candidate, x->own.target);
    storing job = {v->truth.data, tensor_count(&v->truth)};
    find_clipping_bounds(grid, &job);
    /* From floats to bytes, which is the common case, one pass does it all. */
    bool is_one_pass = grid && dtype_is_float(truth->dtype) && !form.rounded_to &&
                       form.quantization && form.quantization->storage == form.dtype &&
                       real_array_of(&(tensor){form.dtype}, form.quantization, &job.stored);
    TRY(is_one_pass ? tensor_new(form.dtype, &form.shape, injected, err)
                    : pair_to_candidate(p, x, truth, &form, injected, err));
    TRY(real_tensor_of(injected, form.quantization, &v->stored, err));
    job.stored = v->stored.values;
    if (is_one_pass) {
        store_and_measure(&job, &s->stored, &s->clipped);
        return NNPROBE_OK;
    }
    error_sums_add_reals(&s->stored, job.expected, &job.stored, job.count);
    if (grid &&
        (s->stored.count < job.count || s->stored.low < job.low || s->stored.high > job.high))
        clipping_add(&s->clipped, job.expected, job.count, job.low, job.high);
    return NNPROBE_OK;
}

static nnprobe_status measure_untouched(lane *l, const pair *x, real_views *v, pair_stats *s,
                                        nnprobe_error *err)
{
    const pairing *p = l->schedule->pairing;
    const tensor *truth, *cumulative;
    TRY(tape_get(&l->tapes.reference, x->shadow.target, &truth, err));
    TRY(tape_get(&l->tapes.candidate, x->own.target, &cumulative, err));
    tensor_form real = real_form(&cumulative->shape);
    TRY(pair_to_candidate(p, x, truth, &real, &v->truth, err));
    TRY(real_tensor_of(cumulative, flow_facts(p->candidate, x->own.target)->quantization,
                       &v->cumulative, err));
    error_sums_add_reals(&s->cumulative, v->truth.data, &v->cumulative.values,
                         tensor_count(&v->truth));
    if (p->candidate->values[x->own.target].is_output) {
        TRY(real_tensor_expand(&v->cumulative, err));
        count_top1(&v->truth, &v->cumulative.tensor, s);
    }
    return measure_storing(l, x, truth, v, s, err);
}

static nnprobe_status measure_pair(lane *l, const pair *x, real_views *v, arena *a, pair_stats *s,
                                   nnprobe_error *err)
{
    const pairing *p = l->schedule->pairing;
    TRY(measure_untouched(l, x, v, s, err));
    if (x->own.nodes.count == 0) {
        s->local = s->stored;
        return NNPROBE_OK;
    }
    size_t count = tensor_count(&v->truth), first_screened = l->schedule->first_screened[x->index];
    TRY(local_run_own(&l->local, &x->own, &l->tapes, a, &v->own, err));
    if (tensor_count(&v->own.real.tensor) != count)
        return error_unsupported(err, "its size depends on its values");
    if (first_screened != SIZE_MAX) {
        const pair_stats *source = &l->stats[pairing_source(p, x->own.leaves.items[0])->index];
        if (l->sample_number >= first_screened)
            TRY(screen_sample(p, x, &v->own, &v->truth, source, a, s, err));
        if (s->screened_samples > 0)
            return NNPROBE_OK;
        s->local_source_loss = screening_source_loss(source);
    }
    TRY(local_run_shadow(&l->local, x, &v->own, &l->tapes, a, &v->shadow, err));
    error_sums_add_reals(&s->inherited, v->truth.data, &v->shadow.real.values, count);
    TRY(pair_stats_measure(p, x, &v->own, &v->shadow, s, err));
    if (pair_stats_excess(s) <= 1)
        return NNPROBE_OK;
    /* Places are the same in every sample, but the first may be blank. */
    enum { SAMPLES_FOR_PLACES = 2 };
    if (l->sample_number < SAMPLES_FOR_PLACES)
        TRY(misplaced_find(&l->local, x, &v->shadow.real.tensor, s, err));
    return overflow_find(p->candidate, &x->own, l->local.own, s->residual.mismatches > 0,
                         &s->overflow, err);
}

static nnprobe_status break_down(const pair *x, real_views *v, breakdown *parts, nnprobe_error *err)
{
    if (parts->slice_count == 0 && !parts->histogram)
        return NNPROBE_OK;
    TRY(real_tensor_expand(&v->stored, err));
    TRY(real_tensor_expand(&v->cumulative, err));
    TRY(real_tensor_expand(&v->own.real, err));
    bool is_input = x->own.nodes.count == 0;
    breakdown_add(parts, &(breakdown_sample){&v->truth, &v->stored.tensor, &v->cumulative.tensor,
                                             is_input ? &v->truth : &v->shadow.real.tensor,
                                             is_input ? &v->stored.tensor : &v->own.real.tensor});
    return NNPROBE_OK;
}

nnprobe_status lane_measure(lane *l, const sample *s, size_t number, nnprobe_error *err)
{
    l->sample_number = number;
    const pairing *p = l->schedule->pairing;
    tape_start(&l->tapes.reference, s->reference);
    tape_start(&l->tapes.candidate, s->candidate);
    for (size_t i = 0; i < p->pairs.count; i++) {
        const pair *x = p->pairs.items[i];
        real_views v = {0};
        arena scratch = {0};
        pair_stats_clear(&l->stats[i]);
        nnprobe_status status = measure_pair(l, x, &v, &scratch, &l->stats[i], err);
        if (status == NNPROBE_OK)
            status = break_down(x, &v, &l->stats[i].parts, err);
        release_views(&v);
        arena_free(&scratch);
        local_run_clear(&l->local, x);
        TRY_AT(status, err, "comparing \"%s\"", flow_name(p->candidate, x->own.target));
        visit_reads(p, i, drop_if_last_read, l);
    }
    return NNPROBE_OK;
}
