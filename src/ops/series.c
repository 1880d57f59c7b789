#include "ops/series.h"

#include "ops/support.h"

static nnprobe_status iota_infer(const op_call *call, nnprobe_error *err)
{
    (void)err;
    return op_result(call, DTYPE_INT64, &(shape){1, {*(const dim *)call->params}});
}

static nnprobe_status iota_run(const op_call *call, nnprobe_error *err)
{
    (void)err;
    int64_t *out = call->outputs[0].data;
    for (int64_t i = 0; i < call->outputs[0].shape.dims[0]; i++)
        out[i] = i;
    return NNPROBE_OK;
}

const core_op op_iota = {.name = "counting", .infer = iota_infer, .run = iota_run};

static nnprobe_status cumulate_infer(const op_call *call, nnprobe_error *err)
{
    const tensor *x = &call->inputs[0];
    TRY(op_check_axis(((const cumulate_params *)call->params)->axis, &x->shape, err));
    return op_result(call, x->dtype, &x->shape);
}

/* One line of `length` elements, from `at` on, `step` apart. Unsigned, so that integers wrap. */
#define DEFINE_CUMULATE(name, type)                                                 \
    static void name(const op_call *call, int64_t at, int64_t step, int64_t length) \
    {                                                                               \
        const cumulate_params *p = call->params;                                    \
        type total = p->multiplies;                                                 \
        for (int64_t i = 0; i < length; i++, at += step) {                          \
            type before = total, x = ((const type *)call->inputs[0].data)[at];      \
            total = p->multiplies ? total * x : total + x;                          \
            ((type *)call->outputs[0].data)[at] = p->excludes_own ? before : total; \
        }                                                                           \
    }
DEFINE_CUMULATE(cumulate_reals, double)
DEFINE_CUMULATE(cumulate_integers, uint64_t)

static nnprobe_status cumulate_compute(const op_call *call, dtype original, nnprobe_error *err)
{
    (void)err;
    const cumulate_params *p = call->params;
    const shape *s = &call->inputs[0].shape;
    int64_t length = s->dims[p->axis], inner = shape_product(s, p->axis + 1, s->rank);
    for (int64_t line = 0, lines = (int64_t)shape_count(s) / length; line < lines; line++) {
        int64_t first =
            (line / inner * length + (p->reverses ? length - 1 : 0)) * inner + line % inner;
        (dtype_is_float(original) ? cumulate_reals : cumulate_integers)(
            call, first, p->reverses ? -inner : inner, length);
    }
    return NNPROBE_OK;
}

static nnprobe_status cumulate_run(const op_call *call, nnprobe_error *err)
{
    dtype wide = dtype_is_float(call->inputs[0].dtype) ? DTYPE_FLOAT64 : DTYPE_INT64;
    return op_run_as(wide, cumulate_compute, call, err);
}

const core_op op_cumulate = {
    .name = "accumulation",
    .inputs = {1, 1},
    .dtypes = DTYPES_NUMBER,
    .infer = cumulate_infer,
    .run = cumulate_run,
};
