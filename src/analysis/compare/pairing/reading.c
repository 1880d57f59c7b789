#include "analysis/compare/pairing/reading.h"

#include "base/numbers.h"

static void extend_lineage(const pairing *p, lineage *own, const reading *input)
{
    const flow_value *theirs = p->flows[REFERENCE]->values;
    const pair *source = input->cut ? input->cut : input->lineage.source;
    if (source && (!own->source || theirs[pair_tensor(source, REFERENCE)].position >
                                       theirs[pair_tensor(own->source, REFERENCE)].position))
        own->source = source;
    own->has_open_link |=
        input->cut ? input->cut->link.kind != LINK_SAME : input->lineage.has_open_link;
    if (input->cut)
        return;
    own->layers = max_size(own->layers, input->lineage.layers);
    own->depth = max_size(own->depth, input->lineage.depth);
    own->steps = max_size(own->steps, input->is_confirmed ? 0 : input->lineage.steps);
    own->work |= input->lineage.work;
}

static nnprobe_status load_leaves(stage *on, const reading *r, size_t probe, scene *s,
                                  nnprobe_error *err)
{
    const id_list *leaves = &r->site->region.leaves;
    for (size_t i = 0; i < leaves->count; i++) {
        const reading *input = r->inputs[i];
        const tensor *given = input && input->values ? &input->values[probe] : &(tensor){0};
        if (input && input->cut) {
            TRY(stage_stored(on, input->cut, &s->leaves[CANDIDATE][i], err));
            continue;
        }
        if (!input)
            TRY(tape_get(&on->tapes[CANDIDATE], leaves->items[i], &given, err));
        if (!given->data)
            return error_invalid(err, "an input could not be computed");
        s->leaves[CANDIDATE][i] = tensor_share(given);
    }
    return NNPROBE_OK;
}

/* Values from a wrong partner may well stop a node, as an index out of range does. */
static nnprobe_status tolerate(nnprobe_status status, nnprobe_error *err)
{
    return status == NNPROBE_ERROR_CANCELLED || error_is_no_memory(status, err) ? status
                                                                                : NNPROBE_OK;
}

nnprobe_status reading_compute(proposer *w, reading *r, nnprobe_error *err)
{
    scout *s = w->scout;
    const flow *f = s->pairing->flows[CANDIDATE];
    const region *own = &r->site->region;
    for (size_t i = 0; i < own->leaves.count; i++)
        if (r->inputs[i])
            extend_lineage(s->pairing, &r->lineage, r->inputs[i]);
    bool finishes = own->last_step && flow_finishes_step(f, own->main_node) && r->lineage.steps > 0;
    r->lineage.layers += own->layer_count;
    r->lineage.depth += own->compute_count;
    r->lineage.steps += own->step_count - (finishes && own->step_count > 0);
    r->lineage.work |= own->work;
    pair alone = {.regions[CANDIDATE] = *own};
    for (size_t i = 0; i < s->probe_count; i++) {
        arena scratch = {0};
        scene on = {
            &alone, s->stages[i].sample, {NULL, ARENA_NEW(&scratch, tensor, own->leaves.count)}};
        TRY_ALLOC(on.leaves[CANDIDATE], err);
        const tensor *made;
        nnprobe_status status = load_leaves(&s->stages[i], r, i, &on, err);
        status = status == NNPROBE_OK ? rig_run(&s->rig, &on, CANDIDATE, NULL, &made, err) : status;
        if (status == NNPROBE_OK)
            r->values[i] = tensor_share(made);
        rig_clear(&s->rig);
        tensors_release(on.leaves[CANDIDATE], own->leaves.count);
        arena_free(&scratch);
        TRY(tolerate(status, err));
    }
    return NNPROBE_OK;
}

