/* The ways to take one site. A cut that agrees under the simplest link settles it. Otherwise all is
 * offered, at a cost, and the sites that follow decide. */
#include <stdlib.h>

#include "analysis/compare/link/fit.h"
#include "analysis/compare/pairing/reading.h"
#include "base/numbers.h"
#include "dialects/families.h"

enum { MOST_MEASURED = 4 }; /* Of one list of options. */

typedef struct proposal {
    proposer *w;
    reading *uncut;
    question question;
    tensor values[MOST_PROBES]; /* Real. */
    arena *scratch;
    reading_list *offers;
    bool is_settled, is_refuted;
    /* The first cuts that were measured in vain, which a wider search will come upon again. */
    const pair *failed[MOST_MEASURED];
    size_t failed_count;
} proposal;

static const flow *flow_of(const proposal *p, int which)
{
    return p->w->scout->pairing->flows[which];
}

static bool lacks_scale(const proposal *p)
{
    return flow_of(p, CANDIDATE)->lacks_scales && !flow_of(p, REFERENCE)->lacks_scales &&
           flow_own_grid(flow_of(p, CANDIDATE), p->question.site);
}

/* Clamping, pooling, padding and joining keep the scale that they are given. */
static bool keeps_scale(const proposal *p)
{
    const flow *f = flow_of(p, CANDIDATE);
    const region *own = &p->uncut->site->region;
    for (size_t i = 0; i < own->nodes.count; i++) {
        const node *n = own->nodes.items[i];
        if (n->outputs.items[0] == NO_VALUE || f->values[n->outputs.items[0]].is_code ||
            (flow_traits(f, n)->work & ~(unsigned)(WORK_CLAMPS | WORK_JOINS) &&
             flow_traits(f, n)->window.rank == 0) ||
            (flow_traits(f, n)->lacks_scales && flow_traits(f, n)->window.rank == 0))
            return false;
    }
    return p->uncut->lineage.depth == own->compute_count && p->uncut->lineage.source->fitted;
}

static nnprobe_status fit_scale(proposal *p, pair *x, nnprobe_error *err)
{
    scout *s = p->w->scout;
    tensor real[MOST_PROBES] = {0};
    size_t count = 0;
    nnprobe_status status = NNPROBE_OK;
    for (; count < s->probe_count && p->values[count].data && status == NNPROBE_OK; count++) {
        const tensor *truth;
        tensor_form form = real_form(&p->values[count].shape);
        status =
            tape_get(&s->stages[count].tapes[REFERENCE], pair_tensor(x, REFERENCE), &truth, err);
        if (status == NNPROBE_OK)
            status = pair_to_candidate(s->pairing, x, truth, &form, &real[count], err);
    }
    dtype storage = flow_facts(flow_of(p, CANDIDATE), p->question.site)->dtype;
    if (status == NNPROBE_OK)
        status = grid_fit(storage, p->values, real, count, p->w->kept, &x->fitted, err);
    double zero_point = NAN;
    flow_stated_zero_point(flow_of(p, CANDIDATE), p->question.site, &zero_point);
    if (status == NNPROBE_OK && x->fitted && p->uncut->lineage.layers > 0)
        status = grid_refit(p->values, real, count,
                            flow_channel_axis(flow_of(p, CANDIDATE), p->question.site), zero_point,
                            p->w->kept, &x->fitted, err);
    tensors_release(real, MOST_PROBES);
    const quantization *kept = p->uncut->lineage.source->fitted;
    /* An average may move the zero point. */
    if (keeps_scale(p) &&
        (!x->fitted || llabs(x->fitted->zero_points[0] - kept->zero_points[0]) <= 2 ||
         !(p->uncut->lineage.work & WORK_OTHER)))
        x->fitted = kept;
    return status;
}

static nnprobe_status make_cut(proposal *p, value_id partner, const tensor_link *link,
                               reading **out, nnprobe_error *err)
{
    TRY_ALLOC(*out = reading_cut(p->w, p->uncut, partner, link), err);
    (*out)->cut->fitted = p->uncut->site->fitted;
    return lacks_scale(p) && !(*out)->cut->fitted ? fit_scale(p, (*out)->cut, err) : NNPROBE_OK;
}

