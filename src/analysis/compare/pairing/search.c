/* Keeps the few best partial pairings, called paths, while it takes the sites in order. A path pays
 * a little for each site that it leaves uncut and each link that is not SAME, and much for each
 * step inside a segment that disagrees. So a rewrite that later nodes undo is left alone, and a
 * fault is cut out as tightly as the nodes after it confirm. */
#include "analysis/compare/pairing/search.h"

#include <stdlib.h>

#include "analysis/compare/pairing/sites.h"
#include "base/numbers.h"

/* The cuts of a path, the latest first. */
typedef struct trail {
    reading *cut, *retracted; /* Either may be NULL. */
    const struct trail *earlier;
} trail;

typedef struct path {
    reading **live; /* By slot. */
    const trail *trail;
    double cost;
    double debt;     /* What it will pay if all that is still open disagrees. */
    bool has_agreed; /* At the latest site. */
    size_t faults;   /* Cuts that disagree. */
    size_t rank;     /* Keeps the order of equals. */
} path;

typedef struct path_list {
    path *items;
    size_t count, capacity;
} path_list;

/* What came of the current site for one choice of its inputs. Paths share it. */
typedef struct outcome {
    reading *uncut;
    reading_list offers;
    bool is_settled;
} outcome;

typedef struct search {
    arena arena;
    pairing *pairing;
    scout scout;
    proposer proposer;
    site_table sites;
    path_list paths;
    arena turns[2]; /* What lasts for one site, and until the next has been taken. */
    size_t turn_count;
    LIST_OF(outcome) outcomes;
    reading_list valued; /* Uncut readings that hold tensors. */
} search;

static bool add_trail(search *s, path *p, reading *cut, reading *retracted)
{
    trail *latest = ARENA_NEW(&s->arena, trail, 1);
    if (latest)
        *latest = (trail){cut->cut ? cut : NULL, retracted, p->trail};
    p->trail = latest;
    return latest != NULL;
}

/* Like branches, such as queries and keys, offer each other's partners to a site that disagrees. */
static bool shares_guessed_partner(const search *s, const path *p, const reading *taken)
{
    for (size_t i = 0; taken->cut && i < s->sites.slot_count; i++) {
        const pair *other = p->live[i] && p->live[i]->site != taken->site ? p->live[i]->cut : NULL;
        if (other && !(other->agreed && taken->cut->agreed) && taken->uncut->lineage.layers > 0 &&
            s->pairing->flows[REFERENCE]->values[pair_tensor(other, REFERENCE)].origin ==
                s->pairing->flows[REFERENCE]->values[pair_tensor(taken->cut, REFERENCE)].origin &&
            other->link.slice.start == taken->cut->link.slice.start)
            return true;
    }
    return false;
}

static nnprobe_status branch(search *s, const path *from, reading *taken, reading *retracted,
                             double cost, arena *a, path_list *list, nnprobe_error *err)
{
    path next = *from;
    next.live = arena_copy(a, from->live, s->sites.slot_count, sizeof *from->live);
    TRY_ALLOC(next.live && add_trail(s, &next, taken, retracted), err);
    next.live[taken->site->slot] = taken;
    next.cost += cost + (shares_guessed_partner(s, from, taken) ? COST_UNLIKE : 0);
    next.faults += taken->cut && !taken->cut->agreed;
    next.has_agreed = taken->cut && taken->cut->agreed;
    next.rank = list->count;
    TRY_ALLOC(LIST_PUSH(a, list, next), err);
    return NNPROBE_OK;
}

static reading *input_of(const search *s, const path *p, const site *at, size_t leaf)
{
    const site *read = s->sites.by_value[at->region.leaves.items[leaf]];
    return read ? p->live[read->slot] : NULL;
}

/* What follows a cut does not depend on how the search came to it. */
static bool are_alike(const reading *a, const reading *b)
{
    return a == b || (a && b && a->cut && b->cut &&
                      pair_tensor(a->cut, REFERENCE) == pair_tensor(b->cut, REFERENCE) &&
                      link_equal(&a->cut->link, &b->cut->link) &&
                      quantization_equal(a->cut->fitted, b->cut->fitted));
}

