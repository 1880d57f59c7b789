#include "analysis/compare/miss.h"

#include "analysis/compare/portions.h"
#include "analysis/compare/repair.h"
#include "analysis/diff/operators.h"
#include "base/numbers.h"

enum { LOOKAHEAD_SITES = 24, LOOKAHEAD_LAYERS = 3, SCANNED_SITES = 512, MOST_TRIED = 4 };

static bool depends_on(const flow *f, const region *r, value_id id)
{
    for (size_t i = 0; i < r->nodes.count; i++)
        if (r->nodes.items[i] == flow_producer(f, id))
            return true;
    return id_list_has(&r->leaves, id);
}

/* An activation agrees with the reference's on whatever it is given, so it proves nothing. */
static bool is_evidence(const flow *f, const region *r)
{
    return f->values[r->target].is_output || r->compute_count > 1 ||
           (r->compute_count == 1 && flow_traits(f, r->main_node)->role != ROLE_ACTIVATION);
}

typedef struct outlook {
    bool agrees;
    size_t site, misses; /* The first later site that agrees, and how many did not before it. */
    value_id partner;
    double residual;
    bool lacks_activation; /* Up to there, the reference has more of them. */
} outlook;

/* Fused ones count, and so does a quantized range that starts at zero. */
static size_t count_activations(const flow *f, const region *r)
{
    size_t count = 0;
    for (size_t i = 0; i < r->nodes.count; i++) {
        const node_traits *traits = flow_traits(f, r->nodes.items[i]);
        count += traits->role == ROLE_ACTIVATION || isfinite(traits->clamp_low);
    }
    double low, high;
    region_bounds(f, r, &low, &high);
    return max_size(count, low == 0);
}

/* Goes on from `site`, paired as it is now, until a tensor that depends on it agrees. */
static nnprobe_status look_ahead(walk *w, size_t site, size_t most_misses, arena *a, outlook *out,
                                 nnprobe_error *err)
{
    const flow *f = w->pairing->candidate;
    size_t end = min_size(f->sites.count, site + SCANNED_SITES);
    *out = (outlook){0};
    for (size_t later = site + 1; later < end && out->misses < most_misses; later++) {
        region own;
        partner_list options;
        TRY(partners_own_region(w->pairing, f->sites.items[later], a, &own, err));
        if (own.target == NO_VALUE)
            break;
        if (!depends_on(f, &own, f->sites.items[site]) || !is_evidence(f, &own))
            continue;
        if (own.layer_count > LOOKAHEAD_LAYERS && out->misses > 0)
            break;
        TRY(walk_rank_region(w, &own, a, &options, err));
        if (options.count > 0 && partner_convinces(&options.items[0])) {
            *out = (outlook){true, later, out->misses, options.items[0].pair.shadow.target,
                             options.items[0].residual};
            out->lacks_activation =
                count_activations(f, &own) <
                count_activations(w->pairing->reference, &options.items[0].pair.shadow);
            break;
        }
        out->misses++;
    }
    return NNPROBE_OK;
}

/* The two regions evidently do the same job. */
static bool is_counterpart(const pairing *p, const partner *option)
{
    const region *own = &option->pair.own, *shadow = &option->pair.shadow;
    if (!option->is_parallel || own->layer_count > 0)
        return option->is_parallel;
    /* After heads are split, the elements may be in an order that no tensor of the reference has.
     */
    if (p->candidate->values[own->target].is_regrouped !=
        p->reference->values[shadow->target].is_regrouped)
        return false;
    return own->compute_count == 1 && shadow->compute_count == 1 &&
           flow_are_kin(p->candidate, own->main_node, p->reference, shadow->main_node);
}

/* The residual at the site that agreed with this one left alone, once `x` is supposed; infinite if
 * it agrees no longer. */
static nnprobe_status residual_under(walk *w, pair *x, const outlook *untouched, arena *a,
                                     double *out, nnprobe_error *err)
{
    partner_list later;
    walk_suppose(w, x);
    nnprobe_status status = walk_rank_partners(w, untouched->site, a, &later, err);
    walk_retract(w, x);
    TRY(status);
    bool agrees = later.count > 0 && partner_agrees(&later.items[0]) &&
                  later.items[0].pair.shadow.target == untouched->partner;
    *out = agrees ? later.items[0].residual : INFINITY;
    return NNPROBE_OK;
}

