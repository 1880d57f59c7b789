/* Running the reference's layer a second time is a third of a comparison's work. So once a layer
 * has been measured in full on some samples, its result on later ones is first held against the
 * untouched reference, with an allowance for the rounding of its source. Only if that disagrees is
 * the reference's layer run. */
#ifndef ANALYSIS_COMPARE_SCREENING_H
#define ANALYSIS_COMPARE_SCREENING_H

#include "analysis/compare/pair_stats.h"

/* The first sample, counted from 0, that the pair is screened on; or SIZE_MAX. `model_macs` is
 * what one run of the candidate takes. */
size_t screening_start(const pairing *p, const pair *x, double model_macs);

/* The mean square loss of storing the one source of such a pair. */
double screening_source_loss(const pair_stats *source);

/* For an `s` that has its `stored` figures. If the sample passes, it fills s->screened and counts
 * it in s->screened_samples. */
nnprobe_status screen_sample(const pairing *p, const pair *x, const region_result *own,
                             const tensor *truth, const pair_stats *source, arena *a, pair_stats *s,
                             nnprobe_error *err);

#endif
