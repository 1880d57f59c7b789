/* Attention and rotary embeddings. Heads are laid out as [batch, head, position, feature]. */
#include "dialects/indexing.h"
#include "dialects/onnx/layers.h"
#include "ops/movement.h"

enum { POSITION_AXIS = 2, FEATURE_AXIS = 3 };

/* From [batch, position, head * feature], unless it has heads already. */
static const slot *split_heads(planner *p, const slot *x, int64_t heads)
{
    const dim *d = x->shape.dims;
    if (!onnx_require_rank(p, x, "an input", 3, 4) || x->shape.rank == 4 ||
        !plan_require(p, heads > 0, "the number of heads must be positive"))
        return x;
    return plan_move_axis(p, plan_reshape(p, x, SHAPE(d[0], d[1], heads, dim_divide(d[2], heads))),
                          1, 2);
}

static const slot *merge_heads(planner *p, const slot *x)
{
    const dim *d = x->shape.dims;
    return plan_reshape(p, plan_transpose(p, x, PERMUTATION(0, 2, 1, 3)),
                        SHAPE(d[0], d[2], dim_multiply(d[1], d[3])));
}

/* Multiplies each head of `a` by the head of `b` that its group shares. */
static const slot *grouped_product(planner *p, const slot *a, const slot *b, bool transpose_b)
{
    const dim *d = a->shape.dims;
    dim groups = b->shape.dims[1];
    plan_require(p,
                 !dim_is_known(groups) || !dim_is_known(d[1]) || (groups > 0 && d[1] % groups == 0),
                 "the key heads do not divide the query heads");
    const slot *rows =
        plan_reshape(p, a, SHAPE(d[0], groups, dim_multiply(dim_divide(d[1], groups), d[2]), d[3]));
    const slot *y = plan_matmul(p, rows, b, false, transpose_b);
    return plan_reshape(p, y, SHAPE(d[0], d[1], d[2], y->shape.dims[3]));
}

/* A `scale` of 0 stands for the usual one. */
static const slot *scores_of(planner *p, const slot *query, const slot *key, double scale)
{
    const slot *features = onnx_size(p, query->shape.dims[FEATURE_AXIS], query->dtype);
    const slot *factor =
        scale != 0 ? plan_scalar(p, query->dtype, scale) : plan_unary(p, UNARY_RSQRT, features);
    return grouped_product(p, plan_binary(p, BINARY_MULTIPLY, query, factor), key, true);
}

static const slot *after_past(planner *p, const slot *past, const slot *x)
{
    return past ? plan_concat(p, SLOTS(past, x), POSITION_AXIS) : x;
}

/* True where a query may see a key, given that `past` keys come before the first query. */
static const slot *causal_mask(planner *p, const slot *scores, dim past)
{
    const slot *queries = plan_binary(p, BINARY_ADD, plan_coordinates(p, &scores->shape, 2),
                                      onnx_size(p, past, DTYPE_INT64));
    return plan_binary(p, BINARY_LESS_EQUAL, plan_coordinates(p, &scores->shape, 3), queries);
}

/* Compares each key's position with one bound per sample. */
static const slot *length_mask(planner *p, const slot *scores, binary_function keeps,
                               const slot *bounds)
{
    return plan_binary(p, keeps, plan_coordinates(p, &scores->shape, 3),
                       plan_along_axis(p, plan_cast(p, bounds, DTYPE_INT64), 0, 4));
}

static const slot *penalize(planner *p, const slot *scores, const slot *allowed, double penalty)
{
    const slot *bias = plan_select(p, allowed, plan_scalar(p, scores->dtype, 0),
                                   plan_scalar(p, scores->dtype, penalty));
    return plan_binary(p, BINARY_ADD, scores, bias);
}