/* A later tensor agrees although this one is left as it is. That may only be because later nodes
 * damp a real fault; then it agrees at least as well with the reference's tensor put in. */
static nnprobe_status find_damped_fault(walk *w, partner_list *options, const outlook *untouched,
                                        arena *a, pair **out, nnprobe_error *err)
{
    for (size_t i = 0; i < min_size(options->count, MOST_TRIED) && !*out; i++) {
        double residual = INFINITY;
        if (is_counterpart(w->pairing, &options->items[i]))
            TRY(residual_under(w, &options->items[i].pair, untouched, a, &residual, err));
        if (residual <= 2 * untouched->residual)
            *out = &options->items[i].pair;
    }
    return NNPROBE_OK;
}

/* The partner under which the following nodes agree again soonest, and sooner than without one. */
static nnprobe_status find_restoring_partner(walk *w, size_t site, partner_list *options,
                                             const outlook *untouched, arena *a, pair **out,
                                             nnprobe_error *err)
{
    size_t misses = untouched->agrees ? untouched->misses : LOOKAHEAD_SITES;
    for (size_t i = 0; i < min_size(options->count, MOST_TRIED) && misses > 0; i++) {
        pair *x = &options->items[i].pair;
        outlook ahead;
        walk_suppose(w, x);
        nnprobe_status status = look_ahead(w, site, misses, a, &ahead, err);
        walk_retract(w, x);
        TRY(status);
        /* Pooling and slicing agree on a rescaled tensor too; the node that undoes it does not. */
        double residual = 0;
        if (ahead.agrees && untouched->agrees)
            TRY(residual_under(w, x, untouched, a, &residual, err));
        if (ahead.agrees && isfinite(residual)) {
            misses = ahead.misses;
            *out = x;
        }
    }
    return NNPROBE_OK;
}

/* True for a node without weights or a window whose only data comes from `id`. */
static bool is_simple_step_after(const flow *f, const node *n, value_id id)
{
    if (flow_passes_through(f, n) || flow_traits(f, n)->layer.present ||
        flow_traits(f, n)->window.rank > 0)
        return false;
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id input = n->inputs.items[i];
        if (input != NO_VALUE && f->values[input].carries_data &&
            f->values[input].origin != f->values[id].origin)
            return false;
    }
    return true;
}

/* An output may be the reference's without its last step, such as a softmax. */
static nnprobe_status find_skipped_last_step(walk *w, pair *x, arena *a, nnprobe_error *err)
{
    const flow *f = w->pairing->reference;
    const node *last = flow_producer(f, f->values[x->shadow.target].origin);
    partner_list earlier = {0};
    for (size_t i = 0; last && i < last->inputs.count; i++) {
        value_id input = last->inputs.items[i];
        if (input != NO_VALUE && f->values[input].carries_data &&
            is_simple_step_after(f, last, input))
            TRY(partners_add(&w->search, &x->own, input, a, &earlier, err));
    }
    TRY(trial_rank(&w->ground, &earlier, err));
    if (earlier.count > 0 && partner_agrees(&earlier.items[0]))
        x->lacks = last;
    return NNPROBE_OK;
}

/* Never a reason to pair, since a free search would hide layout faults; only an explanation. */
static nnprobe_status find_agreeing_map(walk *w, pair *x, arena *a, nnprobe_error *err)
{
    shape piece =
        portion_shape(&x->portion, &flow_facts(w->pairing->reference, x->shadow.target)->shape);
    index_maps maps =
        index_maps_possible(&piece, &flow_facts(w->pairing->candidate, x->own.target)->shape);
    partner *options = ARENA_NEW(a, partner, maps.count);
    TRY_ALLOC(options, err);
    for (size_t i = 0; i < maps.count; i++) {
        options[i] = (partner){.pair = *x, .is_parallel = true};
        options[i].pair.map = maps.items[i];
    }
    TRY(trial_measure(&w->ground, options + 1, maps.count - 1, err));
    for (size_t i = maps.count; i-- > 1;)
        if (partner_agrees(&options[i]))
            x->agreeing_map = maps.items[i];
    return NNPROBE_OK;
}

