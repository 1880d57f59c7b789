#include "analysis/compare/measure/mix_step.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

bool mix_steps_equal(const mix_step *a, const mix_step *b)
{
    return a->edits == b->edits && a->grid == b->grid && a->runs_theirs == b->runs_theirs &&
           a->is_unrounded == b->is_unrounded && a->rounds_sources == b->rounds_sources;
}

/* Whether the reference's nodes would only make their untouched result again. */
static bool has_untouched_leaves(const stage *s, const scene *on)
{
    const region *theirs = pair_shadow(on->pair);
    for (size_t i = 0; i < theirs->leaves.count; i++) {
        const tensor *untouched = &s->tapes[REFERENCE].held[theirs->leaves.items[i]];
        if (!untouched->data || untouched->dtype == DTYPE_OPAQUE ||
            !tensor_equal(untouched, &on->leaves[REFERENCE][i]))
            return false;
    }
    return !theirs->is_reduced;
}

static bool overflows_half(const tensor *t, const tensor_form *form)
{
    for (size_t i = 0;
         form->dtype == DTYPE_FLOAT16 && t->dtype == DTYPE_FLOAT32 && i < tensor_count(t); i++)
        if (fabsf(((const float *)t->data)[i]) > LARGEST_HALF &&
            fabsf(((const float *)t->data)[i]) < FLT_MAX)
            return true;
    return false;
}

static nnprobe_status run_theirs(stage *s, rig *r, const scene *on, const mix_step *step,
                                 tensor *out, nnprobe_error *err)
{
    const pair *x = on->pair;
    const tensor *made;
    shape own;
    if (pair_is_input(x) || has_untouched_leaves(s, on))
        TRY(tape_get(&s->tapes[REFERENCE], pair_tensor(x, REFERENCE), &made, err));
    else
        TRY(rig_run(r, on, REFERENCE, NULL, &made, err));
    TRY(stage_own_shape(s, x, &made->shape, &own, err));
    tensor_form form = pair_form(s->pairing, x, &own);
    /* A mended overflow must not come back at the next tensor. */
    if ((step->grid || step->is_unrounded || overflows_half(made, &form)) &&
        !pair_is_discrete(s->pairing, x))
        form = (tensor_form){DTYPE_FLOAT32, NULL, own, step->grid};
    return pair_to_candidate(s->pairing, x, made, &form, out, err);
}

/* Loads the scene from what the mix has made, stored as the candidate would. */
static nnprobe_status load_rounded(stage *s, const pair *x, tensor *given, bool with_reference,
                                   scene *out, nnprobe_error *err)
{
    tensor *rounded = calloc(pair_source_count(x) + 1, sizeof *rounded);
    TRY_ALLOC(rounded, err);
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < pair_source_count(x) && status == NNPROBE_OK; i++) {
        tensor *made = x->sources[i] ? &given[x->sources[i]->index] : NULL;
        if (!made || made->dtype != DTYPE_FLOAT32)
            continue;
        tensor_form form = pair_form(s->pairing, x->sources[i], &made->shape);
        status = tensor_take_form(made, NULL, &form, &rounded[i], err);
        *made = rounded[i];
    }
    if (status == NNPROBE_OK)
        status = scene_load(s, x, given, with_reference, out, err);
    tensors_release(rounded, pair_source_count(x));
    free(rounded);
    return status;
}

nnprobe_status mix_step_run(const mix_step *step, const pair *x, tensor *given, stage *untouched,
                            rig *on, tensor *out, nnprobe_error *err)
{
    const flow *f = untouched->pairing->flows[CANDIDATE];
    bool is_theirs = step->runs_theirs || step->grid || step->is_unrounded;
    for (size_t i = 0; i < pair_source_count(x); i++) {
        const tensor *read = x->sources[i] ? &given[x->sources[i]->index] : NULL;
        if (read && !read->data)
            return NNPROBE_OK;
        is_theirs |= read && !step->rounds_sources &&
                     read->dtype != flow_facts(f, pair_tensor(x->sources[i], CANDIDATE))->dtype;
    }
    scene inputs = {x};
    const tensor *made = NULL;
    nnprobe_status status = NNPROBE_OK;
    if (!pair_is_input(x))
        status = step->rounds_sources ? load_rounded(untouched, x, given, is_theirs, &inputs, err)
                                      : scene_load(untouched, x, given, is_theirs, &inputs, err);
    if (status == NNPROBE_OK && is_theirs)
        status = run_theirs(untouched, on, &inputs, step, out, err);
    else if (status == NNPROBE_OK)
        status = pair_is_input(x) ? stage_stored(untouched, x, out, err)
                                  : rig_run(on, &inputs, CANDIDATE, step->edits, &made, err);
    if (status == NNPROBE_OK && made)
        *out = tensor_share(made);
    rig_clear(on);
    scene_free(&inputs);
    return error_is_no_memory(status, err) ? status : NNPROBE_OK;
}
