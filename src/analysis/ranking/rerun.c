#include "analysis/ranking/rerun.h"

#include "analysis/compare/crossing.h"

typedef struct pass {
    arena arena;
    feed feed;
    sample current;
    sample_tapes tapes;
} pass;

static nnprobe_status open_tape(const flow *f, bool keeps_all, thread_pool *pool, arena *a,
                                tape *out, nnprobe_error *err)
{
    bool *wanted = ARENA_NEW(a, bool, f->model->values.count);
    TRY_ALLOC(wanted, err);
    for (size_t i = 0; i < f->model->values.count; i++)
        wanted[i] = keeps_all || f->values[i].is_output;
    return tape_create(f, wanted, pool, out, err);
}

static nnprobe_status run_pass(const rerun *r, pass *p, bool keeps_all, sample_visitor *visit,
                               void *context, nnprobe_error *err)
{
    TRY(feed_reopen(r->first_feed, r->samples, &p->feed, err));
    TRY(feed_new_sample(&p->feed, &p->current, err));
    TRY(open_tape(r->pairing->reference, keeps_all, r->pool, &p->arena, &p->tapes.reference, err));
    TRY(open_tape(r->pairing->candidate, keeps_all, r->pool, &p->arena, &p->tapes.candidate, err));
    size_t count = samples_count(p->feed.source);
    if (count != r->comparison->sample_count)
        return error_argument(err, "the inputs changed while they were read");
    for (size_t i = 0; i < count; i++) {
        TRY(feed_next(&p->feed, &p->current, err));
        tape_start(&p->tapes.reference, p->current.reference);
        tape_start(&p->tapes.candidate, p->current.candidate);
        TRY(visit(context, &p->tapes, i, err));
        TRY(progress_report(r->progress, i + 1, count, err));
    }
    return NNPROBE_OK;
}

nnprobe_status rerun_samples(const rerun *r, bool keeps_all, sample_visitor *visit, void *context,
                             nnprobe_error *err)
{
    pass p = {0};
    nnprobe_status status = run_pass(r, &p, keeps_all, visit, context, err);
    tape_free(&p.tapes.reference);
    tape_free(&p.tapes.candidate);
    feed_release(&p.feed, &p.current);
    feed_close(&p.feed);
    arena_free(&p.arena);
    return status;
}

nnprobe_status rerun_truth(const pairing *p, const pair *x, sample_tapes *tapes, const shape *s,
                           tensor *out, nnprobe_error *err)
{
    const tensor *truth;
    tensor_form form = real_form(s);
    TRY(tape_get(&tapes->reference, x->shadow.target, &truth, err));
    return pair_to_candidate(p, x, truth, &form, out, err);
}
