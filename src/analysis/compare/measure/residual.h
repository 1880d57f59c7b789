/* The error that a segment adds on shared inputs, and its floor: how much of it rounding explains.
 * The floor follows from declared precision and the size of the values, and never from the error
 * seen, which would excuse itself. Residuals of several samples merge. */
#ifndef ANALYSIS_COMPARE_MEASURE_RESIDUAL_H
#define ANALYSIS_COMPARE_MEASURE_RESIDUAL_H

#include "analysis/compare/measure/layer_noise.h"
#include "analysis/compare/pair.h"
#include "analysis/outputs/tally.h"

/* All but the counts are sums of squares. A zeroed one is empty. */
typedef struct residual {
    error_sums local;
    /* The same with each side held within what the other can store, since clipping is judged apart.
     * The candidate's values are its `expected` ones. */
    error_sums held;
    size_t channels;
    double *errors;
    double *inner; /* What rounding inside the segment explains. */
    double *slack; /* What rounding its result explains, with the margin, and what is immaterial. */
    double result_rounding;
    double peak_excess; /* The largest single error, over the most that rounding explains. */
    uint64_t samples, misshapen;
    double worst_excess;
    size_t worst_sample;
} residual;

/* False when out of memory. */
bool residual_create(size_t channels, arena *a, residual *out);
void residual_clear(residual *r);
void residual_merge(residual *r, const residual *more);
/* Above 1, the pair disagrees. */
double residual_excess(const residual *r);
/* What is left of the error once clipping is set aside, as a share of both sides' energy. */
double residual_error(const residual *r);
double residual_inner(const residual *r);
/* The part of the error that one factor for all values would remove. */
double residual_gain_error(const residual *r);

/* One sample's results in the candidate's layout, without padding and masks. */
typedef struct results {
    real_tensor actual;
    tensor expected; /* float32 */
    channel_split split;
    thread_pool *pool; /* To measure them on; may be NULL. */
} results;

/* Makes the residual of one sample, with the floor of a single step. `layer` is the noise of the
 * region's last layer. */
nnprobe_status residual_of(const pairing *p, const pair *x, const results *values,
                           const layer_noise *layer, arena *a, residual *out, nnprobe_error *err);
/* Raises the floor by what a twin run has shown: `twin` holds its result, as `actual`, beside the
 * plain run's. */
nnprobe_status residual_raise_floor(residual *r, const results *twin, bool is_evenly_rounded,
                                    arena *a, nnprobe_error *err);
/* Raises it to a share of the signal, evenly over the channels. */
void residual_raise_floor_to(residual *r, double share);

#endif
