#include "ops/scatter.h"

#include <math.h>

#include "base/numbers.h"
#include "kernels/convert.h"
#include "ops/direct.h"
#include "ops/support.h"

static nnprobe_status resolve_index(int64_t index, const shape *s, int axis, int64_t *out,
                                    nnprobe_error *err)
{
    int64_t size = s->dims[axis];
    if (index < -size || index >= size)
        return error_invalid(err, "the index %lld is outside axis %d of the shape %s",
                             (long long)index, axis, shape_format(s).text);
    *out = index < 0 ? index + size : index;
    return NNPROBE_OK;
}

static nnprobe_status refuse_indices(const op_call *call, nnprobe_error *err)
{
    return error_invalid(err, "indices of the shape %s do not fit the shape %s",
                         shape_format(&call->inputs[0].shape).text,
                         shape_format(&((const positions_params *)call->params)->shape).text);
}

static nnprobe_status element_positions_infer(const op_call *call, nnprobe_error *err)
{
    const positions_params *p = call->params;
    const shape *indices = &call->inputs[0].shape;
    TRY(op_check_axis(p->axis, &p->shape, err));
    bool fits = indices->rank == p->shape.rank;
    for (int i = 0; fits && i < indices->rank; i++)
        fits = i == p->axis || !dims_differ(indices->dims[i], p->shape.dims[i]) ||
               indices->dims[i] < p->shape.dims[i];
    return fits ? op_result(call, DTYPE_INT64, indices) : refuse_indices(call, err);
}

static nnprobe_status element_positions_run(const op_call *call, nnprobe_error *err)
{
    const positions_params *p = call->params;
    const shape *s = &call->inputs[0].shape;
    const int64_t *indices = call->inputs[0].data;
    int64_t *positions = call->outputs[0].data, strides[MAX_RANK], at[MAX_RANK] = {0};
    shape_strides(&p->shape, strides);
    for (size_t i = 0, count = shape_count(s); i < count; i++) {
        TRY(resolve_index(indices[i], &p->shape, p->axis, &positions[i], err));
        positions[i] *= strides[p->axis];
        for (int axis = 0; axis < s->rank; axis++)
            positions[i] += axis == p->axis ? 0 : at[axis] * strides[axis];
        for (int axis = s->rank - 1; axis >= 0 && ++at[axis] == s->dims[axis]; axis--)
            at[axis] = 0;
    }
    return NNPROBE_OK;
}

const core_op op_element_positions = {
    .name = "indexing",
    .inputs = {1, 1},
    .dtypes = DTYPE_BIT(DTYPE_INT64),
    .infer = element_positions_infer,
    .run = element_positions_run,
};

static nnprobe_status tuple_positions_infer(const op_call *call, nnprobe_error *err)
{
    const positions_params *p = call->params;
    shape result = call->inputs[0].shape;
    result.rank--;
    bool fits = p->axis >= 0 && p->axis <= result.rank && result.dims[result.rank] >= 0 &&
                result.dims[result.rank] <= p->shape.rank - p->axis;
    for (int i = 0; fits && i < p->axis; i++)
        fits = !dims_differ(result.dims[i], p->shape.dims[i]);
    return fits ? op_result(call, DTYPE_INT64, &result) : refuse_indices(call, err);
}

static nnprobe_status tuple_positions_run(const op_call *call, nnprobe_error *err)
{
    const positions_params *p = call->params;
    const shape *s = &call->outputs[0].shape;
    const int64_t *indices = call->inputs[0].data;
    int64_t *positions = call->outputs[0].data, per_batch = shape_product(s, p->axis, s->rank);
    int end = p->axis + (int)call->inputs[0].shape.dims[s->rank];
    for (int64_t i = 0, count = (int64_t)shape_count(s); i < count; i++) {
        positions[i] = i / per_batch;
        for (int axis = p->axis; axis < end; axis++) {
            int64_t index = 0;
            TRY(resolve_index(*indices++, &p->shape, axis, &index, err));
            positions[i] = positions[i] * p->shape.dims[axis] + index;
        }
    }
    return NNPROBE_OK;
}

