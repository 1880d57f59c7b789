#include "analysis/compare/pairing/partners.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/compare/link/index_map.h"
#include "analysis/compare/link/likeness.h"
#include "base/numbers.h"

enum { GLANCED_VALUES = 24, BY_VALUE = 6, BY_STRUCTURE = 4 };

size_t probes_affordable(const flow *reference)
{
    /* More probes only help where tensors are small, and those models are quick. */
    const size_t small = PROBE_BYTES / 64;
    size_t size = 1;
    for (size_t i = 0; i < reference->sites.count; i++) {
        const value_facts *site = flow_facts(reference, reference->sites.items[i]);
        size += shape_count(&site->shape) * dtype_size(site->dtype);
    }
    return size <= small ? MOST_PROBES : 2 * size <= PROBE_BYTES ? 2 : 1;
}

/* A transposed view may have an order that no one map of its origin gives, as split heads do. */
static bool may_be_partner(const flow *f, value_id id)
{
    const node *maker = flow_producer(f, id);
    return f->values[id].is_site ||
           (maker && flow_traits(f, maker)->transpose.rank > 0 && !f->values[id].is_code);
}

nnprobe_status scout_create(const pairing *p, const sample_list *probes, thread_pool *pool,
                            scout *out, nnprobe_error *err)
{
    *out = (scout){.pairing = p, .anchor = NO_VALUE};
    bool *wanted[SIDES];
    for (int which = 0; which < SIDES; which++) {
        const flow *f = p->flows[which];
        TRY_ALLOC(wanted[which] = ARENA_NEW(&out->arena, bool, f->model->values.count), err);
        TRY_ALLOC(region_finder_create(f, &out->arena, &out->finders[which]), err);
        for (size_t id = 0; id < f->model->values.count; id++)
            wanted[which][id] = f->values[id].carries_data
                                    ? which == REFERENCE && may_be_partner(f, (value_id)id)
                                    : f->values[id].users.count > 0;
    }
    const model *theirs = p->flows[REFERENCE]->model;
    out->is_claimed = ARENA_NEW(&out->arena, bool, theirs->values.count);
    out->visits = ARENA_NEW(&out->arena, size_t, theirs->main->node_count);
    out->is_spent = ARENA_NEW(&out->arena, bool, theirs->main->node_count);
    out->spent_users = ARENA_NEW(&out->arena, size_t, theirs->values.count);
    TRY_ALLOC(out->is_claimed && out->visits && out->is_spent && out->spent_users, err);
    while (out->probe_count < probes->count) {
        stage *next = &out->stages[out->probe_count];
        TRY(stage_create(p, wanted, pool, &out->stages[out->probe_count++], err));
        stage_start(next, &probes->items[out->probe_count - 1]);
    }
    TRY(rig_create(p, pool, &out->rig, err));
    out->rig.forgives_overflow = true;
    return NNPROBE_OK;
}

void scout_free(scout *s)
{
    rig_free(&s->rig);
    for (size_t i = 0; i < s->probe_count; i++)
        stage_free(&s->stages[i]);
    arena_free(&s->arena);
}

void scout_claim(scout *s, const pair *x)
{
    if (x->link.slice.length > 0)
        return;
    s->is_claimed[pair_tensor(x, REFERENCE)] = true;
    for (size_t i = 0; i < pair_shadow(x)->nodes.count; i++)
        s->is_spent[pair_shadow(x)->nodes.items[i]->index] = true;
}

/* Converters mostly keep the order of like branches, so of very many the next few are tried first.
 * A value lists its users from the last to the first. */
static node_list next_users(scout *s, value_id id, bool narrows)
{
    enum { NEXT_FEW = 16 };
    node_list users = s->pairing->flows[REFERENCE]->values[id].users;
    if (!narrows || users.count <= 2 * (size_t)NEXT_FEW)
        return users;
    size_t *spent = &s->spent_users[id];
    while (*spent < users.count && s->is_spent[users.items[users.count - 1 - *spent]->index])
        ++*spent;
    size_t left = users.count - *spent, taken = min_size(left, NEXT_FEW);
    s->was_narrowed = true;
    return (node_list){users.items + left - taken, taken};
}

