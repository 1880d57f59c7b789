#include "analysis/cost.h"

#include <stdlib.h>

dim cost_add(dim a, dim b)
{
    return dim_is_known(a) && dim_is_known(b) ? dim_add(a, b) : DIM_UNKNOWN;
}

static dim element_count(const shape *s)
{
    dim count = shape_is_known(s) ? shape_product(s, 0, s->rank) : DIM_UNKNOWN;
    return count >= 0 && count <= MAX_ELEMENTS ? count : DIM_UNKNOWN;
}

static dim byte_count(dtype type, const shape *s)
{
    dim count = element_count(s);
    if (count == DIM_UNKNOWN || dtype_bits(type) == 0)
        return DIM_UNKNOWN;
    return (dim)stored_size(type, (uint64_t)count);
}

static nnprobe_status count_stored(arena *a, const value *v, graph_cost *cost, nnprobe_error *err)
{
    const char *type = dtype_name(v->dtype), *layout = property_find(&v->metadata, "layout");
    dim elements = element_count(&v->shape), size = byte_count(v->dtype, &v->shape);
    dim in_file = (dim)v->constant->stored.size;
    /* Sparse tensors, blocks such as Q4_K, and strings take what they take in the file. */
    if (in_file > 0 && (size == DIM_UNKNOWN || (layout && in_file < size))) {
        type = layout ? layout : type;
        size = in_file;
    }
    size_t i = 0;
    while (i < cost->stored.count && strcmp(cost->stored.items[i].type, type) != 0)
        i++;
    if (i == cost->stored.count)
        TRY_ALLOC(LIST_PUSH(a, &cost->stored, (stored_total){type}), err);
    stored_total *total = &cost->stored.items[i];
    *total = (stored_total){type, total->tensors + 1, cost_add(total->elements, elements),
                            cost_add(total->bytes, size)};
    cost->parameters = cost_add(cost->parameters, elements);
    cost->parameter_bytes = cost_add(cost->parameter_bytes, size);
    return NNPROBE_OK;
}

static int by_bytes(const void *left, const void *right)
{
    const stored_total *a = left, *b = right;
    return a->bytes != b->bytes ? (a->bytes < b->bytes) - (a->bytes > b->bytes)
                                : strcmp(a->type, b->type);
}

/* False if each constant lies after the one before, as in most files. */
static bool may_share_data(const model *m)
{
    uintptr_t last = 0;
    for (size_t id = 0; id < m->values.count; id++) {
        const constant *c = m->values.items[id]->constant;
        if (!c || c->stored.size == 0)
            continue;
        if ((uintptr_t)c->stored.data <= last)
            return true;
        last = (uintptr_t)c->stored.data;
    }
    return false;
}

static nnprobe_status count_parameters(survey *s, graph_cost *cost, nnprobe_error *err)
{
    const model *m = s->model;
    bool may_repeat = may_share_data(m);
    name_map seen = {0};
    for (size_t id = 0; id < m->values.count; id++) {
        const value *v = m->values.items[id];
        if (!v->constant || (s->graph != m->main && v->owner != s->graph))
            continue;
        const bytes *data = &v->constant->stored;
        size_t known = seen.count;
        TRY_ALLOC(!may_repeat || name_map_put(&seen, &s->arena, data, sizeof *data, 0), err);
        if (!may_repeat || seen.count > known || data->size == 0)
            TRY(count_stored(&s->arena, v, cost, err));
    }
    if (cost->stored.count > 0)
        qsort(cost->stored.items, cost->stored.count, sizeof(stored_total), by_bytes);
    return NNPROBE_OK;
}

dim node_macs(const survey *s, const node *n)
{
    dim macs = survey_is_folded(s, n) ? 0 : survey_node(s, n)->macs;
    return dim_is_known(macs) ? macs : DIM_UNKNOWN;
}

