#include "analysis/compare/measure/mixer.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/compare/outputs/gauge.h"
#include "analysis/compare/policy.h"
#include "base/numbers.h"

/* What one mix has at one pair. */
typedef struct mix_result {
    size_t maker;   /* The first mix that computes the pair in the same way. Only that one does. */
    bool is_shared; /* This is the maker of a later mix. */
    tensor made;
} mix_result;

/* It is set up when it is first needed. */
typedef struct mix_desk {
    rig rig;
    tensor *given; /* By pair. */
    nnprobe_status status;
    nnprobe_error err;
} mix_desk;

nnprobe_status mixer_create(const pairing *p, const binding *b, size_t mix_count, thread_pool *pool,
                            mixer *out, nnprobe_error *err)
{
    *out = (mixer){.pool = pool,
                   .tape_lock = PTHREAD_MUTEX_INITIALIZER,
                   .mix_count = mix_count,
                   .base_count = 1};
    arena *a = &out->arena;
    TRY(schedule_create(p, false, a, &out->schedule, err));
    TRY(lookouts_find(p, b, a, &out->lookouts, err));
    out->lookout_of = ARENA_NEW(a, size_t, p->pairs.count);
    out->steps = ARENA_NEW(a, mix_step, mix_count * p->pairs.count);
    out->results = ARENA_NEW(a, mix_result, mix_count * p->pairs.count);
    out->sums = ARENA_NEW(a, error_sums, mix_count * out->lookouts.count);
    out->desks = ARENA_NEW(a, mix_desk, thread_pool_size(pool) + 1);
    out->waiting = ARENA_NEW(a, size_t, mix_count);
    TRY_ALLOC(out->lookout_of && out->steps && out->results && out->sums && out->desks &&
                  out->waiting,
              err);
    memset(out->lookout_of, 0xFF, p->pairs.count * sizeof *out->lookout_of);
    for (size_t i = 0; i < out->lookouts.count; i++)
        out->lookout_of[out->lookouts.items[i].pair->index] = i;
    TRY(stage_create(p, out->schedule.wanted, pool, &out->stage, err));
    for (int which = 0; which < SIDES; which++)
        out->stage.tapes[which].lock = &out->tape_lock;
    return NNPROBE_OK;
}

void mixer_free(mixer *m)
{
    for (size_t i = 0; m->results && i < m->mix_count * m->schedule.pairing->pairs.count; i++)
        tensor_release(&m->results[i].made);
    for (size_t i = 0; m->desks && i <= thread_pool_size(m->pool); i++) {
        rig_free(&m->desks[i].rig);
        free(m->desks[i].given);
    }
    stage_free(&m->stage);
    arena_free(&m->arena);
}

static mix_result *result_of(const mixer *m, size_t mix, const pair *x)
{
    return &m->results[mix * m->schedule.pairing->pairs.count + x->index];
}

static const tensor *made_by(const mixer *m, size_t mix, const pair *x)
{
    return &result_of(m, result_of(m, mix, x)->maker, x)->made;
}

static bool computes_alike(const mixer *m, size_t mix, size_t other, const pair *x)
{
    for (size_t i = 0; i < pair_source_count(x); i++)
        if (x->sources[i] &&
            result_of(m, mix, x->sources[i])->maker != result_of(m, other, x->sources[i])->maker)
            return false;
    return mix_steps_equal(&mixer_steps(m, mix)[x->index], &mixer_steps(m, other)[x->index]);
}

/* A mix shares tensors with the bases, and with the mix before it. */
static size_t find_maker(const mixer *m, size_t mix, const pair *x)
{
    for (size_t base = 0; base < min_size(m->base_count, mix); base++)
        if (computes_alike(m, mix, base, x))
            return result_of(m, base, x)->maker;
    return mix > 0 && computes_alike(m, mix, mix - 1, x) ? result_of(m, mix - 1, x)->maker : mix;
}