/* How much of what follows from the anchor a walk takes in. */
typedef enum reach {
    /* As the next, but not along skip connections to the layers of later blocks: the reference
     * would have to be run, and held, that far ahead. */
    REACH_NEARBY,
    REACH_NEXT_USERS,
    REACH_ALL
} reach;

static bool lies_beyond(const flow *f, const node *n, size_t layer_depth)
{
    value_id id = n->outputs.count > 0 ? n->outputs.items[0] : NO_VALUE;
    return id != NO_VALUE && f->values[id].layer_depth > layer_depth;
}

/* A decomposed operator is a few dozen nodes, and may hold layers of its own. One recurrent node
 * may stand for any number. */
static nnprobe_status walk_from_anchor(scout *s, const lineage *behind, reach far,
                                       nnprobe_error *err)
{
    enum { SPARE_LAYERS = 2, SPARE_DEPTH = 48 };
    const flow *f = s->pairing->flows[REFERENCE];
    value_id anchor = pair_tensor(behind->source, REFERENCE);
    bool is_open = (behind->work & WORK_REPEATS) != 0;
    size_t layers = is_open ? SIZE_MAX : behind->layers + SPARE_LAYERS;
    size_t depth = is_open ? SIZE_MAX : behind->depth + SPARE_DEPTH;
    if (anchor == s->anchor && !s->was_narrowed && !s->was_shortened && layers <= s->most_layers &&
        depth <= s->most_depth)
        return NNPROBE_OK;
    /* Twice as far as needed, so that a long run of uncut sites walks only a few times. */
    s->most_layers = anchor == s->anchor && !is_open ? layers + behind->layers : layers;
    s->most_depth = is_open ? depth : depth + behind->depth + SPARE_DEPTH / 4;
    s->anchor = anchor;
    s->reached.count = 0;
    s->was_narrowed = s->was_shortened = false;
    s->visit++;
    TRY_ALLOC(LIST_PUSH(&s->arena, &s->reached, ((descendant){anchor})), err);
    for (size_t next = 0; next < s->reached.count; next++) {
        descendant here = s->reached.items[next];
        node_list some = next_users(s, here.id, far != REACH_ALL), *users = &some;
        for (size_t i = users->count; i-- > 0;) {
            const node *user = users->items[i];
            descendant made = {0, here.layers + flow_is_layer(f, user),
                               here.depth + !flow_passes_through(f, user)};
            if (s->visits[user->index] == s->visit || made.layers > s->most_layers ||
                made.depth > s->most_depth)
                continue;
            if (far == REACH_NEARBY && !is_open &&
                lies_beyond(f, user, f->values[anchor].layer_depth + layers)) {
                s->was_shortened = true;
                continue;
            }
            s->visits[user->index] = s->visit;
            for (size_t k = 0; k < user->outputs.count; k++)
                if ((made.id = user->outputs.items[k]) != NO_VALUE &&
                    f->values[made.id].carries_data)
                    TRY_ALLOC(LIST_PUSH(&s->arena, &s->reached, made), err);
        }
    }
    return NNPROBE_OK;
}

static double gap(size_t a, size_t b)
{
    return fabs((double)a - (double)b);
}

