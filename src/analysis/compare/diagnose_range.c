#include "analysis/compare/diagnosis.h"
#include "base/numbers.h"

/* Percentile and entropy calibration clip on purpose, so clipping that outweighs rounding is not
 * yet a fault. The fewer values it hits, the more of the signal it must cost to be one. */
static const double CLIPPING_OVER_ROUNDING = 10, NOTABLE_CLIPPING_DB = 30;
static const struct {
    double below_db, least_share;
    uint64_t least_count;
    double most_kept; /* Of the reference's range. */
    bool must_stand_out;
} CLIPPING_FAULTS[] = {
    {6, 0.02, 1, 1},
    {12, 0.1, 1, 1},
    {6, 0, 1, 1, true},
    {12, 0.005, 1, 1, true},
    {22, 0.02, 16, 0.55, true},
    {24, 0.003, 16, 0.4, true},
};

/* The share of the range in use below which a step is a fault. The less data there is, the less of
 * the calibrated range it reaches. */
static const double USE_OF_FEW_VALUES = 1.0 / 24, USE_OF_FEW_SAMPLES = 1.0 / 12;
static const double USE_OF_EARLY_OUTLIER = 1.0 / 9, USE_OF_OUTLIER = 1.0 / 6;
static const double COARSE_DB = 36;
enum { FEW_VALUES = 32, FEW_SAMPLES = 4 };