static nnprobe_status offer(proposal *p, reading *r, double cost, nnprobe_error *err)
{
    r->cost = cost + (p->is_refuted ? 1 : 0);
    TRY_ALLOC(LIST_PUSH(p->scratch, p->offers, r), err);
    return NNPROBE_OK;
}

static bool is_odd(const tensor_link *link)
{
    return link->kind != LINK_SAME;
}

static double cost_of_disagreeing(const proposal *p, const option *o)
{
    const lineage *behind = &p->uncut->lineage;
    /* The scale of a cut that disagrees is a guess, which may be all that is wrong here. */
    if (behind->source->fitted && !behind->source->agreed && behind->steps <= 1)
        return COST_UNCLOSED;
    /* What a converter has folded into a layer is part of that one step. */
    bool is_one_layer = behind->layers == 1 && !(behind->work & WORK_SOFTMAX) &&
                        p->uncut->site->region.layer_count == 1 && o->is_parallel && o->is_kin &&
                        o->distance < 8;
    return fmin(fmax((double)behind->steps, 1), is_one_layer ? 2 : INFINITY) +
           (behind->has_open_link ? COST_UNCLOSED : 0);
}

/* Another path gets clearly closer to this partner, from a cut that this one has left out. So that
 * cut is a true one, and an agreement here would only be a wider floor hiding its error. */
static bool is_outdone(const proposal *p, const option *o)
{
    const best_so_far *best = &p->w->best;
    const flow *f = flow_of(p, REFERENCE);
    bool is_same = best->partner != NO_VALUE &&
                   (o->link.slice.length > 0 ||
                    flow_step_head(f, best->partner) == flow_step_head(f, o->partner));
    return is_same && p->uncut->lineage.steps > 1 &&
           square(o->error) > CLEARLY_LESS * square(best->error + IMMATERIAL);
}

static bool is_worth_measuring(const proposal *p, const option *o)
{
    bool is_noisy = flow_of(p, CANDIDATE)->is_reduced || flow_of(p, REFERENCE)->is_reduced;
    /* A source that is clipped or coarse spoils the likeness, but not the residual. */
    bool may_have_poor_source = is_noisy && o->is_expected && p->uncut->lineage.steps <= 2 &&
                                (o->is_parallel || o->distance < 4) && o->is_kin;
    return !is_outdone(p, o) && (o->is_kin || !o->is_blank) &&
           (may_have_poor_source || o->error < (is_noisy ? sqrt(RESEMBLANCE) : sqrt(IMMATERIAL)));
}

/* Under heavy rounding, a tensor that keeps little of itself fits any partner that is like it. */
static bool convinces(const option *o, const reading *cut, double error)
{
    return cut->cut->agreed &&
           (error < RESEMBLANCE ||
            (o->is_kin && pair_own(cut->cut)->layer_count == pair_shadow(cut->cut)->layer_count &&
             pair_own(cut->cut)->step_count <= 2));
}

static void note_agreement(proposal *p, const option *o, reading *cut)
{
    const pair *x = cut->cut;
    cut->is_pending = true;
    /* A mere conversion cannot agree by chance. */
    cut->is_loose = (pair_is_reduced(x) || pair_is_discrete(p->w->scout->pairing, x)) &&
                    pair_own(x)->compute_count + pair_shadow(x)->compute_count > 0;
    scout_claim(p->w->scout, x);
    if (p->w->best.partner == NO_VALUE || o->error < p->w->best.error)
        p->w->best = (best_so_far){o->partner, o->error};
}

/* Where the reference joins the partner with another tensor, the candidate may lack that step. If
 * the nodes after it spell out one operator, only a cut against the joined tensor finds that. */
static nnprobe_status fall_back_past_join(proposal *p, reading *cut, nnprobe_error *err)
{
    const flow *f = flow_of(p, REFERENCE);
    value_id partner = pair_tensor(cut->cut, REFERENCE);
    const node *next = flow_next_step(f, partner);
    if (cut->fallback || !next || flow_traits(f, next)->work != WORK_SCALES ||
        next->inputs.count != 2 || !flow_is_data(f, next->inputs.items[0]) ||
        !flow_is_data(f, next->inputs.items[1]) || !f->values[next->outputs.items[0]].is_site ||
        !shape_equal(flow_shape(f, partner), flow_shape(f, next->outputs.items[0])))
        return NNPROBE_OK;
    TRY(make_cut(p, next->outputs.items[0], &cut->cut->link, &cut->fallback, err));
    cut->fallback->cost = 1 + COST_UNCUT;
    return NNPROBE_OK;
}

