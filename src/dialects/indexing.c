#include "dialects/indexing.h"

#include "ops/search.h"
#include "ops/series.h"

const slot *plan_iota(planner *p, dim count)
{
    return plan_emit(p, (step_request){&op_iota, &count, sizeof count});
}

const slot *plan_coordinates(planner *p, const shape *s, int axis)
{
    return plan_along_axis(p, plan_iota(p, s->dims[axis]), axis, s->rank);
}

const slot *plan_diagonal_numbers(planner *p, const shape *s)
{
    plan_require(p, s->rank >= 2, "the input must have two axes");
    return plan_binary(p, BINARY_SUBTRACT, plan_coordinates(p, s, plan_axis(p, -1, s->rank)),
                       plan_coordinates(p, s, plan_axis(p, -2, s->rank)));
}

const slot *plan_find_nonzero(planner *p, const slot *x)
{
    return PLAN_PLAIN_STEP(p, &op_nonzero, plan_cast(p, x, DTYPE_BOOL));
}

static dim range_length(planner *p, const slot *start, const slot *limit, const slot *step)
{
    if (plan_can_peek(p, start) && plan_can_peek(p, limit) && plan_can_peek(p, step)) {
        const slot *span = plan_binary(p, BINARY_SUBTRACT, limit, start);
        double length = ceil(plan_peek_number(p, span, 0) / plan_peek_number(p, step, 1));
        return plan_require(p, isfinite(length) && length <= (double)MAX_ELEMENTS,
                            "the range has no end, or is too long")
                   ? (dim)fmax(length, 0)
                   : 0;
    }
    if (start->dtype != DTYPE_INT32 && start->dtype != DTYPE_INT64)
        return DIM_UNKNOWN;
    const slot *span = plan_binary(p, BINARY_SUBTRACT, limit, start);
    int_list spans = plan_peek_dims(p, span), steps = plan_peek_dims(p, step);
    return spans.count == 1 && steps.count == 1 ? dim_divide(spans.items[0], steps.items[0])
                                                : DIM_UNKNOWN;
}

const slot *plan_range(planner *p, const slot *start, const slot *limit, const slot *step)
{
    const shape scalar = {0};
    start = plan_reshape(p, start, &scalar);
    step = plan_reshape(p, step, &scalar);
    dim length = range_length(p, start, plan_reshape(p, limit, &scalar), step);
    const slot *counts = plan_cast(p, plan_iota(p, length), start->dtype);
    return plan_binary(p, BINARY_ADD, start, plan_binary(p, BINARY_MULTIPLY, counts, step));
}

const slot *plan_item(planner *p, const slot *x, int64_t index)
{
    if (!x || !plan_require(p, x->shape.rank > 0, "an input has no axes"))
        return x;
    if (index > 0 || x->shape.dims[0] != 1)
        x = plan_slice_axis(p, x, 0, (axis_range){index, 1, 1});
    return plan_squeeze(p, x, (bool[MAX_RANK]){true});
}

const slot *plan_stack(planner *p, const slot **parts, size_t count, int axis)
{
    for (size_t i = 0;
         i < count && plan_require(p, axis <= parts[i]->shape.rank, "the ranks differ"); i++)
        parts[i] = plan_unsqueeze(p, parts[i], axis);
    return plan_concat(p, parts, count, axis);
}

const slot *plan_flatten(planner *p, const slot *x)
{
    return plan_reshape(p, x, SHAPE(shape_product(&x->shape, 0, x->shape.rank)));
}

const slot *plan_reverse(planner *p, const slot *x, int axis)
{
    return plan_slice_axis(p, x, axis,
                           plan_python_range(p, x->shape.dims[axis], -1, INT64_MIN, -1));
}

static const slot *positions_of(planner *p, const core_op *op, const slot *x, const slot *indices,
                                int axis)
{
    positions_params params = {x->shape, axis};
    plan_require(p, dtype_is_integer(indices->dtype), "the indices are %s",
                 dtype_name(indices->dtype));
    return PLAN_STEP(p, op, &params, plan_cast(p, indices, DTYPE_INT64));
}

const slot *plan_gather_elements(planner *p, const slot *x, const slot *indices, int axis)
{
    return plan_gather(p, plan_flatten(p, x),
                       positions_of(p, &op_element_positions, x, indices, axis), 0);
}

/* With x's axes before `split` as rows. */
static const slot *scatter_rows(planner *p, const slot *x, int split, const slot *positions,
                                const slot *updates, scatter_params how)
{
    dim width = shape_product(&x->shape, split, x->shape.rank);
    positions = plan_flatten(p, positions);
    const slot *rows = plan_reshape(p, x, SHAPE(shape_product(&x->shape, 0, split), width));
    updates = plan_reshape(p, updates, SHAPE(positions->shape.dims[0], width));
    return plan_reshape(p, PLAN_STEP(p, &op_scatter, &how, rows, positions, updates), &x->shape);
}

const slot *plan_scatter_elements(planner *p, const slot *x, const slot *indices,
                                  const slot *updates, int axis, scatter_params how)
{
    const slot *positions = positions_of(p, &op_element_positions, x, indices, axis);
    return scatter_rows(p, x, x->shape.rank, positions, updates, how);
}

/* How many coordinates each index has. */
static int tuple_length(planner *p, const slot *indices)
{
    dim length = indices->shape.rank > 0 ? indices->shape.dims[indices->shape.rank - 1] : 0;
    if (!dim_is_known(length))
        plan_defer(p);
    return plan_ok(p) && length <= MAX_RANK ? (int)length : 0;
}

const slot *plan_gather_tuples(planner *p, const slot *x, const slot *indices, int batch_rank)
{
    int split = batch_rank + tuple_length(p, indices);
    const slot *positions = positions_of(p, &op_tuple_positions, x, indices, batch_rank);
    if (!plan_ok(p))
        return x;
    shape rows = {1, {shape_product(&x->shape, 0, split)}};
    for (int i = split; i < x->shape.rank; i++)
        plan_check(p, shape_append(&rows, x->shape.dims[i], plan_error(p)));
    return plan_gather(p, plan_reshape(p, x, &rows), positions, 0);
}

const slot *plan_scatter_tuples(planner *p, const slot *x, const slot *indices, const slot *updates,
                                scatter_params how)
{
    int split = tuple_length(p, indices);
    const slot *positions = positions_of(p, &op_tuple_positions, x, indices, 0);
    return plan_ok(p) ? scatter_rows(p, x, split, positions, updates, how) : x;
}

const slot *plan_top_indices(planner *p, const slot *x, int axis, dim count, bool smallest)
{
    top_params params = {count, smallest};
    int last = x->shape.rank - 1;
    const slot *indices = PLAN_STEP(p, &op_top_indices, &params, plan_move_axis(p, x, axis, last));
    return plan_ok(p) ? plan_move_axis(p, indices, last, axis) : indices;
}
