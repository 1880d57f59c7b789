#include "analysis/sensitivity/mixed_run.h"

#include "analysis/compare/crossing.h"
#include "analysis/compare/figures.h"
#include "analysis/sensitivity/mix.h"
#include "ops/direct.h"

/* A mix on one sample. Both are by pair. The tensors have the candidate's layout. */
typedef struct mix_state {
    mix_step *steps;
    tensor *made;
} mix_state;

typedef struct mixer {
    arena arena;
    const rerun *rerun;
    const pairing *pairing;
    const mix_family *family;
    local_run local;
    sample_tapes *tapes;
    mix_state base, variant;
    error_sums *sums; /* By member of the family, then by output. */
} mixer;

static const quantization *scale_of(const mixer *m, const mix_state *s, const pair *x)
{
    return s->steps[x->index].is_unrounded
               ? NULL
               : flow_facts(m->pairing->candidate, x->own.target)->quantization;
}

/* What no pair stands for is shape arithmetic, which is the same in every mix. */
static nnprobe_status fill_leaves(const region *r, tape *from, run *on, nnprobe_error *err)
{
    for (size_t i = 0; i < r->leaves.count; i++) {
        const tensor *t;
        if (run_peek(on, r->leaves.items[i]))
            continue;
        TRY(tape_get(from, r->leaves.items[i], &t, err));
        run_set(on, r->leaves.items[i], t);
    }
    return NNPROBE_OK;
}

static nnprobe_status run_quantized(mixer *m, mix_state *s, const pair *x, nnprobe_error *err)
{
    run *on = m->local.own;
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const pair *source = pairing_source(m->pairing, x->own.leaves.items[i]);
        if (source)
            run_set(on, source->own.target, &s->made[source->index]);
    }
    TRY(fill_leaves(&x->own, &m->tapes->candidate, on, err));
    TRY(region_run(m->pairing->candidate, &x->own, on, NULL, err));
    return run_get(on, x->own.target, &s->made[x->index], err);
}

static nnprobe_status hand_to_reference(mixer *m, const mix_state *s, const pair *source,
                                        nnprobe_error *err)
{
    const tensor *truth;
    TRY(tape_get(&m->tapes->reference, source->shadow.target, &truth, err));
    /* Other sources may be other slices of the same partner. */
    const tensor *so_far = run_peek(m->local.shadow, source->shadow.target);
    tensor crossed;
    TRY(pair_to_reference(m->pairing, source, &s->made[source->index], so_far ? so_far : truth,
                          &crossed, err));
    run_set(m->local.shadow, source->shadow.target, &crossed);
    tensor_release(&crossed);
    return NNPROBE_OK;
}

static nnprobe_status run_float(mixer *m, mix_state *s, const pair *x, nnprobe_error *err)
{
    const pairing *p = m->pairing;
    run *on = m->local.shadow;
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const pair *source = pairing_source(p, x->own.leaves.items[i]);
        if (source)
            TRY(hand_to_reference(m, s, source, err));
    }
    TRY(fill_leaves(&x->shadow, &m->tapes->reference, on, err));
    TRY(region_run(p->reference, &x->shadow, on, NULL, err));
    const tensor *untouched;
    TRY(tape_get(&m->tapes->candidate, x->own.target, &untouched, err));
    tensor_form form = s->steps[x->index].is_unrounded
                           ? real_form(&untouched->shape)
                           : form_of(p->candidate, x->own.target, &untouched->shape);
    return pair_to_candidate(p, x, run_peek(on, x->shadow.target), &form, &s->made[x->index], err);
}

static nnprobe_status take_input(mixer *m, mix_state *s, const pair *x, nnprobe_error *err)
{
    const tensor *fed;
    TRY(tape_get(&m->tapes->candidate, x->own.target, &fed, err));
    if (s->steps[x->index].is_unrounded)
        return rerun_truth(m->pairing, x, m->tapes, &fed->shape, &s->made[x->index], err);
    s->made[x->index] = tensor_share(fed);
    return NNPROBE_OK;
}

static bool is_as_in_base(const mixer *m, const pair *x)
{
    const mix_step *own = &m->variant.steps[x->index], *base = &m->base.steps[x->index];
    if (own->runs_float != base->runs_float || own->is_unrounded != base->is_unrounded)
        return false;
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const pair *source = pairing_source(m->pairing, x->own.leaves.items[i]);
        if (source && m->variant.made[source->index].data != m->base.made[source->index].data)
            return false;
    }
    return true;
}