static nnprobe_status take_site(search *s, const path *p, const site *at, arena *a, outcome *out,
                                nnprobe_error *err)
{
    size_t count = at->region.leaves.count;
    for (size_t i = 0; i < s->outcomes.count; i++) {
        size_t same = 0;
        while (same < count &&
               are_alike(s->outcomes.items[i].uncut->inputs[same], input_of(s, p, at, same)))
            same++;
        *out = s->outcomes.items[i];
        if (same == count)
            return NNPROBE_OK;
    }
    *out = (outcome){ARENA_NEW(&s->arena, reading, 1)};
    reading **inputs = ARENA_NEW(&s->arena, reading *, count);
    TRY_ALLOC(out->uncut && inputs && LIST_PUSH(&s->arena, &s->valued, out->uncut), err);
    for (size_t i = 0; i < count; i++)
        inputs[i] = input_of(s, p, at, i);
    *out->uncut = (reading){at, .inputs = inputs, .values = calloc(MOST_PROBES, sizeof(tensor))};
    TRY_ALLOC(out->uncut->values, err);
    TRY(reading_compute(&s->proposer, out->uncut, err));
    TRY(propose(&s->proposer, out->uncut, a, &out->offers, &out->is_settled, err));
    TRY_ALLOC(LIST_PUSH(&s->arena, &s->outcomes, *out), err);
    return NNPROBE_OK;
}

/* A cut may have agreed by chance. The first site that reads it is where that shows. */
static nnprobe_status add_fallbacks(search *s, path from, const site *at, arena *a,
                                    nnprobe_error *err)
{
    for (size_t i = 0; i < at->region.leaves.count && s->paths.count < 3 * (size_t)MOST_PATHS;
         i++) {
        reading *read = input_of(s, &from, at, i);
        if (!read || !read->is_pending)
            continue;
        if (read->fallback)
            TRY(branch(s, &from, read->fallback, read,
                       read->fallback->cost - read->cost + COST_LINK / 2, a, &s->paths, err));
        if (read->is_loose)
            TRY(branch(s, &from, read->uncut, read, COST_UNCUT - read->cost, a, &s->paths, err));
    }
    return NNPROBE_OK;
}

static double debt_of(const search *s, const path *p)
{
    double debt = 0;
    bool has_open_link = false;
    for (size_t i = 0; i < s->sites.slot_count; i++) {
        const reading *r = p->live[i];
        debt += r && !r->cut && !r->is_confirmed ? fmax((double)r->lineage.steps, 1) : 0;
        has_open_link |=
            r && r->cut &&
            (r->cut->link.kind != LINK_SAME || (r->cut->agreed && r->cost >= COST_LINK));
    }
    return debt + (has_open_link ? 1 + COST_UNCLOSED : 0);
}

static void finish_site(search *s, path *p, size_t index)
{
    const site *at = &s->sites.items[index];
    const reading *taken = p->live[at->slot];
    if (at->feeds_blocked && !taken->cut)
        p->cost += fmax((double)taken->lineage.steps, 1) + COST_UNCUT;
    for (size_t i = 0; i < at->region.leaves.count; i++) {
        const site *read = s->sites.by_value[at->region.leaves.items[i]];
        if (read && read != at && read->last_reader == index)
            p->live[read->slot] = NULL;
    }
    if (at->last_reader == index)
        p->live[at->slot] = NULL;
    p->debt = debt_of(s, p);
}

static int order_of(double first, double second, const path *a, const path *b)
{
    return first != second ? (first > second) - (first < second)
                           : (a->rank > b->rank) - (a->rank < b->rank);
}

static int cheapest_first(const void *left, const void *right)
{
    const path *a = left, *b = right;
    return order_of(a->cost, b->cost, a, b);
}

static int tightest_first(const void *left, const void *right)
{
    const path *a = left, *b = right;
    return order_of(a->debt, b->debt, a, b);
}

static int safest_first(const void *left, const void *right)
{
    const path *a = left, *b = right;
    return order_of(a->cost + a->debt, b->cost + b->debt, a, b);
}

static bool is_settled_by_now(const search *s, const reading *r, size_t index)
{
    return r &&
           max_size(r->site->first_reader, (size_t)(r->site - s->sites.items)) + UNDECIDED_SITES <=
               index;
}

/* Two readings of a long-lived site, such as a mask, would otherwise double all paths for good. */
static bool share_future(const search *s, const path *a, const path *b, size_t index)
{
    for (size_t i = 0; i < s->sites.slot_count; i++)
        if (!are_alike(a->live[i], b->live[i]) && !is_settled_by_now(s, a->live[i], index))
            return false;
    return true;
}

