/* Runs the stages that study.h describes; and once more, where the first pass points to a sample or
 * a batch that it did not see into. */
#include "analysis/compare/inputs/input_order.h"
#include "analysis/compare/inputs/picking.h"
#include "analysis/compare/inputs/token_feed.h"
#include "analysis/compare/measure/stream.h"
#include "analysis/compare/pairing/by_role.h"
#include "analysis/compare/pairing/landmarks.h"
#include "analysis/compare/pairing/partners.h"
#include "analysis/compare/pairing/search.h"
#include "analysis/compare/verdict/batch.h"
#include "analysis/compare/verdict/verdict.h"
#include "analysis/outline/weights.h"
#include "base/numbers.h"
#include "dialects/dialect.h"
#include "inputs/assumptions.h"

typedef struct job {
    arena arena;
    const compare_settings *settings;
    thread_pool *pool;
    const progress *bar;
    side sides[SIDES];
    tensor_map map;
    feed_plan plan;
    string_list notes;
    study study;
    bool always_searches;
} job;

/* Both files' problems in one line, so that nobody fixes one only to meet the other. */
static nnprobe_status open_sides(job *j, const model *reference, const model *candidate,
                                 nnprobe_error *err)
{
    nnprobe_error first, second;
    nnprobe_status theirs = side_open(reference, &j->sides[REFERENCE], &first);
    nnprobe_status ours = side_open(candidate, &j->sides[CANDIDATE], &second);
    if (theirs == NNPROBE_OK)
        return ours == NNPROBE_OK ? ours
                                  : error_set(err, ours, "%s: %s", candidate->path, second.message);
    if (ours == NNPROBE_OK || strcmp(reference->path, candidate->path) == 0)
        return error_set(err, theirs, "%s: %s", reference->path, first.message);
    return error_set(err, theirs, "%s: %s; and %s: %s", reference->path, first.message,
                     candidate->path, second.message);
}

/* Scales can be fitted to the reference's values, so only the candidate may lack them. */
static nnprobe_status require_scales(const side *sides, nnprobe_error *err)
{
    const node *unscaled = first_node_without_scales(&sides[REFERENCE].declared);
    if (!unscaled || first_node_without_scales(&sides[CANDIDATE].declared))
        return NNPROBE_OK;
    return error_unsupported(err,
                             "%s: node %s computes on integers for which the file states no "
                             "scales, so it cannot be the reference of %s; name that file first",
                             sides[REFERENCE].model->path, node_label(unscaled).text,
                             sides[CANDIDATE].model->path);
}

static nnprobe_status plan_feed(job *j, nnprobe_error *err)
{
    const compare_settings *settings = j->settings;
    if (settings->map_path)
        TRY(tensor_map_read(settings->map_path, j->sides[REFERENCE].model,
                            j->sides[CANDIDATE].model, &j->arena, &j->notes, &j->map, err));
    notebook assumed = {&j->arena, j->notes};
    note_assumptions(j->sides[CANDIDATE].model, &assumed);
    TRY_ALLOC(!assumed.failed, err);
    j->notes = assumed.sentences;
    j->plan.options = settings->samples;
    TRY(input_links_find(j->sides, &j->map, &j->arena, &j->plan.linking, err));
    TRY(feed_plan_feedback(&j->plan, j->sides, err));
    TRY(feed_plan_tokens(&j->plan, j->sides, j->pool, &j->arena, &j->notes, err));
    bool is_reordered;
    TRY(input_order_settle(&j->plan, &is_reordered, err));
    const char *note = "The candidate has its inputs in another order than the reference: only so "
                       "do the outputs agree.";
    TRY_ALLOC(!is_reordered || LIST_PUSH(&j->arena, &j->notes, note), err);
    return input_links_describe(&j->plan.linking, &j->arena, &j->notes, err);
}

static nnprobe_status outline_side(study *s, int which, nnprobe_error *err)
{
    side *own = &s->sides[which];
    const sample *first = &s->probes.items[0];
    bool *is_shared = ARENA_NEW(&s->arena, bool, first->counts[which]);
    TRY_ALLOC(is_shared, err);
    for (size_t i = 0; i < side_input_count(own); i++)
        is_shared[i] = input_is_shared(&s->plan.linking, which, i);
    for (size_t i = 0; i < s->binding.bonds.count; i++)
        is_shared[side_input_count(own) + (size_t)s->binding.bonds.items[i].ports[which] -
                  own->model->main->outputs.count] = true;
    return side_outline(own, first->inputs[which], &first->flights[which], is_shared, s->pool, err);
}