/* The order of the terms is what counts: layers, then kinship, then all else. */
static option option_of(const scout *s, const question *q, const descendant *d)
{
    const flow *ours = s->pairing->flows[CANDIDATE], *theirs = s->pairing->flows[REFERENCE];
    const flow_value *v = &theirs->values[d->id];
    const node *own = flow_step_head(ours, q->site), *other = flow_step_head(theirs, d->id);
    option o = {d->id, .is_parallel = d->layers == q->lineage.layers && v->ends_step};
    o.is_kin = q->lineage.depth == 0
                   ? d->depth == 0
                   : d->depth > 0 && own && other && flow_are_kin(ours, own, theirs, other);
    bool is_other_product =
        o.is_kin && own && other && flow_is_layer(ours, own) != flow_is_layer(theirs, other);
    o.is_reshaped = shape_squeeze(flow_shape(ours, q->site)).rank !=
                    shape_squeeze(flow_shape(theirs, d->id)).rank;
    bool same_name = strcmp(flow_name(ours, q->site), flow_name(theirs, d->id)) == 0;
    /* A skip connection leads to the layers of later blocks without passing any. */
    size_t depth =
        v->layer_depth - theirs->values[pair_tensor(q->lineage.source, REFERENCE)].layer_depth;
    bool is_further = q->only == NO_VALUE && q->lineage.layers > 0 && depth > q->lineage.layers;
    o.distance = 3 * is_further + 8 * gap(d->layers, q->lineage.layers) + 4 * !o.is_kin +
                 2 * is_other_product + o.is_reshaped + 2 * (d->depth > 0 && s->is_claimed[d->id]) +
                 (v->ends_step != ours->values[q->site].ends_step) +
                 (!v->is_site || (v->origin != d->id && !flow_own_grid(theirs, d->id))) +
                 fmin(gap(d->depth, q->lineage.depth), 16) / 4 + 0.1 * !same_name;
    return o;
}

static bool moves_into(const permutation *map, const shape *theirs, const shape *ours)
{
    if (map->rank != 0 && map->rank != theirs->rank)
        return false;
    shape moved = link_moved_shape(&(tensor_link){.map = *map}, theirs);
    shape bare = shape_squeeze(&moved), own = shape_squeeze(ours);
    return shape_equal(&bare, &own);
}

/* Empty where nothing speaks for one map over another. */
static index_maps expected_maps(const scout *s, const question *q, const option *o)
{
    const flow *ours = s->pairing->flows[CANDIDATE], *theirs = s->pairing->flows[REFERENCE];
    const shape *own = flow_shape(ours, q->site);
    shape piece = slice_shape(&o->link.slice, flow_shape(theirs, o->partner));
    const permutation *inherited = &q->lineage.source->link.map;
    index_maps maps = {0};
    maps.count = index_map_between(&theirs->values[o->partner].layout, &piece,
                                   &ours->values[q->site].layout, own, &maps.items[0]);
    if (maps.count > 0 && (q->lineage.work & WORK_PRODUCT))
        return maps;
    bool has_layouts = maps.count > 0;
    if (moves_into(inherited, &piece, own) &&
        !(has_layouts && index_maps_are_alike(inherited, &maps.items[0], &piece)))
        maps.items[maps.count++] = *inherited;
    if (!has_layouts && inherited->rank > 0 && moves_into(&(permutation){0}, &piece, own))
        maps.items[maps.count++] = (permutation){0};
    return maps;
}

static nnprobe_status look_at(scout *s, const question *q, size_t most, option *o,
                              nnprobe_error *err)
{
    const flow *ours = s->pairing->flows[CANDIDATE], *theirs = s->pairing->flows[REFERENCE];
    likeness_sums sums = {0};
    for (size_t i = 0; i < s->probe_count && (i == 0 || most > GLANCED_VALUES || sums.line.yy == 0);
         i++) {
        const tensor *truth;
        TRY(tape_get(&s->stages[i].tapes[REFERENCE], o->partner, &truth, err));
        if (holds_numbers(truth) && q->values[i].data)
            TRY(likeness_add(&sums, &o->link, &q->values[i], NULL, truth,
                             flow_facts(theirs, o->partner)->quantization, most, err));
    }
    o->is_blank = sums.line.yy == 0;
    o->error = likeness_error(&sums);
    o->line_error = fmin(o->error, sums.line.count > 3 ? line_fit(&sums.line).misfit : 1);
    if (ours->lacks_scales && !theirs->lacks_scales && flow_own_grid(ours, q->site))
        o->error = o->line_error;
    return NNPROBE_OK;
}