/* What is finite of such a tensor is too little to tell like partners apart. */
static bool has_overflowed(const proposal *p)
{
    const flow *f = flow_of(p, CANDIDATE);
    if (flow_facts(f, p->question.site)->dtype != DTYPE_FLOAT16)
        return false;
    for (size_t i = 0; i < MOST_PROBES && p->values[i].data; i++)
        for (size_t k = 0, count = tensor_count(&p->values[i]); k < count; k++)
            if (((const float *)p->values[i].data)[k] == INFINITY)
                return true;
    return false;
}

static bool has_failed(const proposal *p, const option *o)
{
    for (size_t i = 0; i < p->failed_count; i++)
        if (pair_tensor(p->failed[i], REFERENCE) == o->partner &&
            link_equal(&p->failed[i]->link, &o->link))
            return true;
    return false;
}

/* The first that agrees is offered. A second that is about as good becomes its fallback. */
static nnprobe_status try_same(proposal *p, const option_list *options, nnprobe_error *err)
{
    reading *best = NULL;
    const option *chosen = NULL;
    double least = INFINITY;
    size_t measured = 0;
    for (const option *o = options->items;
         o && o < options->items + options->count && measured < MOST_MEASURED; o++) {
        bool is_rival = !best || (o->error <= CLEARLY_LESS * chosen->error + IMMATERIAL / 1000 &&
                                  flow_of(p, REFERENCE)->values[o->partner].origin !=
                                      flow_of(p, REFERENCE)->values[chosen->partner].origin);
        if (!is_rival || !is_worth_measuring(p, o))
            continue;
        reading *cut;
        double error;
        measured++;
        if (has_failed(p, o))
            continue;
        TRY(make_cut(p, o->partner, &o->link, &cut, err));
        TRY(reading_measure(p->w, cut, &error, err));
        if (!convinces(o, cut, error)) {
            if (p->failed_count < MOST_MEASURED)
                p->failed[p->failed_count++] = cut->cut;
            continue;
        }
        cut->cost = o->is_expected ? 0 : COST_LINK;
        double rank = (error + IMMATERIAL / 1000) * (1 + (o->distance + 4 * !o->is_expected) / 4);
        if (rank >= least) {
            best->fallback = best->fallback ? best->fallback : cut;
            continue;
        }
        cut->fallback = best;
        best = cut;
        chosen = o;
        least = rank;
        if (o->is_expected && has_overflowed(p))
            break;
    }
    if (!best)
        return NNPROBE_OK;
    note_agreement(p, chosen, best);
    TRY(fall_back_past_join(p, best, err));
    p->is_settled = chosen->is_expected;
    return offer(p, best, best->cost, err);
}

static nnprobe_status offer_disagreeing(proposal *p, const option *o, const tensor_link *link,
                                        nnprobe_error *err)
{
    reading *cut;
    TRY(make_cut(p, o->partner, link, &cut, err));
    /* A hair of the error and the distance breaks ties. */
    return offer(p, cut,
                 cost_of_disagreeing(p, o) + (o->is_kin ? 0 : COST_UNLIKE) +
                     (o->is_reshaped ? COST_UNLIKE / 2 : 0) + (is_odd(link) ? COST_LINK : 0) +
                     (fmin(o->error, 1) + o->distance / 8) * COST_LINK / 8,
                 err);
}

