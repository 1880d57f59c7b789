/* Operators that rearrange, join and pad tensors. */
#include "ops/movement.h"
#include "dialects/tflite/operands.h"

static void finish_from_first(planner *p, const slot *result)
{
    finish_moved(p, 0, result, plan_input(p, 0));
}

/* The reader has already made sparse constants dense. */
static void plan_densify(planner *p)
{
    finish(p, 0, plan_input(p, 0));
}

static void plan_reshape_rule(planner *p)
{
    const slot *x = plan_input(p, 0), *given = plan_input(p, 1);
    bool is_vector = given && given->shape.rank == 1 && dtype_is_integer(given->dtype);
    shape wanted =
        plan_shape_of(p, is_vector ? plan_peek_dims(p, given) : attribute_ints(p, "new_shape"));
    /* Old converters wrote [0] for a scalar. */
    if (!is_vector && wanted.rank == 1 && wanted.dims[0] == 0)
        wanted.rank = 0;
    wanted = plan_complete_shape(p, &x->shape, wanted);
    finish_from_first(p, plan_reshape(p, x, &wanted));
}

static void plan_squeeze_rule(planner *p)
{
    const slot *x = plan_input(p, 0);
    int_list axes = attribute_ints(p, "squeeze_dims");
    bool chosen[MAX_RANK] = {false};
    for (size_t i = 0; i < axes.count; i++)
        chosen[plan_axis(p, axes.items[i], x->shape.rank)] = true;
    for (int i = 0; axes.count == 0 && i < x->shape.rank && require_known(p, x->shape.dims[i]); i++)
        chosen[i] = x->shape.dims[i] == 1;
    finish_from_first(p, plan_squeeze(p, x, chosen));
}

static void plan_expand_dims(planner *p)
{
    const slot *x = plan_input(p, 0);
    finish_from_first(p, plan_unsqueeze(p, x, input_axis(p, 1, x->shape.rank + 1)));
}

static void plan_transpose_rule(planner *p)
{
    p->traits.transpose = plan_permutation_of(p, plan_peek_ints(p, plan_input(p, 1)));
    finish_from_first(p, plan_transpose(p, plan_input(p, 0), &p->traits.transpose));
}

static void plan_broadcast_to(planner *p)
{
    shape result = plan_shape_of(p, plan_peek_dims(p, plan_input(p, 1)));
    finish_from_first(p, plan_broadcast(p, plan_input(p, 0), &result));
}

static void plan_tile_rule(planner *p)
{
    finish_from_first(p, plan_tile(p, plan_input(p, 0), plan_peek_dims(p, plan_input(p, 1))));
}

enum { CONCATENATION, PACK };

/* The input in the output's scale. Of LiteRT's kernels, only uint8 concatenation converts. */
static const slot *joined_input(planner *p, size_t index)
{
    const slot *x = plan_input(p, index);
    const quantization *to = plan_declared_output(p, 0)->quantization;
    if (!x || !is_quantized(x) || !to || quantization_equal(x->quantization, to))
        return x;
    if (is_circle(p))
        return plan_quantized(p, plan_dequantized(p, x, x->quantization), to);
    if (x->dtype != DTYPE_UINT8 || p->variant != CONCATENATION)
        return x;
    affine in = input_affine(p, index);
    float factor = in.scale * (1 / output_affine(p).scale);
    x = plan_binary_number(p, BINARY_MULTIPLY, plan_cast(p, x, DTYPE_FLOAT32), factor);
    x = plan_binary_number(p, BINARY_ADD, x, (float)-in.zero * factor);
    return plan_quantized(p, x, &(quantization){DTYPE_UINT8, 1, &(float){1}, to->zero_points});
}

