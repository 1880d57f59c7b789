#include "analysis/compare/measure/mixer.h"

#include <float.h>
#include <string.h>

#include "analysis/compare/outputs/gauge.h"
#include "analysis/compare/policy.h"
#include "base/numbers.h"

nnprobe_status mixer_create(const pairing *p, const binding *b, size_t mix_count, thread_pool *pool,
                            mixer *out, nnprobe_error *err)
{
    *out = (mixer){.mix_count = mix_count, .base_count = 1};
    arena *a = &out->arena;
    TRY(schedule_create(p, false, a, &out->schedule, err));
    TRY(lookouts_find(p, b, a, &out->lookouts, err));
    out->lookout_of = ARENA_NEW(a, size_t, p->pairs.count);
    out->steps = ARENA_NEW(a, mix_step, mix_count * p->pairs.count);
    out->makers = ARENA_NEW(a, size_t, mix_count * p->pairs.count);
    out->made = ARENA_NEW(a, tensor, mix_count * p->pairs.count);
    out->sums = ARENA_NEW(a, error_sums, mix_count * out->lookouts.count);
    out->rounded = ARENA_NEW(a, tensor, p->pairs.count);
    TRY_ALLOC(out->rounded && out->lookout_of && out->steps && out->makers && out->made &&
                  out->sums,
              err);
    memset(out->lookout_of, 0xFF, p->pairs.count * sizeof *out->lookout_of);
    for (size_t i = 0; i < out->lookouts.count; i++)
        out->lookout_of[out->lookouts.items[i].pair->index] = i;
    TRY(stage_create(p, out->schedule.wanted, pool, &out->stage, err));
    return rig_create(p, pool, &out->rig, err);
}

void mixer_free(mixer *m)
{
    if (m->made)
        tensors_release(m->made, m->mix_count * m->schedule.pairing->pairs.count);
    stage_free(&m->stage);
    rig_free(&m->rig);
    arena_free(&m->arena);
}

static tensor *made_by(const mixer *m, size_t mix)
{
    return m->made + mix * m->schedule.pairing->pairs.count;
}

static size_t *makers_of(const mixer *m, size_t mix)
{
    return m->makers + mix * m->schedule.pairing->pairs.count;
}

static bool computes_alike(const mixer *m, size_t mix, size_t other, const pair *x)
{
    const mix_step *a = &mixer_steps(m, mix)[x->index], *b = &mixer_steps(m, other)[x->index];
    for (size_t i = 0; i < pair_source_count(x); i++)
        if (x->sources[i] &&
            makers_of(m, mix)[x->sources[i]->index] != makers_of(m, other)[x->sources[i]->index])
            return false;
    return a->edits == b->edits && a->grid == b->grid && a->runs_theirs == b->runs_theirs &&
           a->is_unrounded == b->is_unrounded && a->rounds_sources == b->rounds_sources;
}

/* A mix shares tensors with the bases, and with the mix before it. */
static size_t find_maker(const mixer *m, size_t mix, const pair *x)
{
    for (size_t base = 0; base < min_size(m->base_count, mix); base++)
        if (computes_alike(m, mix, base, x))
            return makers_of(m, base)[x->index];
    return mix > 0 && computes_alike(m, mix, mix - 1, x) ? makers_of(m, mix - 1)[x->index] : mix;
}

