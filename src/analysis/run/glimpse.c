#include "analysis/run/glimpse.h"

#include "ops/direct.h"

nnprobe_status view_value(const viewpoint *v, value_id id, tensor *out, const quantization **q,
                          nnprobe_error *err)
{
    TRY(run_get(v->run, id, out, err));
    *q = v->facts->values[id].quantization;
    if (!*q || !v->dequantizes)
        return NNPROBE_OK;
    tensor real = {0};
    nnprobe_status status = tensor_to_real(out, *q, &real, err);
    tensor_replace(out, real);
    *q = NULL;
    return status;
}

nnprobe_status glimpse_all(const viewpoint *v, const id_list *ids, glimpse_list *out,
                           nnprobe_error *err)
{
    *out = (glimpse_list){ARENA_NEW(v->arena, glimpse, ids->count)};
    TRY_ALLOC(out->items, err);
    nnprobe_status status = NNPROBE_OK;
    for (size_t i = 0; i < ids->count && status == NNPROBE_OK; i++) {
        value_id id = ids->items[i];
        const quantization *q;
        tensor t;
        if (view_value(v, id, &t, &q, err) != NNPROBE_OK)
            continue;
        glimpse *seen = &out->items[out->count++];
        *seen = (glimpse){model_value(v->facts->model, id), t.dtype, t.shape,
                          .is_constant = session_is_constant(v->facts->session, id)};
        if (dtype_in(t.dtype, DTYPES_NUMBER))
            status = statistics_add(&seen->statistics, &t, err);
        tensor_release(&t);
    }
    return status;
}