/* Weights that lie on a grid in both models were made that way, and not rounded to it. */
static nnprobe_status outline_sides(study *s, nnprobe_error *err)
{
    flow *ours = &s->sides[CANDIDATE].flow, *theirs = &s->sides[REFERENCE].flow;
    bool has_grids;
    if (!s->probes.items)
        return error_argument(err, "there is no sample to compare on");
    TRY(outline_side(s, REFERENCE, err));
    TRY(outline_side(s, CANDIDATE, err));
    TRY(weights_settle_origin(theirs, ours, err));
    TRY(weights_find_grids(ours, false, &has_grids, err));
    if (has_grids) {
        TRY(weights_find_grids(theirs, false, &has_grids, err));
        TRY(weights_find_grids(ours, !has_grids, &has_grids, err));
    }
    while (s->probes.count > probes_affordable(theirs))
        sample_free(&s->probes.items[--s->probes.count]);
    return NNPROBE_OK;
}

static nnprobe_status add_notes(const string_list *notes, comparison *c, nnprobe_error *err)
{
    for (size_t i = 0; i < notes->count; i++)
        TRY(comparison_note(c, err, "%s", notes->items[i]));
    return NNPROBE_OK;
}

static nnprobe_status measure(study *s, comparison *c, nnprobe_error *err)
{
    s->course = (course){.binding = &s->binding,
                         .probe = &s->probes.items[0],
                         .with_details = s->settings->with_details};
    TRY(schedule_create(&s->pairing, true, &s->arena, &s->course.schedule, err));
    feed inputs = {0};
    nnprobe_status status = stream_samples(&s->course, &s->plan, s->pool, s->bar, &s->arena,
                                           &inputs, &s->measured, err);
    if (status == NNPROBE_OK) {
        c->sample_count = s->sample_count = inputs.count;
        c->samples_are_random = s->samples_are_random = samples_are_random(inputs.source);
        c->samples_are_drawn = s->plan.options.are_drawn;
        status = add_notes(samples_notes(inputs.source), c, err);
    }
    feed_close(&inputs);
    return status;
}

/* `lead` is the sample to pair on, or SIZE_MAX for the first. */
static nnprobe_status run_study(job *j, size_t lead, bool is_stacked, comparison *c,
                                nnprobe_error *err)
{
    study *s = &j->study;
    study_free(s);
    *s = (study){.settings = j->settings,
                 .pool = j->pool,
                 .bar = j->bar,
                 .sides = j->sides,
                 .plan = j->plan};
    *c = (comparison){.reference = j->sides[REFERENCE].model,
                      .candidate = j->sides[CANDIDATE].model};
    s->plan.is_stacked = is_stacked;
    TRY(pick_probes(&s->plan, lead, s->pool, &s->arena, &s->probes, err));
    TRY(bind_state(s->sides, &s->probes, &s->arena, &s->binding, err));
    TRY(outline_sides(s, err));
    TRY(fit_input_scales(&s->plan.linking, &s->probes, s->pool, &j->arena, err));
    TRY(bind_outputs(&s->binding, &s->probes, &s->settings->ignored_outputs, s->pool, &s->arena,
                     err));
    if (!j->always_searches && !s->settings->map_path && have_same_roles(s->sides))
        TRY(pair_by_role(&s->plan.linking, &s->pairing, err));
    else
        TRY(search_pairs(&s->plan.linking, &s->binding, &j->map, &s->probes, s->pool, &s->pairing,
                         err));
    TRY(measure(s, c, err));
    TRY(add_notes(&j->notes, c, err));
    TRY(hazard_log_copy(session_hazards(j->sides[CANDIDATE].session), &c->arena, &c->hazards, err));
    return reach_verdict(s, c, err);
}

/* A sample that went another way than the probes and came out worse, or one on which a cut that
 * the probes agreed with fails by far; SIZE_MAX if there is none. */
static size_t overlooked_sample(const study *s, const comparison *c)
{
    const measurements *m = &s->measured;
    if (c->verdict == VERDICT_MATCH)
        return SIZE_MAX;
    if (c->verdict != VERDICT_FAULT || c->faults.items[0].proof.edit == NULL)
        if (m->strays > 0 && m->worst_stray_db + UNPROVED_REGAIN_DB < m->worst_other_db)
            return m->worst_stray;
    /* Pairing has seen through an overflow on purpose. */
    if (c->verdict != VERDICT_FAULT || strcmp(c->faults.items[0].cause, "overflow") == 0)
        return SIZE_MAX;
    for (size_t i = 0; i < s->pairing.pairs.count; i++) {
        const residual *r = &m->pairs[i].residual;
        if (residual_excess(r) > 1)
            return s->pairing.pairs.items[i]->agreed && s->probes.items[0].number != r->worst_sample
                       ? r->worst_sample
                       : SIZE_MAX;
    }
    return SIZE_MAX;
}