static nnprobe_status try_links(proposal *p, const option *o, bool may_disagree, nnprobe_error *err)
{
    link_list fitting = {0}, suggested = {0};
    reading *cut;
    double error;
    if (lacks_scale(p) || !flow_holds_reals(flow_of(p, CANDIDATE), p->question.site) ||
        !p->values[0].data || is_outdone(p, o))
        return NNPROBE_OK;
    TRY(make_cut(p, o->partner, &o->link, &cut, err));
    TRY(propose_links(p->w, cut, p->values, p->scratch, &fitting, &suggested, err));
    for (size_t i = 0; i < fitting.count; i++) {
        TRY(make_cut(p, o->partner, &fitting.items[i], &cut, err));
        TRY(reading_measure(p->w, cut, &error, err));
        if (!convinces(o, cut, error))
            continue;
        TRY_ALLOC(LIST_PUSH(p->w->kept, &p->w->known_links, &cut->cut->link), err);
        cut->is_pending = cut->is_loose = true;
        return offer(p, cut, COST_LINK, err);
    }
    for (size_t i = 0; i < suggested.count && may_disagree; i++) {
        /* A layer that is right without its bias is no suspect. */
        bool is_right = false;
        if (suggested.items[i].offsets) {
            TRY(make_cut(p, o->partner, &suggested.items[i], &cut, err));
            TRY(reading_measure(p->w, cut, &error, err));
            is_right = cut->cut->agreed;
        }
        if (is_right)
            return NNPROBE_OK;
        TRY(offer_disagreeing(p, o, &suggested.items[i], err));
    }
    return NNPROBE_OK;
}

/* The next option by structure after `last`, which may be NULL. */
static const option *next_closest(const option_list *options, const option *last)
{
    const option *found = NULL;
    for (const option *o = options->items; o && o < options->items + options->count; o++) {
        bool is_later =
            !last || o->distance > last->distance || (o->distance == last->distance && o > last);
        if (o->is_expected && is_later && (!found || o->distance < found->distance))
            found = o;
    }
    return found;
}

/* The partner's node has already applied a bias or a clamp that the candidate has yet to. */
static bool is_ahead(const proposal *p, value_id partner)
{
    const flow *ours = flow_of(p, CANDIDATE), *theirs = flow_of(p, REFERENCE);
    const node *maker = flow_producer(theirs, theirs->values[partner].origin);
    const node *own = flow_producer(ours, ours->values[p->question.site].origin);
    if (!maker || !own)
        return false;
    const node_traits *done = flow_traits(theirs, maker);
    bool lacks_bias = done->layer.present && done->layer.bias_input >= 0 &&
                      flow_is_layer(ours, own) && flow_traits(ours, own)->layer.bias_input < 0;
    value_id id = p->question.site;
    for (const node *n; (n = flow_next_step(ours, id)) && flow_finishes_step(ours, n);
         id = n->outputs.items[0])
        if ((lacks_bias && is_addition(n)) ||
            (isfinite(done->clamp_low) && isfinite(flow_traits(ours, n)->clamp_low)))
            return true;
    return false;
}

static nnprobe_status try_others(proposal *p, const option_list *options, nnprobe_error *err)
{
    enum { CLOSEST_TRIED = 3 };
    bool ends_step = flow_of(p, CANDIDATE)->values[p->question.site].ends_step;
    const option *o = NULL, *alike = NULL;
    for (size_t i = 0; i < options->count; i++)
        if (options->items[i].line_error <
            (alike ? alike->line_error / CLEARLY_LESS : sqrt(RESEMBLANCE)))
            alike = &options->items[i];
    for (size_t i = 0; i < CLOSEST_TRIED && (o = next_closest(options, o)); i++) {
        bool is_whole = o->link.slice.length == 0;
        bool may_disagree = (is_whole && o->is_kin && o->distance < 4) ||
                            (ends_step && (o->is_parallel || (is_whole && i == 0)));
        if (may_disagree && !is_ahead(p, o->partner))
            TRY(offer_disagreeing(p, o, &o->link, err));
        if (o == alike || (o->is_kin && o->distance < 4))
            TRY(try_links(p, o, may_disagree, err));
        alike = o == alike ? NULL : alike;
    }
    if (alike && ends_step && alike->is_expected && alike->error < sqrt(RESEMBLANCE) &&
        flow_of(p, REFERENCE)->values[alike->partner].ends_step)
        TRY(offer_disagreeing(p, alike, &alike->link, err));
    return alike ? try_links(p, alike, false, err) : NNPROBE_OK;
}

