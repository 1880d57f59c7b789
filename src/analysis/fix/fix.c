#include "analysis/fix/fix.h"

#include "analysis/fix/improve/improve.h"
#include "analysis/fix/remedy/remedy.h"
#include "analysis/survey.h"
#include "base/numbers.h"
#include "formats/write.h"

enum { MOST_ROUNDS = 8 };

/* A revision to fall back on, and the changes that made it. */
typedef struct milestone {
    attempt attempt;
    size_t change_count;
} milestone;

typedef struct fixer {
    const fix_request *request;
    fix_result *result;
    repair repair;
    progress bar;
    size_t stages, rounds;
    /* Of the last round. */
    bool has_mended, is_concluded;
    bool is_recalibrated, has_retreated;
} fixer;

/* The number of stages is not known, so each takes a share of what is left of the bar. */
static bool update_bar(void *context, size_t done, size_t total)
{
    enum { STEPS = 1000 };
    const double kept_share = 0.6;
    const fixer *f = context;
    const progress *whole = f->request->bar;
    double passed = (double)f->stages + (total ? (double)done / (double)total : 0);
    return !whole || !whole->update ||
           whole->update(whole->context, (size_t)(STEPS * (1 - pow(kept_share, passed))), STEPS);
}

static bool is_worse(const grade *a, const grade *than)
{
    /* One output may lose by chance what another gains many times over. */
    const double chance_db = 0.5;
    return a->merit_db < than->merit_db || a->sqnr_db < than->sqnr_db - chance_db;
}

static bool is_further_from_goal(const fix_goal *goal, const grade *a, const grade *than)
{
    return (!isnan(goal->accuracy_drop) && a->accuracy < than->accuracy) ||
           (!isnan(goal->metric) && a->metric < than->metric) || is_worse(a, than);
}

static nnprobe_status retreat(fixer *f, milestone *to, const char *what, nnprobe_error *err)
{
    repair *r = &f->repair;
    attempt_free(&r->best);
    r->best = to->attempt;
    to->attempt = (attempt){0};
    r->changes.count = to->change_count;
    f->has_retreated = true;
    return repair_note(r, err,
                       "The edits that %s did not hold on the samples that were held back, so they "
                       "were taken back. More samples may help.",
                       what);
}

/* The held-back samples have the last word: what is worse there is taken back. */
static nnprobe_status conclude(fixer *f, milestone *mended, nnprobe_error *err)
{
    enum { ORIGINAL, BEST, MENDED };
    repair *r = &f->repair;
    const model *models[] = {r->candidate, NULL, NULL};
    grade grades[3];
    size_t count = 1;
    if (r->best.revision && r->changes.count > 0)
        TRY(revision_model(r->best.revision, &models[count++], err));
    if (count > BEST && mended->attempt.revision && mended->change_count < r->changes.count)
        TRY(revision_model(mended->attempt.revision, &models[count++], err));
    TRY(judge_grade_held(r->judge, models, count, false, grades, err));
    size_t chosen = count > BEST ? BEST : ORIGINAL;
    if (count > MENDED && is_further_from_goal(r->goal, &grades[BEST], &grades[MENDED])) {
        TRY(retreat(f, mended, "aimed at the target", err));
        chosen = MENDED;
    }
    bool has_harmed = is_worse(&grades[chosen], &grades[ORIGINAL]);
    /* On a few samples, a fault can happen to cancel other errors. */
    if (has_harmed) {
        grade on_all[2];
        TRY(revision_model(r->best.revision, &models[BEST], err));
        TRY(judge_grade_held(r->judge, models, COUNT_OF(on_all), true, on_all, err));
        has_harmed = is_worse(&on_all[BEST], &on_all[ORIGINAL]);
    }
    if (has_harmed) {
        milestone start = {{.footprint = r->original}};
        TRY(revision_of_model(r->candidate, &start.attempt.revision, err));
        TRY(retreat(f, &start, "mended the faults", err));
        chosen = ORIGINAL;
    }
    f->result->before.grade = grades[ORIGINAL];
    f->result->after.grade = grades[chosen];
    f->is_concluded = true;
    return NNPROBE_OK;
}

