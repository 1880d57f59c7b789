#include "analysis/sensitivity/mix_series.h"

#include "base/numbers.h"

/* One thread's mixer: the bases, and every so many of the others. */
typedef struct share {
    mixer mixer;
    nnprobe_status status;
    nnprobe_error err;
} share;

typedef struct sharing {
    const study *study;
    const mix_series *series;
    size_t total;        /* Of shares. */
    size_t first, count; /* Those that run now. */
    share *shares;
    const sample *sample;
} sharing;

static size_t mix_of(const sharing *s, size_t which, size_t place)
{
    size_t bases = s->series->base_count;
    return place < bases ? place : bases + s->first + which + (place - bases) * s->total;
}

static nnprobe_status share_create(sharing *s, size_t which, nnprobe_error *err)
{
    const study *whole = s->study;
    mixer *m = &s->shares[which].mixer;
    size_t bases = s->series->base_count;
    size_t others = (s->series->count - bases + s->total - 1 - s->first - which) / s->total;
    TRY(mixer_create(&whole->pairing, &whole->binding, bases + others,
                     s->count == 1 ? whole->pool : NULL, m, err));
    m->base_count = bases;
    if (m->lookouts.count == 0)
        return error_unsupported(err, "no output of %s is paired with one of %s",
                                 whole->sides[CANDIDATE].model->path,
                                 whole->sides[REFERENCE].model->path);
    TRY_ALLOC(!s->series->kl || (m->divergences = ARENA_NEW(&m->arena, divergence, m->mix_count)),
              err);
    for (size_t place = 0; place < m->mix_count; place++)
        TRY(s->series->plan(s->series->context, mix_of(s, which, place), mixer_steps(m, place),
                            err));
    return NNPROBE_OK;
}

static void run_share(void *context, size_t index, size_t worker)
{
    (void)worker;
    const sharing *s = context;
    share *own = &s->shares[index];
    own->status = mixer_add(&own->mixer, s->sample, &own->err);
}

static nnprobe_status add_sample(void *context, const sample *next, nnprobe_error *err)
{
    sharing *s = context;
    if (!samples_share_path(s->study->course.probe, next))
        return NNPROBE_OK;
    s->sample = next;
    thread_pool_run(s->count > 1 ? s->study->pool : NULL, s->count, run_share, s);
    for (size_t i = 0; i < s->count; i++) {
        if (s->shares[i].status != NNPROBE_OK) {
            *err = s->shares[i].err;
            return s->shares[i].status;
        }
    }
    return NNPROBE_OK;
}

static nnprobe_status measure(sharing *s, double *sqnr_db, nnprobe_error *err)
{
    const study *whole = s->study;
    for (size_t i = 0; i < s->count; i++)
        TRY(share_create(s, i, err));
    const sample_list *few = s->series->samples;
    if (!few)
        TRY(study_visit_samples(whole, false, add_sample, s, err));
    for (size_t i = 0; few && i < few->count; i++) {
        TRY(add_sample(s, &few->items[i], err));
        TRY(progress_report(whole->bar, i + 1, few->count, err));
    }
    for (size_t i = 0; i < s->count; i++) {
        const mixer *m = &s->shares[i].mixer;
        for (size_t place = 0; place < m->mix_count; place++) {
            sqnr_db[mix_of(s, i, place)] = mixer_sqnr_db(m, place);
            if (s->series->kl)
                s->series->kl[mix_of(s, i, place)] = divergence_mean(&m->divergences[place]);
        }
    }
    return NNPROBE_OK;
}

/* A mix holds a few tensors while it waits for the others. Outputs are let go at once. */
static size_t mixes_affordable(const pairing *p)
{
    enum { TENSORS_HELD = 3, LEAST = 32 };
    const size_t budget = (size_t)1 << 30;
    const flow *f = p->flows[CANDIDATE];
    size_t largest = 1;
    for (size_t i = 0; i < p->pairs.count; i++) {
        value_id id = pair_tensor(p->pairs.items[i], CANDIDATE);
        if (!f->values[id].is_output)
            largest = max_size(largest, shape_count(flow_shape(f, id)));
    }
    return max_size(budget / (TENSORS_HELD * sizeof(float)) / largest, LEAST);
}

nnprobe_status mix_series_measure(const study *s, const mix_series *series, double *sqnr_db,
                                  nnprobe_error *err)
{
    /* Each share runs the reference and the bases again, which takes about as long as this many
     * mixes. */
    enum { LEAST_MIXES = 4 };
    size_t rounds = parts_of(series->count, mixes_affordable(&s->pairing));
    sharing job = {s, series};
    job.count =
        max_size(min_size(thread_pool_size(s->pool), series->count / rounds / LEAST_MIXES), 1);
    job.total = rounds * job.count;
    nnprobe_status status = NNPROBE_OK;
    for (; job.first < job.total && status == NNPROBE_OK; job.first += job.count) {
        arena a = {0};
        TRY_ALLOC(job.shares = ARENA_NEW(&a, share, job.count), err);
        status = measure(&job, sqnr_db, err);
        for (size_t i = 0; i < job.count; i++)
            mixer_free(&job.shares[i].mixer);
        arena_free(&a);
    }
    return status;
}