static bool inherits_grid(const pairing *p, const pair *x)
{
    const flow_value *values = p->candidate->values;
    for (size_t i = 0; i < x->own.leaves.count; i++) {
        const flow_value *leaf = &values[x->own.leaves.items[i]];
        if (leaf->carries_data && !quantization_equal(leaf->grid, values[x->own.target].grid))
            return false;
    }
    return x->own.leaves.count > 0;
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

static double clipped_share(const pair_stats *s)
{
    return (double)s->clipped.count / fmax((double)s->stored.count, 1);
}

/* A calibration that clips on purpose does so at most tensors. */
static bool clips_unlike_others(const pairing *p, const pair_stats *stats, const quantization *grid,
                                double share)
{
    size_t others = 0, far_less = 0;
    for (size_t i = 0; i < p->pairs.count; i++) {
        const quantization *other = flow_own_grid(p->candidate, p->pairs.items[i]->own.target);
        if (!other || quantization_equal(other, grid))
            continue;
        others++;
        far_less += clipped_share(&stats[i]) < share / 20;
    }
    return 4 * far_less >= 3 * others;
}

static void diagnose_clipping(const pairing *p, const pair_stats *stats, size_t index,
                              const quantization *grid, diagnosis *out)
{
    const pair_stats *s = &stats[index];
    double count = (double)s->stored.count, share = clipped_share(s);
    double loss_db = decibels(s->stored.signal, s->clipped.error);
    if (loss_db > NOTABLE_CLIPPING_DB ||
        s->clipped.error <
            CLIPPING_OVER_ROUNDING * count * step_variance(quantization_step(grid)) ||
        loss_vanishes(p, stats, index, s->clipped.error / s->stored.signal))
        return;
    double low, high;
    quantization_range(grid, &low, &high);
    double kept = fmin(s->stored.high > high ? high / s->stored.high : 1,
                       s->stored.low < low ? low / s->stored.low : 1);
    bool is_fault = false;
    for (size_t i = 0; i < COUNT_OF(CLIPPING_FAULTS); i++)
        is_fault |=
            loss_db < CLIPPING_FAULTS[i].below_db && share >= CLIPPING_FAULTS[i].least_share &&
            s->clipped.count >= CLIPPING_FAULTS[i].least_count &&
            kept <= CLIPPING_FAULTS[i].most_kept &&
            (!CLIPPING_FAULTS[i].must_stand_out || clips_unlike_others(p, stats, grid, share));
    out->severity = is_fault ? SEVERITY_FAULT : SEVERITY_WARNING;
    out->cause = "clipping";
    text_add(&out->message,
             "The range [%.3g, %.3g] cuts off %.*f%% of the values, which leaves %.1f dB; the "
             "reference spans [%.3g, %.3g].",
             low, high, share < 0.1 ? (share < 0.001 ? 3 : 1) : 0, 100 * share, loss_db,
             s->stored.low, s->stored.high);
}

/* Zero must be representable, so the range has to reach it. */
static double needed_range(const pair_stats *s)
{
    return fmax(s->stored.high, 0) - fmin(s->stored.low, 0);
}

static double range_use(const quantization *grid, const pair_stats *s)
{
    double low, high;
    quantization_range(grid, &low, &high);
    return needed_range(s) / (high - low);
}

/* True if the same samples fill most other ranges far better. */
static bool is_outlier(const pairing *p, const pair_stats *stats, double use)
{
    size_t others = 0, far_fuller = 0;
    for (size_t i = 0; i < p->pairs.count; i++) {
        const quantization *grid = flow_own_grid(p->candidate, p->pairs.items[i]->own.target);
        others += grid != NULL;
        far_fuller += grid && range_use(grid, &stats[i]) > 5 * use;
    }
    return 2 * far_fuller >= others;
}

/* A concatenation makes its inputs share the widest one's range. */
static bool shares_grid_with_siblings(const flow *f, value_id id)
{
    const node_list *users = &f->values[id].users;
    for (size_t i = 0; i < users->count; i++) {
        const node *n = users->items[i];
        if (n->inputs.count > 1 && !flow_passes_through(f, n) &&
            !flow_traits(f, n)->layer.present && flow_traits(f, n)->window.rank == 0 &&
            n->outputs.items[0] != NO_VALUE &&
            quantization_equal(f->values[n->outputs.items[0]].grid, f->values[id].grid))
            return true;
    }
    return false;
}

static void diagnose_step(const pairing *p, const pair_stats *stats, size_t index,
                          const quantization *grid, diagnosis *out)
{
    const pair *x = p->pairs.items[index];
    const pair_stats *s = &stats[index];
    double use = range_use(grid, s), loss_db = sqnr_db(&s->stored);
    if (!(use < USE_OF_OUTLIER) || loss_db > COARSE_DB || inherits_grid(p, x) ||
        (x->own.main_node && flow_traits(p->candidate, x->own.main_node)->has_fixed_range))
        return;
    size_t per_sample = shape_count(&flow_facts(p->candidate, x->own.target)->shape);
    bool is_fault = use < USE_OF_FEW_VALUES;
    if (s->stored.count >= FEW_VALUES && !shares_grid_with_siblings(p->candidate, x->own.target))
        is_fault = use < USE_OF_FEW_SAMPLES ||
                   ((s->stored.count >= FEW_SAMPLES * per_sample || use < USE_OF_EARLY_OUTLIER) &&
                    is_outlier(p, stats, use));
    double low, high, step = quantization_step(grid);
    quantization_range(grid, &low, &high);
    out->severity = is_fault ? SEVERITY_FAULT : SEVERITY_WARNING;
    out->cause = "coarse-step";
    text_add(&out->message,
             "The range [%.3g, %.3g] is far wider than the reference's [%.3g, %.3g]: with a step "
             "of %.3g, the values use %.0f of %.0f levels, which leaves %.1f dB.",
             low, high, s->stored.low, s->stored.high, step, round(needed_range(s) / step) + 1,
             round((high - low) / step) + 1, loss_db);
}

void diagnose_range(const pairing *p, const pair_stats *stats, size_t index, diagnosis *out)
{
    const pair *x = p->pairs.items[index];
    const quantization *grid = flow_own_grid(p->candidate, x->own.target);
    if (!grid || stats[index].stored.count == 0 || pair_is_tail(p, x))
        return;
    out->advice = advice(x);
    diagnose_clipping(p, stats, index, grid, out);
    if (out->severity == SEVERITY_NONE)
        diagnose_step(p, stats, index, grid, out);
}