reading *reading_cut(proposer *w, reading *uncut, value_id partner, const tensor_link *link)
{
    reading *r = ARENA_NEW(w->kept, reading, 1);
    pair *cut = ARENA_NEW(w->kept, pair, 1);
    if (!r || !cut)
        return NULL;
    *cut = (pair){.regions = {{partner}, {uncut->site->region.target}}, .link = *link};
    *r = (reading){uncut->site, cut, .uncut = uncut};
    return r;
}

static bool is_source(const void *context, value_id id)
{
    return ((const proposer *)context)->stops[id] != NULL;
}

/* Gathers the cuts that an uncut reading goes back to. */
static nnprobe_status gather_sources(proposer *w, reading *from, arena *a, reading_list *out,
                                     nnprobe_error *err)
{
    reading_list open = {0};
    w->mark++;
    TRY_ALLOC(LIST_PUSH(a, &open, from), err);
    while (open.count > 0) {
        const reading *r = open.items[--open.count];
        for (size_t i = 0; i < r->site->region.leaves.count; i++) {
            reading *input = r->inputs[i];
            if (!input || input->mark == w->mark)
                continue;
            input->mark = w->mark;
            TRY_ALLOC(input->cut ? LIST_PUSH(a, out, input) : LIST_PUSH(a, &open, input), err);
        }
    }
    return NNPROBE_OK;
}

typedef struct shadow_bounds {
    const scout *scout;
    const reading_list *sources;
    const bool *is_partner;    /* By the reference's value. */
    size_t claims_bind_before; /* Other pairs' tensors end the region before this position. */
} shadow_bounds;

static bool ends_shadow(const void *context, value_id id)
{
    const shadow_bounds *b = context;
    return b->is_partner[id] ||
           (b->scout->is_claimed[id] &&
            b->scout->pairing->flows[REFERENCE]->values[id].position < b->claims_bind_before);
}

static size_t sources_reached(const shadow_bounds *b, const region *shadow)
{
    size_t count = 0;
    for (size_t i = 0; i < shadow->leaves.count; i++)
        count += b->is_partner[shadow->leaves.items[i]];
    return count;
}

static nnprobe_status find_shadow(proposer *w, shadow_bounds *b, size_t partners, pair *x,
                                  nnprobe_error *err)
{
    scout *s = w->scout;
    const flow *f = s->pairing->flows[REFERENCE];
    region *shadow = &x->regions[REFERENCE], wider;
    value_id target = shadow->target;
    if (b->is_partner[target])
        return region_of_leaf(f, target, w->kept, shadow, err);
    TRY(region_find(&s->finders[REFERENCE], target, ends_shadow, b, w->kept, shadow, err));
    /* What another path has claimed may lie inside this one's segment. */
    bool lacks_layers = shadow->layer_count < pair_own(x)->layer_count;
    if (sources_reached(b, shadow) == partners && !lacks_layers)
        return NNPROBE_OK;
    /* The candidate may compute a second time what the reference computes once. */
    for (size_t i = 0; i < b->sources->count; i++) {
        value_id partner = pair_tensor(b->sources->items[i]->cut, REFERENCE);
        if (lacks_layers || !id_list_has(&shadow->leaves, partner))
            b->claims_bind_before = min_size(b->claims_bind_before, f->values[partner].position);
    }
    TRY(region_find(&s->finders[REFERENCE], target, ends_shadow, b, w->kept, &wider, err));
    if ((sources_reached(b, &wider) > sources_reached(b, shadow) ||
         (lacks_layers && wider.layer_count > shadow->layer_count)) &&
        wider.layer_count <= max_size(shadow->layer_count, pair_own(x)->layer_count))
        *shadow = wider;
    return NNPROBE_OK;
}