/* Keys beyond the mask's end are masked out. */
static const slot *apply_mask(planner *p, const slot *scores, const slot *mask)
{
    if (!mask || !onnx_require_rank(p, mask, "the mask", 1, 4))
        return scores;
    bool is_bool = mask->dtype == DTYPE_BOOL;
    int last = mask->shape.rank - 1;
    pad_params params = {PAD_CONSTANT};
    params.after[last] = dim_subtract(scores->shape.dims[3], mask->shape.dims[last]);
    if (!is_bool)
        mask = plan_cast(p, mask, scores->dtype);
    if (params.after[last] > 0)
        mask = PLAN_STEP(p, &op_pad, &params, mask,
                         plan_scalar(p, mask->dtype, is_bool ? 0 : -INFINITY));
    return is_bool ? penalize(p, scores, mask, -INFINITY)
                   : plan_binary(p, BINARY_ADD, scores, mask);
}

static const slot *soft_cap(planner *p, const slot *scores, double cap)
{
    if (cap <= 0)
        return scores;
    scores = plan_unary(p, UNARY_TANH, plan_binary_number(p, BINARY_DIVIDE, scores, cap));
    return plan_binary_number(p, BINARY_MULTIPLY, scores, cap);
}

static void attention(planner *p)
{
    enum { QUERY, KEY, VALUE, MASK, PAST_KEY, PAST_VALUE, KEY_COUNTS };
    enum { PRODUCT, MASKED, CAPPED, WEIGHTS, STAGES };
    int64_t key_heads = attribute_int(p, "kv_num_heads", 0);
    const slot *past = plan_input(p, PAST_KEY), *stages[STAGES];
    const slot *query = split_heads(p, plan_input(p, QUERY), attribute_int(p, "q_num_heads", 0));
    const slot *key = after_past(p, past, split_heads(p, plan_input(p, KEY), key_heads));
    const slot *values =
        after_past(p, plan_input(p, PAST_VALUE), split_heads(p, plan_input(p, VALUE), key_heads));
    stages[PRODUCT] = scores_of(p, query, key, attribute_float(p, "scale", 0));
    const slot *scores = apply_mask(p, stages[PRODUCT], plan_input(p, MASK));
    if (attribute_int(p, "is_causal", 0))
        scores =
            penalize(p, scores, causal_mask(p, scores, past ? past->shape.dims[POSITION_AXIS] : 0),
                     -INFINITY);
    if (plan_input(p, KEY_COUNTS))
        scores = penalize(p, scores, length_mask(p, scores, BINARY_LESS, plan_input(p, KEY_COUNTS)),
                          -INFINITY);
    stages[MASKED] = scores;
    stages[CAPPED] = soft_cap(p, scores, attribute_float(p, "softcap", 0));
    stages[WEIGHTS] = plan_softmax(p, stages[CAPPED], 3, false);
    const slot *y = grouped_product(p, stages[WEIGHTS], values, false);
    plan_output(p, 0, plan_input(p, QUERY)->shape.rank == 3 ? merge_heads(p, y) : y);
    plan_output(p, 1, key);
    plan_output(p, 2, values);
    int64_t shown = attribute_int(p, "qk_matmul_output_mode", PRODUCT);
    if (plan_require(p, shown >= 0 && shown < STAGES, "qk_matmul_output_mode is out of range"))
        plan_output(p, 3, stages[shown]);
}

/* onnxruntime's masks: one length per sample, an end and a start per sample, or ones and zeros. */
static const slot *allowed_keys(planner *p, const slot *scores, const slot *mask)
{
    dim batch = scores->shape.dims[0];
    plan_supports(p, mask->shape.rank >= 1 && mask->shape.rank <= 3,
                  "a mask of rank %d is not supported", mask->shape.rank);
    if (mask->shape.rank > 1) {
        const slot *allowed = plan_unsqueeze(p, plan_binary_number(p, BINARY_GREATER, mask, 0), 1);
        return mask->shape.rank == 2 ? plan_unsqueeze(p, allowed, 1) : allowed;
    }
    if (!dims_differ(mask->shape.dims[0], batch))
        return length_mask(p, scores, BINARY_LESS, mask);
    plan_supports(p, mask->shape.dims[0] == 2 * batch, "this form of mask_index is not supported");
    const slot *ends = plan_slice_axis(p, mask, 0, (axis_range){0, 1, batch});
    const slot *starts = plan_slice_axis(p, mask, 0, (axis_range){batch, 1, batch});
    return plan_binary(p, BINARY_AND, length_mask(p, scores, BINARY_LESS, ends),
                       length_mask(p, scores, BINARY_GREATER_EQUAL, starts));
}

