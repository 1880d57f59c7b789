/* Constants other than a layer's weights: each is replaced by those of the reference's that are as
 * large, in every order of their axes that fits. */
#include <stdlib.h>
#include <string.h>

#include "analysis/compare/explain/inquiry.h"
#include "analysis/compare/link/index_map.h"
#include "analysis/compare/pairing/layer_match.h"
#include "analysis/outline/weights.h"
#include "base/numbers.h"
#include "dialects/families.h"

static int ascending(const void *a, const void *b)
{
    float x = *(const float *)a, y = *(const float *)b;
    return isnan(x) || isnan(y) ? !!isnan(x) - !!isnan(y) : (x > y) - (x < y);
}

double sorted_error(inquiry *q, const tensor *ours, const tensor *theirs)
{
    size_t count = tensor_count(ours);
    float *sorted = malloc((2 * count + 1) * sizeof *sorted);
    if (!inquiry_check(q, sorted ? NNPROBE_OK : error_no_memory(q->err)) || !sorted) {
        free(sorted);
        return NAN;
    }
    for (size_t i = 0; i < 2; i++) {
        memcpy(sorted + i * count, (i ? theirs : ours)->data, count * sizeof *sorted);
        qsort(sorted + i * count, count, sizeof *sorted, ascending);
    }
    error_sums sums = {0};
    error_sums_add(&sums, sorted + count, sorted, count);
    free(sorted);
    return sums.mismatches == 0 ? sums.error : NAN;
}

/* An input that does not depend on the samples' values. */
typedef struct fixed_input {
    const node *node;
    size_t position;
    value_id id;
    tensor real;
    double rounding; /* The sum of squares that storing it may have cost. */
} fixed_input;

/* Where both segments have layers, propose_layer_weights is for their weights. */
static bool is_fixed(const inquiry *q, int which, const node *n, size_t position)
{
    const flow *f = inquiry_flow(q, which);
    bool has_layers = pair_own(q->pair)->layer_count > 0 && pair_shadow(q->pair)->layer_count > 0;
    value_id id = n->inputs.items[position];
    return id != NO_VALUE && !f->values[id].carries_data && shape_count(flow_shape(f, id)) > 1 &&
           !flow_passes_through(f, n) && dtype_in(flow_facts(f, id)->dtype, DTYPES_NUMBER) &&
           !(has_layers && flow_is_layer(f, n) &&
             position == flow_traits(f, n)->layer.weight_input);
}

static bool load_fixed(inquiry *q, int which, const node *n, size_t position, fixed_input *out)
{
    const flow *f = inquiry_flow(q, which);
    *out = (fixed_input){n, position, n->inputs.items[position]};
    if (!inquiry_reals(q, which, out->id, &out->real))
        return false;
    stored_precision stored = weights_precision(f, out->id);
    error_sums sums = {0};
    error_sums_add(&sums, out->real.data, out->real.data, tensor_count(&out->real));
    out->rounding =
        sums.signal * (square(stored.precision) + IMMATERIAL / 100) +
        (stored.grid ? (double)sums.count * step_variance(quantization_step(stored.grid)) : 0);
    return true;
}

static const char *cause_of(const flow *f, const fixed_input *own, const fixed_input *theirs,
                            const error_sums *difference)
{
    const node *n = own->node;
    if (difference->mismatches > 0 && !is_masked(difference->low) &&
        flow_traits(f, n)->work != WORK_SCALES)
        return "non-finite";
    if (!flow_holds_reals(f, own->id))
        return flow_traits(f, n)->layer.bias_input == (int)own->position ? "bias" : "attribute";
    bool is_vector = shape_squeeze(&own->real.shape).rank == 1;
    bool is_added = flow_traits(f, n)->layer.bias_input == (int)own->position || is_addition(n) ||
                    (own->position == 2 && (theirs->position != 1 || is_addition(theirs->node)) &&
                     !flow_traits(f, n)->layer.present);
    return is_vector && is_added ? "bias" : "weights";
}

static bool try_operand(inquiry *q, const fixed_input *own, const tensor *real)
{
    const value_facts *known = flow_facts(inquiry_flow(q, CANDIDATE), own->id);
    edit e = {EDIT_OPERAND, own->node, own->position};
    nnprobe_error refusal;
    bool is_best =
        tensor_take_form(real, NULL, &(tensor_form){known->dtype, known->quantization, real->shape},
                         &e.operand, &refusal) == NNPROBE_OK &&
        inquiry_try(q, CANDIDATE, &e, 1);
    tensor_release(&e.operand);
    return is_best;
}

