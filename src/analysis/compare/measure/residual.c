#include "analysis/compare/measure/residual.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/compare/policy.h"
#include "analysis/outline/weights.h"
#include "base/numbers.h"
#include "kernels/parallel.h"

bool residual_create(size_t channels, arena *a, residual *out)
{
    double *sums = ARENA_NEW(a, double, 3 * channels);
    *out = (residual){.channels = channels, .errors = sums};
    out->inner = sums ? sums + channels : NULL;
    out->slack = sums ? sums + 2 * channels : NULL;
    return sums != NULL;
}

void residual_clear(residual *r)
{
    *r = (residual){
        .channels = r->channels, .errors = r->errors, .inner = r->inner, .slack = r->slack};
    memset(r->errors, 0, 3 * r->channels * sizeof *r->errors);
}

static double total_of(const double *by_channel, size_t channels)
{
    double total = 0;
    for (size_t c = 0; c < channels; c++)
        total += by_channel[c];
    return total;
}

/* Where the channels differ from sample to sample, they were no channels. */
static void add_channels(double *sums, size_t channels, const double *more, size_t their_channels)
{
    if (channels == their_channels) {
        for (size_t c = 0; c < channels; c++)
            sums[c] += more[c];
        return;
    }
    double mean = total_of(more, their_channels) / (double)channels;
    for (size_t c = 0; c < channels; c++)
        sums[c] += mean;
}

static double ratio(double amount, double allowed)
{
    return amount > 0 ? amount / allowed : 0;
}

double residual_gain_error(const residual *r)
{
    double overlap = (r->held.signal - r->held.actual - r->held.error) / 2;
    return r->held.actual > 0 ? square(overlap) / r->held.actual : 0;
}

/* Rounding does not make a layer's result larger or smaller as a whole, as a wrong scale does. */
static double gain_excess(const residual *r, double inner, double slack)
{
    enum { VALUES_FOR_A_SLOPE = 256 };
    return r->held.count < VALUES_FOR_A_SLOPE ? 0
                                              : ratio(residual_gain_error(r), inner / 2 + slack);
}

static double summed_excess(const residual *r)
{
    if (r->held.mismatches > 0 || r->misshapen > 0)
        return INFINITY;
    double largest = 0, excess = r->peak_excess, inner = 0, slack = 0;
    for (size_t c = 0; c < r->channels; c++) {
        largest = max_real(largest, r->inner[c]);
        inner += r->inner[c];
        slack += r->slack[c];
        excess = max_real(
            excess, ratio(r->errors[c], SAMPLE_MARGIN * r->slack[c] +
                                            (INNER_MARGIN + SINGLE_DRAW_MARGIN) * r->inner[c]));
    }
    double draws = r->channels > 1 ? 1 : sqrt(fmax((double)r->held.count, 1));
    double allowed = slack + INNER_MARGIN * inner + SINGLE_DRAW_MARGIN * largest / draws;
    if (r->channels > 1)
        excess = fmax(excess, gain_excess(r, inner + SINGLE_DRAW_MARGIN * largest, slack));
    return fmax(excess, ratio(r->held.error, allowed));
}

double residual_excess(const residual *r)
{
    return fmax(summed_excess(r), r->worst_excess / SAMPLE_MARGIN);
}

double residual_inner(const residual *r)
{
    return total_of(r->inner, r->channels);
}

double residual_error(const residual *r)
{
    if (r->held.mismatches > 0 || r->misshapen > 0)
        return 1 + (double)(r->held.mismatches + r->misshapen) / (double)(r->held.count + 1);
    return ratio(r->held.error, r->held.signal + r->held.actual);
}

void residual_merge(residual *r, const residual *more)
{
    if (more->samples == 0)
        return;
    double excess = more->samples == 1 ? summed_excess(more) : more->worst_excess;
    if (excess > r->worst_excess || r->samples == 0) {
        r->worst_excess = excess;
        r->worst_sample = more->worst_sample;
    }
    error_sums_merge(&r->local, &more->local);
    error_sums_merge(&r->held, &more->held);
    add_channels(r->errors, r->channels, more->errors, more->channels);
    add_channels(r->inner, r->channels, more->inner, more->channels);
    add_channels(r->slack, r->channels, more->slack, more->channels);
    r->result_rounding += more->result_rounding;
    r->peak_excess = fmax(r->peak_excess, more->peak_excess);
    r->samples += more->samples;
    r->misshapen += more->misshapen;
}

/* Holding is done a piece at a time, which stays in the cache for all that is measured of it. */
typedef struct held_side {
    real_array values;
    float low, high;
    float piece[ERROR_PIECE];
} held_side;