/* Moves the best path from `place` on there; with `faults`, the best that has so many. */
static size_t promote(path_list *all, size_t place, const size_t *faults,
                      int (*order)(const void *, const void *))
{
    path *best = NULL;
    for (path *p = all->items + place; p < all->items + all->count; p++)
        if ((!faults || p->faults == *faults) && (!best || order(p, best) < 0))
            best = p;
    if (!best || place == MOST_PATHS)
        return place;
    path held = all->items[place];
    all->items[place] = *best;
    *best = held;
    return place + 1;
}

/* Paths compete only with those that assume as many faults. The cheapest stay, in case all that
 * they have left open agrees, and the safest, in case it does not. */
static void keep_varied(path_list *all)
{
    size_t fewest = SIZE_MAX, kept = promote(all, 0, NULL, safest_first);
    for (size_t i = 0; i < all->count; i++)
        fewest = min_size(fewest, all->items[i].faults);
    for (size_t faults = fewest; faults < fewest + MOST_PATHS; faults++) {
        for (size_t i = 0; i < (faults == fewest + 1 ? MOST_PATHS / 2 : MOST_PATHS / 4); i++)
            kept = promote(all, kept, &faults, i % 2 ? safest_first : cheapest_first);
    }
    all->count = kept;
}

/* Paths that have the same future are one. */
static void prune(search *s, size_t index, path_list *next)
{
    if (!next->items)
        return;
    qsort(next->items, next->count, sizeof(path), cheapest_first);
    double bound = INFINITY;
    for (size_t i = 0; i < next->count; i++)
        bound = fmin(bound, next->items[i].cost + next->items[i].debt + COST_UNCLOSED);
    size_t kept = 0;
    for (size_t i = 0; i < next->count; i++) {
        /* The cheapest may have agreed by chance, so a path that all agrees with outlasts it. */
        if (next->items[i].cost >
            bound + (next->items[i].debt == 0 && next->items[i].has_agreed ? 1 : 0))
            continue;
        size_t like = 0;
        while (like < kept && !share_future(s, &next->items[like], &next->items[i], index))
            like++;
        if (like == kept)
            next->items[kept++] = next->items[i];
        else if (next->items[i].cost + next->items[i].debt <
                 next->items[like].cost + next->items[like].debt - COST_UNCLOSED)
            next->items[like] = next->items[i];
    }
    next->count = kept;
    if (kept > MOST_PATHS)
        keep_varied(next);
    /* What the tighter paths find at the next site can refute the looser ones. */
    qsort(next->items, next->count, sizeof(path), tightest_first);
}

static void release_values(reading *r)
{
    tensors_release(r->values, MOST_PROBES);
    free(r->values);
    r->values = NULL;
}

static void release_unused_values(search *s)
{
    size_t mark = ++s->proposer.mark, kept = 0;
    for (size_t i = 0; i < s->paths.count * s->sites.slot_count; i++) {
        reading *r = s->paths.items[i / s->sites.slot_count].live[i % s->sites.slot_count];
        if (r && (!r->cut || (r->is_pending && r->is_loose)))
            (r->cut ? r->uncut : r)->mark = mark;
    }
    for (size_t i = 0; i < s->valued.count; i++) {
        if (s->valued.items[i]->mark == mark)
            s->valued.items[kept++] = s->valued.items[i];
        else
            release_values(s->valued.items[i]);
    }
    s->valued.count = kept;
}

static void log_paths(const search *s, const site *at)
{
    const flow *const *flows = s->pairing->flows;
    for (const path *p = s->paths.items; s->paths.count > 1 && p < s->paths.items + s->paths.count;
         p++) {
        const trail *t = p->trail;
        while (t && !(t->cut && !t->cut->cut->agreed))
            t = t->earlier;
        LOG_DEBUG(s->proposer.log,
                  "pairing: after \"%s\", a path costs %.3f and owes %.1f; it last blames \"%s\" "
                  "against \"%s\"",
                  flow_name(flows[CANDIDATE], at->region.target), p->cost, p->debt,
                  t ? flow_name(flows[CANDIDATE], pair_tensor(t->cut->cut, CANDIDATE)) : "",
                  t ? flow_name(flows[REFERENCE], pair_tensor(t->cut->cut, REFERENCE)) : "");
    }
}