const core_op op_tuple_positions = {
    .name = "indexing",
    .inputs = {1, 1},
    .dtypes = DTYPE_BIT(DTYPE_INT64),
    .infer = tuple_positions_infer,
    .run = tuple_positions_run,
};

enum { DATA, POSITIONS, UPDATES };

static nnprobe_status scatter_infer(const op_call *call, nnprobe_error *err)
{
    const tensor *x = &call->inputs[DATA], *positions = &call->inputs[POSITIONS];
    const tensor *updates = &call->inputs[UPDATES];
    if (x->shape.rank != 2 || positions->shape.rank != 1 || positions->dtype != DTYPE_INT64 ||
        updates->shape.rank != 2 || updates->dtype != x->dtype ||
        dims_differ(updates->shape.dims[0], positions->shape.dims[0]) ||
        dims_differ(updates->shape.dims[1], x->shape.dims[1]))
        return error_invalid(err, "the updates do not fit the data and the indices");
    return op_result(call, x->dtype, &x->shape);
}

static double combine_reals(binary_function function, double a, double b)
{
    if (function == BINARY_ADD || isnan(a) || isnan(b))
        return a + b;
    if (function == BINARY_MULTIPLY)
        return a * b;
    return function == BINARY_MINIMUM ? fmin(a, b) : fmax(a, b);
}

static int64_t combine_integers(binary_function function, int64_t a, int64_t b)
{
    if (function == BINARY_ADD)
        return (int64_t)((uint64_t)a + (uint64_t)b);
    if (function == BINARY_MULTIPLY)
        return (int64_t)((uint64_t)a * (uint64_t)b);
    return function == BINARY_MINIMUM ? min_int(a, b) : max_int(a, b);
}

static void combine_row(binary_function function, dtype type, void *row, const void *update,
                        size_t count)
{
    const loops *cpu = loops_for_cpu();
    dtype wide = dtype_is_float(type) ? DTYPE_FLOAT64 : DTYPE_INT64;
    union {
        double reals[BLOCK];
        int64_t integers[BLOCK];
    } a, b;
    convert(cpu, type, row, wide, &a, count);
    convert(cpu, type, update, wide, &b, count);
    for (size_t i = 0; i < count; i++)
        if (wide == DTYPE_FLOAT64)
            a.reals[i] = combine_reals(function, a.reals[i], b.reals[i]);
        else
            a.integers[i] = combine_integers(function, a.integers[i], b.integers[i]);
    convert(cpu, wide, &a, type, row, count);
}

static nnprobe_status scatter_run(const op_call *call, nnprobe_error *err)
{
    const scatter_params *p = call->params;
    const tensor *out = &call->outputs[0], *updates = &call->inputs[UPDATES];
    const int64_t *positions = call->inputs[POSITIONS].data;
    size_t width = (size_t)out->shape.dims[1];
    memcpy(out->data, call->inputs[DATA].data, tensor_bytes(out));
    for (size_t i = 0; i < (size_t)updates->shape.dims[0]; i++) {
        int64_t row = 0;
        TRY(resolve_index(positions[i], &out->shape, 0, &row, err));
        size_t start = (size_t)row * width;
        if (!p->combines)
            memcpy(tensor_at(out, start), tensor_at(updates, i * width),
                   width * dtype_size(out->dtype));
        for (size_t at = 0; p->combines && at < width; at += BLOCK)
            combine_row(p->function, out->dtype, tensor_at(out, start + at),
                        tensor_at(updates, i * width + at), min_size(BLOCK, width - at));
    }
    return NNPROBE_OK;
}

const core_op op_scatter = {
    .name = "scattering",
    .inputs = {3, 3},
    .dtypes = DTYPES_NUMBER,
    .infer = scatter_infer,
    .run = scatter_run,
};