/* A layer may be rescaled on purpose, or get its bias from the next node. */
static bool may_be_unfinished(const flow *f, const partner *option)
{
    const node *next = flow_next_step(f, option->pair.own.target);
    return option->is_rescaled ||
           (option->is_shifted && next && flow_traits(f, next)->role == ROLE_COMPUTE &&
            is_simple_step_after(f, next, option->pair.own.target));
}

static bool is_before_norm(const flow *f, const node *layer)
{
    const node *next = flow_next_step(f, layer->outputs.items[0]);
    return next && is_of_family(next, "batchnorm");
}

/* The partner has the next step built in, so this can only be judged after that step. */
static bool awaits_fused_step(const pairing *p, const pair *x)
{
    const node *ours = x->own.last_layer, *theirs = x->shadow.last_layer;
    if (!theirs)
        return false;
    bool is_bare = ours && x->own.last_step == ours, theirs_is_bare = x->shadow.last_step == theirs;
    if (is_bare && flow_separate_bias(p->candidate, ours))
        return !(theirs_is_bare && flow_separate_bias(p->reference, theirs));
    if (is_bare && is_before_norm(p->candidate, ours))
        return !is_before_norm(p->reference, theirs);
    const node *next = flow_next_step(p->candidate, x->own.target);
    return x->own.layer_count > 0 && next &&
           flow_traits(p->candidate, next)->role == ROLE_ACTIVATION && theirs_is_bare &&
           isfinite(flow_traits(p->reference, theirs)->clamp_low) &&
           !isfinite(flow_traits(p->candidate, x->own.last_step)->clamp_low);
}

/* The partner that an inner site is wrong against, or NULL if it has none. */
static nnprobe_status choose_partner(walk *w, size_t site, partner_list *options, arena *a,
                                     pair **out, bool *heals, nnprobe_error *err)
{
    outlook untouched;
    TRY(look_ahead(w, site, LOOKAHEAD_SITES, a, &untouched, err));
    /* Max pooling hides much of a missing ReLU. */
    *heals = untouched.agrees && !untouched.lacks_activation;
    TRY(find_restoring_partner(w, site, options, &untouched, a, out, err));
    if (*out)
        return NNPROBE_OK;
    if (untouched.agrees)
        return find_damped_fault(w, options, &untouched, a, out, err);
    /* When what follows is wrong as well, as with other weights throughout, structure decides. */
    partner *best = &options->items[0];
    if (best->is_parallel && best->pair.own.layer_count > 0 &&
        !may_be_unfinished(w->pairing->candidate, best))
        *out = &best->pair;
    return NNPROBE_OK;
}

nnprobe_status miss_resolve(walk *w, size_t site, partner_list *options, arena *a, const pair **out,
                            nnprobe_error *err)
{
    pair *best = &options->items[0].pair, *chosen = NULL, *after_skipped_step = NULL;
    bool heals = false;
    TRY(repair_by_runner_up(w, site, &best->own, a, &chosen, err));
    if (!chosen)
        TRY(repair_by_unpairing(w, site, best, a, &chosen, err));
    *out = chosen;
    if (chosen)
        return NNPROBE_OK;
    if (w->search.prescribed[best->own.target] != NOT_PRESCRIBED) {
        chosen = best;
    } else if (w->pairing->candidate->values[best->own.target].is_output) {
        chosen = best;
        TRY(find_skipped_last_step(w, chosen, a, err));
    } else if (awaits_fused_step(w->pairing, best)) {
        return NNPROBE_OK;
    } else {
        TRY(choose_partner(w, site, options, a, &chosen, &heals, err));
    }
    if (!chosen && heals) {
        TRY(portions_find_multiple(w, &best->own, a, &chosen, err));
        *out = chosen;
        return NNPROBE_OK;
    }
    TRY(repair_by_skipped_step(w, site, chosen ? chosen : best, a, &after_skipped_step, err));
    *out = after_skipped_step ? after_skipped_step : chosen;
    return chosen && !after_skipped_step ? find_agreeing_map(w, chosen, a, err) : NNPROBE_OK;
}
