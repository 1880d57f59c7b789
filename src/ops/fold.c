#include "ops/fold.h"

#include <string.h>

#include "base/numbers.h"
#include "kernels/walk.h"
#include "ops/support.h"

enum { IN, OUT };

static dim tap_count(const window *w)
{
    dim taps = 1;
    for (int axis = 0; axis < w->rank; axis++)
        taps = dim_multiply(taps, w->size[axis]);
    return taps;
}

static nnprobe_status fold_infer(const op_call *call, nnprobe_error *err)
{
    const fold_params *p = call->params;
    window sizes = p->window;
    for (int axis = 0; axis < MAX_SPATIAL_RANK; axis++) {
        sizes.pad_after[axis] = 0;
        sizes.pad_before[axis] =
            max_int(sizes.pad_before[axis], -max_int(sizes.pad_before[axis], -INT64_MAX));
    }
    TRY(window_check(&sizes, err));
    shape result = call->inputs[0].shape;
    dim taps = tap_count(&sizes);
    int channels = channel_axis(p->channels, sizes.rank + 2);
    if (result.rank != sizes.rank + 2 || !dim_is_known(taps) ||
        (dim_is_known(result.dims[channels]) && result.dims[channels] % taps != 0))
        return error_invalid(err, "the shape %s does not hold whole windows",
                             shape_format(&result).text);
    result.dims[channels] = dim_divide(result.dims[channels], taps);
    for (int axis = 0; axis < sizes.rank; axis++)
        result.dims[first_spatial_axis(p->channels) + axis] = p->sizes[axis];
    return op_result(call, call->inputs[0].dtype, &result);
}

#define ADD_ROW(number)                              \
    for (int64_t i = 0; i < (int64_t)w->length; i++) \
    ((number *)to)[i * w->steps[OUT]] += ((const number *)from)[i * w->steps[IN]]

static void add_row(const walk *w, dtype type, const void *from, void *to)
{
    if (type == DTYPE_FLOAT32)
        ADD_ROW(float);
    else if (type == DTYPE_FLOAT64)
        ADD_ROW(double);
    else
        ADD_ROW(uint64_t);
}

static void add_tap(const fold_params *p, int64_t tap, const tensor *x, const tensor *out)
{
    const window *win = &p->window;
    walk w = {.shape = out->shape};
    shape_strides(&x->shape, w.strides[IN]);
    shape_strides(&out->shape, w.strides[OUT]);
    int channels = channel_axis(p->channels, x->shape.rank);
    int64_t from = tap * w.strides[IN][channels], to = 0;
    w.strides[IN][channels] *= tap_count(win);
    for (int i = win->rank - 1; i >= 0; tap /= win->size[i--]) {
        int axis = first_spatial_axis(p->channels) + i;
        int64_t shift = tap % win->size[i] * win->dilation[i] - win->pad_before[i],
                stride = win->stride[i];
        int64_t first = divide_up(max_int(-shift, 0), stride);
        int64_t end =
            min_int(divide_up(max_int(p->sizes[i] - shift, 0), stride), x->shape.dims[axis]);
        if (first >= end)
            return;
        w.shape.dims[axis] = end - first;
        from += first * w.strides[IN][axis];
        to += (first * stride + shift) * w.strides[OUT][axis];
        w.strides[OUT][axis] *= end - first > 1 ? stride : 0;
    }
    for (bool more = walk_start(&w); more; more = walk_next(&w))
        add_row(&w, x->dtype, tensor_at(x, (size_t)(from + w.offsets[IN])),
                tensor_at(out, (size_t)(to + w.offsets[OUT])));
}

static nnprobe_status fold_compute(const op_call *call, dtype original, nnprobe_error *err)
{
    (void)original, (void)err;
    const fold_params *p = call->params;
    memset(call->outputs[0].data, 0, tensor_bytes(&call->outputs[0]));
    for (int64_t tap = 0, taps = tap_count(&p->window);
         tap < taps && tensor_count(&call->inputs[0]) > 0; tap++)
        add_tap(p, tap, &call->inputs[0], &call->outputs[0]);
    return NNPROBE_OK;
}

static nnprobe_status fold_run(const op_call *call, nnprobe_error *err)
{
    return op_run_as(compute_type(call->inputs[0].dtype), fold_compute, call, err);
}

const core_op op_fold = {
    .name = "folding windows",
    .inputs = {1, 1},
    .dtypes = DTYPES_INT | DTYPES_FLOAT,
    .infer = fold_infer,
    .run = fold_run,
};