/* Whether the reference's nodes would only make their untouched result again. */
static bool has_untouched_leaves(const mixer *m, const scene *on)
{
    const region *theirs = pair_shadow(on->pair);
    for (size_t i = 0; i < theirs->leaves.count; i++) {
        const tensor *untouched = &m->stage.tapes[REFERENCE].held[theirs->leaves.items[i]];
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

static nnprobe_status run_theirs(mixer *m, const scene *on, const mix_step *step, tensor *out,
                                 nnprobe_error *err)
{
    const pair *x = on->pair;
    const tensor *made;
    shape own;
    if (pair_is_input(x) || has_untouched_leaves(m, on))
        TRY(tape_get(&m->stage.tapes[REFERENCE], pair_tensor(x, REFERENCE), &made, err));
    else
        TRY(rig_run(&m->rig, on, REFERENCE, NULL, &made, err));
    TRY(stage_own_shape(&m->stage, x, &made->shape, &own, err));
    tensor_form form = pair_form(m->stage.pairing, x, &own);
    /* A mended overflow must not come back at the next tensor. */
    if ((step->grid || step->is_unrounded || overflows_half(made, &form)) &&
        !pair_is_discrete(m->stage.pairing, x))
        form = (tensor_form){DTYPE_FLOAT32, NULL, own, step->grid};
    return pair_to_candidate(m->stage.pairing, x, made, &form, out, err);
}

/* Loads the scene from what the mix has made, stored as the candidate would. */
static nnprobe_status load_rounded(mixer *m, size_t mix, const pair *x, bool with_reference,
                                   scene *out, nnprobe_error *err)
{
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < pair_source_count(x) && status == NNPROBE_OK; i++) {
        const pair *source = x->sources[i];
        const tensor *made = source ? &made_by(m, mix)[source->index] : NULL;
        if (made && made->dtype == DTYPE_FLOAT32) {
            tensor_form form = pair_form(m->stage.pairing, source, &made->shape);
            status = tensor_take_form(made, NULL, &form, &m->rounded[source->index], err);
        } else if (made) {
            m->rounded[source->index] = tensor_share(made);
        }
    }
    if (status == NNPROBE_OK)
        status = scene_load(&m->stage, x, m->rounded, with_reference, out, err);
    for (size_t i = 0; i < pair_source_count(x); i++)
        if (x->sources[i])
            tensor_release(&m->rounded[x->sources[i]->index]);
    return status;
}

/* Leaves *out empty where the mix cannot go on, as when a changed size no longer fits. */
static nnprobe_status compute(mixer *m, size_t mix, const pair *x, tensor *out, nnprobe_error *err)
{
    const pairing *p = m->stage.pairing;
    const mix_step *step = &mixer_steps(m, mix)[x->index];
    bool is_theirs = step->runs_theirs || step->grid || step->is_unrounded;
    for (size_t i = 0; i < pair_source_count(x); i++) {
        const tensor *read = x->sources[i] ? &made_by(m, mix)[x->sources[i]->index] : NULL;
        if (read && !read->data)
            return NNPROBE_OK;
        is_theirs |=
            read && !step->rounds_sources &&
            read->dtype !=
                flow_facts(p->flows[CANDIDATE], pair_tensor(x->sources[i], CANDIDATE))->dtype;
    }
    scene on = {x};
    const tensor *made = NULL;
    nnprobe_status status = NNPROBE_OK;
    if (!pair_is_input(x))
        status = step->rounds_sources
                     ? load_rounded(m, mix, x, is_theirs, &on, err)
                     : scene_load(&m->stage, x, made_by(m, mix), is_theirs, &on, err);
    if (status == NNPROBE_OK && is_theirs)
        status = run_theirs(m, &on, step, out, err);
    else if (status == NNPROBE_OK)
        status = pair_is_input(x) ? stage_stored(&m->stage, x, out, err)
                                  : rig_run(&m->rig, &on, CANDIDATE, step->edits, &made, err);
    if (status == NNPROBE_OK && made)
        *out = tensor_share(made);
    rig_clear(&m->rig);
    scene_free(&on);
    return error_is_no_memory(status, err) ? status : NNPROBE_OK;
}

static void add_differences(const tensor *expected, const tensor *actual, bool is_discrete,
                            error_sums *total)
{
    size_t count = tensor_count(expected);
    bool fits = actual->data && tensor_count(actual) == count;
    error_sums sums = {0};
    error_sums_add(&sums, expected->data, fits ? actual->data : expected->data, count);
    if (is_discrete) {
        sums = (error_sums){count, 0, (double)count};
        for (size_t i = 0; fits && i < count; i++)
            sums.error += ((const float *)expected->data)[i] != ((const float *)actual->data)[i];
    }
    /* A NaN, or a result of another size, is as bad as losing the whole sample. */
    if (!fits || sums.mismatches > 0)
        sums = (error_sums){count + 1, 0, sums.signal, 0, fmax(sums.signal, 1)};
    error_sums_merge(total, &sums);
}

/* A result of another size is as far off as one with NaN. */
static void add_divergence(const tensor *expected, const tensor *actual, divergence *total)
{
    size_t count = tensor_count(expected),
           width = (size_t)expected->shape.dims[expected->shape.rank - 1];
    if (!actual->data || tensor_count(actual) != count)
        divergence_merge(total, &(divergence){1, INFINITY});
    else
        for (size_t first = 0; first < count; first += width)
            divergence_add_row(total, tensor_at(expected, first), tensor_at(actual, first), width,
                               NO_TARGET);
}

static nnprobe_status add_at_lookout(mixer *m, size_t mix, const pair *x, nnprobe_error *err)
{
    const pairing *p = m->stage.pairing;
    const tensor *made = &made_by(m, mix)[x->index], *truth;
    tensor real[SIDES] = {0};
    shape own;
    TRY(tape_get(&m->stage.tapes[REFERENCE], pair_tensor(x, REFERENCE), &truth, err));
    TRY(stage_own_shape(&m->stage, x, &truth->shape, &own, err));
    tensor_form form = real_form(&own);
    nnprobe_status status = pair_to_candidate(p, x, truth, &form, &real[REFERENCE], err);
    if (status == NNPROBE_OK && made->data)
        status = tensor_to_real(
            made, dtype_is_float(made->dtype) ? NULL : pair_quantization(p, x, CANDIDATE),
            &real[CANDIDATE], err);
    for (int which = 0; which < SIDES && status == NNPROBE_OK; which++)
        status = padding_remove(&m->stage.sample->padding,
                                padded_width(p->flows[CANDIDATE], pair_tensor(x, CANDIDATE)),
                                &real[which], err);
    if (status == NNPROBE_OK)
        add_differences(&real[REFERENCE], &real[CANDIDATE], pair_is_discrete(p, x),
                        &m->sums[mix * m->lookouts.count + m->lookout_of[x->index]]);
    if (status == NNPROBE_OK && m->divergences &&
        m->lookouts.items[m->lookout_of[x->index]].ranks_by_kl)
        add_divergence(&real[REFERENCE], &real[CANDIDATE], &m->divergences[mix]);
    tensors_release(real, SIDES);
    return status;
}

/* Lets go of the mix's tensors that no pair after `x` reads. With `keeps_shared`, those stay that
 * a later mix will take. */
static void release_after(mixer *m, size_t mix, const pair *x, bool keeps_shared)
{
    for (size_t k = 0; k <= pair_source_count(x); k++) {
        const pair *read = k < pair_source_count(x) ? x->sources[k] : x;
        if (!read || m->schedule.last_reader[read->index] != x->index)
            continue;
        bool is_shared = mix + 1 < m->mix_count &&
                         (mix < m->base_count ||
                          makers_of(m, mix + 1)[read->index] == makers_of(m, mix)[read->index]);
        if (!keeps_shared || !is_shared)
            tensor_release(&made_by(m, mix)[read->index]);
    }
}

static nnprobe_status advance(mixer *m, size_t mix, const pair *x, nnprobe_error *err)
{
    tensor *out = &made_by(m, mix)[x->index];
    size_t maker = makers_of(m, mix)[x->index];
    if (maker == mix)
        TRY(compute(m, mix, x, out, err));
    else
        *out = tensor_share(&made_by(m, maker < m->base_count ? maker : mix - 1)[x->index]);
    if (m->lookout_of[x->index] != SIZE_MAX)
        TRY(add_at_lookout(m, mix, x, err));
    release_after(m, mix, x, true);
    return NNPROBE_OK;
}

/* A layer and the pairs up to the next. One mix after another goes through all of them, so that
 * both its tensors and the weights stay in the caches. */
typedef struct stint {
    pair *const *pairs;
    size_t count;
} stint;

static stint stint_from(const pairing *p, size_t first)
{
    enum { LONGEST = 16 };
    size_t end = first + 1;
    while (end < min_size(first + LONGEST, p->pairs.count) &&
           pair_own(p->pairs.items[end])->layer_count == 0)
        end++;
    return (stint){p->pairs.items + first, end - first};
}

static void release_stint(mixer *m, size_t mix, stint s)
{
    for (size_t i = 0; i < s.count; i++)
        release_after(m, mix, s.pairs[i], false);
}

static nnprobe_status run_stint(mixer *m, stint s, nnprobe_error *err)
{
    /* The reference's run keeps pace, so that it holds no more than is needed. */
    for (size_t i = 0; i < s.count; i++)
        TRY(tape_get(&m->stage.tapes[REFERENCE], pair_tensor(s.pairs[i], REFERENCE),
                     &(const tensor *){NULL}, err));
    for (size_t mix = 0; mix < m->mix_count; mix++) {
        for (size_t i = 0; i < s.count; i++)
            TRY(advance(m, mix, s.pairs[i], err));
        if (mix > m->base_count)
            release_stint(m, mix - 1, s);
    }
    for (size_t base = 0; base < m->base_count; base++)
        release_stint(m, base, s);
    for (size_t i = 0; i < s.count; i++)
        schedule_drop_after(&m->schedule, s.pairs[i], &m->stage);
    return NNPROBE_OK;
}

nnprobe_status mixer_add(mixer *m, const sample *s, nnprobe_error *err)
{
    const pairing *p = m->stage.pairing;
    for (size_t mix = 0; mix < m->mix_count && m->sample_count == 0; mix++)
        for (size_t i = 0; i < p->pairs.count; i++)
            makers_of(m, mix)[i] = find_maker(m, mix, p->pairs.items[i]);
    stage_start(&m->stage, s);
    m->sample_count++;
    for (size_t first = 0; first < p->pairs.count;) {
        stint next = stint_from(p, first);
        TRY(run_stint(m, next, err));
        first += next.count;
    }
    return NNPROBE_OK;
}

regain mixer_regain(const mixer *m, size_t from, size_t to, bool counts_choices)
{
    regain most = {NAN, NAN, NAN};
    for (size_t i = 0; i < m->lookouts.count; i++) {
        const lookout *w = &m->lookouts.items[i];
        const error_sums *before = &m->sums[from * m->lookouts.count + i],
                         *after = &m->sums[to * m->lookouts.count + i];
        if (w->is_selected && !counts_choices)
            continue;
        /* Rounding flips a choice or two, where there is any rounding. */
        bool is_noisy = m->stage.pairing->flows[CANDIDATE]->is_reduced && w->is_selected;
        double chance =
            is_noisy ? RESEMBLANCE * before->signal : square(IMMATERIAL) * before->signal;
        double db = before->error == after->error
                        ? 0
                        : decibels(before->error + chance, after->error + chance);
        if (!(db <= most.db))
            most = (regain){db, sqnr_db(before), sqnr_db(after), m->sample_count};
    }
    return most;
}

double mixer_sqnr_db(const mixer *m, size_t mix)
{
    double worst = INFINITY;
    for (size_t i = 0; i < m->lookouts.count; i++)
        if (!m->lookouts.items[i].is_selected)
            worst = fmin(worst, sqnr_db(&m->sums[mix * m->lookouts.count + i]));
    return worst;
}