/* The expected maps, and the best of the others if it fits far better. */
static nnprobe_status add_maps(scout *s, const question *q, option o, arena *a, option_list *out,
                               nnprobe_error *err)
{
    index_maps expected = expected_maps(s, q, &o);
    double least = INFINITY;
    o.is_expected = true;
    for (size_t i = 0; i < expected.count; i++) {
        o.link.map = expected.items[i];
        TRY(look_at(s, q, GLANCED_VALUES, &o, err));
        TRY_ALLOC(LIST_PUSH(a, out, o), err);
        least = fmin(least, o.line_error);
        o.distance += 0.01;
    }
    if (least < RESEMBLANCE)
        return NNPROBE_OK;
    shape piece = slice_shape(&o.link.slice, flow_shape(s->pairing->flows[REFERENCE], o.partner));
    index_maps all = index_maps_possible(&piece, flow_shape(s->pairing->flows[CANDIDATE], q->site));
    option best = {.line_error = INFINITY};
    o.is_expected = expected.count == 0;
    /* The first only keeps the order of the elements, which says little if the shapes differ. */
    bool is_first_odd =
        all.count > 1 &&
        !moves_into(&all.items[0], &piece, flow_shape(s->pairing->flows[CANDIDATE], q->site));
    for (size_t i = 0; i < all.count; i++) {
        o.link.map = all.items[(i + is_first_odd) % all.count];
        TRY(look_at(s, q, GLANCED_VALUES, &o, err));
        best = i == 0 || o.line_error * CLEARLY_LESS < best.line_error ? o : best;
    }
    if (best.line_error * CLEARLY_LESS < least)
        TRY_ALLOC(LIST_PUSH(a, out, best), err);
    return NNPROBE_OK;
}

/* The error decides, as between a convolution and the ReLU after it. Where the errors are alike,
 * or float rounding, the structure does. */
static double rank_of(const option *o, double error)
{
    return (error + IMMATERIAL / 1000) * (1 + (o->distance + 4 * !o->is_expected) / 4);
}

static int order_of(double first, double second, const option *a, const option *b)
{
    return first != second ? (first > second) - (first < second) : a->partner - b->partner;
}

static int most_alike_first(const void *left, const void *right)
{
    const option *a = left, *b = right;
    return order_of(rank_of(a, a->error), rank_of(b, b->error), a, b);
}

static int best_line_first(const void *left, const void *right)
{
    const option *a = left, *b = right;
    return order_of(rank_of(a, a->line_error), rank_of(b, b->line_error), a, b);
}

static int closest_first(const void *left, const void *right)
{
    const option *a = left, *b = right;
    return order_of(a->distance, b->distance, a, b);
}

typedef int option_order(const void *left, const void *right);

static void move_best_forward(option_list *options, size_t first, size_t count, option_order *order)
{
    for (size_t place = first; place < min_size(first + count, options->count); place++) {
        for (size_t i = place + 1; i < options->count; i++) {
            option later = options->items[i];
            if (order(&later, &options->items[place]) < 0) {
                options->items[i] = options->items[place];
                options->items[place] = later;
            }
        }
    }
}

/* A closer look at options that have had a glance. */
typedef struct screening {
    scout *scout;
    const question *question;
    option *options;
    nnprobe_status statuses[BY_VALUE + BY_STRUCTURE];
    nnprobe_error errors[BY_VALUE + BY_STRUCTURE];
} screening;

static void screen_option(void *context, size_t index, size_t worker)
{
    (void)worker;
    screening *job = context;
    job->statuses[index] =
        look_at(job->scout, job->question, SCREENED_VALUES / job->scout->probe_count,
                &job->options[index], &job->errors[index]);
}