/* From the query, key and value heads, with onnxruntime's attributes. */
static const slot *microsoft_attend(planner *p, const slot *const heads[3], const slot *mask,
                                    const slot *bias)
{
    const slot *scores = scores_of(p, heads[0], heads[1], attribute_float(p, "scale", 0));
    dim past =
        dim_subtract(heads[1]->shape.dims[POSITION_AXIS], heads[0]->shape.dims[POSITION_AXIS]);
    scores = plan_add_optional(p, scores, bias);
    if (mask)
        scores = penalize(p, scores, allowed_keys(p, scores, mask),
                          attribute_float(p, "mask_filter_value", -10000));
    if (attribute_int(p, "unidirectional", 0))
        scores = penalize(p, scores, causal_mask(p, scores, past), -INFINITY);
    return merge_heads(p, grouped_product(p, plan_softmax(p, scores, 3, false), heads[2], false));
}

static void microsoft_attention(planner *p)
{
    enum { DATA, WEIGHTS, BIAS, MASK, PAST, SCORE_BIAS };
    MICROSOFT_ATTRIBUTES(p, "num_heads", "unidirectional", "qkv_hidden_sizes", "scale",
                         "mask_filter_value");
    const slot *x = plan_input(p, DATA), *past = plan_input(p, PAST), *heads[3];
    int_list sizes = attribute_ints(p, "qkv_hidden_sizes");
    conv_params params = onnx_dense_params(p, false);
    p->traits.layer.present = false;
    const slot *all = PLAN_STEP(p, &op_conv, &params, onnx_to_rows(p, x), plan_input(p, WEIGHTS),
                                plan_input(p, BIAS));
    all = onnx_from_rows(p, all, x);
    if (!shape_is_known(&plan_input(p, WEIGHTS)->shape))
        plan_defer(p);
    if (!onnx_require_rank(p, x, "input 0", 3, 3) ||
        !plan_require(p, sizes.count == 0 || sizes.count == 3, "qkv_hidden_sizes needs 3 values"))
        return;
    for (int64_t i = 0, start = 0; i < 3; i++) {
        int64_t size =
            sizes.count ? clamp_int(sizes.items[i], 0, MAX_ELEMENTS) : all->shape.dims[2] / 3;
        heads[i] = split_heads(p, plan_slice_axis(p, all, 2, (axis_range){start, 1, size}),
                               attribute_int(p, "num_heads", 0));
        if (past && i > 0)
            heads[i] = after_past(
                p, plan_gather(p, past, plan_scalar(p, DTYPE_INT64, (double)i - 1), 0), heads[i]);
        start += size;
    }
    plan_output(p, 0, microsoft_attend(p, heads, plan_input(p, MASK), plan_input(p, SCORE_BIAS)));
    if (plan_wants_output(p, 1))
        plan_output(
            p, 1,
            plan_concat(p, SLOTS(plan_unsqueeze(p, heads[1], 0), plan_unsqueeze(p, heads[2], 0)),
                        0));
}

