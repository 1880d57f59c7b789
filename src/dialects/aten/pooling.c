/* Pooling. A row's variant is its number of spatial axes. */
#include "dialects/aten/rules.h"
#include "dialects/aten/windows.h"
#include "dialects/indexing.h"
#include "ops/pool.h"
#include "ops/reduce.h"

static const slot *pooled(planner *p, pool_kind kind, const slot *x)
{
    pool_params params = {kind,
                          aten_channels(p),
                          {p->variant, .dilation = {1, 1, 1}},
                          arg_int(p, "ceil_mode", 0) != 0};
    arg_per_axis(p, "kernel_size", p->variant, params.window.size);
    memcpy(params.window.stride, params.window.size, sizeof params.window.size);
    aten_read_window(p, &params.window);
    return PLAN_STEP(p, &op_pool, &params, x);
}

static const slot *image_input(planner *p)
{
    return aten_batched(p, aten_self(p), p->variant);
}

static void plan_average_pool(planner *p)
{
    plan_supports(p, !arg_given(p, "divisor_override"), "divisor_override is not supported");
    pool_kind kind = arg_int(p, "count_include_pad", 1) ? POOL_AVERAGE_PADDED : POOL_AVERAGE;
    aten_finish(p, aten_unbatched(p, pooled(p, kind, image_input(p))));
}

static const slot *with_integer(planner *p, binary_function function, const slot *x, int64_t number)
{
    return plan_binary(p, function, x, plan_dims(p, DTYPE_INT64, &(shape){0}, &number));
}

/* 0, step, 2 * step, ... as a column, or as a row. */
static const slot *multiples(planner *p, dim count, int64_t step, bool is_column)
{
    return with_integer(p, BINARY_MULTIPLY, plan_along_axis(p, plan_iota(p, count), !is_column, 2),
                        step);
}

/* [window, tap]: the cells that each window covers along one axis. Some may be repeated. */
typedef const slot *tap_finder(planner *p, int axis, dim size, dim count);

/* A tap in the padding moves to the nearest one of its window that is inside. */
static const slot *sliding_taps(planner *p, int axis, dim size, dim count)
{
    const window *w = &p->traits.window;
    int64_t gap = w->dilation[axis];
    const slot *starts = with_integer(
        p, BINARY_SUBTRACT, multiples(p, count, w->stride[axis], true), w->pad_before[axis]);
    const slot *first = with_integer(p, BINARY_MODULO, starts, gap);
    const slot *over =
        with_integer(p, BINARY_MODULO, with_integer(p, BINARY_SUBTRACT, starts, size), gap);
    const slot *last = with_integer(p, BINARY_ADD, over, size - gap);
    const slot *taps = plan_binary(p, BINARY_ADD, starts, multiples(p, w->size[axis], gap, false));
    return plan_binary(p, BINARY_MINIMUM, plan_binary(p, BINARY_MAXIMUM, taps, first), last);
}

/* Window i runs from i * size / count, rounded down, to (i + 1) * size / count, rounded up. */
static const slot *adaptive_taps(planner *p, int axis, dim size, dim count)
{
    (void)axis;
    const slot *marks = multiples(p, count, size, true);
    const slot *first = with_integer(p, BINARY_DIVIDE, marks, count);
    const slot *last =
        with_integer(p, BINARY_DIVIDE, with_integer(p, BINARY_ADD, marks, size - 1), count);
    dim widest = divide_up(size, count) + (size % count != 0);
    const slot *taps = plan_binary(p, BINARY_ADD, first, multiples(p, widest, 1, false));
    return plan_binary(p, BINARY_MINIMUM, taps, last);
}

/* [window, tap] over all spatial axes, as positions in a flattened plane of the image. */
static const slot *tap_table(planner *p, const shape *image, const shape *result, tap_finder *find)
{
    const slot *table = plan_reshape(p, plan_scalar(p, DTYPE_INT64, 0), SHAPE(1, 1));
    for (int i = 2; i < image->rank && aten_needs_number(p, image->dims[i]); i++) {
        const slot *taps = find(p, i - 2, image->dims[i], result->dims[i]);
        const dim *outer = table->shape.dims, *inner = taps->shape.dims;
        table = with_integer(p, BINARY_MULTIPLY, table, image->dims[i]);
        table = plan_binary(p, BINARY_ADD, plan_reshape(p, table, SHAPE(outer[0], 1, outer[1], 1)),
                            plan_reshape(p, taps, SHAPE(inner[0], 1, inner[1])));
        table = plan_reshape(
            p, table, SHAPE(dim_multiply(outer[0], inner[0]), dim_multiply(outer[1], inner[1])));
    }
    return table;
}