static void hold_within(held_side *which, const real_array *values, const quantization *grid)
{
    double low = -INFINITY, high = INFINITY;
    if (grid)
        quantization_range(grid, &low, &high);
    which->values = *values;
    which->low = (float)low;
    which->high = (float)high;
}

static const float *held_piece(held_side *which, size_t first, size_t count)
{
    real_array rest = real_array_from(&which->values, first);
    const float *values = real_array_floats(&rest, count, which->piece);
    clamp_and_count(values, count, which->low, which->high, which->piece);
    return which->piece;
}

static void measure_one_piece(held_side *actual, held_side *expected, channel_split split,
                              size_t first, size_t count, residual *r)
{
    const float *unheld = (const float *)expected->values.data + first;
    real_array rest = real_array_from(&actual->values, first);
    piece_errors piece;
    bool is_plain = measure_piece(unheld, &rest, count, actual->piece, &piece);
    const error_sums *e = &piece.sums;
    error_sums_merge(&r->local, e);
    if (is_plain && piece.actual_low >= actual->low && piece.actual_high <= actual->high &&
        e->low >= expected->low && e->high <= expected->high) {
        error_sums_merge(&r->held,
                         &(error_sums){count, 0, e->actual, e->signal, e->error, e->peak_error,
                                       piece.actual_low, piece.actual_high});
        if (r->channels > 1 && e->error > 0)
            channel_energy_add_piece(actual->piece, split, first, count, r->errors);
        return;
    }
    const float *got = held_piece(actual, first, count);
    const float *wanted = held_piece(expected, first, count);
    error_sums held = {0};
    error_sums_add(&held, got, wanted, count);
    error_sums_merge(&r->held, &held);
    if (r->channels > 1 && held.count == count)
        channel_energy_add_part(got, wanted, split, first, count, r->errors);
}

typedef struct error_job {
    const results *values;
    const quantization *const *grids;
    residual *parts;
} error_job;

static void measure_part(void *context, size_t part, size_t first, size_t end)
{
    const error_job *job = context;
    const results *values = job->values;
    held_side actual, expected;
    real_array wanted = float_array(values->expected.data);
    hold_within(&actual, &values->actual.values, job->grids[REFERENCE]);
    hold_within(&expected, &wanted, job->grids[CANDIDATE]);
    for (size_t length = channel_piece_length(values->split); first < end; first += length)
        measure_one_piece(&actual, &expected, values->split, first, min_size(length, end - first),
                          &job->parts[part]);
}

/* Into an empty residual. False when out of memory. */
static bool measure_errors(const results *values, const quantization *const grids[SIDES],
                           residual *r)
{
    size_t total = tensor_count(&values->expected), count = parallel_part_count(total);
    residual parts[MOST_PARTS];
    double *errors = count > 1 ? calloc((count - 1) * r->channels, sizeof *errors) : NULL;
    if (count > 1 && !errors)
        return false;
    for (size_t i = 0; i < count; i++)
        parts[i] = (residual){.channels = r->channels,
                              .errors = i > 0 ? errors + (i - 1) * r->channels : r->errors};
    parallel_parts(values->pool, total, channel_piece_length(values->split), measure_part,
                   &(error_job){values, grids, parts});
    for (size_t i = 0; i < count; i++) {
        error_sums_merge(&r->local, &parts[i].local);
        error_sums_merge(&r->held, &parts[i].held);
        if (i > 0 && parts[i].held.error > 0)
            add_channels(r->errors, r->channels, parts[i].errors, r->channels);
    }
    free(errors);
    if (r->channels == 1)
        r->errors[0] = r->held.error;
    return true;
}

/* The usual size among channels, which neither a huge nor a dead one moves much. */
static double typical_of(const double *by_channel, size_t channels)
{
    double logarithms = 0, count = 0, last = 1, its_logarithm = 0;
    for (size_t c = 0; c < channels; c++) {
        if (by_channel[c] > 0 && isfinite(by_channel[c])) {
            /* Often all are the same. */
            its_logarithm = by_channel[c] == last ? its_logarithm : log(by_channel[c]);
            last = by_channel[c];
            logarithms += its_logarithm;
            count++;
        }
    }
    return count > 0 ? exp(logarithms / count) : 0;
}

/* Each channel's energy, or an even share of the whole where that cannot matter or be had. */
static const double *channel_energies(const results *values, bool is_needed, const residual *r,
                                      arena *a)
{
    double *energies = ARENA_NEW(a, double, r->channels);
    is_needed &=
        r->channels > 1 && r->held.error > 0 && r->local.count == tensor_count(&values->expected);
    if (energies && is_needed)
        channel_energy_add(values->expected.data, NULL, values->split, energies);
    for (size_t c = 0; energies && !is_needed && c < r->channels; c++)
        energies[c] = r->local.signal / (double)r->channels;
    return energies;
}

