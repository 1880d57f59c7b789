/* Parts of a tensor at regular places. */
#include "dialects/aten/rules.h"
#include "dialects/indexing.h"

static const slot *input_and_axis(planner *p, int *axis)
{
    const slot *x = plan_input(p, 0);
    aten_needs_rank(p, x, 1, MAX_RANK);
    *axis = arg_axis(p, "dim", 0, x->shape.rank);
    return x;
}

static void plan_slice_rule(planner *p)
{
    int axis;
    const slot *x = input_and_axis(p, &axis);
    dim length = x->shape.dims[axis];
    axis_range range = plan_python_range(p, length, arg_dim(p, "start", 0),
                                         arg_dim(p, "end", INT64_MAX), arg_int(p, "step", 1));
    bool takes_all = range.count == length && range.step == 1 && length != DIM_UNKNOWN;
    if (takes_all)
        p->traits.role = ROLE_VIEW;
    aten_finish(p, takes_all ? x : plan_slice_axis(p, x, axis, range));
}

/* Where the axis has a symbolic size, the place does not matter: nothing is computed. */
static const slot *part_from(planner *p, const slot *x, int axis, int64_t start, dim count)
{
    dim length = x->shape.dims[axis];
    if (!dim_is_known(length))
        return plan_slice_axis(p, x, axis, (axis_range){0, 1, count});
    plan_require(p, start >= -length && start <= length - (count != 0),
                 "the index %lld is outside an axis of size %lld", (long long)start,
                 (long long)length);
    return plan_slice_axis(p, x, axis, (axis_range){start < 0 ? start + length : start, 1, count});
}

static const slot *item_at(planner *p, const slot *x, int axis, int64_t index)
{
    bool chosen[MAX_RANK] = {0};
    chosen[axis] = true;
    return plan_squeeze(p, part_from(p, x, axis, index, 1), chosen);
}

static void plan_narrow(planner *p)
{
    int axis;
    const slot *x = input_and_axis(p, &axis);
    aten_finish(p, part_from(p, x, axis, arg_int(p, "start", 0), arg_dim(p, "length", 0)));
}

static void plan_select_rule(planner *p)
{
    int axis;
    const slot *x = input_and_axis(p, &axis);
    if (x->shape.dims[axis] == 1)
        p->traits.role = ROLE_VIEW;
    aten_finish(p, item_at(p, x, axis, arg_int(p, "index", 0)));
}

static void plan_unbind(planner *p)
{
    int axis;
    const slot *x = input_and_axis(p, &axis);
    size_t count = p->node->outputs.count;
    plan_require(p, !dims_differ(x->shape.dims[axis], (dim)count),
                 "the shape %s does not give %zu parts", shape_format(&x->shape).text, count);
    for (size_t i = 0; i < count; i++)
        aten_output(p, i, item_at(p, x, axis, (int64_t)i));
}

/* The last part takes what is left. */
static void split_evenly(planner *p, const slot *x, int axis, int64_t size)
{
    size_t count = p->node->outputs.count;
    int64_t *sizes = PLAN_NEW(p, int64_t, count), rest = x->shape.dims[axis];
    if (!sizes || !aten_needs_number(p, rest) || !plan_require(p, size >= 0, "a size is negative"))
        return;
    for (size_t i = 0; i < count; i++)
        rest -= sizes[i] = min_int(size, rest);
    plan_split(p, x, axis, (int_list){sizes, count});
}

static void plan_even_split(planner *p)
{
    int axis;
    const slot *x = input_and_axis(p, &axis);
    split_evenly(p, x, axis, arg_int(p, "split_size", 0));
}

static void plan_chunk(planner *p)
{
    int axis;
    const slot *x = input_and_axis(p, &axis);
    int64_t chunks = arg_int(p, "chunks", 0);
    if (plan_require(p, chunks > 0, "there must be at least one chunk"))
        split_evenly(p, x, axis, divide_up(x->shape.dims[axis], chunks));
}

