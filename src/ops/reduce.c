#include "ops/reduce.h"

#include <math.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "kernels/copy.h"
#include "kernels/parallel.h"
#include "kernels/walk.h"
#include "ops/direct.h"
#include "ops/support.h"

static shape reduced_shape(const shape *s, const bool *reduced, bool keeps_axes)
{
    shape result = {0};
    for (int i = 0; i < s->rank; i++)
        if (!reduced[i] || keeps_axes)
            result.dims[result.rank++] = reduced[i] ? 1 : s->dims[i];
    return result;
}

static nnprobe_status reduce_infer(const op_call *call, nnprobe_error *err)
{
    (void)err;
    const reduce_params *p = call->params;
    shape result = reduced_shape(&call->inputs[0].shape, p->reduced, p->keeps_axes);
    return op_result(call, call->inputs[0].dtype, &result);
}

typedef union wide_number {
    double real;
    int64_t integer;
    uint64_t bits; /* For sums that wrap. */
} wide_number;

static const binary_function FOLDS[] = {
    [REDUCE_SUM] = BINARY_ADD,          [REDUCE_MEAN] = BINARY_ADD,
    [REDUCE_PRODUCT] = BINARY_MULTIPLY, [REDUCE_MINIMUM] = BINARY_MINIMUM,
    [REDUCE_MAXIMUM] = BINARY_MAXIMUM,
};

static wide_number starting_value(reduction r, dtype type)
{
    if (dtype_is_float(type))
        return (wide_number){.real = r == REDUCE_MINIMUM   ? INFINITY
                                     : r == REDUCE_MAXIMUM ? -INFINITY
                                                           : (float)(r == REDUCE_PRODUCT)};
    if (r == REDUCE_MINIMUM)
        return (wide_number){.integer = type == DTYPE_UINT64 ? -1 : dtype_max(type)};
    return (wide_number){.integer = r == REDUCE_MAXIMUM ? dtype_min(type) : r == REDUCE_PRODUCT};
}

/* With a step of 0, all of `x` goes into one total. */
static void fold(binary_function f, dtype type, const wide_number *restrict x, size_t count,
                 wide_number *restrict totals, size_t step)
{
    if (!dtype_is_float(type) && f == BINARY_ADD) {
        for (size_t i = 0; i < count; i++)
            totals[i * step].bits += x[i].bits;
    } else if (!dtype_is_float(type)) {
        for (size_t i = 0; i < count; i++)
            totals[i * step].integer =
                binary_of_integers(f, type, totals[i * step].integer, x[i].integer);
    } else if (f != BINARY_ADD) {
        for (size_t i = 0; i < count; i++)
            totals[i * step].real = binary_of_reals(f, totals[i * step].real, x[i].real);
    } else if (step == 0) {
        for (size_t i = 0; i < count; i++)
            totals->real += x[i].real;
    } else {
        for (size_t i = 0; i < count; i++)
            totals[i].real += x[i].real;
    }
}

static void accumulate(const loops *cpu, const tensor *x, reduction r, const tensor *totals)
{
    walk w = {.shape = x->shape};
    walk_broadcast(&w, 0, &totals->shape);
    wide_number staged[BLOCK];
    size_t at = 0;
    bool adds_floats = x->dtype == DTYPE_FLOAT32 && FOLDS[r] == BINARY_ADD;
    bool picks_floats = x->dtype == DTYPE_FLOAT32 && (r == REDUCE_MINIMUM || r == REDUCE_MAXIMUM);
    for (bool more = walk_start(&w); more; more = walk_next(&w), at += w.length) {
        size_t step = (size_t)w.steps[0];
        double *real_totals = tensor_at(totals, (size_t)w.offsets[0]);
        if (adds_floats && step == 0)
            *real_totals += cpu->total(tensor_at(x, at), w.length);
        else if (adds_floats)
            cpu->add_to_totals(tensor_at(x, at), real_totals, w.length);
        else if (picks_floats && step == 0)
            *real_totals =
                binary_of_reals(FOLDS[r], *real_totals,
                                cpu->extreme(tensor_at(x, at), w.length, r == REDUCE_MINIMUM));
        else
            for (size_t i = 0; i < w.length; i += BLOCK) {
                size_t count = min_size(BLOCK, w.length - i);
                convert(cpu, x->dtype, tensor_at(x, at + i), totals->dtype, staged, count);
                fold(FOLDS[r], x->dtype, staged, count,
                     tensor_at(totals, (size_t)w.offsets[0] + i * step), step);
            }
    }
}

static void divide_totals(const tensor *x, const tensor *totals)
{
    size_t count = tensor_count(totals), each = count ? tensor_count(x) / count : 0;
    wide_number *values = totals->data;
    for (size_t i = 0; i < count; i++)
        if (dtype_is_float(x->dtype))
            values[i].real /= (double)each;
        else
            values[i].integer =
                binary_of_integers(BINARY_DIVIDE, x->dtype, values[i].integer, (int64_t)each);
}

static nnprobe_status reduce_run(const op_call *call, nnprobe_error *err)
{
    const reduce_params *p = call->params;
    const tensor *x = &call->inputs[0], *out = &call->outputs[0];
    const loops *cpu = loops_for_cpu();
    shape kept = reduced_shape(&x->shape, p->reduced, true);
    tensor totals;
    TRY(tensor_new(dtype_is_float(x->dtype) ? DTYPE_FLOAT64 : DTYPE_INT64, &kept, &totals, err));
    wide_number start = starting_value(p->reduction, x->dtype);
    fill_elements(totals.data, &start, sizeof start, tensor_count(out));
    accumulate(cpu, x, p->reduction, &totals);
    if (p->reduction == REDUCE_MEAN)
        divide_totals(x, &totals);
    convert(cpu, totals.dtype, totals.data, out->dtype, out->data, tensor_count(out));
    tensor_release(&totals);
    return NNPROBE_OK;
}