static void plan_join(planner *p)
{
    size_t count = p->node->inputs.count;
    int rank = plan_input(p, 0)->shape.rank + (p->variant == PACK);
    int axis = plan_axis(p, attribute_int(p, "axis", 0), rank);
    ATTRIBUTE_CHOICE(p, "fused_activation_function", "NONE");
    require_one_type(p, count);
    const slot **parts = PLAN_NEW(p, const slot *, count);
    if (!parts)
        return;
    for (size_t i = 0; i < count; i++) {
        parts[i] = joined_input(p, i);
        if (p->variant == PACK && parts[i] && require_rank(p, parts[i], rank - 1, "input"))
            parts[i] = plan_unsqueeze(p, parts[i], axis);
    }
    finish(p, 0, plan_concat(p, parts, count, axis));
}

/* From pairs of before and after, for the axes from `first` on. */
static pad_params read_padding(planner *p, const slot *pairs, int first, int count)
{
    pad_params params = {PAD_CONSTANT};
    int_list amounts = plan_peek_dims(p, pairs);
    if (!plan_require(p, amounts.count == 2 * (size_t)count,
                      "there are %zu amounts of padding for %d axes", amounts.count, count))
        return params;
    for (size_t i = 0; i < amounts.count; i++) {
        dim amount = amounts.items[i];
        plan_require(p, !dim_is_known(amount) || amount >= 0, "the padding %lld is negative",
                     (long long)amount);
        (i % 2 ? params.after : params.before)[first + i / 2] = amount;
    }
    return params;
}

/* The stored value that stands for 0 in the result. */
static const slot *zero_element(planner *p, const slot *x)
{
    if (!is_quantized(x))
        return NULL;
    return plan_scalar(p, x->dtype, (is_circle(p) ? input_affine(p, 0) : output_affine(p)).zero);
}

static void plan_pad(planner *p)
{
    const slot *x = plan_input(p, 0), *fill = plan_input(p, 2);
    pad_params params = read_padding(p, plan_input(p, 1), 0, x->shape.rank);
    if (fill && is_circle(p))
        finish_real(p, PLAN_STEP(p, &op_pad, &params, real_input(p, 0), real_input(p, 2)));
    else
        finish_from_first(p, PLAN_STEP(p, &op_pad, &params, x, fill ? fill : zero_element(p, x)));
}

static void plan_mirror_pad(planner *p)
{
    const slot *x = plan_input(p, 0);
    pad_params params = read_padding(p, plan_input(p, 1), 0, x->shape.rank);
    params.mode = ATTRIBUTE_CHOICE(p, "mode", "REFLECT", "SYMMETRIC") ? PAD_SYMMETRIC : PAD_REFLECT;
    finish_from_first(p, PLAN_STEP(p, &op_pad, &params, x));
}

/* Splits the axes as `split` says, reorders them, and merges them into `result`. */
static const slot *plan_regrouped(planner *p, const slot *x, const shape *split,
                                  const permutation *order, const shape *result)
{
    return plan_reshape(p, plan_transpose(p, plan_reshape(p, x, split), order), result);
}

enum { TO_SPACE, FROM_SPACE };

static void plan_depth_and_space(planner *p)
{
    const slot *x = plan_input(p, 0);
    int64_t b = attribute_int(p, "block_size", 0);
    if (!require_rank(p, x, 4, "input") ||
        !plan_require(p, b > 0, "the block size is %lld", (long long)b))
        return;
    dim n = x->shape.dims[0], h = x->shape.dims[1], w = x->shape.dims[2], c = x->shape.dims[3];
    const permutation *order = PERMUTATION(0, 1, 3, 2, 4, 5);
    if (p->variant == TO_SPACE) {
        c = dim_divide(c, b * b);
        x = plan_regrouped(p, x, SHAPE(n, h, w, b, b, c), order,
                           SHAPE(n, dim_multiply(h, b), dim_multiply(w, b), c));
    } else {
        h = dim_divide(h, b);
        w = dim_divide(w, b);
        x = plan_regrouped(p, x, SHAPE(n, h, b, w, b, c), order,
                           SHAPE(n, h, w, dim_multiply(c, b * b)));
    }
    finish_from_first(p, x);
}