static void plan_split_with_sizes(planner *p)
{
    int axis;
    const slot *x = input_and_axis(p, &axis);
    plan_split(p, x, axis, arg_dims(p, "split_sizes"));
}

static void plan_flip(planner *p)
{
    const slot *x = plan_input(p, 0);
    bool chosen[MAX_RANK];
    axis_range ranges[MAX_RANK];
    plan_axis_set(p, arg_ints(p, "dims"), x->shape.rank, chosen);
    for (int i = 0; i < x->shape.rank; i++)
        ranges[i] = chosen[i] ? plan_python_range(p, x->shape.dims[i], -1, INT64_MIN + 1, -1)
                              : (axis_range){0, 1, x->shape.dims[i]};
    aten_finish(p, plan_slice(p, x, ranges));
}

/* `positions` with an added last axis, along which they grow by `step`. */
static const slot *stepped(planner *p, const slot *positions, dim count, dim step)
{
    const slot *offsets = plan_binary(p, BINARY_MULTIPLY, plan_iota(p, count),
                                      plan_dims(p, DTYPE_INT64, &(shape){0}, &step));
    return plan_binary(p, BINARY_ADD, plan_unsqueeze(p, positions, positions->shape.rank), offsets);
}

static const slot *position(planner *p, dim at)
{
    return plan_dims(p, DTYPE_INT64, &(shape){0}, &at);
}

static void plan_unfold(planner *p)
{
    const slot *x = plan_input(p, 0);
    int axis = plan_axis(p, arg_int(p, "dimension", 0), x->shape.rank);
    int64_t size = arg_int(p, "size", 0), step = arg_int(p, "step", 0),
            length = x->shape.dims[axis];
    if (!aten_needs_number(p, length) ||
        !plan_require(p, step > 0 && size >= 0 && size <= length, "the window does not fit"))
        return;
    const slot *starts = stepped(p, position(p, 0), (length - size) / step + 1, step);
    const slot *y = plan_gather(p, x, stepped(p, starts, size, 1), axis);
    aten_finish(p, plan_ok(p) ? plan_move_axis(p, y, axis + 1, x->shape.rank) : y);
}

static const slot *diagonal_of(planner *p, const slot *x)
{
    int last = x->shape.rank - 1;
    int a = arg_axis(p, "dim1", 0, x->shape.rank), b = arg_axis(p, "dim2", 1, x->shape.rank);
    int64_t offset = clamp_int(arg_int(p, "offset", 0), -MAX_ELEMENTS, MAX_ELEMENTS);
    dim rows = x->shape.dims[a], columns = x->shape.dims[b];
    if (!plan_require(p, a != b, "the two axes are the same") || !aten_needs_number(p, rows) ||
        !aten_needs_number(p, columns))
        return x;
    x = plan_move_axis(p, plan_move_axis(p, x, a, last), b - (b > a), last);
    shape flat = x->shape;
    flat.rank = last;
    flat.dims[last - 1] = dim_multiply(rows, columns);
    dim count = max_int(min_int(rows + min_int(offset, 0), columns - max_int(offset, 0)), 0);
    axis_range range = {count == 0   ? 0
                        : offset < 0 ? dim_multiply(-offset, columns)
                                     : offset,
                        columns + 1, count};
    return plan_slice_axis(p, plan_reshape(p, x, &flat), last - 1, range);
}

static void plan_diagonal(planner *p)
{
    aten_finish(p, diagonal_of(p, plan_input(p, 0)));
}

static void plan_diagonal_scatter(planner *p)
{
    const slot *x = plan_input(p, 0), *flat = plan_flatten(p, x);
    const slot *all = plan_reshape(p, plan_iota(p, flat->shape.dims[0]), &x->shape);
    const slot *y = plan_scatter_elements(p, flat, plan_flatten(p, diagonal_of(p, all)),
                                          arg_operand(p, "src", x->dtype), 0, (scatter_params){0});
    aten_finish(p, plan_reshape(p, y, &x->shape));
}

