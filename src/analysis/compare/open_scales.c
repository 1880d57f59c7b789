#include "analysis/compare/open_scales.h"

const node *open_scales_first_node(const facts *f)
{
    for (size_t g = 0; g < f->model->graphs.count; g++) {
        const graph *own = f->model->graphs.items[g];
        for (size_t i = 0; i < own->node_count; i++)
            if (f->nodes[own->nodes[i].serial].traits->lacks_scales)
                return &own->nodes[i];
    }
    return NULL;
}

static nnprobe_status assign(facts *f, value_id id, arena *a, open_scale **scales,
                             nnprobe_error *err)
{
    value_facts *known = id == NO_VALUE ? NULL : &f->values[id];
    if (!known || !open_scales_fit_type(known->dtype) || session_is_constant(f->session, id))
        return NNPROBE_OK;
    const node *maker = model_value(f->model, id)->producer;
    if (maker && f->nodes[maker->serial].traits->role == ROLE_VIEW &&
        node_input(maker, 0) != NO_VALUE) {
        known->quantization = f->values[node_input(maker, 0)].quantization;
        return NNPROBE_OK;
    }
    open_scale *s = ARENA_NEW(a, open_scale, 1);
    TRY_ALLOC(s, err);
    *s = (open_scale){{known->dtype, 1, &s->scale, &s->zero_point}, 1, 0};
    scales[id] = s;
    known->quantization = &s->quantization;
    return NNPROBE_OK;
}

nnprobe_status open_scales_assign(facts *f, arena *a, open_scale ***out, nnprobe_error *err)
{
    const graph *g = f->model->main;
    const node_list *order = session_order(f->session, g);
    TRY_ALLOC(*out = ARENA_NEW(a, open_scale *, f->model->values.count), err);
    for (size_t i = 0; i < g->inputs.count; i++)
        TRY(assign(f, g->inputs.items[i], a, *out, err));
    for (size_t place = 0; place < order->count; place++)
        for (size_t i = 0; i < order->items[place]->outputs.count; i++)
            TRY(assign(f, order->items[place]->outputs.items[i], a, *out, err));
    return NNPROBE_OK;
}