static nnprobe_status study_again(job *j, size_t lead, bool is_stacked, comparison *c,
                                  nnprobe_error *err)
{
    LOG_DEBUG(study_log(&j->study), "comparing again, %s",
              is_stacked ? "on a batch" : "from another sample");
    comparison_free(c);
    return run_study(j, lead, is_stacked, c, err);
}

static nnprobe_status check_batches(job *j, comparison *c, nnprobe_error *err)
{
    bool is_worse;
    verdict singly = c->verdict;
    TRY(batch_check(&j->study, c, &is_worse, err));
    if (!is_worse)
        return NNPROBE_OK;
    TRY(study_again(j, SIZE_MAX, true, c, err));
    if (c->verdict <= singly)
        return study_again(j, SIZE_MAX, false, c, err);
    return comparison_note(c, err,
                           "The samples show nothing wrong one by one. These figures are from one "
                           "batch of %d of them, which both models declare that they take.",
                           BATCH_ROWS);
}

/* AWQ and its like rescale many layers and undo that next to them, which only the search sees. */
static bool may_be_rewritten(const study *s, const comparison *c)
{
    enum { FEWEST_LAYERS = 3 };
    size_t layers = 0, others = 0;
    for (size_t i = 0; i < s->pairing.pairs.count; i++) {
        const pair *x = s->pairing.pairs.items[i];
        if (residual_excess(&s->measured.pairs[i].residual) > 1)
            ++*(pair_own(x)->layer_count > 0 ? &layers : &others);
    }
    return s->pairing.is_by_role && c->verdict == VERDICT_FAULT && layers >= FEWEST_LAYERS &&
           others > 0 && strcmp(c->faults.items[0].cause, "weights") == 0;
}

static nnprobe_status pair_otherwise(job *j, comparison *c, nnprobe_error *err)
{
    const study *s = &j->study;
    j->always_searches = may_be_rewritten(s, c);
    bool has_findings = c->faults.count + c->warnings.count > 0;
    if ((has_findings || c->verdict != VERDICT_MATCH) && !s->pairing.is_by_role &&
        !j->settings->map_path)
        TRY(landmarks_prescribe(j->sides, &s->pairing, has_findings, &j->arena, &j->map, err));
    if (!j->always_searches && (j->settings->map_path || j->map.entries.count == 0))
        return NNPROBE_OK;
    LOG_DEBUG(study_log(s), "comparing again, with other pairs");
    comparison_free(c);
    return run_study(j, SIZE_MAX, false, c, err);
}

static nnprobe_status run_job(job *j, const model *reference, const model *candidate, comparison *c,
                              nnprobe_error *err)
{
    TRY(open_sides(j, reference, candidate, err));
    TRY(require_scales(j->sides, err));
    TRY(plan_feed(j, err));
    TRY(run_study(j, SIZE_MAX, false, c, err));
    TRY(pair_otherwise(j, c, err));
    size_t overlooked = overlooked_sample(&j->study, c);
    if (overlooked != SIZE_MAX)
        TRY(study_again(j, overlooked, false, c, err));
    /* A graph that is made from settings treats every batch alike. */
    return c->verdict == VERDICT_FAULT || dialect_is_described(candidate)
               ? NNPROBE_OK
               : check_batches(j, c, err);
}

nnprobe_status compare_models(const model *reference, const model *candidate,
                              const compare_settings *settings, thread_pool *pool,
                              const progress *p, const compare_sequel *sequel, comparison *out,
                              nnprobe_error *err)
{
    *out = (comparison){.reference = reference, .candidate = candidate};
    job j = {.settings = settings, .pool = pool, .bar = p};
    nnprobe_status status = run_job(&j, reference, candidate, out, err);
    if (status == NNPROBE_OK && sequel)
        status = sequel->run(sequel->context, &j.study, err);
    LOG_DEBUG(&candidate->log, "the threads have shared work for %.4f s",
              thread_pool_shared_seconds(pool));
    study_free(&j.study);
    for (int which = 0; which < SIDES; which++)
        side_close(&j.sides[which]);
    arena_free(&j.arena);
    return status;
}

void comparison_free(comparison *c)
{
    arena_free(&c->arena);
}