/* A second file that is in the way must not throw the whole search away. */
static nnprobe_status guard_weights(const fixer *f, nnprobe_error *err)
{
    if (!f->request->path)
        return NNPROBE_OK;
    model_draft draft = {f->request->path};
    nnprobe_status status = revision_write(f->repair.best.revision, &draft, err);
    if (status == NNPROBE_OK && draft.weights_path)
        status = guard_unnamed_file(f->request->guard, draft.weights_path, err);
    model_draft_free(&draft);
    return status;
}

static nnprobe_status begin(fixer *f, nnprobe_error *err)
{
    repair *r = &f->repair;
    fix_result *out = f->result;
    TRY(repair_begin(r, err));
    TRY(guard_weights(f, err));
    out->before = (standing){r->comparison->verdict, .footprint = r->original};
    out->whole_sqnr_db = lowest_output_sqnr(r->comparison);
    out->sample_count = r->study->sample_count;
    out->fit_count = judge_fit_samples(r->judge)->count;
    out->held_count = held_sample_count(out->sample_count);
    out->samples_are_random = r->study->samples_are_random;
    out->has_unjudged_ranges = out->samples_are_random && has_ranges(r);
    return NNPROBE_OK;
}

static nnprobe_status work(fixer *f, milestone *mended, nnprobe_error *err)
{
    repair *r = &f->repair;
    if (f->rounds++ == 0)
        TRY(begin(f, err));
    size_t before = r->changes.count;
    if (f->rounds < MOST_ROUNDS)
        TRY(remedy_faults(r, err));
    f->has_mended = r->best.revision && r->changes.count > before;
    /* Calibration and the search for the target each need a study of the model as it is. */
    if (!f->is_recalibrated && r->best.revision && !r->study->samples_are_random && has_ranges(r)) {
        if (f->has_mended)
            return NNPROBE_OK;
        f->is_recalibrated = true;
        TRY(recalibrate(r, err));
        f->has_mended = r->changes.count > before;
    }
    if (goal_has_target(r->goal) && f->has_mended)
        return NNPROBE_OK;
    if (goal_has_target(r->goal)) {
        *mended = (milestone){r->best, r->changes.count};
        mended->attempt.revision = NULL;
        if (r->best.revision)
            TRY(revision_copy(r->best.revision, &mended->attempt.revision, err));
        TRY(improve_to_goal(r, err));
    }
    return conclude(f, mended, err);
}

static nnprobe_status work_in_study(void *context, study *s, nnprobe_error *err)
{
    fixer *f = context;
    repair *r = &f->repair;
    milestone mended = {0};
    r->study = s;
    TRY(judge_create(s, r->comparison, r->goal, &r->judge, err));
    nnprobe_status status = work(f, &mended, err);
    attempt_free(&mended.attempt);
    judge_free(r->judge);
    r->judge = NULL;
    r->study = NULL;
    return status;
}

/* Drops the last comparison, and the model that it was of. */
static void forget_last(fix_result *result)
{
    comparison_free(&result->last.comparison);
    result->last = (assessment){0};
    revision_free(result->revision);
    result->revision = NULL;
}

/* The best revision goes on changing, so a comparison gets a copy. */
static nnprobe_status freeze(fixer *f, const model **out, nnprobe_error *err)
{
    forget_last(f->result);
    *out = f->request->candidate;
    if (f->repair.changes.count == 0 || !f->repair.best.revision)
        return NNPROBE_OK;
    TRY(revision_copy(f->repair.best.revision, &f->result->revision, err));
    return revision_model(f->result->revision, out, err);
}

static nnprobe_status run_round(fixer *f, nnprobe_error *err)
{
    const fix_request *request = f->request;
    comparison *c = &f->result->last.comparison;
    const model *m;
    TRY(freeze(f, &m, err));
    f->repair.comparison = c;
    f->is_concluded = false;
    TRY(compare_models(request->reference, m, &request->settings, request->pool, &f->bar,
                       &(compare_sequel){work_in_study, f}, c, err));
    f->stages++;
    return NNPROBE_OK;
}

static nnprobe_status save(fixer *f, revision **tidied, model_draft *draft, nnprobe_error *err)
{
    const model *given = f->request->candidate;
    if (f->repair.changes.count == 0 && given->files.count == 1) {
        rope_borrow(&draft->file, given->contents);
        return model_draft_save(draft, err);
    }
    TRY(revision_tidied(f->repair.best.revision, tidied, err));
    TRY(revision_write(*tidied, draft, err));
    if (draft->weights_path) {
        TRY(guard_unnamed_file(f->request->guard, draft->weights_path, err));
        TRY_ALLOC(f->result->weights_path =
                      arena_format(&f->result->arena, "%s", draft->weights_path),
                  err);
    }
    for (size_t i = 0; i < draft->notes.count; i++)
        TRY(repair_note(&f->repair, err, "%s", draft->notes.items[i]));
    return model_draft_save(draft, err);
}