static void find_makers(mixer *m)
{
    const pairing *p = m->stage.pairing;
    for (size_t mix = 0; mix < m->mix_count; mix++) {
        for (size_t i = 0; i < p->pairs.count; i++) {
            const pair *x = p->pairs.items[i];
            size_t maker = result_of(m, mix, x)->maker = find_maker(m, mix, x);
            result_of(m, maker, x)->is_shared |= maker != mix;
        }
    }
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
    const tensor *made = made_by(m, mix, x), *truth;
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

/* Lets go of the mix's tensors that no pair after `x` reads: the shared ones, or the others. */
static void release_after(mixer *m, size_t mix, const pair *x, bool shared)
{
    for (size_t k = 0; k <= pair_source_count(x); k++) {
        const pair *read = k < pair_source_count(x) ? x->sources[k] : x;
        if (read && m->schedule.last_reader[read->index] == x->index &&
            result_of(m, mix, read)->is_shared == shared)
            tensor_release(&result_of(m, mix, read)->made);
    }
}

static nnprobe_status advance(mixer *m, size_t mix, const pair *x, mix_desk *desk,
                              nnprobe_error *err)
{
    mix_result *own = result_of(m, mix, x);
    if (own->maker == mix) {
        for (size_t i = 0; i < pair_source_count(x); i++)
            if (x->sources[i])
                desk->given[x->sources[i]->index] = *made_by(m, mix, x->sources[i]);
        TRY(mix_step_run(&mixer_steps(m, mix)[x->index], x, desk->given, &m->stage, &desk->rig,
                         &own->made, err));
    }
    if (m->lookout_of[x->index] != SIZE_MAX)
        TRY(add_at_lookout(m, mix, x, err));
    release_after(m, mix, x, false);
    return NNPROBE_OK;
}

/* A layer and the pairs up to the next. Each mix goes through all of them at one go, so that both
 * its tensors and the weights stay in the caches. */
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

/* The caller's own desk shares each operator among the threads. */
static nnprobe_status run_mix(mixer *m, size_t mix, stint s, size_t desk_number, nnprobe_error *err)
{
    const pairing *p = m->stage.pairing;
    mix_desk *desk = &m->desks[desk_number];
    if (!desk->given) {
        TRY_ALLOC(desk->given = calloc(p->pairs.count, sizeof *desk->given), err);
        TRY(rig_create(p, desk_number == thread_pool_size(m->pool) ? m->pool : NULL, &desk->rig,
                       err));
    }
    for (size_t i = 0; i < s.count; i++)
        TRY(advance(m, mix, s.pairs[i], desk, err));
    return NNPROBE_OK;
}

typedef struct stint_job {
    mixer *mixer;
    stint stint;
} stint_job;

static void run_waiting_mix(void *context, size_t index, size_t worker)
{
    const stint_job *job = context;
    mix_desk *desk = &job->mixer->desks[worker];
    if (desk->status == NNPROBE_OK)
        desk->status =
            run_mix(job->mixer, job->mixer->waiting[index], job->stint, worker, &desk->err);
}

/* With too few mixes for the threads, those share each operator instead. */
static nnprobe_status run_waiting(mixer *m, size_t count, stint s, nnprobe_error *err)
{
    size_t threads = thread_pool_size(m->pool);
    if (count < max_size(threads / 2, 2)) {
        for (size_t i = 0; i < count; i++)
            TRY(run_mix(m, m->waiting[i], s, threads, err));
        return NNPROBE_OK;
    }
    thread_pool_run(m->pool, count, run_waiting_mix, &(stint_job){m, s});
    for (size_t i = 0; i < threads; i++) {
        if (m->desks[i].status != NNPROBE_OK) {
            *err = m->desks[i].err;
            return m->desks[i].status;
        }
    }
    return NNPROBE_OK;
}

/* Mixes that make something for later ones run first, and in order. */
static nnprobe_status run_stint(mixer *m, stint s, nnprobe_error *err)
{
    /* The reference's run keeps pace, so that it holds no more than is needed. */
    for (size_t i = 0; i < s.count; i++)
        TRY(tape_get(&m->stage.tapes[REFERENCE], pair_tensor(s.pairs[i], REFERENCE),
                     &(const tensor *){NULL}, err));
    size_t count = 0;
    for (size_t mix = 0; mix < m->mix_count; mix++) {
        bool leads = false, has_work = false;
        for (size_t i = 0; i < s.count; i++) {
            const mix_result *own = result_of(m, mix, s.pairs[i]);
            leads |= own->is_shared;
            has_work |= own->maker == mix || m->lookout_of[s.pairs[i]->index] != SIZE_MAX;
        }
        if (leads)
            TRY(run_mix(m, mix, s, thread_pool_size(m->pool), err));
        else if (has_work)
            m->waiting[count++] = mix;
    }
    TRY(run_waiting(m, count, s, err));
    for (size_t i = 0; i < s.count; i++) {
        for (size_t mix = 0; mix < m->mix_count; mix++)
            release_after(m, mix, s.pairs[i], true);
        schedule_drop_after(&m->schedule, s.pairs[i], &m->stage);
    }
    return NNPROBE_OK;
}

nnprobe_status mixer_add(mixer *m, const sample *s, nnprobe_error *err)
{
    const pairing *p = m->stage.pairing;
    if (m->sample_count == 0)
        find_makers(m);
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
