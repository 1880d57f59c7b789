/* What no output depends on. */
#include "analysis/check/checker.h"

typedef struct liveness {
    checker *checker;
    bool *is_needed; /* By value_id. */
    bool *is_live;   /* By serial. */
    const node **pending;
    size_t pending_count;
} liveness;

static void keep_node(liveness *l, const node *n)
{
    if (n && !l->is_live[n->serial]) {
        l->is_live[n->serial] = true;
        l->pending[l->pending_count++] = n;
    }
}

static void need_value(liveness *l, value_id id)
{
    if (id != NO_VALUE) {
        l->is_needed[id] = true;
        keep_node(l, model_value(l->checker->model, id)->producer);
    }
}

static bool changes_state(const checker *c, const node *n, value_id id)
{
    const value *v = id == NO_VALUE ? NULL : model_value(c->model, id);
    return v && (v->is_state || v->producer != n || v->dtype == DTYPE_OPAQUE ||
                 property_find(&v->metadata, "kind"));
}

static bool may_have_side_effect(const checker *c, const node *n)
{
    const char *mark = c->conventions->format.in_place_mark;
    bool may = n->outputs.count == 0 || (mark && strstr(n->op, mark));
    for (size_t i = 0; i < n->outputs.count; i++)
        may |= changes_state(c, n, n->outputs.items[i]);
    for (size_t i = 0; i < n->inputs.count; i++) {
        const value *v =
            n->inputs.items[i] == NO_VALUE ? NULL : model_value(c->model, n->inputs.items[i]);
        may |= v && (v->is_state || v->dtype == DTYPE_OPAQUE);
    }
    for (size_t i = 0; i < n->attributes.count; i++)
        may |= n->attributes.items[i].kind == ATTRIBUTE_GRAPH;
    return may;
}

static void find_live_nodes(liveness *l)
{
    const checker *c = l->checker;
    for (value_id id = 0; (size_t)id < c->model->values.count; id++)
        if (c->usage[id].is_output)
            need_value(l, id);
    /* A graph without outputs has its own finding, which need not be told for each node. */
    for (size_t i = 0; i < c->scales.order.count; i++) {
        const node *n = c->scales.order.items[i];
        if (n->owner->outputs.count == 0 || may_have_side_effect(c, n))
            keep_node(l, n);
    }
    while (l->pending_count > 0) {
        const node *n = l->pending[--l->pending_count];
        for (size_t i = 0; i < node_read_count(n); i++)
            need_value(l, node_read(n, i));
    }
}

static void check_value_use(const liveness *l, value_id id)
{
    checker *c = l->checker;
    const value *v = model_value(c->model, id);
    const value_usage *use = &c->usage[id];
    bool is_entry = c->is_entry[v->owner->index] && v->owner->node_count > 0;
    if (is_entry && use->is_input && !l->is_needed[id])
        found(c, CHECK_UNUSED_INPUT, (site){NULL, id}, "%s",
              use->reader ? "only dead nodes read this input" : "no node reads this input");
    if (is_entry && use->is_output && v->owner->inputs.count > 0 && !v->is_state &&
        survey_is_constant(c->survey, id))
        found(c, CHECK_CONSTANT_OUTPUT, (site){v->producer, id}, "this output is a constant");
    if (v->constant && v->constant->stored.size > 0 && !v->producer && !use->reader &&
        !use->is_output && !v->is_state && !property_find(&v->metadata, "holds"))
        found(c, CHECK_UNUSED_CONSTANT, (site){NULL, id}, "no node reads its %zu bytes",
              v->constant->stored.size);
}

void check_liveness(checker *c)
{
    const model *m = c->model;
    liveness l = {c, CHECKER_NEW(c, bool, m->values.count), CHECKER_NEW(c, bool, m->node_count),
                  CHECKER_NEW(c, const node *, m->node_count)};
    if (!l.is_needed || !l.is_live || !l.pending)
        return;
    find_live_nodes(&l);
    for (size_t i = 0; i < c->scales.order.count; i++) {
        const node *n = c->scales.order.items[i];
        if (!l.is_live[n->serial])
            found(c, CHECK_DEAD_NODE, (site){n, node_first_output(n)},
                  "no output of the graph depends on this node");
    }
    for (value_id id = 0; (size_t)id < m->values.count; id++)
        check_value_use(&l, id);
}