static nnprobe_status screen(scout *s, const question *q, option_list *options, nnprobe_error *err)
{
    /* Once the tapes hold a tensor, any thread may ask them for it. */
    for (size_t i = 0; i < options->count * s->probe_count; i++)
        TRY(tape_get(&s->stages[i % s->probe_count].tapes[REFERENCE],
                     options->items[i / s->probe_count].partner, &(const tensor *){NULL}, err));
    screening job;
    job.scout = s;
    job.question = q;
    job.options = options->items;
    bool is_small =
        shape_count(flow_shape(s->pairing->flows[CANDIDATE], q->site)) < SCREENED_VALUES;
    thread_pool_run(is_small ? NULL : s->rig.pool, options->count, screen_option, &job);
    for (size_t i = 0; i < options->count; i++) {
        if (job.statuses[i] != NNPROBE_OK) {
            *err = job.errors[i];
            return job.statuses[i];
        }
    }
    return NNPROBE_OK;
}

static nnprobe_status shortlist(scout *s, const question *q, option_order *order,
                                option_list *options, nnprobe_error *err)
{
    move_best_forward(options, 0, BY_VALUE, order);
    move_best_forward(options, BY_VALUE, BY_STRUCTURE, closest_first);
    options->count = min_size(options->count, BY_VALUE + BY_STRUCTURE);
    TRY(screen(s, q, options, err));
    move_best_forward(options, 0, options->count, order);
    return NNPROBE_OK;
}

static bool may_fit(const scout *s, const question *q, value_id id)
{
    const flow *ours = s->pairing->flows[CANDIDATE], *theirs = s->pairing->flows[REFERENCE];
    if (ours->values[q->site].has_open_size && theirs->values[id].has_open_size)
        return flow_shape(ours, q->site)->rank == flow_shape(theirs, id)->rank &&
               flow_holds_reals(ours, q->site) == flow_holds_reals(theirs, id);
    return shape_count(flow_shape(ours, q->site)) == shape_count(flow_shape(theirs, id));
}

static nnprobe_status add_partner(scout *s, const question *q, const descendant *d, arena *a,
                                  option_list *out, nnprobe_error *err)
{
    const shape *own = flow_shape(s->pairing->flows[CANDIDATE], q->site);
    option o = option_of(s, q, d);
    if (shape_count(own) == shape_count(flow_shape(s->pairing->flows[REFERENCE], d->id)))
        return add_maps(s, q, o, a, out, err);
    o.is_expected = true;
    TRY_ALLOC(LIST_PUSH(a, out, o), err);
    return look_at(s, q, GLANCED_VALUES, &out->items[out->count - 1], err);
}

static nnprobe_status find_among_reached(scout *s, const question *q, reach far, arena *a,
                                         option_list *out, nnprobe_error *err)
{
    const flow *theirs = s->pairing->flows[REFERENCE];
    *out = (option_list){0};
    TRY(walk_from_anchor(s, &q->lineage, far, err));
    for (const descendant *d = s->reached.items; d < s->reached.items + s->reached.count; d++)
        if (may_be_partner(theirs, d->id) && may_fit(s, q, d->id))
            TRY(add_partner(s, q, d, a, out, err));
    return shortlist(s, q, most_alike_first, out, err);
}

static bool has_good_option(const scout *s, const option_list *options)
{
    double good = s->pairing->flows[CANDIDATE]->is_reduced ? RESEMBLANCE : sqrt(IMMATERIAL);
    return options->count > 0 && options->items[0].error < good;
}

nnprobe_status partners_find_nearby(scout *s, const question *q, arena *a, option_list *out,
                                    bool *is_all, nnprobe_error *err)
{
    TRY(find_among_reached(s, q, REACH_NEARBY, a, out, err));
    *is_all = !s->was_narrowed && !s->was_shortened;
    if (s->was_narrowed && !has_good_option(s, out))
        out->count = 0;
    return NNPROBE_OK;
}