const core_op op_reduce = {
    .name = "reduction",
    .inputs = {1, 1},
    .dtypes = DTYPES_NUMBER,
    .infer = reduce_infer,
    .run = reduce_run,
};

static nnprobe_status arg_extreme_infer(const op_call *call, nnprobe_error *err)
{
    const arg_extreme_params *p = call->params;
    const shape *s = &call->inputs[0].shape;
    TRY(op_check_axis(p->axis, s, err));
    if (s->dims[p->axis] == 0)
        return error_invalid(err, "the empty axis %d has no extreme", p->axis);
    bool reduced[MAX_RANK] = {false};
    reduced[p->axis] = true;
    shape result = reduced_shape(s, reduced, p->keeps_axis);
    return op_result(call, DTYPE_INT64, &result);
}

static bool is_more_extreme(const arg_extreme_params *p, dtype type, wide_number a, wide_number b)
{
    binary_function beats = p->smallest ? BINARY_LESS : BINARY_GREATER;
    if (!dtype_is_float(type))
        return binary_of_integers(beats, type, a.integer, b.integer) != 0;
    return (isnan(a.real) && !isnan(b.real)) || binary_of_reals(beats, a.real, b.real) != 0;
}

static nnprobe_status arg_extreme_run(const op_call *call, nnprobe_error *err)
{
    const arg_extreme_params *p = call->params;
    dtype type = call->inputs[0].dtype;
    tensor x;
    TRY(tensor_cast(&call->inputs[0], dtype_is_float(type) ? DTYPE_FLOAT64 : DTYPE_INT64, &x, err));
    size_t size = (size_t)x.shape.dims[p->axis];
    size_t inner = (size_t)shape_product(&x.shape, p->axis + 1, x.shape.rank);
    for (size_t o = 0, count = tensor_count(&call->outputs[0]); o < count; o++) {
        const wide_number *line = tensor_at(&x, o / inner * size * inner + o % inner);
        size_t best = 0;
        for (size_t i = 1; i < size; i++)
            if (p->last_of_equals ? !is_more_extreme(p, type, line[best * inner], line[i * inner])
                                  : is_more_extreme(p, type, line[i * inner], line[best * inner]))
                best = i;
        ((int64_t *)call->outputs[0].data)[o] = (int64_t)best;
    }
    tensor_release(&x);
    return NNPROBE_OK;
}

const core_op op_arg_extreme = {
    .name = "the position of an extreme",
    .inputs = {1, 1},
    .dtypes = DTYPES_NUMBER,
    .infer = arg_extreme_infer,
    .run = arg_extreme_run,
};

static nnprobe_status softmax_infer(const op_call *call, nnprobe_error *err)
{
    const tensor *x = &call->inputs[0];
    TRY(op_check_axis(((const softmax_params *)call->params)->axis, &x->shape, err));
    return op_result(call, x->dtype, &x->shape);
}

static void softmax_doubles(const double *in, bool logarithm, double *out, size_t count)
{
    double peak = -INFINITY, sum = 0;
    for (size_t i = 0; i < count; i++)
        peak = fmax(peak, in[i]);
    for (size_t i = 0; i < count; i++)
        sum += exp(in[i] - peak);
    for (size_t i = 0; i < count; i++)
        out[i] = logarithm ? in[i] - peak - log(sum) : exp(in[i] - peak) / sum;
}

typedef struct softmax_job {
    tensor in, out;
    size_t length;
    bool logarithm;
} softmax_job;

static void softmax_rows(const void *context, size_t first, size_t end)
{
    const softmax_job *job = context;
    const loops *cpu = loops_for_cpu();
    for (size_t at = first * job->length; at < end * job->length; at += job->length)
        if (job->in.dtype == DTYPE_FLOAT32)
            cpu->softmax(tensor_at(&job->in, at), job->logarithm, tensor_at(&job->out, at),
                         job->length);
        else
            softmax_doubles(tensor_at(&job->in, at), job->logarithm, tensor_at(&job->out, at),
                            job->length);
}

static nnprobe_status softmax_compute(const op_call *call, dtype original, nnprobe_error *err)
{
    (void)original;
    const softmax_params *p = call->params;
    const tensor *x = &call->inputs[0];
    permutation to_last = permutation_move(x->shape.rank, p->axis, x->shape.rank - 1);
    bool is_last = permutation_keeps_order(&to_last, &x->shape);
    softmax_job job = {.length = (size_t)x->shape.dims[p->axis], .logarithm = p->logarithm};
    TRY(tensor_transpose(x, &to_last, &job.in, err));
    nnprobe_status status = NNPROBE_OK;
    if (is_last)
        job.out = tensor_share(&call->outputs[0]);
    else
        status = tensor_new(x->dtype, &job.in.shape, &job.out, err);
    if (status == NNPROBE_OK) {
        parallel_ranges(call->pool, tensor_count(x) / job.length, 4 * job.length, softmax_rows,
                        &job);
        permutation back = permutation_inverse(&to_last);
        if (!is_last)
            op_store_transposed(call, &job.out, &back);
    }
    tensor_release(&job.in);
    tensor_release(&job.out);
    return status;
}

static nnprobe_status softmax_run(const op_call *call, nnprobe_error *err)
{
    return op_run_as(compute_type(call->inputs[0].dtype), softmax_compute, call, err);
}

const core_op op_softmax = {
    .name = "softmax",
    .inputs = {1, 1},
    .dtypes = DTYPES_FLOAT,
    .infer = softmax_infer,
    .run = softmax_run,
};
