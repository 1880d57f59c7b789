#include "analysis/compare/misplaced.h"

#include <math.h>

#include "ops/direct.h"

/* One tensor on its way into a node, in each model. */
typedef struct operands {
    const node *own_user, *their_user;
    value_id own, theirs;
    const pair *source;
} operands;

/* The leaf of which a tensor is only a view or a conversion, or NO_VALUE. */
static value_id leaf_behind(const flow *f, const region *r, value_id id)
{
    while (id != NO_VALUE && !id_list_has(&r->leaves, id)) {
        const node *maker = flow_producer(f, id);
        id = maker && flow_passes_through(f, maker) ? maker->inputs.items[0] : NO_VALUE;
    }
    return id;
}

/* The one node of the region that computes on the leaf, and the input by which it does. */
static const node *only_user(const flow *f, const region *r, value_id leaf, value_id *operand)
{
    const node *found = NULL;
    for (size_t i = 0; i < r->nodes.count; i++) {
        const node *n = r->nodes.items[i];
        for (size_t j = 0; j < n->inputs.count && !flow_passes_through(f, n); j++) {
            if (leaf_behind(f, r, n->inputs.items[j]) != leaf)
                continue;
            if (found)
                return NULL;
            found = n;
            *operand = n->inputs.items[j];
        }
    }
    return found;
}

static nnprobe_status agree_under(const tensor *own, const tensor *theirs, const permutation *map,
                                  bool *out, nnprobe_error *err)
{
    /* Both hold the source's values, which at most a second quantizer has touched. */
    const double most_error = 1e-2;
    tensor moved;
    tensor_form form = real_form(&own->shape);
    TRY(cross_to_candidate(theirs, NULL, map, &form, &moved, err));
    error_sums sums = {0};
    error_sums_add(&sums, moved.data, own->data, tensor_count(own));
    tensor_release(&moved);
    *out = sums.error <= most_error * sums.signal;
    return NNPROBE_OK;
}

/* The two nodes' own conventions may call for a transpose. */
static bool is_called_for(const pairing *p, const operands *o, const permutation *map)
{
    const node_traits *ours = flow_traits(p->candidate, o->own_user);
    const node_traits *theirs = flow_traits(p->reference, o->their_user);
    if (ours->channels != CHANNELS_UNKNOWN && theirs->channels != CHANNELS_UNKNOWN) {
        const shape *own = &flow_facts(p->candidate, o->own)->shape,
                    *other = &flow_facts(p->reference, o->theirs)->shape;
        permutation own_layout = flow_layout_of(ours->channels, own->rank),
                    layout = flow_layout_of(theirs->channels, other->rank), due;
        /* Maps that differ only in axes of size 1 move the same elements. */
        return !index_map_between(&layout, other, &own_layout, own, &due) ||
               index_maps_are_alike(&due, map, other);
    }
    bool is_same_operator = strcmp(o->own_user->op, o->their_user->op) == 0;
    if (map->rank == 0 || (!is_same_operator && index_map_moves_channels(map)))
        return true;
    /* A matrix product may take its operand transposed by an attribute. */
    return ours->layer.present && !flow_is_layer(p->candidate, o->own_user) && !is_same_operator &&
           map->axes[map->rank - 1] == map->rank - 2 && map->axes[map->rank - 2] == map->rank - 1;
}

static nnprobe_status place_operand(const pairing *p, const operands *o, const tensor real[2],
                                    bool *is_misplaced, permutation *found, nnprobe_error *err)
{
    index_maps maps = index_maps_possible(&real[1].shape, &real[0].shape);
    shape own_sizes = shape_squeeze(&real[0].shape), their_sizes = shape_squeeze(&real[1].shape);
    *is_misplaced = maps.count > 1 || shape_equal(&own_sizes, &their_sizes);
    for (size_t i = 0; i < maps.count && *is_misplaced; i++) {
        bool agree;
        TRY(agree_under(&real[0], &real[1], &maps.items[i], &agree, err));
        bool keeps_sizes = maps.items[i].rank > 0 || shape_equal(&own_sizes, &their_sizes);
        if (agree && keeps_sizes && is_called_for(p, o, &maps.items[i]))
            *is_misplaced = false;
        else if (agree)
            *found = maps.items[i];
    }
    return NNPROBE_OK;
}

/* The last view in a region on the way to `id`, a transposing one if there is any; or NULL. */
static const node *view_before(const flow *f, const region *r, value_id id)
{
    const node *found = NULL;
    while (!id_list_has(&r->leaves, id)) {
        const node *maker = flow_producer(f, id);
        if (!maker || node_input(maker, 0) == NO_VALUE)
            break;
        if (flow_traits(f, maker)->transpose.rank > 0)
            return maker;
        if (!found && flow_traits(f, maker)->role == ROLE_VIEW)
            found = maker;
        id = maker->inputs.items[0];
    }
    return found;
}

