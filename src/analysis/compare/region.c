#include "analysis/compare/region.h"

#include "analysis/compare/rounding.h"

/* Keeps the nodes sorted, last first. Each is then reached after all its users in the region. */
static bool insert_once(const flow *f, arena *a, node_list *nodes, const node *n)
{
    size_t place = nodes->count, position = f->node_positions[n->index];
    while (place > 0 && f->node_positions[nodes->items[place - 1]->index] < position)
        place--;
    if (place > 0 && nodes->items[place - 1] == n)
        return true;
    if (!LIST_PUSH(a, nodes, n))
        return false;
    memmove(nodes->items + place + 1, nodes->items + place,
            (nodes->count - 1 - place) * sizeof *nodes->items);
    nodes->items[place] = n;
    return true;
}

/* A run starts such a tensor by itself. */
static bool is_fresh_state(const flow *f, value_id id)
{
    return model_value(f->model, id)->is_state && !f->values[id].carries_data;
}

/* It brings an accumulator back to a narrow type. */
static bool rescales(const flow *f, const node *n)
{
    const node_traits *traits = flow_traits(f, n);
    return traits->lacks_scales && !traits->layer.present &&
           !flow_facts(f, n->inputs.items[0])->quantization;
}

static bool adds_bias(const flow *f, const region *r, size_t place)
{
    const node *n = r->nodes.items[place];
    while (place > 0 && flow_passes_through(f, r->nodes.items[place - 1]))
        place--;
    return place > 0 && flow_is_layer(f, r->nodes.items[place - 1]) &&
           flow_separate_bias(f, r->nodes.items[place - 1]) == n;
}

static void summarise(const flow *f, region *r)
{
    bool only_activations_follow = true;
    for (size_t i = r->nodes.count; i-- > 0;) {
        const node *n = r->nodes.items[i];
        if (flow_passes_through(f, n))
            continue;
        r->compute_count++;
        r->layer_count += flow_is_layer(f, n);
        if (only_activations_follow)
            r->main_node = n;
        if (only_activations_follow && flow_is_layer(f, n))
            r->last_layer = n;
        r->last_step = r->last_step ? r->last_step : n;
        only_activations_follow &=
            flow_traits(f, n)->role == ROLE_ACTIVATION || rescales(f, n) || adds_bias(f, r, i);
    }
    if (!r->main_node && r->nodes.count > 0)
        r->main_node = r->nodes.items[r->nodes.count - 1];
}

nnprobe_status region_find(const flow *f, value_id target, region_boundary *stops_at,
                           const void *context, size_t node_limit, arena *a, region *out,
                           nnprobe_error *err)
{
    *out = (region){.target = target};
    if (!flow_producer(f, target) || stops_at(context, target)) {
        TRY_ALLOC(LIST_PUSH(a, &out->leaves, target), err);
        return NNPROBE_OK;
    }
    TRY_ALLOC(insert_once(f, a, &out->nodes, flow_producer(f, target)), err);
    for (size_t next = 0; next < out->nodes.count; next++) {
        if (out->nodes.count > node_limit) {
            out->target = NO_VALUE;
            return NNPROBE_OK;
        }
        const node *n = out->nodes.items[next];
        for (size_t i = 0; i < node_read_count(n); i++) {
            value_id id = node_read(n, i);
            if (id == NO_VALUE || session_is_constant(f->session, id) || is_fresh_state(f, id))
                continue;
            const flow_value *v = &f->values[id];
            if (v->carries_data && flow_producer(f, id) && !stops_at(context, id))
                TRY_ALLOC(insert_once(f, a, &out->nodes, flow_producer(f, id)), err);
            else if (!id_list_has(&out->leaves, id))
                TRY_ALLOC(LIST_PUSH(a, &out->leaves, id), err);
        }
    }
    for (size_t i = 0, j = out->nodes.count - 1; i < j; i++, j--) {
        const node *swapped = out->nodes.items[i];
        out->nodes.items[i] = out->nodes.items[j];
        out->nodes.items[j] = swapped;
    }
    summarise(f, out);
    return NNPROBE_OK;
}

