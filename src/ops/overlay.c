#include "ops/overlay.h"

#include <string.h>

#include "base/numbers.h"
#include "kernels/walk.h"
#include "ops/support.h"

/* The positions in the storage from `first` up to, but not including, `end`. */
typedef struct span {
    int64_t first, end;
} span;

static nnprobe_status span_of(const storage_view *view, const shape *s, span *out,
                              nnprobe_error *err)
{
    dim last = view->offset;
    bool is_valid = view->strides.rank == s->rank && view->offset >= 0;
    for (int axis = 0; is_valid && axis < s->rank; axis++) {
        is_valid = view->strides.dims[axis] >= 0 && view->strides.dims[axis] <= MAX_ELEMENTS;
        last = dim_add(last, dim_multiply(max_int(s->dims[axis] - 1, 0), view->strides.dims[axis]));
    }
    if (!is_valid || last < 0 || last > MAX_ELEMENTS)
        return error_invalid(err, "a view's strides or its offset are out of range");
    *out = (span){view->offset, last + 1};
    return NNPROBE_OK;
}

/* Copies the elements that lie within `part` to or from `room`, which stands for that part. */
static void exchange(const tensor *t, const storage_view *view, span part, char *room, bool stores)
{
    walk w = {.shape = t->shape};
    memcpy(w.strides[0], view->strides.dims, sizeof w.strides[0]);
    size_t size = dtype_size(t->dtype);
    char *element = t->data;
    for (bool more = walk_start(&w); more; more = walk_next(&w)) {
        for (int64_t i = 0; i < (int64_t)w.length; i++, element += size) {
            int64_t at = view->offset + w.offsets[0] + i * w.steps[0];
            if (at < part.first || at >= part.end)
                continue;
            char *cell = room + (size_t)(at - part.first) * size;
            memcpy(stores ? cell : element, stores ? element : cell, size);
        }
    }
}

static nnprobe_status overlay_infer(const op_call *call, nnprobe_error *err)
{
    TRY(op_check_same_types(call, 0, err));
    return op_result(call, call->inputs[0].dtype, &call->inputs[0].shape);
}

static nnprobe_status overlay_run(const op_call *call, nnprobe_error *err)
{
    const overlay_params *p = call->params;
    const tensor *x = &call->inputs[0], *written = &call->inputs[1], *out = &call->outputs[0];
    span a, b;
    TRY(span_of(&p->x, &x->shape, &a, err));
    TRY(span_of(&p->written, &written->shape, &b, err));
    memcpy(out->data, x->data, tensor_bytes(x));
    span common = {max_int(a.first, b.first), min_int(a.end, b.end)};
    if (common.first >= common.end)
        return NNPROBE_OK;
    tensor room;
    TRY(tensor_new(x->dtype, &(shape){1, {common.end - common.first}}, &room, err));
    exchange(x, &p->x, common, room.data, true);
    exchange(written, &p->written, common, room.data, true);
    exchange(out, &p->x, common, room.data, false);
    tensor_release(&room);
    return NNPROBE_OK;
}

const core_op op_overlay = {
    .name = "writing through a view",
    .inputs = {2, 2},
    .dtypes = DTYPES_NUMBER,
    .infer = overlay_infer,
    .run = overlay_run,
};