static nnprobe_status advance(search *s, size_t index, nnprobe_error *err)
{
    const site *at = &s->sites.items[index];
    arena *a = &s->turns[s->turn_count++ % 2];
    arena_free(a);
    path_list next = {0};
    size_t original = s->paths.count;
    s->outcomes.count = 0;
    s->proposer.best.partner = NO_VALUE;
    for (size_t i = 0; i < s->paths.count; i++) {
        outcome result;
        TRY(take_site(s, &s->paths.items[i], at, a, &result, err));
        for (size_t k = 0; k < result.offers.count; k++)
            TRY(branch(s, &s->paths.items[i], result.offers.items[k], NULL,
                       result.offers.items[k]->cost, a, &next, err));
        if (!result.is_settled && i < original)
            TRY(add_fallbacks(s, s->paths.items[i], at, a, err));
    }
    for (size_t i = 0; i < s->paths.count * at->region.leaves.count; i++) {
        reading *read = input_of(s, &s->paths.items[i / at->region.leaves.count], at,
                                 i % at->region.leaves.count);
        if (read)
            read->is_pending = false;
    }
    for (size_t i = 0; i < next.count; i++)
        finish_site(s, &next.items[i], index);
    prune(s, index, &next);
    s->paths = next;
    release_unused_values(s);
    log_paths(s, at);
    return NNPROBE_OK;
}

static nnprobe_status pair_of_leaves(const side *sides, const value_id ids[SIDES],
                                     const tensor_link *link, arena *a, pair *out,
                                     nnprobe_error *err)
{
    *out = (pair){.link = *link, .agreed = true};
    for (int which = 0; which < SIDES; which++)
        TRY(region_of_leaf(&sides[which].flow, ids[which], a, &out->regions[which], err));
    return NNPROBE_OK;
}

nnprobe_status pair_of_input(const input_linking *inputs, size_t input, arena *a, pair *out,
                             nnprobe_error *err)
{
    const side *sides = inputs->sides;
    const input_link *link = &inputs->links[input];
    value_id ids[SIDES] = {sides[REFERENCE].flow.model->main->inputs.items[link->slot],
                           sides[CANDIDATE].flow.model->main->inputs.items[input]};
    TRY(pair_of_leaves(sides, ids, &(tensor_link){.map = link->map}, a, out, err));
    out->fitted = link->fitted;
    return NNPROBE_OK;
}

static nnprobe_status anchor(search *s, const pair *given, path *start, nnprobe_error *err)
{
    const site *at = s->sites.by_value[pair_tensor(given, CANDIDATE)];
    reading *r = ARENA_NEW(&s->arena, reading, 1);
    TRY_ALLOC(r && (r->cut = arena_copy(&s->pairing->arena, given, 1, sizeof *given)), err);
    r->site = at;
    r->has_regions = true;
    s->scout.is_claimed[pair_tensor(given, REFERENCE)] = true;
    /* An input that nothing reads has given up its slot. */
    if (at->last_reader != (size_t)(at - s->sites.items))
        start->live[at->slot] = r;
    TRY_ALLOC(add_trail(s, start, r, NULL), err);
    return NNPROBE_OK;
}

static nnprobe_status anchor_inputs(search *s, const input_linking *inputs, const binding *b,
                                    nnprobe_error *err)
{
    arena *kept = &s->pairing->arena;
    path start = {ARENA_NEW(&s->arena, reading *, s->sites.slot_count)};
    TRY_ALLOC(start.live, err);
    pair x;
    for (size_t i = 0; i < side_input_count(&b->sides[CANDIDATE]); i++) {
        if (!input_is_shared(inputs, CANDIDATE, i))
            continue;
        TRY(pair_of_input(inputs, i, kept, &x, err));
        TRY(anchor(s, &x, &start, err));
    }
    for (const bond *at = b->bonds.items; at && at < b->bonds.items + b->bonds.count; at++) {
        value_id ids[SIDES];
        if (!at->is_state)
            continue;
        for (int which = 0; which < SIDES; which++)
            ids[which] = unfolded_state_before(&b->sides[which].flat,
                                               (size_t)at->ports[which] -
                                                   b->sides[which].model->main->outputs.count);
        TRY(pair_of_leaves(b->sides, ids, &at->link, kept, &x, err));
        TRY(anchor(s, &x, &start, err));
    }
    TRY_ALLOC(LIST_PUSH(&s->arena, &s->paths, start), err);
    return NNPROBE_OK;
}