nnprobe_status partners_find(scout *s, const question *q, arena *a, option_list *out,
                             nnprobe_error *err)
{
    *out = (option_list){0};
    if (q->only != NO_VALUE)
        return may_fit(s, q, q->only)
                   ? add_partner(s, q, &(descendant){q->only, q->lineage.layers, q->lineage.depth},
                                 a, out, err)
                   : NNPROBE_OK;
    TRY(find_among_reached(s, q, REACH_NEXT_USERS, a, out, err));
    return !s->was_narrowed || has_good_option(s, out)
               ? NNPROBE_OK
               : find_among_reached(s, q, REACH_ALL, a, out, err);
}

static nnprobe_status add_slices(scout *s, const question *q, const descendant *d, int axis,
                                 arena *a, option_list *out, nnprobe_error *err)
{
    enum { MOST_STARTS = 64 };
    const shape *whole = flow_shape(s->pairing->flows[REFERENCE], d->id);
    size_t count = shape_count(flow_shape(s->pairing->flows[CANDIDATE], q->site));
    size_t size = (size_t)whole->dims[axis], per_index = shape_count(whole) / size;
    if (count % per_index != 0)
        return NNPROBE_OK;
    option o = option_of(s, q, d);
    size_t length = count / per_index, stride = size - length < MOST_STARTS ? 1 : length;
    o.link.slice = (tensor_slice){axis, 0, length};
    shape piece = slice_shape(&o.link.slice, whole);
    index_maps maps = expected_maps(s, q, &o);
    if (maps.count == 0 &&
        moves_into(&(permutation){0}, &piece, flow_shape(s->pairing->flows[CANDIDATE], q->site)))
        maps.count = 1;
    /* The heads of one attention keep their numbers. */
    const tensor_slice *before = &q->lineage.source->link.slice;
    size_t likely = before->length ? before->start / before->length * length : SIZE_MAX;
    double distance = o.distance;
    o.link.map = maps.items[0];
    for (size_t start = 0;
         maps.count > 0 && start + length <= size && start / stride < 16 * (size_t)MOST_STARTS;
         start += stride) {
        o.link.slice.start = start;
        o.is_expected = true;
        o.distance = distance + (start == likely ? 0 : 16);
        o.is_parallel = start == likely && d->layers == q->lineage.layers;
        TRY(look_at(s, q, GLANCED_VALUES / 3, &o, err));
        if (start == likely || o.line_error < RESEMBLANCE)
            TRY_ALLOC(LIST_PUSH(a, out, o), err);
    }
    return NNPROBE_OK;
}

nnprobe_status partners_find_slices(scout *s, const question *q, arena *a, option_list *out,
                                    nnprobe_error *err)
{
    enum { MOST_WHOLES = 12 };
    const flow *theirs = s->pairing->flows[REFERENCE];
    size_t count = shape_count(flow_shape(s->pairing->flows[CANDIDATE], q->site)), wholes = 0;
    *out = (option_list){0};
    TRY(walk_from_anchor(s, &q->lineage, REACH_ALL, err));
    for (size_t i = 0; i < s->reached.count && wholes < MOST_WHOLES && count > 0; i++) {
        const descendant *d = &s->reached.items[i];
        const shape *whole = flow_shape(theirs, d->id);
        const node *maker = flow_step_head(theirs, d->id);
        /* One step of a recurrent node's result cannot be computed apart from the others. */
        bool is_recurrent =
            d->depth > 0 && maker && (flow_traits(theirs, maker)->work & WORK_REPEATS);
        if (!may_be_partner(theirs, d->id) || shape_count(whole) <= count || is_recurrent ||
            (q->only != NO_VALUE ? d->id != q->only : d->layers != q->lineage.layers) ||
            (d->depth == 0 && (q->lineage.work & ~(unsigned)WORK_JOINS)))
            continue;
        wholes++;
        for (int axis = 0; axis < whole->rank; axis++)
            TRY(add_slices(s, q, d, axis, a, out, err));
    }
    return shortlist(s, q, best_line_first, out, err);
}