static nnprobe_status run_mix(mixer *m, mix_state *s, nnprobe_error *err)
{
    const pairing *p = m->pairing;
    tensors_release(s->made, p->pairs.count);
    for (size_t i = 0; i < p->pairs.count; i++) {
        const pair *x = p->pairs.items[i];
        if (s != &m->base && is_as_in_base(m, x)) {
            s->made[i] = tensor_share(&m->base.made[i]);
            continue;
        }
        nnprobe_status status = x->own.nodes.count == 0  ? take_input(m, s, x, err)
                                : s->steps[i].runs_float ? run_float(m, s, x, err)
                                                         : run_quantized(m, s, x, err);
        local_run_clear(&m->local, x);
        TRY_AT(status, err, "--sensitivity: at \"%s\"", flow_name(p->candidate, x->own.target));
    }
    return NNPROBE_OK;
}

static nnprobe_status add_outputs(mixer *m, const mix_state *s, size_t member, nnprobe_error *err)
{
    const comparison *c = m->rerun->comparison;
    for (size_t i = 0; i < c->outputs.count; i++) {
        const pair *x = m->pairing->by_candidate[c->outputs.items[i].candidate];
        tensor expected = {0}, actual;
        TRY(tensor_to_real(&s->made[x->index], scale_of(m, s, x), &actual, err));
        nnprobe_status status = rerun_truth(m->pairing, x, m->tapes, &actual.shape, &expected, err);
        if (status == NNPROBE_OK)
            error_sums_add(&m->sums[member * c->outputs.count + i], expected.data, actual.data,
                           tensor_count(&actual));
        tensor_release(&expected);
        tensor_release(&actual);
        TRY(status);
    }
    return NNPROBE_OK;
}

static nnprobe_status measure_sample(void *context, sample_tapes *tapes, size_t number,
                                     nnprobe_error *err)
{
    mixer *m = context;
    m->tapes = tapes;
    TRY(run_mix(m, &m->base, err));
    TRY(add_outputs(m, &m->base, 0, err));
    for (size_t i = 0; i < m->family->toggled_count; i++) {
        memcpy(m->variant.steps, m->base.steps, m->pairing->pairs.count * sizeof(mix_step));
        m->variant.steps[m->family->toggled[i]].is_chosen ^= true;
        mix_settle(m->pairing, m->variant.steps);
        TRY(run_mix(m, &m->variant, err));
        TRY(add_outputs(m, &m->variant, i + 1, err));
        TRY(progress_report(m->rerun->progress, number, m->rerun->comparison->sample_count, err));
    }
    return NNPROBE_OK;
}

static bool create_state(mixer *m, mix_state *out)
{
    out->steps = ARENA_NEW(&m->arena, mix_step, m->pairing->pairs.count);
    out->made = ARENA_NEW(&m->arena, tensor, m->pairing->pairs.count);
    return out->steps && out->made;
}

static nnprobe_status measure(mixer *m, double *sqnr_db, nnprobe_error *err)
{
    size_t members = m->family->toggled_count + 1, outputs = m->rerun->comparison->outputs.count;
    m->sums = ARENA_NEW(&m->arena, error_sums, members * outputs);
    TRY_ALLOC(m->sums && create_state(m, &m->base) && create_state(m, &m->variant), err);
    for (size_t i = 0; i < m->pairing->pairs.count; i++)
        m->base.steps[i].is_chosen = m->family->chosen[i];
    mix_settle(m->pairing, m->base.steps);
    TRY(local_run_create(m->pairing, m->rerun->pool, &m->local, err));
    TRY(rerun_samples(m->rerun, true, measure_sample, m, err));
    for (size_t member = 0; member < members; member++) {
        sqnr_db[member] = INFINITY;
        for (size_t i = 0; i < outputs; i++)
            sqnr_db[member] =
                fmin(sqnr_db[member], agreement_of(&m->sums[member * outputs + i]).sqnr_db);
    }
    return NNPROBE_OK;
}

nnprobe_status mixed_run_measure(const rerun *r, const mix_family *family, double *sqnr_db,
                                 nnprobe_error *err)
{
    mixer m = {.rerun = r, .pairing = r->pairing, .family = family};
    nnprobe_status status = measure(&m, sqnr_db, err);
    tensors_release(m.base.made, r->pairing->pairs.count);
    tensors_release(m.variant.made, r->pairing->pairs.count);
    local_run_free(&m.local);
    arena_free(&m.arena);
    return status;
}