/* The strides address the input's storage, so its elements are first put in the order that they
 * have there. */
static const slot *as_stored(planner *p, int64_t *offset)
{
    const slot *x = plan_input(p, 0);
    const value *declared = model_value(p->model, node_input(p->node, 0));
    permutation order = {0};
    dim stride = 1;
    for (bool placed[MAX_RANK] = {0}; declared->view && declared->shape.rank == x->shape.rank;) {
        int axis = 0;
        while (axis < x->shape.rank &&
               (placed[axis] ||
                (declared->shape.dims[axis] != 1 && declared->view->strides.dims[axis] != stride)))
            axis++;
        if (axis == x->shape.rank)
            break;
        placed[axis] = true;
        order.axes[x->shape.rank - ++order.rank] = axis;
        stride = dim_multiply(stride, declared->shape.dims[axis]);
    }
    bool is_whole = declared->view && order.rank == x->shape.rank && stride != DIM_UNKNOWN &&
                    (!arg_given(p, "storage_offset") || declared->view->offset == 0);
    plan_supports(p, is_whole, "its input is only a part of its storage");
    *offset = arg_int(p, "storage_offset", 0);
    return plan_flatten(p, plan_transpose(p, x, &order));
}

static void plan_as_strided(planner *p)
{
    int64_t offset;
    const slot *storage = as_stored(p, &offset), *positions = position(p, offset);
    shape sizes = plan_shape_of(p, arg_dims(p, "size")),
          strides = plan_shape_of(p, arg_dims(p, "stride"));
    plan_require(p, sizes.rank == strides.rank, "there must be one stride per axis");
    for (int i = 0; i < sizes.rank; i++)
        positions = stepped(p, positions, sizes.dims[i], strides.dims[i]);
    aten_finish(p, plan_gather(p, storage, positions, 0));
}

static void plan_diff(planner *p)
{
    const slot *x = aten_self(p), *parts[3];
    int axis = arg_axis(p, "dim", -1, x->shape.rank);
    size_t count = 0;
    if (arg_given(p, "prepend"))
        parts[count++] = arg_operand(p, "prepend", x->dtype);
    parts[count++] = x;
    if (arg_given(p, "append"))
        parts[count++] = arg_operand(p, "append", x->dtype);
    x = plan_concat(p, parts, count, axis);
    plan_supports(p, arg_int(p, "n", 1) == 1, "only first differences are supported");
    if (!aten_needs_number(p, x->shape.dims[axis]))
        return;
    dim rest = max_int(x->shape.dims[axis] - 1, 0);
    aten_finish(p, plan_binary(p, x->dtype == DTYPE_BOOL ? BINARY_XOR : BINARY_SUBTRACT,
                               plan_slice_axis(p, x, axis, (axis_range){rest > 0, 1, rest}),
                               plan_slice_axis(p, x, axis, (axis_range){0, 1, rest})));
}

static const rule RULES[] = {
    MOVEMENT("as_strided.default", plan_as_strided),
    MOVEMENT("diagonal.default", plan_diagonal),
    MOVEMENT("diagonal_scatter.default", plan_diagonal_scatter),
    MOVEMENT("unfold.default", plan_unfold),
    MOVEMENT("chunk.default", plan_chunk),
    MOVEMENT("flip.default", plan_flip),
    MOVEMENT("narrow.default", plan_narrow),
    MOVEMENT("select.int", plan_select_rule),
    MOVEMENT("slice.Tensor", plan_slice_rule),
    MOVEMENT("split.Tensor", plan_even_split),
    MOVEMENT("split_with_sizes.default", plan_split_with_sizes),
    MOVEMENT("unbind.int", plan_unbind),
    MOVEMENT("unsafe_split.Tensor", plan_even_split),
    {"aten.diff.default", plan_diff, 1},
};

const rule_family aten_slicing = {RULES, COUNT_OF(RULES)};
