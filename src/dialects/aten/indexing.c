/* Reading and writing elements that index tensors or masks pick. */
#include "dialects/indexing.h"
#include "dialects/aten/rules.h"

static void plan_embedding(planner *p)
{
    aten_finish(p, plan_gather(p, plan_input(p, 0), arg_tensor(p, "indices"), 0));
}

static void plan_index_select(planner *p)
{
    const slot *x = plan_input(p, 0), *indices = aten_with_axis(p, arg_tensor(p, "index"));
    aten_finish(p, plan_gather(p, x, indices, arg_axis(p, "dim", 0, x->shape.rank)));
}

static void plan_gather_rule(planner *p)
{
    const slot *x = plan_input(p, 0);
    int axis = arg_axis(p, "dim", 0, x->shape.rank);
    aten_finish(p, plan_gather_elements(p, x, arg_tensor(p, "index"), axis));
}

static void plan_gather_nd(planner *p)
{
    aten_finish(p, plan_gather_tuples(p, plan_input(p, 0), arg_tensor(p, "indices"), 0));
}

/* The source may be larger than the indices, or one number. */
static const slot *scattered_values(planner *p, const shape *wanted, dtype type)
{
    if (arg_given(p, "value"))
        return plan_broadcast(p, arg_operand(p, "value", type), wanted);
    const slot *source = arg_operand(p, "src", type);
    axis_range ranges[MAX_RANK];
    for (int i = 0; i < MAX_RANK; i++)
        ranges[i] = (axis_range){0, 1, wanted->dims[i]};
    return plan_slice(p, source, ranges);
}

static void plan_scatter(planner *p)
{
    const slot *x = aten_self(p), *indices = arg_tensor(p, "index");
    const slot *values = scattered_values(p, &indices->shape, x->dtype);
    aten_finish(p,
                plan_scatter_elements(p, x, indices, values, arg_axis(p, "dim", 0, x->shape.rank),
                                      (scatter_params){p->variant, BINARY_ADD}));
}

/* Writes whole slices, at the positions `indices` of one axis. */
static void finish_slices(planner *p, int axis, const slot *indices, const slot *values, bool adds)
{
    const slot *x = aten_self(p);
    if (!aten_needs_rank(p, x, 1, MAX_RANK) ||
        !aten_needs_rank(p, values, x->shape.rank, x->shape.rank))
        return;
    const slot *y =
        plan_scatter_tuples(p, plan_move_axis(p, x, axis, 0), plan_along_axis(p, indices, 0, 2),
                            plan_move_axis(p, plan_cast(p, values, x->dtype), axis, 0),
                            (scatter_params){adds, BINARY_ADD});
    aten_finish(p, plan_ok(p) ? plan_move_axis(p, y, 0, axis) : y);
}

static void plan_index_copy(planner *p)
{
    const slot *values = arg_operand(p, "source", aten_work_type(p));
    if (arg_given(p, "alpha"))
        values = plan_binary(p, BINARY_MULTIPLY, values, arg_operand(p, "alpha", values->dtype));
    finish_slices(p, arg_axis(p, "dim", 0, plan_input(p, 0)->shape.rank), arg_tensor(p, "index"),
                  values, p->variant);
}

static void plan_slice_scatter(planner *p)
{
    const shape *s = &plan_input(p, 0)->shape;
    int axis = arg_axis(p, "dim", 0, s->rank);
    axis_range range = plan_python_range(p, s->dims[axis], arg_dim(p, "start", 0),
                                         arg_dim(p, "end", INT64_MAX), arg_int(p, "step", 1));
    finish_slices(p, axis, plan_slice_axis(p, plan_iota(p, s->dims[axis]), 0, range),
                  arg_tensor(p, "src"), false);
}

static void plan_select_scatter(planner *p)
{
    const slot *values = arg_tensor(p, "src");
    int axis = arg_axis(p, "dim", 0, values->shape.rank + 1);
    finish_slices(p, axis, arg_operand(p, "index", DTYPE_INT64), plan_unsqueeze(p, values, axis),
                  false);
}

static void plan_nonzero(planner *p)
{
    aten_finish(p, plan_move_axis(p, plan_find_nonzero(p, plan_input(p, 0)), 0, 1));
}

/* NumPy's advanced indexing. The picked axes come first in `order`. */
typedef struct selection {
    permutation order;
    const slot *coordinates[MAX_RANK];
    int count;
    shape common; /* Of the coordinates, once they are broadcast. */
} selection;

static void pick_axis(planner *p, selection *s, int axis, const slot *coordinates)
{
    if (!plan_require(p, axis < s->order.rank, "there are more indices than axes"))
        return;
    s->order.axes[s->count] = axis;
    s->coordinates[s->count++] = plan_cast(p, coordinates, DTYPE_INT64);
    plan_check(p, shape_broadcast(&s->common, &coordinates->shape, &s->common, plan_error(p)));
}

