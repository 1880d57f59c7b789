/* A layer whose weights are not the reference's. The candidate may store them packed or quantized,
 * so the edit goes the other way: with these weights, the reference must give the candidate's
 * result. */
#include <string.h>

#include "analysis/compare/explain/inquiry.h"
#include "analysis/compare/explain/misplaced_weights.h"
#include "analysis/compare/explain/weight_order.h"
#include "analysis/compare/link/fit.h"
#include "analysis/compare/pairing/layer_match.h"
#include "analysis/outline/weights.h"
#include "base/numbers.h"
#include "dialects/dialect.h"

enum { MOST_LISTED = 6 };

typedef struct channel_set {
    size_t count, first[MOST_LISTED];
} channel_set;

typedef struct weight_tally {
    channel_set different, rescaled;
    error_sums sums;
    line_sums line;
    double rounding, lowest_gain, highest_gain;
    double unlike_error; /* Of the channels that have no likeness left. */
} weight_tally;

static void channel_set_add(channel_set *set, size_t channel)
{
    if (set->count < MOST_LISTED)
        set->first[set->count] = channel;
    set->count++;
}

static void write_channels(const channel_set *set, size_t total, text *out)
{
    if (set->count == total || set->count == 0) {
        text_add(out, "all %zu output channel%s", total, plural(total));
        return;
    }
    text_add(out, "%zu of %zu output channels", set->count, total);
    for (size_t i = 0; i < min_size(set->count, MOST_LISTED); i++)
        text_add(out, "%s%zu", i ? ", " : " (", set->first[i]);
    text_add(out, set->count > MOST_LISTED ? ", ...)" : ")");
}

static double rounding_of_channel(const inquiry *q, const layer_match *m, size_t c, double energy)
{
    double total = IMMATERIAL * energy;
    for (int which = 0; which < SIDES; which++) {
        const constant_rounding *stored =
            &inquiry_flow(q, which)->constants[m->layers[which]->index];
        if (stored->variances)
            total += (double)m->depth * stored->variances[m->first[which] + c] *
                     square(m->factors[which][c]);
        else if (stored->is_reduced)
            total += energy * square(dtype_precision(DTYPE_BFLOAT16)) / 3;
    }
    return total;
}

static weight_tally tally_weights(const inquiry *q, const layer_match *m)
{
    weight_tally t = {0};
    for (size_t c = 0; c < m->channels; c++) {
        const float *ours = m->weights[CANDIDATE] + c * m->depth,
                    *theirs = m->weights[REFERENCE] + c * m->depth;
        error_sums sums = {0};
        error_sums_add(&sums, theirs, ours, m->depth);
        error_sums_merge(&t.sums, &sums);
        line_sums own = {0};
        for (size_t i = 0; i < m->depth && sums.mismatches == 0; i++) {
            line_sums_add(&t.line, theirs[i], ours[i]);
            line_sums_add(&own, theirs[i], ours[i]);
        }
        double rounding = rounding_of_channel(q, m, c, sums.signal),
               allowed = SINGLE_DRAW_MARGIN * rounding;
        line scaled = gain_fit(&own);
        double gain = scaled.gain;
        t.rounding += rounding;
        t.unlike_error += sums.error > sums.signal ? sums.error : 0;
        if (sums.mismatches > 0 ||
            (sums.error > allowed && (own.yy == 0 || scaled.misfit * own.yy > allowed))) {
            channel_set_add(&t.different, c);
        } else if (sums.error > allowed) {
            t.lowest_gain = t.rescaled.count ? fmin(t.lowest_gain, gain) : gain;
            t.highest_gain = t.rescaled.count ? fmax(t.highest_gain, gain) : gain;
            channel_set_add(&t.rescaled, c);
        }
    }
    return t;
}

/* Rounding has no trend, so a common factor or offset counts even where it is smaller. */
static bool is_beyond_rounding(const weight_tally *t)
{
    double trend = t->sums.error - line_fit(&t->line).misfit *
                                       (t->line.yy - square(t->line.y) / fmax(t->line.count, 1));
    return t->different.count + t->rescaled.count > 0 ||
           t->sums.error > INNER_MARGIN * t->rounding ||
           (trend * INNER_MARGIN > t->rounding &&
            trend >
                (t->sums.error - trend) * (0.5 + 2 * SINGLE_DRAW_MARGIN / fmax(t->line.count, 1)));
}

