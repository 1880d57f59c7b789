#include "analysis/compare/pair_stats.h"

#include <math.h>

#include "base/numbers.h"

/* Integer kernels round twice or approximate, and are right to within a step. That is 12 times the
 * variance of one rounding. */
static const double RESULT_MARGIN = 12;
/* Inputs are correlated, so the rounding of a channel's weights acts as one random draw, whose
 * square may be many times its mean. Over many channels that evens out. */
static const double INNER_MARGIN = 4, SINGLE_DRAW_MARGIN = 26;
static const double PEAK_DEVIATIONS = 8;
/* Variances, relative to the signal, too small to act on. Converters nudge the constants that they
 * fold (Keras raises an epsilon of 1e-5 to 1.001e-5), so a region that was rebuilt gets more. */
static const double IMMATERIAL = 0.25e-8, IMMATERIAL_IF_REBUILT = 1e-7;

static channel_split split_of(const pairing *p, const pair *x, const shape *s)
{
    const flow *f = p->candidate;
    const node *layer = x->own.last_layer;
    if (!layer)
        return split_at_axis(s, -1);
    value_id target = x->own.target;
    bool axis_is_known =
        f->values[target].layout.rank > 0 ||
        shape_equal(&flow_facts(f, target)->shape, &flow_facts(f, layer->outputs.items[0])->shape);
    channel_split split = split_at_axis(s, axis_is_known ? flow_channel_axis(f, target) : -1);
    return split.channels == f->constant_rounding[layer->index].channels ? split
                                                                         : split_at_axis(s, -1);
}

nnprobe_status pair_stats_create(const pairing *p, const pair *x, arena *a, pair_stats *out,
                                 nnprobe_error *err)
{
    size_t channels = split_of(p, x, &flow_facts(p->candidate, x->own.target)->shape).channels;
    *out = (pair_stats){.channels = channels,
                        .channel_residuals = ARENA_NEW(a, double, channels),
                        .channel_allowances = ARENA_NEW(a, double, channels),
                        .fits = ARENA_NEW(a, channel_fit, channels)};
    TRY_ALLOC(out->channel_residuals && out->channel_allowances && out->fits, err);
    return NNPROBE_OK;
}

void pair_stats_clear(pair_stats *s)
{
    *s = (pair_stats){.channels = s->channels,
                      .channel_residuals = s->channel_residuals,
                      .channel_allowances = s->channel_allowances,
                      .fits = s->fits,
                      .parts = s->parts};
    breakdown_clear(&s->parts);
    memset(s->channel_residuals, 0, s->channels * sizeof *s->channel_residuals);
    memset(s->channel_allowances, 0, s->channels * sizeof *s->channel_allowances);
    memset(s->fits, 0, s->channels * sizeof *s->fits);
}

static inline void merge_fit(channel_fit *fit, const channel_fit *more)
{
    fit->count += more->count;
    fit->error += more->error;
    fit->error_squared += more->error_squared;
    fit->reference += more->reference;
    fit->reference_squared += more->reference_squared;
    fit->product += more->product;
}

void pair_stats_merge(pair_stats *s, const pair_stats *more)
{
    error_sums_merge(&s->local, &more->local);
    error_sums_merge(&s->residual, &more->residual);
    error_sums_merge(&s->screened, &more->screened);
    s->screened_samples += more->screened_samples;
    s->local_source_loss += more->local_source_loss;
    s->screened_source_loss += more->screened_source_loss;
    error_sums_merge(&s->cumulative, &more->cumulative);
    error_sums_merge(&s->inherited, &more->inherited);
    error_sums_merge(&s->stored, &more->stored);
    s->clipped.error += more->clipped.error;
    s->result_rounding += more->result_rounding;
    s->inner_rounding += more->inner_rounding;
    s->peak_excess = fmax(s->peak_excess, more->peak_excess);
    s->clipped.count += more->clipped.count;
    s->top1_rows += more->top1_rows;
    s->top1_agreeing += more->top1_agreeing;
    if (!s->overflow.node && !s->overflow.first_non_finite)
        s->overflow = more->overflow;
    if (!s->misplacement.user)
        s->misplacement = more->misplacement;
    breakdown_merge(&s->parts, &more->parts);
    for (size_t c = 0; c < s->channels; c++) {
        s->channel_residuals[c] += more->channel_residuals[c];
        s->channel_allowances[c] += more->channel_allowances[c];
        merge_fit(&s->fits[c], &more->fits[c]);
    }
}