static void try_values(inquiry *q, const fixed_input *own, const fixed_input *theirs,
                       const tensor *wanted)
{
    const flow *f = inquiry_flow(q, CANDIDATE);
    error_sums sums = {0};
    error_sums_add(&sums, wanted->data, own->real.data, tensor_count(wanted));
    double allowed = INNER_MARGIN * (own->rounding + theirs->rounding);
    if ((sums.mismatches == 0 && sums.error <= allowed) || !try_operand(q, own, wanted))
        return;
    text message = {0};
    if (describe_saturated_bias(q, flow_is_layer(f, own->node) ? own->node : NULL, &message)) {
        inquiry_conclude(q, "overflow", own->node, theirs->node, "with the reference's bias",
                         &message);
        return;
    }
    text_add(&message, "Its %s input %zu (\"%s\") ",
             flow_is_constant(f, own->id) ? "constant" : "computed", own->position,
             flow_name(f, own->id));
    if (sums.mismatches > 0)
        text_add(&message,
                 "has %llu extreme value%s where the reference's has not, or the reverse.",
                 (unsigned long long)sums.mismatches, plural(sums.mismatches));
    else if (sorted_error(q, &own->real, wanted) <= allowed)
        text_add(&message, "holds the reference's values in another order.");
    else
        text_add(&message,
                 sums.actual == 0 ? "is all zeros; the reference's reaches %.3g."
                                  : "differs from the reference's by up to %.3g.",
                 sums.peak_error);
    inquiry_conclude(q, cause_of(f, own, theirs, &sums), own->node, theirs->node,
                     "with the reference's values", &message);
}

/* A converter folds a batch norm into the product before it, along one of its weights' axes. */
static void try_folded(inquiry *q, const fixed_input *own, const fixed_input *theirs,
                       const tensor *wanted, const double *factors, size_t channels)
{
    for (int axis = 0; axis < wanted->shape.rank && wanted->shape.rank > 1 && inquiry_is_open(q);
         axis++) {
        channel_split split = split_at_axis(&wanted->shape, axis);
        tensor folded;
        if (split.channels != channels ||
            !inquiry_check(q, tensor_new(DTYPE_FLOAT32, &wanted->shape, &folded, q->err)))
            continue;
        for (size_t i = 0; i < tensor_count(wanted); i++) {
            double factor = factors[i / split.inner % channels];
            ((float *)folded.data)[i] =
                ((const float *)wanted->data)[i] * (isnan(factor) ? 1 : (float)factor);
        }
        try_values(q, own, theirs, &folded);
        tensor_release(&folded);
    }
}

/* A layer's bias is stored in the order of its rows. */
static bool order_bias(inquiry *q, int which, const fixed_input *bias, tensor *values)
{
    const layer_traits *layer = &flow_traits(inquiry_flow(q, which), bias->node)->layer;
    return layer->bias_input != (int)bias->position || values->shape.rank != 1 ||
           inquiry_check(q, weights_interleave(layer, which == REFERENCE, values, q->err));
}

static void try_pair(inquiry *q, const fixed_input *own, const fixed_input *theirs)
{
    const flow *f = inquiry_flow(q, REFERENCE);
    value_id made = theirs->node->outputs.items[0];
    size_t channels = made == NO_VALUE
                          ? 0
                          : split_at_axis(flow_shape(f, made), flow_channel_axis(f, made)).channels;
    double *factors = NULL;
    if (made != NO_VALUE && !f->values[made].ends_step &&
        (flow_traits(f, theirs->node)->work & WORK_PRODUCT) && inquiry_run(q, 0))
        inquiry_check(q, finishing_factors(q->rig, REFERENCE, theirs->node, channels, &q->scratch,
                                           &factors, q->err));
    index_maps maps = index_maps_possible(&theirs->real.shape, &own->real.shape);
    tensor_form form = real_form(&own->real.shape);
    for (size_t i = 0; i < maps.count && inquiry_is_open(q); i++) {
        tensor wanted;
        if (!inquiry_check(q, link_forward(&(tensor_link){.map = maps.items[i]}, &theirs->real,
                                           NULL, &form, &wanted, q->err)) ||
            !order_bias(q, REFERENCE, theirs, &wanted) || !order_bias(q, CANDIDATE, own, &wanted))
            return;
        try_values(q, own, theirs, &wanted);
        if (factors)
            try_folded(q, own, theirs, &wanted, factors, channels);
        tensor_release(&wanted);
    }
}

/* A constant per channel that is broadcast along another axis. */
static void try_axes(inquiry *q, const fixed_input *own)
{
    const flow *f = inquiry_flow(q, CANDIDATE);
    const shape *made = flow_shape(f, own->node->outputs.items[0]), *given = &own->real.shape;
    if (!flow_is_affine(f, own->node) || shape_squeeze(given).rank != 1)
        return;
    int now = made->rank - 1;
    for (int axis = given->rank - 1; given->dims[axis] == 1; axis--)
        now--;
    for (int axis = 0; axis < made->rank; axis++) {
        tensor moved = own->real;
        moved.shape.rank = made->rank;
        for (int i = 0; i < made->rank; i++)
            moved.shape.dims[i] = i == axis ? made->dims[i] : 1;
        if (axis == now || tensor_count(&moved) != tensor_count(&own->real) ||
            !try_operand(q, own, &moved))
            continue;
        text message = {0};
        text_add(&message,
                 "Its constant input %zu is applied along axis %d, and belongs on axis %d.",
                 own->position, now, axis);
        inquiry_conclude(q, "layout", own->node, NULL, "on that axis", &message);
    }
}