/* True if the weights are right once their scales are taken along the output channels. */
static bool has_scales_on_other_axis(const inquiry *q, const layer_match *m, const weight_tally *t)
{
    const flow *f = inquiry_flow(q, CANDIDATE);
    const layer_traits *layer = &flow_traits(f, m->layers[CANDIDATE])->layer;
    stored_precision stored =
        weights_precision(f, node_input(m->layers[CANDIDATE], layer->weight_input));
    if (!stored.grid || stored.axis < 0 || stored.axis == layer->weight_order.axes[0] ||
        stored.grid->count != m->channels || m->inputs != m->channels)
        return false;
    double error = 0;
    for (size_t i = 0; i < m->channels * m->depth; i++)
        error += square(m->weights[CANDIDATE][i] * stored.grid->scales[i / m->depth] /
                            stored.grid->scales[i % m->inputs] -
                        m->weights[REFERENCE][i]);
    return error * square(CLEARLY_LESS) < t->sums.error;
}

static bool describe_reordering(inquiry *q, const tensor *ours, const tensor *theirs,
                                weight_order order, const weight_tally *t, text *out)
{
    double error = order == ORDER_UNKNOWN ? sorted_error(q, ours, theirs) : NAN;
    if (order != ORDER_UNKNOWN || error <= IMMATERIAL * t->sums.signal) {
        text_add(out, " They are the same values %s.", weight_order_words(order));
        return true;
    }
    /* Once rounded, any two draws from one distribution are alike when sorted. So this is said only
     * where the channels that differ have no likeness left. */
    bool is_unlike = 2 * t->unlike_error > t->sums.error - t->rounding;
    if (is_unlike && error <= 2 * t->rounding) {
        text_add(out, " They are distributed like the reference's, as if they were in another "
                      "order or from another layer.");
        return true;
    }
    return false;
}

static const char *describe_difference(inquiry *q, const layer_match *m, const weight_tally *t,
                                       text *out)
{
    const flow *f = inquiry_flow(q, CANDIDATE);
    const node *own = m->layers[CANDIDATE];
    const window *w = &flow_traits(f, own)->window;
    shape flat = {1, {(dim)(m->channels * m->depth)}};
    tensor ours = {DTYPE_FLOAT32, flat, m->weights[CANDIDATE]},
           theirs = {DTYPE_FLOAT32, flat, m->weights[REFERENCE]};
    weight_order order = weight_order_find(&ours, &theirs, m->channels, w);
    if (order == ORDER_INPUTS_REVERSED && w->rank == 2 && m->inputs == 3 &&
        is_preprocessed(f, node_input(own, flow_traits(f, own)->layer.data_input))) {
        text_add(out,
                 "Its weights are the reference's with the three colours in reverse order: one "
                 "model expects RGB, and the other BGR.");
        return "preprocessing";
    }
    line trend = line_fit(&t->line);
    text_add(out, "The weights differ from the reference's in ");
    write_channels(&t->different, m->channels, out);
    text_add(out, ", at %.1f dB over all.", sqnr_db(&t->sums));
    if (describe_misplaced_weights(q->pairing, m, out))
        return "weights";
    if (has_scales_on_other_axis(q, m, t))
        text_add(out, " Their scales run along the axis of the input channels, and fit that of the "
                      "output channels.");
    else if (describe_reordering(q, &ours, &theirs, order, t, out))
        return "weights";
    else if (trend.misfit * t->line.yy * 1.5 < t->sums.error &&
             square(trend.offset) * t->line.count > square(trend.gain - 1) * t->line.xx)
        text_add(out, " They are off by about %+.3g throughout, as with a wrong zero point.",
                 trend.offset);
    else if (trend.misfit * t->line.yy * 1.5 < t->sums.error && trend.misfit < sqrt(RESEMBLANCE))
        text_add(out, " They are about %.3g times the reference's.", trend.gain);
    else if (weights_differ_by_input_gains(&ours, &theirs, m->channels, w,
                                           INNER_MARGIN * t->rounding))
        text_add(out, " They are the reference's times a factor per input channel, which nothing "
                      "before them undoes.");
    return "weights";
}

static const char *describe_weights(inquiry *q, const layer_match *m, const weight_tally *t,
                                    text *out)
{
    if (t->sums.mismatches > 0) {
        text_add(out, "%llu of its weights %s NaN or infinite.",
                 (unsigned long long)t->sums.mismatches, t->sums.mismatches == 1 ? "is" : "are");
        return "non-finite";
    }
    if (t->different.count > 0 || t->rescaled.count == 0)
        return describe_difference(q, m, t, out);
    text_add(out, "The weights are the reference's times %.3g", t->lowest_gain);
    if (t->highest_gain - t->lowest_gain > 0.01 * fabs(t->highest_gain))
        text_add(out, " to %.3g", t->highest_gain);
    text_add(out, " in ");
    write_channels(&t->rescaled, m->channels, out);
    text_add(out, ".");
    return "weights";
}

