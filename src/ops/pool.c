#include "ops/pool.h"

#include <math.h>

#include "base/budget.h"
#include "kernels/pool.h"
#include "ops/padded_image.h"
#include "ops/support.h"

static nnprobe_status pool_infer(const op_call *call, nnprobe_error *err)
{
    const pool_params *p = call->params;
    shape result;
    TRY(window_output_shape(&p->window, p->channels, p->ceil_mode, &call->inputs[0].shape, &result,
                            err));
    return op_result(call, call->inputs[0].dtype, &result);
}

static counted_cells counted_on_axis(const pool_params *p, const sliding *s, int index)
{
    const sliding_axis *a = &s->axes[index];
    int axis = index - (SLIDING_AXES - p->window.rank);
    if (p->kind != POOL_AVERAGE_PADDED || axis < 0)
        return (counted_cells){a->before, a->before + a->input};
    return (counted_cells){0, a->before + a->input + (size_t)p->window.pad_after[axis]};
}

static nnprobe_status pool_compute(const op_call *call, dtype original, nnprobe_error *err)
{
    const pool_params *p = call->params;
    const tensor *x = &call->inputs[0], *out = &call->outputs[0];
    pooling job = {.dtype = x->dtype,
                   .averages = p->kind != POOL_MAXIMUM,
                   .rounds = dtype_is_integer(original),
                   .out = out->data};
    float narrow_fill = job.averages ? 0 : -INFINITY;
    double wide_fill = narrow_fill;
    const void *fill = x->dtype == DTYPE_FLOAT32 ? (const void *)&narrow_fill : &wide_fill;
    padded_image image;
    bool has_planes = !job.averages && x->dtype == DTYPE_FLOAT32 && p->channels == CHANNELS_FIRST;
    nnprobe_status status =
        has_planes ? padded_planes_make(x, &p->window, &out->shape, narrow_fill,
                                        thread_pool_size(call->pool), &image, err)
                   : padded_image_make(x, &p->window, p->channels, &out->shape, fill, &image, err);
    if (status == NNPROBE_OK && has_planes) {
        pool_largest_in_planes(&image.planes, out->data, call->pool);
    } else if (status == NNPROBE_OK) {
        job.sliding = &image.sliding;
        job.image = image.elements.data;
        for (int i = 0; i < SLIDING_AXES; i++)
            job.counted[i] = counted_on_axis(p, &image.sliding, i);
        pool_windows(&job, call->pool);
    }
    padded_image_release(&image);
    return status;
}

/* Integers go through a float type that holds them exactly. */
static nnprobe_status pool_run(const op_call *call, nnprobe_error *err)
{
    const window *w = &((const pool_params *)call->params)->window;
    double cells = (double)tensor_count(&call->outputs[0]);
    for (int i = 0; i < w->rank; i++)
        cells *= (double)w->size[i];
    TRY(budget_spend(2 * cells, err));
    bool is_wide =
        dtype_in(call->inputs[0].dtype, DTYPE_BIT(DTYPE_FLOAT64) | DTYPE_BIT(DTYPE_INT32));
    return op_run_as(is_wide ? DTYPE_FLOAT64 : DTYPE_FLOAT32, pool_compute, call, err);
}

const core_op op_pool = {
    .name = "pooling",
    .inputs = {1, 1},
    .dtypes = DTYPES_FLOAT | DTYPE_RANGE(DTYPE_INT2, DTYPE_INT32),
    .infer = pool_infer,
    .run = pool_run,
};