static void try_fixed_input(inquiry *q, const fixed_input *own)
{
    const flow *f = inquiry_flow(q, REFERENCE);
    const node_list *nodes = &pair_shadow(q->pair)->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        for (size_t k = 0; k < nodes->items[i]->inputs.count && inquiry_is_open(q); k++) {
            fixed_input theirs;
            value_id id = nodes->items[i]->inputs.items[k];
            if (!is_fixed(q, REFERENCE, nodes->items[i], k) ||
                shape_count(flow_shape(f, id)) != tensor_count(&own->real) ||
                flow_holds_reals(f, id) != flow_holds_reals(inquiry_flow(q, CANDIDATE), own->id) ||
                !load_fixed(q, REFERENCE, nodes->items[i], k, &theirs))
                continue;
            if (tensor_count(&theirs.real) == tensor_count(&own->real))
                try_pair(q, own, &theirs);
            tensor_release(&theirs.real);
        }
    }
    try_axes(q, own);
}

void propose_constants(inquiry *q)
{
    const node_list *nodes = &pair_own(q->pair)->nodes;
    for (size_t i = 0; i < nodes->count; i++) {
        for (size_t k = 0; k < nodes->items[i]->inputs.count && inquiry_is_open(q); k++) {
            fixed_input own;
            if (!is_fixed(q, CANDIDATE, nodes->items[i], k) || !inquiry_run(q, 0) ||
                !load_fixed(q, CANDIDATE, nodes->items[i], k, &own))
                continue;
            try_fixed_input(q, &own);
            tensor_release(&own.real);
        }
    }
}

/* Formats list a recurrent layer's gates in different orders, along one axis of each constant. */
static bool reorder_gates(inquiry *q, const node *n, size_t position, size_t width,
                          const permutation *order, edit *out)
{
    const flow *f = inquiry_flow(q, CANDIDATE);
    const shape *s = flow_shape(f, n->inputs.items[position]);
    size_t gates = (size_t)order->rank;
    int axis = 0;
    while (axis < s->rank && (s->dims[axis] == 0 || (size_t)s->dims[axis] % (gates * width) != 0))
        axis++;
    tensor given;
    *out = (edit){EDIT_OPERAND, n, position};
    if (axis == s->rank ||
        !inquiry_check(q, session_constant(f->session, n->inputs.items[position], &given, q->err)))
        return false;
    size_t block = width * split_at_axis(s, axis).inner;
    if (inquiry_check(q, tensor_new(given.dtype, s, &out->operand, q->err)))
        for (size_t i = 0; i < tensor_count(&given) / block; i++)
            memcpy(tensor_at(&out->operand, i * block),
                   tensor_at(&given, (i - i % gates + (size_t)order->axes[i % gates]) * block),
                   block * dtype_size(given.dtype));
    tensor_release(&given);
    return out->operand.data != NULL;
}

static void try_gate_order(inquiry *q, const node *n, size_t width, const permutation *order)
{
    const flow *f = inquiry_flow(q, CANDIDATE);
    edit_list edits = {0};
    for (size_t i = 0; i < n->inputs.count && edits.count < MOST_EDITS; i++)
        if (flow_is_constant(f, n->inputs.items[i]))
            edits.count += reorder_gates(q, n, i, width, order, &edits.items[edits.count]);
    if (edits.count > 1 && inquiry_try(q, CANDIDATE, edits.items, edits.count)) {
        text message = {0};
        text_add(&message,
                 "Its weights list the gates in another order than this format does: they belong "
                 "in the order %s.",
                 permutation_format(order).text);
        inquiry_conclude(q, "weights", n, NULL, "with the gates in that order", &message);
    }
    for (size_t i = 0; i < edits.count; i++)
        tensor_release(&edits.items[i].operand);
}

void propose_gate_order(inquiry *q)
{
    const flow *f = inquiry_flow(q, CANDIDATE);
    size_t place = 0;
    for (const node *n; (n = next_computing(f, pair_own(q->pair), &place));) {
        value_id made = n->outputs.items[n->outputs.items[0] == NO_VALUE && n->outputs.count > 1];
        const shape *s = made == NO_VALUE ? &(shape){0} : flow_shape(f, made);
        bool has_gates = (flow_traits(f, n)->work & WORK_REPEATS) != 0;
        for (int gates = 4; gates >= 3 && has_gates && s->rank > 0 && s->dims[s->rank - 1] > 0;
             gates--)
            for (permutation order = permutation_identity(gates);
                 inquiry_is_open(q) && next_order(&order);)
                try_gate_order(q, n, (size_t)s->dims[s->rank - 1], &order);
    }
}
