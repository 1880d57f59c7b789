#include "analysis/run/finite.h"

#include <math.h>

typedef struct search {
    bool allows_infinity;
    size_t seen;
    value_id id; /* Where one was found, or NO_VALUE. */
    size_t position;
} search;

static void search_numbers(void *context, const double *numbers, size_t count)
{
    search *s = context;
    for (size_t i = 0; i < count && s->position == SIZE_MAX; i++)
        if (s->allows_infinity ? isnan(numbers[i]) : !isfinite(numbers[i]))
            s->position = s->seen + i;
    s->seen += count;
}

static nnprobe_status search_values(const finite_check *c, const viewpoint *v, const id_list *ids,
                                    search *out, nnprobe_error *err)
{
    *out = (search){c->allows_infinity, .id = NO_VALUE, .position = SIZE_MAX};
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < ids->count && out->id == NO_VALUE && status == NNPROBE_OK; i++) {
        tensor t;
        /* The run itself reports a constant that it needs and cannot have. */
        if (run_get(v->run, ids->items[i], &t, err) != NNPROBE_OK)
            continue;
        out->seen = 0;
        if (dtype_is_float(t.dtype))
            status = tensor_visit(&t, search_numbers, out, err);
        tensor_release(&t);
        if (out->position != SIZE_MAX)
            out->id = ids->items[i];
    }
    return status;
}

static nnprobe_status stop_if_found(finite_check *c, const viewpoint *v, const node *n,
                                    search *found, nnprobe_error *err)
{
    if (found->id == NO_VALUE)
        return NNPROBE_OK;
    glimpse_list culprit;
    TRY(glimpse_all(v, &(id_list){&found->id, 1}, &culprit, err));
    if (n)
        TRY(glimpse_all(v, &n->inputs, &c->node_inputs, err));
    TRY_ALLOC(culprit.count == 1, err);
    c->has_found = true;
    c->node = n;
    c->sample = v->sample;
    c->tensor = culprit.items[0];
    c->position = found->position;
    return error_set(err, NNPROBE_ERROR_CANCELLED, "a value is not finite");
}

nnprobe_status finite_check_inputs(finite_check *c, const viewpoint *v, nnprobe_error *err)
{
    search found;
    TRY(search_values(c, v, &v->facts->model->main->inputs, &found, err));
    return stop_if_found(c, v, NULL, &found, err);
}

nnprobe_status finite_check_node(finite_check *c, const viewpoint *v, const node *n,
                                 nnprobe_error *err)
{
    search found;
    TRY(search_values(c, v, &n->outputs, &found, err));
    return stop_if_found(c, v, n, &found, err);
}

nnprobe_status finite_check_folded(finite_check *c, const viewpoint *v, nnprobe_error *err)
{
    const node_list *order = session_order(v->facts->session, v->facts->model->main);
    for (size_t i = 0; i < order->count; i++) {
        const node *n = order->items[i];
        if (n->inputs.count == 0 || n->outputs.count == 0 ||
            !session_is_constant(v->facts->session, n->outputs.items[0]))
            continue;
        search made, read;
        TRY(search_values(c, v, &n->outputs, &made, err));
        if (made.id == NO_VALUE)
            continue;
        TRY(search_values(c, v, &n->inputs, &read, err));
        if (read.id == NO_VALUE)
            return stop_if_found(c, v, n, &made, err);
    }
    return NNPROBE_OK;
}