/* A mask stands for the coordinates of what is true, and the shapes depend on how much that is. */
static void pick_by_mask(planner *p, selection *s, const shape *from, int axis, const slot *mask)
{
    plan_supports(p, mask->shape.rank > 0, "a mask without axes is not supported");
    const tensor *found = plan_peek(p, plan_find_nonzero(p, mask), DTYPE_INT64);
    for (int i = 0; found && i < mask->shape.rank && plan_ok(p); i++) {
        dim count = found->shape.dims[1];
        pick_axis(
            p, s, axis + i,
            plan_literal(p, DTYPE_INT64, SHAPE(count), tensor_at(found, (size_t)(i * count))));
        plan_require(p, !plan_ok(p) || !dims_differ(mask->shape.dims[i], from->dims[axis + i]),
                     "a mask of %s does not fit the shape %s", shape_format(&mask->shape).text,
                     shape_format(from).text);
    }
}

static selection read_selection(planner *p, const shape *from)
{
    selection s = {.order.rank = from->rank};
    slot_list indices = arg_tensors(p, "indices");
    int axis = 0;
    for (size_t i = 0; i < indices.count && plan_ok(p); i++) {
        const slot *index = indices.items[i];
        bool is_mask = index && (index->dtype == DTYPE_BOOL || index->dtype == DTYPE_UINT8);
        if (is_mask)
            pick_by_mask(p, &s, from, axis, index);
        else if (index)
            pick_axis(p, &s, axis, index);
        axis += is_mask ? index->shape.rank : 1;
    }
    plan_require(p, s.count > 0, "it has no indices");
    for (int i = 0, picked = 0, rest = s.count; i < from->rank; i++) {
        if (picked < s.count && s.order.axes[picked] == i)
            picked++;
        else
            s.order.axes[rest++] = i;
    }
    return s;
}

static const slot *tuples_of(planner *p, const selection *s)
{
    const slot *columns[MAX_RANK];
    for (int i = 0; i < s->count; i++)
        columns[i] =
            plan_unsqueeze(p, plan_broadcast(p, s->coordinates[i], &s->common), s->common.rank);
    return plan_concat(p, columns, (size_t)s->count, s->common.rank);
}

/* The indices' axes go where the picked ones were, if those are neighbours; else they stay first.
 */
static permutation final_order(const selection *s, int rank)
{
    int first = s->order.axes[0];
    permutation order = permutation_identity(rank);
    if (s->order.axes[s->count - 1] - first == s->count - 1)
        for (int i = 0; i < first + s->common.rank; i++)
            order.axes[i] = i < first ? s->common.rank + i : i - first;
    return order;
}

static void plan_index(planner *p)
{
    const slot *x = plan_input(p, 0);
    selection s = read_selection(p, &x->shape);
    const slot *y = plan_gather_tuples(p, plan_transpose(p, x, &s.order), tuples_of(p, &s), 0);
    if (!plan_ok(p))
        return;
    permutation order = final_order(&s, y->shape.rank);
    aten_finish(p, plan_transpose(p, y, &order));
}

static void plan_index_put(planner *p)
{
    const slot *x = aten_self(p);
    selection s = read_selection(p, &x->shape);
    x = plan_transpose(p, x, &s.order);
    const slot *tuples = tuples_of(p, &s), *old = plan_gather_tuples(p, x, tuples, 0);
    if (!plan_ok(p))
        return;
    permutation order = final_order(&s, old->shape.rank), back = permutation_inverse(&order);
    shape wanted = shape_permute(&old->shape, &order);
    const slot *values = plan_broadcast(p, arg_operand(p, "values", x->dtype), &wanted);
    scatter_params how = {arg_int(p, "accumulate", 0) != 0, BINARY_ADD};
    x = plan_scatter_tuples(p, x, tuples, plan_transpose(p, values, &back), how);
    back = permutation_inverse(&s.order);
    aten_finish(p, plan_transpose(p, x, &back));
}

static const rule RULES[] = {
    MOVEMENT("embedding.default", plan_embedding),
    MOVEMENT("gather.default", plan_gather_rule),
    MOVEMENT("index.Tensor", plan_index),
    MOVEMENT("index_select.default", plan_index_select),
    {"aten.index_add.default", plan_index_copy, 3, .variant = true},
    {"aten.index_copy.default", plan_index_copy, 3},
    {"aten.index_put.default", plan_index_put, 1},
    {"aten.nonzero.default", plan_nonzero, 1},
    {"aten.scatter.src", plan_scatter, 3},
    {"aten.scatter.value", plan_scatter, 2},
    {"aten.scatter_add.default", plan_scatter, 3, .variant = true},
    {"aten.select_scatter.default", plan_select_scatter, 2},
    {"aten.slice_scatter.default", plan_slice_scatter, 2},
    {"circle_custom.gather_nd.default", plan_gather_nd, 2},
};

const rule_family aten_indexing = {RULES, COUNT_OF(RULES)};
