/* Outlines that keep the file's own nodes and tensors. */
#include "analysis/census.h"
#include "analysis/diff/outline.h"

typedef struct outliner {
    outline *outline;
    bool *is_added; /* By graph index. */
    attribute_list attributes;
    nnprobe_error *err;
} outliner;

typedef struct step_list {
    step **items;
    size_t count, capacity;
} step_list;

static nnprobe_status add_graph(outliner *w, const graph *g, uint64_t role, step_list *outputs);

/* As TOSA's CONST does. Its readers see a constant. */
static bool only_hands_out_data(const outline *o, const node *n)
{
    return n->inputs.count == 0 && n->outputs.count == 1 && n->outputs.items[0] != NO_VALUE &&
           outline_value(o, n->outputs.items[0])->constant;
}

static nnprobe_status label_node(outliner *w, step *s)
{
    outline *o = w->outline;
    const node *n = s->node;
    uint64_t form = 0, contents = 0;
    TRY(effective_attributes(n, &o->survey.arena, &w->attributes, w->err));
    for (size_t i = 0; i < w->attributes.count; i++) {
        const attribute *a = w->attributes.items[i];
        s->has_constants |= a->kind == ATTRIBUTE_TENSOR;
        if (a->kind != ATTRIBUTE_NONE)
            contents += hash_mix(hash_string(a->name), hash_attribute(o->survey.model, n, a));
    }
    for (size_t i = 0; i < n->inputs.count; i++) {
        value_id id = n->inputs.items[i];
        if (id == NO_VALUE || !outline_value(o, id)->constant)
            continue;
        s->has_constants = true;
        form = hash_mix(form + i, hash_shape(&outline_value(o, id)->shape));
        contents = hash_mix(contents, outline_fingerprint(o, id)->hash);
        contents = hash_mix(contents, hash_quantization(outline_value(o, id)->quantization));
    }
    for (size_t i = 0; i < n->outputs.count; i++) {
        value_id id = n->outputs.items[i];
        if (id == NO_VALUE)
            continue;
        shape made = survey_value(&o->survey, id).shape;
        form = hash_mix(form, hash_shape(&made));
        contents = hash_mix(contents, hash_quantization(outline_value(o, id)->quantization));
    }
    step_label(s, hash_mix(hash_string(n->domain), hash_string(n->op)), form, contents);
    return NNPROBE_OK;
}

/* A node reads its inputs, and then the outputs of its graphs. This recurses only as deep as
 * graphs nest. */
static nnprobe_status add_node(outliner *w, const node *n)
{
    outline *o = w->outline;
    attribute_list sorted = {0};
    step_list inner = {0};
    for (size_t i = 0; i < n->attributes.count && sorted.count == 0; i++)
        if (n->attributes.items[i].kind == ATTRIBUTE_GRAPH)
            TRY(effective_attributes(n, &o->survey.arena, &sorted, w->err));
    for (size_t i = 0; i < sorted.count; i++) {
        const attribute *a = sorted.items[i];
        if (a->kind == ATTRIBUTE_GRAPH && a->graph->parent == n->owner)
            TRY(add_graph(w, a->graph, hash_string(a->name), &inner));
    }
    step *s = outline_add_node(o, n);
    TRY_ALLOC(s, w->err);
    for (size_t i = 0; i < n->inputs.count; i++)
        TRY_ALLOC(step_add_operand(o, s, n->inputs.items[i]), w->err);
    for (size_t i = 0; i < inner.count; i++)
        TRY_ALLOC(
            LIST_PUSH(&o->survey.arena, &s->operands, ((operand){NO_VALUE, {inner.items[i]}})),
            w->err);
    for (size_t i = 0; i < n->outputs.count; i++)
        TRY_ALLOC(step_add_result(o, s, n->outputs.items[i]), w->err);
    return label_node(w, s);
}

static nnprobe_status add_ends(outliner *w, const graph *g, step_kind kind, uint64_t role,
                               step_list *added)
{
    outline *o = w->outline;
    const id_list *ids = kind == STEP_INPUT ? &g->inputs : &g->outputs;
    for (size_t i = 0; i < ids->count; i++) {
        if (ids->items[i] == NO_VALUE)
            continue;
        step *s = outline_add_value(o, kind, ids->items[i]);
        TRY_ALLOC(s && (!added || LIST_PUSH(&o->survey.arena, added, s)), w->err);
        s->is_known_by_name = g == o->survey.model->main;
        if (!s->is_known_by_name)
            step_label(s, hash_mix(hash_mix(role, kind), i), 0, 0);
    }
    return NNPROBE_OK;
}

static nnprobe_status add_graph(outliner *w, const graph *g, uint64_t role, step_list *outputs)
{
    session *ordered = w->outline->survey.session;
    if (w->is_added[g->index])
        return NNPROBE_OK;
    w->is_added[g->index] = true;
    TRY(add_ends(w, g, STEP_INPUT, role, NULL));
    for (size_t i = 0; i < g->node_count; i++) {
        const node *n = ordered ? session_order(ordered, g)->items[i] : &g->nodes[i];
        if (!only_hands_out_data(w->outline, n))
            TRY(add_node(w, n));
    }
    return add_ends(w, g, STEP_OUTPUT, role, outputs);
}

static nnprobe_status add_unread_constants(outline *o, nnprobe_error *err)
{
    size_t count = o->survey.model->values.count;
    bool *is_read = ARENA_NEW(&o->survey.arena, bool, count);
    TRY_ALLOC(is_read, err);
    for (size_t place = 0; place < o->steps.count; place++) {
        const step *s = o->steps.items[place];
        for (size_t i = 0; i < s->operands.count; i++)
            if (s->operands.items[i].value != NO_VALUE)
                is_read[s->operands.items[i].value] = true;
    }
    for (value_id id = 0; (size_t)id < count; id++) {
        const value *v = outline_value(o, id);
        if (!v->constant || is_read[id])
            continue;
        step *s = outline_add_value(o, STEP_TENSOR, id);
        TRY_ALLOC(s, err);
        s->has_constants = true;
        step_label(s, STEP_TENSOR, hash_shape(&v->shape), outline_fingerprint(o, id)->hash);
    }
    return NNPROBE_OK;
}

nnprobe_status outline_nodes(outline *o, nnprobe_error *err)
{
    const model *m = o->survey.model;
    outliner w = {o, ARENA_NEW(&o->survey.arena, bool, m->graphs.count), .err = err};
    TRY_ALLOC(w.is_added, err);
    TRY(add_graph(&w, m->main, 0, NULL));
    for (size_t i = 0; i < m->graphs.count; i++) {
        const graph *g = m->graphs.items[i];
        TRY(add_graph(&w, g, g->declaration ? hash_string(g->declaration->op) : 0, NULL));
    }
    TRY(add_unread_constants(o, err));
    TRY_ALLOC(outline_link(o), err);
    return NNPROBE_OK;
}

nnprobe_status outline_tensors(outline *o, nnprobe_error *err)
{
    return add_unread_constants(o, err);
}