static double ratio(double amount, double allowed)
{
    return amount > 0 ? amount / allowed : 0;
}

/* Rounding errors are independent, so their energies add. A layer passes on its source's in the
 * proportion that the other samples have shown. */
static double screened_local_error(const pair_stats *s)
{
    const double most_inherited = 0.8;
    double inherited = s->local_source_loss > 0
                           ? s->inherited.error * s->screened_source_loss / s->local_source_loss
                           : 0;
    if (inherited <= most_inherited * s->screened.error)
        return s->screened.error - inherited;
    /* So small a difference would be mostly chance. */
    double mean = fmax(s->local.error / fmax((double)s->local.count, 1),
                       s->stored.error / fmax((double)s->stored.count, 1));
    return fmin(mean * (double)s->screened.count, s->screened.error);
}

error_sums pair_stats_local(const pair_stats *s)
{
    error_sums all = s->local, screened = s->screened;
    screened.error = screened_local_error(s);
    /* What is inherited belongs to the reference's result too. */
    screened.signal += s->screened.error - screened.error;
    error_sums_merge(&all, &screened);
    return all;
}

double pair_stats_excess(const pair_stats *s)
{
    if (s->residual.mismatches > 0)
        return INFINITY;
    double at_result = RESULT_MARGIN * s->result_rounding, largest = 0, total = 0,
           excess = s->peak_excess;
    double share = at_result / (double)s->channels;
    for (size_t c = 0; c < s->channels; c++) {
        double inner = s->channel_allowances[c];
        largest = max_real(largest, inner);
        total += inner;
        excess = max_real(excess, ratio(s->channel_residuals[c],
                                        share + (INNER_MARGIN + SINGLE_DRAW_MARGIN) * inner));
    }
    double allowed = at_result + INNER_MARGIN * total;
    if (s->channels > 1)
        allowed += SINGLE_DRAW_MARGIN * largest;
    else if (s->residual.count > 0)
        allowed += SINGLE_DRAW_MARGIN * largest / sqrt((double)s->residual.count);
    return fmax(excess, ratio(s->residual.error, allowed));
}

double pair_stats_explained(const pair_stats *s, bool with_gain)
{
    double explained = 0, total = 0;
    for (size_t c = 0; c < s->channels; c++) {
        const channel_fit *fit = &s->fits[c];
        /* Any few points can be fitted. */
        if (fit->count < (with_gain ? 8 : 3))
            continue;
        double spread = fit->reference_squared - square(fit->reference) / fit->count;
        double covariance = fit->product - fit->reference * fit->error / fit->count;
        explained += square(fit->error) / fit->count;
        if (with_gain && spread > 0)
            explained += square(covariance) / spread;
        total += fit->error_squared;
    }
    return ratio(explained, total);
}

static double result_variance(const flow_value *v, double energy)
{
    return energy * float_variance(v->precision) +
           (v->grid ? step_variance(quantization_step(v->grid)) : 0);
}

static double mean_variance(const rounding_budget *budget)
{
    double total = 0;
    for (size_t c = 0; c < budget->channels; c++)
        total += budget->channel_variances[c];
    return budget->channels ? total / (double)budget->channels : 0;
}

/* A fitted gain or scale is only as good as the rounded values that it was fitted to. */
static double fit_variance(const pairing *p, const pair *x)
{
    const double if_rounded = 1e-4;
    bool is_fitted = pairing_fits_scales(p) || x->portion.gain != 0;
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const pair *source = pairing_source(p, x->own.leaves.items[i]);
        is_fitted |= source && source->portion.gain != 0;
    }
    return is_fitted && rounding_is_reduced(p->candidate, &x->own) ? if_rounded : 0;
}

