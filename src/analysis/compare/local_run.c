#include "analysis/compare/local_run.h"

#include <math.h>

#include "base/numbers.h"
#include "ops/direct.h"

nnprobe_status local_run_create(const pairing *p, thread_pool *pool, local_run *out,
                                nnprobe_error *err)
{
    *out = (local_run){.pairing = p};
    TRY(run_create(p->candidate->session, pool, &out->own, err));
    return run_create(p->reference->session, pool, &out->shadow, err);
}

void local_run_free(local_run *l)
{
    if (l->own)
        run_destroy(l->own);
    if (l->shadow)
        run_destroy(l->shadow);
    *l = (local_run){0};
}

static nnprobe_status set_from_tape(run *on, tape *from, value_id id, nnprobe_error *err)
{
    const tensor *t;
    TRY(tape_get(from, id, &t, err));
    run_set(on, id, t);
    return NNPROBE_OK;
}

static nnprobe_status inject(local_run *l, const pair *source, sample_tapes *tapes,
                             nnprobe_error *err)
{
    const flow *reference = l->pairing->reference, *candidate = l->pairing->candidate;
    value_id own = source->own.target, partner = source->shadow.target;
    const tensor *truth;
    TRY(tape_get(&tapes->reference, partner, &truth, err));

    tensor stored;
    if (tapes->injected && tapes->injected[own].data) {
        stored = tensor_share(&tapes->injected[own]);
    } else {
        /* Sizes that depend on the data may differ from those of the first sample. */
        const shape *seen = &flow_facts(candidate, own)->shape;
        bool is_alike = source->map.rank == 0 && source->portion.length == 0 &&
                        shape_equal(seen, &flow_facts(reference, partner)->shape);
        tensor_form form = form_of(candidate, own, is_alike ? &truth->shape : seen);
        TRY(pair_to_candidate(l->pairing, source, truth, &form, &stored, err));
    }
    run_set(l->own, own, &stored);
    tensor_release(&stored);
    return NNPROBE_OK;
}

/* Gives the reference a source as the candidate has stored it. */
static nnprobe_status restore(local_run *l, const pair *source, sample_tapes *tapes,
                              nnprobe_error *err)
{
    value_id own = source->own.target, partner = source->shadow.target;
    const tensor *truth;
    TRY(tape_get(&tapes->reference, partner, &truth, err));
    tensor restored;
    /* Other sources may be other slices of the same partner. */
    const tensor *so_far = run_peek(l->shadow, partner);
    TRY(pair_to_reference(l->pairing, source, run_peek(l->own, own), so_far ? so_far : truth,
                          &restored, err));
    run_set(l->shadow, partner, &restored);
    tensor_release(&restored);
    return NNPROBE_OK;
}

/* A sample of the values is enough for the order of magnitude. */
static double rough_energy(const tensor *t)
{
    enum { ENOUGH = 1024 };
    error_sums sums = {0};
    if (t->dtype == DTYPE_FLOAT32)
        error_sums_add(&sums, t->data, t->data, min_size(tensor_count(t), ENOUGH));
    return sums.count ? sums.signal / (double)sums.count : 0;
}

nnprobe_status local_run_own(local_run *l, const region *own, sample_tapes *tapes, arena *a,
                             region_result *out, nnprobe_error *err)
{
    const flow *f = l->pairing->candidate;
    *out = (region_result){0};
    l->has_restored = false;
    for (size_t i = 0; i < own->leaves.count; i++) {
        value_id leaf = own->leaves.items[i];
        const pair *source = pairing_source(l->pairing, leaf);
        if (source) {
            TRY(inject(l, source, tapes, err));
            out->source_energy = fmax(out->source_energy, rough_energy(run_peek(l->own, leaf)));
        } else {
            TRY(set_from_tape(l->own, &tapes->candidate, leaf, err));
        }
    }
    TRY(region_run(f, own, l->own, &tapes->candidate, err));
    TRY(rounding_of_region(f, own, l->own, a, &out->budget, err));
    return real_tensor_of(run_peek(l->own, own->target), flow_facts(f, own->target)->quantization,
                          &out->real, err);
}

/* Where the reference cannot store a source exactly, its region starts from other values. */
static nnprobe_status add_source_rounding(const local_run *l, const pair *x,
                                          rounding_budget *budget, nnprobe_error *err)
{
    const flow *reference = l->pairing->reference, *candidate = l->pairing->candidate;
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const pair *source = pairing_source(l->pairing, x->own.leaves.items[i]);
        if (!source)
            continue;
        value_id partner = source->shadow.target;
        const flow_value *theirs = &reference->values[partner];
        const flow_value *ours = &candidate->values[source->own.target];
        bool rounds = theirs->grid ? !quantization_equal(theirs->grid, ours->grid)
                                   : theirs->precision > ours->precision;
        if (rounds)
            TRY(rounding_add_hidden(reference, &x->shadow, partner, run_peek(l->shadow, partner),
                                    budget, err));
    }
    return NNPROBE_OK;
}

nnprobe_status local_run_shadow(local_run *l, const pair *x, const region_result *own,
                                sample_tapes *tapes, arena *a, region_result *out,
                                nnprobe_error *err)
{
    const flow *f = l->pairing->reference;
    const region *shadow = &x->shadow;
    *out = (region_result){0};
    for (size_t i = 0; i < x->own.leaves.count && !l->has_restored; i++)
        if (pairing_source(l->pairing, x->own.leaves.items[i]))
            TRY(restore(l, pairing_source(l->pairing, x->own.leaves.items[i]), tapes, err));
    l->has_restored = true;
    for (size_t i = 0; i < shadow->leaves.count; i++)
        if (!run_peek(l->shadow, shadow->leaves.items[i]))
            TRY(set_from_tape(l->shadow, &tapes->reference, shadow->leaves.items[i], err));
    TRY(region_run(f, shadow, l->shadow, &tapes->reference, err));
    TRY(rounding_of_region(f, shadow, l->shadow, a, &out->budget, err));
    TRY(add_source_rounding(l, x, &out->budget, err));
    tensor_form form = real_form(&own->real.tensor.shape);
    TRY(pair_to_candidate(l->pairing, x, run_peek(l->shadow, shadow->target), &form,
                          &out->real.tensor, err));
    out->real.values = float_array(out->real.tensor.data);
    return NNPROBE_OK;
}

void local_run_clear(local_run *l, const pair *x)
{
    region_clear(l->pairing->candidate, &x->own, l->own);
    region_clear(l->pairing->reference, &x->shadow, l->shadow);
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const pair *source = pairing_source(l->pairing, x->own.leaves.items[i]);
        if (source)
            run_drop(l->shadow, source->shadow.target);
    }
}