nnprobe_status residual_of(const pairing *p, const pair *x, const results *values,
                           const layer_noise *layer, arena *a, residual *out, nnprobe_error *err)
{
    TRY_ALLOC(residual_create(values->split.channels, a, out), err);
    out->samples = 1;
    const quantization *grids[SIDES] = {pair_grid(p, x, REFERENCE), pair_grid(p, x, CANDIDATE)};
    double steps = 0, relative = x->fitted ? FITTED_SCALE_DOUBT / RESULT_MARGIN : 0;
    for (int which = 0; which < SIDES; which++) {
        double gain = which == REFERENCE ? link_gain(&x->link) : 1;
        steps += grids[which] ? step_variance(gain * quantization_step(grids[which])) : 0;
        const node *last = x->regions[which].last_layer;
        /* A narrow bias rounds the result as a narrow type would. */
        relative += square(fmax(p->flows[which]->values[pair_tensor(x, which)].precision,
                                last ? p->flows[which]->constants[last->index].precision : 0)) /
                    3;
    }
    grids[REFERENCE] = x->link.kind == LINK_SAME ? grids[REFERENCE] : NULL;
    TRY_ALLOC(measure_errors(values, grids, out), err);
    const double *energies = channel_energies(values, steps == 0, out, a);
    TRY_ALLOC(energies, err);
    double count = (double)out->held.count / (double)out->channels;
    double immaterial = pair_own(x)->compute_count == pair_shadow(x)->compute_count
                            ? IMMATERIAL
                            : IMMATERIAL_IF_REBUILT;
    /* An offset is no part of the signal that an error is immaterial to. */
    double range = out->local.high > out->local.low ? out->local.high - out->local.low : INFINITY;
    double most = count * square(range);
    double typical = typical_of(energies, out->channels), mean_noise = 0;
    for (size_t c = 0; c < layer->channels; c++)
        mean_noise += layer->variances[c] / (double)layer->channels;
    for (size_t c = 0; c < out->channels; c++) {
        double energy = max_real(typical, energies[c]),
               rounding = count * steps + relative * energy;
        out->result_rounding += rounding;
        out->slack[c] = RESULT_MARGIN * rounding + INNER_MARGIN * x->link.doubt * energies[c] +
                        immaterial * (most < energy ? most : energy);
        out->inner[c] =
            count * (layer->channels == out->channels ? layer->variances[c] : mean_noise);
    }
    /* A fault in a few elements, such as a wrong upper bound, drowns in a sum over all. */
    double peak = square(fmax(-out->local.low, out->local.high));
    if (steps > 0 && pair_own(x)->step_count == 1)
        out->peak_excess = ratio(
            square(out->held.peak_error),
            PEAK_MARGIN * (steps + (relative + immaterial + x->link.doubt) * peak + layer->peak));
    return NNPROBE_OK;
}

nnprobe_status residual_raise_floor(residual *r, const results *twin, bool is_evenly_rounded,
                                    arena *a, nnprobe_error *err)
{
    residual moved;
    TRY_ALLOC(residual_create(r->channels, a, &moved), err);
    if (twin->split.channels != r->channels)
        return NNPROBE_OK;
    TRY_ALLOC(measure_errors(twin, (const quantization *const[SIDES]){0}, &moved), err);
    /* A channel has few values, and one twin may by chance leave them all in place. */
    double least = is_evenly_rounded ? moved.held.error / (double)r->channels
                                     : typical_of(moved.errors, r->channels);
    /* Later nodes round again, so half of the excess stays as an allowance for that. */
    for (size_t c = 0; c < r->channels; c++)
        r->inner[c] = fmax(r->inner[c], fmax(moved.errors[c], least) * 2 / TWIN_EXCESS);
    if (moved.held.peak_error > 0)
        r->peak_excess =
            fmin(r->peak_excess, square(r->held.peak_error / moved.held.peak_error) / INNER_MARGIN);
    return NNPROBE_OK;
}

void residual_raise_floor_to(residual *r, double share)
{
    double variance = share * r->local.signal / fmax((double)r->local.count, 1);
    for (size_t c = 0; c < r->channels; c++)
        r->inner[c] = fmax(r->inner[c], share * r->local.signal / (double)r->channels);
    if (variance > 0)
        r->peak_excess =
            fmin(r->peak_excess, square(r->held.peak_error) / (PEAK_MARGIN * variance));
}