static nnprobe_status assess(fixer *f, const model *m, nnprobe_error *err)
{
    const fix_request *request = f->request;
    assessment_request asked = {request->settings, .tolerance = {-1, -1}, .target_sqnr_db = -1,
                                .decode = {UNASKED_DECODE_STEPS}, .pool = request->pool};
    TRY(assess_candidate(request->reference, m, &asked, &f->bar, &f->result->last, err));
    f->stages++;
    return NNPROBE_OK;
}

static bool are_scaled_alike(const survey *a, const id_list *ours, const survey *b,
                             const id_list *theirs)
{
    for (size_t i = 0; i < min_size(ours->count, theirs->count); i++)
        if (!quantization_equal(survey_value(a, ours->items[i]).quantization,
                                survey_value(b, theirs->items[i]).quantization))
            return false;
    return true;
}

static nnprobe_status note_new_scales(fixer *f, nnprobe_error *err)
{
    const model *given = f->request->candidate, *written = f->result->written;
    survey before = {0}, after = {0};
    nnprobe_status status = survey_open(given, NULL, &(string_list){0}, &before, err);
    if (status == NNPROBE_OK)
        status = survey_open(written, NULL, &(string_list){0}, &after, err);
    if (status == NNPROBE_OK &&
        !(are_scaled_alike(&before, &given->main->inputs, &after, &written->main->inputs) &&
          are_scaled_alike(&before, &given->main->outputs, &after, &written->main->outputs)))
        status = repair_note(&f->repair, err,
                             "An integer input or output has a new scale and zero point. A program "
                             "that does not read them from the file needs the new ones.");
    survey_close(&before);
    survey_close(&after);
    return status;
}

/* The verdict is on what the user gets: the file, read again. */
static nnprobe_status deliver(fixer *f, nnprobe_error *err)
{
    const fix_request *request = f->request;
    fix_result *out = f->result;
    const model *m;
    if (!f->repair.best.revision)
        return NNPROBE_OK;
    if (!request->path) {
        TRY(freeze(f, &m, err));
        return assess(f, m, err);
    }
    forget_last(out);
    model_draft draft = {request->path};
    revision *tidied = NULL;
    nnprobe_status status = save(f, &tidied, &draft, err);
    model_draft_free(&draft);
    revision_free(tidied);
    TRY(status);
    request->close(out->written);
    out->written = NULL;
    TRY(request->open(request->open_context, request->path, &out->written, err));
    return assess(f, out->written, err);
}

/* The rounds take no decoding steps, so they neither see nor mend a fault of the cached path. */
static bool has_node_fault(const comparison *c)
{
    return c->faults.count > 0 && !is_of_cached_path(&c->faults.items[0]);
}

static nnprobe_status run_rounds(fixer *f, nnprobe_error *err)
{
    const comparison *last = &f->result->last.comparison;
    do {
        TRY(run_round(f, err));
        if (f->is_concluded)
            TRY(deliver(f, err));
    } while (!f->is_concluded || (f->has_mended && !f->has_retreated && has_node_fault(last)));
    fix_result *out = f->result;
    if (out->written && f->repair.changes.count > 0)
        TRY(note_new_scales(f, err));
    out->has_after = f->repair.best.revision != NULL;
    out->after.verdict = last->verdict;
    if (last->faults.count > 0 && !has_node_fault(last))
        out->before.verdict = VERDICT_FAULT;
    out->after.footprint = f->repair.best.footprint;
    out->changes = f->repair.changes;
    out->notes = f->repair.notes;
    return NNPROBE_OK;
}

nnprobe_status fix_model(const fix_request *request, fix_result *out, nnprobe_error *err)
{
    *out = (fix_result){0};
    fixer f = {request,
               out,
               {&out->arena, request->candidate,
                request->path ? request->path : request->candidate->path, &request->goal}};
    f.bar = (progress){update_bar, &f};
    nnprobe_status status = run_rounds(&f, err);
    attempt_free(&f.repair.best);
    return status;
}

void fix_result_free(fix_result *result)
{
    forget_last(result);
    arena_free(&result->arena);
}
