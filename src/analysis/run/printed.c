#include "analysis/run/printed.h"

#include "graph/selector.h"

static nnprobe_status take(printed_tensor *p, const viewpoint *v, value_id id, nnprobe_error *err)
{
    const quantization *q;
    tensor t;
    TRY(view_value(v, id, &t, &q, err));
    nnprobe_status status =
        dtype_in(t.dtype, DTYPES_NUMBER) ? statistics_add(&p->statistics, &t, err) : NNPROBE_OK;
    if (p->first.data) {
        tensor_release(&t);
        return status;
    }
    p->first = t;
    p->first_sample = v->sample;
    TRY_ALLOC(!q || (p->quantization = quantization_copy(v->arena, q)), err);
    return status;
}

nnprobe_status printed_choose(printed_list *list, const viewpoint *v, const string_list *selectors,
                              nnprobe_error *err)
{
    const model *m = v->facts->model;
    id_list ids;
    if (selectors->count == 0)
        return NNPROBE_OK;
    TRY(select_results(m, selectors->items, selectors->count, v->arena, &ids, err));
    list->items = ARENA_NEW(v->arena, printed_tensor, ids.count);
    list->by_value = ARENA_NEW(v->arena, printed_tensor *, m->values.count);
    TRY_ALLOC(list->items && list->by_value, err);
    for (size_t i = 0; i < ids.count; i++) {
        printed_tensor *p = &list->items[list->count++];
        p->value = model_value(m, ids.items[i]);
        if (!session_is_constant(v->facts->session, ids.items[i]))
            list->by_value[ids.items[i]] = p;
        else if (p->value->dtype != DTYPE_STRING)
            TRY_AT(take(p, v, ids.items[i], err), err, "tensor \"%s\"", p->value->name);
    }
    return NNPROBE_OK;
}

nnprobe_status printed_take(printed_list *list, const viewpoint *v, const id_list *ids,
                            nnprobe_error *err)
{
    for (size_t i = 0; list->count > 0 && i < ids->count; i++) {
        value_id id = ids->items[i];
        if (run_peek(v->run, id) && list->by_value[id])
            TRY(take(list->by_value[id], v, id, err));
    }
    return NNPROBE_OK;
}

void printed_release(printed_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        tensor_release(&list->items[i].first);
}