static dim node_parameters(const survey *s, const node *n)
{
    dim total = 0;
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        if (id != NO_VALUE && survey_is_constant(s, id)) {
            value_facts weights = survey_value(s, id);
            total = cost_add(total, element_count(&weights.shape));
        }
    }
    return total;
}

static void rank_node(graph_cost *cost, node_cost entry)
{
    size_t place = cost->heaviest_count;
    cost->heaviest_count += place < HEAVIEST_COUNT;
    for (; place > 0 && entry.macs > cost->heaviest[place - 1].macs; place--)
        if (place < HEAVIEST_COUNT)
            cost->heaviest[place] = cost->heaviest[place - 1];
    if (place < HEAVIEST_COUNT)
        cost->heaviest[place] = entry;
}

static void count_macs(const survey *s, graph_cost *cost)
{
    for (size_t i = 0; i < s->graph->node_count; i++) {
        const node *n = &s->graph->nodes[i];
        dim macs = node_macs(s, n);
        if (macs == DIM_UNKNOWN) {
            cost->unknown_nodes++;
        } else if (macs > 0) {
            cost->known_macs = cost_add(cost->known_macs, macs);
            rank_node(cost, (node_cost){n, macs});
        }
    }
    for (size_t i = 0; i < cost->heaviest_count; i++)
        cost->heaviest[i].parameters = node_parameters(s, cost->heaviest[i].node);
    /* A file of weights alone does not say what is computed with them. */
    bool is_whole = cost->unknown_nodes == 0 && s->graph->outputs.count > 0;
    cost->macs = is_whole ? cost->known_macs : DIM_UNKNOWN;
}

/* Adds the sizes of the values to the bytes that are alive now, and that die after each step. */
static dim come_alive(const survey *s, const id_list *ids, size_t step, const size_t *last_use,
                      dim *freed)
{
    dim total = 0;
    for (size_t i = 0; i < ids->count; i++) {
        value_id id = ids->items[i];
        if (id == NO_VALUE || survey_is_constant(s, id))
            continue;
        value_facts known = survey_value(s, id);
        dim size = byte_count(known.dtype, &known.shape);
        size_t death = last_use[id] > step ? last_use[id] : step;
        freed[death] = cost_add(freed[death], size);
        total = cost_add(total, size);
    }
    return total;
}

static nnprobe_status find_peak(survey *s, graph_cost *cost, nnprobe_error *err)
{
    const graph *g = s->graph;
    cost->peak_bytes = DIM_UNKNOWN;
    if (!s->session || g->outputs.count == 0)
        return NNPROBE_OK;
    const node_list *order = session_order(s->session, g);
    size_t *last_use = ARENA_NEW(&s->arena, size_t, s->model->values.count);
    dim *freed = ARENA_NEW(&s->arena, dim, order->count + 1);
    TRY_ALLOC(last_use && freed, err);
    for (size_t step = 0; step < order->count; step++)
        for (size_t i = 0; i < node_read_count(order->items[step]); i++)
            if (node_read(order->items[step], i) != NO_VALUE)
                last_use[node_read(order->items[step], i)] = step;
    for (size_t i = 0; i < g->outputs.count; i++)
        last_use[g->outputs.items[i]] = order->count;

    dim alive = come_alive(s, &g->inputs, 0, last_use, freed), peak = alive;
    for (size_t step = 0; step < order->count; step++) {
        alive = cost_add(alive, come_alive(s, &order->items[step]->outputs, step, last_use, freed));
        if (alive == DIM_UNKNOWN)
            return NNPROBE_OK;
        if (alive > peak) {
            peak = alive;
            cost->peak_node = order->items[step];
        }
        alive -= freed[step];
    }
    cost->peak_bytes = peak;
    return NNPROBE_OK;
}

nnprobe_status graph_cost_of(survey *s, graph_cost *out, nnprobe_error *err)
{
    *out = (graph_cost){0};
    count_macs(s, out);
    TRY(count_parameters(s, out, err));
    return find_peak(s, out, err);
}