static void predict_rounding(const pairing *p, const pair *x, const region_result *own,
                             const region_result *shadow, pair_stats *s)
{
    /* Float error may follow the inputs' size where they cancel, but not swamp the result. */
    const double most_cancellation = 1e-7, most_relative = 0.02;
    const flow_value *candidate = &p->candidate->values[x->own.target];
    const flow_value *reference = &p->reference->values[x->shadow.target];
    double count = (double)s->residual.count;
    double energy = count > 0 ? s->local.signal / count : 0;
    double relative = fmin(own->budget.relative + shadow->budget.relative, most_relative);
    relative += fit_variance(p, x);
    double immaterial =
        x->own.compute_count == x->shadow.compute_count ? IMMATERIAL : IMMATERIAL_IF_REBUILT;
    /* However large a float operand is, its rounding does not swamp the result. */
    double absolute = own->budget.absolute + shadow->budget.absolute;
    if (!candidate->grid && !reference->grid)
        absolute = fmin(absolute, most_relative * energy);
    double shared = absolute + relative * energy +
                    fmin(own->source_energy * float_variance(0), most_cancellation * energy);

    s->result_rounding =
        count * (result_variance(candidate, energy) + result_variance(reference, energy));
    const rounding_budget *ours = &own->budget, *theirs = &shadow->budget;
    bool is_ours_split = ours->channels == s->channels,
         is_theirs_split = theirs->channels == s->channels;
    double common = shared + (is_ours_split ? 0 : mean_variance(ours)) +
                    (is_theirs_split ? 0 : mean_variance(theirs));
    double per_channel = count / (double)s->channels, inner = 0;
    for (size_t c = 0; c < s->channels; c++) {
        double variance = common + (is_ours_split ? ours->channel_variances[c] : 0) +
                          (is_theirs_split ? theirs->channel_variances[c] : 0);
        inner += variance;
        s->channel_allowances[c] = (variance + immaterial * energy) * per_channel;
    }
    s->inner_rounding += inner * per_channel;

    /* A fault in a few elements, such as a wrong upper bound, drowns in a sum over all. */
    if (x->own.last_layer && x->own.layer_count == 1) {
        double peak = square(fmax(-s->local.low, s->local.high));
        double variance = result_variance(candidate, peak) + result_variance(reference, peak) +
                          shared + (relative + immaterial) * peak + own->budget.peak_variance +
                          shadow->budget.peak_variance;
        s->peak_excess = ratio(square(s->residual.peak_error), square(PEAK_DEVIATIONS) * variance);
    }
}

/* Clipping is judged apart, so each side is held within what the other can store. That is done a
 * piece at a time, which stays in the cache for all that is measured of it. */
typedef struct held_side {
    real_array values;
    bool is_bounded;
    float low, high;
    float piece[ERROR_PIECE];
} held_side;

/* What a ReLU after both tensors discards does not matter, such as the value of a dead channel. */
static double discarded_below(const pairing *p, const pair *x)
{
    return flow_awaits_relu(p->candidate, x->own.target) &&
                   flow_awaits_relu(p->reference, x->shadow.target) && x->portion.gain >= 0
               ? 0
               : -INFINITY;
}

static void hold_within(held_side *side, const real_tensor *real, const quantization *grid,
                        double least)
{
    double low = -INFINITY, high = INFINITY;
    if (grid)
        quantization_range(grid, &low, &high);
    low = fmin(fmax(low, least), high);
    side->values = real->values;
    side->is_bounded = isfinite(low);
    side->low = (float)low;
    side->high = (float)high;
}

static const float *held_piece(held_side *side, size_t first, size_t count)
{
    real_array rest = real_array_from(&side->values, first);
    const float *values = real_array_floats(&rest, count, side->piece);
    if (!side->is_bounded)
        return values;
    clamp_and_count(values, count, side->low, side->high, side->piece);
    return side->piece;
}

static bool lies_within(const held_side *side, double low, double high)
{
    return !side->is_bounded || (low >= side->low && high <= side->high);
}

static void measure_one_piece(held_side *actual, held_side *expected, channel_split split,
                              size_t first, size_t count, pair_stats *s)
{
    const float *unheld = (const float *)expected->values.data + first;
    real_array rest = real_array_from(&actual->values, first);
    piece_errors piece;
    bool is_plain = measure_piece(unheld, &rest, count, actual->piece, &piece);
    error_sums_merge(&s->local, &piece.sums);
    if (is_plain && lies_within(actual, piece.actual_low, piece.actual_high) &&
        lies_within(expected, piece.sums.low, piece.sums.high)) {
        const error_sums *e = &piece.sums;
        error_sums_merge(&s->residual,
                         &(error_sums){count, 0, e->actual, e->signal, e->error, e->peak_error,
                                       piece.actual_low, piece.actual_high});
        if (s->channels > 1)
            channel_energy_add_piece(actual->piece, split, first, count, s->channel_residuals);
        return;
    }
    const float *got = held_piece(actual, first, count);
    const float *wanted = held_piece(expected, first, count);
    error_sums_add(&s->residual, got, wanted, count);
    if (s->channels > 1)
        channel_energy_add_part(got, wanted, split, first, count, s->channel_residuals);
}

