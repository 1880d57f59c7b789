#include "analysis/sensitivity/mix_series.h"

#include "base/numbers.h"

/* One pass over the samples, with the bases and some of the other mixes. */
typedef struct mix_round {
    const study *study;
    const mix_series *series;
    size_t first, count; /* Of those others. */
    mixer mixer;
} mix_round;

static size_t mix_at(const mix_round *r, size_t place)
{
    size_t bases = r->series->base_count;
    return place < bases ? place : r->first + place - bases;
}

static nnprobe_status prepare(mix_round *r, nnprobe_error *err)
{
    const study *s = r->study;
    mixer *m = &r->mixer;
    TRY(mixer_create(&s->pairing, &s->binding, r->series->base_count + r->count, s->pool, m, err));
    m->base_count = r->series->base_count;
    if (m->lookouts.count == 0)
        return error_unsupported(err, "no output of %s is paired with one of %s",
                                 s->sides[CANDIDATE].model->path, s->sides[REFERENCE].model->path);
    TRY_ALLOC(!r->series->kl || (m->divergences = ARENA_NEW(&m->arena, divergence, m->mix_count)),
              err);
    for (size_t place = 0; place < m->mix_count; place++)
        TRY(r->series->plan(r->series->context, mix_at(r, place), mixer_steps(m, place), err));
    return NNPROBE_OK;
}

static nnprobe_status measure(mix_round *r, double *sqnr_db, nnprobe_error *err)
{
    const study *s = r->study;
    const sample_list *few = r->series->samples;
    mixer *m = &r->mixer;
    TRY(prepare(r, err));
    if (!few)
        TRY(study_run_mixes(s, m, true, err));
    for (size_t i = 0; few && i < few->count; i++) {
        if (samples_share_path(s->course.probe, &few->items[i]))
            TRY(mixer_add(m, &few->items[i], err));
        TRY(progress_report(s->bar, i + 1, few->count, err));
    }
    for (size_t place = 0; place < m->mix_count; place++) {
        sqnr_db[mix_at(r, place)] = mixer_sqnr_db(m, place);
        if (r->series->kl)
            r->series->kl[mix_at(r, place)] = divergence_mean(&m->divergences[place]);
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
    size_t others = series->count - series->base_count;
    size_t rounds = parts_of(others, mixes_affordable(&s->pairing));
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < rounds && status == NNPROBE_OK; i++) {
        size_t done = others * i / rounds;
        mix_round r = {s, series, series->base_count + done, others * (i + 1) / rounds - done};
        status = measure(&r, sqnr_db, err);
        mixer_free(&r.mixer);
    }
    return status;
}