static const slot *space_to_batch(planner *p, const slot *x, dim bh, dim bw,
                                  const pad_params *padding)
{
    x = PLAN_STEP(p, &op_pad, padding, x, zero_element(p, plan_input(p, 0)));
    dim n = x->shape.dims[0], c = x->shape.dims[3];
    dim h = dim_divide(x->shape.dims[1], bh), w = dim_divide(x->shape.dims[2], bw);
    return plan_regrouped(p, x, SHAPE(n, h, bh, w, bw, c), PERMUTATION(2, 4, 0, 1, 3, 5),
                          SHAPE(dim_multiply(n, dim_multiply(bh, bw)), h, w, c));
}

static const slot *batch_to_space(planner *p, const slot *x, dim bh, dim bw, pad_params *crops)
{
    dim n = dim_divide(x->shape.dims[0], dim_multiply(bh, bw));
    dim h = x->shape.dims[1], w = x->shape.dims[2], c = x->shape.dims[3];
    x = plan_regrouped(p, x, SHAPE(bh, bw, n, h, w, c), PERMUTATION(2, 3, 0, 4, 1, 5),
                       SHAPE(n, dim_multiply(h, bh), dim_multiply(w, bw), c));
    for (int axis = 1; axis <= 2; axis++) {
        crops->before[axis] = dim_subtract(0, crops->before[axis]);
        crops->after[axis] = dim_subtract(0, crops->after[axis]);
    }
    return PLAN_STEP(p, &op_pad, crops, x);
}

/* An input with one spatial axis is given a width of 1 meanwhile. */
static void plan_batch_and_space(planner *p)
{
    const slot *x = plan_input(p, 0);
    int_list block = plan_peek_ints(p, plan_input(p, 1));
    bool is_flat = block.count == 1;
    if (!plan_supports(p, is_flat || block.count == 2, "blocks over %zu axes are not supported",
                       block.count) ||
        !require_rank(p, x, (int)block.count + 2, "input"))
        return;
    pad_params edges = read_padding(p, plan_input(p, 2), 1, (int)block.count);
    dim bh = block.items[0], bw = is_flat ? 1 : block.items[1];
    plan_require(p, bh > 0 && bw > 0, "the block sizes must be positive");
    x = is_flat ? plan_unsqueeze(p, x, 2) : x;
    x = p->variant == TO_SPACE ? batch_to_space(p, x, bh, bw, &edges)
                               : space_to_batch(p, x, bh, bw, &edges);
    finish_from_first(p, plan_squeeze(p, x, (bool[MAX_RANK]){[2] = is_flat}));
}

static const rule RULES[] = {
    {"BATCH_TO_SPACE_ND", plan_batch_and_space, 3, .variant = TO_SPACE},
    {"BROADCAST_TO", plan_broadcast_to, 2},
    {"CONCATENATION", plan_join, 1, .variant = CONCATENATION},
    {"DENSIFY", plan_densify, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"DEPTH_TO_SPACE", plan_depth_and_space, 1, .variant = TO_SPACE},
    {"EXPAND_DIMS", plan_expand_dims, 2, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"MIRROR_PAD", plan_mirror_pad, 2},
    {"PACK", plan_join, 1, .variant = PACK},
    {"PAD", plan_pad, 2},
    {"PADV2", plan_pad, 2},
    {"RESHAPE", plan_reshape_rule, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"SPACE_TO_BATCH_ND", plan_batch_and_space, 3, .variant = FROM_SPACE},
    {"SPACE_TO_DEPTH", plan_depth_and_space, 1, .variant = FROM_SPACE},
    {"SQUEEZE", plan_squeeze_rule, 1, ROLE_VIEW, RULE_KEEPS_TYPES},
    {"TILE", plan_tile_rule, 2},
    {"TRANSPOSE", plan_transpose_rule, 2, ROLE_VIEW, RULE_KEEPS_TYPES},
};

const rule_family tflite_movement = {RULES, COUNT_OF(RULES)};