/* Gives the maxima, and sets the second output to their positions. */
static const slot *locate_maxima(planner *p, const slot *x, const shape *result, tap_finder *find)
{
    const slot *table = tap_table(p, &x->shape, result, find);
    x = plan_reshape(
        p, x, SHAPE(shape_product(&x->shape, 0, 2), shape_product(&x->shape, 2, x->shape.rank)));
    const slot *cells = plan_gather(p, x, table, 1);
    const slot *best = PLAN_STEP(p, &op_arg_extreme, &(arg_extreme_params){.axis = 2}, cells);
    const slot *rows = multiples(p, table->shape.dims[0], table->shape.dims[1], false);
    const slot *positions =
        plan_gather(p, plan_flatten(p, table), plan_binary(p, BINARY_ADD, best, rows), 0);
    aten_output(p, 1, aten_unbatched(p, plan_reshape(p, positions, result)));
    return plan_reshape(p, plan_gather_elements(p, x, positions, 1), result);
}

static void plan_max_pool(planner *p)
{
    const slot *x = image_input(p), *y = pooled(p, POOL_MAXIMUM, x);
    if (plan_wants_output(p, 1))
        locate_maxima(p, x, &y->shape, sliding_taps);
    aten_finish(p, aten_unbatched(p, y));
}

static shape adapted_shape(planner *p, const slot *x)
{
    shape result = x->shape;
    arg_per_axis(p, "output_size", p->variant, result.dims + 2);
    for (int i = 2; i < result.rank; i++)
        plan_require(p,
                     !dim_is_known(result.dims[i]) || (result.dims[i] > 0 && x->shape.dims[i] != 0),
                     "an adaptive window would be empty");
    plan_check(p, shape_check(&result, plan_error(p)));
    return result;
}

static void plan_adaptive_max_pool(planner *p)
{
    const slot *x = image_input(p);
    shape result = adapted_shape(p, x);
    aten_finish(p, aten_unbatched(p, locate_maxima(p, x, &result, adaptive_taps)));
}

/* The repeated taps, which come last in their window, are left out of the mean. */
static const slot *adaptive_mean(planner *p, const slot *x, int axis, dim count)
{
    const slot *taps = adaptive_taps(p, axis, x->shape.dims[axis], count);
    const slot *offsets =
        plan_binary(p, BINARY_SUBTRACT, taps, plan_slice_axis(p, taps, 1, (axis_range){0, 1, 1}));
    const slot *counted = plan_binary(p, BINARY_EQUAL, offsets, plan_iota(p, taps->shape.dims[1]));
    int last = x->shape.rank - 1;
    const slot *cells = plan_gather(p, plan_move_axis(p, x, axis, last), taps, last);
    cells = plan_select(p, counted, cells, plan_scalar(p, x->dtype, 0));
    const slot *means =
        plan_binary(p, BINARY_DIVIDE, plan_reduce_range(p, REDUCE_SUM, cells, last + 1, last + 2),
                    plan_reduce_range(p, REDUCE_SUM, plan_cast(p, counted, x->dtype), 1, 2));
    bool summed[MAX_RANK] = {0};
    summed[last + 1] = true;
    return plan_move_axis(p, plan_squeeze(p, means, summed), last, axis);
}

static void plan_adaptive_average_pool(planner *p)
{
    const slot *y = image_input(p);
    shape result = adapted_shape(p, y);
    if (shape_product(&result, 2, result.rank) == 1)
        y = plan_reduce_range(p, REDUCE_MEAN, y, 2, result.rank);
    for (int i = 2; i < result.rank; i++)
        if (y->shape.dims[i] != result.dims[i] && aten_needs_number(p, y->shape.dims[i]))
            y = adaptive_mean(p, y, i, result.dims[i]);
    aten_finish(p, aten_unbatched(p, y));
}

#define POOL(name, plan, rank)                      \
    {                                               \
        name ".default", plan, 1, .variant = (rank) \
    }
#define POOLS(before, after, plan)                                                      \
    POOL("aten." before "1d" after, plan, 1), POOL("aten." before "2d" after, plan, 2), \
        POOL("aten." before "3d" after, plan, 3)

static const rule RULES[] = {
    POOLS("adaptive_avg_pool", "", plan_adaptive_average_pool),
    POOLS("adaptive_max_pool", "", plan_adaptive_max_pool),
    POOLS("avg_pool", "", plan_average_pool),
    POOLS("max_pool", "", plan_max_pool),
    POOLS("max_pool", "_with_indices", plan_max_pool),
    POOL("aten._adaptive_avg_pool2d", plan_adaptive_average_pool, 2),
    POOL("aten._adaptive_avg_pool3d", plan_adaptive_average_pool, 3),
    POOL("circle_custom.avgpool2d", plan_average_pool, 2),
    POOL("circle_custom.maxpool2d", plan_max_pool, 2),
};

const rule_family aten_pooling = {RULES, COUNT_OF(RULES)};