static void multi_head_attention(planner *p)
{
    enum { BIAS = 3, MASK, SCORE_BIAS, PAST_KEY };
    MICROSOFT_ATTRIBUTES(p, "num_heads", "unidirectional", "scale", "mask_filter_value");
    plan_supports(p, p->node->inputs.count <= PAST_KEY + 2,
                  "a shared cache buffer is not supported");
    const slot *heads[3], *bias = plan_input(p, BIAS);
    dim start = 0;
    for (size_t i = 0; i < 3; i++) {
        const slot *x = plan_input(p, i);
        if (!plan_supports(p, x && (x->shape.rank == 3 || (x->shape.rank == 4 && !bias)),
                           "packed inputs are not supported"))
            return;
        if (bias && dim_is_known(start))
            x = plan_binary(p, BINARY_ADD, x,
                            plan_slice_axis(p, bias, 0, (axis_range){start, 1, x->shape.dims[2]}));
        start = dim_add(start, x->shape.dims[2]);
        heads[i] = split_heads(p, x, attribute_int(p, "num_heads", 0));
        if (i > 0) {
            heads[i] = after_past(p, plan_input(p, PAST_KEY + i - 1), heads[i]);
            plan_output(p, i, heads[i]);
        }
    }
    plan_output(p, 0, microsoft_attend(p, heads, plan_input(p, MASK), plan_input(p, SCORE_BIAS)));
}

/* A table of angles' sines or cosines, as [batch, 1, position, pair]. */
static const slot *rotation_table(planner *p, size_t input, dim pairs)
{
    const slot *table = plan_input(p, input);
    if (plan_input(p, 3))
        table = plan_gather(p, table, plan_input(p, 3), 0);
    onnx_require_rank(p, table, "the table of angles", 3, 3);
    return plan_unsqueeze(p, plan_slice_axis(p, table, 2, (axis_range){0, 1, pairs}), 1);
}

static void rotary_embedding(planner *p)
{
    const slot *x = split_heads(p, plan_input(p, 0), attribute_int(p, "num_heads", 0));
    dim features = x->shape.dims[FEATURE_AXIS],
        turned = attribute_int(p, "rotary_embedding_dim", 0);
    turned = turned == 0 ? features : turned;
    if (!dim_is_known(features))
        plan_defer(p);
    if (!plan_require(p, turned > 0 && turned <= features && turned % 2 == 0,
                      "rotary_embedding_dim is out of range"))
        return;
    bool interleaved = attribute_int(p, "interleaved", 0);
    dim pairs = turned / 2;
    const slot *cosine = rotation_table(p, 1, pairs), *sine = rotation_table(p, 2, pairs);
    const slot *a = plan_slice_axis(p, x, FEATURE_AXIS, (axis_range){0, 1 + interleaved, pairs});
    const slot *b = plan_slice_axis(p, x, FEATURE_AXIS,
                                    (axis_range){interleaved ? 1 : pairs, 1 + interleaved, pairs});
    const slot *real = plan_binary(p, BINARY_SUBTRACT, plan_binary(p, BINARY_MULTIPLY, cosine, a),
                                   plan_binary(p, BINARY_MULTIPLY, sine, b));
    const slot *imaginary = plan_binary(p, BINARY_ADD, plan_binary(p, BINARY_MULTIPLY, sine, a),
                                        plan_binary(p, BINARY_MULTIPLY, cosine, b));
    int joint = FEATURE_AXIS + interleaved;
    const slot *y = plan_concat(
        p, SLOTS(plan_unsqueeze(p, real, joint), plan_unsqueeze(p, imaginary, joint)), joint);
    y = plan_reshape(p, y, SHAPE(x->shape.dims[0], x->shape.dims[1], x->shape.dims[2], turned));
    if (turned < features)
        y = plan_concat(p,
                        SLOTS(y, plan_slice_axis(p, x, FEATURE_AXIS,
                                                 (axis_range){turned, 1, features - turned})),
                        FEATURE_AXIS);
    plan_output(p, 0, plan_input(p, 0)->shape.rank == 3 ? merge_heads(p, y) : y);
}

/* clang-format off */
RULE_TABLE(onnx_attention_rules, "",
    {"Attention", attention, 3},
    {"RotaryEmbedding", rotary_embedding, 3});

RULE_TABLE(microsoft_attention_rules, "com.microsoft",
    {"Attention", microsoft_attention, 2},
    {"MultiHeadAttention", multi_head_attention, 1});