/* Where one sample's activations fill the budget, only those near the last cuts are kept. */
static void forget_what_is_behind(search *s, size_t index)
{
    enum { SITES_BETWEEN_SWEEPS = 16, NODES_BEHIND = 64 };
    const flow *theirs = s->pairing->flows[REFERENCE];
    size_t reached = SIZE_MAX;
    if (index % SITES_BETWEEN_SWEEPS != 0)
        return;
    for (size_t i = 0; i < s->paths.count; i++) {
        const trail *t = s->paths.items[i].trail;
        while (t && !t->cut)
            t = t->earlier;
        reached =
            min_size(reached, t ? theirs->values[pair_tensor(t->cut->cut, REFERENCE)].position : 0);
    }
    if (reached > NODES_BEHIND)
        tape_forget_before(&s->scout.stages[0].tapes[REFERENCE], reached - NODES_BEHIND);
}

static nnprobe_status keep_best_path(search *s, nnprobe_error *err)
{
    pairing *p = s->pairing;
    const flow *f = p->flows[CANDIDATE];
    TRY_ALLOC(s->paths.items, err);
    qsort(s->paths.items, s->paths.count, sizeof(path), cheapest_first);
    LOG_DEBUG(s->proposer.log, "pairing: the best path costs %.3f", s->paths.items[0].cost);
    for (const trail *t = s->paths.items[0].trail; t; t = t->earlier) {
        if (t->retracted)
            t->retracted->is_retracted = true;
        if (t->cut && !t->cut->is_retracted) {
            TRY(reading_complete(&s->proposer, t->cut, err));
            p->by_candidate[pair_tensor(t->cut->cut, CANDIDATE)] = t->cut->cut;
        }
    }
    for (size_t i = 0; i < f->sites.count; i++) {
        pair *x = p->by_candidate[f->sites.items[i]];
        if (!x)
            continue;
        x->index = p->pairs.count;
        /* A source may stem from another path, whose cut was alike. */
        for (size_t k = 0; k < pair_source_count(x); k++)
            x->sources[k] =
                x->sources[k] ? p->by_candidate[pair_tensor(x->sources[k], CANDIDATE)] : NULL;
        TRY_ALLOC(LIST_PUSH(&p->arena, &p->pairs, x), err);
        LOG_DEBUG(s->proposer.log, "pairing: \"%s\" is cut against \"%s\", %s",
                  flow_name(f, pair_tensor(x, CANDIDATE)),
                  flow_name(p->flows[REFERENCE], pair_tensor(x, REFERENCE)),
                  x->agreed ? "with which it agrees" : "which the sites after it confirm best");
    }
    return NNPROBE_OK;
}

static nnprobe_status run_search(search *s, const input_linking *inputs, const binding *outputs,
                                 const tensor_map *map, nnprobe_error *err)
{
    pairing *p = s->pairing;
    size_t ours = p->flows[CANDIDATE]->model->values.count;
    s->proposer = (proposer){&s->scout, &p->arena, &outputs->sides[CANDIDATE].model->log,
                             ARENA_NEW(&s->arena, const pair *, ours),
                             ARENA_NEW(&s->arena, bool, p->flows[REFERENCE]->model->values.count)};
    p->by_candidate = ARENA_NEW(&p->arena, pair *, ours);
    TRY_ALLOC(s->proposer.stops && s->proposer.is_partner && p->by_candidate, err);
    TRY(sites_find(&s->scout, outputs, map, &s->arena, &s->sites, err));
    TRY(anchor_inputs(s, inputs, outputs, err));
    bool is_crowded = probes_affordable(p->flows[REFERENCE]) == 1;
    for (size_t i = 0; i < s->sites.count; i++) {
        if (s->sites.items[i].region.nodes.count == 0)
            continue;
        if (is_crowded)
            forget_what_is_behind(s, i);
        TRY(advance(s, i, err));
    }
    return keep_best_path(s, err);
}

nnprobe_status search_pairs(const input_linking *inputs, const binding *outputs,
                            const tensor_map *map, const sample_list *probes, thread_pool *pool,
                            pairing *out, nnprobe_error *err)
{
    *out = (pairing){.flows = {&outputs->sides[REFERENCE].flow, &outputs->sides[CANDIDATE].flow}};
    search s = {.pairing = out};
    nnprobe_status status = scout_create(out, probes, pool, &s.scout, err);
    status = status == NNPROBE_OK ? run_search(&s, inputs, outputs, map, err) : status;
    for (size_t i = 0; i < s.valued.count; i++)
        release_values(s.valued.items[i]);
    scout_free(&s.scout);
    arena_free(&s.turns[0]);
    arena_free(&s.turns[1]);
    arena_free(&s.arena);
    return status;
}