static bool is_odd(const permutation *map)
{
    return map->rank > 0 && !index_map_moves_channels(map);
}

/* Nodes that work on each element agree under any transpose, so it may lie several pairs back. */
static const node *blamed_view(const pairing *p, const pair *x, const operands *o)
{
    const node *view = view_before(p->candidate, &x->own, o->own);
    for (const pair *at = o->source; at && is_odd(&at->map) && at->own.leaves.count > 0;) {
        const node *earlier = view_before(p->candidate, &at->own, at->own.target);
        view = earlier ? earlier : view;
        at = pairing_source(p, at->own.leaves.items[0]);
    }
    return view;
}

static nnprobe_status check_operands(const local_run *l, const pair *x, const operands *o,
                                     misplacement *out, nnprobe_error *err)
{
    const pairing *p = l->pairing;
    tensor real[2] = {{0}};
    permutation found = {0};
    bool is_misplaced = false;
    nnprobe_status status = tensor_to_real(
        run_peek(l->own, o->own), flow_facts(p->candidate, o->own)->quantization, &real[0], err);
    if (status == NNPROBE_OK)
        status = tensor_to_real(run_peek(l->shadow, o->theirs),
                                flow_facts(p->reference, o->theirs)->quantization, &real[1], err);
    if (status == NNPROBE_OK)
        status = place_operand(p, o, real, &is_misplaced, &found, err);
    tensors_release(real, 2);
    if (is_misplaced)
        *out = (misplacement){o->own_user, blamed_view(p, x, o), found};
    return status;
}

/* The local error with one transposing node replaced by a plain reshape. */
static nnprobe_status error_without(const local_run *l, const region *r, size_t place,
                                    const tensor *expected, double *out, nnprobe_error *err)
{
    const flow *f = l->pairing->candidate;
    const node *view = r->nodes.items[place];
    tensor unmoved = tensor_share(run_peek(l->own, view->inputs.items[0])), real;
    unmoved.shape = run_peek(l->own, view->outputs.items[0])->shape;
    region_drop_from(r, place, l->own);
    run_set(l->own, view->outputs.items[0], &unmoved);
    tensor_release(&unmoved);
    TRY(region_run(f, r, l->own, NULL, err));
    TRY(tensor_to_real(run_peek(l->own, r->target), flow_facts(f, r->target)->quantization, &real,
                       err));
    error_sums sums = {0};
    if (tensor_count(&real) == tensor_count(expected))
        error_sums_add(&sums, expected->data, real.data, tensor_count(&real));
    tensor_release(&real);
    *out = sums.mismatches > 0 || sums.count == 0 ? INFINITY : sums.error;
    return NNPROBE_OK;
}

/* From the last to the first, so that each try finds the earlier tensors as they were. */
static nnprobe_status find_stray_transpose(const local_run *l, const region *r,
                                           const tensor *expected, double error, misplacement *out,
                                           nnprobe_error *err)
{
    enum { MOST_TRIED = 12 };
    const flow *f = l->pairing->candidate;
    double least = error / 16, without;
    size_t tried = 0, first_changed = r->nodes.count;
    for (size_t place = r->nodes.count; place-- > 0 && tried < MOST_TRIED;) {
        const node *n = r->nodes.items[place];
        const permutation *order = &flow_traits(f, n)->transpose;
        if (order->rank == 0 || !flow_passes_through(f, n) || !run_peek(l->own, n->inputs.items[0]))
            continue;
        tried++;
        first_changed = place;
        TRY(error_without(l, r, place, expected, &without, err));
        if (without < least) {
            least = without;
            const node *user = flow_next_step(f, n->outputs.items[0]);
            *out = (misplacement){user ? user : n, n, *order};
        }
    }
    region_drop_from(r, first_changed, l->own);
    return region_run(f, r, l->own, NULL, err);
}

nnprobe_status misplaced_find(const local_run *l, const pair *x, const tensor *expected,
                              pair_stats *s, nnprobe_error *err)
{
    const pairing *p = l->pairing;
    misplacement *out = &s->misplacement;
    if (x->own.compute_count > 0)
        TRY(find_stray_transpose(l, &x->own, expected, s->local.error, out, err));
    for (size_t i = 0; i < x->own.leaves.count && !out->user; i++) {
        operands o = {.source = pairing_source(p, x->own.leaves.items[i])};
        if (!o.source || !portion_is_all(&o.source->portion))
            continue;
        o.own_user = only_user(p->candidate, &x->own, o.source->own.target, &o.own);
        o.their_user = only_user(p->reference, &x->shadow, o.source->shadow.target, &o.theirs);
        if (o.own_user && o.their_user &&
            flow_are_kin(p->candidate, o.own_user, p->reference, o.their_user))
            TRY(check_operands(l, x, &o, out, err));
    }
    return NNPROBE_OK;
}