static nnprobe_status try_wholes(proposal *p, const option_list *options, nnprobe_error *err)
{
    /* At a layer, a rewrite would have been undone, or have left no likeness. */
    p->is_refuted = options->count > 0 && is_outdone(p, &options->items[0]) &&
                    options->items[0].error < sqrt(RESEMBLANCE) &&
                    p->uncut->site->region.layer_count > 0;
    return p->offers->count == 0 ? try_same(p, options, err) : NNPROBE_OK;
}

static nnprobe_status propose_free(proposal *p, nnprobe_error *err)
{
    option_list options, slices;
    bool is_all;
    TRY(partners_find_nearby(p->w->scout, &p->question, p->scratch, &options, &is_all, err));
    TRY(try_wholes(p, &options, err));
    if (!p->is_settled && !is_all) {
        TRY(partners_find(p->w->scout, &p->question, p->scratch, &options, err));
        TRY(try_wholes(p, &options, err));
    }
    if (p->is_settled)
        return NNPROBE_OK;
    TRY(partners_find_slices(p->w->scout, &p->question, p->scratch, &slices, err));
    TRY(try_same(p, &slices, err));
    if (p->is_settled)
        return NNPROBE_OK;
    TRY(try_others(p, &options, err));
    TRY(try_others(p, &slices, err));
    /* However many nodes spell out one operator, together they must cost less than a fault. */
    return offer(p, p->uncut,
                 COST_UNCUT / (1 + square((double)p->uncut->lineage.depth / UNDECIDED_SITES)), err);
}

static nnprobe_status propose_forced(proposal *p, nnprobe_error *err)
{
    const site *at = p->uncut->site;
    const pairing *both = p->w->scout->pairing;
    option_list options = {0};
    if (!at->link)
        TRY(partners_find(p->w->scout, &p->question, p->scratch, &options, err));
    if (!at->link && options.count == 0)
        TRY(partners_find_slices(p->w->scout, &p->question, p->scratch, &options, err));
    if (!at->link && options.count == 0)
        return error_argument(
            err, "--map: \"%s\" (%s) cannot be paired with \"%s\" (%s): the sizes do not fit",
            flow_name(both->flows[CANDIDATE], p->question.site),
            shape_format(flow_shape(both->flows[CANDIDATE], p->question.site)).text,
            flow_name(both->flows[REFERENCE], at->partner),
            shape_format(flow_shape(both->flows[REFERENCE], at->partner)).text);
    for (size_t i = 1; i < options.count; i++)
        if (options.items[i].line_error * CLEARLY_LESS < options.items[0].line_error)
            options.items[0] = options.items[i];
    option o = {at->partner, at->link ? *at->link : options.items[0].link, .is_kin = true};
    reading *cut;
    double error;
    TRY(make_cut(p, o.partner, &o.link, &cut, err));
    TRY(reading_measure(p->w, cut, &error, err));
    o.error = error;
    p->is_settled = cut->cut->agreed && !is_outdone(p, &o);
    if (!p->is_settled)
        return offer_disagreeing(p, &o, &o.link, err);
    note_agreement(p, &o, cut);
    cut->is_loose = false;
    return offer(p, cut, 0, err);
}

nnprobe_status propose(proposer *w, reading *uncut, arena *a, reading_list *out, bool *is_settled,
                       nnprobe_error *err)
{
    const site *at = uncut->site;
    proposal p = {w,
                  uncut,
                  {at->region.target, uncut->lineage, NULL, at->partner},
                  .scratch = a,
                  .offers = out};
    p.question.values = p.values;
    const quantization *q = flow_facts(flow_of(&p, CANDIDATE), at->region.target)->quantization;
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < w->scout->probe_count && status == NNPROBE_OK; i++)
        if (uncut->values[i].data)
            status = tensor_to_real(&uncut->values[i], q, &p.values[i], err);
    if (status == NNPROBE_OK)
        status = at->stays_uncut || !uncut->lineage.source ? offer(&p, uncut, 0, err)
                 : at->partner != NO_VALUE                 ? propose_forced(&p, err)
                                                           : propose_free(&p, err);
    tensors_release(p.values, MOST_PROBES);
    *is_settled = p.is_settled;
    return status;
}