static nnprobe_status find_regions(proposer *w, const reading_list *sources, pair *x,
                                   nnprobe_error *err)
{
    region *own = &x->regions[CANDIDATE];
    size_t partners = 0;
    for (size_t i = 0; i < sources->count; i++) {
        const pair *source = sources->items[i]->cut;
        w->stops[pair_tensor(source, CANDIDATE)] = source;
        partners += !w->is_partner[pair_tensor(source, REFERENCE)];
        w->is_partner[pair_tensor(source, REFERENCE)] = true;
    }
    TRY(region_find(&w->scout->finders[CANDIDATE], own->target, is_source, w, w->kept, own, err));
    TRY_ALLOC(x->sources = ARENA_NEW(w->kept, const pair *, own->leaves.count), err);
    for (size_t i = 0; i < own->leaves.count; i++)
        x->sources[i] = w->stops[own->leaves.items[i]];
    return find_shadow(w, &(shadow_bounds){w->scout, sources, w->is_partner, SIZE_MAX}, partners, x,
                       err);
}

nnprobe_status reading_complete(proposer *w, reading *cut, nnprobe_error *err)
{
    if (cut->has_regions)
        return NNPROBE_OK;
    cut->has_regions = true;
    arena scratch = {0};
    reading_list sources = {0};
    nnprobe_status status = gather_sources(w, cut->uncut, &scratch, &sources, err);
    status = status == NNPROBE_OK ? find_regions(w, &sources, cut->cut, err) : status;
    for (size_t i = 0; i < sources.count; i++) {
        w->stops[pair_tensor(sources.items[i]->cut, CANDIDATE)] = NULL;
        w->is_partner[pair_tensor(sources.items[i]->cut, REFERENCE)] = false;
    }
    arena_free(&scratch);
    return status;
}

static nnprobe_status measure_probes(scout *s, pair *x, arena *a, residual *total,
                                     nnprobe_error *err)
{
    double least_floor = INFINITY;
    for (size_t i = 0; i < s->probe_count; i++) {
        scene on;
        residual one;
        nnprobe_status status = scene_load(&s->stages[i], x, NULL, true, &on, err);
        status = status == NNPROBE_OK ? rig_measure(&s->rig, &on, NULL, a, &one, err) : status;
        rig_clear(&s->rig);
        scene_free(&on);
        TRY(status);
        TRY_ALLOC(i > 0 || residual_create(one.channels, a, total), err);
        residual_merge(total, &one);
        least_floor = fmin(least_floor, residual_inner(&one) / one.local.signal);
        if (residual_excess(total) > square(SAMPLE_MARGIN))
            break;
    }
    x->known_floor = isfinite(least_floor) && pair_is_reduced(x) && !pair_is_discrete(s->pairing, x)
                         ? least_floor
                         : 0;
    return NNPROBE_OK;
}

nnprobe_status reading_measure(proposer *w, reading *cut, double *error, nnprobe_error *err)
{
    const pairing *p = w->scout->pairing;
    pair *x = cut->cut;
    arena scratch = {0};
    residual total;
    TRY(reading_complete(w, cut, err));
    nnprobe_status status = measure_probes(w->scout, x, &scratch, &total, err);
    double excess = status == NNPROBE_OK ? residual_excess(&total) : INFINITY;
    *error = status == NNPROBE_OK ? residual_error(&total) : 1;
    x->agreed = excess <= 1;
    for (size_t i = 0; x->agreed && *error < RESEMBLANCE && i < cut->site->region.leaves.count; i++)
        if (cut->uncut->inputs[i] && (cut->site->region.work & WORK_PRODUCT))
            cut->uncut->inputs[i]->is_confirmed = true;
    LOG_DEBUG(w->log,
              "pairing: \"%s\" against \"%s\" by link %d: error %.3g, %.3g times its floor%s%s",
              flow_name(p->flows[CANDIDATE], pair_tensor(x, CANDIDATE)),
              flow_name(p->flows[REFERENCE], pair_tensor(x, REFERENCE)), (int)x->link.kind, *error,
              excess, status == NNPROBE_OK ? "" : ": ", status == NNPROBE_OK ? "" : err->message);
    arena_free(&scratch);
    return tolerate(status, err);
}
