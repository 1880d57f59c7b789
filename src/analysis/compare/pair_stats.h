/* What is measured at a pair. The figures of several samples merge. */
#ifndef ANALYSIS_COMPARE_PAIR_STATS_H
#define ANALYSIS_COMPARE_PAIR_STATS_H

#include "analysis/compare/breakdown.h"
#include "analysis/compare/overflow.h"
#include "analysis/compare/rounding.h"
#include "ops/direct.h"

/* For fitting error = shift + gain * reference, over the values that no bound holds back. */
typedef struct channel_fit {
    double count, error, error_squared, reference, reference_squared, product;
} channel_fit;

/* An operand that holds the right values in the wrong places. */
typedef struct misplacement {
    const node *user; /* NULL for none. */
    const node *view; /* The node that moved them, or NULL if one is lacking. */
    permutation map;  /* How they lie; rank 0 if no transpose describes it. */
} misplacement;

typedef struct pair_stats {
    /* Both regions on the same inputs. */
    error_sums local;
    /* The same without clipping. Its range is the candidate's. */
    error_sums residual;
    /* The sums of squares that rounding explains of the residual: at the result, and before it. */
    double result_rounding, inner_rounding;
    double peak_excess; /* The largest single error, over the most that rounding explains. */
    /* Per output channel of a layer; otherwise one for the whole tensor. */
    size_t channels;
    double *channel_residuals;
    double *channel_allowances; /* Inner rounding, and what is too small to matter. */
    channel_fit *fits;          /* Only from samples that disagree. */

    /* Samples on which the reference's region was not run again (see screening.h): the candidate's
     * result against the untouched reference, which includes the effect of rounding the source. */
    error_sums screened;
    uint64_t screened_samples;
    /* The mean square loss of storing the source, summed over the samples of each kind. */
    double local_source_loss, screened_source_loss;

    error_sums cumulative;
    error_sums inherited; /* The effect on the reference of rounding the sources. */
    /* The reference's tensor against itself as the candidate would store it, and clip it. */
    error_sums stored;
    clipping clipped;
    uint64_t top1_rows, top1_agreeing;
    /* What the first sample that disagrees and has any shows inside the region. */
    overflow overflow;
    misplacement misplacement;
    breakdown parts; /* Empty while pairing. */
} pair_stats;

nnprobe_status pair_stats_create(const pairing *p, const pair *x, arena *a, pair_stats *out,
                                 nnprobe_error *err);
void pair_stats_clear(pair_stats *s);
void pair_stats_merge(pair_stats *s, const pair_stats *more);

/* One region's result as real values in the candidate's layout, and the rounding inside it. */
typedef struct region_result {
    real_tensor real; /* float32 for the reference. */
    rounding_budget budget;
    double source_energy; /* The mean square of its largest source. */
} region_result;

/* Measures one sample's local error. `s` must be clear. */
nnprobe_status pair_stats_measure(const pairing *p, const pair *x, const region_result *own,
                                  const region_result *shadow, pair_stats *s, nnprobe_error *err);

/* The local error over all samples, screened ones too. */
error_sums pair_stats_local(const pair_stats *s);
/* The residual over the most that rounding explains: above 1, the pair disagrees. */
double pair_stats_excess(const pair_stats *s);
/* The share of the residual that a shift of each channel explains, or a shift and a gain. */
double pair_stats_explained(const pair_stats *s, bool with_gain);

#endif