/* The sums take a large negative number for a mask, like minus infinity. A layer makes no masks. */
static uint64_t count_negative_overflows(const real_array *expected, const real_array *actual,
                                         size_t total)
{
    uint64_t count = 0;
    for (size_t i = 0; i < total; i++)
        count += real_array_at(actual, i) == -INFINITY && isfinite(real_array_at(expected, i));
    return count;
}

/* A narrow float rounds a large channel more coarsely than a small one. */
static void allow_for_large_channels(const pairing *p, const pair *x, const tensor *expected,
                                     channel_split split, pair_stats *s)
{
    double precision = fmax(p->candidate->values[x->own.target].precision,
                            p->reference->values[x->shadow.target].precision);
    if (s->channels < 2 || precision <= dtype_precision(DTYPE_FLOAT32) ||
        s->residual.count != tensor_count(expected))
        return;
    for (size_t row = 0, i = 0; row < split.outer; row++)
        for (size_t c = 0; c < split.channels; c++)
            for (size_t end = i + split.inner; i < end; i++)
                s->channel_allowances[c] +=
                    square(((const float *)expected->data)[i] * precision) / INNER_MARGIN;
}

static void fit_values(const float *got, const float *wanted, size_t count, double low, double high,
                       channel_fit *total)
{
    channel_fit fit = *total;
    for (size_t i = 0; i < count; i++) {
        double y = got[i], r = wanted[i], error = y - r;
        if (y > low && r > low && y < high && r < high)
            merge_fit(&fit, &(channel_fit){1, error, error * error, r, r * r, r * error});
    }
    *total = fit;
}

static void fit_channels(const pairing *p, const pair *x, held_side *actual, held_side *expected,
                         channel_split split, pair_stats *s)
{
    const quantization *grid = p->candidate->values[x->own.target].grid;
    double low, high, margin = grid ? quantization_step(grid) / 2 : 0;
    region_bounds(p->candidate, &x->own, &low, &high);
    low += margin;
    high -= margin;
    size_t total = split.outer * split.channels * split.inner, channel = 0, inner = 0;
    for (size_t first = 0; first < total; first += ERROR_PIECE) {
        size_t count = min_size(ERROR_PIECE, total - first);
        const float *got = held_piece(actual, first, count);
        const float *wanted = held_piece(expected, first, count);
        for (size_t done = 0, length; done < count; done += length) {
            length = min_size(count - done, split.inner - inner);
            fit_values(got + done, wanted + done, length, low, high, &s->fits[channel]);
            if ((inner += length) == split.inner) {
                inner = 0;
                channel = channel + 1 < split.channels ? channel + 1 : 0;
            }
        }
    }
}

nnprobe_status pair_stats_measure(const pairing *p, const pair *x, const region_result *own,
                                  const region_result *shadow, pair_stats *s, nnprobe_error *err)
{
    size_t total = tensor_count(&own->real.tensor);
    channel_split split = split_of(p, x, &own->real.tensor.shape);
    if (split.channels != s->channels)
        return error_invalid(err, "a layer's channels change from one sample to the next");
    held_side actual, expected;
    double least = x->own.layer_count > 0 ? discarded_below(p, x) : -INFINITY;
    hold_within(&actual, &own->real, p->reference->values[x->shadow.target].grid, least);
    hold_within(&expected, &shadow->real, p->candidate->values[x->own.target].grid, least);
    for (size_t first = 0, length = channel_piece_length(split); first < total; first += length)
        measure_one_piece(&actual, &expected, split, first, min_size(length, total - first), s);
    /* Values that the residual leaves out have spoilt the channels' sums. */
    if (s->residual.count != total)
        memset(s->channel_residuals, 0, s->channels * sizeof *s->channel_residuals);
    if (s->residual.count != total && s->residual.mismatches == 0 && x->own.last_layer)
        s->residual.mismatches = count_negative_overflows(&expected.values, &actual.values, total);
    predict_rounding(p, x, own, shadow, s);
    allow_for_large_channels(p, x, &shadow->real.tensor, split, s);
    if (pair_stats_excess(s) <= 1)
        return NNPROBE_OK;
    hold_within(&actual, &own->real, p->reference->values[x->shadow.target].grid, -INFINITY);
    hold_within(&expected, &shadow->real, p->candidate->values[x->own.target].grid, -INFINITY);
    fit_channels(p, x, &actual, &expected, split, s);
    return NNPROBE_OK;
}