nnprobe_status region_copy(arena *a, const region *r, region *out, nnprobe_error *err)
{
    *out = *r;
    out->nodes.items = arena_copy(a, r->nodes.items, r->nodes.count, sizeof *r->nodes.items);
    out->leaves.items = arena_copy(a, r->leaves.items, r->leaves.count, sizeof *r->leaves.items);
    out->nodes.capacity = r->nodes.count;
    out->leaves.capacity = r->leaves.count;
    return out->nodes.items && out->leaves.items ? NNPROBE_OK : error_no_memory(err);
}

static bool has_run(const node *n, const run *on)
{
    for (size_t i = 0; i < n->outputs.count; i++)
        if (n->outputs.items[i] != NO_VALUE && !run_peek(on, n->outputs.items[i]))
            return false;
    return true;
}

/* Where sources are stored without loss, as between float models, a layer often gets just what it
 * got in the untouched run. Layers with reduced weights are left out, since they may compute in
 * another way on an input that was overwritten. */
static nnprobe_status reuse_untouched(const flow *f, const node *n, run *on, tape *untouched,
                                      nnprobe_error *err)
{
    if (!flow_is_layer(f, n) || f->constant_rounding[n->index].is_reduced ||
        n->outputs.count != 1 || n->outputs.items[0] == NO_VALUE ||
        !untouched->wanted[n->outputs.items[0]])
        return NNPROBE_OK;
    const tensor *known;
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        if (id == NO_VALUE || session_is_constant(f->session, id))
            continue;
        TRY(tape_find(untouched, id, &known, err));
        if (!known || !run_peek(on, id) || !tensor_equal(known, run_peek(on, id)))
            return NNPROBE_OK;
    }
    TRY(tape_find(untouched, n->outputs.items[0], &known, err));
    if (known)
        run_set(on, n->outputs.items[0], known);
    return NNPROBE_OK;
}

nnprobe_status region_run(const flow *f, const region *r, run *on, tape *untouched,
                          nnprobe_error *err)
{
    for (size_t i = 0; i < r->nodes.count; i++) {
        const node *n = r->nodes.items[i];
        if (untouched && !has_run(n, on))
            TRY(reuse_untouched(f, n, on, untouched, err));
        if (!has_run(n, on))
            TRY_AT(run_node(on, n, err), err, "%s", f->model->path);
    }
    return NNPROBE_OK;
}

void region_drop_from(const region *r, size_t place, run *on)
{
    for (; place < r->nodes.count; place++) {
        const id_list *outputs = &r->nodes.items[place]->outputs;
        for (size_t i = 0; i < outputs->count; i++)
            if (outputs->items[i] != NO_VALUE)
                run_drop(on, outputs->items[i]);
    }
}

void region_clear(const flow *f, const region *r, run *on)
{
    for (size_t i = 0; i < r->leaves.count; i++)
        run_drop(on, r->leaves.items[i]);
    for (size_t i = 0; i < r->nodes.count; i++) {
        const id_list *inputs = &r->nodes.items[i]->inputs;
        for (size_t j = 0; j < inputs->count; j++)
            if (inputs->items[j] != NO_VALUE && is_fresh_state(f, inputs->items[j]))
                run_drop(on, inputs->items[j]);
    }
    region_drop_from(r, 0, on);
}

void region_bounds(const flow *f, const region *r, double *low, double *high)
{
    *low = -INFINITY;
    *high = INFINITY;
    if (f->values[r->target].grid)
        quantization_range(f->values[r->target].grid, low, high);
    for (size_t i = r->nodes.count; i-- > 0;) {
        const node_traits *traits = flow_traits(f, r->nodes.items[i]);
        if (flow_passes_through(f, r->nodes.items[i]))
            continue;
        *low = fmax(*low, traits->clamp_low);
        *high = fmin(*high, traits->clamp_high);
        return;
    }
}