/* The candidate's weights, as the reference's layer would store them. */
static nnprobe_status as_their_operand(const inquiry *q, const layer_match *m, tensor *out,
                                       nnprobe_error *err)
{
    const flow *f = inquiry_flow(q, REFERENCE);
    const layer_traits *layer = &flow_traits(f, m->layers[REFERENCE])->layer;
    const value_facts *known = flow_facts(f, node_input(m->layers[REFERENCE], layer->weight_input));
    tensor theirs, changed;
    TRY(weights_of_layer(f, m->layers[REFERENCE], &theirs, err));
    nnprobe_status status = tensor_new(DTYPE_FLOAT32, &theirs.shape, &changed, err);
    if (status == NNPROBE_OK)
        memcpy(changed.data, theirs.data, tensor_bytes(&theirs));
    tensor_release(&theirs);
    TRY(status);
    for (size_t i = 0; i < m->channels * m->depth; i++)
        ((float *)changed.data)[m->first[REFERENCE] * m->depth + i] =
            (float)(m->weights[CANDIDATE][i] / m->factors[REFERENCE][i / m->depth]);
    TRY(weights_interleave(layer, false, &changed, err));
    tensor_link back = {.map = layer->weight_order.rank == changed.shape.rank
                                   ? permutation_inverse(&layer->weight_order)
                                   : (permutation){0}};
    status =
        link_forward(&back, &changed, NULL,
                     &(tensor_form){known->dtype, known->quantization, known->shape}, out, err);
    tensor_release(&changed);
    return status;
}

/* Brings our channels into their order and size, where the layer's result is the cut. */
static bool undo_link(inquiry *q, layer_match *m)
{
    const tensor_link *link = &q->pair->link;
    if (link->kind == LINK_SAME || m->layers[CANDIDATE] != pair_own(q->pair)->last_layer ||
        m->has_free_sizes)
        return true;
    float *moved = inquiry_alloc(q, m->channels * (m->depth + 1), sizeof *moved);
    if (!moved || (link->kind != LINK_SCALAR && link->channels != m->channels))
        return false;
    link_mix_channels(link, true, (channel_split){1, m->channels, m->depth}, m->weights[CANDIDATE],
                      moved);
    m->weights[CANDIDATE] = moved;
    return true;
}

bool has_lost_its_likeness(const pairing *p, const residual *r)
{
    return dialect_is_described(p->flows[REFERENCE]->model) &&
           r->held.error > 2 * RESEMBLANCE * r->held.signal;
}

static void try_layers(inquiry *q, const node *const layers[SIDES], arena *a)
{
    layer_match m;
    if (!inquiry_run(q, 0) || !inquiry_check(q, layer_match_find(q->rig, layers, a, &m, q->err)) ||
        m.channels == 0 || !undo_link(q, &m))
        return;
    weight_tally t = tally_weights(q, &m);
    /* Weights that are mostly far off, under a result that is not, were read in another basis. */
    bool is_far =
        t.sums.error > 2 * RESEMBLANCE * t.sums.signal && 2 * t.different.count > m.channels;
    if (!is_beyond_rounding(&t) ||
        (q->is_faint && is_far && !has_lost_its_likeness(q->pairing, &q->total)))
        return;
    text message = {0};
    const char *cause = describe_weights(q, &m, &t, &message);
    const layer_traits *theirs = &flow_traits(inquiry_flow(q, REFERENCE), layers[REFERENCE])->layer;
    edit e = {EDIT_OPERAND, layers[REFERENCE], theirs->weight_input};
    nnprobe_error refusal;
    if (!theirs->packed_scales && as_their_operand(q, &m, &e.operand, &refusal) == NNPROBE_OK &&
        inquiry_try(q, REFERENCE, &e, 1))
        inquiry_conclude(q, cause, layers[CANDIDATE], layers[REFERENCE],
                         "with these weights in the reference", &message);
    else if ((pair_own(q->pair)->layer_count == pair_shadow(q->pair)->layer_count ||
              place_among_joined(q->rig, layers) != SIZE_MAX) &&
             (t.different.count > 0 || pair_own(q->pair)->layer_count == 1))
        inquiry_suspect(q, cause, layers[CANDIDATE], layers[REFERENCE], &message);
    text_free(&message);
    tensor_release(&e.operand);
}

void propose_layer_weights(inquiry *q)
{
    enum { MOST_LAYERS = 6 };
    size_t ours = min_size(pair_own(q->pair)->layer_count, MOST_LAYERS);
    size_t theirs = min_size(pair_shadow(q->pair)->layer_count, MOST_LAYERS);
    /* With as many layers on both sides, each is held against the one in its place. */
    for (size_t i = ours; i-- > 0;) {
        for (size_t k = 0; k < theirs && inquiry_is_open(q); k++) {
            arena scratch = {0};
            if (ours != theirs || i == k)
                try_layers(q,
                           (const node *const[]){
                               region_layer(inquiry_flow(q, REFERENCE), pair_shadow(q->pair), k),
                               region_layer(inquiry_flow(q, CANDIDATE), pair_own(q->pair), i)},
                           &scratch);
            arena_free(&scratch);
        }
    }
}
