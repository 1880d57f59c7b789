/* Operators that spread windows out, undoing a convolution's or a pooling's geometry. */
#include "dialects/indexing.h"
#include "dialects/onnx/onnx.h"
#include "dialects/transposed_conv.h"
#include "ops/fold.h"

/* The cells that `count` windows cover, before any are cropped. */
static dim covered_length(const window *w, int axis, dim count)
{
    int64_t reach = (w->size[axis] - 1) * w->dilation[axis] + 1;
    return dim_add(dim_multiply(count, w->stride[axis]), reach - w->stride[axis]);
}

static dim cropped_length(const window *w, int axis, dim count, int64_t extra)
{
    dim growth = dim_add(covered_length(w, axis, 0),
                         dim_subtract(extra, w->pad_before[axis] + w->pad_after[axis]));
    return dim_add(dim_multiply(count, w->stride[axis]), growth);
}

/* Sets the padding that leaves `wanted` cells. */
static void crop_to(window *w, int axis, dim full, dim wanted, bool odd_at_end)
{
    dim excess = dim_subtract(full, wanted);
    int64_t total = dim_is_known(excess) ? max_int(excess, 0) : 0;
    w->pad_before[axis] = odd_at_end ? total / 2 : total - total / 2;
    w->pad_after[axis] = total - w->pad_before[axis];
}

static void output_sizes(planner *p, const shape *x, window *w, dim sizes[MAX_SPATIAL_RANK])
{
    int_list extras = attribute_ints(p, "output_padding"),
             given = attribute_ints(p, "output_shape");
    const char *mode = attribute_string(p, "auto_pad", "");
    size_t rank = (size_t)w->rank;
    plan_require(
        p, (extras.count == 0 || extras.count == rank) && (given.count == 0 || given.count >= rank),
        "output_padding and output_shape need a value per spatial axis");
    for (int i = 0; i < w->rank && plan_ok(p); i++) {
        dim count = x->dims[2 + i];
        int64_t extra = extras.count ? extras.items[i] : 0;
        if (given.count == 0 && strncmp(mode, "SAME", 4) != 0) {
            sizes[i] = cropped_length(w, i, count, extra);
            continue;
        }
        sizes[i] = given.count ? given.items[given.count - rank + (size_t)i]
                               : dim_multiply(count, w->stride[i]);
        crop_to(w, i, dim_add(covered_length(w, i, count), extra), sizes[i],
                strcmp(mode, "SAME_UPPER") == 0);
    }
}

static void conv_transpose(planner *p)
{
    const slot *x = plan_input(p, 0), *weights = plan_input(p, 1);
    int rank = x->shape.rank;
    conv_params params = {CHANNELS_FIRST, .groups = attribute_int(p, "group", 1)};
    if (onnx_require_rank(p, weights, "the weights", rank, rank))
        params.window = onnx_window(p, &x->shape, &weights->shape);
    dim sizes[MAX_SPATIAL_RANK] = {0};
    output_sizes(p, &x->shape, &params.window, sizes);
    if (!plan_require(p, params.groups > 0, "group must be positive"))
        return;
    /* From [in, out of the group, window] to [out, window, in of the group]. */
    const shape *stored = &weights->shape;
    dim inner = dim_divide(stored->dims[0], params.groups), cells = shape_product(stored, 2, rank);
    shape wanted = {rank, {dim_multiply(stored->dims[1], params.groups)}};
    memcpy(wanted.dims + 1, stored->dims + 2, (size_t)params.window.rank * sizeof(dim));
    wanted.dims[rank - 1] = inner;
    weights = plan_reshape(p, weights, SHAPE(params.groups, inner, stored->dims[1], cells));
    weights = plan_reshape(p, plan_move_axis(p, weights, 1, 3), &wanted);
    params.weight_order = permutation_identity(rank);
    p->traits.channels = CHANNELS_FIRST;
    plan_output(p, 0, plan_transposed_conv(p, &params, sizes, x, weights, plan_input(p, 2), NULL));
}

static void col2im(planner *p)
{
    const slot *x = plan_input(p, 0);
    int_list image = plan_peek_ints(p, plan_input(p, 1)),
             block = plan_peek_ints(p, plan_input(p, 2));
    shape result = {2, {x->shape.dims[0], x->shape.dims[1]}}, kernel = result, cells;
    plan_require(p, image.count == block.count, "image_shape and block_shape differ in length");
    for (size_t i = 0; i < image.count && plan_ok(p); i++)
        if (plan_check(p, shape_append(&result, image.items[i], plan_error(p))))
            kernel.dims[kernel.rank++] = block.items[i];
    plan_check(p, shape_check(&result, plan_error(p)));
    fold_params params = {CHANNELS_FIRST, onnx_window(p, &result, &kernel)};
    if (!onnx_require_rank(p, x, "the input", 3, 3) ||
        !plan_check(p, window_output_shape(&params.window, CHANNELS_FIRST, false, &result, &cells,
                                           plan_error(p))))
        return;
    memcpy(params.sizes, result.dims + 2, image.count * sizeof(dim));
    plan_output(p, 0, PLAN_STEP(p, &op_fold, &params, plan_reshape(p, x, &cells)));
}

static void max_unpool(planner *p)
{
    const slot *x = plan_input(p, 0);
    window w = onnx_window(p, &x->shape, NULL);
    shape result = x->shape;
    for (int i = 0; i < w.rank; i++)
        result.dims[2 + i] = cropped_length(&w, i, x->shape.dims[2 + i], 0);
    /* Runtimes disagree on which of two shapes the indices then count in. */
    shape given = plan_shape_of(p, plan_peek_ints(p, plan_input(p, 2)));
    for (int i = 0; i < given.rank; i++)
        plan_supports(p, given.rank == result.rank && !dims_differ(given.dims[i], result.dims[i]),
                      "an output_shape other than the natural one is not supported");
    const slot *zeros = plan_flatten(p, plan_broadcast(p, plan_scalar(p, x->dtype, 0), &result));
    const slot *y = plan_scatter_elements(p, zeros, plan_flatten(p, plan_input(p, 1)),
                                          plan_flatten(p, x), 0, (scatter_params){0});
    plan_output(p, 0, plan_reshape(p, y, &result));
}

/* clang-format off */
RULE_TABLE(onnx_transposed_rules, "",
    {"Col2Im", col2im, 3},
    {"ConvTranspose", conv_transpose, 2},
    MOVES("MaxUnpool", max_unpool, 2));
