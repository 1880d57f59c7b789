#include "analysis/compare/diagnosis.h"

/* Percentile and entropy calibration clip on purpose, so clipping that outweighs rounding is not
 * yet a fault. It is one when it costs much of the signal, or some of it through many values. */
static const double CLIPPING_OVER_ROUNDING = 10;
static const double SEVERE_CLIPPING_DB = 12, BROAD_CLIPPING_DB = 22, NOTABLE_CLIPPING_DB = 30;
static const double BROAD_SHARE = 0.02;

/* Samples rarely reach the calibrated extremes, and a few values even less so. */
static const double COARSE_USE = 1.0 / 12, COARSE_USE_OF_FEW = 1.0 / 24, NOTABLE_USE = 1.0 / 8;
static const double COARSE_DB = 30;
enum { FEW_VALUES = 32 };

static bool inherits_grid(const pairing *p, const pair *x)
{
    const flow_value *values = p->candidate->values;
    for (size_t i = 0; i < x->own.leaves.count; i++)
        if (quantization_equal(values[x->own.leaves.items[i]].grid, values[x->own.target].grid))
            return true;
    return false;
}

static double relative_error(const error_sums *sums)
{
    return sums->error > 0 ? sums->error / sums->signal : 0;
}

/* What is clipped may be of no use, such as negative values before pooling and a ReLU. Then the
 * loss is gone by the time that the data reaches a layer or an output. */
static bool loss_vanishes(const pairing *p, const pair_stats *stats, size_t index, double loss)
{
    enum { MOST_FOLLOWED = 16 };
    value_id carriers[MOST_FOLLOWED] = {p->pairs.items[index]->own.target};
    size_t count = 1;
    if (p->candidate->values[carriers[0]].is_output)
        return false;
    for (size_t later = index + 1; later < p->pairs.count; later++) {
        const region *own = &p->pairs.items[later]->own;
        bool reads_carrier = false;
        for (size_t i = 0; i < count; i++)
            reads_carrier |= id_list_has(&own->leaves, carriers[i]);
        if (!reads_carrier || relative_error(&stats[later].cumulative) < loss / 100)
            continue;
        if (own->layer_count > 0 || p->candidate->values[own->target].is_output ||
            count == MOST_FOLLOWED)
            return false;
        carriers[count++] = own->target;
    }
    return true;
}

static const char *advice(const pair *x)
{
    return x->own.compute_count == 0 && x->shadow.nodes.count == 0
               ? "Check that the samples are scaled as the calibration data was (--mean, --std); "
                 "if they are, recalibrate this tensor."
               : "Recalibrate this tensor.";
}

static void diagnose_clipping(const pairing *p, const pair_stats *stats, size_t index,
                              const quantization *grid, diagnosis *out)
{
    const pair_stats *s = &stats[index];
    double count = (double)s->stored.count, share = (double)s->clipped_count / count;
    double loss_db = decibels(s->stored.signal, s->clipped.error);
    if (loss_db > NOTABLE_CLIPPING_DB ||
        s->clipped.error <
            CLIPPING_OVER_ROUNDING * count * step_variance(quantization_step(grid)) ||
        loss_vanishes(p, stats, index, s->clipped.error / s->stored.signal))
        return;
    bool is_fault =
        loss_db < SEVERE_CLIPPING_DB || (loss_db < BROAD_CLIPPING_DB && share > BROAD_SHARE);
    double low, high;
    quantization_range(grid, &low, &high);
    out->severity = is_fault ? SEVERITY_FAULT : SEVERITY_WARNING;
    out->cause = "clipping";
    text_add(&out->message,
             "The range [%.3g, %.3g] cuts off %.*f%% of the values, which leaves %.1f dB; the "
             "reference spans [%.3g, %.3g].",
             low, high, share < 0.1 ? (share < 0.001 ? 3 : 1) : 0, 100 * share, loss_db,
             s->stored.low, s->stored.high);
}

static void diagnose_step(const pairing *p, const pair *x, const pair_stats *s,
                          const quantization *grid, diagnosis *out)
{
    if (inherits_grid(p, x) ||
        (x->own.main_node && flow_traits(p->candidate, x->own.main_node)->has_fixed_range))
        return;
    double low, high, step = quantization_step(grid);
    quantization_range(grid, &low, &high);
    /* Zero must be representable, so the range has to reach it. */
    double needed = fmax(s->stored.high, 0) - fmin(s->stored.low, 0);
    double use = needed / (high - low), loss_db = sqnr_db(&s->stored);
    if (!(use < NOTABLE_USE) || loss_db > COARSE_DB)
        return;
    bool is_fault = use < (s->stored.count < FEW_VALUES ? COARSE_USE_OF_FEW : COARSE_USE);
    out->severity = is_fault ? SEVERITY_FAULT : SEVERITY_WARNING;
    out->cause = "coarse-step";
    text_add(&out->message,
             "The range [%.3g, %.3g] is far wider than the reference's [%.3g, %.3g]: with a step "
             "of %.3g, the values use %.0f of %.0f levels, which leaves %.1f dB.",
             low, high, s->stored.low, s->stored.high, step, round(needed / step) + 1,
             round((high - low) / step) + 1, loss_db);
}

void diagnose_range(const pairing *p, const pair_stats *stats, size_t index, diagnosis *out)
{
    const pair *x = p->pairs.items[index];
    const quantization *grid = flow_facts(p->candidate, x->own.target)->quantization;
    if (!grid || stats[index].stored.count == 0 || pair_is_tail(p, x))
        return;
    out->advice = advice(x);
    diagnose_clipping(p, stats, index, grid, out);
    if (out->severity == SEVERITY_NONE)
        diagnose_step(p, x, &stats[index], grid, out);
}
